"""The inference engine. It sees a model only through `protocol.Simulator`."""

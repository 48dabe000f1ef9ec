"""Pure JAX: arrays in, arrays out. Nothing here imports the rest of jaxsim."""

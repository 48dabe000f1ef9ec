"""Approximate Bayesian computation for hybridization and synchronous divergence.

Names are imported when first used, so that `jaxsim --help` does not wait for JAX.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

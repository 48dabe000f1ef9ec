"""A simulator with a known posterior, written against the public protocol alone."""

import jax
import jax.numpy as jnp

from jaxsim import CustomSimulator, Parameter


def normal(key):
    """θ ~ N(0, 1) and four noisy looks at it, so θ | x ~ N(Σx / 5, 1/5); a switch seen once."""
    theta, noise, switch, look = jax.random.split(key, 4)
    theta, switch = jax.random.normal(theta), jax.random.bernoulli(switch).astype(jnp.int32)
    looks = {f"x{k}": x for k, x in enumerate(theta + jax.random.normal(noise, (4,)))}
    return {
        "theta": theta,
        "switch": switch,
        **looks,
        "y": 2.0 * switch + jax.random.normal(look),
        "constant": jnp.float32(1),
    }


def simulator(**options):
    return CustomSimulator(
        normal, [Parameter("theta"), Parameter("switch", 0, 1, discrete=True)], **options
    )


DATA = {"x0": 1.0, "x1": 0.2, "x2": 1.5, "x3": 0.8, "y": 1.4, "constant": 1.0}

"""Pieces that summary networks share."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray
from numpy.typing import ArrayLike


class Standardise(eqx.Module):
    """Centres and scales inputs as in a sample. Undefined values become the mean."""

    centre: Float[Array, "..."]
    scale: Float[Array, "..."]

    def __init__(self, sample: ArrayLike, floor: float = 0.0) -> None:
        values = np.ma.masked_invalid(np.asarray(sample, float))
        spread = values.std(axis=0).filled(0)
        self.centre = jnp.asarray(values.mean(axis=0).filled(0), jnp.float32)
        self.scale = jnp.asarray(np.where(spread > 0, 1 / (spread + floor + 1e-30), 0), jnp.float32)

    def __call__(self, x: Float[Array, "..."]) -> Float[Array, "..."]:
        centre, scale = jax.lax.stop_gradient((self.centre, self.scale))
        return jnp.where(jnp.isfinite(x), (x.astype(jnp.float32) - centre) * scale, 0)


class Perceptron(eqx.Module):
    """The network for simulators that offer only statistics."""

    standardise: Standardise
    layers: eqx.nn.MLP

    def __init__(self, sample: ArrayLike, outputs: int, key: PRNGKeyArray) -> None:
        self.standardise = Standardise(sample)
        self.layers = eqx.nn.MLP(
            len(self.standardise.centre), outputs, 128, 3, jax.nn.silu, key=key
        )

    def __call__(self, statistics: Float[Array, "statistics"]) -> Float[Array, "outputs"]:
        return self.layers(jnp.arcsinh(self.standardise(statistics)))

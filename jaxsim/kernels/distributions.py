"""Continuous priors whose numbers are arrays, so that only a change of family needs a compile."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike
from jaxtyping import Array, Float32

from jaxsim.kernels import random

_TRIES = 32
"""A try for a gamma variate fails at most once in 20, so all of these fail once in 10^41."""


class Uniform(NamedTuple):
    """A fixed value where the bounds are equal."""

    low: ArrayLike
    high: ArrayLike

    def draw(self, stream: random.Stream) -> Float32[Array, "..."]:
        return random.uniform(stream, 0) * jnp.subtract(self.high, self.low) + self.low


class Gamma(NamedTuple):
    shape: ArrayLike
    scale: ArrayLike

    def draw(self, stream: random.Stream) -> Float32[Array, "..."]:
        return jnp.exp(_log_gamma(stream, self.shape)) * self.scale


class Beta(NamedTuple):
    a: ArrayLike
    b: ArrayLike

    def draw(self, stream: random.Stream) -> Float32[Array, "..."]:
        first, second = (_log_gamma(random.branch(stream, side), self[side]) for side in (0, 1))
        return jax.nn.sigmoid(first - second)


Distribution = Uniform | Gamma | Beta


def _log_gamma(stream: random.Stream, shape: ArrayLike) -> Array:
    """Marsaglia and Tsang's method for `shape` + 1, scaled down so that any shape works."""
    d = jnp.add(shape, 2 / 3)

    def attempt(state: tuple) -> tuple:
        number, value = state
        normal = 2**0.5 * jax.lax.erf_inv(2 * random.uniform(stream, 2 * number) - 1)
        log_v = 3 * jnp.log1p(normal * jax.lax.rsqrt(9 * d))  # NaN, and refused, below 0
        margin = normal**2 / 2 + d * (log_v - jnp.expm1(log_v))
        accepted = -random.exponential(stream, 2 * number + 1) < margin
        return number + 1, jnp.where(jnp.isnan(value) & accepted, log_v, value)

    def waiting(state: tuple) -> Array:
        return jnp.isnan(state[1]).any() & (state[0] <= _TRIES)

    _, log_v = jax.lax.while_loop(
        waiting, attempt, (1, jnp.full(stream.low.shape, jnp.nan, jnp.float32))
    )
    return log_v + jnp.log(d) - random.exponential(stream, 0) / shape

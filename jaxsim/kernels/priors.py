"""Draws from priors that are passed as arrays, so that new bounds or values need no compile."""

import itertools
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float32, Int32

from jaxsim.kernels import random


class Priors(NamedTuple):
    """Each prior picks one of its intervals by weight, then a point in it.

    A fixed value is one interval of no width, and a discrete prior is several.
    """

    low: Float32[Array, "priors intervals"]
    high: Float32[Array, "priors intervals"]
    weight: Float32[Array, "priors intervals"]
    log: Bool[Array, "priors"]
    whole: Bool[Array, "priors"]


def choose(weights: Float32[Array, "... options"], u: Float32[Array, "..."]) -> Int32[Array, "..."]:
    """The option at quantile `u` of unnormalised weights."""
    if weights.shape[-1] > 4:
        running = jnp.cumsum(weights, axis=-1)
        return (u[..., None] * running[..., -1:] >= running[..., :-1]).sum(axis=-1)
    # A few sums fuse far better than `cumsum`.
    totals = list(itertools.accumulate(weights[..., k] for k in range(weights.shape[-1])))
    return sum((u * totals[-1] >= total for total in totals[:-1]), jnp.zeros(u.shape, jnp.int32))


def draw(priors: Priors, stream: random.Stream) -> Float32[Array, "priors"]:
    index = jnp.arange(len(priors.log))
    interval = choose(priors.weight, random.uniform(stream, 2 * index))
    low, high = priors.low[index, interval], priors.high[index, interval]
    u = random.uniform(stream, 2 * index + 1)
    value = jnp.where(priors.log, low * jnp.exp(u * jnp.log(high / low)), low + u * (high - low))
    value = jnp.where(priors.whole, low + jnp.floor(u * (high - low + 1)), value)
    return jnp.clip(value, low, high)

"""Whole-number sums that stay exact beyond 32 bits."""

import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Array, Float32, Integer, UInt32
from numpy.typing import NDArray


def wide_dot(
    weights: Integer[Array, "terms ..."], values: Integer[Array, "terms ..."]
) -> UInt32[Array, "... 2"]:
    """Σ weights · values over the first axis, as its low and its high word.

    Each byte of the values is summed apart, which is exact while the weights add up to less
    than 2^24.
    """
    weights, values = weights.astype(jnp.uint32), values.astype(jnp.uint32)
    low = carry = jnp.uint32(0)
    for shift in range(0, 32, 8):
        part = (weights * (values >> shift & 255)).sum(axis=0)
        low, carry = low + (part << shift), (carry + part) >> 8
    return jnp.stack([low, carry], axis=-1)


def assemble(words: ArrayLike) -> NDArray[np.int64]:
    """The numbers that `wide_dot` computed."""
    return np.ascontiguousarray(words, "<u4").view("<i8")[..., 0]


def rounded(words: UInt32[Array, "... 2"]) -> Float32[Array, "..."]:
    """The same on the device, to 24 bits."""
    return words[..., 0].astype(jnp.float32) + words[..., 1].astype(jnp.float32) * 2.0**32

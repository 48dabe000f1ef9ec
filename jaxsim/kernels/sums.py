"""Whole-number sums that stay exact beyond 32 bits."""

import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Array, Integer, UInt32
from numpy.typing import NDArray


def wide_dot(
    weights: Integer[Array, "terms ..."], values: Integer[Array, "terms ..."]
) -> UInt32[Array, "... 4"]:
    """Σ weights · values over the first axis, as one sum for each byte of the values.

    It is exact while the weights add up to less than 2^24.
    """
    weights, values = weights.astype(jnp.uint32), values.astype(jnp.uint32)
    parts = [(weights * (values >> shift & 255)).sum(axis=0) for shift in range(0, 32, 8)]
    return jnp.stack(parts, axis=-1)


def assemble(parts: ArrayLike) -> NDArray[np.int64]:
    """The numbers that `wide_dot` computed."""
    return np.asarray(parts).astype(np.int64) @ 256 ** np.arange(4, dtype=np.int64)

"""Pytrees of arrays whose first axis runs over simulations, on the host."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

Rows = Any


def length(rows: Rows) -> int:
    return len(jax.tree.leaves(rows)[0])


def take(rows: Rows, index: Any) -> Rows:
    """The chosen rows of every array."""
    return jax.tree.map(lambda column: np.asarray(column)[index], rows)


def join(batches: list[Rows]) -> Rows:
    return jax.tree.map(lambda *parts: np.concatenate(parts), *batches)


def in_chunks(kernel: Callable[[Rows], Rows], inputs: Rows, size: int) -> Rows:
    """Apply `kernel` to exactly `size` rows at a time, so that it compiles once."""
    inputs, count = jax.device_get(inputs), length(inputs)
    chunks = [
        kernel(take(inputs, np.minimum(np.arange(start, start + size), count - 1)))
        for start in range(0, count, size)
    ]
    return take(join(jax.device_get(chunks)), slice(count))

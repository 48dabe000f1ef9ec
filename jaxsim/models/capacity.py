"""Running fixed-size kernels on work of any size.

Kernels have static capacities. A row that outgrows them is redone from the same inputs at larger
ones; it is never clipped or dropped, which would bias the prior.
"""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import jax
import numpy as np
from numpy.typing import NDArray

Capacity = TypeVar("Capacity", bound=Hashable)
Rows = Any
"""A pytree of arrays whose first axis runs over simulations."""


def bucket(needed: float, smallest: int = 1) -> int:
    """The first of 1, 2, 3, 4, 6, 8, 12, 16, 24, ... that holds `needed`, so compiles are few."""
    size = max(int(np.ceil(needed)), smallest, 1)
    power = 1 << (size - 1).bit_length()
    return 3 * power // 4 if size <= 3 * power // 4 else power


def in_chunks(kernel: Callable[[Rows], Rows], inputs: Rows, size: int) -> Rows:
    """Apply `kernel` to exactly `size` rows at a time, and join the results in NumPy arrays."""
    inputs = jax.device_get(inputs)
    rows = len(jax.tree.leaves(inputs)[0])
    chunks = [
        kernel(take(inputs, np.minimum(np.arange(start, start + size), rows - 1)))
        for start in range(0, rows, size)
    ]
    return jax.tree.map(lambda *parts: np.concatenate(parts)[:rows], *jax.device_get(chunks))


def until_all_fit(
    run: Callable[[Capacity, Rows], tuple[Rows, NDArray[np.bool_]]],
    inputs: Rows,
    capacity: Capacity,
    grow: Callable[[Capacity, Rows], Capacity],
) -> Rows:
    """The outputs of every row, each from the first capacity that holds it.

    Args:
        run: gives outputs, whose shapes do not depend on the capacity, and which rows overflowed.
        grow: gives a larger capacity from the outputs of the rows that overflowed, and raises
            where there is none.
    """
    outputs, overflowed = run(capacity, inputs)
    pending = np.flatnonzero(overflowed)
    while pending.size:
        capacity = grow(capacity, take(outputs, pending))
        redone, overflowed = run(capacity, take(inputs, pending))
        for whole, part in zip(jax.tree.leaves(outputs), jax.tree.leaves(redone), strict=True):
            whole[pending] = part
        pending = pending[overflowed]
    return outputs


def take(rows: Rows, index: NDArray[np.integer]) -> Rows:
    """The chosen rows of every array."""
    return jax.tree.map(lambda column: np.asarray(column)[index], rows)

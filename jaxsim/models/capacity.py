"""Running fixed-size kernels on work of any size.

Kernels have static capacities. A row that outgrows them is redone from the same inputs at larger
ones; it is never clipped or dropped, which would bias the prior.
"""

from collections.abc import Callable, Hashable, Iterable
from typing import Any, TypeVar

import jax
import numpy as np
from numpy.typing import NDArray

from jaxsim.rows import Rows, take

Capacity = TypeVar("Capacity", bound=Hashable)


def bucket(needed: float, smallest: int = 1) -> int:
    """The first of 1, 2, 3, 4, 6, 8, 12, 16, 24, ... that holds `needed`, so compiles are few."""
    size = max(int(np.ceil(needed)), smallest, 1)
    power = 1 << (size - 1).bit_length()
    return 3 * power // 4 if size <= 3 * power // 4 else power


def ladder(needed: NDArray[np.integer], steps: Iterable[int]) -> NDArray[np.integer]:
    """For each row, the first of the steps that holds it."""
    rungs = np.unique(list(steps))
    return rungs[np.searchsorted(rungs, needed)]


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"


def lanes_for(rows: int, cached: int) -> int:
    """Rows to vectorise over: a CPU wants what fits its cache, and a GPU the whole batch."""
    return min(rows, max(cached, 1)) if on_cpu() else rows


def roominess() -> int:
    """How many times a CPU's batch the device should take: 16 on a 16 GB card, 128 on 80 GB."""
    if on_cpu():
        return 1
    memory = (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit", 2**33)
    return 1 << max((memory // 400_000_000).bit_length() - 1, 0)


def in_groups(
    run: Callable[[Any, NDArray[np.bool_]], Rows], needs: NDArray, chosen: NDArray[np.bool_]
) -> Rows:
    """Call `run(need, rows)` for each distinct need among the chosen rows, and merge the results.

    `run` returns every row of the batch, but only those in its group are used.
    """
    whole = None
    while chosen.any():
        need = needs[np.argmax(chosen)]
        group = chosen & (needs == need).reshape(len(needs), -1).all(axis=1)
        part = jax.device_get(run(need.tolist(), group))
        if whole is None:
            whole = jax.tree.map(np.array, part)
        else:
            for old, new in zip(jax.tree.leaves(whole), jax.tree.leaves(part), strict=True):
                old[group] = new[group]
        chosen = chosen & ~group
    return whole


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

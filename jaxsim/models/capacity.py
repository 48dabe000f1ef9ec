"""Running fixed-size kernels on work of any size.

Kernels have static capacities. A row that outgrows them is run at larger ones; it is never clipped
or dropped, which would bias the prior.
"""

from collections.abc import Callable, Iterable, Iterator

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from jaxsim.rows import Rows


def bucket(needed: float, smallest: int = 1) -> int:
    """The first of 1, 2, 3, 4, 6, 8, 12, 16, 24, ... that holds `needed`, so compiles are few."""
    size = max(int(np.ceil(needed)), smallest, 1)
    power = 1 << (size - 1).bit_length()
    return 3 * power // 4 if size <= 3 * power // 4 else power


def ladder(needed: NDArray[np.integer], steps: Iterable[int]) -> NDArray[np.integer]:
    """For each row, the first of the steps that holds it."""
    rungs = np.unique(np.array(list(steps), np.int32))
    return rungs[np.searchsorted(rungs, np.arange(needed.max() + 1))][needed]


def by_need(run: Callable[..., Rows], chosen: NDArray[np.bool_], *needs: NDArray) -> Rows:
    """Call `run(rows, *need)` for each distinct need among the chosen rows, and merge the results.

    `run` returns every row of the batch, on the device, but only those in its group are used.
    """
    whole = None
    for rows, need in alike(chosen, *needs):
        part = run(rows, *need)
        whole = part if whole is None else _merge(rows, part, whole)
    return whole


def alike(
    chosen: NDArray[np.bool_], *needs: NDArray
) -> Iterator[tuple[NDArray[np.bool_], list[int]]]:
    """The chosen rows in groups that agree in every need, each with its values of them."""
    while chosen.any():
        first = np.argmax(chosen)
        rows = np.all([chosen, *(each == each[first] for each in needs)], axis=0)
        yield rows, [int(each[first]) for each in needs]
        chosen = chosen & ~rows


@jax.jit
@jax.vmap
def _merge(replaced: jax.Array, new: Rows, old: Rows) -> Rows:
    return jax.tree.map(lambda one, other: jnp.where(replaced, one, other), new, old)

"""Running fixed-size kernels on work of any size.

Kernels have static capacities. A row that outgrows them is run at larger ones; it is never clipped
or dropped, which would bias the prior.
"""

from collections.abc import Callable, Iterable
from typing import Any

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
    rungs = np.unique(list(steps))
    return rungs[np.searchsorted(rungs, needed)]


def by_need(
    run: Callable[[Any, NDArray[np.bool_]], Rows], needs: NDArray, chosen: NDArray[np.bool_]
) -> Rows:
    """Call `run(need, rows)` for each distinct need among the chosen rows, and merge the results.

    `run` returns every row of the batch, on the device, but only those in its group are used.
    """
    whole = None
    while chosen.any():
        need = needs[np.argmax(chosen)]
        group = chosen & (needs == need).reshape(len(needs), -1).all(axis=1)
        part = run(need.tolist(), group)
        whole = part if whole is None else _merge(group, part, whole)
        chosen = chosen & ~group
    return whole


@jax.jit
@jax.vmap
def _merge(replaced: jax.Array, new: Rows, old: Rows) -> Rows:
    return jax.tree.map(lambda one, other: jnp.where(replaced, one, other), new, old)

"""Tables with one column for each simulation, in which every lane reads and writes its own row."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float32, Int32, Shaped


def rows(count: int) -> Int32[Array, "rows 1"]:
    """Row numbers that broadcast against lanes."""
    return jnp.arange(count)[:, None]


def pick(table: Shaped[Array, "rows lanes"], row: Int32[Array, "... lanes"]) -> Array:
    """Each lane's entries in the rows that it names."""
    return _take(table.ravel(), _flat(table, row))


def put(table: Shaped[Array, "rows lanes"], row: Int32[Array, "... lanes"], value: Array) -> Array:
    """The table with each lane's named entries replaced; a row past the end is left out."""
    entries = table.ravel().at[_flat(table, row)]
    return entries.set(value, mode="drop", wrap_negative_indices=False).reshape(table.shape)


def search(ends: Shaped[Array, "rows lanes"], position: Array) -> Array:
    """The first row of the ascending `ends` that is past each position, or else the last."""
    last = ends.shape[0] - 1
    found = jnp.zeros(position.shape, jnp.int32)
    for power in reversed(range(last.bit_length())):
        probe = jnp.minimum(found + (2**power - 1), last)
        found = jnp.where(pick(ends, probe) <= position, found + 2**power, found)
    return jnp.minimum(found, last)


def in_groups(
    kernel: Callable[..., Any], inputs: tuple, cost: Float32[Array, " lanes"], size: int
) -> Any:
    """Call `kernel(*inputs)` on `size` lanes at a time, choosing lanes of like cost.

    A loop runs until its slowest lane is done, so this saves most of the waiting.
    """
    order = jnp.argsort(cost)
    place = jnp.zeros_like(order).at[order].set(jnp.arange(order.size), unique_indices=True)

    def group(lanes: Array) -> Any:
        return kernel(*jax.tree.map(lambda array: _take(array, lanes), inputs))

    def restore(array: Array) -> Array:
        return _take(jnp.moveaxis(array, 0, -2).reshape(*array.shape[1:-1], -1), place)

    return jax.tree.map(restore, jax.lax.map(group, order.reshape(-1, min(size, order.size))))


def _take(array: Array, index: Array) -> Array:
    return array.at[..., index].get(mode="promise_in_bounds", wrap_negative_indices=False)


def _flat(table: Array, row: Array) -> Array:
    return row * table.shape[1] + jax.lax.broadcasted_iota(jnp.int32, row.shape, row.ndim - 1)

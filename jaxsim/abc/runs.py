"""Running a simulator over numbered rows, on every core or GPU.

Row i of a seed always gets the same key, so results do not depend on how the work is divided.
"""

import collections
import enum
import functools
import logging
import os
import secrets
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import PRNGKeyArray

from jaxsim.progress import progress
from jaxsim.rows import join, length, take

logger = logging.getLogger(__name__)
Item = TypeVar("Item")
Result = TypeVar("Result")


class Purpose(enum.IntEnum):
    """Each has its own rows, so none is used both to train and to accept, or to test."""

    TABLE = 0
    TRAINING = 1
    TESTING = 2
    WEIGHTS = 3
    DATA = 4
    FIRST_STAGE = 5
    BANK = 6


def fresh_seed(seed: int | None = None) -> int:
    return secrets.randbits(31) if seed is None else seed


def _seed_keys(seeds: Iterable[int]) -> PRNGKeyArray:
    halves = np.array([divmod(int(seed) % 2**64, 2**32) for seed in seeds], np.uint32)
    return jax.random.wrap_key_data(jnp.asarray(halves), impl="threefry2x32")


def root_key(seed: int, purpose: int) -> PRNGKeyArray:
    return jax.random.fold_in(_seed_keys([seed])[0], purpose)


def first_rows(seeds: Iterable[int]) -> PRNGKeyArray:
    """The key of row 0 of each seed's table."""
    fold_in = jax.vmap(jax.random.fold_in, (0, None))
    return fold_in(fold_in(_seed_keys(seeds), int(Purpose.TABLE)), 0)


@functools.partial(jax.jit, static_argnames="count")
def row_keys(root: PRNGKeyArray, start: int, count: int) -> PRNGKeyArray:
    return jax.vmap(jax.random.fold_in, (None, 0))(root, start + jnp.arange(count))


def workers() -> int:
    """One thread for each core, or two for each GPU so that its host work overlaps."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return (cores or 1) if jax.default_backend() == "cpu" else 2 * jax.local_device_count()


def in_parallel(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`map`, spread over threads and devices, and never more than a few items ahead."""
    devices, threads = jax.local_devices(), workers()

    def on_device(number: int, item: Item) -> Result:
        with jax.default_device(devices[number % len(devices)]):
            return work(item)

    pending: collections.deque[Future[Result]] = collections.deque()
    pool = ThreadPoolExecutor(threads)
    try:
        for number, item in enumerate(items):
            pending.append(pool.submit(on_device, number, item))
            # The first item compiles, which other threads would only repeat.
            if not number or len(pending) > threads + 1:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def run(
    function: Callable[[PRNGKeyArray], Any], size: int, root: PRNGKeyArray, spans: Iterable[range]
) -> Iterator[Any]:
    """The results for the rows in `spans`, in order, a batch at a time, as NumPy arrays."""
    halved = [size]

    def batch(rows: range) -> Any:
        width = halved[0]
        if len(rows) > width:
            return join([batch(rows[at : at + width]) for at in range(0, len(rows), width)])
        try:
            results = jax.device_get(function(row_keys(root, rows.start, width)))
        except jax.errors.JaxRuntimeError as error:
            if "RESOURCE_EXHAUSTED" not in str(error) or width % 2:
                raise
            halved[0] = min(halved[0], width // 2)
            logger.info("Out of device memory; going on with batches of %d.", halved[0])
            return batch(rows)
        return take(results, slice(len(rows)))

    return in_parallel(
        batch, (span[at : at + size] for span in spans for at in range(0, len(span), size))
    )


def collect(
    function: Callable[[PRNGKeyArray], Any],
    size: int,
    root: PRNGKeyArray,
    spans: list[range],
    task: str,
) -> Any:
    """All of `run`'s results in one set of arrays, with a progress bar."""
    total, done, whole = sum(map(len, spans)), 0, None
    with progress(task, total) as advance:
        for batch in run(function, size, root, spans):
            if whole is None:
                whole = jax.tree.map(lambda x: np.empty((total, *x.shape[1:]), x.dtype), batch)
            for target, source in zip(*map(jax.tree.leaves, (whole, batch)), strict=True):
                target[done : done + len(source)] = source
            done += length(batch)
            advance(length(batch))
    return whole

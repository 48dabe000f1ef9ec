"""How often each unrooted topology occurs."""

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Int32, UInt32

from jaxsim.kernels import bitsets, sums

ENTROPY_UNIT = 2.0**-28


def multiplicity(sides: bitsets.Sets, trees: Int32[Array, "rows"]) -> Int32[Array, "loci rows"]:
    """For each tree, how many trees have its topology; 0 beyond a row's number of trees."""
    slots, loci, rows = sides[0].shape

    def absorb(slot: Array, hashes: tuple[Array, ...]) -> tuple[Array, ...]:
        side, salted = bitsets.pick(sides, slot), zip(hashes, (0x2545F491, 0x4F1BBCDC), strict=True)
        return tuple(total + bitsets.fingerprint(side, salt) for total, salt in salted)

    low, high = lax.fori_loop(0, slots, absorb, (jnp.zeros((loci, rows), jnp.uint32),) * 2)

    def tally(locus: Array, count: Array) -> Array:
        same = (low == low[locus][None]) & (high == high[locus][None])
        return count + (same & (locus < trees[None, :]))

    count = lax.fori_loop(0, loci, tally, jnp.zeros((loci, rows), jnp.int32), unroll=4)
    return jnp.where(jnp.arange(loci)[:, None] < trees[None, :], count, 0)


def entropy(
    multiplicity: Int32[Array, "loci rows"], trees: Int32[Array, "rows"]
) -> UInt32[Array, "rows 4"]:
    """TE, the sum of log(trees / multiplicity), as a wide sum in `ENTROPY_UNIT`s."""
    counts = np.maximum(np.arange(len(multiplicity) + 1), 1)
    logs = jnp.asarray(np.rint(np.log(counts) / ENTROPY_UNIT).astype(np.uint32))
    return sums.wide_dot(multiplicity > 0, logs[trees][None, :] - logs[multiplicity])

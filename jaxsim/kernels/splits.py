"""The distinct splits of one set of trees, and the statistics of their conflicts.

A split is held as its side without taxon 0. The empty set is padding.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.scipy.special import xlogy
from jaxtyping import Array, Bool, Float32, Int32, UInt32

from jaxsim.kernels import bitsets, sums
from jaxsim.kernels.bitsets import Sets

DENSE_TAXA = 11
"""Up to this many taxa, counting into a bin for every possible split beats sorting."""

BLOCK = 256
"""Conflicts are found between so many splits at a time."""


class Tally(NamedTuple):
    """Distinct splits in ascending order, then padding, and the number of trees with each."""

    sides: Sets
    weights: Int32[Array, "splits"]


def tally(sides: Sets, tips: int) -> Tally:
    """Count the splits of all trees, which `sides` lists in any shape."""
    sides = tuple(word.ravel() for word in sides)
    if tips <= DENSE_TAXA:
        bins = jnp.arange(2 ** (tips - 1), dtype=jnp.uint32)
        counts = jnp.zeros(len(bins), jnp.int32).at[sides[0] >> 1].add(1, mode="promise_in_bounds")
        counts, sides = jnp.where(bins > 0, counts, 0), (bins << 1,)
        fresh = counts > 0
    else:
        sides = tuple(lax.sort(sides[::-1], is_stable=False, num_keys=len(sides)))[::-1]
        counts = (bitsets.squash(sides) != 0).astype(jnp.int32)
        before = tuple(jnp.pad(word, (1, 0))[:-1] for word in sides)
        fresh = ~bitsets.equal(sides, before)
    place = jnp.maximum(jnp.cumsum(fresh) - 1, 0)
    scattered = Tally(bitsets.only(fresh, sides), counts)
    return jax.tree.map(lambda column: jnp.zeros_like(column).at[place].add(column), scattered)


def conflict(one: Sets, other: Sets) -> Bool[Array, "..."]:
    """Whether no tree can have both. Neither side holds taxon 0, so three tests suffice."""
    shared = bitsets.both(one, other)
    first, second = (bitsets.squash(bitsets.toggle(shared, side)) for side in (one, other))
    return jnp.minimum(jnp.minimum(first, second), bitsets.squash(shared)) != 0


def conflicts(rows: Sets, columns: Sets) -> Bool[Array, "rows columns"]:
    return conflict(bitsets.pick(rows, np.s_[:, None]), bitsets.pick(columns, None))


def incompatibility(splits: Tally, thresholds: Int32[Array, "k"]) -> UInt32[Array, "k 2"]:
    """SI-k for each threshold k, as wide sums. SI itself is SI-0."""
    weights = jnp.maximum(splits.weights[:, None] - thresholds[None, :], 0)
    size = min(BLOCK, len(weights))
    sides = tuple(word.reshape(-1, size) for word in splits.sides)
    blocks = weights.astype(jnp.float32).reshape(-1, size, len(thresholds))

    def rivals(row: Array | int, column: Array | int, mask: Array | bool) -> Array:
        clash = conflicts(bitsets.pick(sides, row), bitsets.pick(sides, column)) & mask
        # Whole numbers below 2^24 are exact in float32, but not in a GPU's default TF32.
        return jnp.matmul(jnp.where(clash, 1.0, 0.0), blocks[column], precision="highest")

    def earlier_rivals(row: Array, totals: Array) -> Array:
        own = rivals(row, row, jnp.tri(size, k=-1, dtype=bool))
        return totals.at[row].set(lax.fori_loop(0, row, lambda c, t: t + rivals(row, c, True), own))

    if len(blocks) == 1:
        totals = rivals(0, 0, jnp.tri(size, k=-1, dtype=bool))
    else:
        used = -(-(splits.weights > 0).sum() // size)
        totals = lax.fori_loop(0, used, earlier_rivals, jnp.zeros_like(blocks))
    return sums.wide_dot(weights, totals.reshape(weights.shape))


def priority(splits: Tally, most_trees: int) -> Int32[Array, "splits"]:
    """Higher for commoner splits, with ties broken by a hash, so that no file order matters."""
    spare = 31 - most_trees.bit_length()
    luck = (bitsets.fingerprint(splits.sides, 0x1B873593) >> 32 - spare).astype(jnp.int32)
    return splits.weights << spare | luck


def greedy_consensus(splits: Tally, tips: int, most_trees: int) -> Tally:
    """Splits by falling weight, each kept if it conflicts with none kept before."""

    def keep_best(rank: Array, _: None) -> tuple[Array, Tally]:
        best = jnp.argmax(rank)
        side = bitsets.only(rank[best] > 0, bitsets.pick(splits.sides, best))
        spent = conflict(splits.sides, side) | (jnp.arange(len(rank)) == best)
        weight = jnp.where(rank[best] > 0, splits.weights[best], 0)
        return jnp.where(spent, 0, rank), Tally(side, weight)

    return lax.scan(keep_best, priority(splits, most_trees), length=tips - 3)[1]


def certainty(consensus: Tally, splits: Tally) -> tuple[Float32[Array, "branches"], ...]:
    """Each consensus split's certainty against its strongest rival and against all, and that
    rival's weight."""
    clash = conflicts(consensus.sides, splits.sides)
    # Near 1, the logarithms below lose little to cancellation.
    unit = jnp.maximum(splits.weights.max(), 1)
    own, weights = consensus.weights / unit, splits.weights / unit
    terms = jnp.stack([jnp.ones_like(weights), weights, xlogy(weights, weights)], axis=1)
    count, weight, logs = jnp.matmul(clash.astype(jnp.float32), terms, precision="highest").T
    strongest = jnp.where(clash, weights[None, :], 0).max(axis=1)

    def score(rivals: Array | int, weight: Array, logs: Array) -> Array:
        total = own + weight
        entropy = jnp.log(total) - (xlogy(own, own) + logs) / total
        return jnp.where(count > 0, 1 - entropy / jnp.log(rivals + 1.0), own > 0)

    against_one = score(1, strongest, xlogy(strongest, strongest))
    return against_one, score(count, weight, logs), jnp.rint(strongest * unit)

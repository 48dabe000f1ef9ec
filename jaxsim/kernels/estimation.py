"""What estimating a gene tree from a finite alignment does to it.

A branch that caught no substitution is unknown to the estimator, which either leaves it out or
resolves it at random. Arrays end in the axes loci and simulations.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jax.scipy.special import ndtri
from jaxtyping import Array, Float32

from jaxsim.kernels import bitsets, random
from jaxsim.kernels.bitsets import Sets
from jaxsim.kernels.gene_trees import by_locus


class Noise(NamedTuple):
    """Substitutions per unit of time at the median locus, the s.d. of their logarithm over loci,
    and the share of unknown branches that are left out."""

    rate: Float32[Array, "rows"]
    spread: Float32[Array, "rows"]
    collapsed: Float32[Array, "rows"]


def branch_lengths(
    clades: Sets, heights: Float32[Array, "tips loci rows"]
) -> Float32[Array, "tips loci rows"]:
    """The length of the branch above each clade, the two at the root counting as one."""

    def lower(i: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        parents, root = state
        above = bitsets.strictly_inside(clades, bitsets.pick(clades, (i, None)))
        lowered = jnp.where(above, jnp.minimum(parents, heights[i][None]), parents)
        return lowered, jnp.maximum(root, heights[i])

    start = jnp.full(heights.shape, jnp.inf), heights[0]
    parents, root = lax.fori_loop(1, len(heights), lower, start)
    lengths = parents - heights
    at_root = (parents == root[None]) & (bitsets.squash(clades) != 0)
    halves = jnp.where(at_root, lengths, 0)
    through = lax.fori_loop(1, len(heights), lambda i, total: total + halves[i], halves[0])
    return jnp.where(at_root, through[None], lengths)


def estimate(
    sides: Sets,
    lengths: Float32[Array, "slots loci rows"],
    present: Sets,
    noise: Noise,
    streams: random.Stream,
) -> Sets:
    """The splits that an estimator reports, given the true ones from `gene_trees.unroot`."""
    slots, loci, _ = lengths.shape
    luck = ndtri(random.uniform(*by_locus(streams, 0, loci)))
    rate = noise.rate[None, :] * jnp.exp(noise.spread[None, :] * luck)

    def fate(slot: Array) -> tuple[Array, Array]:
        unknown, lost, guess = (
            random.uniform(*by_locus(streams, 3 * slot + use, loci)) for use in (1, 2, 3)
        )
        unknown = unknown < jnp.exp(-rate * lengths[slot])
        turn = jnp.where(unknown, (3 * guess).astype(jnp.int8), 0)
        return turn, unknown & (lost < noise.collapsed[None, :])

    turns, lost = lax.map(fate, jnp.arange(slots))
    everyone = bitsets.toggle(present, bitsets.lowest(present))

    def rearrange(slot: Array, sides: Sets) -> Sets:
        side = _interchange(sides, bitsets.pick(sides, slot), everyone, turns[slot])
        return jax.tree.map(
            lambda whole, part: lax.dynamic_update_index_in_dim(whole, part, slot, 0), sides, side
        )

    return bitsets.only(~lost, lax.fori_loop(0, slots, rearrange, sides))


def _interchange(sides: Sets, side: Sets, everyone: Sets, turn: Array) -> Sets:
    """One of the three resolutions of the branch `side` in a binary tree; 0 is its own."""
    member = bitsets.lowest(side)

    def look(slot: Array, found: tuple[Sets, Sets]) -> tuple[Sets, Sets]:
        (parent, child), other = found, bitsets.pick(sides, slot)
        above = bitsets.strictly_inside(side, other)
        below = bitsets.strictly_inside(other, side) & bitsets.meet(other, member)
        parent = bitsets.where(above, bitsets.both(parent, other), parent)
        return parent, bitsets.either(child, bitsets.only(below, other))

    parent, child = lax.fori_loop(0, len(sides[0]), look, (everyone, member))
    leaving = bitsets.where(turn == 1, child, bitsets.toggle(side, child))
    moved = (turn > 0) & (bitsets.squash(side) != 0)
    return bitsets.where(moved, bitsets.toggle(parent, leaving), side)

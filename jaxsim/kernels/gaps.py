"""Completing trees that lack taxa, so that their splits can be counted together.

A guide tree is built by neighbour joining from the mean number of splits between two taxa, over
the trees that have both. Each missing taxon is then grafted on the branch whose split is nearest
to the one that the taxon sits on in the guide tree.
"""

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float32, Int32, UInt32

from jaxsim.kernels import bitsets
from jaxsim.kernels.bitsets import Sets


def mean_distances(
    member: UInt32[Array, "slots taxa tree_words rows"],
    present: UInt32[Array, "taxa tree_words rows"],
) -> Float32[Array, "taxa taxa rows"]:
    """Two taxa that share no tree get the largest distance of any pair."""
    shared = present[:, None] & present[None, :]

    def add_slot(total: Array, side: Array) -> tuple[Array, None]:
        return total + lax.population_count((side[:, None] ^ side[None, :]) & shared), None

    total = lax.scan(add_slot, jnp.zeros_like(shared), member, unroll=4)[0].sum(axis=2)
    trees = lax.population_count(shared).sum(axis=2)
    mean = total.astype(jnp.float32) / jnp.maximum(trees, 1).astype(jnp.float32)
    return jnp.where(trees > 0, mean, mean.max(axis=(0, 1), keepdims=True))


def neighbour_joining(distances: Float32[Array, "taxa taxa"]) -> Sets:
    """The clusters that neighbour joining forms, until two are left."""
    taxa = len(distances)
    node = jnp.arange(taxa)

    def join(state: tuple[Array, Array, Sets], left: Array) -> tuple[tuple, Sets]:
        distances, active, clusters = state
        totals = jnp.where(active[None, :], distances, 0).sum(axis=1)
        score = (left - 2) * distances - totals[:, None] - totals[None, :]
        allowed = active[:, None] & active[None, :] & (node[:, None] < node[None, :])
        kept, gone = jnp.divmod(jnp.argmin(jnp.where(allowed, score, jnp.inf)), taxa)
        merged = (distances[kept] + distances[gone] - distances[kept, gone]) / 2
        merged = jnp.where(node == kept, 0, merged)
        distances = jnp.where((node == kept)[:, None], merged[None, :], distances)
        distances = jnp.where((node == kept)[None, :], merged[:, None], distances)
        cluster = bitsets.either(bitsets.pick(clusters, kept), bitsets.pick(clusters, gone))
        clusters = bitsets.where(node == kept, cluster, clusters)
        return (distances, active & (node != gone), clusters), cluster

    start = distances, jnp.ones(taxa, bool), bitsets.single(node, bitsets.words_for(taxa))
    return lax.scan(join, start, jnp.arange(taxa, 2, -1, dtype=jnp.float32))[1]


def complete(sides: Sets, present: Sets, missing: Int32[Array, "most loci"], guide: Sets) -> Sets:
    """The splits of the completed trees, as their sides without taxon 0.

    Args:
        sides: [slots, loci, rows], each without the first taxon of its tree.
        missing: the taxa that each tree lacks, padded with -1.
        guide: [clusters, rows].
    """
    slots, words = len(sides[0]), len(sides)
    anchor = bitsets.lowest(present)

    def graft(turn: Array, state: tuple[Sets, Sets]) -> tuple[Sets, Sets]:
        sides, present = state
        taxon = bitsets.single(missing[turn][:, None], words)
        wanted = _place_in_guide(guide, taxon, present, anchor)
        branch = _nearest_branch(sides, slots + turn, wanted, present, anchor)
        above = bitsets.strictly_inside(bitsets.pick(branch, None), sides)
        sides = bitsets.either(sides, bitsets.only(above, bitsets.pick(taxon, None)))
        beside_anchor = bitsets.equal(bitsets.either(branch, anchor), present)
        new = bitsets.either(branch, bitsets.only(~beside_anchor, taxon))
        new = bitsets.only(bitsets.squash(taxon) != 0, new)
        sides = jax.tree.map(
            lambda whole, part: lax.dynamic_update_index_in_dim(whole, part, slots + turn, 0),
            sides,
            new,
        )
        return sides, bitsets.either(present, taxon)

    sides = tuple(jnp.pad(word, ((0, len(missing)), (0, 0), (0, 0))) for word in sides)
    sides, present = lax.fori_loop(0, len(missing), graft, (sides, present))
    return bitsets.toggle(sides, bitsets.only(sides[0] & 1 != 0, bitsets.pick(present, None)))


def _place_in_guide(guide: Sets, taxon: Sets, present: Sets, anchor: Sets) -> Sets:
    """The split of the present taxa that the taxon sits on, as the side without the anchor."""

    def look(found: tuple[Sets, Sets], cluster: Sets) -> tuple[tuple[Sets, Sets], None]:
        (sister, half), cluster = found, bitsets.pick(cluster, None)
        part = bitsets.both(cluster, present)
        around = bitsets.meet(cluster, taxon) & (bitsets.squash(part) != 0)
        proper = bitsets.meet(part, anchor) & ~bitsets.equal(part, present)
        sister = bitsets.where(around, bitsets.both(sister, part), sister)
        return (sister, bitsets.either(half, bitsets.only(proper, part))), None

    # A taxon outside every cluster of present ones sits between the two halves at their root.
    sister, half = lax.scan(look, (present, anchor), guide)[0]
    side = bitsets.where(bitsets.equal(sister, present), half, sister)
    return bitsets.toggle(side, bitsets.only(bitsets.meet(side, anchor), present))


def _nearest_branch(sides: Sets, slots: Array, wanted: Sets, present: Sets, anchor: Sets) -> Sets:
    """The branch, terminal ones included, that the fewest taxa must cross to become `wanted`."""
    taxa = bitsets.size(present)

    def cost(side: Sets) -> Array:
        moves = bitsets.size(bitsets.toggle(side, wanted))
        luck = (bitsets.fingerprint(side, 0x1B873593) >> 12).astype(jnp.int32)
        return jnp.minimum(moves, taxa - moves) << 20 | luck

    def compare(slot: Array, best: tuple[Sets, Array]) -> tuple[Sets, Array]:
        side = bitsets.pick(sides, slot)
        better = (bitsets.squash(side) != 0) & (cost(side) < best[1])
        return bitsets.where(better, side, best[0]), jnp.where(better, cost(side), best[1])

    small = 2 * bitsets.size(wanted) <= taxa
    terminal = bitsets.where(small, bitsets.lowest(wanted), bitsets.toggle(present, anchor))
    return lax.fori_loop(0, slots, compare, (terminal, cost(terminal)))[0]

"""Counts of differences among the sequences of two populations, observed or simulated.

A site is two bit sets over the sequences: the low and the high bit of each one's base, under any
numbering of the bases. Sites come in blocks, and the last axis runs over data sets.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float32, Int32, UInt32

from jaxsim.kernels import bitsets
from jaxsim.kernels.genealogies import Lanes, Sizes
from jaxsim.kernels.lanewise import rows

BLOCK = 16
"""The sites of a block. Both bits of one sequence's block fill a word."""

Planes = tuple[bitsets.Sets, bitsets.Sets]
"""The low and the high bits of a block, each word as [site, lane]."""


class Tally(NamedTuple):
    """Running sums over blocks: those of `Counts`, and on request those of each two sequences."""

    counts: tuple[Float32[Array, "block lanes"], ...]
    distances: Int32[Array, "tips tips lanes"] | None

    @classmethod
    def empty(cls, tips: int, lanes: int, pairwise: bool) -> "Tally":
        counts = (jnp.zeros((BLOCK, lanes), jnp.float32),) * len(Counts._fields)
        return cls(counts, jnp.zeros((tips, tips, lanes), jnp.int32) if pairwise else None)


class Counts(NamedTuple):
    """Differences summed over pairs of sequences, and numbers of variable sites."""

    between: Lanes
    within1: Lanes
    within2: Lanes
    variable: Lanes
    variable1: Lanes
    variable2: Lanes


class Spread(NamedTuple):
    """Haplotype entropies in bits, and standard deviations of the numbers of differences."""

    entropy: Lanes
    entropy1: Lanes
    entropy2: Lanes
    deviation_between: Lanes
    deviation1: Lanes
    deviation2: Lanes


Summary = tuple[Counts, Spread | None]


def add(tally: Tally, planes: Planes, sizes: Sizes) -> Tally:
    """The tally with one more block of sites."""
    first = _alleles(planes, 0, sizes[0])
    second = _alleles(planes, sizes[0], sizes[1])

    def differing(these: list[Array], those: list[Array], pairs: Array) -> Array:
        return pairs - sum(a * b for a, b in zip(these, those, strict=True))

    between, within1, within2 = jax.lax.optimization_barrier(
        (
            differing(first, second, sizes[0] * sizes[1]),
            differing(first, first, sizes[0] ** 2) >> 1,
            differing(second, second, sizes[1] ** 2) >> 1,
        )
    )
    new = (between, within1, within2, between > 0, within1 > 0, within2 > 0)
    counts = tuple(
        old + more.astype(jnp.float32) for old, more in zip(tally.counts, new, strict=True)
    )
    if tally.distances is None:
        return Tally(counts, None)
    sequences = _by_sequence(planes, len(tally.distances))
    unlike = sequences[:, None] ^ sequences[None]
    differences = jax.lax.population_count((unlike | unlike << BLOCK) >> BLOCK)
    return Tally(counts, tally.distances + differences.astype(jnp.int32))


def summarise(tally: Tally, sizes: Sizes) -> Summary:
    """What the statistics need from a finished tally."""
    counts = Counts(*(sum(count[1:], count[0]) for count in tally.counts))
    return counts, None if tally.distances is None else _spread(tally.distances, counts, sizes)


def _spread(distances: Array, counts: Counts, sizes: Sizes) -> Spread:
    n1, n2 = sizes
    tip = rows(len(distances))
    first, second = tip < n1, (tip >= n1) & (tip < n1 + n2)
    ordered = (n1 * (n1 - 1), n2 * (n2 - 1))
    between = (counts.between / (n1 * n2))[None]
    within = jnp.where(
        first, (2 * counts.within1 / ordered[0])[None], (2 * counts.within2 / ordered[1])[None]
    )

    def compare(other: Array, sums: tuple) -> tuple:
        distance = distances[other]
        same_side = first == (other < n1)
        deviation = (distance - jnp.where(same_side, within, between)) ** 2
        terms = (
            distance == 0,
            same_side & (distance == 0),
            jnp.where(same_side, 0, deviation),
            jnp.where(same_side & (tip != other), deviation, 0),
        )
        return tuple(old + term for old, term in zip(sums, terms, strict=True))

    zeros = (jnp.zeros(distances.shape[1:], jnp.float32),) * 4
    copies, local_copies, across, inside = jax.lax.fori_loop(0, n1 + n2, compare, zeros)

    def mean(values: Array, members: Array, count: Array) -> Array:
        # In order, so that the rounding does not depend on the shape.
        terms = jnp.where(members, values, 0)
        return (
            jax.lax.fori_loop(1, n1 + n2, lambda tip, total: total + terms[tip], terms[0]) / count
        )

    def entropy(copies: Array, members: Array, count: Array) -> Array:
        return mean(jnp.where(copies == count, 0, jnp.log2(count / copies)), members, count)

    return Spread(
        entropy(copies, first | second, n1 + n2),
        entropy(local_copies, first, n1),
        entropy(local_copies, second, n2),
        jnp.sqrt(mean(across, first, n1 * n2)),
        jnp.sqrt(mean(inside, first, ordered[0])),
        jnp.sqrt(mean(inside, second, ordered[1])),
    )


def _alleles(planes: Planes, start: Array | int, size: Array) -> list[Array]:
    """How many of `size` sequences from `start` on have each base."""
    words = len(planes[0])
    members = bitsets.toggle(bitsets.first(start + size, words), bitsets.first(start, words))
    low, high, both = (
        bitsets.size(bitsets.both(plane, members)) for plane in (*planes, bitsets.both(*planes))
    )
    return [size - low - high + both, low - both, high - both, both]


def _by_sequence(planes: Planes, tips: int) -> UInt32[Array, "tips lanes"]:
    """For each sequence, a word of its low bits and then its high bits."""
    shift = rows(min(tips, 32)).astype(jnp.uint32)
    sites = jnp.concatenate([jnp.stack(plane, 1) for plane in planes])

    def take_site(place: Array, words: Array) -> Array:
        return words << 1 | sites[place][:, None] >> shift[None] & 1

    # A loop, because older versions of XLA would redo a plain sum for each pair of sequences.
    empty = jnp.zeros((sites.shape[1], len(shift), sites.shape[2]), jnp.uint32)
    words = jax.lax.fori_loop(0, 2 * BLOCK, take_site, empty, unroll=8)
    return words.reshape(-1, words.shape[-1])[:tips]

"""The ancestral material of recombining lineages, and the tree at one site.

Lineages live in numbered slots. Each carries a bit set of the sites at which it is an ancestor
of the sample and the common ancestor is still to be found.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Int32, UInt32

from jaxsim.kernels import bitsets
from jaxsim.kernels.genealogies import Merges
from jaxsim.kernels.lanewise import pick, put, rows, search

Slots = Int32[Array, " lanes"]


class Graph(NamedTuple):
    """An ancestral recombination graph as `length` events in order of time.

    Where `cut` is 0, the lineage in slot `source` joins that in slot `target`. Otherwise it hands
    its sites from `cut` on to a new lineage there.
    """

    events: Merges
    cut: Int32[Array, "events lanes"]
    length: Int32[Array, " lanes"]


class Material(NamedTuple):
    """What each lineage carries.

    Attributes:
        sites: the bit sets, slot after slot.
        links: the running total, over slots, of the links between first and last site carried.
        pending: for each site, the coalescences to come, as one bit set for each binary digit.
    """

    sites: UInt32[Array, "slots*words lanes"]
    links: Int32[Array, "slots lanes"]
    pending: tuple[UInt32[Array, "words lanes"], ...]

    @classmethod
    def of_sample(cls, tips: Array, sites: Array, slots: int, words: int, lanes: int) -> "Material":
        """Every tip carries every site."""
        whole = jnp.broadcast_to(_before(sites, words), (words, lanes))
        links = jnp.broadcast_to(jnp.minimum(rows(slots) + 1, tips) * (sites - 1), (slots, lanes))
        digits = range((slots - 1).bit_length())
        pending = tuple(jnp.where((tips - 1) >> digit & 1 != 0, whole, 0) for digit in digits)
        return cls(
            jnp.where(rows(slots * words) < tips * words, jnp.tile(whole, (slots, 1)), 0),
            links,
            pending,
        )

    def locate(self, link: Int32[Array, " lanes"]) -> tuple[Slots, Int32[Array, " lanes"]]:
        """The slot that holds one of all the links, and the number of its links after that one."""
        slot = search(self.links, link)
        return slot, pick(self.links, slot) - link - 1


def rearrange(
    material: Material, source: Slots, target: Slots, joins: Array, splits: Array, after: Array
) -> tuple[Material, Int32[Array, " lanes"], Bool[Array, " lanes"]]:
    """Join `source` to `target`, or split it with `after` links to go, or do neither.

    Returns the new material, the cut, and whether a join left the lineage with nothing.
    """
    words = len(material.pending[0])
    pair = jnp.stack([source, target])
    places = pair[:, None] * words + rows(words)[None]
    given, held = jax.lax.optimization_barrier(pick(material.sites, places))
    cut = jax.lax.optimization_barrier(jnp.where(splits, _last_site(given) - after, 0))

    borrow = jnp.where(joins[None], given & held, 0)
    pending, open_sites = [], jnp.zeros_like(borrow)
    for digit in material.pending:
        pending.append(digit ^ borrow)
        borrow &= ~digit
        open_sites |= pending[-1]
    kept = given & _before(cut[None], words)
    new = jax.lax.optimization_barrier(
        jnp.stack([kept, jnp.where(splits[None], given ^ kept, (given | held) & open_sites)])
    )

    changed = (joins | splits)[None]
    last = _last_site(new)
    old_links = pick(material.links, pair) - jnp.where(
        pair > 0, pick(material.links, jnp.maximum(pair - 1, 0)), 0
    )
    gain = jax.lax.optimization_barrier(
        jnp.where(changed, jnp.maximum(last - _first_site(new), 0) - old_links, 0)
    )
    slot = rows(len(material.links))
    links = (
        material.links
        + jnp.where(slot >= pair[:1], gain[:1], 0)
        + jnp.where(slot >= pair[1:], gain[1:], 0)
    )
    sites = put(material.sites, jnp.where(changed[None], places, len(material.sites)), new)
    return Material(sites, links, tuple(pending)), cut, joins & (last[1] < 0)


def restrict(
    material: Material, start: Array, stop: Array
) -> tuple[Material, Bool[Array, "slots lanes"]]:
    """The material of the sites start .. stop - 1, and which slots have any."""
    words, lanes = material.pending[0].shape
    window = _before(stop[None], words) & ~_before(start[None], words)
    sites = material.sites.reshape(-1, words, lanes) & window[None]
    spans = _last_site(sites) - _first_site(sites)
    links = jax.lax.associative_scan(jnp.add, jnp.maximum(spans, 0))
    return Material(sites.reshape(-1, lanes), links, material.pending), spans >= 0


def local_tree(
    graph: Graph, site: Slots, tips: int, slots: int, limit: Slots
) -> tuple[Merges, Int32[Array, " lanes"]]:
    """The tree at `site`, and the site up to `limit` before which it stays the same."""
    lanes = site.size

    def replay(event: Array, state: tuple) -> tuple:
        names, merged, stop, tree = state
        time, source, target = (column[event] for column in graph.events)
        cut, happened = graph.cut[event], event < graph.length
        moving, staying = jax.lax.optimization_barrier(pick(names, jnp.stack([source, target])))
        joins = happened & (cut == 0)
        meets = joins & (moving >= 0) & (staying >= 0)
        row = jnp.where(meets, merged, tips - 1)
        tree = tree.put(row, time, moving, staying)
        stays = site < cut
        new = [
            jnp.where(stays, moving, -1),
            jnp.where(joins & (staying >= 0), staying, jnp.where(stays, -1, moving)),
        ]
        names = put(
            names, jnp.where(happened[None], jnp.stack([source, target]), slots), jnp.stack(new)
        )
        # Later sites follow the same path until a cut in one of this site's lineages parts them.
        stop = jnp.where(happened & stays & (moving >= 0), jnp.minimum(stop, cut), stop)
        return names, merged + meets, stop, tree

    names = jnp.broadcast_to(rows(slots), (slots, lanes))
    start = (
        names,
        jnp.zeros(lanes, jnp.int32),
        limit,
        Merges.empty(tips - 1, lanes),
    )
    _, _, stop, tree = jax.lax.fori_loop(0, graph.length.max(), replay, start)
    return tree, stop


def _before(site: Array, words: int) -> UInt32[Array, "words lanes"]:
    """The set of all earlier sites."""
    return bitsets.first(site - 32 * rows(words), 1)[0]


def _last_site(sets: UInt32[Array, "... words lanes"]) -> Int32[Array, "... lanes"]:
    """-1 for an empty set."""
    return jnp.where(sets != 0, _highest(sets), -1).max(-2)


def _first_site(sets: UInt32[Array, "... words lanes"]) -> Int32[Array, "... lanes"]:
    """Past every site for an empty set."""
    return jnp.where(sets != 0, _highest(sets & -sets), 2**30).min(-2)


def _highest(sets: Array) -> Array:
    word = jax.lax.broadcasted_iota(jnp.int32, sets.shape, sets.ndim - 2)
    return 32 * word + bitsets.highest((sets,))

"""Trees and networks as Newick text."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jaxsim.models.hybridization.linkage import Linkage
from jaxsim.models.hybridization.samples import SpeciesNetwork


def quoted(name: str) -> str:
    return name if re.fullmatch(r"[\w.|/+-]+", name) else "'" + name.replace("'", "''") + "'"


def from_splits(names: Sequence[str], labels: Mapping[int, str]) -> str:
    """The unrooted tree of compatible splits, each given as its side without the first name."""
    subtrees = {1 << tip: quoted(name) for tip, name in enumerate(names)}
    for side in sorted(labels, key=int.bit_count):
        inside = [subtrees.pop(part) for part in list(subtrees) if part & side]
        subtrees[side] = f"({','.join(inside)}){labels[side]}"
    return f"({','.join(subtrees.values())});"


def from_linkage(trees: Linkage, names: Sequence[str]) -> list[str]:
    """Every tree at once. In post-order, a tip is written `,((name:length` and a node `):length`."""
    tips, (nodes, count) = trees.tips, trees.height.shape
    tree, size = np.arange(count), np.ones((nodes, count), int)
    for step, (left, right) in enumerate(zip(trees.left, trees.right, strict=True)):
        size[tips + step] += size[left, tree] + size[right, tree]
    place, opens = np.full((nodes, count), nodes - 1), np.zeros((nodes, count), int)
    for step in reversed(range(tips - 1)):
        node, left, right = tips + step, trees.left[step], trees.right[step]
        place[right, tree] = place[node] - 1
        place[left, tree] = place[node] - 1 - size[right, tree]
        opens[left, tree] = opens[node] + 1
    # Without its root, each tree is a run of nodes - 1 texts.
    order = np.empty((count, nodes), int)
    order[tree, place] = np.arange(nodes)[:, None]
    written, first = order[:, :-1], np.arange(nodes - 1) == 0
    depth, lengths = (
        np.take_along_axis(each.T, written, axis=1) for each in (opens, trees.lengths())
    )
    starts = pa.array(["", *(comma + "(" * k for k in range(tips) for comma in (",", ""))])
    labels = pa.array([*(f"{quoted(name)}:" for name in names), "):"])
    texts = pc.binary_join_element_wise(
        starts.take(np.where(written < tips, 1 + 2 * depth + first, 0).ravel()),
        labels.take(np.minimum(written, tips).ravel()),
        pa.array(lengths.ravel()).cast(pa.string()),
        "",
    )
    runs = pa.ListArray.from_arrays(np.arange(count + 1) * (nodes - 1), texts)
    return pc.binary_join_element_wise(pc.binary_join(runs, ""), ");", "").to_pylist()


def weighted_lineage_trees(network: SpeciesNetwork) -> dict[str, float]:
    """The distinct lineage trees and their probabilities, likeliest first."""
    weights, trees = network.lineage_trees()
    merged: dict[str, float] = {}
    for weight, text in zip(
        weights.tolist(), from_linkage(trees, list(network.taxa.values())), strict=True
    ):
        merged[text] = merged.get(text, 0) + weight
    return dict(sorted(merged.items(), key=lambda pair: -pair[1]))


@dataclass(eq=False)
class _Node:
    time: float
    name: str = ""
    hybrid: int | None = None
    children: list[tuple["_Node", float | None]] = field(default_factory=list)
    """Each with its inheritance probability, if it is a hybrid."""


def _graph(network: SpeciesNetwork) -> _Node:
    """Join the lineages from the tips back to the root."""
    below: dict[int, tuple[_Node, float | None]] = {
        species: (_Node(network.depth, quoted(name)), None)
        for species, name in network.taxa.items()
    }
    hybrids = int(network.events.reticulate.sum())

    def arrive(species: int, edge: tuple[_Node, float | None], time: float) -> None:
        below[species] = (
            (_Node(time, children=[below[species], edge]), None) if species in below else edge
        )

    for child, first, second, share, time, reticulate in list(
        zip(*(each.tolist() for each in network.events), strict=True)
    )[::-1]:
        edge = below.pop(child)
        if reticulate:
            hybrids -= 1
            node = _Node(time, hybrid=hybrids, children=[edge])
            arrive(second, (node, share), time)
            edge = node, 1 - share
        arrive(first, edge, time)
    ((root, _),) = below.values()
    return root


def _write(node: _Node, hybrid: Callable[[_Node, float, float], str]) -> str:
    parts = []
    for child, share in node.children:
        length = child.time - node.time
        parts.append(
            f"{_write(child, hybrid)}:{length:.8g}"
            if share is None
            else hybrid(child, length, share)
        )
    return f"({','.join(parts)})" if parts else node.name


def extended(network: SpeciesNetwork) -> str:
    """The standard extended Newick, in which a hybrid node is `#H1:length::γ` under each parent."""
    written = set()

    def hybrid(node: _Node, length: float, share: float) -> str:
        subtree = "" if node in written else _write(node, hybrid)
        written.add(node)
        return f"{subtree}#H{(node.hybrid or 0) + 1}:{length:.8g}::{share:.6g}"

    return _write(_graph(network), hybrid) + ";"


def hybridsim_dialect(network: SpeciesNetwork) -> dict[str, str]:
    """HybridSim's form: the tree `root`, and a tree `hybr0`, ... for what is below each hybrid."""
    parts: dict[int | None, str] = {}

    def hybrid(node: _Node, length: float, share: float) -> str:
        if node.hybrid not in parts:
            parts[node.hybrid] = _write(node, hybrid)
        return f"hybr{node.hybrid}:{length:.8g}[wt={share:.6f}]"

    root = _write(_graph(network), hybrid)
    return {"root": root} | {f"hybr{number}": parts[number] for number in range(len(parts))}

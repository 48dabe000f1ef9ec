"""Dated networks and species trees, read from extended Newick (`#H1:length:support:γ`)."""

import collections
import graphlib
import re
from dataclasses import dataclass
from pathlib import Path

from jaxsim.errors import InputError
from jaxsim.formats import nexus, trees
from jaxsim.formats.text import read_text
from jaxsim.models.hybridization.model import DatedNetwork

_TOLERANCE = 1e-3
"""The share of the depth by which two paths to a node may differ, as rounded lengths make them."""

_FIELDS = re.compile(r":([^:,()]*):[^:,()]*(?::([^:,()]*))?")
_GAMMA = re.compile(r"gamma=([-+.\deE]+)")


@dataclass
class _Edge:
    parent: str
    length: float
    share: float | None


def read_network(source: str | Path) -> DatedNetwork:
    """The network in a file, or in a string of extended Newick. Lengths are times."""
    inline = isinstance(source, str) and source.lstrip().startswith("(")
    name, text = ("the network", str(source)) if inline else (str(source), read_text(Path(source)))
    found = list(trees.tree_statements(text, name))
    if len(found) != 1:
        raise InputError(f"{name}: holds {len(found)} networks or trees. Give exactly one.")
    statement, table = found[0]
    # DendroPy reads one field after a colon, so γ becomes a comment.
    raw = _FIELDS.sub(
        lambda m: (
            f"[gamma={m[2].strip()}]" * bool((m[2] or "").strip()) + f":{m[1]}" * bool(m[1].strip())
        ),
        statement.raw,
    )
    tree = trees.parse_newick(
        nexus.Statement(raw, statement.bare, statement.line, statement.closed), name
    )

    parents: dict[str, list[_Edge]] = collections.defaultdict(list)
    keys, names = {}, {}
    for number, node in enumerate(tree.preorder_node_iter()):
        label, hybrid, tag = (node.label or "").partition("#")
        keys[node] = key = f"#{tag}" if hybrid else f"node {number}"
        if label and node.is_leaf():
            names[key] = table.get(label, label)
        if node.parent_node:
            if node.edge.length is None or not 0 <= node.edge.length < 1e30:
                raise InputError(
                    f"{name}: the branch above {node.label or 'a node'} needs a length of 0 or"
                    " more, in units of time."
                )
            share = _GAMMA.search(" ".join([*node.comments, *node.edge.comments]))
            parents[key].append(
                _Edge(keys[node.parent_node], node.edge.length, float(share[1]) if share else None)
            )
    inner = {edge.parent for edges in parents.values() for edge in edges}
    tips = {key: names.get(key, "") for key in parents if key not in inner}
    if not all(tips.values()) or len(set(tips.values())) < max(len(tips), 2):
        raise InputError(f"{name}: needs at least 2 tips, each with a name of its own.")
    return _as_events(parents, tips, name)


def _times(parents: dict[str, list[_Edge]], tips: dict[str, str], name: str) -> dict[str, float]:
    """Each node's time since the root, parents first."""
    graph = {key: [edge.parent for edge in edges] for key, edges in parents.items()}
    try:
        order = list(graphlib.TopologicalSorter(graph).static_order())
    except graphlib.CycleError:
        raise InputError(
            f"{name}: a hybrid node is its own ancestor. Check the # labels."
        ) from None
    times: dict[str, float] = {}
    routes = {}
    for key in order:
        routes[key] = [times[edge.parent] + edge.length for edge in parents.get(key, ())] or [0.0]
        times[key] = max(routes[key])
    depth = max(times.values())
    if depth <= 0:
        raise InputError(f"{name}: all lengths are 0. Give them in units of time.")
    for key, found in routes.items():
        if max(found) - min(found) > _TOLERANCE * depth:
            raise InputError(
                f"{name}: the times are inconsistent: {key} is {min(found):g} from the root through"
                f" one parent and {max(found):g} through the other. Make the two paths equal."
            )
    early, late = (pick(tips, key=times.__getitem__) for pick in (min, max))
    if depth - times[early] > _TOLERANCE * depth:
        raise InputError(
            f"{name}: the times are inconsistent: '{tips[early]}' is {times[early]:g} from the root"
            f" but '{tips[late]}' is {depth:g}. Give a dated network, with all tips at the present."
        )
    return times


def _second_share(key: str, edges: list[_Edge], name: str) -> float:
    if len(edges) != 2:
        raise InputError(
            f"{name}: {key} occurs {len(edges)} times. A hybrid node occurs twice, once for each parent."
        )
    first, second = (edge.share for edge in edges)
    if first is None and second is None:
        raise InputError(f"{name}: {key} has no inheritance probability. Write {key}:length::γ.")
    share = 1 - (first or 0) if second is None else second
    if not 0 <= share <= 1 or (first is not None and abs(first + share - 1) > 1e-2):
        raise InputError(f"{name}: the inheritance probabilities of {key} should add up to 1.")
    return share


def _as_events(parents: dict[str, list[_Edge]], tips: dict[str, str], name: str) -> DatedNetwork:
    """Walk from the tips to the root, giving every branch a lineage number."""
    shares = {
        key: _second_share(key, edges, name) for key, edges in parents.items() if key[0] == "#"
    }
    times = _times(parents, tips, name)
    arriving: dict[str, list[int]] = collections.defaultdict(list)
    for number, key in enumerate(tips):
        arriving[key].append(number)
    events, lineages = [], len(tips)
    for key in sorted(times, key=times.__getitem__)[::-1]:
        kept, *merging = arriving[key]
        events += [(child, kept, kept, 0.0, times[key]) for child in merging]
        if key in shares:
            events.append((kept, kept, lineages, shares[key], times[key]))
            arriving[parents[key][1].parent].append(lineages)
            lineages += 1
        if key in parents:
            arriving[parents[key][0].parent].append(kept)
    return DatedNetwork(taxa=list(tips.values()), events=events[::-1], depth=max(times.values()))

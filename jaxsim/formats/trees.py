"""Gene trees from Newick and NEXUS files."""

import collections
import logging
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import dendropy
from dendropy.utility.error import DataParseError

from jaxsim.errors import InputError
from jaxsim.formats import nexus
from jaxsim.formats.species import point_out_lookalikes
from jaxsim.formats.text import read_text
from jaxsim.models.hybridization.data import GeneTreeSet

logger = logging.getLogger(__name__)

NEAR_ZERO = 4e-6
"""Estimators write an unresolved node as a branch of about this length, or less."""

_NUMBER = r"\d*\.?\d+(?:[eE][-+]?\d+)?"
_SUPPORT_LABEL = re.compile(rf"(?:^|/)({_NUMBER})$|pp1=({_NUMBER})")
_SUPPORT_COMMENT = re.compile(rf"^({_NUMBER})$|\b(?:posterior|prob|label|B)=\"?({_NUMBER})")
_NEXT_TREE = re.compile(r"\)[^(),\n]*\n(?=\s*\()")


class Branch(NamedTuple):
    tips: range
    length: float | None
    support: float | None


@dataclass(frozen=True)
class ReadTree:
    """A tree's tips in the order written, and its branches, each above a run of them."""

    place: str
    tips: list[str]
    branches: list[Branch]


def is_trees(text: str) -> bool:
    pattern = r"(?is).*?begin\s+trees" if nexus.is_nexus(text) else r"\s*(\[[^\]]*\]\s*)*\("
    return re.match(pattern, text) is not None


def tree_statements(text: str, source: object) -> Iterator[tuple[nexus.Statement, dict[str, str]]]:
    """The Newick text of each tree, with the table that translates its labels."""
    if not nexus.is_nexus(text):
        for statement in nexus.statements(text, source):
            # One tree a line needs no semicolons.
            cuts = [match.end() for match in _NEXT_TREE.finditer(statement.bare)]
            first = len(statement.bare) - len(statement.bare.lstrip())
            for start, end in zip([0, *cuts], [*cuts, None], strict=True):
                line = statement.line + statement.bare.count("\n", first, start)
                raw, bare = statement.raw[start:end], statement.bare[start:end]
                yield nexus.Statement(raw, bare, line, statement.closed or end is not None), {}
        return
    numbered: dict[str, str] = {}
    for block in nexus.blocks(text, source):
        table = numbered
        for statement in block.statements:
            if block.name == "taxa" and statement.keyword == "taxlabels":
                names = statement.words[1:]
                numbered = {str(n): name for n, name in enumerate(names, 1) if str(n) not in names}
            elif block.name == "trees" and statement.keyword == "translate":
                words = [word for word in statement.words[1:] if word != ","]
                if len(words) % 2:
                    raise InputError(
                        f"{source}, line {statement.line}: the translate table should be pairs of"
                        " a key and a name. Put names with spaces in single quotes."
                    )
                table = dict(zip(words[::2], words[1::2], strict=True))
            elif block.name == "trees" and statement.keyword in ("tree", "utree"):
                yield statement.after_equals(), table


def parse_newick(statement: nexus.Statement, place: str) -> dendropy.Tree:
    """A tree whose names are its nodes' labels, exactly as written."""
    if not statement.bare.lstrip().startswith("("):
        start = " ".join(statement.bare.split())[:30]
        raise InputError(f"{place}: expected a tree, which starts with '(', but found '{start}'.")
    try:
        return dendropy.Tree.get(
            data=statement.raw + ";",
            schema="newick",
            preserve_underscores=True,
            suppress_leaf_node_taxa=True,
            extract_comment_metadata=False,
        )
    except (DataParseError, RecursionError) as error:
        if not statement.closed:
            raise InputError(f"{place}: the file ends inside a tree. Copy it again.") from error
        problem = getattr(error, "message", "nested too deeply").split("\n")[0].rstrip(".")
        raise InputError(
            f"{place}: not a valid tree ({problem[:120]}). Check its parentheses and commas, and"
            " put names with spaces or punctuation in single quotes."
        ) from error


def read_file(path: Path) -> list[ReadTree]:
    trees = []
    for statement, table in tree_statements(read_text(path), path):
        place = f"{path}, line {statement.line}"
        trees.append(from_dendropy(parse_newick(statement, place), place, table))
    if not trees:
        raise InputError(
            f"{path}: holds no trees. Give a Newick file, or NEXUS with a TREES block."
        )
    return trees


def from_dendropy(tree: dendropy.Tree, place: str, table: Mapping[str, str] = {}) -> ReadTree:
    tips: list[str] = []
    branches: list[Branch] = []
    waiting: list[int] = []
    for node in tree.postorder_node_iter():
        if children := node.num_child_nodes():
            first, support = waiting[-children], _support(node)
            del waiting[-children:]
        else:
            label = node.taxon.label if node.taxon else node.label
            if not label:
                raise InputError(f"{place}: a tip has no name. Name it, or remove a stray comma.")
            first, support = len(tips), None
            tips.append(table.get(label, label))
        waiting.append(first)
        branches.append(Branch(range(first, len(tips)), node.edge.length, support))
    if len(set(tips)) < len(tips):
        name = collections.Counter(tips).most_common(1)[0][0]
        raise InputError(
            f"{place}: the taxon '{name}' occurs more than once in one tree. Give each individual"
            " its own name, and group them with --species or --separator."
        )
    return ReadTree(place, tips, branches[:-1])


def _support(node: dendropy.Node) -> float | None:
    """The last number of a label such as 94.3/99, or a probability in a comment."""
    found = _SUPPORT_LABEL.search(node.label) if node.label else None
    for comment in () if found else (*node.comments, *node.edge.comments):
        found = found or _SUPPORT_COMMENT.search(comment)
    return float(found[1] or found[2]) if found else None


def collect(
    trees: Iterable[ReadTree],
    source: str,
    min_length: float | None = None,
    min_support: float | None = None,
) -> GeneTreeSet:
    """Reduce trees to their splits, without branches that are too short or too weak."""
    trees = list(trees)
    every_name = {name for tree in trees for name in tree.tips}
    small = [tree for tree in trees if len(tree.tips) < 4]
    trees = [tree for tree in trees if len(tree.tips) >= 4]
    if not trees:
        raise InputError(
            f"{source}: no tree has 4 or more taxa. With fewer, unrooted trees cannot disagree."
        )
    names = sorted({name for tree in trees for name in tree.tips})
    if small:
        logger.warning(
            "Left out %d trees with fewer than 4 taxa, which hold no split (first: %s).%s",
            len(small),
            small[0].place,
            "".join(f" '{name}' is in no other tree." for name in sorted(every_name - set(names))),
        )
    point_out_lookalikes([tree.tips for tree in trees])
    if min_support is not None:
        _check_support(trees, source, min_support)
    bits = {name: 1 << number for number, name in enumerate(names)}
    reduced = sorted(_splits(tree, bits, min_length, min_support) for tree in trees)
    kept, short = zip(*reduced, strict=True)
    return GeneTreeSet(tuple(names), tuple(names), kept, short)


def _check_support(trees: list[ReadTree], source: str, cut: float) -> None:
    values = [b.support for tree in trees for b in tree.branches if b.support is not None]
    if not values:
        raise InputError(f"{source}: the trees have no support values. Leave out --min-support.")
    if (max(values) > 1) != (cut > 1) and cut > 0:
        scale, remedy = ("100", cut * 100) if max(values) > 1 else ("1", cut / 100)
        raise InputError(
            f"{source}: support runs up to {scale} here. Use --min-support {remedy:g}."
        )


def _splits(
    tree: ReadTree, bits: Mapping[str, int], min_length: float | None, min_support: float | None
) -> tuple[tuple[int, tuple[int, ...]], tuple[int, ...]]:
    running = [0]
    for name in tree.tips:
        running.append(running[-1] | bits[name])
    present = running[-1]
    pieces = collections.defaultdict(list)
    for branch in tree.branches:
        side = running[branch.tips.stop] ^ running[branch.tips.start]
        if 2 <= len(branch.tips) <= len(tree.tips) - 2:
            pieces[side ^ present if side & present & -present else side].append(branch)
    # Lengths that are all 0 are placeholders.
    measured = any(branch.length for branch in tree.branches)
    kept, short = [], []
    for side, parts in sorted(pieces.items()):  # The two branches at a root are parts of one.
        lengths = [part.length for part in parts if part.length is not None]
        length = sum(lengths) if measured and lengths else math.inf
        support = max(
            (part.support for part in parts if part.support is not None), default=math.inf
        )
        if (min_length is None or length > min_length) and support >= (min_support or 0):
            kept.append(side)
            short += [side] * (min_length is None and length <= NEAR_ZERO)
    return (present, tuple(kept)), tuple(short)

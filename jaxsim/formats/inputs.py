"""Observed data of either kind, told from the content of the files."""

import glob
import logging
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

import dendropy

from jaxsim.errors import InputError
from jaxsim.formats import alignments, im, msbayes_syntax, trees
from jaxsim.formats import species as species_files
from jaxsim.formats.configs import Dpp, read_config, with_dpp
from jaxsim.formats.text import read_text
from jaxsim.models.codivergence.data import Alignments
from jaxsim.models.codivergence.model import Codivergence
from jaxsim.models.hybridization.data import GeneTreeSet

logger = logging.getLogger(__name__)

Data = GeneTreeSet | Alignments
Source = (
    str | os.PathLike | Iterable[str | os.PathLike] | Iterable[dendropy.Tree] | Codivergence | Data
)

_PAIRS_TOML = re.compile(r"^\s*(\[\[samples\]\]|samples\s*=)", re.MULTILINE)
_BY_PRODUCTS = (
    ".contree",
    ".bionj",
    ".ufboot",
    ".boottrees",
    ".startTree",
    ".mlTrees",
    ".bootstraps",
)


def read_data(
    source: Source,
    *,
    species: str | os.PathLike | Mapping[str, str] | None = None,
    separator: str | None = None,
    min_support: float | None = None,
    min_length: float | None = None,
    dialect: msbayes_syntax.Dialect | None = None,
    dpp: Dpp = "full",
) -> Data:
    """Gene trees, or the alignments of taxon pairs.

    Args:
        source: files, folders or patterns of trees; DendroPy trees; an msBayes or TOML config, or
            the model of one; or IM files and lists of them. Data that are read already pass through.
        species: each individual's species, or a file of them in one of ASTRAL's forms.
        separator: instead, what ends the species' name in each individual's.
        min_support: branches with less support are collapsed.
        min_length: branches of this length or less are collapsed.
        dialect, dpp: as for `read_config`.
    """
    if isinstance(source, Data):
        if any(option is not None for option in (species, separator, min_support, min_length)):
            raise InputError("These data are read already. Give the options with their files.")
        return source
    if isinstance(source, Codivergence):
        return alignments.read_alignments(source)
    items = [source] if isinstance(source, str | os.PathLike) else list(source)
    if not items:
        raise InputError(
            "No input was given. Name a file of gene trees, or a config of taxon pairs."
        )
    if isinstance(items[0], dendropy.Tree):
        name = "the trees"
        found = [
            trees.from_dendropy(tree, f"tree {number}") for number, tree in enumerate(items, 1)
        ]
    else:
        name = ", ".join(map(str, items[:3]))
        paths = list(dict.fromkeys(path for item in items for path in _expand(str(item))))
        if (pairs := _pairs(paths, dialect, dpp)) is not None:
            if any(option is not None for option in (species, separator, min_support, min_length)):
                raise InputError(
                    f"{name}: holds taxon pairs. Leave out the options for gene trees."
                )
            return pairs
        found = [tree for path in paths for tree in trees.read_file(path)]
    data = trees.collect(found, name, min_length, min_support)
    if species is not None and separator is not None:
        raise InputError("Give --species or --separator, not both.")
    if separator:
        return replace(data, species=tuple(tip.split(separator)[0] for tip in data.names))
    if isinstance(species, str | os.PathLike):
        mapping = species_files.read_mapping(Path(species), data.names)
        return replace(data, species=species_files.assign(data.names, mapping, species))
    return (
        replace(data, species=species_files.assign(data.names, species, "species"))
        if species
        else data
    )


def _expand(item: str) -> list[Path]:
    """A file; the matches of a pattern; or the files of a folder that hold data."""
    path = Path(item).expanduser()
    if not path.exists() and (matches := sorted(glob.glob(str(path), recursive=True))):  # noqa: PTH207
        return [path for match in matches for path in _expand(match)]
    if not path.is_dir():
        return [path]
    files = sorted(each for each in path.iterdir() if each.is_file() and each.name[0] != ".")
    usable = [each for each in files if _holds_data(each)]
    if not usable:
        raise InputError(
            f"{path}: the folder has no files of trees. Give the folder that holds them."
        )
    # Estimators leave further trees of the same gene beside their best one.
    best = [each for each in usable if not each.name.endswith(_BY_PRODUCTS)] or usable
    if others := [each.name for each in files if each not in best]:
        listing = ", ".join(others[:5]) + ", ..." * (len(others) > 5)
        logger.warning(
            "%s: read %d files, and passed over %d others: %s",
            path,
            len(best),
            len(others),
            listing,
        )
    stems = [re.sub(r"^RAxML_\w+\.|\.raxml\.\w+$", "", each.name) for each in best]
    for first, stem in zip(best, stems, strict=True):
        if stems.count(stem) > 1:
            raise InputError(
                f"{path}: {first.name} is one of several trees of the same gene. Pick one kind with"
                f" a pattern such as '{path / first.name.replace(stem, '*')}'."
            )
    return best


def _holds_data(path: Path) -> bool:
    """A file named like a tree always counts, so that a broken one is reported."""
    named = re.search(
        r"\.(nwk|newick|tre|tree|trees|treefile|im)(\.gz)?$", path.name, re.IGNORECASE
    )
    try:
        text = "" if named else read_text(path)
    except InputError:
        return False
    return bool(named) or trees.is_trees(text)


def _pairs(
    paths: list[Path], dialect: msbayes_syntax.Dialect | None, dpp: Dpp
) -> Alignments | None:
    text = read_text(paths[0])
    if msbayes_syntax.is_config(text) or _PAIRS_TOML.search(text):
        if len(paths) > 1:
            raise InputError(
                f"{paths[1]}: give one config as the input. Compare priors with -c, or analyse"
                " separate data sets with --each."
            )
        model = read_config(paths[0], dialect=dialect, dpp=dpp)
        assert isinstance(model, Codivergence)
        return alignments.read_alignments(model, paths[0])
    if im.is_im(text) or im.is_im_list(text):
        data = im.read_im(paths)
        return replace(data, model=with_dpp(data.model, dpp, paths[0]))  # type: ignore[arg-type]
    if text.lstrip().startswith(">"):
        raise InputError(
            f"{paths[0]}: is an alignment. For taxon pairs, give the config that names it; for"
            " hybridization, estimate a gene tree from it first."
        )
    return None

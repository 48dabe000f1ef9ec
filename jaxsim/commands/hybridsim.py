"""`hybridsim`: HybridSim's own interface, with its three modes."""

import itertools
import logging
import math
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jaxsim.abc import runs, tabulation
from jaxsim.abc.protocol import Columns
from jaxsim.abc.table import as_columns
from jaxsim.commands import device
from jaxsim.commands.sample import pieces
from jaxsim.errors import InputError
from jaxsim.files import atomically, claim
from jaxsim.formats import hybridsim as configs
from jaxsim.formats import hybridsim_output as blocks
from jaxsim.formats import newick, text_table, trees
from jaxsim.formats.text import read_text
from jaxsim.models.hybridization import samples
from jaxsim.models.hybridization.data import GeneTreeSet
from jaxsim.models.hybridization.linkage import Linkage
from jaxsim.models.hybridization.model import PER_EPOCH
from jaxsim.models.hybridization.simulator import HybridizationSimulator
from jaxsim.models.priors import Discrete
from jaxsim.models.validation import unknown
from jaxsim.progress import progress
from jaxsim.rows import in_chunks

logger = logging.getLogger(__name__)

_SCALARS = (*PER_EPOCH, *configs.WHOLE, "halt_time")


def hybridsim(
    input: str | os.PathLike = "input.nex",
    output: str | os.PathLike = "output.nex",
    seed: int | None = None,
) -> Path:
    """Do what the input's blocks ask for, and return the main file written. It is replaced.

    Args:
        seed: overrides the `hybridsim` block's, but not a grid's.
    """
    source, path = Path(input), Path(output)
    text = read_text(source)
    config = configs.parse(text, source)
    if seed is not None:
        config.settings["seed"] = seed
    device.start()
    if not config.has("abc") and not config.has("hybridabcgrid"):
        _write(path, _simple(config))
        return path
    suffix = ".csv" if config.has("abc") else ".txt"
    table = path.with_name(re.sub(rf"(?i)\.nex(us)?$|\{suffix}$", "", path.name) + suffix)
    if table.resolve() == source.resolve():
        raise InputError(f"{table}: the output would replace the input. Give another -o.")
    claim(table, overwrite=True)
    has_trees = any(trees.tree_statements(text, source))
    observed = trees.collect(trees.read_file(source), str(source)) if has_trees else None
    if config.has("abc"):
        kept = text_table.write_numbers(table, _accepted(config, observed), ",")
        logger.info("Kept %d of %d draws.", kept, config.extras().iterations)
        if path != table:
            seeded = f"\n[Made with the seed {config.extras().seed}.]\n"
            _write(path, itertools.chain(["#NEXUS", seeded], blocks.passed_on(config, ())))
    else:
        text_table.write_numbers(table, _grid(config, observed))
    return table


def _write(path: Path, parts: Iterator[str]) -> None:
    claim(path, overwrite=True)
    with atomically(path) as draft, draft.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(parts)


def _simple(config: configs.Config) -> Iterator[str]:
    model, extras = config.model(), config.extras()
    sampler = samples.Sampler(HybridizationSimulator(model), 1)

    def newick_trees(lineage: bool) -> Iterator[str]:
        return (tree for _, texts in pieces(sampler, extras.seed, lineage) for tree in texts)

    first = next(sampler.batches(extras.seed))()[0]
    network, counts = (
        first.network,
        [first.truth[name] for name in ("taxa", "reticulations", "depth")],
    )
    logger.info(
        "A network of %d taxa and %d reticulations, %.6g deep:\n%s",
        *counts,
        newick.extended(network),
    )
    yield blocks.HEADER
    filo = next(
        (each for each in config.blocks if each.name == "filo" and extras.filo_sites_per_tree), None
    )
    if filo:
        yield from blocks.filo(filo, newick_trees(False), extras.filo_sites_per_tree)
    yield from blocks.settings(model, extras)
    yield from blocks.taxa(first.tips)
    if sites := extras.dollo_sites_per_tree:
        rng = np.random.default_rng(extras.seed % 2**64)
        parts = (
            Linkage(*(each[:, piece.span] for each in piece.trees))
            for batch in sampler.batches(extras.seed)
            for piece in batch()
        )
        yield from blocks.characters(
            first.tips, np.hstack([part.dollo(sites, extras.dollo_rate, rng) for part in parts])
        )
    by_locus = sampler.simulator.sampling.inheritance == "locus"
    if counts[1] <= samples.MOST_EXACT and model.individuals == 1:
        exact = (
            (f"weight={weight:.10f}", tree)
            for tree, weight in newick.weighted_lineage_trees(network).items()
        )
        yield from blocks.trees("ELT", "Lineage trees with exact probabilities", exact)
    yield from blocks.trees(
        "RLT", "Randomly selected lineage trees", zip(itertools.repeat(""), newick_trees(True))
    )
    if model.coalesce:
        notes = newick_trees(True) if by_locus else itertools.repeat("")
        comment = "Randomly selected coalescent trees" + ", each after its lineage tree" * by_locus
        yield from blocks.trees("CT", comment, zip(notes, newick_trees(False), strict=False))
    yield from blocks.network(network)
    if model.individuals == 1:
        yield from blocks.distances(network)
    yield from blocks.passed_on(config, (*blocks.MADE_ANEW, *["filo"] * bool(filo)))


def _grid(config: configs.Config, observed: GeneTreeSet | None) -> Iterator[Columns]:
    """Axes of plain numbers share a compile, by way of a prior that spans them and is overruled."""
    axes, seed = config.grid, config.extras().seed
    cells = math.prod(map(len, axes.values()))
    if cells > configs.MOST_CELLS:
        raise InputError(
            f"{config.source}: the grid has {cells:,} cells, and the limit is {configs.MOST_CELLS:,}."
        )
    if clash := observed and {"halt_taxa", "trees"} & set(axes):
        raise InputError(
            f"{config.source}: the observed trees set '{clash.pop()}', so the grid cannot. Remove one."
        )
    numeric = {
        name: np.ravel(values)
        for name, values in axes.items()
        if name in (*_SCALARS, "seed") and all(np.size(v) == 1 for v in values)
    }
    for value in numeric.get("seed", [])[:1000]:
        config.extras(seed=value.item())
    traced = [name for name in numeric if name != "seed"]
    config.model(**{name: Discrete(numeric[name]) for name in traced})
    spans = {name: Discrete([numeric[name].min(), numeric[name].max()]) for name in traced}
    compiled = [name for name in axes if name not in numeric]

    def run(first: int) -> Columns:
        count = min(step, cells - first)
        places = dict(
            zip(
                axes,
                np.unravel_index(
                    first + np.arange(count), [*map(len, axes.values())] or [1], order="F"
                ),
                strict=False,
            )
        )
        labels = {
            name: numeric[name][at]
            if name in numeric
            else np.array([_label(v) for v in axes[name]])[at]
            for name, at in places.items()
        }
        seeds = np.broadcast_to(labels.get("seed", seed), count)
        groups = np.stack([np.zeros(count, int), *(places[name] for name in compiled)], axis=1)
        found: dict[str, NDArray] = {}
        for group in np.unique(groups, axis=0):
            rows = np.flatnonzero((groups == group).all(axis=1))
            model = config.model(
                **spans,
                **{name: axes[name][at] for name, at in zip(compiled, group[1:], strict=True)},
            )
            simulator = HybridizationSimulator(model, observed and observed.design)

            def simulate(chunk: tuple, simulator: HybridizationSimulator = simulator) -> Columns:
                return simulator.simulate(runs.first_rows(chunk[0]), chunk[1])

            inputs = seeds[rows], {name: labels[name][rows] for name in traced}
            columns = in_chunks(
                simulate, inputs, min(simulator.batch_size, 256 if cells <= 256 else step)
            )
            counts = [
                name
                for start in ("RS", "SI-")
                for name in simulator.statistics
                if name.startswith(start)
            ]
            for name in ("TE", "SI", "DC", "UC", "US", "QE", "TC", "TCA", *counts):
                found.setdefault(name, np.empty(count, columns[name].dtype))[rows] = columns[name]
        return {config.columns[name]: column for name, column in labels.items()} | found

    step = 4096
    with progress("Simulating", cells) as advance:
        for columns in runs.in_parallel(run, range(0, cells, step)):
            yield columns
            advance(len(columns["TE"]))


def _label(value: Any) -> str:
    return str(value).replace("[", "(").replace("]", ")").replace(" ", "").replace(",", ";")


def _accepted(config: configs.Config, observed: GeneTreeSet | None) -> Iterator[Columns]:
    """The draws whose every summary is near the observed one; with no summaries, all of them."""
    if config.compounds and observed is None:
        raise InputError(f"{config.source}: the ABC block needs observed trees. Add a TREES block.")
    model, extras = config.model(), config.extras()
    used = [name for compound in config.compounds for _, names in compound.terms for name in names]
    si, rs = (
        [int(m[1]) for name in used if (m := re.fullmatch(rf"{start}(\d+)", name))]
        for start in ("SI-", "RS")
    )
    model = model.replace(
        split_incompatibility_thresholds=sorted({*model.split_incompatibility_thresholds, *si}),
        rare_splits_thresholds=sorted({*model.rare_splits_thresholds, *rs}),
    )
    simulator = HybridizationSimulator(model, observed and observed.design)
    for compound in config.compounds:
        for name in {name for _, names in compound.terms for name in names} - set(
            simulator.statistics
        ):
            raise InputError(
                f"{compound.place}: '{name}' is an {unknown('statistic', name, simulator.statistics)}"
            )
    target = simulator.observe(observed)[0] if observed else {}
    spans = tabulation.spans_of(extras.iterations, simulator.batch_size)
    with progress("Simulating", extras.iterations) as advance:
        for span, data in tabulation.stream(simulator, extras.seed, spans):
            columns, near = as_columns(data), np.ones(len(span), bool)
            summaries = {compound.name: compound(columns) for compound in config.compounds}
            for compound in config.compounds:
                near &= (
                    np.abs(summaries[compound.name] - compound(target))
                    <= extras.scale * compound.sd
                )
            drawn = {
                label: columns.get(name, columns["reticulations"])
                for name, label in config.columns.items()
            }
            table = {
                "SEQ": np.array(span),
                **drawn,
                **(summaries or {name: columns[name] for name in simulator.statistics}),
            }
            yield {name: column[near] for name, column in table.items()}
            advance(len(span))

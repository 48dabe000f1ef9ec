"""Summaries of each kind, and the reference table that they are compared in."""

import logging
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import jax
import numpy as np
import pyarrow as pa
from jaxtyping import PRNGKeyArray
from numpy.typing import NDArray

from jaxsim.abc import learned as learning
from jaxsim.abc import runs, tabulation
from jaxsim.abc.archive import Summaries
from jaxsim.abc.learned import Learned
from jaxsim.abc.protocol import Columns, Features, Simulator
from jaxsim.abc.reference import Blocks, Reference, View, unchanged
from jaxsim.abc.summaries import Linear, Scaling, informative, matrix
from jaxsim.abc.table import Shard, Table, as_columns, identity, json_values
from jaxsim.abc.training import Budget
from jaxsim.commands.stored import Resources
from jaxsim.errors import InputError
from jaxsim.models.study import Study

logger = logging.getLogger(__name__)

KINDS = ("learned", "linear", "raw")
USUAL_ROWS, FEWEST_ROWS = 100_000, 100
_SUMMARY = "summary "


def usual_rows(simulator: Simulator) -> int:
    """100,000, or on a CPU as many as take about 200 seconds of one core, but at least 10,000."""
    affordable = 200 / simulator.cost * (1 if jax.default_backend() == "cpu" else 20)
    return int(min(max(round(affordable, -3), 10_000), USUAL_ROWS))


def budget_for(budget: str | Budget, simulator: Simulator, rows: int) -> Budget:
    """A named budget shrinks with a table that is smaller than usual."""
    cost = simulator.cost / (1 if jax.default_backend() == "cpu" else 20)
    return (
        budget
        if isinstance(budget, Budget)
        else Budget.named(budget, cost, rows / usual_rows(simulator))
    )


@dataclass
class Summariser:
    """Puts data and simulations into one space: raw if it has neither a regression nor a network."""

    study: Study
    names: list[str] = field(default_factory=list)
    linear: Linear | None = None
    learned: Learned | None = None
    projections: NDArray | None = None

    @property
    def kind(self) -> str:
        return "learned" if self.learned else "linear" if self.linear else "raw"

    def __call__(self, columns: Columns, features: Callable[[], Features]) -> NDArray:
        return (
            self.learned(features()) if self.learned else self.of_viewed(self.study.view(columns))
        )

    def of_viewed(self, columns: Columns) -> NDArray:
        block = matrix(columns, self.names)
        return self.linear(block) if self.linear else block

    def fresh(self, simulator: Simulator, keys: PRNGKeyArray) -> tuple[Columns, NDArray]:
        """New rows and their summaries."""
        simulate = (
            learning.with_features(simulator)
            if self.learned
            else lambda keys: (simulator.simulate(keys), None)
        )
        columns, features = simulate(keys)
        return columns, self(columns, lambda: features)

    def tabulate(
        self, simulator: Simulator, rows: int, seed: int, folder: Path | None = None
    ) -> Table:
        """Make a table. With a network, keep its summaries, because the features are not stored."""
        kept = []

        def with_summaries(keys: PRNGKeyArray) -> Columns:
            columns, summaries = self.fresh(simulator, keys)
            return {**columns, **{f"{_SUMMARY}{k}": each for k, each in enumerate(summaries.T)}}

        def source(
            simulator: Simulator, seed: int, spans: list[range]
        ) -> Iterator[tuple[range, pa.Table]]:
            for span, data in tabulation.stream(simulator, seed, spans, with_summaries):
                extra = [name for name in data.column_names if name.startswith(_SUMMARY)]
                kept.append(matrix({name: data[name].to_numpy() for name in extra}, extra))
                yield span, data.drop_columns(extra)

        chosen = source if self.learned else tabulation.stream
        table = (
            tabulation.in_folder(simulator, rows, seed, folder, source=chosen)
            if folder
            else tabulation.in_memory(simulator, rows, seed, chosen)
        )
        self.projections = np.concatenate(kept) if kept else None
        return table

    def project(self, table: Table) -> None:
        """Simulate a stored table's rows again from their keys, for their features."""
        reader, root = self.study.reader, runs.root_key(table.record["seed"], runs.Purpose.TABLE)
        names = [each.name for each in reader.parameters]

        def rows(keys: PRNGKeyArray) -> tuple[NDArray, NDArray]:
            columns, summaries = self.fresh(reader, keys)
            return matrix(columns, names), summaries

        drawn, self.projections = runs.collect(
            rows, reader.batch_size, root, table.spans, "Summarising the table"
        )
        # Another device may round a rare draw the other way, but not one in a hundred.
        if (
            np.isclose(drawn, matrix(table.columns(names), names), 1e-4, 1e-7).all(axis=1).mean()
            < 0.99
        ):
            raise InputError(
                f"{table.path or 'The table'}: its rows cannot be made again by these versions of"
                " jaxsim and jax. Use linear or raw summaries, or make a new table."
            )

    def view_of(self, table: Table) -> View:
        """msBayes sorted its own tables as it wrote them."""
        return self.study.view if table.record else unchanged

    def reference(self, table: Table, observed: NDArray | None = None) -> Reference:
        parameters, projections = self.study.simulator.parameters, self.projections
        if self.learned:
            assert projections is not None
            blocks = Blocks(
                lambda: np.array_split(projections, len(table) // 2**16 + 1), len(table)
            )
            return Reference(table, parameters, blocks, exacting=self.learned.of_discrete)
        wanted = [name for name in table.names if self.study.is_statistic(name)]
        view = self.view_of(table)

        def block(shard: Shard) -> NDArray:
            return self.of_viewed(view(as_columns(shard.read(wanted))))

        blocks = Blocks(lambda: runs.in_parallel(block, table.shards), len(table))
        if self.linear:
            return Reference(table, parameters, blocks, view)
        scaling = Scaling.fit(blocks, observed)
        scaling.report(self.names)
        return Reference(table, parameters, blocks, view, scaling)

    def archive(self, table: Table, seed: int) -> Summaries:
        assert self.learned
        settings, weights = self.learned.pack()
        header = {
            "config": self.study.simulator.describe(),
            "settings": settings,
            "seed": seed,
            "versions": tabulation.versions(),
            "table": _fingerprint(table),
        }
        return Summaries(json_values(header), weights, self.study.pack(), self.projections)


def _fingerprint(table: Table) -> list:
    return [identity(table.record), len(table), table.spans[0].start, table.spans[-1].stop]


def as_kind(summaries: str | os.PathLike | Summaries) -> tuple[str, Summaries | None]:
    if isinstance(summaries, str) and summaries in KINDS:
        return summaries, None
    return "learned", summaries if isinstance(summaries, Summaries) else Summaries.load(summaries)


def with_network(
    resources: Resources, budget: Budget, seed: int, sample: Callable[[], Features] | None = None
) -> Summariser:
    """Learned summaries: new ones, the saved ones, or those with their last stage redone.

    Args:
        sample: gives any features, whose shapes the saved network is rebuilt from.
    """
    study, saved = resources.study, resources.saved
    if saved is None:
        study.prepare(budget, seed)
    else:
        study.restore(saved.first_stage)
    if saved is None or resources.new_prior:
        return Summariser(
            study, learned=learning.learn(study.teacher, study.main_budget(budget), seed)
        )
    keys = runs.row_keys(runs.root_key(seed, runs.Purpose.DATA), 0, study.teacher.batch_size)
    features = sample() if sample else learning.with_features(study.teacher)(keys)[1]
    return Summariser(
        study,
        learned=Learned.unpack(saved.header["settings"], saved.weights, study.teacher, features),
    )


def build(
    resources: Resources,
    kind: str,
    rows: int | None,
    budget: str | Budget | None,
    seed: int,
    *,
    folder: Path | None = None,
    observed: Columns | None = None,
    sample: Callable[[], Features] | None = None,
) -> tuple[Summariser, Table]:
    """Summaries of one kind, and the table to accept from, none of whose rows trained them."""
    study, table, saved = resources.study, resources.table, resources.saved
    if table is not None and rows is not None:
        table = table.slice(0, rows)
    rows = (
        len(table) if table is not None else usual_rows(study.simulator) if rows is None else rows
    )
    if rows < FEWEST_ROWS:
        raise InputError(
            f"-n: {rows} simulations are too few. Use at least {FEWEST_ROWS}, and better {USUAL_ROWS:,}."
        )
    informative(study.simulator.parameters)
    if kind != "learned":
        spare = min(max(rows // 10, 1000), 50_000) if kind == "linear" else 0
        if table is None:
            _announce((rows + spare) * study.simulator.cost)
            table = Summariser(study).tabulate(study.simulator, rows + spare, seed, folder)
        return _without_network(study, table, min(spare, len(table) // 2), observed)

    if table is not None and not table.record:
        raise InputError(f"{table.path}: a table of msBayes serves --summaries raw or linear only.")
    budget = budget_for(
        budget or ("quick" if jax.default_backend() == "cpu" else "thorough"), study.simulator, rows
    )
    known = (
        saved
        and table is not None
        and not resources.new_prior
        and saved.header["table"] == _fingerprint(table)
    )
    trains = saved is None or resources.new_prior
    _announce(
        study.simulator.cost * (rows * (not known) + budget.rows * trains)
        + 7e-5 * budget.rows * budget.epochs * trains
    )
    summariser = with_network(resources, budget, seed, sample)
    if table is None and saved and study.resamples:
        table = summariser.tabulate(study.teacher, rows, seed)
    elif table is None:
        table = summariser.tabulate(study.reader, rows, seed, folder)
    elif saved and known:
        summariser.projections = saved.projections
    else:
        summariser.project(table)
    return summariser, table


def _without_network(
    study: Study, table: Table, spare: int, observed: Columns | None
) -> tuple[Summariser, Table]:
    summariser = Summariser(study)
    head = summariser.view_of(table)(table.slice(0, max(spare, 1)).columns())
    if not spare:
        summariser.names = study.compared(list(head))
        return summariser, table
    summariser.names = [name for name in head if study.is_statistic(name)]
    known = matrix(study.view(observed), summariser.names) if observed else None
    parameters = [each for each in study.simulator.parameters if each.name in head]
    summariser.linear = Linear.fit(matrix(head, summariser.names), head, parameters, known)
    return summariser, table.slice(spare)


def _announce(cpu_seconds: float) -> None:
    if (
        jax.default_backend() == "cpu"
        and (minutes := (30 + cpu_seconds / runs.workers()) / 60) > 0.7
    ):
        logger.info(
            "This should take about %d minute%s.", max(round(minutes), 1), "s" * (minutes >= 1.5)
        )

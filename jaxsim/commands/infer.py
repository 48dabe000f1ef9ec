"""`infer`: from data to a posterior, with its checks."""

import functools
import logging
import os
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypedDict, Unpack

import numpy as np
from numpy.typing import NDArray

from jaxsim.abc import checks, runs, tabulation, validation
from jaxsim.abc.archive import Summaries
from jaxsim.abc.posterior import Evidence
from jaxsim.abc.protocol import Columns, Parameter, Simulator
from jaxsim.abc.reference import Acceptance, Adjustment, Reference
from jaxsim.abc.summaries import informative, matrix
from jaxsim.abc.table import RECORD, Table
from jaxsim.abc.training import Budget
from jaxsim.commands import device, setup, stored, summarising
from jaxsim.commands.setup import Configs, Input, Options
from jaxsim.commands.summarising import Summariser
from jaxsim.errors import InputError
from jaxsim.files import claim
from jaxsim.models.study import Conclusion, Observation, Study
from jaxsim.results import Result, Run
from jaxsim.rows import join

logger = logging.getLogger(__name__)

TABLE, SUMMARIES = "table", "summaries.npz"
OUTPUTS = ("result.json", "posterior.csv", "report.html")


class Settings(TypedDict, total=False):
    config: Configs
    n: int | None
    table: Table | str | os.PathLike | None
    summaries: str | os.PathLike | Summaries
    budget: str | Budget | None
    accept: Acceptance
    adjust: Adjustment
    options: Options
    truth: Mapping[str, float] | None
    seed: int | None
    overwrite: bool


def infer(
    data: Input, output: str | os.PathLike | None = None, **settings: Unpack[Settings]
) -> Result:
    """Simulate to match the data, learn summaries, infer, and check the fit.

    Args:
        data: anything that `read_data` takes or returns; or, with a config, named statistics.
        output: a folder for the results, the table and the summaries.
        config: a prior, as a file, a model or a simulator; several are compared. By default, the
            default prior for gene trees, and the input's own for taxon pairs.
        n: the number of simulations to accept from; by default up to 100,000.
        table: simulations made earlier.
        summaries: "learned", "linear", "raw", or summaries trained earlier.
        budget: for training, "quick" (the default on a CPU) or "thorough".
        accept, adjust: which simulations to keep, and how to correct them.
        options: what is particular to one model.
        truth: true values to show beside the estimates, if the data were simulated.
        overwrite: whether results in `output` may be replaced.
    """
    return infer_each({"": data}, output, **settings)[""]


def infer_each(
    data: Mapping[str, Input] | Sequence[Input],
    output: str | os.PathLike | None = None,
    *,
    config: Configs = None,
    n: int | None = None,
    table: Table | str | os.PathLike | None = None,
    summaries: str | os.PathLike | Summaries = "learned",
    budget: str | Budget | None = None,
    accept: Acceptance = Acceptance(),
    adjust: Adjustment = "bounded",
    options: Options = Options(),
    truth: Mapping[str, float] | None = None,
    seed: int | None = None,
    overwrite: bool = False,
) -> dict[str, Result]:
    """`infer` for many data sets of one design, which share the simulations and the summaries.

    Each gets a folder of its name in `output`.
    """
    named = (
        data if isinstance(data, Mapping) else dict(zip(setup.labels_for(data), data, strict=True))
    )
    folder, seed = output and Path(output), runs.fresh_seed(seed)
    kind, saved = summarising.as_kind(summaries)
    if folder:
        made = [TABLE] * (table is None) + [SUMMARIES] * (kind == "learned" and saved is None)
        _claim(
            [
                *(folder / name / file for name in named for file in OUTPUTS),
                *(folder / each for each in made),
            ],
            overwrite,
        )
    sets = [setup.as_data(each) for each in named.values()]
    models, where = setup.as_models(config), device.announce()
    with ExitStack() as cleanup:
        resources = stored.gather(sets[0], models, options, table, saved, cleanup)
        study = resources.study
        for name, each in list(zip(named, sets, strict=True))[1:]:
            setup.check_companion(study, each, sets[0], name, own_prior=not models)
        if isinstance(sets[0], Observation) and sets[0].features is None:
            study.use_statistics_only()
        if n or resources.table:
            accept.of(max(n or len(resources.table or ()), summarising.FEWEST_ROWS))
        logger.info("Read %s", " ".join(study.data_in_words(sets[0])))
        logger.info(
            "Prior:\n%s", "\n".join(f"  {name}: {text}" for name, text in study.prior_in_words())
        )
        if resources.table is None:
            study.check_reach()
        observed = join([study.observe(each) for each in sets])
        observed = {name: observed[name] for name in study.observe(sets[0])}
        scratch = (
            folder
            and Path(cleanup.enter_context(tempfile.TemporaryDirectory(dir=folder, prefix=".")))
            / TABLE
        )
        summariser, rows = summarising.build(
            resources,
            kind,
            n,
            budget,
            seed,
            folder=scratch or None,
            observed=observed,
            sample=lambda: study.features(sets[0]),
        )
        analysis = _Analysis(summariser, sets, observed, accept, adjust, seed)
        simulates = kind == "learned" or resources.table is None
        results = analysis.results(
            rows, describe_run(summariser, rows, adjust, seed, where), simulates
        )
        results = [replace(each, truth=truth) for each in results]
        if scratch and scratch.exists():
            shutil.rmtree(scratch.parent.parent / TABLE, ignore_errors=True)
            kept = Table.open(scratch.rename(scratch.parent.parent / TABLE))
            results = [replace(each, table=kept) for each in results]
    if folder:
        if results[0].summaries and saved is None:
            results[0].summaries.save(folder / SUMMARIES)
        for name, result in zip(named, results, strict=True):
            result.save(folder / name)
    return dict(zip(named, results, strict=True))


def _claim(paths: list[Path], overwrite: bool) -> None:
    for path in paths:
        if path.name != TABLE or not path.is_dir():
            claim(path, overwrite)
        elif not overwrite or not (path / RECORD).exists():
            raise InputError(
                f"{path}: already exists. Reuse it with --table, or choose another folder"
                + ", or add --overwrite." * (not overwrite)
            )


def describe_run(summariser: Summariser, table: Table, adjust: str, seed: int, where: str) -> Run:
    study, learned, linear = summariser.study, summariser.learned, summariser.linear
    return Run(
        study.kind,
        study.simulator.describe(),
        study.prior_in_words(),
        seed,
        len(table),
        learned.rows if learned else table.spans[0].start if linear else 0,
        summariser.kind,
        adjust,
        where,
        tabulation.versions(),
        learned and learned.curve,
        linear and linear.residual_sd,
    )


@dataclass
class _Analysis:
    summariser: Summariser
    sets: list[Any]
    observed: Columns
    accept: Acceptance
    adjust: Adjustment
    seed: int

    def __post_init__(self) -> None:
        self.study: Study = self.summariser.study
        self.targets: NDArray = self.summariser(
            self.observed, lambda: join([self.study.features(each) for each in self.sets])
        )

    def _reference(self, summariser: Summariser, table: Table) -> Reference:
        return replace(
            summariser.reference(table, self.targets), acceptance=self.accept, adjust=self.adjust
        )

    def _conclusions(
        self, reference: Reference, only: list[Parameter] | None = None
    ) -> list[Conclusion]:
        prior, hypotheses = reference.prior(), self.study.hypotheses
        return [
            Conclusion(
                each, {h.name: Evidence.weigh(h, prior[h.parameter], each) for h in hypotheses}
            )
            for each in reference.posteriors(self.targets, only)
        ]

    def _again(self, usual: int, simulator: Simulator, rows: int | None) -> list[Conclusion]:
        other = replace(self.summariser)
        reference = self._reference(
            other, other.tabulate(simulator, min(rows or usual, usual), self.seed + 1)
        )
        if rows is None:
            return self._conclusions(reference)
        tested = {each.parameter for each in self.study.hypotheses}
        only = [each for each in simulator.parameters if each.name in tested]
        return self._conclusions(replace(reference, acceptance=Acceptance()), only)

    def results(self, table: Table, run: Run, simulates: bool) -> list[Result]:
        study, reference = self.study, self._reference(self.summariser, table)
        found, prior = self._conclusions(reference), reference.prior()
        posteriors = [each.posterior for each in found]
        columns = len(reference.scale(self.targets)[0])
        if self.adjust != "none" and len(posteriors[0].rows) < 10 * (columns + 1):
            logger.warning(
                "%d accepted draws are few for an adjustment on %d summaries. Accept more, or use learned summaries.",
                len(posteriors[0].rows),
                columns,
            )
        recovery, fits = self._held_out(reference, columns), self._fits(table)
        again = functools.partial(self._again, len(table)) if simulates else None
        conclusions = study.conclude(self.sets, found, again, self.seed)
        archive = self.summariser.archive(table, self.seed) if self.summariser.learned else None
        viewed = study.view(self.observed)
        results = []
        for row, (data, posterior, conclusion) in enumerate(
            zip(self.sets, posteriors, conclusions, strict=True)
        ):
            drawn = (
                study.view(posterior.accepted) if self.summariser.learned else posterior.accepted
            )
            predictive = checks.predictive(
                replace(posterior, accepted=drawn),
                {k: float(v[row]) for k, v in viewed.items() if k in drawn},
            )
            results.append(
                Result(
                    run=run,
                    data=study.data_in_words(data),
                    observed={name: float(column[row]) for name, column in self.observed.items()},
                    prior=prior,
                    posterior=conclusion.posterior,
                    evidence=conclusion.evidence,
                    fit=fits[row],
                    predictive=predictive,
                    recovery=recovery,
                    edges=checks.edges(prior, conclusion.posterior),
                    details=conclusion.details,
                    table=table,
                    summaries=archive,
                )
            )
        return results

    def _held_out(self, reference: Reference, columns: int) -> Mapping[str, validation.Recovery]:
        """Analyse the table's first rows as if observed, each without itself."""
        tests = np.arange(min(1000 if columns <= 20 else 200, len(reference.table)))
        parameters = [
            each for each in informative(reference.parameters) if each.name in reference.table.names
        ]
        if reference.adjust == "neural":  # A thousand fits would take far longer than the analysis.
            reference = replace(reference, adjust="bounded")
        posteriors = reference.posteriors(reference.blocks.take(tests), parameters, own_rows=tests)
        return validation.assess(posteriors, reference.table.take(tests), parameters, self.seed)

    def _fits(self, table: Table) -> list[checks.Fit]:
        observed = self.observed if table.record else self.study.view(self.observed)
        present = set(table.names)
        names = [name for name in observed if name in present]
        head = table.slice(0, 100_000 if len(names) <= 20 else 20_000)
        return checks.check_fit(matrix(head.columns(names), names), matrix(observed, names), names)

"""The co-divergence model as an analysis sees it."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jaxsim.abc import runs
from jaxsim.abc.posterior import Hypothesis, Posterior
from jaxsim.abc.protocol import Columns, Features
from jaxsim.abc.summaries import matrix
from jaxsim.abc.training import Budget
from jaxsim.errors import InputError
from jaxsim.models.codivergence import times
from jaxsim.models.codivergence.data import Alignments
from jaxsim.models.codivergence.first_stage import FirstStage
from jaxsim.models.codivergence.likelihood import READ, WIDER
from jaxsim.models.codivergence.model import Codivergence
from jaxsim.models.codivergence.readers import PairReader
from jaxsim.models.codivergence.simulator import CodivergenceSimulator
from jaxsim.models.codivergence.sorting import sort_statistics
from jaxsim.models.codivergence.statistics import (
    choose,
    numbered,
    observed_statistics,
)
from jaxsim.models.priors import stretched
from jaxsim.models.study import Conclusion, Observation, Reanalyse, Study, combine

logger = logging.getLogger(__name__)

SYNCHRONOUS_OMEGA = 0.01
PULSE_PRIOR = ("pulses", "tau", "buffer")
"""The settings that can change without new simulations of the pairs."""

_PAPERS = ("pi", "wattTheta", "pi.net", "tajD.denom")


def _design(model: Codivergence) -> list[tuple]:
    """What data must share with simulations, whatever the pairs and loci are called."""
    return [
        (model.pairs.index(one.pair), model.loci.index(one.locus), one.sizes, one.sites)
        for one in model.ordered_samples
    ]


class CodivergenceStudy(Study):
    """Several models are compared with their times in substitutions per site.

    Args:
        statistics: those that raw summaries compare; by default the paper's four.
        sort: msBayes's sort code, for raw and linear summaries.
        mutation_rate: per site and year at a rate scaler of 1, to give times in years.
    """

    kind = "codivergence"

    def __init__(
        self,
        models: Mapping[str, Codivergence],
        statistics: str | Iterable[str] | None = None,
        sort: int | None = None,
        mutation_rate: float | None = None,
    ) -> None:
        self.models, self.model = dict(models), next(iter(models.values()))
        for name, model in models.items():
            if _design(model) != _design(self.model):
                raise InputError(
                    f"{name}: its sample table is not that of the first config. Make them the same."
                )
        if mutation_rate is not None and not 0 < mutation_rate < 1:
            raise InputError("--mutation-rate: give substitutions per site and year, such as 1e-8.")
        self.sort, self.mutation_rate = 7 if sort is None else sort, mutation_rate
        self.names = _PAPERS if statistics in (None, "default") else choose(statistics or "")
        self.tabulated = names = {*choose("default"), *self.names}
        self.parts = {name: CodivergenceSimulator(each, names) for name, each in models.items()}
        several = len(models) > 1
        readers = {
            name: PairReader(each, in_substitutions=several) for name, each in self.parts.items()
        }
        super().__init__(combine(readers))
        self._first = next(iter(self.parts.values()))
        self._times = numbered(["tau"], len(self.model.pairs))
        self._unit = 1.0 if several else self.model.time_unit
        self._stage = FirstStage()
        limit = SYNCHRONOUS_OMEGA * self.model.time_unit / self._unit
        self.hypotheses = [
            Hypothesis("one_pulse", "one shared pulse (Ψ = 1)", "psi", high=2),
            Hypothesis(
                "small_omega", f"next to no dispersion (Ω < {limit:.3g})", "omega", high=limit
            ),
        ][: 1 + (len(self._times) > 1)]

    def design_differs(self, data: Alignments) -> str | None:
        own, given = _design(self.model), _design(data.model)
        if len(own) != len(given):
            return f"{len(own)} alignments, not {len(given)}"
        for sample, one, other in zip(data.model.ordered_samples, own, given, strict=True):
            if one != other:
                return (
                    f"{one[2]} sequences of {one[3]} sites, where '{sample.pair}' has {other[2]}"
                    f" of {other[3]}"
                )
        return None

    def prior_in_words(self) -> list[tuple[str, str]]:
        lines = []
        for label, model in self.models.items():
            settings = {name: getattr(model, name) for name in (*PULSE_PRIOR, "theta")}
            settings |= {"ancestral theta": model.ancestral_prior}
            settings |= {
                name: getattr(model, name) for name in ("bottleneck", "migration", "recombination")
            }
            settings |= {"unit of tau": f"{model.time_unit:g} substitutions per site"}
            prefix = f"{label}: " * (len(self.models) > 1)
            lines += [(prefix + name, str(value)) for name, value in settings.items() if value]
        return lines

    def data_in_words(self, data: Alignments | Observation) -> list[str]:
        samples = self.model.samples
        sequences = sum(sum(sample.sizes) for sample in samples)
        return [
            f"{len(self.model.pairs)} taxon pairs: {sequences:,} sequences in {len(samples)} "
            "alignments."
        ]

    def observe(self, data: Alignments | Observation) -> Columns:
        if isinstance(data, Observation):
            return super().observe(data)
        return {
            name: np.array([value])
            for name, value in observed_statistics(data, self._first.names).items()
        }

    def features(self, data: Alignments | Observation) -> Features:
        if isinstance(data, Observation):
            return super().features(data)
        values = np.reshape(list(observed_statistics(data, READ).values()), (len(READ), 1, -1))
        reader = PairReader(self._first, self._stage.likelihood)
        return np.asarray(reader.features(dict(zip(READ, values, strict=True))))

    def is_statistic(self, name: str) -> bool:
        return name.rpartition(".")[0] in self.tabulated

    def compared(self, names: Sequence[str]) -> list[str]:
        found = [name for name in names if name.rpartition(".")[0] in self.names]
        if absent := set(self.names) - {name.rpartition(".")[0] for name in found}:
            raise InputError(
                f"The table lacks {', '.join(sorted(absent))}. Choose others with --stats."
            )
        return found

    def _by_age(self, columns: Columns) -> NDArray:
        """[row, rank]: the pairs by ascending divergence, or as they are if the code does not sort."""
        own = {name: each for name, each in columns.items() if name.startswith("pi.b.")}
        between = matrix(sort_statistics(self.model, own, 11), numbered(["pi.b"], len(self._times)))
        return np.argsort(between * (1 <= self.sort <= 7), axis=1, kind="stable")

    def view(self, columns: Columns) -> Columns:
        """Statistics sorted by the code, and the pairs' times in the same order."""
        rest = {name: column for name, column in columns.items() if not self.is_statistic(name)}
        if self._times[0] in rest:
            tau = np.take_along_axis(matrix(columns, self._times), self._by_age(columns), axis=1)
            rest |= zip(self._times, tau.T, strict=True)
        return rest | sort_statistics(self.model, columns, self.sort)

    def prepare(self, budget: Budget, seed: int) -> None:
        if len(self.models) == 1 and isinstance(self.reader, PairReader):
            self._use(FirstStage.learn(self._first, budget, seed))

    def main_budget(self, budget: Budget) -> Budget:
        """Fewer rows for many pairs, but more where they come from the bank and cost little."""
        share = min(1, 20 / len(self._times))
        if not self._stage.bank:
            return replace(budget, rows=round(budget.rows * share))
        examples = budget.rows * budget.epochs * share
        rows = min(examples / 1.5, 3e7 / len(self._times))
        return Budget(round(rows), examples / rows)

    def _use(self, stage: FirstStage) -> None:
        self._stage, self.resamples = stage, stage.bank is not None
        self.reader = PairReader(self._first, stage.likelihood)
        self.teacher = PairReader(self._first, stage.likelihood, stage.bank)

    def pack(self) -> dict[str, NDArray]:
        return self._stage.pack()

    def restore(self, arrays: Mapping[str, NDArray]) -> None:
        if arrays:
            self._use(FirstStage.unpack(self._first, arrays))

    def conclude(
        self, data: Sequence[Any], found: list[Conclusion], again: Reanalyse | None, seed: int
    ) -> list[Conclusion]:
        if again and self._stage.likelihood:
            reader = self._stage.reader(self.model, self._first.names)
            found = again(reader, None) if reader.inner.enriched else found
        shared: dict[str, Any] = {"pairs": list(self.model.pairs), "time_unit": self._unit}
        if self.mutation_rate:
            years = self._unit / self.mutation_rate
            buffer = self.model.buffer * self.model.time_unit / self.mutation_rate
            shared |= {
                "mutation_rate": self.mutation_rate,
                "years_per_unit": years,
                "buffer_years": buffer,
            }
        conclusions = []
        for one, each, variants in zip(
            data, found, self._sensitivity(again, len(data)), strict=True
        ):
            posterior, details = each.posterior, shared | {"sensitivity": variants}
            if self._times[0] in posterior.accepted:
                posterior, tau = self._pair_times(one, posterior, seed)
                details["shared_pulse"] = times.sharing(tau, posterior.weights).round(4).tolist()
            conclusions.append(Conclusion(posterior, each.evidence, details))
        return conclusions

    def _pair_times(self, data: Any, posterior: Posterior, seed: int) -> tuple[Posterior, NDArray]:
        """The posterior with `tau.k` for the k-th pair, and unadjusted times [draw, pair]."""
        tau: NDArray = matrix(posterior.accepted, self._times)
        likelihood, fixed = self._stage.likelihood, self.model.fixed_times is not None
        if likelihood and not fixed and not isinstance(data, Observation):
            scores, rng = self.features(data)[0], runs.generator(seed)
            tau = values = times.assign(self.model, likelihood.edges, scores, tau, rng)
        else:
            rank = np.argsort(self._by_age(self.observe(data))[0])
            values = np.stack([posterior[name].values for name in self._times], axis=1)[:, rank]
            tau = tau[:, rank]
        marginals = {
            name: replace(posterior[name], values=column)
            for name, column in zip(self._times, values.T, strict=True)
        }
        accepted = {**posterior.accepted, **{name: each.values for name, each in marginals.items()}}
        return replace(
            posterior, marginals={**posterior.marginals, **marginals}, accepted=accepted
        ), tau

    def _sensitivity(self, again: Reanalyse | None, count: int) -> list[list[dict[str, Any]]]:
        """For each data set, the evidence under a narrower and a wider prior on τ."""
        found: list[list[dict[str, Any]]] = [[] for _ in range(count)]
        if again is None or len(self.models) > 1 or self.model.fixed_times is not None:
            return found
        for factor in (1 / WIDER, WIDER):
            try:
                model = self.model.replace(tau=stretched(self.model.tau, factor))
            except InputError as error:
                logger.info("No check with the prior on τ × %g: %s", factor, error)
                continue
            reader = self._stage.reader(model, self._first.names)
            for variants, other in zip(
                found, again(reader, 100_000 if reader.bank else 20_000), strict=True
            ):
                results = {name: each.to_json() for name, each in other.evidence.items()}
                variants.append({"factor": factor, "tau": str(model.tau), **results})
        return found

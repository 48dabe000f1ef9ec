"""What an analysis must know about a model beyond simulating it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jaxsim.abc.mixture import Mixture
from jaxsim.abc.posterior import Evidence, Hypothesis, Posterior
from jaxsim.abc.protocol import Columns, Features, Simulator
from jaxsim.abc.summaries import matrix
from jaxsim.abc.training import Budget
from jaxsim.errors import InputError
from jaxsim.models.validation import unknown


@dataclass(frozen=True)
class Observation:
    """Data that are already reduced to statistics and, for a `Featured` simulator, one row of features."""

    statistics: Mapping[str, float]
    features: Features = None


@dataclass(frozen=True)
class Conclusion:
    """What one data set says; `details` are JSON values that are particular to the model."""

    posterior: Posterior
    evidence: Mapping[str, Evidence]
    details: dict[str, Any] = field(default_factory=dict)


Reanalyse = Callable[[Simulator, int | None], list[Conclusion]]
"""Repeats the analysis of every data set on another simulator: in full, or on at most so many rows."""


class _StatisticsOnly:
    """Hides a simulator's features, for data that have none."""

    def __init__(self, simulator: Simulator) -> None:
        self.parameters, self.statistics = simulator.parameters, simulator.statistics
        self.batch_size, self.cost = simulator.batch_size, simulator.cost
        self.describe, self.simulate = simulator.describe, simulator.simulate


def combine(simulators: Mapping[str, Simulator]) -> Simulator:
    return Mixture(simulators) if len(simulators) > 1 else next(iter(simulators.values()))


class Study:
    """Serves any simulator as it is. The built-in models extend it.

    Attributes:
        simulator: makes the table.
        reader: makes the same rows, with the features that a network reads.
        teacher: makes the rows that the network is trained on.
        resamples: whether the teacher puts its rows together from earlier simulations.
    """

    kind = "custom"
    resamples = False
    hypotheses: Sequence[Hypothesis] = ()

    def __init__(self, simulator: Simulator) -> None:
        self.simulator = self.reader = self.teacher = simulator

    def use_statistics_only(self) -> None:
        self.reader = self.teacher = _StatisticsOnly(self.simulator)

    def prior_in_words(self) -> list[tuple[str, str]]:
        return [
            (each.name, f"from {each.low:g} to {each.high:g}") for each in self.simulator.parameters
        ]

    def data_in_words(self, data: Any) -> list[str]:
        return [f"{len(data.statistics)} statistics."]

    def design_differs(self, data: Any) -> str | None:
        """This study's own design in words, if it is not that of the data."""
        return None

    def check_reach(self) -> None:
        """Refuse, before a long run, a prior that can hardly give data of this design."""

    def observe(self, data: Any) -> Columns:
        """The data's statistics, as a table of one row."""
        for name in self.simulator.statistics:
            if name not in data.statistics:
                raise InputError(
                    f"The data lack '{name}', an {unknown('statistic', name, data.statistics)}"
                )
        return {
            name: np.array([data.statistics[name]], float) for name in self.simulator.statistics
        }

    def features(self, data: Any) -> Features:
        """What `reader` would give for the data."""
        if data.features is not None:
            return data.features
        return matrix(self.observe(data), self.simulator.statistics)

    def view(self, columns: Columns) -> Columns:
        """A table's columns as raw and linear summaries compare them."""
        return columns

    def compared(self, names: Sequence[str]) -> list[str]:
        """Those among the columns of a view that raw summaries use."""
        return [name for name in names if name in self.simulator.statistics]

    def is_statistic(self, name: str) -> bool:
        return name in self.simulator.statistics

    def prepare(self, budget: Budget, seed: int) -> None:
        """Learn whatever the features depend on."""

    def main_budget(self, budget: Budget) -> Budget:
        """The part of a budget that suits the network over those features."""
        return budget

    def pack(self) -> dict[str, NDArray]:
        """What `prepare` learned."""
        return {}

    def restore(self, arrays: Mapping[str, NDArray]) -> None:
        """The reverse of `pack`."""

    def conclude(
        self, data: Sequence[Any], found: list[Conclusion], again: Reanalyse | None, seed: int
    ) -> list[Conclusion]:
        """The conclusions in the data's own terms. `again` is None if nothing may be simulated."""
        return found

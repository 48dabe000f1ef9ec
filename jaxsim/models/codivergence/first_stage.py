"""What is learned about single pairs, before a network pools them."""

from collections.abc import Mapping
from dataclasses import dataclass

import jax
import numpy as np
from numpy.typing import NDArray

from jaxsim.abc.training import Budget
from jaxsim.errors import InputError
from jaxsim.models.codivergence.bank import Bank
from jaxsim.models.codivergence.likelihood import Likelihood
from jaxsim.models.codivergence.model import Codivergence
from jaxsim.models.codivergence.readers import PairReader, reading
from jaxsim.models.codivergence.simulator import CodivergenceSimulator
from jaxsim.models.priors import cumulative, highest, quantile


@dataclass(frozen=True)
class FirstStage:
    """There is a bank if pairs share nothing but their times: no rates of loci, no recombination."""

    likelihood: Likelihood | None = None
    bank: Bank | None = None

    @classmethod
    def learn(cls, simulator: CodivergenceSimulator, budget: Budget, seed: int) -> "FirstStage":
        simulator, model = reading(simulator), simulator.model
        rows = max(round(budget.rows * min(0.25, 4 / len(model.samples))), 2000)
        likelihood = Likelihood.learn(simulator, Budget(rows, budget.epochs), seed)
        if len(model.loci) > 1 or highest(model.recombination):
            return cls(likelihood)
        banked = min(max(rows // 2, 8192), 65_536)
        return cls(likelihood, Bank.simulate(simulator, likelihood, banked, seed))

    def pack(self) -> dict[str, NDArray]:
        values = jax.device_get(self.bank.values) if self.bank else {}
        banked = {f"bank.{name}": each for name, each in values.items()}
        return (self.likelihood.pack() if self.likelihood else {}) | banked

    @classmethod
    def unpack(
        cls, simulator: CodivergenceSimulator, arrays: Mapping[str, NDArray]
    ) -> "FirstStage":
        likelihood = Likelihood.unpack(simulator.model, arrays)
        if problem := _out_of_range(simulator.model, likelihood.edges):
            raise InputError(f"{problem} Train new summaries for this prior.")
        values = {name[5:]: each for name, each in arrays.items() if name.startswith("bank.")}
        whole = set(values) >= set(simulator.names)
        return cls(likelihood, Bank(likelihood, jax.device_put(values)) if whole else None)

    def reader(self, model: Codivergence, statistics: tuple[str, ...]) -> PairReader:
        """A simulator of any prior on the pulses, which uses the bank if it can."""
        in_range = self.bank and not _out_of_range(model, self.bank.likelihood.edges)
        simulator = CodivergenceSimulator(model, statistics, enrich=True)
        return PairReader(simulator, self.likelihood, self.bank if in_range else None)


def _out_of_range(model: Codivergence, edges: NDArray) -> str | None:
    if model.fixed_times is not None:
        return (
            f"A fixed time is beyond τ = {edges[-1]:.3g}."
            if max(model.fixed_times) > edges[-1]
            else None
        )
    if cumulative(model.tau, edges[-1:] * (1 + 1e-9))[0] < 0.999:
        return f"The prior on τ reaches beyond {edges[-1]:.3g}, where the saved simulations end."
    if quantile(model.tau, np.array(0.9)) < edges[4]:
        return f"The prior on τ lies below {edges[4]:.3g}, where the saved simulations are too few."
    return None

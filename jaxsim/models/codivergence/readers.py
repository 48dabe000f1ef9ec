"""Simulators of taxon pairs whose rows come with features for `PoolingEncoder`."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray
from numpy.typing import NDArray

from jaxsim.abc import runs
from jaxsim.abc.protocol import Columns, Parameter
from jaxsim.models.codivergence.encoder import PoolingEncoder
from jaxsim.models.codivergence.likelihood import (
    READ,
    Likelihood,
    Values,
    pair_inputs,
    positions,
    time_at,
)
from jaxsim.models.codivergence.simulator import CodivergenceSimulator
from jaxsim.rows import join, take

_NEIGHBOURS = 32
"""A pair is drawn from about this many simulations of the bank around its time."""


def reading(simulator: CodivergenceSimulator) -> CodivergenceSimulator:
    """The same rows, with the statistics that the networks read as well."""
    return CodivergenceSimulator(simulator.model, {*simulator.names, *READ})


@dataclass(frozen=True)
class Bank:
    """Simulations of every pair, with row j at position (j + 1/2) / rows of the likelihood's grid."""

    likelihood: Likelihood
    values: Values

    @classmethod
    def simulate(
        cls, simulator: CodivergenceSimulator, likelihood: Likelihood, rows: int, seed: int
    ) -> "Bank":
        root, size = runs.root_key(seed, runs.Purpose.BANK), simulator.batch_size
        rows += -rows % 4096

        def batch(start: int) -> Values:
            times = time_at(likelihood.edges, (start + np.arange(size) + 0.5) / rows)[:, None]
            values = simulator.simulate_pairs(runs.row_keys(root, start, size), times)
            return take(values, slice(rows - start))

        return cls(likelihood, join(list(runs.in_parallel(batch, range(0, rows, size)))))

    @functools.cached_property
    def features(self) -> Array:
        return self.likelihood(self.values)

    def draw(self, keys: PRNGKeyArray, tau: Array, names: Sequence[str]) -> tuple[Values, Array]:
        """For each key, the statistics and features of simulations near these times."""
        model, values = self.likelihood.model, {name: self.values[name] for name in names}
        pairs = np.array([model.pairs.index(sample.pair) for sample in model.ordered_samples])
        return _neighbours(keys, tau, self.likelihood.edges, pairs, values, self.features)


@jax.jit
def _neighbours(
    keys: PRNGKeyArray, tau: Array, edges: Array, pairs: Array, values: Values, features: Array
) -> tuple[Values, Array]:
    place = len(features) * jnp.interp(tau, edges, jnp.linspace(0, 1, len(edges)))
    place += _NEIGHBOURS * (positions(keys, tau.shape[1]) - 0.5)
    row = jnp.minimum(jnp.abs(place), len(features) - 1).astype(int)
    drawn = {name: jnp.take_along_axis(each, row[:, pairs], 0) for name, each in values.items()}
    return drawn, features[row, jnp.arange(tau.shape[1])[None, :]]


class PairReader:
    """A `Featured` simulator.

    Args:
        likelihood: gives the features; without it they are each pair's statistics.
        bank: if given, rows are put together from it, and nothing is simulated but the times.
        in_substitutions: whether times are converted from the model's own unit.
    """

    encoder = PoolingEncoder

    def __init__(
        self,
        simulator: CodivergenceSimulator,
        likelihood: Likelihood | None = None,
        bank: Bank | None = None,
        in_substitutions: bool = False,
    ) -> None:
        self.inner, self.likelihood, self.bank = simulator, likelihood, bank
        self.statistics, self.batch_size = simulator.statistics, simulator.batch_size
        self.cost = 1e-6 * len(simulator.model.pairs) if bank else simulator.cost
        self._reading = reading(simulator)
        self._unit = simulator.model.time_unit if in_substitutions else 1.0

    def describe(self) -> dict[str, Any]:
        return self.inner.describe()

    def _factor(self, name: str) -> float:
        return self._unit ** (
            2 if name == "var_tau" else 1 if "tau" in name or name == "omega" else 0
        )

    @property
    def parameters(self) -> list[Parameter]:
        return [
            each
            if each.discrete
            else replace(
                each,
                low=each.low * self._factor(each.name),
                high=each.high * self._factor(each.name),
            )
            for each in self.inner.parameters
        ]

    def features(self, values: Values) -> Array:
        return self.likelihood(values) if self.likelihood else pair_inputs(self.inner.model, values)

    def simulate(self, keys: PRNGKeyArray) -> Columns:
        return (
            self.simulate_features(keys)[0]
            if self.bank
            else self._convert(self.inner.simulate(keys))
        )

    def simulate_features(self, keys: PRNGKeyArray) -> tuple[Columns, Array]:
        psi, tau = self.inner.draw_pulses(keys)
        if self.bank:
            values, features = self.bank.draw(keys, tau, self.inner.names)
        else:
            values = self._reading.simulate_pairs(keys, tau)
            features = self.features(values)
        return self._convert(self.inner.columns(psi, tau, values)), features

    def _convert(self, columns: Mapping[str, NDArray]) -> Columns:
        return {
            name: column if self._factor(name) == 1 else column * self._factor(name)
            for name, column in columns.items()
        }

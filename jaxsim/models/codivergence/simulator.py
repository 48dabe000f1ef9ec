"""Draws from the co-divergence prior, reduced to statistics."""

import math
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import jax
import numpy as np
from jaxtyping import Array, PRNGKeyArray
from numpy.typing import ArrayLike, NDArray

from jaxsim.abc.protocol import IMPORTANCE, Parameter
from jaxsim.errors import InputError
from jaxsim.kernels import demography, distributions, pulses, random
from jaxsim.models.capacity import roominess
from jaxsim.models.codivergence.model import Codivergence
from jaxsim.models.codivergence.partitions import psi_prior, pulse_prior
from jaxsim.models.codivergence.sampling import FEWEST_LANES, SampleSimulator, on_device
from jaxsim.models.codivergence.statistics import choose, numbered
from jaxsim.models.priors import bounds, distribution

_RARE = 0.02


@partial(jax.jit, static_argnames="pairs")
def _pulses(stream: random.Stream, prior: pulses.PulsePrior, pairs: int) -> tuple[Array, Array]:
    return pulses.draw(random.branch(stream, 0), prior, pairs)


class CodivergenceSimulator:
    """An `abc.protocol.Simulator`. Its methods take any number of keys.

    Args:
        statistics: "default", "all", or names such as "pi.b". Only the Shannon indices, the
            standard deviations and Wakeley's Ψ add to the cost.
        enrich: if the prior makes one pulse rare, draw few pulses more often, and give each row
            its `importance`. Otherwise too few draws would be there to measure synchrony.
        batch_size: a power of two. It can change the last bit of a statistic, but no draw.
    """

    def __init__(
        self,
        model: Codivergence,
        statistics: str | Iterable[str] = "default",
        *,
        enrich: bool = False,
        batch_size: int | None = None,
    ) -> None:
        batch_size = batch_size or 4096 * min(roominess(), 32)
        if batch_size < FEWEST_LANES or batch_size.bit_count() != 1:
            raise InputError(
                f"batch_size: use a power of two from {FEWEST_LANES} up, not {batch_size}."
            )
        self.model = model
        self.names = choose(statistics)
        self.batch_size = batch_size
        self.statistics = numbered(self.names, len(model.samples))
        self._times = numbered(["tau"], len(model.pairs))
        chances = proposal = psi_prior(model)
        self.enriched = enrich and 0 < chances[0] < _RARE
        if self.enriched:
            few = np.arange(1.0, len(chances) + 1) ** -2
            proposal = 0.75 * chances + 0.25 * few / few.sum()
            self._importance = (chances / proposal).astype(np.float32)
        self._pulse_prior = on_device(pulse_prior(model, proposal))
        priors = on_device(_demography(model))
        self.samples = [
            SampleSimulator(model, sample, priors, self.names, batch_size)
            for sample in model.ordered_samples
        ]

    @classmethod
    def from_description(cls, description: dict[str, Any]) -> "CodivergenceSimulator":
        """The simulator that `describe` described."""
        settings = dict(description)
        statistics = settings.pop("statistics")
        return cls(Codivergence(**settings), statistics)

    def describe(self) -> dict[str, Any]:
        private: Any = {"simulations": True, "samples": {"__all__": {"alignment"}}}
        return self.model.model_dump(mode="json", exclude=private, exclude_none=True) | {
            "statistics": list(self.names)
        }

    @property
    def cost(self) -> float:
        """Rough CPU seconds for one row."""
        return sum(sample.cost for sample in self.samples)

    @property
    def parameters(self) -> list[Parameter]:
        """Ψ, Ω, the mean and variance of τ, and each pair's τ. One pair has no Ω or variance."""
        fixed, pairs = self.model.fixed_times, len(self.model.pairs)
        low, high = bounds(self.model.tau) if fixed is None else (min(fixed), max(fixed))
        possible = 1 + np.flatnonzero(psi_prior(self.model))
        factor = pairs / (pairs - 1) if pairs > 1 else math.nan
        parameters = [
            Parameter(
                "psi",
                int(possible[0]),
                int(possible[-1]),
                discrete=True,
                capped=bool(possible[-1] < pairs),
            ),
            Parameter("omega", 0, factor * (high - low), capped=False),
            Parameter("mean_tau", low, high),
            Parameter("var_tau", 0, factor * (high - low) ** 2 / 4, minor=True),
            *(Parameter(name, low, high, minor=True) for name in self._times),
        ]
        return [parameter for parameter in parameters if not math.isnan(parameter.high)]

    def simulate(self, keys: PRNGKeyArray) -> dict[str, NDArray]:
        psi, tau = self.draw_pulses(keys)
        return self.columns(psi, tau, self.simulate_pairs(keys, tau))

    def columns(
        self, psi: NDArray, tau: NDArray, values: Mapping[str, NDArray]
    ) -> dict[str, NDArray]:
        """The table's columns from the results of `draw_pulses` and `simulate_pairs`."""
        statistics = (column for name in self.names for column in values[name].T)
        return {
            "psi": psi,
            **dispersion(tau),
            **dict(zip(self._times, tau.T, strict=True)),
            **dict(zip(self.statistics, statistics, strict=True)),
            **({IMPORTANCE: self._importance[psi - 1]} if self.enriched else {}),
        }

    def draw_pulses(self, keys: PRNGKeyArray) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
        """Ψ for each key, and τ as [key, pair]."""
        if (fixed := self.model.fixed_times) is not None:
            return np.full(len(keys), len(set(fixed)), np.int32), np.tile(
                np.float32(fixed), (len(keys), 1)
            )
        parts = [
            _pulses(stream, self._pulse_prior, len(self._times))
            for stream in self._batches(_streams(keys))
        ]
        psi, tau = (
            np.concatenate(part, axis=-1)[..., : len(keys)] for part in zip(*parts, strict=True)
        )
        return psi, tau.T

    def simulate_pairs(self, keys: PRNGKeyArray, tau: ArrayLike) -> dict[str, NDArray[np.float32]]:
        """Each statistic as [key, sample], given τ that broadcasts to [key, pair].

        The samples are the model's `ordered_samples`. All else is drawn from its prior.
        """
        times = np.broadcast_to(np.asarray(tau, np.float32), (len(keys), len(self._times))).T
        if not (np.isfinite(times) & (times >= 0)).all():
            raise InputError("tau: every time must be finite and at least 0.")
        parts = []
        for stream, batch in self._batches((_streams(keys), times)):
            stream = jax.device_put(stream)
            running = [sample.start(stream, batch[sample.pair]) for sample in self.samples]
            parts.append(np.stack([finish() for finish in running], axis=1))
        values = np.concatenate(parts, axis=-1)[..., : len(keys)]
        return {name: table.T for name, table in zip(self.names, values, strict=True)}

    def _batches(self, arrays: Any) -> Iterable[Any]:
        """Whole batches along the last axis; the final one is filled up from the start."""
        rows = jax.tree.leaves(arrays)[0].shape[-1]
        # A GPU that has run out of memory is given fewer keys, and must not be padded back up.
        size = min(self.batch_size, max(1 << (rows - 1).bit_length(), 4096))
        for start in range(0, rows, size):
            index = np.arange(start, start + size) % rows
            yield jax.tree.map(partial(np.take, indices=index, axis=-1), arrays)


def dispersion(tau: NDArray[np.float32]) -> dict[str, NDArray[np.float32]]:
    """`omega`, `mean_tau` and `var_tau` of times given as [row, pair].

    In double precision the mean of equal times is exact, so their Ω is exactly 0.
    """
    times = np.ascontiguousarray(tau, np.float64)
    mean = times.mean(1)
    variance = times.var(1, ddof=1) if times.shape[1] > 1 else np.full_like(mean, np.nan)
    columns = {
        "omega": variance / np.where(mean > 0, mean, 1),
        "mean_tau": mean,
        "var_tau": variance,
    }
    return {name: values.astype(np.float32) for name, values in columns.items()}


def _streams(keys: PRNGKeyArray) -> random.Stream:
    return jax.device_get(random.from_key(keys))


def _demography(model: Codivergence) -> demography.Demography:
    split = model.thetas == "split"
    return demography.Demography(
        theta=distribution(model.theta),
        ancestral_theta=distribution(model.ancestral_prior),
        size1=distributions.Uniform(0.01, 1.99) if split else None,
        theta_draws=on_device(np.array(list("012" if split else model.thetas), int)),
        bottleneck=distribution(model.bottleneck),
        shared_bottleneck=model.shared_bottleneck,
        migration=distribution(model.migration),
        recombination=distribution(model.recombination),
        rate_shape=distributions.Uniform(1.0, 20.0) if len(model.loci) > 1 else None,
        time_unit=model.time_unit,
        shortest_split=model.shortest_split,
    )

"""Weighted draws from a posterior, and the numbers that describe them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d

from jaxsim.abc.protocol import IMPORTANCE, Columns, Parameter


@dataclass(frozen=True, repr=False)
class Marginal:
    """One parameter's draws. The weights add up to 1."""

    parameter: Parameter
    values: NDArray
    weights: NDArray[np.float64]

    def __repr__(self) -> str:
        low, high = self.interval()
        return f"<{self.parameter.name}: mean {self.mean:.3g}, 95% from {low:.3g} to {high:.3g}>"

    @property
    def mean(self) -> float:
        return float(np.clip(self.weights @ self.values, self.values.min(), self.values.max()))

    @property
    def median(self) -> float:
        return self.quantile(0.5)

    def quantile(self, level: float) -> float:
        """For a continuous parameter it interpolates, as R does by default for equal weights."""
        order = np.argsort(self.values)
        values, weights = self.values[order], self.weights[order]
        if self.parameter.discrete:
            return float(np.quantile(values, level, weights=weights, method="inverted_cdf"))
        middles = np.cumsum(weights) - weights / 2
        return float(np.interp(middles[0] + level * np.ptp(middles), middles, values))

    def interval(self, mass: float = 0.95) -> tuple[float, float]:
        """The interval with equal tails."""
        return self.quantile((1 - mass) / 2), self.quantile((1 + mass) / 2)

    def hpd(self, mass: float = 0.95) -> tuple[float, float]:
        """The shortest interval that holds more than this much of the posterior."""
        order = np.argsort(self.values)
        values, up_to = self.values[order], np.cumsum(self.weights[order])
        ends = np.searchsorted(up_to, up_to - self.weights[order] + mass + 1e-9)
        ends = ends[ends < len(values)]
        start = np.argmin(values[ends] - values[: len(ends)])
        return float(values[start]), float(values[ends[start]])

    @property
    def probabilities(self) -> dict[Any, float]:
        """For a discrete parameter, by value or label, including values that no draw has."""
        parameter = self.parameter
        values, index = np.unique(self.values, return_inverse=True)
        found = dict(
            zip(map(_tidy, values), np.bincount(index, self.weights).tolist(), strict=True)
        )
        if np.issubdtype(values.dtype, np.integer):
            low, high = parameter.low, parameter.high
            low, high = (low, high) if high - low <= 200 else (values[0], values[-1])
            found = dict.fromkeys(range(int(low), int(high) + 1), 0.0) | found
        return dict(zip(parameter.labels or found, found.values(), strict=True))

    @property
    def mode(self) -> float:
        """The likeliest value, or the peak of `density` unless one point holds half the mass."""
        values, index = np.unique(self.values, return_inverse=True)
        masses = np.bincount(index, self.weights)
        if self.parameter.discrete or masses.max() >= 0.5:
            return float(values[np.argmax(masses)])
        points, heights = self.density()
        return float(points[np.argmax(heights)])

    def density(self) -> tuple[NDArray, NDArray]:
        """A Gaussian kernel estimate on the parameter's own scale, reflected at the ends."""
        values = self.parameter.on_scale(self.values)
        heights, edges = np.histogram(values, 256, weights=self.weights, density=True)
        spread = math.sqrt(self.weights @ (values - self.weights @ values) ** 2)
        width = spread * (self.weights @ self.weights) ** 0.2 / (edges[1] - edges[0])
        centres = self.parameter.off_scale((edges[1:] + edges[:-1]) / 2)
        return centres, gaussian_filter1d(heights, max(width, 1), mode="reflect")

    def probability(self, low: float = -math.inf, high: float = math.inf) -> float:
        """The mass from `low` up to, but not including, `high`."""
        return min(float(self.weights @ ((self.values >= low) & (self.values < high))), 1.0)

    def to_json(self) -> dict[str, Any]:
        if self.parameter.labels:
            return {"probabilities": self.probabilities}
        found = {"mean": self.mean, "median": self.median, "mode": self.mode}
        intervals = {"interval95": list(self.interval()), "hpd95": list(self.hpd())}
        if not self.parameter.discrete:
            return found | intervals
        probabilities = {str(value): mass for value, mass in self.probabilities.items()}
        return found | intervals | {"probabilities": probabilities}


def _tidy(value: np.number) -> float:
    """A float32's shortest decimal form, or an integer."""
    return int(value) if value == int(value) else float(str(value))


@dataclass(frozen=True, repr=False)
class Posterior:
    """The accepted simulations, nearest first.

    Attributes:
        marginals: each parameter's draws after adjustment.
        accepted: the simulations' own columns.
        rows: their positions in the reference table.
    """

    marginals: Mapping[str, Marginal]
    accepted: Columns
    rows: NDArray[np.integer]
    distances: NDArray[np.float64]
    weights: NDArray[np.float64]

    def __getitem__(self, name: str) -> Marginal:
        return self.marginals[name]

    def __repr__(self) -> str:
        return f"<Posterior of {len(self.rows)} draws: {', '.join(self.marginals)}>"

    def columns(self) -> dict[str, NDArray]:
        """The draws as a table."""
        adjusted = {name: marginal.values for name, marginal in self.marginals.items()}
        named = {
            name: np.take(each.parameter.labels, each.values)
            for name, each in self.marginals.items()
            if each.parameter.labels
        }
        unadjusted = {
            f"{name}_unadjusted": self.accepted[name]
            for name, values in adjusted.items()
            if name in self.accepted and not np.array_equal(values, self.accepted[name])
        }
        return adjusted | named | {"weight": self.weights, "distance": self.distances} | unadjusted


@dataclass(frozen=True)
class Hypothesis:
    """That a parameter is at least `low` and below `high`."""

    name: str
    wording: str
    parameter: str
    low: float = -math.inf
    high: float = math.inf


@dataclass(frozen=True)
class Evidence:
    """The support for a hypothesis.

    Attributes:
        bayes_factor: None if the prior leaves no choice.
        bound: "at least" or "at most" when all accepted draws agree, so that the factor is only
            what one dissenting draw would have given.
    """

    hypothesis: Hypothesis
    prior: float
    probability: float
    bayes_factor: float | None
    bound: str | None

    @classmethod
    def weigh(cls, hypothesis: Hypothesis, prior: Marginal, posterior: Posterior) -> "Evidence":
        # Adjustment would move draws across the threshold by amounts that mean nothing there.
        marginal = posterior[hypothesis.parameter]
        draws = Marginal(
            prior.parameter, posterior.accepted[hypothesis.parameter], marginal.weights
        )
        before, after = (
            each.probability(hypothesis.low, hypothesis.high) for each in (prior, draws)
        )
        if not 1e-9 < before < 1 - 1e-9:
            return cls(hypothesis, before, after, None, None)
        # What one more draw, for or against, would have weighed.
        inside = (prior.values >= hypothesis.low) & (prior.values < hypothesis.high)
        usual = np.mean(posterior.accepted.get(IMPORTANCE, 1.0)) / len(prior.weights)
        least, most = (
            min(float(draws.weights @ draws.weights * prior.weights[side].mean() / usual), 0.5)
            for side in (inside, ~inside)
        )
        limited = least if after < 1e-12 else 1 - most if after > 1 - 1e-12 else after
        bound = None if limited == after else "at least" if after > limited else "at most"
        return cls(
            hypothesis, before, after, limited / (1 - limited) * (1 - before) / before, bound
        )

    def to_json(self) -> dict[str, Any]:
        return {
            key: getattr(self, key) for key in ("probability", "prior", "bayes_factor", "bound")
        }

"""What the engine needs to know about a model."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

import numpy as np
from jaxtyping import Array, PRNGKeyArray
from numpy.typing import ArrayLike, NDArray

Columns = Mapping[str, NDArray]
"""Named columns with one value for each simulation."""

IMPORTANCE = "importance"
"""A simulator that draws from something else than its prior gives the ratio in this column."""


@dataclass(frozen=True)
class Parameter:
    """A column whose posterior is wanted.

    Attributes:
        low, high: the bounds of its prior, which adjusted draws never leave.
        discrete: whether it gets a probability for each value in place of an adjustment.
        log: whether it is learned and adjusted on the logarithmic scale.
        minor: whether it is reported without a summary of its own, because others imply it.
        capped: whether `high` is the prior's choice, and not the most that can exist.
        labels: names for the values 0, 1, ... of a discrete parameter that has no order.
    """

    name: str
    low: float = -math.inf
    high: float = math.inf
    discrete: bool = False
    log: bool = False
    minor: bool = False
    capped: bool = True
    labels: tuple[str, ...] = ()

    @property
    def varies(self) -> bool:
        return self.low < self.high

    def on_scale(self, values: ArrayLike) -> NDArray[np.float64]:
        """The values, or their logarithms."""
        values = np.asarray(values, float)
        return np.log(values) if self.log else values

    def off_scale(self, values: ArrayLike) -> NDArray[np.float64]:
        values = np.asarray(values, np.float64)
        return np.exp(values) if self.log else values


class Simulator(Protocol):
    """A prior and a way to simulate data from it, reduced to statistics."""

    @property
    def parameters(self) -> Sequence[Parameter]:
        """The columns to infer."""

    @property
    def statistics(self) -> Sequence[str]:
        """The columns that can also be computed from observed data; NaN where undefined."""

    @property
    def batch_size(self) -> int:
        """The number of keys that `simulate` gets in a call, unless memory runs out."""

    @property
    def cost(self) -> float:
        """Rough CPU seconds for one row. It sizes shards and default runs."""

    def describe(self) -> dict[str, Any]:
        """Everything that the columns depend on, apart from the keys, as JSON values."""

    def simulate(self, keys: PRNGKeyArray) -> Columns:
        """One row for each key, which depends on that key alone. Called from several threads."""


Features = Any
"""A pytree of arrays whose first axis runs over simulations. JAX arrays stay on the device."""


@runtime_checkable
class Featured(Protocol):
    """A simulator that offers a network more to read than its statistics."""

    def simulate_features(self, keys: PRNGKeyArray) -> tuple[Columns, Features]:
        """The rows that `simulate` gives, and their features."""

    def encoder(self, sample: Features, outputs: int, key: PRNGKeyArray) -> Callable[[Any], Array]:
        """An untrained equinox module from one row's features to `outputs` numbers."""

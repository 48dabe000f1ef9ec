"""What the engine needs to know about a model."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from jaxtyping import PRNGKeyArray
from numpy.typing import ArrayLike

Columns = Mapping[str, ArrayLike]
"""Named columns with one value for each simulation."""


@dataclass(frozen=True)
class Parameter:
    """A column whose posterior is wanted.

    Attributes:
        low, high: the bounds of its prior, which adjusted draws never leave.
        discrete: whether it gets a probability for each value in place of an adjustment.
        log: whether it is learned and adjusted on the logarithmic scale.
    """

    name: str
    low: float = -math.inf
    high: float = math.inf
    discrete: bool = False
    log: bool = False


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
        """The number of keys that `simulate` gets in every call, so that it compiles once."""

    def describe(self) -> dict[str, Any]:
        """Everything that the columns depend on, apart from the keys, as JSON values."""

    def simulate(self, keys: PRNGKeyArray) -> Columns:
        """One row for each key, which depends on that key alone. Called from several threads."""

"""Priors, and what can be said of a setting that may be a number or a prior."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np
import scipy  # Its modules load when first used.
from numpy.typing import NDArray
from pydantic import (
    NonNegativeFloat,
    PositiveFloat,
    model_validator,
)

from jaxsim.errors import InputError
from jaxsim.kernels import distributions
from jaxsim.kernels.priors import Priors
from jaxsim.models.validation import Validated


class _Prior(Validated):
    """Its numbers may be given by position."""

    def __init__(self, *numbers: Any, **settings: Any) -> None:
        names = [name for name in type(self).model_fields if name != "prior"]
        super().__init__(**dict(zip(names, numbers, strict=False)), **settings)


class _Interval(_Prior):
    prior: str
    low: float = 0
    high: float
    wording: ClassVar[str]

    @model_validator(mode="after")
    def _ascending(self) -> "_Interval":
        if self.low > self.high:
            raise ValueError(f"the bounds {self.low:g} and {self.high:g} must ascend. Swap them.")
        if self.prior == "log-uniform" and self.low <= 0:
            raise ValueError(f"a log-uniform prior needs bounds above 0, not {self.low:g}.")
        return self

    def __str__(self) -> str:
        return f"{self.wording} from {self.low:g} to {self.high:g}"


class Uniform(_Interval):
    """`Uniform(low, high)`"""

    prior: Literal["uniform"] = "uniform"
    wording = "uniform"

    if TYPE_CHECKING:

        def __init__(self, low: float = 0, high: float = ...) -> None: ...


class LogUniform(_Interval):
    """`LogUniform(low, high)`: uniform on the logarithmic scale."""

    prior: Literal["log-uniform"] = "log-uniform"
    wording = "log-uniform"

    if TYPE_CHECKING:

        def __init__(self, low: float, high: float) -> None: ...


class Integer(_Interval):
    """`Integer(low, high)`: each whole number in the range, both ends included, equally likely."""

    prior: Literal["integer"] = "integer"
    low: int = 0
    high: int
    wording = "uniform on the whole numbers"

    if TYPE_CHECKING:

        def __init__(self, low: int = 0, high: int = ...) -> None: ...


class Discrete(_Prior):
    """`Discrete(values, weights)`: one of the values; equally likely if there are no weights."""

    prior: Literal["discrete"] = "discrete"
    values: tuple[float, ...]
    weights: tuple[NonNegativeFloat, ...] | None = None

    if TYPE_CHECKING:

        def __init__(
            self, values: Sequence[float], weights: Sequence[float] | None = None
        ) -> None: ...

    @model_validator(mode="after")
    def _weighted(self) -> "Discrete":
        if not self.values:
            raise ValueError("a discrete prior needs at least one value.")
        if self.weights is not None and len(self.weights) != len(self.values):
            raise ValueError(f"{len(self.values)} values need as many weights.")
        if self.weights is not None and not any(self.weights):
            raise ValueError("at least one weight must be above 0.")
        return self

    @property
    def low(self) -> float:
        return min(self.values)

    @property
    def high(self) -> float:
        return max(self.values)

    def __str__(self) -> str:
        return f"one of {len(self.values)} values from {self.low:g} to {self.high:g}"


class Gamma(_Prior):
    """`Gamma(shape, scale)`"""

    prior: Literal["gamma"] = "gamma"
    shape: PositiveFloat
    scale: PositiveFloat
    low: ClassVar[float] = 0.0
    high: ClassVar[float] = math.inf

    if TYPE_CHECKING:

        def __init__(self, shape: float, scale: float) -> None: ...

    def __str__(self) -> str:
        return f"gamma with shape {self.shape:g} and scale {self.scale:g}"


class Beta(_Prior):
    """`Beta(a, b)`"""

    prior: Literal["beta"] = "beta"
    a: PositiveFloat
    b: PositiveFloat
    low: ClassVar[float] = 0.0
    high: ClassVar[float] = 1.0

    if TYPE_CHECKING:

        def __init__(self, a: float, b: float) -> None: ...

    def __str__(self) -> str:
        return f"beta({self.a:g}, {self.b:g})"


Prior = Uniform | LogUniform | Integer | Discrete | Gamma | Beta
Setting = float | Prior
Continuous = float | Uniform | Gamma | Beta


def lowest(setting: Setting) -> float:
    return setting.low if isinstance(setting, Prior) else setting


def highest(setting: Setting) -> float:
    return setting.high if isinstance(setting, Prior) else setting


def bounds(setting: Setting) -> tuple[float, float]:
    return lowest(setting), highest(setting)


def listed(setting: Setting | tuple[Setting, ...]) -> tuple[Setting, ...]:
    return setting if isinstance(setting, tuple) else (setting,)


def mean(setting: Continuous) -> float:
    if isinstance(setting, Gamma):
        return setting.shape * setting.scale
    if isinstance(setting, Beta):
        return setting.a / (setting.a + setting.b)
    return (lowest(setting) + highest(setting)) / 2


def cumulative(setting: Continuous, values: NDArray) -> NDArray:
    if isinstance(setting, Gamma):
        return scipy.special.gammainc(setting.shape, values / setting.scale)
    if isinstance(setting, Beta):
        return scipy.special.betainc(setting.a, setting.b, np.minimum(values, 1))
    return np.clip(
        (values - lowest(setting)) / max(highest(setting) - lowest(setting), 1e-30), 0, 1
    )


def quantile(setting: Continuous, levels: Any) -> Any:
    if isinstance(setting, Gamma):
        return scipy.special.gammaincinv(setting.shape, levels) * setting.scale
    if isinstance(setting, Beta):
        return scipy.special.betaincinv(setting.a, setting.b, levels)
    return lowest(setting) + levels * (highest(setting) - lowest(setting))


def stretched(setting: Continuous, factor: float) -> Continuous:
    """A prior that is `factor` times as wide, and starts where this one does."""
    if isinstance(setting, Gamma):
        return setting.replace(scale=factor * setting.scale)
    if not isinstance(setting, Uniform):
        raise InputError("only a uniform or a gamma prior can be stretched.")
    return setting.replace(high=setting.low + factor * (setting.high - setting.low))


def distribution(setting: Continuous) -> distributions.Distribution:
    """The setting in the form of `kernels.distributions`."""
    if isinstance(setting, Gamma):
        return distributions.Gamma(setting.shape, setting.scale)
    if isinstance(setting, Beta):
        return distributions.Beta(setting.a, setting.b)
    return distributions.Uniform(lowest(setting), highest(setting))


def as_arrays(settings: Sequence[Setting]) -> Priors:
    """The settings in the form that `kernels.priors.draw` takes."""
    width = max(len(each.values) if isinstance(each, Discrete) else 1 for each in settings)
    low, high, weight = np.zeros((3, len(settings), width), np.float32)
    for row, setting in enumerate(settings):
        if isinstance(setting, Discrete):
            used = slice(len(setting.values))
            low[row, used] = high[row, used] = setting.values
            weight[row, used] = setting.weights or 1
        else:
            low[row], high[row], weight[row, 0] = lowest(setting), highest(setting), 1
    log, whole = ([isinstance(each, kind) for each in settings] for kind in (LogUniform, Integer))
    return Priors(*map(np.asarray, (low, high, weight, log, whole)))  # type: ignore[arg-type]

"""The priors that a co-divergence model is built from. A plain number is a fixed value."""

import math
from typing import Annotated, Any, Self

from pydantic import Discriminator, NonNegativeFloat, PositiveFloat, Tag, model_validator

from jaxsim.kernels import distributions
from jaxsim.models.validation import InvalidSetting, Validated


class Uniform(Validated):
    low: NonNegativeFloat = 0.0
    high: NonNegativeFloat

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.high < self.low:
            raise InvalidSetting(
                "high", f"{self.high:g} is below the lower bound {self.low:g}. Raise it."
            )
        return self


class Gamma(Validated):
    shape: PositiveFloat
    scale: PositiveFloat


class Beta(Validated):
    a: PositiveFloat
    b: PositiveFloat


class DirichletProcess(Validated):
    """A Dirichlet process over the pairs, with a Gamma(shape, scale) prior on its concentration.

    With `psi_only` it sets only the number of pulses, as in msBayes.
    """

    shape: PositiveFloat
    scale: PositiveFloat
    psi_only: bool = False


def _family(value: Any) -> str | None:
    if isinstance(value, dict):
        keys = {
            "low": "Uniform",
            "high": "Uniform",
            "shape": "Gamma",
            "scale": "Gamma",
            "a": "Beta",
            "b": "Beta",
        }
        return next((f"<{keys[key]}>" for key in value if key in keys), None)
    return "<number>" if isinstance(value, int | float) else f"<{type(value).__name__}>"


Prior = Annotated[
    Annotated[NonNegativeFloat, Tag("<number>")]
    | Annotated[Uniform, Tag("<Uniform>")]
    | Annotated[Gamma, Tag("<Gamma>")]
    | Annotated[Beta, Tag("<Beta>")],
    Discriminator(
        _family,
        custom_error_type="prior",
        custom_error_message="should be a number, {low, high}, {shape, scale} or {a, b}",
    ),
]


def bounds(prior: Prior) -> tuple[float, float]:
    match prior:
        case Uniform():
            return prior.low, prior.high
        case Gamma():
            return 0.0, math.inf
        case Beta():
            return 0.0, 1.0
    return prior, prior


def mean(prior: Prior) -> float:
    match prior:
        case Gamma():
            return prior.shape * prior.scale
        case Beta():
            return prior.a / (prior.a + prior.b)
    return sum(bounds(prior)) / 2


def distribution(prior: Prior) -> distributions.Distribution:
    """The prior in the kernels' form."""
    match prior:
        case Gamma():
            return distributions.Gamma(prior.shape, prior.scale)
        case Beta():
            return distributions.Beta(prior.a, prior.b)
    return distributions.Uniform(*bounds(prior))

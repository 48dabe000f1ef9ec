"""Types of numeric settings, each a number or a prior whose values lie in a range."""

import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Annotated, Any, get_args

from pydantic import PlainSerializer, PlainValidator

from jaxsim.models.priors import (
    Continuous,
    Discrete,
    LogUniform,
    Prior,
    Setting,
    Uniform,
    highest,
    lowest,
)
from jaxsim.models.validation import unknown

_KINDS: dict[str, Any] = {each.model_fields["prior"].default: each for each in get_args(Prior)}
_TOLD_BY = {"high": "uniform", "values": "discrete", "shape": "gamma", "a": "beta"}


def _within(
    least: float,
    most: float = 1e30,
    *,
    strict: bool = False,
    whole: bool = False,
    kinds: Sequence[str] = ("uniform", "log-uniform", "integer", "discrete"),
) -> Any:
    """The validator of a setting whose every value must lie in a range."""

    def check(value: Any) -> Setting:
        if isinstance(value, Mapping):
            kind = str(
                value.get("prior")
                or next((_TOLD_BY[key] for key in value if key in _TOLD_BY), "uniform")
            )
            if kind not in kinds:
                raise ValueError(f"'{kind}' is an {unknown('prior', kind, kinds)}")
            value = _KINDS[kind](**value)
        if isinstance(value, Prior) and value.prior not in kinds:
            raise ValueError(f"takes no {value.prior} prior. Choose from: {', '.join(kinds)}.")
        if not isinstance(value, Prior):
            if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
                raise ValueError(
                    f"should be a number, or a prior like {{ high = 2 }}, not {value!r}."
                )
            value = int(value) if whole and value == int(value) else float(value)  # type: ignore[call-overload]
        if lowest(value) < least or (strict and lowest(value) == least):
            rule = "above" if strict else "at least"
            raise ValueError(f"should be {rule} {least:g}, not {lowest(value):g}.")
        if highest(value) > most:
            raise ValueError(f"should be at most {most:g}, not {highest(value):g}.")
        possible = value.values if isinstance(value, Discrete) else (lowest(value),)
        if whole and (isinstance(value, Uniform | LogUniform) or any(x % 1 for x in possible)):
            raise ValueError(f"should be a whole number or an integer prior, not {value}.")
        return value

    return check


def _dump(value: Any) -> Any:
    if isinstance(value, tuple):
        return [_dump(each) for each in value]
    return value.model_dump(mode="json") if isinstance(value, Prior) else value


def _one_or_more(check: Any) -> Any:
    def check_all(value: Any) -> Setting | tuple[Setting, ...]:
        if not isinstance(value, list | tuple):
            return check(value)
        return check(value[0]) if len(value) == 1 else tuple(map(check, value))

    return PlainValidator(check_all)


_DUMP = PlainSerializer(_dump)
Positive = Annotated[Setting, PlainValidator(_within(0, strict=True)), _DUMP]
NonNegative = Annotated[Setting, PlainValidator(_within(0)), _DUMP]
Share = Annotated[Setting, PlainValidator(_within(0, 1)), _DUMP]
Count = Annotated[Setting, PlainValidator(_within(0, whole=True)), _DUMP]
CountOrOff = Annotated[Setting, PlainValidator(_within(-1, whole=True)), _DUMP]
Rates = Annotated[Setting | tuple[Setting, ...], _one_or_more(_within(0)), _DUMP]
Amount = Annotated[
    Continuous, PlainValidator(_within(0, math.inf, kinds=("uniform", "gamma", "beta"))), _DUMP
]
PositiveRates = Annotated[
    Setting | tuple[Setting, ...], _one_or_more(_within(0, strict=True)), _DUMP
]

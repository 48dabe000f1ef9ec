"""HybridSim's NEXUS configs: the `hybridsim`, `ABC` and `hybridABCgrid` blocks."""

import math
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from jaxsim.errors import InputError
from jaxsim.formats import nexus
from jaxsim.models.hybridization.model import PER_EPOCH, Hybridization
from jaxsim.models.priors import Discrete, Integer, LogUniform, Uniform
from jaxsim.models.validation import InvalidSetting, Validated, unknown

WHOLE = (
    "halt_taxa",
    "halt_reticulations",
    "minimum_reticulations",
    "reduce_reticulations_to",
    "trees",
)
_THRESHOLDS = ("split_incompatibility_thresholds", "rare_splits_thresholds")
_NOT_KEYS = ("model", "network", "error", "trees")
_RANGE = re.compile(
    r"(?P<name>[^\s({]*)\s*(?:\((?P<span>[^()]*)\)\s*(?P<log>log)?|\{(?P<list>.*)\})", re.I | re.S
)
MOST_CELLS = 100_000_000


class Extras(Validated):
    """Settings of HybridSim's that concern its output and not the model."""

    dollo_sites_per_tree: NonNegativeInt = 0
    filo_sites_per_tree: NonNegativeInt = 0
    dollo_rate: PositiveFloat = 1.0
    seed: int = 4
    iterations: PositiveInt = 1000
    scale: PositiveFloat = 1.0


KEYS = {
    **{
        name.replace("_", " "): name for name in Hybridization.model_fields if name not in _NOT_KEYS
    },
    "number random trees": "trees",
    **{name.replace("_", " "): name for name in Extras.model_fields},
}


@dataclass(frozen=True)
class Compound:
    """A summary: the sum of each coefficient times the product of its statistics."""

    name: str
    sd: float
    terms: list[tuple[float, list[str]]]
    place: str

    def __call__(self, columns: Mapping[str, NDArray]) -> NDArray[np.float64]:
        ones = np.ones(len(columns["TE"]))
        return sum(
            (
                math.prod((columns[name] for name in names), start=factor * ones)
                for factor, names in self.terms
            ),
            0 * ones,
        )


@dataclass
class Config:
    """A whole file. `columns` names the settings that have priors or grid values."""

    source: object
    blocks: list[nexus.Block]
    settings: dict[str, Any] = field(default_factory=dict)
    priors: dict[str, Any] = field(default_factory=dict)
    lines: dict[str, int] = field(default_factory=dict)
    columns: dict[str, str] = field(default_factory=dict)
    grid: dict[str, list[Any]] = field(default_factory=dict)
    compounds: list[Compound] = field(default_factory=list)

    def has(self, block: str) -> bool:
        return any(each.name == block for each in self.blocks)

    def model(self, **changes: Any) -> Hybridization:
        changes = self.priors | changes
        if {"coalescence_rate", "coalescence_time"} & set(changes):  # Either replaces both.
            changes = {"coalescence_rate": None, "coalescence_time": None} | changes
        return self._build(Hybridization, changes)

    def extras(self, **changes: Any) -> Extras:
        return self._build(Extras, changes)

    def _build(self, kind: Any, changes: dict[str, Any]) -> Any:
        settings = self.settings | changes
        try:
            return kind(**{key: settings[key] for key in settings if key in kind.model_fields})
        except InvalidSetting as error:
            name = error.key.split(".")[0]
            line = f", line {self.lines[name]}" if name in self.lines else ""
            key = next((key for key in KEYS if KEYS[key] == name), name)
            raise InputError(f"{self.source}{line}: {key}: {error.problem}") from None


def is_config(text: str) -> bool:
    return re.search(r"begin\s+(hybridsim|abc|hybridabcgrid)\b", text, re.IGNORECASE) is not None


def parse(text: str, source: object) -> Config:
    config = Config(source, nexus.blocks(text, source))
    readers: dict[str, Callable[[Config, str, str], None]] = {
        "hybridsim": _fixed,
        "abc": _prior,
        "hybridabcgrid": _axis,
    }
    if config.has("abc") and config.has("hybridabcgrid"):
        raise InputError(f"{source}: has both an ABC and a hybridABCgrid block. Keep one.")
    if not any(map(config.has, readers)):
        raise InputError(f"{source}: has no 'begin hybridsim;' block. Add one.")
    for block_name, read in readers.items():
        seen: dict[str, str] = {}
        for statement, key, value in _assignments(config, block_name):
            place = f"{source}, line {statement.line}: {key}"
            try:
                if key == "compound" and block_name == "abc":
                    config.compounds.append(_compound(value, place))
                    continue
                if key not in KEYS:
                    raise ValueError(unknown("key", key, KEYS))
                if "=" in value:
                    raise ValueError("its value runs into the next setting. Add the missing ';'.")
                if seen.setdefault(key, value) != value:
                    raise ValueError(
                        f"has another value on line {config.lines[KEYS[key]]}. Keep one."
                    )
                config.lines[KEYS[key]] = statement.line
                read(config, KEYS[key], value)
            except ValueError as error:
                raise InputError(f"{place}: {getattr(error, 'problem', error)}") from None
    return config


def _assignments(config: Config, block_name: str) -> Iterator[tuple[nexus.Statement, str, str]]:
    for block in config.blocks:
        for statement in block.statements if block.name == block_name else ():
            key, equals, value = statement.bare.partition("=")
            if not equals:
                place = f"{config.source}, line {statement.line}"
                raise InputError(
                    f"{place}: expected 'key = value;' but found '{key.strip()[:40]}'."
                )
            yield statement, " ".join(key.lower().replace("_", " ").split()), value.strip()


def _number(text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise ValueError(f"'{text.strip()}' is not a number. Write it like 0.25 or 1e-3.")
    return int(text) if text.strip().lstrip("+-").isdigit() else value


def _value(name: str, text: str) -> Any:
    if name.endswith("function") or name in ("coalesce", "inheritance"):
        return text.strip(" '\"").lower()
    numbers = [_number(word) for word in re.findall(r"[^\s(),]+", text)]
    if len(numbers) > 1 and "(" not in text:
        raise ValueError(f"'{text}' is not one number. Use a decimal point, or (a,b) for a list.")
    if name.endswith("distribution"):
        if len(numbers) % 2:
            raise ValueError("needs pairs of a share and a weight, like (0.1,1) (0.5,2).")
        return list(zip(numbers[::2], numbers[1::2], strict=True))
    return numbers if name in (*PER_EPOCH, "epochs") or len(numbers) != 1 else numbers[0]


def _fixed(config: Config, name: str, text: str) -> None:
    thresholds = name in _THRESHOLDS
    config.settings[name] = _values("", text)[1] if thresholds else _value(name, text)


def _values(name: str, text: str) -> tuple[str, list[Any]]:
    """The column and values of `NAME{a|b}` or of the inclusive `NAME(start:stop:step)`."""
    match = _RANGE.fullmatch(text)
    if match and match["list"] is not None:
        return match["name"], [
            _value(name, part) for part in match["list"].split("|") if part.strip()
        ]
    if not match or match["log"] or match["span"].count(":") not in (1, 2):
        raise ValueError("expected values like NAME{5|15}, NAME(1:20) or NAME(0:1:0.25).")
    start, stop, step = [*map(_number, match["span"].split(":")), 1][:3]
    count = math.floor((stop - start) / step + 1e-9) + 1 if step else 0
    if not 1 <= count <= MOST_CELLS:
        raise ValueError(f"({match['span']}) should give from 1 to {MOST_CELLS:,} values.")
    return match["name"], [round(start + index * step, 12) for index in range(count)]


def _axis(config: Config, name: str, text: str) -> None:
    if name in _THRESHOLDS:
        return _fixed(config, name, text)
    column, config.grid[name] = _values(name, text)
    if not config.grid[name]:
        raise ValueError("needs at least one value.")
    config.columns[name] = column or name
    return None


def _prior(config: Config, name: str, text: str) -> None:
    if name in (*_THRESHOLDS, "iterations", "scale", "seed"):
        return _fixed(config, name, text)
    match = _RANGE.fullmatch(text)
    if match and match["list"] is not None:
        prior: Any = Discrete(_values("", text)[1])
    elif match and match["span"].count(",") == 1:
        whole = name in WHOLE
        if whole and match["log"]:
            raise ValueError("takes whole numbers, whose prior is uniform. Remove 'log'.")
        kind: Any = Integer if whole else LogUniform if match["log"] else Uniform
        prior = kind(*map(_number, match["span"].split(",")))
    else:
        raise ValueError("expected a prior like NAME(2,200), NAME(2,200)log or NAME{5|15}.")
    if name not in Hybridization.model_fields:
        raise ValueError("has no bearing on the statistics. Set it in the hybridsim block.")
    config.priors[name] = [prior] if name == "epochs" else prior
    config.columns[name] = match["name"] or name
    return None


def _compound(text: str, place: str) -> Compound:
    match = re.fullmatch(r"([^\s(]+)\s*\(([^()]*)\)(.+)", text, re.DOTALL)
    if not match:
        raise ValueError("expected the form name(sd) 0.8 : 1.5e-3*TE : 2e-7*SI*QE.")
    terms = []
    for term in match[3].split(":"):
        factors = [factor.strip() for factor in term.split("*")]
        names = [factor.upper() for factor in factors if factor[:1].isalpha()]
        numbers = [_number(factor) for factor in factors if not factor[:1].isalpha()]
        terms.append((math.prod(numbers), ["RS1" if name == "RS" else name for name in names]))
    return Compound(match[1], _number(match[2]), terms, place)

"""Configs of msBayes and of dpp-msbayes."""

import logging
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from jaxsim.errors import InputError
from jaxsim.formats.text import read_text
from jaxsim.models.codivergence.model import (
    Codivergence,
    DirichletProcess,
    Fixed,
    Sample,
    ancestral_range,
)
from jaxsim.models.priors import Beta, Gamma, Uniform
from jaxsim.models.validation import InvalidSetting, unknown

logger = logging.getLogger(__name__)

Dialect = Literal["msbayes", "dpp-msbayes"]

_SHARED = {
    "numTauClasses": "0", "concentrationShape": "0", "concentrationScale": "0",
    "reps": "0", "constrain": "0", "subParamConstrain": "000000000",
}  # fmt: skip
_OWN: dict[Dialect, dict[str, str]] = {
    "msbayes": {
        "lowerTheta": "4e-11", "upperTheta": "0.04", "upperTau": "1", "upperAncPopSize": "0.25",
        "upperMig": "0", "upperRec": "0", "bufferTauClasses": "0",
    },
    "dpp-msbayes": {
        "thetaShape": "1", "thetaScale": "0.001", "thetaParameters": "012",
        "ancestralThetaShape": "0", "ancestralThetaScale": "0",
        "tauShape": "1", "tauScale": "2", "timeInSubsPerSite": "0",
        "bottleProportionShapeA": "5", "bottleProportionShapeB": "1", "bottleProportionShared": "0",
        "migrationShape": "0", "migrationScale": "0",
        "recombinationShape": "0", "recombinationScale": "0",
    },
}  # fmt: skip
_DEFAULTS = _SHARED | _OWN["msbayes"] | _OWN["dpp-msbayes"]
_SPELLING = {key.lower(): key for key in _DEFAULTS}
_KEYS_OF_SETTING = {
    "pulses": ["numTauClasses"],
    "buffer": ["bufferTauClasses"],
    "tau": ["upperTau", "tauScale", "tauShape"],
    "theta": ["upperTheta", "thetaScale", "thetaShape"],
    "ancestral_theta": ["upperAncPopSize", "ancestralThetaScale", "upperTheta"],
}
_SAMPLE_COLUMNS = "pair, locus, ploidy, rate, n1, n2, kappa, sites, A, C, G, alignment"
_MARKER = re.compile(r"(BEGIN|END)[ \t]+(SAMPLE_TBL|CONSTRAIN)", re.I)


def is_config(text: str) -> bool:
    """Whether the text is a config of either dialect."""
    return bool(re.search(r"^[ \t]*(BEGIN|END)[ \t]+SAMPLE_TBL", text, re.I | re.M))


def read_config(path: Path, dialect: Dialect | None = None) -> Codivergence:
    """The model of a config, whose keys tell its dialect unless `dialect` does.

    The alignments are not opened; `formats.alignments` does that.
    """
    config = _scan(path)
    dialect = _dialect(config, dialect)
    settings = _msbayes(config) if dialect == "msbayes" else _dpp_msbayes(config)
    samples = [_sample(config, *row) for row in config.tables["SAMPLE_TBL"]]
    if config.whole("constrain"):
        samples = _constrained(
            config, samples, settings["theta"].high if dialect == "msbayes" else 1.0
        )
    pairs = len({sample.pair for sample in samples})
    if count := config.whole("numTauClasses"):
        if count > pairs:
            logger.warning(
                "%s: lowered to the number of pairs, %d.", config.place("numTauClasses"), pairs
            )
        settings["pulses"] = min(count, pairs)
    try:
        return Codivergence(
            samples=tuple(samples), simulations=config.whole("reps") or None, **settings
        )
    except InvalidSetting as error:
        setting, *inner = error.key.split(".")
        if setting == "samples" and inner:
            rows = config.tables["CONSTRAIN" if "fixed" in inner else "SAMPLE_TBL"]
            place = f"{path}, line {rows[int(inner[0]) - 1][0]}"
        else:
            place = config.place(*_KEYS_OF_SETTING.get(setting, [setting]))
        raise InputError(f"{place}: {error.problem}") from None


@dataclass
class _Config:
    """A config's keys and the rows of its tables, each with its line number."""

    path: Path
    values: dict[str, tuple[int, str]] = field(default_factory=dict)
    tables: dict[str, list[tuple[int, str]]] = field(default_factory=dict)

    def place(self, *keys: str) -> str:
        """Where the first of these keys that the file has is set."""
        for key in keys:
            if key in self.values:
                return f"{self.path}, line {self.values[key][0]}: {key}"
        return f"{self.path}: {keys[0]}"

    def text(self, key: str) -> str:
        return self.values[key][1] if key in self.values else _DEFAULTS[key]

    def signed(self, key: str) -> float:
        return _number(self.text(key), self.place(key))

    def number(self, key: str) -> float:
        if self.signed(key) < 0:
            raise InputError(f"{self.place(key)}: {self.text(key)} is negative. Use 0 or more.")
        return self.signed(key)

    def whole(self, key: str) -> int:
        if not self.number(key).is_integer():
            raise InputError(
                f"{self.place(key)}: {self.text(key)} is a fraction. Use a whole number."
            )
        return int(self.number(key))

    def digits(self, key: str, pattern: str, wanted: str) -> str:
        if not re.fullmatch(pattern, self.text(key)):
            raise InputError(
                f"{self.place(key)}: '{self.text(key)}' cannot be read. Give {wanted}."
            )
        return self.text(key)


def _scan(path: Path) -> _Config:
    config, table, opened = _Config(path), None, 0
    for number, line in enumerate(read_text(path).split("\n"), 1):
        line, place = re.sub(r"(^|\s)#.*", "", line).strip(), f"{path}, line {number}"
        if not line:
            continue
        if marker := _MARKER.fullmatch(line):
            begins, name = marker[1].upper() == "BEGIN", marker[2].upper()
            if table is not None and (begins or name != table):
                raise InputError(
                    f"{place}: the table of line {opened} is still open. Add END {table}."
                )
            if begins and name in config.tables:
                raise InputError(f"{place}: a second {name} table. Join the two.")
            if not begins and table is None:
                raise InputError(f"{place}: no table is open. Add BEGIN {name} above its rows.")
            table, opened = name if begins else None, number
            config.tables.setdefault(name, [])
        elif table is not None:
            config.tables[table].append((number, line))
        else:
            _set(config, number, line)
    if table is not None:
        raise InputError(
            f"{path}, line {opened}: this table never ends. "
            f"Add END {table}, and check that no rows are lost."
        )
    if not config.tables.get("SAMPLE_TBL"):
        raise InputError(
            f"{path}: no samples. List them between BEGIN SAMPLE_TBL and END SAMPLE_TBL."
        )
    return config


def _set(config: _Config, number: int, line: str) -> None:
    place = f"{config.path}, line {number}"
    name, equals, value = (part.strip().strip('"') for part in line.partition("="))
    if not equals:
        raise InputError(
            f"{place}: expected 'key = value'. "
            "Start a comment with '#', and put samples after BEGIN SAMPLE_TBL."
        )
    if name.lower() not in _SPELLING:
        raise InputError(f"{place}: {name}: {unknown('key', name, _DEFAULTS)}")
    key = _SPELLING[name.lower()]
    earlier, same = config.values.setdefault(key, (number, value))
    if same != value:
        raise InputError(
            f"{place}: {key} was set to {same} on line {earlier}. Keep one of the two."
        )


def _number(text: str, place: str) -> float:
    try:
        if math.isfinite(value := float(text)):
            return value
    except ValueError:
        pass
    raise InputError(f"{place}: '{text}' is not a number. Write it like 0.05 or 4e-11.")


def _dialect(config: _Config, chosen: Dialect | None) -> Dialect:
    used = {name: [key for key in config.values if key in keys] for name, keys in _OWN.items()}
    if chosen is None:
        if all(used.values()):
            raise InputError(
                f"{config.place(used['dpp-msbayes'][0])} belongs to dpp-msbayes, but "
                f"{used['msbayes'][0]} belongs to "
                "msBayes. Remove the keys of one, or choose the dialect."
            )
        return "dpp-msbayes" if used["dpp-msbayes"] else "msbayes"
    if chosen not in _OWN:
        raise InputError(f"{chosen}: {unknown('dialect', chosen, _OWN)}")
    if ignored := [key for name, keys in used.items() if name != chosen for key in keys]:
        logger.warning("%s: read as %s, which ignores %s.", config.path, chosen, ", ".join(ignored))
    return chosen


@contextmanager
def _blame(place: str, *, named: bool = False) -> Iterator[None]:
    """Report an invalid setting at a place in the file, with its name if it is `named`."""
    try:
        yield
    except InvalidSetting as error:
        raise InputError(f"{place}: {error if named else error.problem}") from None


def _process(config: _Config) -> DirichletProcess | None:
    shape, scale = config.signed("concentrationShape"), config.signed("concentrationScale")
    if min(shape, scale) == 0 < max(shape, scale):
        place = config.place("concentrationShape" if shape else "concentrationScale")
        logger.warning(
            "%s: a Dirichlet process needs both shape and scale above 0, so none is used.", place
        )
    return DirichletProcess(shape=shape, scale=scale) if min(shape, scale) > 0 else None


def _msbayes(config: _Config) -> dict[str, Any]:
    with _blame(config.place("upperTheta", "lowerTheta")):
        theta = Uniform(low=config.number("lowerTheta"), high=config.number("upperTheta"))

    def up_to(key: str) -> Uniform | float:
        return config.number(key) and Uniform(high=config.number(key))

    return {
        "pulses": _process(config) or "uniform",
        "tau": up_to("upperTau"),
        "buffer": config.number("bufferTauClasses"),
        "theta": theta,
        "ancestral_theta": ancestral_range(theta, config.number("upperAncPopSize")),
        "migration": up_to("upperMig"),
        "recombination": up_to("upperRec"),
    }


def _dpp_msbayes(config: _Config) -> dict[str, Any]:
    def both(name: str) -> tuple[float, float]:
        return config.signed(f"{name}Shape"), config.signed(f"{name}Scale")

    def gamma(name: str) -> Gamma | None:
        shape, scale = both(name)
        return Gamma(shape=shape, scale=scale) if min(shape, scale) > 0 else None

    def gamma_or_uniform(name: str) -> Gamma | Uniform:
        low, high = sorted(map(abs, both(name)))
        return gamma(name) or Uniform(low=low, high=high)

    def flag(key: str) -> bool:
        return config.digits(key, "[01]", "0 or 1") == "1"

    digits = config.digits("thetaParameters", "[012]{3}", "three digits, such as 012 or 001")
    draws = list(dict.fromkeys(digits))
    a, b = config.signed("bottleProportionShapeA"), config.signed("bottleProportionShapeB")
    return {
        "pulses": _process(config)
        or ("uniform" if min(both("concentration")) <= -1 else "partitions"),
        "tau": gamma_or_uniform("tau"),
        "theta": gamma_or_uniform("theta"),
        "thetas": "".join(str(draws.index(digit)) for digit in digits),
        "ancestral_theta": gamma_or_uniform("ancestralTheta")
        if any(both("ancestralTheta"))
        else None,
        "bottleneck": Beta(a=a, b=b) if min(a, b) > 0 else 1.0,
        "shared_bottleneck": flag("bottleProportionShared"),
        "migration": gamma("migration") or 0.0,
        "recombination": gamma("recombination") or 0.0,
        "tau_unit": 1.0 if flag("timeInSubsPerSite") else None,
        "shortest_split": 0.0,
    }


def _sample(config: _Config, number: int, line: str) -> Sample:
    place = f"{config.path}, line {number}"
    # Tabs let a name hold blanks. Without them only the path can, since it comes last.
    fields = re.split(r"\s*\t\s*", line)
    if len(fields) != 12:
        fields = line.split(maxsplit=11)
    if len(fields) != 12 or "\t" in fields[-1]:
        raise InputError(
            f"{place}: {len(line.split())} columns. A sample has 12: {_SAMPLE_COLUMNS}."
        )
    pair, locus, *numbers, alignment = (text.strip('"') for text in fields)
    names = _SAMPLE_COLUMNS.split(", ")[2:-1]
    values: list[Any] = [
        _number(text, f"{place}: {name}") for name, text in zip(names, numbers, strict=True)
    ]
    ploidy, rate, n1, n2, kappa, sites, a, c, g = values
    with _blame(place, named=True):
        return Sample(
            pair=pair, locus=locus, ploidy=ploidy, rate=rate, sizes=(n1, n2), kappa=kappa,
            sites=sites, frequencies=(a, c, g), alignment=alignment,
        )  # fmt: skip


def _constrained(config: _Config, samples: list[Sample], ancestral_unit: float) -> list[Sample]:
    """The samples with the flagged columns of the constraint table, which are those of `Fixed`."""
    flags = config.digits("subParamConstrain", "[01]{9}", "nine flags of 0 or 1")
    if "1" not in flags:
        logger.warning(
            "%s: subParamConstrain flags no column, so nothing is fixed.", config.place("constrain")
        )
        return samples
    rows = config.tables.get("CONSTRAIN", [])
    if len(rows) != len(samples):
        raise InputError(
            f"{config.place('constrain')}: the CONSTRAIN table has {len(rows)} rows for "
            f"{len(samples)} samples. "
            "Give one for each, or set constrain = 0."
        )
    result = []
    for sample, (number, line) in zip(samples, rows, strict=True):
        place, fields = f"{config.path}, line {number}", line.split()
        if len(fields) != len(Fixed.model_fields):
            raise InputError(
                f"{place}: {len(fields)} columns. "
                f"A constraint has 9: {', '.join(Fixed.model_fields)}."
            )
        columns = zip(Fixed.model_fields, fields, flags, strict=True)
        values = {
            name: _number(text, f"{place}: {name}") for name, text, flag in columns if flag == "1"
        }
        if "ancestral_theta" in values:
            values["ancestral_theta"] *= ancestral_unit
        with _blame(place, named=True):
            result.append(sample.replace(fixed=Fixed(**values)))
    return result

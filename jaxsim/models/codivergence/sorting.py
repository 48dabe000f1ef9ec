"""msBayes's sort codes, which make the statistics blind to the order of the pairs."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from jaxsim.errors import InputError
from jaxsim.models.codivergence.model import Codivergence
from jaxsim.models.codivergence.statistics import ALL_STATISTICS, numbered

SORT_CODES = range(12)


class _Plan(NamedTuple):
    """A group of samples becomes a unit of `moments` columns. A block of units is sorted."""

    groups: list[list[int]]
    moments: int
    blocks: list[slice]


def sort_statistics(
    model: Codivergence, columns: Mapping[str, ArrayLike], code: int
) -> dict[str, NDArray]:
    """The statistics among unsorted `columns`, arranged by a sort code.

    Columns may be arrays or the single values of observed data. Ties keep their order, and
    moments leave out undefined values.
    """
    plan, names = _plan(model, code), [name for name in ALL_STATISTICS if f"{name}.1" in columns]
    units = {name: _units(_stack(columns, name, len(model.samples)), plan) for name in names}
    if plan.blocks:
        if "pi.b" not in units:
            raise InputError(f"sort code {code} sorts by pi.b. Add it to the statistics.")
        key = units["pi.b"]
        order = np.concatenate(
            [block.start + key[block, :1].argsort(0, kind="stable") for block in plan.blocks]
        )
        places = order * key[0].size + np.arange(key[0].size).reshape(key[:1].shape)
        units = {name: values.take(places) for name, values in units.items()}
    flat = (column for values in units.values() for unit in values for column in unit)
    return dict(zip(numbered(units, len(plan.groups) * plan.moments), flat, strict=True))


def sort_code_of(model: Codivergence, columns: Mapping[str, ArrayLike]) -> int:
    """The sort code that made a table, told from pi.b in some hundreds of its rows."""
    width = sum(name.rpartition(".")[0] == "pi.b" for name in columns)
    if not width:
        raise InputError("the table has no pi.b, from which its sort code is told. Give the code.")
    values = _stack(columns, "pi.b", width)
    # Stricter codes come first. Those that agree for this design give the same columns.
    for code in (7, 1, 2, 4, 5, 6, 3, 8, 9, 10, 0, 11):
        plan = _plan(model, code)
        if len(plan.groups) * plan.moments == width:
            units = values.reshape(len(plan.groups), plan.moments, -1)
            ascending = all((np.diff(units[block, 0], axis=0) >= 0).all() for block in plan.blocks)
            if ascending and (np.diff(units, axis=1) <= 0).all():
                if code == 3 and len(model.loci) == len(model.pairs) > 1:
                    raise InputError(
                        "with as many loci as pairs, sort codes 3 and 8 look alike. Give the code."
                    )
                return code
    raise InputError(
        f"the table has {width} columns of each statistic, which no sort code makes from "
        f"{len(model.pairs)} pairs with {len(model.samples)} alignments. "
        "Use the config that made it."
    )


def _plan(model: Codivergence, code: int) -> _Plan:
    if code not in SORT_CODES:
        raise InputError(f"sort code {code} is unknown. Choose from 0 to {SORT_CODES[-1]}.")
    samples = list(enumerate(model.ordered_samples))
    by_locus = [[at for at, sample in samples if sample.locus == locus] for locus in model.loci]
    if code <= 1:
        return _Plan([[at] for at, _ in samples], 1, [slice(0, None)] * code)
    if code == 2:
        stops = np.cumsum([len(group) for group in by_locus])
        blocks = [
            slice(stop - len(group), stop) for stop, group in zip(stops, by_locus, strict=True)
        ]
        return _Plan([[at] for group in by_locus for at in group], 1, blocks)
    if code == 3:
        return _Plan(by_locus, 4, [])
    return _Plan(model.places_by_pair, 4 - code % 4, [slice(0, None)] if code <= 7 else [])


def _stack(columns: Mapping[str, ArrayLike], name: str, count: int) -> NDArray:
    return np.stack([columns[column] for column in numbered([name], count)])


def _units(values: NDArray, plan: _Plan) -> NDArray:
    """[unit, moment, ...] from [sample, ...]."""
    values = values[np.concatenate(plan.groups)]
    values = np.stack([values**power for power in range(1, plan.moments + 1)], axis=1)
    if len(plan.groups) == len(values):
        return values
    starts = np.cumsum([0, *map(len, plan.groups[:-1])])
    defined = ~np.isnan(values)
    totals, counts = (
        np.add.reduceat(terms, starts, 0, values.dtype)
        for terms in (np.where(defined, values, 0), defined)
    )
    return totals / np.where(counts > 0, counts, np.nan)

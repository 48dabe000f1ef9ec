"""Tables in msBayes's text layout, a batch of rows at a time."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray
from pyarrow import csv

from jaxsim.errors import InputError
from jaxsim.models.codivergence.model import Codivergence
from jaxsim.models.codivergence.sorting import sort_statistics
from jaxsim.models.codivergence.statistics import ALL_STATISTICS, choose, numbered

logger = logging.getLogger(__name__)

_PARAMETERS = {
    "PRI.Psi": "psi",
    "PRI.var.t": "var_tau",
    "PRI.E.t": "mean_tau",
    "PRI.omega": "omega",
}
_OTHERWISE_DEFINED = "ShannonsIndex.Net"


def to_layout(
    model: Codivergence, columns: Mapping[str, ArrayLike], sort: int = 0
) -> dict[str, NDArray]:
    """A batch of the simulator's columns under msBayes's names and in its order."""
    psi = np.asarray(columns["psi"])
    count = model.pulses if isinstance(model.pulses, int) else 0
    table: dict[str, NDArray] = {"PRI.numTauClass": np.full_like(psi, count)}
    if count:
        tau = np.stack([columns[name] for name in numbered(["tau"], len(model.pairs))], axis=1)
        times, sizes = _pulses(tau, count)
        table |= zip(numbered(["PRI.Tau", "PRI.Psi"], count), [*times, *sizes], strict=True)
    table |= {theirs: np.asarray(columns[ours]) for theirs, ours in _PARAMETERS.items()}
    if model.thetas != "split":
        table["PRI.cv"] = np.sqrt(table["PRI.var.t"]) / table["PRI.E.t"]
    return table | sort_statistics(model, columns, sort)


def from_layout(table: Mapping[str, ArrayLike]) -> dict[str, NDArray]:
    """A batch of msBayes's columns under our names, the statistics still sorted as they were.

    What msBayes prints for a statistic that it did not compute becomes our value. Its
    ShannonsIndex.Net is another quantity than ours, and is left out.
    """
    columns = {_PARAMETERS.get(name, name): np.asarray(values) for name, values in table.items()}
    columns["psi"] = columns["psi"].astype(np.int32)
    for name in ("var_tau", "omega"):
        columns[name] = np.where((columns["psi"] == 1) & ~np.isnan(columns[name]), 0, columns[name])
    for name, values in list(columns.items()):
        statistic, _, number = name.rpartition(".")
        if statistic == _OTHERWISE_DEFINED:
            del columns[name]
        elif statistic in ("S_x", "S_y"):
            columns[name] = np.where(values < 0, np.nan, values)
        elif statistic == "tajD":
            columns[name] = np.where(np.isinf(values), np.nan, values)
        elif statistic.startswith("ShannonsIndex") and f"pi.{number}" in columns:
            columns[name] = np.where(columns[f"pi.{number}"] == 0, 0, values)
    return columns


def read_table(path: Path, statistics: str | Iterable[str] = "all") -> Iterator[dict[str, NDArray]]:
    """Batches of a text table, which may be gzipped, as `from_layout` gives them.

    Of the statistics, only those asked for are read, and pi.b, which tells the sort code.
    """
    wanted = {"pi.b", *choose(statistics)}
    parsing = csv.ParseOptions(delimiter="\t")
    try:
        with csv.open_csv(path, csv.ReadOptions(block_size=2**20), parsing) as reader:
            header = [name for name in reader.schema.names if name]
        if missing := [name for name in _PARAMETERS if name not in header]:
            raise InputError(
                f"{path}, line 1: no column {missing[0]}. "
                "Give a tab-separated table of msBayes, with its header."
            )
        names = [
            name for name in header if name.startswith("PRI.") or name.rpartition(".")[0] in wanted
        ]
        if not any(name.rpartition(".")[0] in ALL_STATISTICS for name in names):
            raise InputError(
                f"{path}, line 1: none of the statistics {', '.join(sorted(wanted))}. "
                "Choose among those it has."
            )
        if f"{_OTHERWISE_DEFINED}.1" in names:
            logger.warning(
                "%s: %s is left out, because msBayes computes it with a wrong sign.",
                path,
                _OTHERWISE_DEFINED,
            )
        # Tables that were joined repeat their header, which thus reads as a row with no Ψ.
        conversion = csv.ConvertOptions(
            include_columns=names,
            column_types=dict.fromkeys(names, pa.float64()),
            null_values=["", "NA", *names],
        )
        with csv.open_csv(path, csv.ReadOptions(block_size=2**23), parsing, conversion) as reader:
            count = 0
            for batch in reader:
                rows = batch.filter(batch["PRI.Psi"].is_valid())
                if rows["PRI.E.t"].null_count or batch["PRI.E.t"].null_count != len(batch) - len(
                    rows
                ):
                    raise InputError(f"{path}: a row lacks PRI.Psi or PRI.E.t. Remove it.")
                count += len(rows)
                yield from_layout(
                    {name: rows[name].to_numpy(zero_copy_only=False) for name in names}
                )
        if not count:
            raise InputError(f"{path}: the table has no rows. Check that msBayes finished.")
    except (pa.ArrowInvalid, OSError) as error:
        raise InputError(
            f"{path}: {str(error)[:160]}. Check that the table is whole and tab-separated."
        ) from None


def _pulses(tau: NDArray, count: int) -> tuple[NDArray, NDArray]:
    """The ascending times of `count` pulses and their numbers of pairs, each as [pulse, row]."""
    tau = np.sort(tau, axis=1)
    # Pulses start at the widest steps, so two that drew the same time still count as two.
    steps = np.diff(tau, axis=1, prepend=-np.inf)
    starts = np.sort(np.argsort(-steps, axis=1, kind="stable")[:, :count], axis=1)
    return np.take_along_axis(tau, starts, 1).T, np.diff(starts, axis=1, append=tau.shape[1]).T

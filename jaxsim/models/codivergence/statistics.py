"""The names of the statistics, and their values for observed alignments."""

from collections.abc import Iterable

import jax
import numpy as np

from jaxsim.errors import InputError
from jaxsim.kernels import bitsets, diversity, polymorphism
from jaxsim.models.capacity import bucket
from jaxsim.models.codivergence.data import Alignments, Bases
from jaxsim.models.validation import unknown

ALL_STATISTICS = polymorphism.FROM_COUNTS + polymorphism.FROM_DISTANCES
DEFAULT_STATISTICS = ("pi.b", "pi", "wattTheta", "pi.net", "tajD.denom")

evaluate = jax.jit(polymorphism.statistics, static_argnames="names")
_add = jax.jit(diversity.add)
_summarise = jax.jit(diversity.summarise)


def choose(statistics: str | Iterable[str]) -> tuple[str, ...]:
    """The statistics in table order, from "default", "all", or names in a list or with commas."""
    if isinstance(statistics, str):
        sets = {"default": DEFAULT_STATISTICS, "all": ALL_STATISTICS}
        statistics = sets.get(statistics) or statistics.replace(",", " ").split()
    wanted = list(statistics)
    for name in wanted or [""]:
        if name not in ALL_STATISTICS:
            raise InputError(f"'{name}': {unknown('statistic', name, ALL_STATISTICS)}")
    return tuple(name for name in ALL_STATISTICS if name in wanted)


def numbered(names: Iterable[str], count: int) -> list[str]:
    """Column names: `name.1` to `name.count` for each name in turn."""
    return [f"{name}.{number}" for name in names for number in range(1, count + 1)]


def needs_distances(names: Iterable[str]) -> bool:
    return not set(names).isdisjoint(polymorphism.FROM_DISTANCES)


def room_for(sequences: int) -> int:
    """The kernels' capacity for a sample."""
    return 4 if sequences <= 4 else 32 * bucket(bitsets.words_for(sequences))


def observed_statistics(
    data: Alignments, statistics: str | Iterable[str] = "all"
) -> dict[str, float]:
    """The unsorted statistics under their column names; NaN where undefined."""
    names, samples = choose(statistics), data.model.ordered_samples
    values = np.array(
        [_of_alignment(data.bases[one.pair, one.locus], one.sizes, names) for one in samples]
    )
    return dict(zip(numbered(names, len(samples)), values.T.ravel().tolist(), strict=True))


def _of_alignment(bases: Bases, sizes: tuple[int, int], names: tuple[str, ...]) -> np.ndarray:
    tips = room_for(len(bases))
    variable = bases[:, (bases != bases[0]).any(0)].T
    padding = (
        (0, -len(variable) % diversity.BLOCK),
        (0, 32 * bitsets.words_for(tips) - len(bases)),
    )
    variable = np.pad(variable, padding).astype(np.uint8)
    bits = np.ascontiguousarray(
        np.packbits([variable & 1, variable >> 1], axis=-1, bitorder="little")
    )
    planes = bits.view("<u4").transpose(0, 2, 1)[..., None]
    tally = diversity.Tally.empty(tips, 1, needs_distances(names))
    for start in range(0, len(variable), diversity.BLOCK):
        low, high = planes[:, :, start : start + diversity.BLOCK]
        tally = _add(tally, (tuple(low), tuple(high)), sizes)
    design = polymorphism.Design.of(sizes, bases.shape[1])
    return np.asarray(evaluate(_summarise(tally, sizes), design, names))[0]

"""Observed sequences, with the model that describes them."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from jaxsim.errors import InputError
from jaxsim.models.codivergence.model import Codivergence

BASES = "ACGT"

Bases = NDArray[np.uint8]
"""One row for each sequence, the first population's first; each entry is a place in `BASES`."""


@dataclass(frozen=True, eq=False)
class Alignments:
    """For each (pair, locus) of the model, its alignment without gaps or ambiguous bases."""

    model: Codivergence
    bases: Mapping[tuple[str, str], Bases]

    def __post_init__(self) -> None:
        for sample in self.model.samples:
            bases = self.bases.get((sample.pair, sample.locus))
            shape = (sum(sample.sizes), sample.sites)
            if bases is None or bases.shape != shape or not np.isin(bases, range(4)).all():
                raise InputError(
                    f"pair {sample.pair}, locus {sample.locus}: give {shape[0]} sequences of "
                    f"{shape[1]} sites, with the numbers 0 to 3 for {BASES}."
                )

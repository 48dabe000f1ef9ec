"""Trained summaries in one file: a NumPy archive of arrays and a JSON header, with no pickle."""

import json
import os
import zipfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jaxsim.errors import InputError
from jaxsim.files import atomically

FORMAT = 1


@dataclass(frozen=True, repr=False)
class Summaries:
    """Learned summaries, and the design that they are valid for.

    Attributes:
        header: the simulator's `config`, the network's `settings`, the `seed` and `versions`, and
            which `table` the projections belong to.
        weights: the network's arrays.
        first_stage: whatever the model learned for its features.
        projections: the summaries of that table's rows, which saves simulating them again.
    """

    header: dict[str, Any]
    weights: list[NDArray]
    first_stage: dict[str, NDArray]
    projections: NDArray | None = None
    path: Path | None = field(default=None, compare=False)

    def __repr__(self) -> str:
        return f"<Summaries trained on {self.header['settings']['rows']:,} simulations>"

    def save(self, path: str | os.PathLike) -> None:
        arrays: dict[str, Any] = {f"weights/{k}": each for k, each in enumerate(self.weights)}
        arrays |= {f"first_stage/{name}": each for name, each in self.first_stage.items()}
        arrays |= {} if self.projections is None else {"projections": self.projections}
        with atomically(Path(path)) as draft, draft.open("wb") as file:
            np.savez(file, header=json.dumps({**self.header, "format": FORMAT}), **arrays)

    @classmethod
    def load(cls, path: str | os.PathLike) -> "Summaries":
        try:
            with (
                Path(path).open("rb") as raw,
                np.lib.npyio.NpzFile(raw, allow_pickle=False) as file,
            ):
                arrays = dict(file)
            header = json.loads(str(arrays.pop("header")))
            version = header["format"]
        except (OSError, ValueError, KeyError, zipfile.BadZipFile) as error:
            raise InputError(
                f"{path}: not a whole file of trained summaries. Give learned, linear, raw, or a"
                " file that `jaxsim train` made."
            ) from error
        if version > FORMAT:
            raise InputError(f"{path}: summaries of format {version}. Upgrade jaxsim to read them.")
        weights = [each for name, each in arrays.items() if name.startswith("weights/")]
        stage = {
            name.split("/", 1)[1]: each
            for name, each in arrays.items()
            if name.startswith("first_stage/")
        }
        return cls(header, weights, stage, arrays.get("projections"), Path(path))

"""The designs that msBayes simulated, and its columns in a form that compares with ours.

To write the digests from a folder of msBayes's tables, run from the repository's root:

    PYTHONPATH=tests:benchmarks python tests/codivergence/msbayes_designs.py FOLDER
"""

import sys
import tomllib
from pathlib import Path

import digests
import numpy as np
import pandas as pd
from designs import EXAMPLES

from jaxsim.formats import msbayes_table
from jaxsim.models.codivergence.model import Codivergence, DirichletProcess

PROCESS = DirichletProcess(shape=2, scale=2, psi_only=True)
WASPS = {
    "wasps18": {},
    "wasps18_beta0.05": {"buffer": 0.05},
    "wasps18_dpp": {"pulses": PROCESS},
    "wasps18_dpp_beta0.1": {"pulses": PROCESS, "buffer": 0.1},
}
SMALL = [
    "fixed_history",
    "three_pairs",
    "tiny_samples",
    "migration",
    "multilocus",
    "saturated",
    "recombination",
]
NAMES = [*SMALL, *WASPS, "butterflies116"]


def design(name):
    folder = Path(__file__).parent / "designs" if name in SMALL else EXAMPLES / "codivergence"
    path = folder / f"{'wasps18' if name in WASPS else name}.toml"
    return Codivergence.model_validate(tomllib.loads(path.read_text("utf-8")) | WASPS.get(name, {}))


def undefined_in_msbayes(sample):
    """The statistics to which it gives 0 or NaN by whether any site varies."""
    names = ["tajD"] if sum(sample.sizes) <= 3 else []
    for side, size in enumerate(sample.sizes, 1):
        if size == 1:
            names += [
                "pi.w",
                "pi.net",
                f"pi.wPop{side}",
                f"wattTheta.Pop{side}",
                f"tajD.denomPop{side}",
            ]
    return names


def comparable(model, table):
    """The columns of a table in msBayes's layout that mean the same in both programs."""
    columns = msbayes_table.from_layout(table)
    for number, sample in enumerate(model.ordered_samples, 1):
        for name in undefined_in_msbayes(sample):
            columns.pop(f"{name}.{number}", None)
    return columns


def pulse_columns(times, sizes):
    """Summaries of each row's ascending pulse times and of the pairs in each pulse."""
    rows = [
        (len(t), t[0], t[-1], np.diff(t, prepend=-1).min(), max(n), min(n), n[0], n[-1])
        for t, n in zip(times, sizes, strict=True)
    ]
    names = [
        "psi",
        "youngest",
        "oldest",
        "closest",
        "largest",
        "smallest",
        "in_youngest",
        "in_oldest",
    ]
    return dict(zip(names, np.transpose(rows), strict=True))


def write_digests(folder):
    for name in NAMES:
        table = pd.read_csv(folder / f"{name}.tsv.gz", sep="\t")
        digests.save(f"msbayes-{name}", comparable(design(name), dict(table)))
    for name in WASPS:
        table = pd.read_csv(folder / f"{name}.pulses.tsv.gz", sep="\t", dtype=str)
        times, sizes = (
            [np.array(row.split(","), float) for row in table[key]] for key in ("tau", "pairs")
        )
        columns = {
            key: digests.five_digits(values) for key, values in pulse_columns(times, sizes).items()
        }
        digests.save(f"msbayes-{name}-pulses", columns)


if __name__ == "__main__":
    write_digests(Path(sys.argv[1]))

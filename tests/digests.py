"""Two-sample tests against the peers' tables, from small digests of them.

A digest holds, for each column, some of its quantiles and the exact number of rows at or below
each. The Kolmogorov-Smirnov distance taken at those points is at most the full one, so the test
is valid, a little conservatively, for discrete columns too.
"""

import gzip
import json
from pathlib import Path

import numpy as np
from scipy import stats

FOLDER = Path(__file__).parent / "data" / "digests"


def digest(columns, points=24):
    result = {}
    for name, values in columns.items():
        values = np.sort(np.nan_to_num(np.asarray(values, float), nan=-1e30))
        levels = np.linspace(0, 1, points + 2)[1:-1]
        cuts = np.unique(np.quantile(values, levels, method="inverted_cdf"))
        result[name] = {
            "rows": len(values),
            "cuts": cuts.tolist(),
            "below": np.searchsorted(values, cuts, side="left").tolist(),
            "up_to": np.searchsorted(values, cuts, side="right").tolist(),
        }
    return result


def save(name, columns, points=24):
    path = FOLDER / f"{name}.json.gz"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(json.dumps(digest(columns, points)).encode(), mtime=0))


def load(name):
    return json.loads(gzip.decompress((FOLDER / f"{name}.json.gz").read_bytes()))


def five_digits(values):
    """Values as the peers' tables print them."""
    return np.array([float(f"{value:.5g}") for value in np.asarray(values, float)])


def p_values(theirs, columns):
    """For each column of the digest `theirs`, the p-value of one distribution behind both."""
    result = {}
    for name, column in theirs.items():
        ours = np.sort(np.nan_to_num(five_digits(columns[name]), nan=-1e30))
        gaps = [
            np.searchsorted(ours, column["cuts"], side=side) / len(ours)
            - np.array(column[counts]) / column["rows"]
            for side, counts in (("left", "below"), ("right", "up_to"))
        ]
        size = round(len(ours) * column["rows"] / (len(ours) + column["rows"]))
        result[name] = stats.kstwobign.sf(np.abs(gaps).max() * np.sqrt(size))
    return result

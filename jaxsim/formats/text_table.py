"""Delimited text, written a batch at a time."""

import csv
import io
from collections.abc import Iterable, Mapping
from pathlib import Path

import pyarrow as pa
import pyarrow.csv
from numpy.typing import ArrayLike

from jaxsim.files import atomically


def write_numbers(
    path: Path, batches: Iterable[Mapping[str, ArrayLike]], delimiter: str = "\t"
) -> int:
    """Write columns of numbers, with NA for undefined ones, gzipped if the name ends in `.gz`."""
    options = pyarrow.csv.WriteOptions(
        include_header=False, delimiter=delimiter, quoting_style="none"
    )
    rows = None
    with atomically(path) as draft, pa.output_stream(draft) as file:
        for batch in batches:
            if rows is None:
                file.write(delimited([list(batch)], delimiter).encode())
            texts = [
                pa.array(column, from_pandas=True).cast(pa.string()).fill_null("NA")
                for column in batch.values()
            ]
            pyarrow.csv.write_csv(pa.table(texts, list(batch)), file, options)
            rows = (rows or 0) + len(texts[0])
    return rows or 0


def delimited(rows: Iterable[Iterable[object]], delimiter: str = ",") -> str:
    """Rows as CSV. A name that a spreadsheet would run as a formula gets a leading apostrophe."""
    text = io.StringIO()
    guarded = (
        [
            f"'{cell}" if isinstance(cell, str) and cell[:1] in tuple("=+-@") else cell
            for cell in row
        ]
        for row in rows
    )
    csv.writer(text, delimiter=delimiter, lineterminator="\n").writerows(guarded)
    return text.getvalue()

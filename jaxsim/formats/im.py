"""IM files, one for each taxon pair, and lists of them."""

import itertools
import re
from collections import deque
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from jaxsim.errors import InputError
from jaxsim.formats.alignments import NOT_DNA, Record, letters, to_bases
from jaxsim.formats.text import locate, read_text
from jaxsim.models.codivergence.data import Alignments, Bases
from jaxsim.models.codivergence.model import Codivergence, Sample
from jaxsim.models.codivergence.statistics import observed_statistics
from jaxsim.models.priors import Uniform
from jaxsim.models.validation import InvalidSetting

_LOCUS = re.compile(
    r"^[ \t]*(\S+)[ \t]+(\d+)[ \t]+(\d+)[ \t]+(\d+)[ \t]+([A-Za-z]\S*)(?:[ \t]+(\S+))?", re.M
)
_COUNT_THEN_LOCUS = re.compile(r"^[ \t]*\d+[ \t]*\n\s*" + _LOCUS.pattern[1:], re.M)
_NAME_WIDTH = 10
_MITOCHONDRIAL_RATE = 20.0
"""The rate scaler of loci whose inheritance scalar is 0.25."""

Lines = deque[tuple[int, str]]


def is_im(text: str) -> bool:
    """Whether the text is an IM file."""
    return bool(_COUNT_THEN_LOCUS.search(text, 0, 10_000))


def is_im_list(text: str) -> bool:
    """Whether the text is a list of `.im` files."""
    entries = _entries(text)
    return bool(entries) and all(entry.lower().endswith((".im", ".im.gz")) for _, entry in entries)


def read_im(paths: Sequence[Path]) -> Alignments:
    """The pairs of IM files or lists of them, with the model that msBayes would make for them."""
    samples, bases, files = [], {}, dict[str, Path]()
    for path in itertools.chain.from_iterable(map(_listed, paths)):
        pair = Path(path.name.removesuffix(".gz")).stem
        if pair in files:
            raise InputError(
                f"{path}: pair {pair} is also in {files[pair]}. "
                "Give each pair one file, under its own name."
            )
        files[pair] = path
        for sample, alignment in _read_pair(path, pair):
            # Rounding to three decimals must not take more than T has.
            shares = np.bincount(alignment.ravel(), minlength=4)[:3] / alignment.size
            rounded = shares.round(3)
            frequencies = (rounded if 0 < rounded.sum() < 1 else shares).tolist()
            rate = _MITOCHONDRIAL_RATE if sample.ploidy == 0.25 else 1.0
            samples.append(sample.replace(frequencies=frequencies, rate=rate))
            bases[pair, sample.locus] = alignment
    data = Alignments(Codivergence(samples=tuple(samples)), bases)
    return Alignments(data.model.replace(theta=_theta_prior(data)), bases)


def _theta_prior(data: Alignments) -> Uniform:
    """Bounds around the diversity within populations; the default where there is none."""
    scalers = np.tile([one.ploidy * one.rate for one in data.model.ordered_samples], 2)
    pi = np.array(list(observed_statistics(data, "pi.wPop1,pi.wPop2").values())) / scalers
    pi = pi[~np.isnan(pi)]
    if not pi.any():
        assert isinstance(data.model.theta, Uniform)
        return data.model.theta
    return Uniform(
        low=float(f"{max(1e-4 * pi.min(), 4e-11):.4g}"), high=float(f"{4 * pi.max():.5g}")
    )


def _entries(text: str) -> list[tuple[int, str]]:
    lines = [(number, line.strip().strip('"')) for number, line in enumerate(text.split("\n"), 1)]
    return [(number, line) for number, line in lines if line and not line.startswith("#")]


def _listed(path: Path) -> list[Path]:
    text = read_text(path)
    if not is_im_list(text):
        return [path]
    files = []
    for number, entry in _entries(text):
        if not (found := locate(entry, path)):
            raise InputError(
                f"{path}, line {number}: {entry} is neither beside the list nor in the working "
                "directory. Correct the path."
            )
        files.append(found)
    return files


def _read_pair(path: Path, pair: str) -> list[tuple[Sample, Bases]]:
    text = read_text(path)
    # The title, comments and population names before the number of loci mean nothing here.
    header = _COUNT_THEN_LOCUS.search(text)
    if header is None:
        raise InputError(
            f"{path}: not an IM file of two populations. "
            "It needs a line with the number of loci, and then one like 'COI 10 6 614 I 0.25'."
        )
    first = text.count("\n", 0, header.start()) + 1
    lines = deque(entry for entry in _entries(text) if entry[0] >= first)
    stated = int(lines.popleft()[1])
    loci: dict[str, tuple[Sample, Bases]] = {}
    while lines:
        number = lines[0][0]
        sample, alignment = _read_locus(lines, path, pair)
        if sample.locus in loci:
            raise InputError(
                f"{path}, line {number}: locus {sample.locus} comes twice. Rename one."
            )
        loci[sample.locus] = sample, alignment
    if len(loci) != stated:
        raise InputError(
            f"{path}, line {first}: {stated} loci are stated, but there are {len(loci)}. "
            "Correct the number."
        )
    return list(loci.values())


def _read_locus(lines: Lines, path: Path, pair: str) -> tuple[Sample, Bases]:
    number, line = lines.popleft()
    place = f"{path}, line {number}"
    fields = _LOCUS.match(line)
    if fields is None:
        raise InputError(
            f"{place}: expected a locus, like 'COI 10 6 614 I 0.25', or the end of the file. "
            "Check the sample sizes above."
        )
    name, n1, n2, length, _, ploidy = fields.groups("1")
    try:
        sample = Sample(
            pair=pair, locus=name, sizes=(int(n1), int(n2)), sites=int(length), ploidy=ploidy
        )
    except InvalidSetting as error:
        raise InputError(f"{place}: {error}") from None
    records: list[Record] = []
    while len(records) < sum(sample.sizes):
        if not lines or _LOCUS.match(lines[0][1]):
            raise InputError(
                f"{place}: the sample sizes are {n1} + {n2}, but {len(records)} sequences follow. "
                "Correct the sizes."
            )
        records.append(_read_sequence(lines, path, int(length)))
    alignment = to_bases(records, path)
    return sample.replace(sites=alignment.shape[1]), alignment


def _read_sequence(lines: Lines, path: Path, length: int) -> Record:
    """A name ends at the first blank or after ten characters, whichever leaves `length` sites."""
    number, line = lines.popleft()
    blank = len(line.split()[0])
    widths = [blank, _NAME_WIDTH] if blank < len(line) else [_NAME_WIDTH, blank]
    plain = [width for width in widths if not NOT_DNA.search(line[width:])]
    for width in plain:
        sequence, used = letters(line[width:], path, number), 0
        while len(sequence) < length and used < len(lines) and not NOT_DNA.search(lines[used][1]):
            sequence += letters(lines[used][1], path, lines[used][0])
            used += 1
        if len(sequence) == length:
            for _ in range(used):
                lines.popleft()
            return Record(number, line[:width].strip(), sequence)
    found = len(letters(line[widths[0] :], path, number))
    raise InputError(
        f"{path}, line {number}: this sequence has {found} sites, but its locus states {length}. "
        "Align the sequences or correct the "
        "length, and put a blank after each name."
    )

"""Which species each tip belongs to, and names that may be misspelt."""

import collections
import difflib
import logging
import re
import unicodedata
from collections.abc import Mapping, Sequence
from pathlib import Path

from jaxsim.errors import InputError
from jaxsim.formats.text import read_text
from jaxsim.models.validation import unknown

logger = logging.getLogger(__name__)


def read_mapping(path: Path, tips: Sequence[str]) -> dict[str, str]:
    """Individuals' species, from lines `species:a,b`, `species 2 a b` or `individual species`."""
    mapping: dict[str, str] = {}
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        place = f"{path}, line {number}"
        species, members = _mapping_line(line.strip(), tips, place)
        for member in members:
            if mapping.setdefault(member, species) != species:
                raise InputError(f"{place}: '{member}' is also in '{mapping[member]}'. Keep one.")
    return mapping


def _mapping_line(line: str, tips: Sequence[str], place: str) -> tuple[str, list[str]]:
    def fields(text: str, separators: str) -> list[str]:
        return [name for part in re.split(separators, text) if (name := part.strip(" \t'\""))]

    if ":" in line:
        species, members = line.split(":", 1)
        listed = fields(members, "[,;\t]")
        return species.strip(), [
            w for name in listed for w in ([name] if name in tips else name.split())
        ]
    words = fields(line, "[,;\t]")
    words = words if len(words) == 2 and words[0] in tips else fields(line, r"[,;\s]")
    if len(words) == 2:
        return words[1], words[:1]
    if len(words) > 2 and words[1] == str(len(words) - 2):
        return words[0], words[2:]
    raise InputError(
        f"{place}: expected 'species:a,b', 'species 2 a b' (with the right count) or"
        " 'individual species'."
    )


def assign(tips: Sequence[str], mapping: Mapping[str, str], source: object) -> tuple[str, ...]:
    """The species of each tip. The mapping must list them all."""
    for tip in tips:
        if tip not in mapping:
            spare = [name for name in mapping if name not in tips] or list(mapping)[:8]
            raise InputError(
                f"{source}: the trees' '{tip}' is an {unknown('individual', tip, spare)}"
            )
    if unused := sorted(set(mapping) - set(tips)):
        logger.warning("%s lists individuals that are in no tree: %s.", source, ", ".join(unused))
    return tuple(mapping[tip] for tip in tips)


def point_out_lookalikes(trees: Sequence[Sequence[str]]) -> None:
    """Warn of similar names that never share a tree."""
    homes: dict[str, int] = collections.defaultdict(int)
    for number, tips in enumerate(dict.fromkeys(map(frozenset, trees))):
        for name in tips:
            homes[name] |= 1 << number
    plain = {
        name: re.sub(r"[\W_]", "", unicodedata.normalize("NFKD", name).casefold()) for name in homes
    }
    names = sorted(homes)
    for index, name in enumerate(names):
        for other in (other for other in names[:index] if not homes[name] & homes[other]):
            if difflib.SequenceMatcher(None, plain[name], plain[other]).ratio() >= 0.75:
                logger.warning(
                    "'%s' and '%s' never share a tree and look like one taxon spelt twice. They"
                    " count as two; if they are one, give them one name.",
                    other,
                    name,
                )

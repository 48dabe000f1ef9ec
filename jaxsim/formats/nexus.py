"""The statements and blocks of NEXUS and Newick text, each with its line number."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from jaxsim.errors import InputError

# A quote opens a name only at the start of a word, so O'Brien needs none.
_QUOTED = r"(?<![^\s(),:;=\]])'(?:[^']|'')*'"
_OUTSIDE = re.compile(rf"{_QUOTED}|[\[;]")
_BRACKET = re.compile(r"[\[\]]")
_WORD = re.compile(rf"{_QUOTED}|[^\s,=]+|[,=]")


@dataclass(frozen=True)
class Statement:
    """Text up to a semicolon. In `bare`, blanks stand in for the comments of `raw`."""

    raw: str
    bare: str
    line: int
    closed: bool

    @property
    def words(self) -> list[str]:
        """Unquoted words, with commas and equals signs as words of their own."""
        found = _WORD.findall(self.bare)
        return [
            w[1:-1].replace("''", "'") if len(w) > 1 and w[0] == w[-1] == "'" else w for w in found
        ]

    @property
    def keyword(self) -> str:
        return self.bare.split(maxsplit=1)[0].lower()

    def after_equals(self) -> "Statement":
        start = next((m.end() for m in _WORD.finditer(self.bare) if m[0] == "="), len(self.bare))
        return Statement(self.raw[start:], self.bare[start:], self.line, self.closed)


@dataclass
class Block:
    name: str
    line: int
    statements: list[Statement] = field(default_factory=list)
    text: str = ""


def is_nexus(text: str) -> bool:
    return (
        re.search(r"^\s*(#nexus|begin\s+\w+\s*;)", text, re.IGNORECASE | re.MULTILINE) is not None
    )


def statements(text: str, source: object) -> Iterator[Statement]:
    """Every statement that is not blank; the last may lack its semicolon. Comments nest."""
    start = position = 0
    line = 1
    parts: list[str] = []
    while start < len(text):
        mark = _OUTSIDE.search(text, position)
        end = mark.start() if mark else len(text)
        parts.append(text[position:end])
        position = mark.end() if mark else end
        if mark and mark[0] == "[":
            position = _comment_end(text, end, source)
            parts.append(re.sub(r"[^\n]", " ", text[end:position]))
        elif mark and mark[0] != ";":
            parts.append(mark[0])
        else:
            bare = "".join(parts)
            if bare.strip():
                first = line + bare.count("\n", 0, len(bare) - len(bare.lstrip()))
                yield Statement(text[start:end], bare, first, mark is not None)
            start, line, parts = position, line + bare.count("\n"), []


def _comment_end(text: str, start: int, source: object) -> int:
    depth = 0
    for bracket in _BRACKET.finditer(text, start):
        depth += 1 if bracket[0] == "[" else -1
        if not depth:
            return bracket.end()
    line = text.count("\n", 0, start) + 1
    raise InputError(f"{source}, line {line}: a comment opens with '[' and never closes. Add ']'.")


def blocks(text: str, source: object) -> list[Block]:
    """The blocks of a NEXUS file, with their names in lower case."""
    found: list[Block] = []
    block = None
    for statement in statements(re.sub(r"(?i)#nexus", "", text, count=1), source):
        if statement.keyword == "begin":
            if block is not None:
                break
            block = Block(" ".join(statement.words[1:]).lower(), statement.line)
            found.append(block)
        elif block is None:
            raise InputError(
                f"{source}, line {statement.line}: '{statement.words[0][:30]}' is outside any"
                " block. Put it between 'begin NAME;' and 'end;', or in [brackets]."
            )
        block.text += statement.raw + ";"
        if statement.bare.strip().lower() in ("end", "endblock"):
            block = None
        elif statement.keyword != "begin":
            block.statements.append(statement)
    if block is not None:
        raise InputError(
            f"{source}, line {block.line}: the '{block.name}' block has no 'end;'. If the file is"
            " cut off, copy it again; otherwise add 'end;', or a missing ';' before it."
        )
    return found

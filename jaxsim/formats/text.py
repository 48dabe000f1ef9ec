"""A user's file as text."""

import gzip
import zlib
from pathlib import Path

from jaxsim.errors import InputError


def read_text(path: Path) -> str:
    """The UTF-8 text of a file, unzipped if it is named `.gz`, with plain line ends."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as file:
            return file.read()
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text. Save it as plain text in UTF-8.") from error
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path}: a damaged or cut-off gzip file. Copy it again.") from error
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path.") from error


def locate(name: str, beside: Path | None) -> Path | None:
    """A file that another names, on any system: beside that one, or in the working directory."""
    path = Path(name.replace("\\", "/")).expanduser()
    places = [path] if beside is None else [beside.parent / path, path]
    return next((place for place in places if place.is_file()), None)

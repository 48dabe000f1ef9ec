"""Writing files so that a reader never sees half of one, and no result is lost unasked."""

import contextlib
import secrets
from collections.abc import Iterator
from pathlib import Path

from jaxsim.errors import InputError


@contextlib.contextmanager
def atomically(path: Path) -> Iterator[Path]:
    """Gives a hidden path to write to, which replaces `path` if all goes well."""
    draft = path.with_name(f".{secrets.token_hex(4)}.{path.name}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield draft
        draft.replace(path)
    except OSError as error:
        raise InputError(
            f"{path}: could not be written ({error.strerror or error}). Free some space or choose"
            " another place, and run the command again."
        ) from error
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def claim(path: Path, overwrite: bool) -> None:
    """Make sure, before a long run, that a file may and can be written."""
    if path.is_dir():
        raise InputError(f"{path}: is a folder. Give the name of a file.")
    if path.exists() and not overwrite:
        raise InputError(f"{path}: already exists. Choose another name, or add --overwrite.")
    probe = path.with_name(f".{secrets.token_hex(4)}.probe")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        probe.touch()
        probe.unlink()
    except OSError as error:
        raise InputError(
            f"{path}: cannot be written ({error.strerror}). Choose another place."
        ) from error

"""The base of every model, and validation errors that a user can act on."""

import difflib
from collections.abc import Iterable
from typing import Any

import pydantic
from pydantic_core import ErrorDetails

from jaxsim.errors import InputError


class InvalidSetting(InputError):
    """A model's setting is wrong. Readers use `key` to add the file and the line."""

    def __init__(self, key: str, problem: str) -> None:
        super().__init__(f"{key}: {problem}" if key else problem)
        self.key = key
        self.problem = problem


class Validated(pydantic.BaseModel):
    """Frozen settings. Building them raises one `InvalidSetting`, for the first fault."""

    model_config = pydantic.ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def __init__(self, **settings: Any) -> None:
        for key in settings.keys() - type(self).model_fields.keys():
            raise InvalidSetting(key, unknown("setting", key, type(self).model_fields))
        try:
            super().__init__(**settings)
        except pydantic.ValidationError as error:
            raise _explain(error.errors()[0]) from None

    def replace(self, **changes: Any) -> Any:
        """A copy with some settings changed, validated again."""
        return type(self)(**{**dict(self), **changes})


def unknown(kind: str, name: str, choices: Iterable[str]) -> str:
    """The complaint about a name that is not among `choices`."""
    choices = list(choices)
    for guess in difflib.get_close_matches(name, choices, n=1):
        return f"unknown {kind}. Did you mean '{guess}'?"
    return f"unknown {kind}. Choose from: {', '.join(choices)}."


def _explain(fault: ErrorDetails) -> InvalidSetting:
    # Positions count from 1; the branches of a union are tagged "<...>" and left out.
    path = [str(part + 1 if isinstance(part, int) else part) for part in fault["loc"]]
    path = [part for part in path if not part.startswith("<")]
    cause = fault.get("ctx", {}).get("error")
    if isinstance(cause, InvalidSetting):
        return InvalidSetting(".".join(filter(None, [*path, cause.key])), cause.problem)
    if cause is not None:
        return InvalidSetting(".".join(path), str(cause))
    if fault["type"] == "missing":
        return InvalidSetting(".".join(path), "this setting is required.")
    problem = fault["msg"].removeprefix("Input ")
    return InvalidSetting(".".join(path), f"{problem}, not {fault['input']!r}.")

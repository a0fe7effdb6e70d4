"""Arguments that several functions of the API take, read as the command line reads them."""

import os
from collections.abc import Iterable
from numbers import Integral
from pathlib import Path
from typing import Any, Literal

from pllbench.errors import InputError

Folder = str | os.PathLike[str] | None


def folder(given: Folder, kind: Literal["data", "runs"]) -> Path:
    path = Path(given or os.environ.get(f"PLLBENCH_{kind.upper()}_DIR") or kind).expanduser()
    if path.is_file():
        raise InputError(f"{kind}_dir is the file {path}. Give a folder.")
    return path


def several(given: object) -> tuple[Any, ...]:
    """Return the values as a tuple, with a single value as a tuple of one."""
    if given is None:
        return ()
    return tuple(given) if isinstance(given, Iterable) and not isinstance(given, str) else (given,)


def texts(given: object, name: str) -> tuple[str, ...]:
    for value in (values := several(given)):
        if not isinstance(value, str):
            raise InputError(f"{name} takes text, and got a value of type {type(value).__name__}. Name it in a string.")
    return values


def whole_number(given: object, name: str, least: int) -> int:
    if not isinstance(given, Integral) or int(given) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, and is {given!r}.")
    return int(given)

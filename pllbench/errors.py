"""The errors that reach a user as a message instead of a traceback."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

# In the reason of a refusal that depends on the machine, which the next `run` tries again.
MACHINE_LIMIT = "the limit here is"


class InputError(Exception):
    """Bad usage or bad input. The message names the cause and the fix; the command exits 2."""


def newer_format_error(path: Path | str) -> InputError:
    return InputError(f"{path} was written by a newer pllbench. Upgrade pllbench to read it.")


@contextmanager
def within(where: str) -> Iterator[None]:
    """Put the place of the fault, such as a file or a flag, before any `InputError` of the block."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{where}: {error}") from None

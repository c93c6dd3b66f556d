"""The two ways in which a job ends early."""

import re
from collections.abc import Iterator
from contextlib import contextmanager


class PlaqueError(Exception):
    """Bad input. The message is for the user: it names the file, the cause and the remedy."""


class ReadOnly(PlaqueError):
    """The user may not write there."""


class Cancelled(Exception):
    """The user stopped the job."""


@contextmanager
def about(name: str) -> Iterator[None]:
    """Say which case or file an error concerns, unless its message does."""
    try:
        yield
    except PlaqueError as error:
        if not re.search(rf"(^|[\\/]){re.escape(name)}\b", str(error)):
            error.args = (f"{name}: {error}",)
        raise


def explain(error: OSError | MemoryError) -> str:
    """What the system has refused, in the user's words."""
    if isinstance(error, MemoryError):
        return "There is not enough free memory. Close other programs, or crop the images."
    if isinstance(error, PermissionError) and error.filename:
        return f"You may not read {error.filename}. Ask its owner for access."
    name = error.filename or "a file"
    return f"Cannot use {name}: {error.strerror or error}. Check the name and the drive."

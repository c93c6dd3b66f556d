"""The two ways in which a job ends early."""

import re
from collections.abc import Iterator
from contextlib import contextmanager


class PlaqueError(Exception):
    """Bad input. The message is for the user: it names the file, the cause and the remedy."""


class Cancelled(Exception):
    """The user stopped the job."""


@contextmanager
def about(name: str) -> Iterator[None]:
    """Say which case or file an error concerns, unless its message does."""
    try:
        yield
    except PlaqueError as error:
        if not re.search(rf"[\\/]{re.escape(name)}\b", str(error)):
            error.args = (f"{name}: {error}",)
        raise

"""Writes that leave either the old file or the whole new one, and file fingerprints."""

import errno
import hashlib
import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeAlias
from uuid import uuid4

from napari_plaque.core.errors import PlaqueError, ReadOnly

PathLike: TypeAlias = str | os.PathLike[str]
MAX_JSON_MB = 20


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Put a full disk or a read-only folder into the user's words."""
    try:
        yield
    except OSError as error:
        raise _refusal(path, error) from error


def _refusal(path: Path, error: OSError) -> PlaqueError:
    start = f"Cannot write {path}:"
    if isinstance(error, FileExistsError | NotADirectoryError):
        for blocker in filter(os.path.isfile, (path, *path.parents)):
            return PlaqueError(f"{start} {blocker} is a file, not a folder. Choose another name.")
    if isinstance(error, IsADirectoryError):
        return PlaqueError(f"{start} it is a folder. Give the name of a file.")
    if isinstance(error, PermissionError) or error.errno == errno.EROFS:
        return ReadOnly(
            f"{start} it is read-only, or open in another program. "
            "Close it there, or choose a folder that you may write to."
        )
    return PlaqueError(
        f"{start} {error.strerror or error}. Free some space, or choose another folder."
    )


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Yield a hidden path with the same suffixes; it replaces `path` once it is whole on disk."""
    draft = path.with_name(f".{uuid4().hex[:8]}.{path.name}")
    try:
        with writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            yield draft
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
            draft.replace(path)
    finally:
        with suppress(OSError):
            draft.unlink()


def write_text(path: Path, text: str) -> None:
    with atomic_write(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="")


def read_json(path: Path) -> Any:
    """One of our own small files. Whatever we cannot have written is a ValueError."""
    if path.stat().st_size > MAX_JSON_MB * 10**6:
        raise ValueError("too large")
    try:
        return json.loads(path.read_bytes())
    except RecursionError as error:
        raise ValueError("nested too deeply") from error


def comparable_name(name: str) -> str:
    """The same for names that differ only in case or in leading zeros.

    >>> comparable_name("Seg07_100.tif")
    'seg7_100.tif'
    """
    return re.sub(r"(?<!\d)0+(?=\d)", "", name.lower())


def digest_files(paths: Iterable[Path]) -> str:
    """SHA-256 of the files' bytes, one after another."""
    digest = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest()

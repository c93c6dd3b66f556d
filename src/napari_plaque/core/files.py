"""Writes that leave either the old file or the whole new one, and file fingerprints."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from napari_plaque.core.errors import PlaqueError


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Put a full disk or a read-only folder into the user's words."""
    try:
        yield
    except OSError as error:
        raise PlaqueError(
            f"Cannot write {path}: {error.strerror or error}. "
            "Free some space, or choose a folder that you may write to."
        ) from error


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


def digest_files(paths: Iterable[Path]) -> str:
    """SHA-256 of the files' bytes, one after another."""
    digest = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest()

"""The files of an export. One inside a zip file has a path like export.zip/SE1/IM1."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO
from zipfile import BadZipFile, ZipFile, ZipInfo


class FileOpener:
    """Keeps the last zip file open, since reading its index takes longer than a slice."""

    def __init__(self) -> None:
        self._archive: ZipFile | None = None
        self._members: dict[Path, ZipInfo] = {}

    def open(self, path: Path) -> IO[bytes]:
        if path not in self._members:
            if (archive := on_disk(path)) == path:
                return path.open("rb")
            self.list_members(archive)
        if self._archive is None or path not in self._members:
            raise BadZipFile
        return self._archive.open(self._members[path])

    def list_members(self, archive: Path) -> list[Path]:
        self.close()
        self._archive = ZipFile(archive)
        self._members = {
            archive / member.filename.lstrip("/"): member
            for member in self._archive.infolist()
            if not member.is_dir() and not Path(member.filename).name.startswith(".")
        }
        return sorted(self._members)

    def close(self) -> None:
        if self._archive:
            self._archive.close()
        self._archive, self._members = None, {}


def on_disk(path: Path) -> Path:
    """The zip file that holds it, or else the path itself."""
    holders = path.parents if ".zip" in str(path).lower() else ()
    return next((each for each in holders if _is_zip(each) and each.is_file()), path)


def walk_files(source: Path, opener: FileOpener) -> Iterator[Path]:
    """The file itself, or every file below the folder. Hidden ones are skipped."""
    for path in [source] if source.is_file() else _below(source):
        try:
            yield from opener.list_members(path) if _is_zip(path) else [path]
        except (BadZipFile, OSError, ValueError, NotImplementedError):
            # It stands for the files that cannot be listed, and fails as they would.
            yield path / "?"


def _is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip"


def _below(source: Path) -> Iterator[Path]:
    folders, seen = [source], set()
    while folders:
        folder = folders.pop()
        # Linked folders are followed, but once only. Disks have system folders that none may read.
        with suppress(OSError):
            if (real := folder.resolve()) in seen:
                continue
            seen.add(real)
            with os.scandir(folder) as entries:
                shown = sorted((e for e in entries if e.name[0] != "."), key=lambda e: e.name)
            folders += [folder / e.name for e in reversed(shown) if e.is_dir()]
            yield from (folder / entry.name for entry in shown if entry.is_file())

"""Find the DICOM images in a folder as a scanner or an archive exported it."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from napari_plaque.core.progress import Progress
from napari_plaque.io.dicom.header import PREAMBLE_BYTES, Header, read_header


def walk_files(source: Path) -> Iterator[Path]:
    """The file itself, or every file below the folder. Hidden ones are skipped."""
    if source.is_file():
        yield source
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


def read_headers(source: Path, progress: Progress) -> list[Header]:
    """A header for every image, whole or damaged. A file that cannot be read counts as damaged."""
    paths = []
    for path in walk_files(source):
        progress.report(0, "Looking for DICOM files")
        paths.append(path)
    headers, empty = [], []
    for index, path in enumerate(paths):
        progress.report(index / len(paths), "Reading DICOM headers")
        try:
            header = read_header(path)
            if header is None and path.stat().st_size < PREAMBLE_BYTES:
                empty.append(path)
        except OSError:
            header = Header(path)
        if header is not None:
            headers.append(header)
    # A failed copy leaves an all but empty file, which only its name tells from junk.
    image_names = {_without_numbers(header.path) for header in headers} if empty else set()
    return headers + [Header(path) for path in empty if _without_numbers(path) in image_names]


def _without_numbers(path: Path) -> Path:
    return path.with_name(re.sub(r"\d+", "0", path.name))

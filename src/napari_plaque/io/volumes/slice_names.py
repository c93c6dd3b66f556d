"""Which files of a folder are the slices of a stack, and in which order."""

import math
import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path

from napari_plaque.io.suffixes import BITMAP_SUFFIXES, TIFF_SUFFIXES, suffix_of

FEWEST_SLICES = 3

_SLICE_SUFFIXES = (*BITMAP_SUFFIXES, *TIFF_SUFFIXES)
_PREVIEW = re.compile(r"_(pp|spr|arc|prev|preview)[_\d]*\.")


@dataclass(frozen=True)
class SliceRun:
    """Files whose names differ in one number, in its order. `name` has # in its place."""

    name: str
    numbers: list[int]
    files: list[Path]

    @cached_property
    def step(self) -> int:
        return math.gcd(*(later - number for number, later in pairwise(self.numbers)))

    @property
    def problem(self) -> str | None:
        for (number, later), file in zip(pairwise(self.numbers), self.files, strict=False):
            if later == number:
                return f"Two slices have number {number}; one is {file.name}. Remove the wrong one."
            if later - number > self.step:
                return (
                    f"Slice {number + self.step} is missing after {file.name}; "
                    f"the next is {later}. Copy the folder again."
                )
        return None


def find_runs(folder: Path) -> list[SliceRun]:
    """Every run of numbered pictures, projections included."""
    similar = defaultdict(list)
    for file in visible_files(folder):
        name = file.name.lower()
        if suffix_of(file) in _SLICE_SUFFIXES and not _PREVIEW.search(name):
            parts = re.split(r"(\d+)", name)
            similar[tuple(parts[::2])].append((parts, file))
    runs = [run for files in similar.values() for run in _split_runs(files)]
    return [run for run in runs if len(run.files) >= FEWEST_SLICES]


def is_stack_folder(path: Path) -> bool:
    """Whether this folder holds numbered pictures, other than as previews of DICOM files."""
    if not path.is_dir() or not find_runs(path):
        return False
    others = [
        file
        for file in visible_files(path)
        if file.suffix.lower() not in (*_SLICE_SUFFIXES, ".log") and file.is_file()
    ]
    if len(others) < FEWEST_SLICES:
        return True
    from napari_plaque.io.dicom.header import is_dicom

    return not any(map(is_dicom, others))


def visible_files(folder: Path) -> list[Path]:
    return sorted((file for file in folder.iterdir() if not file.name.startswith(".")), key=str)


def _split_runs(files: list[tuple[list[str], Path]]) -> list[SliceRun]:
    """Of several numbers in a name, the one with the most values counts the slices."""
    places = range(len(files[0][0]) - 2, 0, -2)
    if not places:
        return []
    at = max(places, key=lambda place: len({parts[place] for parts, _ in files}))
    members = defaultdict(list)
    for parts, file in files:
        members["".join([*parts[:at], "#", *parts[at + 1 :]])].append((int(parts[at]), file))
    return [
        SliceRun(name, [number for number, _ in sorted(run)], [file for _, file in sorted(run)])
        for name, run in members.items()
    ]

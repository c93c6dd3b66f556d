"""What every image format has in common: the volumes it lists, its limits and its failures."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from napari_plaque.core.arrays import Array
from napari_plaque.core.errors import Cancelled, PlaqueError, explain
from napari_plaque.core.grid import Grid
from napari_plaque.core.volume import Volume

Shape: TypeAlias = tuple[int, int, int]

MAX_VOXELS = 4_000_000_000
MAX_VOLUMES = 100_000
_ALWAYS_FITS_BYTES = 2**28
_MOST_LISTED = 30


class UnknownPixelSize(PlaqueError):
    """The file does not say how large its voxels are, so the user has to."""


class NamedLabels(NamedTuple):
    """A uint8 label volume, and the names that its file gives to label values."""

    volume: Volume
    names: dict[int, str]


@dataclass(frozen=True, eq=False)
class Entry:
    """One volume in a file or folder, known from headers alone.

    `problem` says why it cannot be read. With neither problem nor grid, it lacks only a voxel size.
    `stream` gives the slices in order, one at a time. `voxels` is a `DiskArray`, where any part can
    be read by itself. `qform` is where a NIfTI file's second position puts the voxels.
    `exam` and `frame` tell DICOM exams and frames of reference apart, within this process.
    """

    key: str
    description: str
    shape: Shape
    grid: Grid | None
    problem: str | None = None
    stream: Callable[[], Iterable[Array]] = field(default=tuple, repr=False)
    voxels: Any = field(default=None, repr=False)
    qform: Grid | None = field(default=None, repr=False)
    exam: str = field(default="", repr=False)
    frame: str = field(default="", repr=False)


def describe_places(counts: dict[str, int]) -> Iterator[tuple[tuple[int, ...], str]]:
    """Each place along the axes beyond the three of space.

    >>> list(describe_places({"time": 1, "channel": 2}))
    [((0, 0), 'channel 1'), ((0, 1), 'channel 2')]
    """
    if not 0 < math.prod(counts.values()) <= MAX_VOLUMES:
        raise ValueError("impossible sizes")
    for place in np.ndindex(*counts.values()):
        pairs = zip(counts, place, strict=True)
        yield place, ", ".join(f"{axis} {at + 1}" for axis, at in pairs if counts[axis] > 1)


def number_entries(
    shape: Shape,
    grid: Grid | None,
    counts: dict[str, int],
    slices: Callable[[tuple[int, ...]], Iterator[Array]],
) -> list[Entry]:
    """An entry for each of `describe_places`, which `slices` is given."""
    return [
        Entry(str(number), description, shape, grid, stream=partial(slices, place))
        for number, (place, description) in enumerate(describe_places(counts), 1)
    ]


def choose_entry(path: Path, entries: list[Entry], series: str | None) -> Entry:
    """The readable entry with this key or, without a key, the only one."""
    chosen = [entry for entry in entries if series is None or entry.key == str(series).strip()]
    if len(chosen) == 1:
        if chosen[0].problem:
            raise PlaqueError(chosen[0].problem)
        return chosen[0]
    lines = [
        f"  {entry.key}: {spell_shape(entry.shape)}  {entry.description}".rstrip()
        for entry in entries[:_MOST_LISTED]
    ]
    if len(entries) > _MOST_LISTED:
        lines.append(f"  and {len(entries) - _MOST_LISTED} more")
    cause = f"holds {len(entries)} volumes" if series is None else f"has no series {series}"
    raise PlaqueError("\n".join([f"{path} {cause}. Choose one with --series:", *lines]))


def spell_shape(shape: tuple[int, ...]) -> str:
    """Sizes as scanners give them: columns first."""
    return " × ".join(str(size) for size in reversed(shape))


def check_exists(path: Path) -> None:
    if not path.exists():
        raise PlaqueError(f"There is no file or folder {path}. Check its name.")


def check_size(path: Path, shape: tuple[int, ...]) -> None:
    if math.prod(shape) > MAX_VOXELS:
        raise PlaqueError(
            f"{path} has {spell_shape(shape)} voxels; at most {MAX_VOXELS:,} can be loaded whole. "
            "Crop it, or save it with larger voxels."
        )


def check_memory(path: Path, shape: tuple[int, ...], dtype: DTypeLike) -> None:
    """Refuse an image if loading it would get the program killed."""
    check_size(path, shape)
    needed = math.prod(shape) * np.dtype(dtype).itemsize
    if needed > _ALWAYS_FITS_BYTES:
        import psutil

        if needed > psutil.virtual_memory().available:
            raise MemoryError


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn whatever a damaged file makes a library raise into a message that names the file."""
    try:
        yield
    except Cancelled:
        raise
    except PlaqueError as error:
        if path.name in str(error):
            raise
        raise type(error)(f"{path}: {error}") from error
    except MemoryError as error:
        raise PlaqueError(
            f"{path} does not fit in the free memory. Close other programs, or crop the image."
        ) from error
    except FileNotFoundError as error:
        missing = Path(error.filename or path)
        cause = "does not exist" if missing == path else f"needs {missing.name}, which is missing"
        raise PlaqueError(f"{path} {cause}. Check the name, or copy it again.") from error
    except PermissionError as error:
        raise PlaqueError(explain(PermissionError(error.errno, "", path))) from error
    except IsADirectoryError as error:
        raise PlaqueError(f"{path} is a folder, where a file is needed. Name the file.") from error
    except Exception as error:
        # The library's own words may quote the header, and so the patient's name.
        raise PlaqueError(
            f"{path} is cut short, damaged, or not the format that its name says. "
            "Copy or export it again."
        ) from error

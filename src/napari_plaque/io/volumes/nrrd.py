"""NRRD, with the header attached or detached."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import nrrd
import numpy as np

from napari_plaque.core.arrays import Array
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.grid import Grid
from napari_plaque.core.progress import Progress
from napari_plaque.core.volume import Volume
from napari_plaque.io.entries import NO_ORIENTATION_NOTE, Entry, Shape, number_entries
from napari_plaque.io.image_geometry import (
    as_shape,
    grid_from_steps,
    mm_per,
    spell_numbers,
    steps_of,
)
from napari_plaque.io.volumes.voxel_bytes import (
    Encoding,
    VoxelBytes,
    compress,
    detached_file,
    read_header_lines,
    storable,
)

_TYPE_NAMES = {
    "int8": "signed char",
    "uint8": "uchar|unsigned char",
    "int16": "(signed )?short( int)?",
    "uint16": "ushort|unsigned short( int)?",
    "int32": "(signed )?int",
    "uint32": "uint|unsigned int",
    "int64": "longlong|(signed )?long long( int)?",
    "uint64": "ulonglong|unsigned long long( int)?",
    "float32": "float",
    "float64": "double",
}
_ENCODINGS: dict[str, Encoding] = {
    "raw": "raw",
    "gz": "gzip",
    "gzip": "gzip",
    "bz2": "bzip2",
    "bzip2": "bzip2",
    "txt": "text",
    "text": "text",
    "ascii": "text",
}
_SIGNS_TO_LPS = {"lps": (1, 1, 1), "ras": (-1, -1, 1), "las": (1, -1, 1)}
_SPATIAL_KINDS = ("domain", "space", "???", "none")


def read_header(path: Path) -> tuple[dict[str, Any], int]:
    """The fields, and the place in the file at which they end."""
    with path.open("rb") as file:
        lines = read_header_lines(file, last=b"")
        # pynrrd splits vectors at spaces, which some writers also put after commas.
        tidy = [re.sub(r",\s+", ",", line) if line.startswith("space") else line for line in lines]
        return dict(nrrd.read_header(tidy)), file.tell()


def list_entries(path: Path, progress: Progress) -> list[Entry]:
    header, end = read_header(path)
    voxels = _voxels(path, header, end)
    sizes = [int(size) for size in header["sizes"]]
    spatial = _spatial_axes(header)
    others = [axis for axis in range(len(sizes)) if axis not in spatial]
    if len(spatial) < 2 or len(others) > 1:
        raise PlaqueError(f"{path} is not a 2D or 3D image, or a list of them. Export one volume.")
    shape = as_shape([sizes[axis] for axis in spatial])
    if not others:
        others, sizes = [len(sizes)], [*sizes, 1]

    def load(place: tuple[int, ...], progress: Progress) -> Array:
        axis = len(sizes) - 1 - others[0]
        return voxels.read_part(tuple(sizes[::-1]), axis, place[0], progress).reshape(shape)

    grid, counts = _grid(header, shape, spatial), {"volume": sizes[others[0]]}
    return number_entries(shape, grid, counts, load, lambda: voxels.slices(shape))


def list_files(path: Path) -> list[Path]:
    return list(dict.fromkeys([path, _voxels(path, *read_header(path)).path]))


def write(
    volume: Volume, path: Path, progress: Progress, keys: Mapping[str, str] | None = None
) -> None:
    # pynrrd's writer stamps the time into the header and cannot write accents.
    data, grid = storable(volume.data), volume.grid
    *steps, origin = (
        f"({spell_numbers(vector, ',')})" for vector in [*steps_of(grid), grid.affine[:3, 3]]
    )
    lines = [
        "NRRD0004",
        f"type: {_TYPE_NAMES[data.dtype.name] if data.dtype.kind == 'f' else data.dtype.name}",
        "dimension: 3",
        "space: left-posterior-superior",
        "sizes: {2} {1} {0}".format(*grid.shape),
        f"space directions: {' '.join(steps)}",
        "kinds: domain domain domain",
        "endian: little",
        "encoding: gzip",
        'space units: "mm" "mm" "mm"',
        f"space origin: {origin}",
        *([] if grid.anatomical else [f"content: {NO_ORIENTATION_NOTE}"]),
        *(f"{key}:={value}" for key, value in (keys or {}).items()),
    ]
    with path.open("wb") as file:
        file.write("\n".join([*lines, "", ""]).encode())
        file.writelines(compress(b"", data, "gzip", progress))


def _spatial_axes(header: dict[str, Any]) -> list[int]:
    kinds = header.get("kinds", ["domain"] * len(header["sizes"]))
    axes = [axis for axis, kind in enumerate(kinds) if kind.lower() in _SPATIAL_KINDS]
    if "space directions" in header:
        axes = [axis for axis in axes if np.isfinite(header["space directions"][axis]).any()]
    return axes[:3]


def _grid(header: dict[str, Any], shape: Shape, axes: list[int]) -> Grid | None:
    def in_mm(units: list[str]) -> Array:
        return np.array([mm_per(unit or "mm") for unit in units], dtype=float)

    if "space directions" not in header:
        unknown = np.full(len(header["sizes"]), np.nan)
        sizes = header.get("spacings", unknown) * in_mm(header.get("units", [""]))
        return grid_from_steps(shape, np.diag(sizes[axes]))
    words = header.get("space", "").lower().split("-")
    space = words[0][:3] if len(words) == 1 else "".join(word[0] for word in words[:3])
    scale = in_mm(header.get("space units", [""])[:3]) * _SIGNS_TO_LPS.get(space, 1)
    steps = np.array([header["space directions"][axis][:3] for axis in axes]) * scale
    origin = np.nan_to_num(header.get("space origin", np.zeros(steps.shape[1]))[:3] * scale)
    anatomical = space in _SIGNS_TO_LPS and header.get("content") != NO_ORIENTATION_NOTE
    return grid_from_steps(shape, steps, origin, anatomical=anatomical)


def _voxels(path: Path, header: dict[str, Any], start: int) -> VoxelBytes:
    fields = {name.replace(" ", ""): value for name, value in header.items()}
    (name,) = (
        name
        for name, others in _TYPE_NAMES.items()
        if re.fullmatch(f"{name}(_t)?|{others}", fields["type"].lower())
    )
    dtype = np.dtype(name).newbyteorder(">" if fields.get("endian") == "big" else "<")
    if "datafile" in fields:
        path, start = detached_file(path, fields["datafile"]), 0
    if fields.get("lineskip"):
        with path.open("rb") as file:
            file.seek(start)
            start += sum(len(next(file)) for _ in range(fields["lineskip"]))
    encoding, skip = _ENCODINGS[fields["encoding"].lower()], fields.get("byteskip", 0)
    return VoxelBytes(path, dtype, encoding, start if skip >= 0 else -1, max(skip, 0))

"""NRRD, with the header attached or detached."""

import io
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import nrrd
import numpy as np

from napari_plaque.core.arrays import Array
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.grid import Grid
from napari_plaque.core.progress import Progress
from napari_plaque.core.volume import Volume
from napari_plaque.io.entries import Entry, Shape, check_memory, number_entries
from napari_plaque.io.image_geometry import as_shape, grid_from_steps, mm_per, note_on, steps_of
from napari_plaque.io.volumes.voxel_bytes import detached_file, read_header_lines, read_slices

_SIGNS_TO_LPS = {"lps": (1, 1, 1), "ras": (-1, -1, 1), "las": (1, -1, 1)}
_SPATIAL_KINDS = ("domain", "space", "???", "none")


def read_header(path: Path) -> tuple[dict[str, Any], int]:
    """The fields, and the place in the file at which they end."""
    # Given the file itself, pynrrd drops the accents from a segment's name.
    lines, end = read_header_lines(path, last=b"")
    # It splits vectors at spaces, which some writers also put after commas.
    tidy = [re.sub(r",\s+", ",", line) if line.startswith("space") else line for line in lines]
    return dict(nrrd.read_header(tidy)), end


def list_entries(path: Path, progress: Progress) -> list[Entry]:
    header, end = read_header(path)
    sizes, spatial = header["sizes"].tolist(), _spatial_axes(header)
    others = [axis for axis in range(len(sizes)) if axis not in spatial]
    if len(spatial) < 2 or len(others) > 1:
        raise PlaqueError(f"{path} is not a 2D or 3D image, or a list of them. Export one volume.")
    shape, source = as_shape([sizes[axis] for axis in spatial]), _data_file(path, header)
    one_voxel = {
        "type": header["type"],
        "dimension": 1,
        "sizes": np.ones(1, int),
        "encoding": "raw",
    }
    one_voxel["endian"] = header.get("endian", "little")
    dtype = nrrd.read_data(one_voxel, io.BytesIO(bytes(8))).dtype

    def slices(place: tuple[int, ...]) -> Iterator[Array]:
        skips = any(header.get(name) for name in ("line skip", "lineskip", "byte skip", "byteskip"))
        if not (others or skips) and header["encoding"] in ("raw", "gz", "gzip"):
            start = end if source == path else 0
            return read_slices(source, start, shape, dtype, header["encoding"] != "raw")
        check_memory(path, sizes, dtype)
        with path.open("rb") as file:
            file.seek(end)
            data: Array = nrrd.read_data(header, file, str(path))
        data = data.take(place[0], others[0]) if others else data
        return iter(data.T.reshape(shape).astype(dtype.name, copy=False))

    counts = {"volume": sizes[others[0]] if others else 1}
    return number_entries(shape, _grid(header, shape, spatial), counts, slices)


def list_files(path: Path) -> list[Path]:
    return list(dict.fromkeys([path, _data_file(path, read_header(path)[0])]))


def write(
    volume: Volume, path: Path, progress: Progress, keys: Mapping[str, str] | None = None
) -> None:
    progress.report(0)
    header = {
        "space": "left-posterior-superior",
        "space directions": steps_of(volume.grid),
        "space origin": volume.grid.affine[:3, 3],
        "space units": ["mm"] * 3,
        "kinds": ["domain"] * 3,
        **({"content": note} if (note := note_on(volume.grid)) else {}),
    }
    nrrd.write(buffer := io.BytesIO(), volume.data, header, compression_level=1, index_order="C")
    head, _, voxels = buffer.getvalue().partition(b"\n\n")
    # pynrrd puts the time into a comment, and cannot write accents.
    lines = [line for line in head.decode().splitlines() if not line.startswith("#")]
    lines += [f"{key}:={value}" for key, value in (keys or {}).items()]
    with path.open("wb") as file:
        file.writelines(["\n".join([*lines, "", ""]).encode(), voxels])


def _data_file(path: Path, header: dict[str, Any]) -> Path:
    name = header.get("data file", header.get("datafile"))
    return detached_file(path, name) if name else path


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
    note = header.get("content", "")
    return grid_from_steps(shape, steps, origin, anatomical=space in _SIGNS_TO_LPS, note=note)

"""NIfTI 1 and 2, as one file or a pair, and Analyze."""

import math
import os
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from isal import igzip
from nibabel.volumeutils import apply_read_scaling, array_from_file

from napari_plaque.core.arrays import Array
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.grid import Grid
from napari_plaque.core.progress import Progress
from napari_plaque.core.volume import Volume
from napari_plaque.io.entries import Entry, Shape, number_entries
from napari_plaque.io.image_geometry import as_shape, grid_from_steps, note_on, steps_of

# NIfTI measures in RAS.
_RAS_LPS = np.array([-1.0, -1.0, 1.0])
_MM_PER_UNIT_CODE = {1: 1e3, 3: 1e-3}
_HEADERS: tuple[Any, ...] = (nibabel.Nifti2Header, nibabel.Nifti1Header, nibabel.Spm99AnalyzeHeader)
_NIFTI1_LONGEST_AXIS = 32767


def list_entries(path: Path, progress: Progress) -> list[Entry]:
    header = _read_header(path)
    sizes, dtype = header.get_data_shape(), header.get_data_dtype()
    shape, count = as_shape(sizes[:3]), math.prod(sizes[3:])
    if dtype.kind not in "iuf":
        raise PlaqueError(
            f"{path} holds colors or complex numbers. Export it as a gray or magnitude image."
        )
    source = list_files(path)[-1]
    start = max(header.get_data_offset(), header.single_vox_offset if source == path else 0)
    if isinstance(header, nibabel.Nifti1Header) and not np.isfinite(header["scl_inter"]):
        header["scl_inter"] = 0
    slope, intercept = header.get_slope_inter()
    scale = slope or 1, intercept or 0
    kind = dtype if scale == (1, 0) else np.result_type(dtype, np.float32)

    def slices(place: tuple[int, ...]) -> Iterator[Array]:
        with _open(source) as file:
            for index in range(place[0] * shape[0], (place[0] + 1) * shape[0]):
                offset = start + index * math.prod(shape[1:]) * dtype.itemsize
                plane = array_from_file(shape[1:], dtype, file, offset, order="C", mmap=False)
                yield apply_read_scaling(plane, *scale).astype(kind.name, copy=False)
            if place[0] == count - 1:
                file.seek(0, os.SEEK_END)  # Reaching the end checks a compressed stream's sum.

    grid, *others = _grids(header, shape)
    entries = number_entries(shape, grid, {"volume": count}, slices)
    return [replace(entry, qform=next(iter(others), None)) for entry in entries]


def list_files(path: Path) -> list[Path]:
    name = path.name.lower().removesuffix(".gz")
    if not name.endswith(".hdr"):
        return [path]
    wanted = name.removesuffix(".hdr") + ".img"
    found = (
        file for file in path.parent.iterdir() if file.name.lower().removesuffix(".gz") == wanted
    )
    return [path, min(found, default=path.with_name(wanted))]


def write(volume: Volume, path: Path, progress: Progress) -> None:
    data, grid = volume.data, volume.grid
    affine = np.eye(4)
    affine[:3] = (np.vstack([steps_of(grid), grid.affine[:3, 3]]) * _RAS_LPS).T
    header = _HEADERS[max(grid.shape) <= _NIFTI1_LONGEST_AXIS](endianness="<")
    header.set_data_shape(grid.shape[::-1])
    header.set_data_dtype(data.dtype)
    header.set_xyzt_units("mm")
    header.set_sform(affine, "scanner")
    # ITK refuses a sheared sform unless there is a qform, the nearest rigid one, beside it.
    header.set_qform(affine, "scanner")
    header["descrip"] = note_on(grid)
    is_packed = path.suffix.lower() == ".gz"
    with (
        path.open("wb") as raw,
        igzip.IGzipFile("", "wb", 1, raw, mtime=0) if is_packed else nullcontext(raw) as file,
    ):
        header.write_to(file)
        for plane, _ in progress.each(data):
            file.write(plane.data)


def _open(path: Path) -> Any:
    """Browsers and users unpack or rename files, so the content decides."""
    with path.open("rb") as file:
        is_packed = file.read(3) == b"\x1f\x8b\x08"
    return igzip.open(path) if is_packed else path.open("rb")


def _read_header(path: Path) -> Any:
    with _open(path) as file:
        block = file.read(nibabel.Nifti2Header.sizeof_hdr)
    kind = next(kind for kind in _HEADERS if kind.may_contain_header(block))
    # nibabel's check would print its findings, and take a missing voxel size for 1 mm.
    return kind(block[: kind.sizeof_hdr], check=False)


def _grids(header: Any, shape: Shape) -> list[Grid | None]:
    """By the sform and by the qform, as far as the header has them."""
    sizes = header["pixdim"][1:4] = np.abs(header["pixdim"][1:4])
    if not isinstance(header, nibabel.Nifti1Header):
        return [_grid(header, shape, np.diag(sizes))]
    header["pixdim"][0] = -1 if header["pixdim"][0] < 0 else 1
    forms = [header.get_sform()] if header["sform_code"] > 0 else []
    if header["qform_code"] > 0:
        # Rounding leaves the quaternion of half a turn a little too long for nibabel.
        length = max(1, math.hypot(*(header[f"quatern_{part}"] for part in "bcd")))
        for part in "bcd":
            header[f"quatern_{part}"] /= length
        forms.append(header.get_qform())
    forms = [form for form in forms if form[:3, :3].any() and np.isfinite(form).all()]
    unit = _MM_PER_UNIT_CODE.get(int(header["xyzt_units"]) & 7, 1.0)
    grids = [_grid(header, shape, form[:3].T * _RAS_LPS * unit) for form in forms]
    return grids or [_grid(header, shape, np.diag(sizes) * unit)]


def _grid(header: Any, shape: Shape, vectors: Array) -> Grid | None:
    """The rows of `vectors` are three steps and, if the file has one, the origin."""
    note = header["descrip"].item().decode("latin-1")
    grid = grid_from_steps(shape, vectors[:3], *vectors[3:], anatomical=len(vectors) > 3, note=note)
    # Writers fill in a thickness of 1 for a 2D image.
    is_filled_in = grid and header["dim"][0] < 3 and grid.spacing[0] == 1
    return replace(grid, has_thickness=False) if grid and is_filled_in else grid

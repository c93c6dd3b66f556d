"""NIfTI 1 and 2, as one file or a pair, and Analyze."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from isal import igzip

from napari_plaque.core.arrays import Array
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.grid import Grid
from napari_plaque.core.progress import Progress
from napari_plaque.core.volume import Volume
from napari_plaque.io.entries import NO_ORIENTATION_NOTE, Entry, Shape, number_entries
from napari_plaque.io.image_geometry import as_shape, grid_from_steps, steps_of
from napari_plaque.io.volumes.nifti_header import (
    DATA_TYPES,
    EXTENSION_FLAG_BYTES,
    HEADER_BYTES,
    Header,
    is_analyze,
    new_header,
    parse_header,
    qform,
)
from napari_plaque.io.volumes.voxel_bytes import Encoding, VoxelBytes, compress, storable

# NIfTI measures in RAS.
_RAS_LPS = np.array([-1.0, -1.0, 1.0])
_MM_PER_UNIT_CODE = {1: 1e3, 3: 1e-3}


def list_entries(path: Path, progress: Progress) -> list[Entry]:
    header = _read_header(path)
    sizes = header["dim"][1 : 1 + header["dim"][0]].tolist()
    shape, count = as_shape(sizes[:3]), math.prod(sizes[3:])
    dtype = np.dtype(header["datatype"].dtype.str[0] + DATA_TYPES[int(header["datatype"])])
    if dtype.kind not in "iuf":
        raise PlaqueError(
            f"{path} holds colors or complex numbers. Export it as a gray or magnitude image."
        )
    source = list_files(path)[-1]
    start = int(header["vox_offset"])
    if source == path:
        start = max(start, header.itemsize + EXTENSION_FLAG_BYTES)
    voxels = VoxelBytes(source, dtype, _encoding(source), skip=start)

    def load(place: tuple[int, ...], progress: Progress) -> Array:
        return _rescale(voxels.read_part((count, *shape), 0, place[0], progress), header)

    def stream() -> Iterator[Array]:
        return (_rescale(plane, header) for plane in voxels.slices(shape))

    return number_entries(shape, _grid(header, shape), {"volume": count}, load, stream)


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
    data, grid = storable(volume.data), volume.grid
    affine = (np.vstack([steps_of(grid), grid.affine[:3, 3]]) * _RAS_LPS).T
    header = new_header(grid.shape[::-1], data.dtype, affine)
    if not grid.anatomical:
        header["descrip"] = NO_ORIENTATION_NOTE
    head = header.reshape(1).view(np.uint8).tobytes() + bytes(EXTENSION_FLAG_BYTES)
    packed = path.suffix.lower() == ".gz"
    with path.open("wb") as file:
        file.writelines(compress(head, data, "gzip", progress) if packed else [head, data.data])


def _encoding(path: Path) -> Encoding:
    """Browsers and users unpack or rename files, so the content decides."""
    with path.open("rb") as file:
        return "gzip" if file.read(3) == b"\x1f\x8b\x08" else "raw"


def _read_header(path: Path) -> Header:
    with igzip.open(path) if _encoding(path) == "gzip" else path.open("rb") as file:
        return parse_header(file.read(max(HEADER_BYTES)))


def _grid(header: Header, shape: Shape) -> Grid | None:
    sizes = np.abs(header["pixdim"][1:4])
    if is_analyze(header):
        return grid_from_steps(shape, np.diag(sizes))
    unit = _MM_PER_UNIT_CODE.get(int(header["xyzt_units"]) & 7, 1.0)
    if header["sform_code"] > 0 and header["srow"][:, :3].any():
        affine = header["srow"].astype(float)
    elif header["qform_code"] > 0:
        affine = qform(header)
    else:
        return grid_from_steps(shape, np.diag(sizes) * unit)
    vectors = affine.T * _RAS_LPS * unit
    anatomical = header["descrip"].item() != NO_ORIENTATION_NOTE.encode()
    return grid_from_steps(shape, vectors[:3], vectors[3], anatomical=anatomical)


def _rescale(data: Array, header: Header) -> Array:
    slope = float(header["scl_slope"])
    intercept = 0.0 if is_analyze(header) else float(np.nan_to_num(header["scl_inter"]))
    if not slope or not math.isfinite(slope) or (slope, intercept) == (1, 0):
        return data
    values = data.astype(np.result_type(data.dtype, np.float32))
    values *= slope
    values += intercept
    return values

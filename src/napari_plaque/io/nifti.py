"""NIfTI 1 and 2, as one file or a pair, and Analyze.

nibabel reads the header only. Its loader would repair a missing voxel size to 1 mm, print as it
does so, and take several times as long over the voxels.
"""

import math
from pathlib import Path
from typing import Any

import numpy as np
from isal import igzip
from nibabel.nifti1 import Nifti1Header
from nibabel.nifti2 import Nifti2Header
from nibabel.spm99analyze import Spm99AnalyzeHeader

from napari_plaque.core.arrays import Array
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.grid import Grid
from napari_plaque.core.progress import Progress
from napari_plaque.core.volume import Volume
from napari_plaque.io.entries import NO_ORIENTATION_NOTE, Entry, Shape, number_entries
from napari_plaque.io.image_geometry import as_shape, grid_from_steps, steps_of
from napari_plaque.io.voxel_bytes import Encoding, VoxelBytes, compress, storable

# NIfTI measures in RAS.
_RAS_LPS = np.array([-1.0, -1.0, 1.0])
_MM_PER_UNIT_CODE = {1: 1e3, 3: 1e-3}
_NIFTI1_LONGEST_AXIS = 32767


def list_entries(path: Path, progress: Progress) -> list[Entry]:
    header = _read_header(path)
    sizes = [int(size) for size in header.get_data_shape()]
    shape, count = as_shape(sizes[:3]), math.prod(sizes[3:])
    dtype = header.get_data_dtype()
    if dtype.kind not in "iuf":
        raise PlaqueError(
            f"{path} holds colors or complex numbers. Export it as a gray or magnitude image."
        )
    source = list_files(path)[-1]
    start = header.get_data_offset()
    if source == path:
        start = max(start, header.single_vox_offset)
    voxels = VoxelBytes(source, dtype, _encoding(source), skip=start)

    def load(place: tuple[int, ...], progress: Progress) -> Array:
        return _rescale(voxels.read_part((count, *shape), 0, place[0], progress), header)

    return number_entries(shape, _grid(header, shape), {"volume": count}, load)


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
    kind: Any = Nifti1Header if max(grid.shape) <= _NIFTI1_LONGEST_AXIS else Nifti2Header
    header = kind(endianness="<")
    header.set_data_dtype(data.dtype)
    header.set_data_shape(grid.shape[::-1])
    header.set_data_offset(header.single_vox_offset)
    header.set_xyzt_units("mm")
    affine = np.eye(4)
    affine[:3] = (np.vstack([steps_of(grid), grid.affine[:3, 3]]) * _RAS_LPS).T
    # ITK refuses a sheared sform unless there is a qform, the nearest rigid one, to fall back on.
    header.set_qform(affine, "scanner")
    header.set_sform(affine, "scanner")
    if not grid.anatomical:
        header["descrip"] = NO_ORIENTATION_NOTE
    head = header.binaryblock.ljust(header.single_vox_offset, b"\0")
    packed = path.suffix.lower() == ".gz"
    with path.open("wb") as file:
        file.writelines(compress(head, data, "gzip", progress) if packed else [head, data.data])


def _encoding(path: Path) -> Encoding:
    """Browsers and users unpack or rename files, so the content decides."""
    with path.open("rb") as file:
        return "gzip" if file.read(3) == b"\x1f\x8b\x08" else "raw"


def _read_header(path: Path) -> Any:
    with igzip.open(path) if _encoding(path) == "gzip" else path.open("rb") as file:
        block = file.read(Nifti2Header.sizeof_hdr)
    kind: Any
    for kind in (Nifti2Header, Nifti1Header, Spm99AnalyzeHeader):
        if kind.may_contain_header(block):
            return kind(block[: kind.sizeof_hdr], check=False)
    raise ValueError("no NIfTI or Analyze header")


def _grid(header: Any, shape: Shape) -> Grid | None:
    sizes = np.abs(header["pixdim"][1:4])
    if not isinstance(header, Nifti1Header):
        return grid_from_steps(shape, np.diag(sizes))
    unit = _MM_PER_UNIT_CODE.get(int(header["xyzt_units"]) & 7, 1.0)
    if header["sform_code"] > 0 and header.get_sform()[:3, :3].any():
        affine = header.get_sform()
    elif header["qform_code"] > 0:
        header["pixdim"][:4] = [-1 if header["pixdim"][0] < 0 else 1, *sizes]
        affine = header.get_qform()
    else:
        return grid_from_steps(shape, np.diag(sizes) * unit)
    vectors = affine[:3].T * _RAS_LPS * unit
    anatomical = header["descrip"].item() != NO_ORIENTATION_NOTE.encode()
    return grid_from_steps(shape, vectors[:3], vectors[3], anatomical=anatomical)


def _rescale(data: Array, header: Any) -> Array:
    slope, intercept = header.get_slope_inter()
    if slope is None or (slope == 1 and not intercept):
        return data
    values = data.astype(np.result_type(data.dtype, np.float32))
    values *= slope
    values += intercept or 0
    return values

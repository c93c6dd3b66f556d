"""Read and write a volume in whichever format its name says.

A format's module has `list_entries`, and perhaps `list_files` and `write`. It is imported when
first needed, so that no format pays for another's libraries.
"""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from types import ModuleType

import numpy as np

from napari_plaque.core.arrays import Array, LabelArray
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.files import PathLike, atomic_write
from napari_plaque.core.grid import Grid
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.core.volume import Volume
from napari_plaque.io.entries import (
    Entry,
    NamedLabels,
    UnknownPixelSize,
    check_memory,
    check_size,
    choose_entry,
    reading,
)
from napari_plaque.io.suffixes import (
    BITMAP_SUFFIXES,
    FORMATS,
    SLIDE_SUFFIXES,
    WRITABLE_SUFFIXES,
    suffix_of,
)
from napari_plaque.io.volumes.bruker import find_images
from napari_plaque.io.volumes.masks import place_mask
from napari_plaque.io.volumes.slice_names import is_stack_folder

__all__ = ["WRITABLE_SUFFIXES", "Entry", "NamedLabels", "UnknownPixelSize"]

# A label stored through a scale factor comes back slightly off its whole number.
_WHOLE_NUMBER_TOLERANCE = 1e-3
_QUICKLY_HASHED_BYTES = 2**26


def volume_name(path: Path) -> str | None:
    """The name without its format's suffix, or None if this cannot be a volume to open."""
    if path.name.startswith("."):
        return None
    if path.is_dir():
        return path.name
    suffix = suffix_of(path)
    is_volume = suffix and suffix not in (*BITMAP_SUFFIXES, *SLIDE_SUFFIXES)
    return path.name[: -len(suffix)] if is_volume else None


def volume_files(path: Path, *, streamed: bool = False) -> list[Path]:
    """Every file whose bytes make up the volume.

    Unless it is to be `streamed`, one that is too large to load is refused before anyone hashes it.
    """
    with reading(path):
        lister = getattr(_module(_format_of(path)), "list_files", None)
        files: list[Path] = lister(path) if lister else [path]
        size = sum(file.stat().st_size for file in files)
        if not streamed and size > _QUICKLY_HASHED_BYTES and not is_dicom_source(path):
            check_size(path, min((entry.shape for entry in list_volumes(path)), key=math.prod))
        return files


def list_volumes(path: PathLike, progress: Progress = SILENT) -> list[Entry]:
    """The volumes in a file or folder, without reading their voxels."""
    with reading(path := Path(path)):
        return list(_module(_format_of(path)).list_entries(path, progress))


def read_volume(
    path: PathLike,
    series: str | None = None,
    progress: Progress = SILENT,
    *,
    spacing: Sequence[float] | None = None,
) -> Volume:
    """Read an image with its place in the patient.

    Args:
        path: A file, or a folder of DICOM files, Bruker scans or numbered slices.
        series: Which volume, if there are several, as `napari-plaque info` lists them.
        progress: Hears how far the work is, and can cancel it.
        spacing: Millimeters between slices, rows and columns, where the file does not say.
    """
    entry = choose_entry(path := Path(path), list_volumes(path, progress.part(0, 0.2)), series)
    return read_entry(path, entry, progress.part(0.2, 1), spacing)


def read_entry(
    path: Path, entry: Entry, progress: Progress, spacing: Sequence[float] | None = None
) -> Volume:
    """One of `list_volumes(path)`, whole."""
    with reading(path):
        check_size(path, entry.shape)
        grid, data = _grid_of(path, entry, spacing), np.empty(0)
        steps = progress.each(range(grid.shape[0]))
        for (index, _), plane in zip(steps, entry.stream(), strict=True):
            if not index:
                check_memory(path, grid.shape, plane.dtype)
                data = np.zeros(grid.shape, plane.dtype)
            # Each slice of a DICOM series has a type and a rescale of its own.
            data = data.astype(np.result_type(data, plane), copy=False)
            data[index] = plane
        return Volume(data, grid)


def stream_volume(path: Path, progress: Progress = SILENT) -> tuple[Grid, Iterator[Array]]:
    """The grid of the only volume in `path`, and its slices one by one, so that any size fits."""
    entry = choose_entry(path, list_volumes(path, progress), None)

    def slices() -> Iterator[Array]:
        with reading(path):
            yield from entry.stream()

    return _grid_of(path, entry, None), slices()


def read_labels(
    path: PathLike,
    series: str | None = None,
    progress: Progress = SILENT,
    *,
    spacing: Sequence[float] | None = None,
    drawn_on: Iterable[Path] = (),
) -> NamedLabels:
    """Like `read_volume`, for whole numbers from 0 to 255 and the file's names for them.

    `drawn_on` are the images that it may have been drawn on, to place a mask with no position.
    """
    from napari_plaque.io.volumes.segments import merge_layers, read_segments

    images = (list_volumes(image)[0] for image in drawn_on)
    with reading(path := Path(path)):
        if (name := _format_of(path)) == "dicom.masks":
            # Contours have no voxels of their own.
            grids = [one.grid for one in images if one.grid]
            entries = _module(name).list_entries(path, SILENT, grids)
        else:
            entries = list_volumes(path)
    segments = read_segments(path)
    entries = entries if segments else [choose_entry(path, entries, series)]
    grid = place_mask(path, entries[0], images)
    layers = [
        read_entry(path, replace(entry, grid=grid), step, spacing)
        for entry, step in progress.each(entries)
    ]
    if not segments:
        return NamedLabels(replace(layers[0], data=_as_labels(path, layers[0].data)), {})
    with reading(path):
        labels, names = merge_layers(path, [layer.data for layer in layers], segments)
    return NamedLabels(Volume(labels, layers[0].grid), names)


def write_volume(volume: Volume, path: PathLike, progress: Progress = SILENT) -> None:
    """Write voxels and geometry, and nothing else.

    Args:
        volume: The image or labels.
        path: The new file. Its name ends in .nii.gz, .nii, .nrrd, .seg.nrrd, .mha or .ome.tif.
        progress: Hears how far the work is, and can cancel it.
    """
    if suffix_of(path := Path(path)) == ".seg.nrrd":
        write_labels(volume, path, {}, {}, progress)
    else:
        _write(volume, path, progress)


def write_labels(
    volume: Volume,
    path: PathLike,
    names: Mapping[int, str],
    colors: Mapping[int, str],
    progress: Progress = SILENT,
) -> None:
    """Write uint8 labels. NRRD also keeps their names and `#rrggbb` colors."""
    labels = replace(volume, data=_as_labels(path := Path(path), volume.data))
    if FORMATS.get(suffix_of(path)) == "volumes.nrrd":
        from napari_plaque.io.volumes.segments import segment_keys

        _write(labels, path, progress, keys=segment_keys(labels.data, names, colors))
    else:
        _write(labels, path, progress)


def is_dicom_source(path: Path) -> bool:
    """Whether it would be opened as DICOM. Raises if it cannot be opened at all."""
    with reading(path):
        return _format_of(path) == "dicom.volumes"


def check_writable(path: Path) -> None:
    if suffix_of(path) not in WRITABLE_SUFFIXES:
        raise PlaqueError(
            f"Cannot write {path}: end its name with one of {', '.join(WRITABLE_SUFFIXES)}."
        )


def check_spacing(path: Path, spacing: Sequence[float]) -> None:
    if len(spacing) != 3 or not all(0 < size < np.inf for size in spacing):
        raise PlaqueError(f"The voxel size for {path} must be three lengths above 0, in mm.")


def _write(volume: Volume, path: Path, progress: Progress, **options: object) -> None:
    check_writable(path)
    volume = replace(volume, data=_storable(volume.data))
    with atomic_write(path) as draft:
        _module(FORMATS[suffix_of(path)]).write(volume, draft, progress, **options)


def _storable(data: Array) -> Array:
    """The values in row order, in a little-endian type that every format and viewer knows."""
    dtype = data.dtype
    if dtype.kind == "b":
        dtype = np.dtype(np.uint8)
    elif dtype.kind == "f":
        dtype = np.dtype(np.float32 if dtype.itemsize <= 4 else np.float64)
    elif dtype.itemsize == 8:
        fits = data.min() >= -(2**31) and data.max() < 2**31
        dtype = np.dtype(np.int32 if fits else np.float64)
    return np.ascontiguousarray(data, dtype.newbyteorder("<").str)


def _module(name: str) -> ModuleType:
    return import_module(f"napari_plaque.io.{name}")


def _format_of(path: Path) -> str:
    """The name of its module."""
    path.stat()
    named = FORMATS.get(suffix_of(path)) if path.is_file() else None
    if named and named != "dicom.volumes":
        return named
    if find_images(path):
        return "volumes.bruker"
    if is_stack_folder(path):
        return "volumes.slice_folders"
    from napari_plaque.io.dicom.header import is_dicom

    if named or is_dicom(path):
        return "dicom.masks" if _module("dicom.masks").list_files(path) else "dicom.volumes"
    if path.is_dir():
        raise PlaqueError(
            f"{path} holds no DICOM files, Bruker scans or numbered slices. "
            "Choose an image file, or the folder that the scanner exported."
        )
    if path.suffix.lower() in (".img", ".raw", ".zraw"):
        raise PlaqueError(f"{path} holds voxels only. Open its .hdr, .mhd or .nhdr file instead.")
    raise PlaqueError(
        f"{path} is in no format that can be opened. If it is an archive, unpack it. Convert a "
        "scan to NIfTI or NRRD, and a slide or picture to OME-TIFF, with QuPath or bfconvert."
    )


def _grid_of(path: Path, entry: Entry, spacing: Sequence[float] | None) -> Grid:
    grid = entry.grid
    if grid and (spacing is None or grid.has_thickness):
        return grid
    if spacing is None:
        raise UnknownPixelSize(
            f"{path} does not say how large its voxels are. Give the size in mm."
        )
    check_spacing(path, spacing)
    if grid is None:
        return Grid.axial(entry.shape, spacing, anatomical=False)
    thicker = grid.affine * (spacing[0] / grid.spacing[0], 1, 1, 1)
    return replace(grid, affine=thicker, has_thickness=True)


def _as_labels(path: Path, data: Array) -> LabelArray:
    if data.dtype == np.uint8:
        return data
    whole = data
    if data.dtype.kind == "f":
        whole = np.rint(data)
        if not np.isfinite(data).all() or np.abs(data - whole).max() > _WHOLE_NUMBER_TOLERANCE:
            raise PlaqueError(
                f"{path}: labels must be whole numbers, but there are fractions or missing values. "
                "Choose a label image, and resample it with nearest-neighbor interpolation only."
            )
    if whole.min() < 0 or whole.max() > 255:
        raise PlaqueError(
            f"{path}: labels must lie between 0 and 255, not {whole.min():g} and {whole.max():g}. "
            "Choose a label image, or renumber this one."
        )
    return whole.astype(np.uint8)

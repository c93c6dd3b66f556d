"""Volumes in plain, ImageJ and OME TIFF."""

import json
from hashlib import blake2b
from pathlib import Path
from typing import Any
from uuid import UUID

import numpy as np
import tifffile

from napari_plaque.core.arrays import Array
from napari_plaque.core.grid import Grid
from napari_plaque.core.progress import Progress
from napari_plaque.core.volume import Volume
from napari_plaque.io.entries import Entry, Shape, describe_places
from napari_plaque.io.image_geometry import grid_from_steps
from napari_plaque.io.slides.tiff_files import TiffImage, list_images

# OME has no place for a tilt, so the image's description holds the grid as JSON.
_GRID_MARK = "napari-plaque grid 1: "
_NO_THICKNESS = {"has_thickness": False}
_AXIS_NAMES = {"C": "channel", "T": "time", "S": "color"}
_LARGEST_CLASSIC_TIFF = 2**31


def list_entries(path: Path, progress: Progress) -> list[Entry]:
    """One for each image, channel and time."""
    entries: list[Entry] = []
    for image in list_images(path):
        shape = _shape_of(image)
        grid = saved_grid(image) or grid_from_steps(shape, np.diag(image.spacing[::-1]))
        further = {axis: size for axis, size in image.sizes.items() if axis not in "ZYX"}
        counts = {_AXIS_NAMES.get(axis, axis): size for axis, size in further.items()}
        for place, description in describe_places(counts):
            voxels = image.select("ZYX", dict(zip(further, place, strict=True)))
            key = str(len(entries) + 1)
            entries.append(Entry(key, description, shape, grid, None, voxels.slices, voxels))
    return entries


def list_files(path: Path) -> list[Path]:
    others = {file for image in list_images(path) for file in image.files}
    return [path, *sorted(file for file in others if not file.samefile(path))]


def saved_grid(image: TiffImage) -> Grid | None:
    """The grid that we wrote, unless another program has since cropped or rescaled the image."""
    if not image.description.startswith(_GRID_MARK):
        return None
    grid = Grid(**json.loads(image.description.removeprefix(_GRID_MARK)))
    same = grid.shape == _shape_of(image) and np.allclose(grid.spacing, image.spacing, rtol=1e-4)
    return grid if same else None


def write(volume: Volume, path: Path, progress: Progress) -> None:
    data, grid = volume.data, volume.grid
    saved = {"shape": grid.shape, "affine": grid.affine.tolist(), "anatomical": grid.anatomical}
    description = _GRID_MARK + json.dumps(saved | ({} if grid.has_thickness else _NO_THICKNESS))
    sizes = dict(zip("ZYX", grid.spacing, strict=True))
    with ome_writer(path, data.nbytes) as writer:
        writer.write(
            (plane for plane, _ in progress.each(data)),
            shape=data.shape,
            dtype=data.dtype,
            photometric="minisblack",
            compression="zlib",
            compressionargs={"level": 1},
            metadata=ome_fields("ZYX", sizes, data, description),
        )


def ome_writer(path: Path, nbytes: int) -> tifffile.TiffWriter:
    return tifffile.TiffWriter(path, bigtiff=nbytes > _LARGEST_CLASSIC_TIFF, ome=True)


def ome_fields(
    axes: str, sizes_mm: dict[str, float], sample: Array, description: str = ""
) -> dict[str, Any]:
    """OME metadata with an ID made from the content; the default holds the time and computer."""
    digest = blake2b(description.encode(), digest_size=16)
    digest.update(np.ascontiguousarray(sample).data)
    return {
        "axes": axes,
        "UUID": str(UUID(bytes=digest.digest(), version=4)),
        **({"Description": description} if description else {}),
        # In micrometers, OME's default unit.
        **{f"PhysicalSize{axis}": float(size) * 1000 for axis, size in sizes_mm.items()},
    }


def _shape_of(image: TiffImage) -> Shape:
    return image.sizes.get("Z", 1), image.sizes.get("Y", 1), image.sizes.get("X", 1)

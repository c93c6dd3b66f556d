"""A picture or a volume as the registration engine sees it, and its points as users give them."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias, cast

import cv2
import numpy as np
from numpy.typing import ArrayLike

from napari_plaque.core.arrays import Array, Floats
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.files import PathLike
from napari_plaque.core.grid import Grid, map_points
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.core.volume import Volume
from napari_plaque.io.entries import UnknownPixelSize, reading
from napari_plaque.io.slides.pictures import Picture, is_picture, open_picture
from napari_plaque.io.volumes import list_volumes, read_volume
from napari_plaque.register.engine import Raster
from napari_plaque.register.engine.content import without_padding

Image: TypeAlias = Picture | Volume | Array

SMALLEST_SIDE = 16
# The longest side at which a picture is fitted, and at which it is written.
FITTING_SIDE = 1600
OUTPUT_SIDE = 8192
_MOST_VOXELS = 200**3
_ROWS_AT_ONCE = 1024


def read_image(path: Path, progress: Progress = SILENT) -> Picture | Volume:
    """One slice is a picture if it has colors, no pixel size, or no place in a patient."""
    if is_picture(path):
        return open_picture(path)
    entries = list_volumes(path)
    if len(entries) == 3 and entries[0].shape[0] == 1:
        return open_picture(path)
    try:
        volume = read_volume(path, progress=progress)
    except UnknownPixelSize:
        if entries[0].shape[0] > 1:
            raise
        return open_picture(path)
    grid = volume.grid
    if (
        grid.shape[0] > 1
        or grid.anatomical
        or not grid.matches(Grid.axial(grid.shape, grid.spacing))
    ):
        return volume
    _, down, across = grid.spacing.tolist()
    # Programs write 1 where they know no size.
    return Picture([volume.data[0]], None if down == across == 1 else (down, across), False)


@dataclass(frozen=True, eq=False)
class Side:
    """The fixed or the moving image.

    The engine works along the array's axes, in mm, or in pixels where their size is unknown.
    `to_space` is 4 × 4, from there to ITK's space: the patient, or the same for a picture.
    """

    image: Picture | Volume
    name: str
    spacing: Floats
    to_space: Floats

    @classmethod
    def of(cls, image: Image | PathLike, name: str) -> "Side":
        if isinstance(image, str | os.PathLike):
            image = read_image(Path(image))
        if isinstance(image, Volume):
            to_space = image.grid.affine.copy()
            to_space[:3, :3] = image.grid.directions[:, ::-1]
            side = cls(image, name, image.grid.spacing[::-1], to_space)
        else:
            if not isinstance(image, Picture):
                if image.ndim != 2 and image.shape[2:] not in ((3,), (4,)):
                    raise PlaqueError(
                        f"{name} has shape {image.shape}. Give a gray or RGB picture, or a Volume."
                    )
                image = Picture([image[..., :3] if image.ndim > 2 else image], None, image.ndim > 2)
            side = cls(image, name, np.array(image.pixel_mm or (1.0, 1.0))[::-1], np.eye(4))
        if sorted(side.shape)[-2] < SMALLEST_SIDE:
            raise PlaqueError(
                f"{name} is under {SMALLEST_SIDE} pixels across, too small to register. "
                "Export it larger."
            )
        return side

    @property
    def shape(self) -> tuple[int, ...]:
        image = self.image
        return image.grid.shape if isinstance(image, Volume) else tuple(image.levels[0].shape[:2])

    @property
    def is_flat(self) -> bool:
        return len(self.shape) == 2 or self.shape[0] == 1

    @property
    def in_mm(self) -> bool:
        return isinstance(self.image, Volume) or self.image.pixel_mm is not None

    def lattice(self, ndim: int, side: int) -> Raster:
        """A volume whole, or a picture's largest level within `side` pixels, perhaps unread."""
        if isinstance(self.image, Volume):
            return Raster(self.image.data[0] if ndim == 2 else self.image.data, self.spacing[:ndim])
        levels = self.image.levels
        level = next((each for each in levels if max(each.shape) <= side), levels[-1])
        stride = -(-max(level.shape) // side)
        spacing = self.spacing * self.shape[::-1] / level.shape[1::-1]
        pixels = cast(Array, level[::stride, ::stride])
        return Raster(pixels, spacing * stride, (spacing - self.spacing) / 2)

    def raster(self, ndim: int, side: int, progress: Progress = SILENT) -> Raster:
        """The same, in memory."""
        raster = self.lattice(ndim, side)
        data = raster.data
        if not isinstance(data, np.ndarray):
            with reading(Path(self.name)):
                tops = progress.each(range(0, len(data), _ROWS_AT_ONCE))
                data = np.concatenate([np.asarray(data[at : at + _ROWS_AT_ONCE]) for at, _ in tops])
        data = data.astype(np.uint8) if data.dtype == bool else data
        return Raster(data, raster.spacing, raster.origin)

    def gray(self, ndim: int, progress: Progress = SILENT) -> Raster:
        """What is fitted."""
        raster = self.raster(ndim, 3 * FITTING_SIDE, progress)
        if ndim == 3:
            extent = raster.size * raster.spacing
            voxel = (extent.prod() / _MOST_VOXELS) ** (1 / 3)
            raster = raster.resized(np.maximum(raster.spacing, voxel))
        else:
            raster = Raster(brightness(raster.data), raster.spacing, raster.origin)
            raster = raster.resized(raster.spacing * np.ceil(raster.size.max() / FITTING_SIDE))
            raster = Raster(without_padding(raster.data), raster.spacing, raster.origin)
        known = raster.data[np.isfinite(raster.data)]
        if not known.size or known.min() == known.max():
            raise PlaqueError(f"{self.name} is blank, so nothing can be matched. Choose another.")
        return raster

    def to_engine(self, points: ArrayLike, ndim: int) -> Floats:
        """From pixels of a picture or single slice, or patient mm of a volume."""
        given = np.array(points, dtype=float, ndmin=2)
        is_volume = isinstance(self.image, Volume)
        if given.shape[-1] == ndim == 2:
            return np.asarray(given * self.spacing[:2])
        if given.shape[-1] != 2 + is_volume:
            wanted = "x,y,z in patient mm" if is_volume else "x,y in pixels"
            kind = "a volume" if is_volume else "a picture"
            raise PlaqueError(f"{self.name} is {kind}, so its points need {wanted}. Convert them.")
        return map_points(np.linalg.inv(self.to_space), given)[..., :ndim]

    def from_engine(self, points: Floats) -> Floats:
        if isinstance(self.image, Volume):
            return np.asarray(
                points @ self.to_space[:3, : points.shape[-1]].T + self.to_space[:3, 3]
            )
        return np.asarray(points / self.spacing)


def brightness(pixels: Array) -> Array:
    """Of a gray or RGB picture."""
    if pixels.ndim == 2:
        return pixels
    return cv2.cvtColor(
        pixels if pixels.dtype == np.uint8 else pixels.astype("f4"), cv2.COLOR_RGB2GRAY
    )

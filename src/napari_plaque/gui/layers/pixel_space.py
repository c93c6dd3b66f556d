"""Annotations in a file count the pixels of one image, which this places in the viewer."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, cast

import numpy as np
from napari.layers import Layer

from napari_plaque.core.arrays import Floats
from napari_plaque.core.grid import map_points
from napari_plaque.core.orientation import is_resliced, stored_index
from napari_plaque.gui.layers.geometry import (
    GEOMETRY,
    LayerGeometry,
    base_of,
    data_to_world,
    has_size,
    has_units,
    place_of,
    shape_of,
)

# In the metadata of a picture, and of annotations that were read from a file.
OFFSET, PIXEL_SPACE = "napari-plaque bounds offset", "napari-plaque pixel space"
_IN_PIXELS = {"scale": (1.0, 1.0), "units": ("pixel", "pixel")}


@dataclass(frozen=True, eq=False)
class PixelSpace:
    """`place` holds layer arguments. `offset` is QuPath's. Pixels are (slice, y, x) of the file."""

    place: Mapping[str, Any] = field(default_factory=_IN_PIXELS.copy)
    slices: int = 1
    geometry: LayerGeometry | None = None
    offset: tuple[float, float] = (0.0, 0.0)

    @classmethod
    def of(cls, image: Layer | None) -> "PixelSpace":
        if image is None or image.ndim > 3:
            return cls()
        geometry = image.metadata.get(GEOMETRY) if image.ndim == 3 else None
        slices = shape_of(image)[0] if image.ndim == 3 else 1
        if geometry and is_resliced(geometry.stored):
            slices = geometry.stored.shape[0]
        return cls(place_of(image), slices, geometry, image.metadata.get(OFFSET, (0.0, 0.0)))

    @classmethod
    def of_new(cls, picture: Mapping[str, Any]) -> "PixelSpace":
        """From the arguments for a picture's layer."""
        place = {key: picture.get(key, usual) for key, usual in _IN_PIXELS.items()}
        return cls(place, offset=picture["metadata"][OFFSET])

    @property
    def ndim(self) -> int:
        return len(self.place["scale"])

    @property
    def has_size(self) -> bool:
        return has_size(self.place["scale"], self.place["units"])

    @property
    def has_units(self) -> bool:
        return has_units(self.place["units"])

    @property
    def arguments(self) -> dict[str, Any]:
        """For a layer whose data come from `to_data`."""
        geometry = {GEOMETRY: self.geometry.inherited()} if self.geometry else {}
        return {**self.place, "metadata": {PIXEL_SPACE: self, **geometry}}

    def to_data(self, xy: Floats, index: int | None) -> Floats:
        """Annotations that name no slice lie on the middle one."""
        index = self.slices // 2 if index is None else index
        data = map_points(self._pixels_to_data, np.insert(xy[:, ::-1], 0, index, axis=1))
        return data[:, -self.ndim :]

    def to_pixels(self, data: Floats, attributes: Mapping[str, Any]) -> Floats:
        """From the data of a Points or Shapes layer, however that lies."""
        in_mm = has_units(attributes["units"]) and self.has_units
        to_world, points = data_to_world(self.place, in_mm), np.zeros((len(data), 3))
        points[:, -data.shape[1] :] = data
        world = map_points(data_to_world(attributes, in_mm), points)
        if data.shape[1] < self.ndim:
            world[:, 0] = to_world[0, 3] + to_world[0, 0] * (self.slices // 2)
        return map_points(np.linalg.inv(to_world @ self._pixels_to_data), world)

    @property
    def _pixels_to_data(self) -> Floats:
        if self.geometry is None:
            return np.eye(4)
        stored, to_stored = self.geometry.stored, np.eye(4)
        to_stored[:3, :3] = np.column_stack([stored_index(stored, *e) for e in np.eye(3)[::-1]])
        return np.asarray(stored.indices_to(self.geometry.shown) @ to_stored)


def pixel_space_of(annotations: Layer, layers: Iterable[Layer]) -> PixelSpace:
    """The image that these points or shapes belong to; with none, their own coordinates count."""
    if PIXEL_SPACE in annotations.metadata:
        return cast(PixelSpace, annotations.metadata[PIXEL_SPACE])
    if (image := base_of(annotations, layers)) is not None and image.ndim <= 3:
        return PixelSpace.of(image)
    return PixelSpace(place_of(annotations), geometry=annotations.metadata.get(GEOMETRY))

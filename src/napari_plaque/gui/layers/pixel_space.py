"""Marks in a file count the pixels of one image. A sheet is that image, as the viewer shows it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, cast

import numpy as np
from napari.layers import Layer

from napari_plaque.core.arrays import Floats
from napari_plaque.core.grid import map_points
from napari_plaque.core.orientation import stored_index
from napari_plaque.gui.layers.geometry import KEY, Origin
from napari_plaque.gui.layers.placement import (
    base_of,
    data_to_world,
    has_size,
    has_units,
    place_of,
    shape_of,
)

# In the metadata of a picture, and of marks that were read from a file.
OFFSET, SHEET = "napari-plaque bounds offset", "napari-plaque sheet"
_IN_PIXELS = {"scale": (1.0, 1.0), "units": ("pixel", "pixel")}


@dataclass(frozen=True, eq=False)
class Sheet:
    """`place` holds layer arguments. `offset` is QuPath's. Pixels are (slice, y, x) of the file."""

    place: Mapping[str, Any] = field(default_factory=_IN_PIXELS.copy)
    slices: int = 1
    origin: Origin | None = None
    offset: tuple[float, float] = (0.0, 0.0)

    @classmethod
    def of(cls, image: Layer | None) -> "Sheet":
        if image is None or image.ndim > 3:
            return cls()
        origin = image.metadata.get(KEY) if image.ndim == 3 else None
        slices = shape_of(image)[0] if image.ndim == 3 else 1
        return cls(place_of(image), slices, origin, image.metadata.get(OFFSET, (0.0, 0.0)))

    @classmethod
    def of_new(cls, picture: Mapping[str, Any]) -> "Sheet":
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
        origin = {KEY: self.origin.handed_down()} if self.origin else {}
        return {**self.place, "metadata": {SHEET: self, **origin}}

    def to_data(self, xy: Floats, index: int | None) -> Floats:
        """Marks that name no slice lie on the middle one."""
        index = self.slices // 2 if index is None else index
        data = map_points(self._pixels_to_data, np.insert(xy[:, ::-1], 0, index, axis=1))
        return data[:, -self.ndim :]

    def to_pixels(self, data: Floats, state: Mapping[str, Any]) -> Floats:
        """From the data of a Points or Shapes layer, however that lies."""
        in_mm = has_units(state["units"]) and self.has_units
        to_world, points = data_to_world(self.place, in_mm), np.zeros((len(data), 3))
        points[:, -data.shape[1] :] = data
        world = map_points(data_to_world(state, in_mm), points)
        if data.shape[1] < self.ndim:
            world[:, 0] = to_world[0, 3] + to_world[0, 0] * (self.slices // 2)
        return map_points(np.linalg.inv(to_world @ self._pixels_to_data), world)

    @property
    def _pixels_to_data(self) -> Floats:
        if self.origin is None:
            return np.eye(4)
        stored, to_stored = self.origin.stored, np.eye(4)
        to_stored[:3, :3] = np.column_stack([stored_index(stored, *e) for e in np.eye(3)[::-1]])
        return np.asarray(stored.indices_to(self.origin.shown) @ to_stored)


def sheet_under(marks: Layer, layers: Iterable[Layer]) -> Sheet:
    """The image that these points or shapes belong to; with none, their own coordinates count."""
    if SHEET in marks.metadata:
        return cast(Sheet, marks.metadata[SHEET])
    if (image := base_of(marks, layers)) is not None and image.ndim <= 3:
        return Sheet.of(image)
    return Sheet(place_of(marks), origin=marks.metadata.get(KEY))

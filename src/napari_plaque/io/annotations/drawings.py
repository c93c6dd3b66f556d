"""What the readers of outline formats have in common."""

from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import ArrayLike

from napari_plaque.core.arrays import Floats
from napari_plaque.core.errors import PlaqueError

MAX_OUTLINE_MB = 50
_MAX_PIXELS = 1e9
# The crossings to repair grow with the square of this.
MAX_TANGLE = 200


@dataclass(frozen=True)
class Drawing:
    """An area, with 0,0 at the top left corner of the picture, as the drawing tools have it."""

    name: str
    shape: shapely.Geometry
    slice: int | None = None


# Anything else that was drawn is a word for its kind, such as "line".
Drawn = Drawing | str


def as_vertices(coordinates: ArrayLike) -> Floats:
    vertices = np.asarray(coordinates, dtype=float)
    vertices = vertices[:, :2] if vertices.size else np.zeros((0, 2))
    if not (np.abs(vertices) < _MAX_PIXELS).all():
        raise PlaqueError("a coordinate is not a place in a picture. Export the file again.")
    return vertices


def enclosed(coordinates: ArrayLike) -> shapely.Geometry:
    """All that a closed stroke surrounds, even if it crosses itself; empty if that is nothing."""
    vertices = as_vertices(coordinates)
    if len(vertices) < 3:
        return shapely.Polygon()
    return repaired(shapely.Polygon(vertices))


def repaired(area: shapely.Geometry) -> shapely.Geometry:
    if area.is_valid:
        return area
    left, top, right, bottom = area.bounds
    if area.length > MAX_TANGLE * np.hypot(right - left, bottom - top):
        raise PlaqueError("an outline is a tangle of crossing lines. Delete it, or draw it again.")
    return shapely.make_valid(area, method="structure", keep_collapsed=False)


def ellipse(left: float, top: float, right: float, bottom: float) -> shapely.Geometry:
    """The ellipse in a box, within 0.01% in area."""
    angles = np.linspace(0, 2 * np.pi, 360, endpoint=False)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    return enclosed((left, top) + (circle + 1) / 2 * (right - left, bottom - top))


def rectangle(left: float, top: float, right: float, bottom: float) -> shapely.Geometry:
    return enclosed([(left, top), (right, top), (right, bottom), (left, bottom)])

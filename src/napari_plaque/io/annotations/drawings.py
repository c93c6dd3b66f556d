"""What the readers of outline formats have in common."""

from dataclasses import dataclass
from functools import reduce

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


def keyhole_ring(polygon: shapely.Polygon) -> Floats:
    """napari leaves a hole open if the line runs out to it, around it the other way, and back."""
    polygon = shapely.orient_polygons(polygon)
    outer = np.array(polygon.exterior.coords)
    if not polygon.interiors:
        return outer[:-1]
    holes = (np.vstack([hole.coords, outer[:1]]) for hole in polygon.interiors)
    return np.vstack([outer, *holes])[:-1]


def keyhole_area(ring: Floats) -> shapely.Polygon | shapely.MultiPolygon:
    """A line that comes back to its start goes on around a hole."""
    returns = np.flatnonzero((ring == ring[0]).all(axis=1))[1:]
    parts = [part for part in np.split(ring, returns) if len(part) > 2]
    if not parts:
        return shapely.Polygon()
    rings = [parts[0], *(hole[1:] for hole in parts[1:] if len(hole) > 3)]
    return repaired(reduce(shapely.difference, (repaired(shapely.Polygon(e)) for e in rings)))

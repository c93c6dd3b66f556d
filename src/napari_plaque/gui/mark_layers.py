"""Outline and landmark files as Shapes and Points, and back."""

from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from pathlib import Path
from typing import Any

import napari
import numpy as np
import shapely
from napari.layers import Image, Layer

from napari_plaque.core.arrays import Floats
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.grid import map_points
from napari_plaque.gui.contour_layer import outline_of
from napari_plaque.gui.file_layers import LayerData, name_colors
from napari_plaque.gui.frame import AXES, PLAIN, Frame, data_to_patient
from napari_plaque.io.drawings import repaired
from napari_plaque.io.landmarks import read_landmarks
from napari_plaque.io.outlines import Outline, read_outlines


def placement_of(layer: Layer) -> dict[str, Any]:
    return {key: getattr(layer, key)[-2:] for key in ("scale", "translate", "units")}


def picture_placement(viewer: napari.Viewer | None) -> dict[str, Any]:
    """Where the selected picture lies, else the topmost: marks in pixels belong on it."""
    if viewer is None:
        return {}
    flat = [layer for layer in viewer.layers if isinstance(layer, Image) and layer.ndim == 2]
    flat.sort(key=lambda layer: (layer in viewer.layers.selection, layer.visible))
    return placement_of(flat[-1]) if flat else {}


def outline_layer(
    path: Path, picture: Mapping[str, Any], on_left_out: Callable[[str], None]
) -> LayerData:
    """`picture` holds the scale, translation and units of the picture they were drawn on."""
    outlines = read_outlines(path, on_left_out=on_left_out)
    if not outlines:
        raise PlaqueError(f"{path} holds no outline that encloses an area.")
    parts = [(each.name, part) for each in outlines for part in shapely.get_parts(each.shape)]
    names = dict(enumerate(dict.fromkeys(name for name, _ in parts), start=1))
    colors = {names[label]: color for label, color in name_colors(names).items()}
    polygons = [_with_holes(part)[:, ::-1] for _, part in parts]
    arguments = {
        "name": path.stem,
        "shape_type": "polygon",
        "features": {"name": [name for name, _ in parts]},
        "face_color": [colors[name] for name, _ in parts],
        "edge_color": "transparent",
        "edge_width": 0,
        "opacity": 0.45,
    }
    return polygons, {**arguments, **picture}, "shapes"


def landmark_layer(path: Path, picture: Mapping[str, Any], frame: Frame | None) -> LayerData:
    landmarks = read_landmarks(path)
    arguments: dict[str, Any] = {
        "name": path.name.split(".")[0],
        "features": {"name": list(landmarks.names)},
        "face_color": "yellow",
    }
    if landmarks.points.shape[1] == 2:
        size = max(3.0, np.ptp(landmarks.points, axis=0).max() / 80)
        return landmarks.points[:, ::-1], {**arguments, "size": size, **picture}, "points"
    world = map_points(np.linalg.inv((frame or PLAIN).world_to_patient), landmarks.points)
    arguments |= {"size": 2, "units": ("mm",) * 3, "axis_labels": AXES}
    return world, arguments, "points"


def points_for_file(
    data: Floats, state: Mapping[str, Any], frame: Frame | None, picture: Mapping[str, Any]
) -> Floats:
    """Patient (x, y, z) in mm for a volume; pixels (x, y) for a picture."""
    if data.shape[1] == 2:
        return _in_pixels(data, state, picture)
    return map_points(data_to_patient(state, frame)[0], data)


def outlines_for_file(
    data: Sequence[Floats], state: Mapping[str, Any], picture: Mapping[str, Any]
) -> list[Outline]:
    """In the pixels of the picture. Shapes of a stack keep the number of their slice."""
    names = state["features"].get("name", [""] * len(data))
    outlines = []
    for vertices, kind, name in zip(data, state["shape_type"], names, strict=True):
        if kind in ("line", "path"):
            raise PlaqueError(f'"{state["name"]}" has a {kind}, which encloses no area. Delete it.')
        ring = _in_pixels(outline_of(vertices, kind), state, picture)
        index = round(vertices[0, -3]) if vertices.shape[1] > 2 else None
        outlines.append(Outline(str(name), _area(ring), index))
    return outlines


def _in_pixels(points: Floats, state: Mapping[str, Any], picture: Mapping[str, Any]) -> Floats:
    world = points * state["scale"][-2:] + state["translate"][-2:]
    target = picture or state
    return np.asarray((world - target["translate"][-2:]) / target["scale"][-2:])[:, ::-1]


def _with_holes(polygon: shapely.Polygon) -> Floats:
    """napari leaves a hole open if the line runs out to it, around it the other way, and back."""
    polygon = shapely.orient_polygons(polygon)
    outer = np.array(polygon.exterior.coords)
    if not polygon.interiors:
        return outer[:-1]
    holes = (np.vstack([hole.coords, outer[:1]]) for hole in polygon.interiors)
    return np.vstack([outer, *holes])[:-1]


def _area(ring: Floats) -> shapely.Polygon | shapely.MultiPolygon:
    """A line that comes back to its start goes on around a hole."""
    returns = np.flatnonzero((ring == ring[0]).all(axis=1))[1:]
    outer, *holes = (part for part in np.split(ring, returns) if len(part) > 2)
    areas = [repaired(shapely.Polygon(outer)), *(repaired(shapely.Polygon(h[1:])) for h in holes)]
    return repaired(reduce(shapely.difference, areas))

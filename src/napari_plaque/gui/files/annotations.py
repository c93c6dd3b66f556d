"""Outline and landmark files as Shapes and Points, and back."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from napari_plaque.core.arrays import Floats
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.grid import Grid, map_points
from napari_plaque.gui.files.images import name_colors
from napari_plaque.gui.layers.contour_layer import outline_of
from napari_plaque.gui.layers.geometry import LayerData, WorldAxes, data_to_patient, data_to_world
from napari_plaque.gui.layers.pixel_space import PixelSpace
from napari_plaque.io.annotations.drawings import repaired
from napari_plaque.io.landmarks import Landmarks
from napari_plaque.io.outlines import Outline, read_outlines

_POINT_MM = 2.0


def annotation_name(path: Path) -> str:
    return path.stem.removesuffix(".mrk")


def outline_layer(path: Path, space: PixelSpace, on_left_out: Callable[[str], None]) -> LayerData:
    is_qupath = path.suffix.lower() in (".geojson", ".json")
    offset = space.offset if is_qupath else (0.0, 0.0)
    outlines = read_outlines(path, offset=offset, on_left_out=on_left_out)
    if not outlines:
        raise PlaqueError(f"{path} holds no outline that encloses an area.")
    planes = {each.slice for each in outlines}
    if space.ndim == 2 and len(planes - {None}) > 1:
        raise PlaqueError(f"{path} has outlines on several slices. Open their stack first.")
    if space.slices > 1 and None in planes:
        on_left_out(f"{path.name} has outlines that name no slice. They are on the middle one.")
    parts = [(each, part) for each in outlines for part in shapely.get_parts(each.shape)]
    names = [each.name for each, _ in parts]
    colors = colors_by_name(names)
    polygons = [
        _on_one_slice(space.to_data(_with_holes(part), each.slice if space.slices > 1 else 0))
        for each, part in parts
    ]
    arguments = {
        "name": f"{annotation_name(path)} outlines",
        "shape_type": "polygon",
        "features": {"name": names},
        "face_color": [colors[name] for name in names],
        "edge_color": "transparent",
        "edge_width": 0,
        "opacity": 0.45,
    }
    return polygons, arguments | space.arguments, "shapes"


def pixel_points_layer(
    points: Floats, names: Sequence[str], name: str, space: PixelSpace, color: str = "yellow"
) -> LayerData:
    size = max(3.0, np.ptp(points, axis=0).max() / 60)
    arguments = {"name": name, "features": {"name": list(names)}, "face_color": color, "size": size}
    return space.to_data(points, None), arguments | space.arguments, "points"


def patient_points_layer(landmarks: Landmarks, name: str, space: PixelSpace) -> LayerData:
    """In the voxels of the volume that shows, so that each appears on its nearest slice."""
    if space.geometry:
        axes, place = space.geometry.axes, space.arguments
    else:
        grid = Grid.axial((1, 1, 1), (1, 1, 1))
        axes = WorldAxes.of(grid)
        place = axes.placement(grid, grid)
    to_data = np.linalg.inv(axes.world_to_patient @ data_to_world(place))
    style = {"face_color": "yellow", "size": _POINT_MM / abs(place["scale"][-1])}
    arguments = {"name": name, "features": {"name": list(landmarks.names)}, **style, **place}
    return map_points(to_data, landmarks.points), arguments, "points"


def points_for_file(data: Floats, attributes: Mapping[str, Any], space: PixelSpace) -> Floats:
    """Patient (x, y, z) in mm for a volume; pixels (x, y) for a picture."""
    if data.shape[1] == 2:
        return space.to_pixels(data, attributes)[:, :0:-1]
    # Points with no unit of their own are drawn in that of their image.
    if space.has_size and not PixelSpace(attributes).has_size:
        attributes = {
            **attributes,
            "units": space.place["units"] if space.has_units else ("mm",) * 3,
        }
    return map_points(data_to_patient(attributes, space.geometry and space.geometry.axes)[0], data)


def outlines_for_file(
    data: Sequence[Floats], attributes: Mapping[str, Any], space: PixelSpace
) -> list[Outline]:
    """In the pixels of the image's file. Shapes of a stack keep the number of their slice."""
    if attributes["ndim"] > 3:
        raise PlaqueError(
            f'"{attributes["name"]}" has {attributes["ndim"]} axes. Draw on one volume.'
        )
    names = attributes["features"].get("name", [""] * len(data))
    outlines = []
    for vertices, kind, name in zip(data, attributes["shape_type"], names, strict=True):
        if kind in ("line", "path"):
            raise PlaqueError(
                f'"{attributes["name"]}" has a {kind}, which encloses no area. Delete it.'
            )
        flat = outline_of(vertices, kind)
        is_stacked = vertices.shape[1] == 3
        ring = space.to_pixels(
            np.insert(flat, 0, vertices[0, 0], 1) if is_stacked else flat, attributes
        )
        if is_stacked and max(np.ptp(vertices[:, 0]), np.ptp(ring[:, 0])) > 1:
            raise PlaqueError(
                f'"{attributes["name"]}" has a shape that crosses the slices of its image. '
                "Delete it, or convert the layer to labels and save those."
            )
        index = round(ring[:, 0].mean()) if is_stacked else None
        outlines.append(
            Outline(name if isinstance(name, str) else "", _area(ring[:, :0:-1]), index)
        )
    return outlines


def colors_by_name(names: Iterable[str]) -> dict[str, str]:
    numbered = dict(enumerate(dict.fromkeys(names), start=1))
    return {numbered[label]: color for label, color in name_colors(numbered).items()}


def _on_one_slice(vertices: Floats) -> Floats:
    """napari draws a shape only if all its vertices have the same slice."""
    if vertices.shape[1] == 3:
        vertices[:, 0] = round(vertices[:, 0].mean())
    return vertices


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
    parts = [part for part in np.split(ring, returns) if len(part) > 2]
    if not parts:
        return shapely.Polygon()
    rings = [parts[0], *(hole[1:] for hole in parts[1:] if len(hole) > 3)]
    return repaired(reduce(shapely.difference, (repaired(shapely.Polygon(e)) for e in rings)))

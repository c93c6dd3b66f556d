"""Saving layers so that they overlay the original in other tools."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import napari
import numpy as np
from napari.layers import Layer

from napari_plaque.core.arrays import Floats
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.core.volume import Volume
from napari_plaque.gui.files.annotations import colors_by_name, outlines_for_file, points_for_file
from napari_plaque.gui.files.recovery import names_and_colors
from napari_plaque.gui.layers.case_layers import ALL_OUTLINES
from napari_plaque.gui.layers.geometry import (
    GEOMETRY,
    geometry_of,
    in_memory,
    to_picture,
    to_volume,
)
from napari_plaque.gui.layers.pixel_space import PIXEL_SPACE, PixelSpace, pixel_space_of
from napari_plaque.gui.layers.placement import place_of
from napari_plaque.gui.layers.voxel_size import ensure_sizes
from napari_plaque.gui.workspace import workspace_of
from napari_plaque.io.landmarks import write_points as write_point_file
from napari_plaque.io.outlines import write_outlines
from napari_plaque.io.slides.pictures import write_picture
from napari_plaque.io.suffixes import OME_SUFFIXES, suffix_of
from napari_plaque.io.volumes import write_labels as write_label_file
from napari_plaque.io.volumes import write_volume

Value = TypeVar("Value")


def write_image(path: str, data: Any, attributes: dict[str, Any]) -> list[str]:
    target = _new(path)
    if _is_picture(target, attributes):
        picture = to_picture(data, attributes)
        _run(lambda progress: write_picture(picture, target, progress))
    else:
        volume = _volume(data, attributes, "image")
        _run(lambda progress: write_volume(in_memory(volume, attributes["name"]), target, progress))
    return [path]


def write_labels(path: str, data: Any, attributes: dict[str, Any]) -> list[str]:
    target, labels = _new(path), np.array(data[0] if attributes["multiscale"] else data)
    attributes = attributes | {"multiscale": False, "rgb": False}
    if _is_picture(target, attributes):
        return write_image(path, labels, attributes)
    volume = _volume(labels, attributes, "labels")
    names, colors = names_and_colors(labels, attributes)
    _run(lambda progress: write_label_file(volume, target, names, colors, progress))
    return [path]


def write_shapes(path: str, data: list[Floats], attributes: dict[str, Any]) -> list[str]:
    """A case's contour layer shows one slice, and saves all."""
    target, offset = _new(path), (0.0, 0.0)
    if every_slice := attributes["metadata"].get(ALL_OUTLINES):
        outlines, colors = _run(every_slice)
    else:
        space = _pixel_space(attributes)
        outlines, offset = outlines_for_file(data, attributes, space), space.offset
        colors = colors_by_name(each.name for each in outlines)
    write_outlines(outlines, target, colors, offset=offset)
    return [path]


def write_points(path: str, data: Floats, attributes: dict[str, Any]) -> list[str]:
    space = _pixel_space(attributes)
    if data.shape[1] > 2 and not (space.has_size or PixelSpace(attributes).has_size):
        attributes = _placed(attributes)
    points = points_for_file(data, attributes, space)
    names = [
        name if isinstance(name, str) else "" for name in attributes["features"].get("name", ())
    ]
    write_point_file(points, names or None, _new(path))
    return [path]


def _is_picture(path: Path, attributes: dict[str, Any]) -> bool:
    return len(attributes["scale"]) == 2 and suffix_of(path) in OME_SUFFIXES


def _volume(data: Any, attributes: dict[str, Any], kind: str) -> Volume:
    if attributes.get("rgb"):
        raise PlaqueError(f'"{attributes["name"]}" is a color picture. End the name with .ome.tif.')
    return to_volume(data, _placed(attributes), kind, None)


def _placed(attributes: dict[str, Any]) -> dict[str, Any]:
    """With what the viewer knows of the layer's geometry, and what the user has to add."""
    viewer, layer = _find(attributes)
    if layer is None:
        return attributes
    ensure_sizes(workspace_of(viewer).window, [layer], viewer.layers)
    return (
        attributes | place_of(layer) | {"metadata": {GEOMETRY: geometry_of(layer, viewer.layers)}}
    )


def _pixel_space(attributes: dict[str, Any]) -> PixelSpace:
    viewer, layer = _find(attributes)
    if layer is None:
        return attributes["metadata"].get(PIXEL_SPACE) or PixelSpace(
            attributes, geometry=attributes["metadata"].get(GEOMETRY)
        )
    return pixel_space_of(layer, viewer.layers)


def _find(attributes: dict[str, Any]) -> tuple[napari.Viewer, Layer | None]:
    """napari hands a writer the layer's state, whose metadata are the layer's own."""
    viewer = napari.current_viewer()
    layers = viewer.layers if viewer else ()
    return viewer, next((each for each in layers if each.metadata is attributes["metadata"]), None)


def _run(work: Callable[[Progress], Value]) -> Value:
    """napari wants the file from this very call, so it waits while the window stays alive."""
    viewer = napari.current_viewer()
    return workspace_of(viewer).state.jobs.call("Saving", work) if viewer else work(SILENT)


def _new(path: str) -> Path:
    """napari asks before it replaces a file, but a case's own inputs and edits are off limits."""
    viewer, target = napari.current_viewer(), Path(path)
    session = workspace_of(viewer).state.session if viewer else None
    if session and target.exists() and session.owns(target):
        raise PlaqueError(
            f"{target} belongs to the open case and stays as it is. Choose another name."
        )
    return target

"""Saving layers so that they overlay the original in other tools."""

from pathlib import Path
from typing import Any

import napari
import numpy as np
from napari.utils.colormaps.standardize_color import rgb_to_hex

from napari_plaque.core.arrays import Floats
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.volume import Volume
from napari_plaque.gui.file_layers import name_colors
from napari_plaque.gui.frame import Frame, frame_in, to_picture, to_volume
from napari_plaque.gui.mark_layers import outlines_for_file, picture_placement, points_for_file
from napari_plaque.gui.stage import ALL_OUTLINES
from napari_plaque.gui.workspace import workspace_of
from napari_plaque.io.landmarks import write_points as write_point_file
from napari_plaque.io.outlines import write_outlines
from napari_plaque.io.pictures import write_picture
from napari_plaque.io.suffixes import OME_SUFFIXES, suffix_of
from napari_plaque.io.volumes import write_labels as write_label_file
from napari_plaque.io.volumes import write_volume


def write_image(path: str, data: Any, state: dict[str, Any]) -> list[str]:
    if len(state["scale"]) == 2 and suffix_of(Path(path)) in OME_SUFFIXES:
        write_picture(to_picture(data, state), _new(path))
    else:
        volume = to_volume(data, state, "image", _frame())
        write_volume(Volume(np.asarray(volume.data), volume.grid), _new(path))
    return [path]


def write_labels(path: str, data: Any, state: dict[str, Any]) -> list[str]:
    volume = to_volume(np.asarray(data), state, "labels", _frame())
    features, colormap = state["features"], state["colormap"]
    names = dict(zip(features.get("index", ()), features.get("name", ()), strict=False))
    present = [label for label in np.unique(volume.data).tolist() if label]
    colors = {label: str(rgb_to_hex(colormap.map(label))[0])[:7] for label in present}
    write_label_file(volume, _new(path), {int(n): str(name) for n, name in names.items()}, colors)
    return [path]


def write_shapes(path: str, data: list[Floats], state: dict[str, Any]) -> list[str]:
    """A case's contour layer shows one slice, and saves all."""
    if every_slice := state["metadata"].get(ALL_OUTLINES):
        outlines, colors = every_slice()
    else:
        picture = picture_placement(napari.current_viewer()) if state["ndim"] == 2 else {}
        outlines = outlines_for_file(data, state, picture)
        names = dict(enumerate(dict.fromkeys(each.name for each in outlines), start=1))
        colors = {names[label]: color for label, color in name_colors(names).items()}
    write_outlines(outlines, _new(path), colors)
    return [path]


def write_points(path: str, data: Floats, state: dict[str, Any]) -> list[str]:
    points = points_for_file(data, state, _frame(), picture_placement(napari.current_viewer()))
    names = state["features"].get("name")
    write_point_file(points, None if names is None else [str(name) for name in names], _new(path))
    return [path]


def _frame() -> Frame | None:
    viewer = napari.current_viewer()
    return frame_in(viewer.layers) if viewer else None


def _new(path: str) -> Path:
    """napari asks before it replaces a file, but a case's own inputs and edits are off limits."""
    viewer, target = napari.current_viewer(), Path(path)
    reading = workspace_of(viewer).desk.reading if viewer else None
    if reading and target.exists() and reading.owns(target):
        raise PlaqueError(
            f"{target} belongs to the open case and stays as it is. Choose another name."
        )
    return target

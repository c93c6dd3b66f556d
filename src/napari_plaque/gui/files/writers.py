"""Saving layers so that they overlay the original in other tools."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import napari
import numpy as np
from napari.layers import Layer

from napari_plaque.core.arrays import Floats
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.label_names import colors_of_names
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.core.tissues import ARTIFACT
from napari_plaque.core.volume import Volume
from napari_plaque.gui import compat
from napari_plaque.gui.files.annotations import (
    PixelSpace,
    outlines_for_file,
    pixel_space_of,
    points_for_file,
)
from napari_plaque.gui.layers.case_layers import ALL_OUTLINES
from napari_plaque.gui.layers.geometry import (
    GEOMETRY,
    PIXEL_SPACE,
    LayerData,
    geometry_of,
    has_size,
    in_memory,
    is_own,
    place_of,
    to_picture,
    to_volume,
)
from napari_plaque.gui.state.autosave import names_and_colors
from napari_plaque.gui.widgets.unsaved_layers import ensure_sizes
from napari_plaque.gui.workspace import workspace_of
from napari_plaque.io.landmarks import write_points as write_point_file
from napari_plaque.io.outlines import write_outlines
from napari_plaque.io.slides.pictures import write_picture
from napari_plaque.io.suffixes import OME_SUFFIXES, suffix_of
from napari_plaque.io.volumes import write_labels as write_label_file
from napari_plaque.io.volumes import write_volume

Value = TypeVar("Value")


def write(path: str, layers: list[LayerData]) -> list[str]:
    if len(layers) > 1:
        raise PlaqueError("This file type holds one layer. Select one, and save it alone.")
    ((data, meta, kind),), target = layers, _new(path)
    if kind == "points":
        _write_points(target, data, meta)
    elif kind == "shapes":
        _write_shapes(target, data, meta)
    elif _is_naparis(target, data, meta, kind):
        return compat.write_plain_image(path, data, meta, kind)
    elif kind == "labels":
        _write_labels(target, data, meta)
    else:
        _write_image(target, data, meta)
    return [path]


def _is_naparis(path: Path, data: Any, meta: dict[str, Any], kind: str) -> bool:
    """A name that ends in .ome.tif comes here unasked, also for a layer that is no scan."""
    if suffix_of(path) not in OME_SUFFIXES or meta["multiscale"]:
        return False
    ndim, is_sized = len(meta["scale"]), has_size(meta["scale"], meta["units"])
    is_scan = ndim == 2 or (ndim == 3 and is_sized and not meta.get("rgb"))
    return not is_scan or (kind == "labels" and not 0 <= data.min() <= data.max() <= ARTIFACT)


def _write_image(path: Path, data: Any, meta: dict[str, Any]) -> None:
    if _is_picture(path, meta):
        _run(partial(write_picture, to_picture(data, meta), path))
    else:
        volume = _volume(data, meta, "image")
        _run(lambda progress: write_volume(in_memory(volume, meta["name"]), path, progress))


def _write_labels(path: Path, data: Any, meta: dict[str, Any]) -> None:
    labels = np.array(data[0] if meta["multiscale"] else data)
    meta = meta | {"multiscale": False, "rgb": False}
    if _is_picture(path, meta):
        _write_image(path, labels, meta)
    else:
        volume = _volume(labels, meta, "labels")
        _run(partial(write_label_file, volume, path, *names_and_colors(labels, meta)))


def _write_shapes(path: Path, data: list[Floats], meta: dict[str, Any]) -> None:
    """A case's contour layer shows one slice, and saves all."""
    (_, layer), offset = _find(meta), (0.0, 0.0)
    if layer is not None and is_own(layer) and (every_slice := layer.metadata.get(ALL_OUTLINES)):
        outlines, colors = _run(every_slice)
    else:
        space = _pixel_space(meta)
        outlines, offset = outlines_for_file(data, meta, space), space.offset
        colors = colors_of_names(each.name for each in outlines)
    write_outlines(outlines, path, colors, offset=offset)


def _write_points(path: Path, data: Floats, meta: dict[str, Any]) -> None:
    space = _pixel_space(meta)
    if data.shape[1] > 2 and not (space.has_size or PixelSpace(meta).has_size):
        meta = _placed(meta)
    points = points_for_file(data, meta, space)
    names = [name if isinstance(name, str) else "" for name in meta["features"].get("name", ())]
    write_point_file(points, names or None, path)


def _is_picture(path: Path, meta: dict[str, Any]) -> bool:
    return len(meta["scale"]) == 2 and suffix_of(path) in OME_SUFFIXES


def _volume(data: Any, meta: dict[str, Any], kind: str) -> Volume:
    if meta.get("rgb"):
        raise PlaqueError(f'"{meta["name"]}" is a color picture. End the name with .ome.tif.')
    return to_volume(data, _placed(meta), kind, None)


def _placed(meta: dict[str, Any]) -> dict[str, Any]:
    """With what the viewer knows of the layer's geometry, and what the user has to add."""
    viewer, layer = _find(meta)
    if layer is None:
        return meta
    ensure_sizes(workspace_of(viewer).window, [layer], viewer.layers)
    return meta | place_of(layer) | {"metadata": {GEOMETRY: geometry_of(layer, viewer.layers)}}


def _pixel_space(meta: dict[str, Any]) -> PixelSpace:
    viewer, layer = _find(meta)
    if layer is None:
        return meta["metadata"].get(PIXEL_SPACE) or PixelSpace(
            meta, geometry=meta["metadata"].get(GEOMETRY)
        )
    return pixel_space_of(layer, viewer.layers)


def _find(meta: dict[str, Any]) -> tuple[napari.Viewer, Layer | None]:
    viewer = napari.current_viewer()
    return viewer, compat.layer_being_saved(viewer, meta) if viewer else None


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

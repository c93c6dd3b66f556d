"""Keeping what is painted or drawn on a layer that belongs to no case."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from napari.layers import Layer
from qtpy.QtGui import QColor

from napari_plaque.core.arrays import Array
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.grid import Grid
from napari_plaque.core.tissues import ARTIFACT
from napari_plaque.core.volume import Volume
from napari_plaque.gui.files.annotations import colors_by_name, outlines_for_file, points_for_file
from napari_plaque.gui.layers.geometry import volume_of
from napari_plaque.gui.layers.pixel_space import pixel_space_of
from napari_plaque.io.landmarks import write_points
from napari_plaque.io.outlines import write_outlines
from napari_plaque.io.volumes import write_labels, write_volume


def recovery_saver(layer: Layer, layers: Sequence[Layer], stem: Path) -> Callable[[], None]:
    """Saves the layer as it is now, and may be called from another thread."""
    data, attributes, kind = layer.as_layer_data_tuple()
    if kind == "labels":
        return partial(_write_labels, _snapshot(layer, layers), attributes, stem)
    space = pixel_space_of(layer, layers)
    if kind == "points":
        points = points_for_file(data, attributes, space)
        return partial(write_points, points, None, Path(f"{stem}.csv"))
    outlines = outlines_for_file(data, attributes, space)
    colors = colors_by_name(each.name for each in outlines)
    return partial(write_outlines, outlines, Path(f"{stem}.geojson"), colors, offset=space.offset)


def names_and_colors(
    labels: Array, attributes: Mapping[str, Any]
) -> tuple[dict[int, str], dict[int, str]]:
    features, colormap = attributes["features"], attributes["colormap"]
    pairs = zip(features.get("index", ()), features.get("name", ()), strict=False)
    present = [label for label in np.unique(labels).tolist() if label]
    colors = {label: QColor.fromRgbF(*colormap.map(label)[:3]).name() for label in present}
    return {int(label): str(name) for label, name in pairs}, colors


def _write_labels(volume: Volume, attributes: Mapping[str, Any], stem: Path) -> None:
    if volume.data.max() > ARTIFACT:
        write_volume(volume, Path(f"{stem}.nrrd"))
    else:
        write_labels(volume, Path(f"{stem}.seg.nrrd"), *names_and_colors(volume.data, attributes))


def _snapshot(layer: Layer, layers: Sequence[Layer]) -> Volume:
    try:
        return volume_of(layer, layers)
    except PlaqueError:
        # No voxel size is known, which is no reason to lose the paint.
        data = layer.data.reshape(-1, *layer.data.shape[-2:]).copy()
        return Volume(data, Grid.axial(data.shape, (1, 1, 1), anatomical=False))

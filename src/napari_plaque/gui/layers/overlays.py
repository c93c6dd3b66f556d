"""Layers that lie on the open case without being part of it."""

from typing import Any

import napari
from napari.layers import Layer

from napari_plaque.gui.layers.geometry import WorldAxes
from napari_plaque.pipeline.exam import Exam


def on_case(exam: Exam) -> dict[str, Any]:
    """Layer arguments for data in the voxels of the upright grid."""
    return WorldAxes.of(exam.grid).placement(exam.grid, exam.stored_grid)


def add_quietly(viewer: napari.Viewer, layer: Layer) -> None:
    """The active layer stays the active one, so the brush stays in the hand."""
    active = viewer.layers.selection.active
    viewer.layers.append(layer)
    viewer.layers.selection.active = active


def remove_if_there(viewer: napari.Viewer, layer: Layer) -> None:
    if layer in viewer.layers:
        viewer.layers.remove(layer)

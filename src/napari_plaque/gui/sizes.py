"""Giving layers from elsewhere the voxel size that every length depends on."""

from collections.abc import Sequence

from napari.layers import Layer
from qtpy.QtWidgets import QWidget

from napari_plaque.gui import questions
from napari_plaque.gui.frame import KEY, has_size


def ensure_sizes(parent: QWidget, layers: Sequence[Layer]) -> None:
    """One without a size takes that of another of its shape; failing that, the user is asked."""
    for layer in layers:
        if has_size(layer.scale, layer.units) or layer.ndim > 3:
            continue
        alike = (
            each
            for each in layers
            if has_size(each.scale, each.units) and each.data.shape == layer.data.shape
        )
        twin = next(alike, None)
        if twin is not None and KEY not in twin.metadata:
            layer.scale, layer.translate, layer.units = twin.scale, twin.translate, twin.units
        elif size := questions.ask_voxel_size(parent, layer.name, is_flat=layer.ndim == 2):
            layer.scale, layer.units = size[-layer.ndim :], ("mm",) * layer.ndim

"""Giving layers from elsewhere the voxel size that every length depends on."""

from collections.abc import Sequence

from napari.layers import Image, Labels, Layer
from qtpy.QtWidgets import QWidget

from napari_plaque.gui.layers.geometry import GEOMETRY, has_size, shape_of
from napari_plaque.gui.layers.pixel_space import PIXEL_SPACE
from napari_plaque.gui.widgets import dialogs


def ensure_sizes(parent: QWidget, layers: Sequence[Layer], others: Sequence[Layer] = ()) -> None:
    """One without a size takes that of another of its shape; failing that, the user is asked.

    Labels, points and shapes among `others` that lay on it stay on it. It stops at a question
    that is not answered.
    """
    for layer in layers:
        if _is_sized(layer) or layer.ndim > 3:
            continue
        twin = next((each for each in layers if _is_sized(each) and _is_alike(each, layer)), None)
        if twin is not None and GEOMETRY not in twin.metadata:
            layer.scale, layer.translate, layer.units = twin.scale, twin.translate, twin.units
            continue
        size = dialogs.ask_voxel_size(parent, layer.name, is_flat=layer.ndim == 2)
        if size is None:
            return
        for each in (layer, *others):
            if not _is_sized(each) and _is_alike(each, layer):
                each.scale, each.units = size[-layer.ndim :], ("mm",) * layer.ndim
                each.translate = each.translate * each.scale
                each.metadata.pop(PIXEL_SPACE, None)


def _is_sized(layer: Layer) -> bool:
    return has_size(layer.scale, layer.units)


def _is_alike(one: Layer, other: Layer) -> bool:
    if isinstance(one, Image | Labels) and isinstance(other, Image | Labels):
        return shape_of(one) == shape_of(other)
    return bool(one.ndim == other.ndim)

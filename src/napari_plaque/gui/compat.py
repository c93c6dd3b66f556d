"""Every reach past napari's public API. tests/gui/test_compat.py has a test for each."""

import gc
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any, TypeVar

import napari
import numpy as np
from napari.components.overlays import BrushCircleOverlay
from napari.layers import Layer, Shapes
from napari.utils.key_bindings import coerce_keybinding
from napari.utils.transforms import CompositeAffine
from qtpy.QtOpenGLWidgets import QOpenGLWidget
from qtpy.QtWidgets import QMainWindow, QWidget

from napari_plaque.core.arrays import Floats

LayerClass = TypeVar("LayerClass", bound=type)
# One of the pictures that napari registers for its own style sheet.
TICK_URL = "theme_dark:/check.svg"


def unwrapped(viewer: napari.Viewer) -> napari.Viewer:
    """Widgets are handed a proxy, whose layers would be proxies too."""
    return getattr(viewer, "__wrapped__", viewer)


def main_window(viewer: napari.Viewer) -> QMainWindow:
    window = viewer.window.main_menu.parentWidget()
    assert isinstance(window, QMainWindow)
    return window


def canvas_widget(viewer: napari.Viewer) -> QWidget:
    return main_window(viewer).findChildren(QOpenGLWidget)[0]


def dock_name(title: str) -> str:
    """As the Plugins menu names a dock, and finds it again. add_plugin_dock_widget differs."""
    return f"{title} (Plaque)"


def bind_free_keys(
    target: napari.Viewer | Layer, actions: Mapping[str | int, Callable[[], object]]
) -> Callable[[], None]:
    """Bind the keys that nobody has taken there. The result unbinds those that are still ours."""
    bound = {}
    for key, action in actions.items():

        def run(_: object, action: Callable[[], object] = action) -> None:
            action()

        if (binding := coerce_keybinding(key)) not in target.keymap:
            target.bind_key(binding, run)
            bound[binding] = run

    def unbind() -> None:
        for binding, run in bound.items():
            if target.keymap.get(binding) is run:
                target.bind_key(binding, None)

    return unbind


@contextmanager
def batched(viewer: napari.Viewer) -> Iterator[None]:
    """Change several layers, and redraw once.

    napari ends a batch by collecting all garbage, to free the textures of removed layers. With
    none removed, all objects are set aside for that moment, which spares a visible pause.
    """
    before = {*map(id, viewer.layers)}
    with ExitStack() as afterwards, viewer.layers.batched_update():
        yield
        if before <= {*map(id, viewer.layers)} and not gc.get_freeze_count():
            gc.collect(1)
            gc.freeze()
            afterwards.callback(gc.unfreeze)


def counts_as_labels(layer_class: LayerClass) -> LayerClass:
    """napari finds a layer's kind, and with it the writers and controls, by its class's name."""
    layer_class.__name__ = "Labels"
    return layer_class


def without_blank_direction(options: dict[str, Any]) -> dict[str, Any]:
    """In 3D, until the mouse has moved, named labels are asked for a value along array(None)."""
    is_blank = np.ndim(options.get("view_direction", 0)) == 0
    return options | {"view_direction": None} if is_blank else options


def hide_brush_backdrop(viewer: napari.Viewer) -> None:
    """It outlives the brush, and drawn alone it crashes Mesa's software renderer."""
    for overlay in viewer.canvas.overlays.values():
        if isinstance(overlay, BrushCircleOverlay):
            overlay.box = False


def convert_at_shape(shapes: Shapes, shape: tuple[int, ...]) -> None:
    """Make Convert to Labels fill an array of this shape.

    napari takes the scene's size for a place, which cuts the array short by the layer's
    translation. Its result is an array of floats, which no other caller passes.
    """

    def to_labels(labels_shape: Any = None) -> Any:
        is_from_menu = isinstance(labels_shape, np.ndarray) and labels_shape.dtype.kind == "f"
        return Shapes.to_labels(shapes, shape if is_from_menu else labels_shape)

    shapes.to_labels = to_labels


def layer_being_saved(viewer: napari.Viewer, meta: Mapping[str, Any]) -> Layer | None:
    """A writer is handed a layer's attributes only, but the metadata are the layer's own."""
    return next((each for each in viewer.layers if each.metadata is meta["metadata"]), None)


def write_plain_image(path: str, data: Any, meta: dict[str, Any], kind: str) -> list[str]:
    """Save as napari does without this plugin."""
    from napari_builtins import io

    write = io.napari_write_labels if kind == "labels" else io.napari_write_image
    return [written] if (written := write(path, data, meta)) else []


def composed_affine(ndim: int, **parts: Any) -> Floats:
    """A layer's scale, translate, rotate and shear as one matrix."""
    return np.asarray(CompositeAffine(**parts, ndim=ndim).affine_matrix)

"""Each test names the assumption about napari on which one part of gui/compat.py rests."""

import gc

import numpy as np
import pytest
import tifffile
from napari._qt.qt_main_window import _instantiate_dock_widget
from napari.components.overlays import BrushCircleOverlay
from napari.layers import Image, Labels, Shapes
from qtpy.QtGui import QPixmap
from qtpy.QtWidgets import QDockWidget, QWidget

from napari_plaque.gui import compat
from tests.gui.user import choose_in_menu


def test_a_widget_is_handed_a_proxy_that_wraps_the_viewer(user):
    class Probe(QWidget):
        def __init__(self, napari_viewer):
            super().__init__()
            self.viewer = napari_viewer

    proxied = _instantiate_dock_widget(Probe, user.viewer).viewer
    assert proxied is not user.viewer and compat.unwrapped(proxied) is user.viewer


def test_the_menu_bar_belongs_to_the_main_window(user):
    assert compat.main_window(user.viewer) is user.viewer.window._qt_window


def test_the_first_opengl_widget_is_the_canvas(user):
    assert compat.canvas_widget(user.viewer) is user.viewer.window._qt_viewer.canvas.native


def test_the_plugins_menu_names_a_dock_after_the_display_name(user):
    choose_in_menu(user.viewer.window.plugins_menu, "Plaque", "Correct bias")
    widget = user.viewer.window.dock_widgets[compat.dock_name("Correct bias")]
    assert isinstance(widget.native.parentWidget(), QDockWidget)
    user.viewer.window.remove_dock_widget(widget.native)


def test_a_keymap_holds_bindings_by_their_coerced_key():
    layer, pressed = Image(np.zeros((2, 2))), []
    layer.bind_key("G", theirs := lambda _: None)
    unbind = compat.bind_free_keys(layer, dict.fromkeys("GHJ", lambda: pressed.append(1)))
    layer.keymap[compat.coerce_keybinding("H")](layer)
    layer.bind_key("J", theirs, overwrite=True)
    unbind()
    assert pressed and {str(key): x for key, x in layer.keymap.items()} == dict.fromkeys(
        "GJ", theirs
    )


def test_a_batch_of_layers_ends_with_a_full_collection(user, monkeypatch):
    layer, frozen = user.viewer.add_image(np.zeros((2, 2))), []
    gc.unfreeze()
    monkeypatch.setattr(
        gc, "collect", lambda level=2: frozen.append(gc.get_freeze_count()) if level == 2 else 0
    )
    with compat.batched(user.viewer):
        layer.visible = False
    with compat.batched(user.viewer):
        user.viewer.layers.remove(layer)
    assert [count > 0 for count in frozen] == [True, False] and not gc.get_freeze_count()
    gc.freeze()


def test_a_layers_kind_is_the_name_of_its_class():
    class Mine(Labels):
        pass

    blank = np.zeros((2, 2), int)
    assert Mine(blank).as_layer_data_tuple()[2] == "mine"
    assert compat.counts_as_labels(Mine)(blank).as_layer_data_tuple()[2] == "labels"


def test_the_brush_circle_is_a_canvas_overlay_with_a_box(user):
    compat.hide_brush_backdrop(user.viewer)
    overlays = user.viewer.canvas.overlays.values()
    assert [x.box for x in overlays if isinstance(x, BrushCircleOverlay)] == [False]


def test_converting_shapes_passes_a_wrong_shape_of_floats(user):
    user.viewer.add_image(np.zeros((20, 20)), translate=(12, 12))
    shapes = user.viewer.add_layer(Shapes([[[2, 2], [15, 15]]], translate=(12, 12)))
    user.convert_to_labels(shapes)
    assert user.viewer.layers[-1].data.shape == (8, 8), "napari has mended it: drop the workaround"
    compat.convert_at_shape(shapes, (20, 20))
    user.convert_to_labels(shapes)
    assert user.viewer.layers[2].data.shape == (20, 20) and shapes.to_labels((3, 3)).shape == (3, 3)


def test_a_layers_attributes_hold_its_own_metadata(user):
    _, second = (user.viewer.add_image(np.zeros((2, 2))) for _ in range(2))
    assert compat.layer_being_saved(user.viewer, second.as_layer_data_tuple()[1]) is second


def test_naparis_own_writers_can_be_called(tmp_path):
    for layer in (Image(np.ones((2, 2, 5, 5))), Labels(np.full((5, 5), 300))):
        (path,) = compat.write_plain_image(str(tmp_path / "a.tif"), *layer.as_layer_data_tuple())
        assert np.array_equal(tifffile.imread(path), layer.data)


def test_a_layer_composes_its_affine_in_this_order():
    parts = {"scale": (2, 3), "translate": (5, 7), "rotate": 30, "shear": [0.2]}
    expected = Image(np.zeros((2, 2)), **parts).data_to_world((1, 4))
    assert np.allclose((compat.composed_affine(2, **parts) @ (1, 4, 1))[:2], expected)


def test_the_dark_theme_has_a_tick(user):
    assert not QPixmap(compat.TICK_URL).isNull()


def test_named_labels_fail_to_give_a_status_in_3d_without_a_direction():
    layer = Labels(np.ones((2, 2, 2), int), features={"index": [1], "name": ["a"]})
    place = {"view_direction": np.asarray(None), "dims_displayed": [0, 1, 2], "world": True}
    with pytest.raises(TypeError):
        layer.get_status((0, 0, 0), **place | {"view_direction": None})
    assert layer.get_value((0, 0, 0), **compat.without_blank_direction(place)) in (1, None)

"""The one layer that holds the slide, and stands in for the case while sections show."""

import napari
import numpy as np
from napari.layers import Image, Layer
from numpy.typing import ArrayLike

from napari_plaque.core.arrays import Floats
from napari_plaque.gui.layers.case_layers import set_changed
from napari_plaque.gui.layers.geometry import AXES
from napari_plaque.gui.layers.overlays import remove_if_there
from napari_plaque.study.histology.display import SectionView


class SlideLayer:
    """It is flat, so the slice slider keeps its step. Screen places are (x, y) on the canvas."""

    def __init__(self, viewer: napari.Viewer) -> None:
        self.viewer, self._camera = viewer, viewer.scene.camera
        self.layer: Image | None = None
        self._hidden: list[Layer] = []
        self._before: tuple[Layer | None, tuple[float, ...], float] = (None, (), 1)
        self._shown: tuple[object, ...] = ()

    @property
    def is_displaced(self) -> bool:
        """Whether the user has turned to something else by napari's own controls."""
        layers, dims = self.viewer.layers, self.viewer.dims
        return self.layer is not None and (
            layers.selection.active is not self.layer
            or dims.displayed != (dims.ndim - 2, dims.ndim - 1)
        )

    def show(self, view: SectionView, source: object) -> bool:
        """Says whether the picture is another. After a refit it stays exactly where it is."""
        wanted = (source, view.name, view.placement is None)
        if self.layer is not None and wanted == self._shown:
            return False
        self._shown, small, layers = wanted, view.levels[-1], self.viewer.layers
        if self.layer is None:
            self._before = layers.selection.active, self._camera.center, self._camera.zoom
            self.viewer.dims.ndisplay = 2
            self.viewer.dims.order = tuple(range(self.viewer.dims.ndim))
            self._hidden = [layer for layer in layers if layer.visible]
        shift = np.array(self._before[1][-2:]) - view.box.mean(axis=0)[::-1] * view.pixel_mm
        place = {"scale": (view.pixel_mm,) * 2, "translate": shift, "name": f"section {view.name}"}
        limits = (0, 255 if small.dtype == np.uint8 else float(np.max(small)) or 1)
        old = self.layer
        if old is not None and (old.rgb, old.dtype) == (small.ndim == 3, small.dtype):
            old.data = view.levels
            set_changed(old, contrast_limits=limits, **place)
            return True
        with layers.batched_update():
            self.layer = Image(
                view.levels,
                multiscale=True,
                rgb=small.ndim == 3,
                contrast_limits=limits,
                interpolation2d="linear",
                units=("mm", "mm"),
                axis_labels=AXES[1:],
                **place,
            )
            for layer in self._hidden:
                set_changed(layer, visible=False)
            layers.append(self.layer)
        if old is not None:
            remove_if_there(self.viewer, old)
            layers.selection.active = self.layer
        return True

    def take_down(self, restore_camera: bool) -> None:
        layer, self.layer, layers = self.layer, None, self.viewer.layers
        if layer is None:
            return
        (active, center, zoom), chosen = self._before, layers.selection.active
        with layers.batched_update():
            remove_if_there(self.viewer, layer)
            for each in self._hidden:
                set_changed(each, visible=True)
        self._hidden, self._before, self._shown = [], (None, (), 1), ()
        active = active if chosen in (layer, None) else chosen
        if active is not None and active in layers:
            layers.selection.active = active
        if restore_camera:
            self._camera.update({"center": center, "zoom": zoom})

    def fit(self, box: Floats, share: float) -> None:
        """Fill this share of the canvas, from its left, with a box of pixels."""
        assert self.layer is not None
        room = self._size * (share, 1)
        self._camera.zoom = float(min(room / (np.ptp(box, axis=0) * self.layer.scale[0])))
        self.bring(box.mean(axis=0), room / 2)

    def bring(self, pixel: ArrayLike, spot: ArrayLike) -> None:
        """Pan so that a pixel of the slide lies at a spot on the screen."""
        move = np.subtract(self.to_screen(pixel), spot) / (self._camera.zoom * self._signs)
        self._camera.center = tuple(np.add(self._camera.center, (0, *move[::-1])))

    def to_screen(self, pixels: ArrayLike) -> Floats:
        scale, shift = self.screen_map
        return np.asarray(np.multiply(pixels, scale) + shift)

    def to_pixels(self, spots: ArrayLike) -> Floats:
        scale, shift = self.screen_map
        return np.asarray(np.subtract(spots, shift) / scale)

    @property
    def screen_map(self) -> tuple[Floats, Floats]:
        assert self.layer is not None
        zoom = self._camera.zoom * self._signs
        offset = (self.layer.translate - self._camera.center[1:])[::-1]
        return self.layer.scale[::-1] * zoom, self._size / 2 + offset * zoom

    @property
    def _size(self) -> Floats:
        return np.array(self.viewer.canvas.size[::-1], dtype=float)

    @property
    def _signs(self) -> Floats:
        down, right = map(str, self._camera.orientation2d)
        return np.where([right == "right", down == "down"], 1.0, -1.0)

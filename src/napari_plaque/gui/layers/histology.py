"""Histology as layers: the slide that stands in for the case, and the truth on the MRI."""

import numpy as np
from napari.layers import Layer
from numpy.typing import ArrayLike

from napari_plaque.core.arrays import Floats
from napari_plaque.core.tissues import rgb
from napari_plaque.gui import compat
from napari_plaque.gui.layers.case_layers import TISSUE
from napari_plaque.gui.layers.geometry import AXES, on_case
from napari_plaque.gui.layers.overlays import Overlay
from napari_plaque.gui.state.navigation import screen_signs, show_slices, shows_slices
from napari_plaque.gui.workspace import Workspace
from napari_plaque.study.histology.display import InMri, SectionView

_LINE_MM = 0.04


class SlideLayer:
    """It is flat, so the slice slider keeps its step. Screen places are (x, y) on the canvas."""

    def __init__(self, workspace: Workspace) -> None:
        self.viewer, self._camera = workspace.viewer, workspace.viewer.scene.camera
        self._overlay = Overlay(workspace)
        # The active layer and the camera to come back to.
        self._before: tuple[Layer | None, tuple[float, ...], float] | None = None
        self._shown: tuple[object, ...] = ()

    @property
    def layer(self) -> Layer | None:
        return self._overlay.layer

    @property
    def is_displaced(self) -> bool:
        """Whether the user has turned to something else by napari's own controls."""
        is_active = self.layer is not None and self.viewer.layers.selection.active is self.layer
        return self._before is not None and not (is_active and shows_slices(self.viewer))

    def show(self, view: SectionView, source: object) -> bool:
        """Says whether the picture is another. After a refit it stays exactly where it is."""
        wanted = (source, view.name, view.placement is None)
        if self.layer is not None and wanted == self._shown:
            return False
        self._shown, small, selection = wanted, view.levels[-1], self.viewer.layers.selection
        if self._before is None:
            show_slices(self.viewer)
            self._before = selection.active, self._camera.center, self._camera.zoom
        is_rgb = small.ndim == 3
        if self.layer is not None and (self.layer.rgb, self.layer.dtype) != (is_rgb, small.dtype):
            self._overlay.remove()
        arguments = {
            "name": f"section {view.name}",
            "scale": (view.pixel_mm,) * 2,
            "translate": self._before[1][-2:] - view.box.mean(axis=0)[::-1] * view.pixel_mm,
            "contrast_limits": (0, 255 if small.dtype == np.uint8 else float(np.max(small)) or 1),
            "multiscale": True,
            "rgb": is_rgb,
            "interpolation2d": "linear",
            "units": ("mm", "mm"),
            "axis_labels": AXES[1:],
        }
        selection.active = self._overlay.show((view.levels, arguments, "image"))
        return True

    def take_down(self) -> None:
        if self._before is None:
            return
        (active, center, zoom), self._before, layers = self._before, None, self.viewer.layers
        chosen = (
            active if layers.selection.active in (self.layer, None) else layers.selection.active
        )
        self._overlay.remove()
        if chosen in layers:
            layers.selection.active = chosen
        self._camera.update({"center": center, "zoom": zoom})

    def fit(self, box: Floats, share: float) -> None:
        """Fill this share of the canvas, from its left, with a box of pixels."""
        assert self.layer is not None
        room = self._size * (share, 1)
        self._camera.zoom = float(min(room / (np.ptp(box, axis=0) * self.layer.scale[0])))
        self.bring(box.mean(axis=0), room / 2)

    def bring(self, pixel: ArrayLike, spot: ArrayLike) -> None:
        """Pan so that a pixel of the slide lies at a spot on the screen."""
        move = np.subtract(self.to_screen(pixel), spot) / (
            self._camera.zoom * screen_signs(self.viewer)[::-1]
        )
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
        zoom = self._camera.zoom * screen_signs(self.viewer)[::-1]
        offset = (self.layer.translate - self._camera.center[1:])[::-1]
        return self.layer.scale[::-1] * zoom, self._size / 2 + offset * zoom

    @property
    def _size(self) -> Floats:
        return np.array(self.viewer.canvas.size[::-1], dtype=float)


class TruthLayers:
    """Both lie on the case's own grid."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self.labels, self.outlines = Overlay(workspace), Overlay(workspace)
        self._shown: InMri | None = None

    def show(self, found: InMri | None) -> None:
        was, self._shown, case_view = self._shown, found, self._workspace.case_view
        if found is was:
            return
        if found is None or case_view is None:
            with compat.batched(self._workspace.viewer):
                self.labels.remove()
                self.outlines.remove()
            return
        exam = case_view.case_layers.session.exam
        style = {"name": "histology truth", "opacity": 0.7} | on_case(exam)
        self.labels.show((found.truth, style | case_view.case_layers.label_style(TISSUE), "labels"))
        steps, colors = [np.zeros((0, 2, 3))], [np.zeros((0, 4))]
        for color, points in found.outlines:
            # Each piece is drawn flat, on the slice that it passes through.
            starts = np.column_stack([points[:-1, 0].round(), points[:-1, 1:]])
            inside = (starts[:, 0] >= 0) & (starts[:, 0] < exam.grid.shape[0])
            steps.append(np.stack([starts, np.diff(points, axis=0) * (0, 1, 1)], axis=1)[inside])
            colors.append(np.tile((*rgb(color), 255), (inside.sum(), 1)) / 255)
        width = _LINE_MM / exam.grid.spacing[1:].min()
        style = {
            "name": "section outlines",
            "vector_style": "line",
            "edge_width": width,
            "opacity": 1,
        }
        layer = self.outlines.show((np.concatenate(steps), style | on_case(exam), "vectors"))
        if len(layer.data):
            layer.edge_color = np.concatenate(colors)

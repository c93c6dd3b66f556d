"""The layers of the open case. Each follows the desk, and comes back if it was deleted."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from napari.layers import Image, Layer

from napari_plaque.core.arrays import Array, LabelArray
from napari_plaque.core.tissues import (
    ARTIFACT,
    ARTIFACT_COLOR,
    VESSEL_COLORS,
    VESSEL_PARTS,
    tissue_colors,
)
from napari_plaque.gui.contour_layer import Contours
from napari_plaque.gui.desk import Desk
from napari_plaque.gui.frame import Frame
from napari_plaque.gui.jobs import Steps
from napari_plaque.gui.paint_layer import Labels, label_style
from napari_plaque.study import contour_editing, editing
from napari_plaque.study.display import bias_field, gray_window
from napari_plaque.study.reading import Reading

TISSUE, VESSEL, FLUID = "tissue", "vessel", "fluid"
TISSUE_CONTOURS, VESSEL_CONTOURS = "tissue contours", "vessel contours"
PROBABILITY, PICTURE, BIAS = "probability", "confidence picture", "bias field"
# From the bottom up, above the contrasts.
_ORDER = (BIAS, PROBABILITY, PICTURE, FLUID, VESSEL, TISSUE, VESSEL_CONTOURS, TISSUE_CONTOURS)
_PAINTERS = {TISSUE: editing.paint_tissue, VESSEL: editing.paint_vessel, FLUID: editing.paint_fluid}
_BRUSH_MM = 1.0
# In a contour layer's metadata: a function that gives the outlines of all slices, and their colors.
ALL_OUTLINES = "napari-plaque outlines"


class Stage:
    """`layers` are keyed by role: a contrast's name, or one of the names above."""

    def __init__(self, desk: Desk, reading: Reading) -> None:
        self.desk, self.reading = desk, reading
        self.layers: dict[str, Layer] = {}
        self.on_added: Callable[[str, Layer], object] = lambda role, layer: None
        tissues = reading.exam.settings.tissues
        self.names = {**tissues, ARTIFACT: "artifact"}
        self.colors = {**tissue_colors(tissues), ARTIFACT: ARTIFACT_COLOR}
        self._contours: dict[str, Contours] = {}
        self._sources: dict[str, tuple[object, ...]] = {}
        self._blank = np.zeros(reading.exam.grid.shape, dtype=np.uint8)

    def build(self) -> Steps:
        for role in (*self.desk.raw, VESSEL, TISSUE, VESSEL_CONTOURS, TISSUE_CONTOURS):
            self.need(role)
            yield

    def need(self, role: str) -> Layer:
        """The layer of this role, added if it is not there."""
        present = self.desk.viewer.layers
        if role not in self.layers:
            name = role if role not in present else f"{role} (case)"
            exam = self.reading.exam
            place = Frame.of(exam.grid).placement(exam.grid, exam.stored_grid)
            layer = self._make(role, {"name": name, **place})
            order = [*self.desk.raw, *_ORDER]
            above = [
                self.layers[each] for each in order[order.index(role) :] if each in self.layers
            ]
            selected = present.selection.active
            self.layers[role] = layer
            present.insert(min(map(present.index, above), default=len(present)), layer)
            if selected in self.layers.values():
                present.selection.active = selected
            self.on_added(role, layer)
        return self.layers[role]

    def forget(self, layer: Layer) -> None:
        for role in [role for role, own in self.layers.items() if own is layer]:
            del self.layers[role]
            self._contours.pop(role, None)
            self._sources.pop(role, None)

    def hand_on_strokes(self) -> None:
        for role in _PAINTERS.keys() & self.layers.keys():
            self.layers[role].hand_on()

    def refresh(self) -> None:
        desk, reading, view = self.desk, self.reading, self.desk.view
        for name in desk.raw.keys() & self.layers.keys():
            image = (desk.corrected if view.corrected and desk.corrected else desk.raw)[name]
            if self.layers[name].data is not image:
                self.layers[name].data = image
        for role in _PAINTERS.keys() & self.layers.keys():
            self.layers[role].show(self._labels(role))
        for role, layer in self.layers.items():
            sources = (reading.segmentation, reading.prepared, view.map, view.contrast)
            if (
                role in (PROBABILITY, PICTURE, BIAS)
                and layer.visible
                and self._is_new(role, sources)
            ):
                layer.data = self._map(role)
                if role == PROBABILITY:
                    layer.name = f"probability of {self.names[self._mapped_tissue()]}"
        self.refresh_contours()

    def refresh_contours(self) -> None:
        reading, view, index = self.reading, self.desk.view, self.desk.slice
        for role, contours in self._contours.items():
            contours.drawing = view.tissue if role == TISSUE_CONTOURS else view.vessel_part
            if not contours.layer.visible:
                continue
            if role == TISSUE_CONTOURS:
                handles = contour_editing.tissue_handles(reading, self._labels(TISSUE), index)
            else:
                handles = contour_editing.vessel_handles(reading, index)
            contours.show(index, handles)

    def _make(self, role: str, arguments: dict[str, Any]) -> Layer:
        desk = self.desk
        if role in desk.raw:
            window = gray_window(desk.raw[role], self.reading.arteries)
            is_shown = role == desk.view.contrast
            return Image(
                desk.raw[role],
                contrast_limits=window,
                interpolation2d="linear",
                visible=is_shown,
                rgb=False,
                **arguments,
            )
        if role in _PAINTERS:
            return self._make_labels(role, arguments)
        if role in (TISSUE_CONTOURS, VESSEL_CONTOURS):
            is_tissue = role == TISSUE_CONTOURS
            redraw = contour_editing.redraw_tissue if is_tissue else contour_editing.redraw_vessel
            self._contours[role] = Contours(
                self.colors if is_tissue else VESSEL_COLORS,
                partial(desk.edit, redraw),
                self.refresh_contours,
                opacity=1,
                **arguments,
            )
            return self._contours[role].layer
        styles: dict[str, dict[str, Any]] = {
            PICTURE: {"rgb": True},
            PROBABILITY: {"colormap": "magma", "contrast_limits": (0, 1), "opacity": 0.8},
            BIAS: {"colormap": "viridis", "contrast_limits": (0.5, 1.8), "opacity": 0.6},
        }
        return Image(self._map(role), visible=False, **({"rgb": False} | styles[role]), **arguments)

    def _make_labels(self, role: str, arguments: dict[str, Any]) -> Labels:
        style = {
            TISSUE: (self.names, self.colors),
            VESSEL: (VESSEL_PARTS, VESSEL_COLORS),
            FLUID: ({1: "fluid"}, {1: ARTIFACT_COLOR}),
        }[role]
        layer = Labels(self._labels(role), opacity=0.45, **label_style(*style), **arguments)
        layer.brush_size = max(2, round(_BRUSH_MM / self.reading.exam.grid.spacing[1:].min()))
        layer.on_stroke = partial(self.desk.edit, _PAINTERS[role])
        layer.on_undo, layer.on_redo = self.desk.undo, self.desk.redo
        return layer

    def _labels(self, role: str) -> LabelArray:
        if role == VESSEL:
            return self.reading.mask
        if role == FLUID:
            return self._blank if self.reading.edits.fluid is None else self.reading.edits.fluid
        return self.reading.labels(corrections_only=self.desk.view.corrections_only)

    def _map(self, role: str) -> Array:
        reading, run = self.reading, self.reading.segmentation
        if role == BIAS:
            return bias_field(reading.exam, self.desk.view.contrast, reading.prepared)
        if role == PICTURE:
            return run.picture() if run else np.zeros((*self._blank.shape, 4), dtype=np.uint8)
        # Outside the wall nothing is said, and napari draws nothing for NaN.
        whole = np.full(self._blank.shape, np.nan, dtype=np.float32)
        chosen = np.equal(run.labels if run else (), self._mapped_tissue())
        for each in run.arteries if run else ():
            artery = each.prepared.artery
            whole[artery.window][artery.wall] = each.probabilities @ chosen
        return whole

    def _mapped_tissue(self) -> int:
        chosen = self.desk.view.map
        return int(chosen) if chosen.isdigit() else [*self.names][1]

    def _is_new(self, role: str, sources: tuple[object, ...]) -> bool:
        old = self._sources.get(role, ())
        self._sources[role] = sources
        return [*map(id, old)] != [*map(id, sources)]

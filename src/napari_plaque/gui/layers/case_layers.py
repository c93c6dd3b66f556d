"""The layers of the open case. Each follows the state, and comes back if it was deleted."""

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
from napari_plaque.gui import compat
from napari_plaque.gui.layers.editable import Contours, PaintLayer, label_style
from napari_plaque.gui.layers.geometry import LayerData, claim, on_case, set_changed
from napari_plaque.gui.state.jobs import Deferred, Steps
from napari_plaque.gui.state.viewer_state import ViewerState
from napari_plaque.pipeline.display import bias_field, gray_window
from napari_plaque.session import contour_editing, editing
from napari_plaque.session.case_session import CaseSession
from napari_plaque.session.contour_editing import Handle
from napari_plaque.study.exchange.exporting import case_outlines

TISSUE, VESSEL, FLUID = "tissue", "vessel", "fluid"
TISSUE_CONTOURS, VESSEL_CONTOURS = "tissue contours", "vessel contours"
PROBABILITY, PICTURE, BIAS = "probability", "confidence picture", "bias field"
# From the bottom up, above the contrasts.
_ORDER = (BIAS, PROBABILITY, PICTURE, FLUID, VESSEL, TISSUE, VESSEL_CONTOURS, TISSUE_CONTOURS)
PAINTERS = {TISSUE: editing.paint_tissue, VESSEL: editing.paint_vessel, FLUID: editing.paint_fluid}
_BRUSH_MM = 1.0
FLUID_COLOR = "#cc79a7"
_PAUSE_MS = 200
# In a contour layer's metadata: a function that gives the outlines of all slices, and their colors.
ALL_OUTLINES = "napari-plaque outlines"
_LENT = "napari-plaque contrast"


class CaseLayers:
    """`layers` are keyed by role: a contrast's name, or one of the names above."""

    def __init__(self, state: ViewerState, session: CaseSession) -> None:
        self.state, self.session = state, session
        self.layers: dict[str, Layer] = {}
        self.on_added: Callable[[str, Layer], object] = lambda role, layer: None
        self._contours: dict[str, Contours] = {}
        self._sources: dict[str, tuple[object, ...]] = {}
        self._contours_due = Deferred(None, self._fill_contours_in_a_pause, _PAUSE_MS)
        self._windows: dict[str, tuple[float, float]] = {}

    @property
    def names(self) -> dict[int, str]:
        return {**self.session.exam.settings.tissues, ARTIFACT: "artifact"}

    @property
    def colors(self) -> dict[int, str]:
        return {**tissue_colors(self.session.exam.settings.tissues), ARTIFACT: ARTIFACT_COLOR}

    @property
    def brush_size(self) -> int:
        return max(2, round(_BRUSH_MM / float(self.session.exam.grid.spacing[1:].min())))

    def load(self, session: CaseSession) -> Steps:
        """Fill the layers that the last case left, and add those that are missing."""
        names, self.session, self._sources = self.names, session, {}
        raw, present = self.state.raw, self.state.viewer.layers
        self._windows = {name: gray_window(raw[name], session.arteries) for name in raw}
        wanted = (*raw, PROBABILITY, VESSEL, TISSUE, VESSEL_CONTOURS, TISSUE_CONTOURS)
        unfit = self.layers.keys() - {*wanted}
        unfit |= set() if names == self.names else {TISSUE, TISSUE_CONTOURS} & self.layers.keys()
        with compat.batched(self.state.viewer):
            for layer in [self.layers[role] for role in unfit]:
                self.forget(layer)
                present.remove(layer)
        place = on_case(self.session.exam)
        for role, layer in self.layers.items():
            self._refill(role, layer)
            set_changed(layer, scale=place["scale"], translate=place["translate"])
            layer.metadata.update(place["metadata"])
        for role in wanted:
            if role not in self.layers:
                yield
                self.need(role)

    def _refill(self, role: str, layer: Layer) -> None:
        if role in self.state.raw:
            layer.data = self.state.raw[role]
            layer.contrast_limits_range = layer.contrast_limits = self._windows[role]
        elif role in PAINTERS:
            layer.reset(self.labels(role))
        elif role == PROBABILITY:
            layer.data = self._map(role)
        else:
            self._contours[role].clear()

    def image(self, contrast: str) -> Array:
        state = self.state
        return (state.corrected if state.view.corrected and state.corrected else state.raw)[
            contrast
        ]

    def gray_window(self, contrast: str) -> tuple[float, float]:
        layer = self.layers.get(contrast)
        black, white = self._windows[contrast] if layer is None else layer.contrast_limits
        return black, white

    def handles(self, role: str) -> list[Handle]:
        """The contours of the vessel or the tissue on the slice that shows."""
        if role == VESSEL:
            return contour_editing.vessel_handles(self.session, self.state.slice)
        return contour_editing.tissue_handles(self.session, self.labels(TISSUE), self.state.slice)

    def label_style(self, role: str) -> dict[str, Any]:
        styles = {
            TISSUE: (self.names, self.colors),
            VESSEL: (VESSEL_PARTS, VESSEL_COLORS),
            FLUID: ({1: "fluid"}, {1: FLUID_COLOR}),
        }
        return label_style(*styles[role])

    def need(self, role: str) -> Layer:
        """The layer of this role, added if it is not there."""
        present = self.state.viewer.layers
        if role not in self.layers:
            name = role if role not in present else f"{role} (case)"
            layer = self._make(role, {"name": name, **on_case(self.session.exam)})
            selected, self.layers[role] = present.selection.active, claim(layer)
            present.insert(self._index_for(role), layer)
            if selected in self.layers.values():
                present.selection.active = selected
            self.on_added(role, layer)
        return self.layers[role]

    def lend(self, contrast: str) -> LayerData:
        """Take a contrast's layer away, for napari to add again. `take_back` then knows it."""
        layer = self.need(contrast)
        data, arguments, kind = layer.as_layer_data_tuple()
        self.state.viewer.layers.remove(layer)
        return data, arguments | {"metadata": {**layer.metadata, _LENT: contrast}}, kind

    def take_back(self, layer: Layer) -> bool:
        present, role = self.state.viewer.layers, layer.metadata.pop(_LENT, None)
        if role is not None:
            self.layers[role] = claim(layer)
            present.move(present.index(layer), self._index_for(role))
            self.on_added(role, layer)
        return role is not None

    def commit_strokes(self) -> None:
        for role in PAINTERS.keys() & self.layers.keys():
            self.layers[role].commit()
        for contours in self._contours.values():
            contours.commit()

    def _index_for(self, role: str) -> int:
        order, present = [*self.state.raw, *_ORDER], self.state.viewer.layers
        above = [self.layers[x] for x in order[order.index(role) + 1 :] if x in self.layers]
        return int(min(map(present.index, above), default=len(present)))

    def forget(self, layer: Layer) -> None:
        for role in [role for role, own in self.layers.items() if own is layer]:
            del self.layers[role]
            self._contours.pop(role, None)
            self._sources.pop(role, None)

    def refresh(self) -> None:
        session, view = self.session, self.state.view
        for name in self.state.raw.keys() & self.layers.keys():
            if (layer := self.layers[name]).visible and layer.data is not self.image(name):
                layer.data = self.image(name)
        for role in PAINTERS.keys() & self.layers.keys():
            self.layers[role].show(self.labels(role))
        for role, layer in self.layers.items():
            sources = (session.segmentation, session.prepared, view.map, view.contrast)
            if (
                role in (PROBABILITY, PICTURE, BIAS)
                and layer.visible
                and self._is_new(role, sources)
            ):
                layer.data = self._map(role)
                if role == PROBABILITY:
                    layer.name = f"probability of {self.names[self._mapped_tissue()]}"
        self.refresh_contours()

    @property
    def is_settled(self) -> bool:
        return not self._contours_due.isActive()

    def refresh_contours(self) -> None:
        """Shapes are slow to fill, so they wait for a pause, unless the reader relies on them."""
        view, active = self.state.view, self.state.viewer.layers.selection.active
        if view.outline or any(each.layer is active for each in self._contours.values()):
            self._fill_contours()
        else:
            self._contours_due.start()

    def _fill_contours_in_a_pause(self) -> None:
        if self.state.is_updating:
            self._contours_due.start()
        else:
            self._fill_contours()

    def _fill_contours(self) -> None:
        view = self.state.view
        if self.state.session is not self.session:
            return
        for role, contours in self._contours.items():
            is_tissue = role == TISSUE_CONTOURS
            contours.drawing = view.tissue if is_tissue else view.vessel_part
            if contours.layer.visible:
                contours.show(self.state.slice, self.handles(TISSUE if is_tissue else VESSEL))

    def _make(self, role: str, arguments: dict[str, Any]) -> Layer:
        state = self.state
        if role in state.raw:
            is_shown = role == state.view.contrast
            return Image(
                state.raw[role],
                contrast_limits=self._windows[role],
                interpolation2d="linear",
                visible=is_shown,
                rgb=False,
                **arguments,
            )
        if role in PAINTERS:
            on_stroke, style = partial(state.edit, PAINTERS[role]), self.label_style(role)
            layer = PaintLayer(
                state, self.labels(role), on_stroke, opacity=0.4, **style, **arguments
            )
            layer.brush_size = self.brush_size
            return layer
        if role in (TISSUE_CONTOURS, VESSEL_CONTOURS):
            is_tissue = role == TISSUE_CONTOURS
            redraw = contour_editing.redraw_tissue if is_tissue else contour_editing.redraw_vessel
            self._contours[role] = Contours(
                self.colors if is_tissue else VESSEL_COLORS,
                partial(state.edit, redraw),
                self.refresh_contours,
                state.show_error,
                opacity=1,
                **arguments,
            )
            self._contours[role].layer.metadata[ALL_OUTLINES] = lambda progress: case_outlines(
                self.session, is_tissue, progress
            )
            return self._contours[role].layer
        styles: dict[str, dict[str, Any]] = {
            PICTURE: {"rgb": True},
            PROBABILITY: {"colormap": "magma", "contrast_limits": (0, 1), "opacity": 0.8},
            BIAS: {"colormap": "viridis", "contrast_limits": (0.5, 1.8), "opacity": 0.6},
        }
        return Image(self._map(role), visible=False, **({"rgb": False} | styles[role]), **arguments)

    def labels(self, role: str) -> LabelArray:
        if role == VESSEL:
            return self.session.mask
        if role == FLUID:
            fluid = self.session.edits.fluid
            return np.zeros_like(self.session.mask) if fluid is None else fluid
        return self.session.labels(corrections_only=self.state.view.corrections_only)

    def _map(self, role: str) -> Array:
        session, run = self.session, self.session.segmentation
        if role == BIAS:
            return bias_field(session.exam, self.state.view.contrast, session.prepared)
        if role == PICTURE:
            return run.picture() if run else np.zeros((*session.exam.grid.shape, 4), dtype=np.uint8)
        # Outside the wall nothing is said, and napari draws nothing for NaN.
        whole = np.full(session.exam.grid.shape, np.nan, dtype=np.float32)
        chosen = np.equal(run.labels if run else (), self._mapped_tissue())
        for each in run.arteries if run else ():
            artery = each.prepared.artery
            whole[artery.window][artery.wall] = each.probabilities @ chosen
        return whole

    def _mapped_tissue(self) -> int:
        chosen = self.state.view.map
        return int(chosen) if chosen.isdigit() else [*self.names][1]

    def _is_new(self, role: str, sources: tuple[object, ...]) -> bool:
        old = self._sources.get(role, ())
        self._sources[role] = sources
        return [*map(id, old)] != [*map(id, sources)]

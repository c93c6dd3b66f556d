"""The open case on the screen: its layers, panels and keys, kept in step with the state."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from napari.layers import Layer
from qtpy.QtCore import QObject

from napari_plaque.core.tissues import VESSEL_PARTS
from napari_plaque.gui import compat
from napari_plaque.gui.layers import case_layers as roles
from napari_plaque.gui.layers.case_layers import CaseLayers
from napari_plaque.gui.layers.editable import PaintLayer
from napari_plaque.gui.layers.geometry import is_own, on_case, set_changed
from napari_plaque.gui.layers.panels import Panels
from napari_plaque.gui.state.actions import Keys
from napari_plaque.gui.state.jobs import Deferred, Steps
from napari_plaque.gui.state.navigation import (
    artery_in_view,
    go_to,
    show_slices,
    shown_slice,
    shows_slices,
    zoom_to_artery,
)
from napari_plaque.gui.state.viewer_state import Update, ViewerState
from napari_plaque.session.case_session import CaseSession
from napari_plaque.store.view import Place, write_view

_PAN_PAUSE_MS = 200


class CaseView(QObject):
    """It outlasts a case: filling napari's layers anew is far quicker than replacing them."""

    def __init__(self, state: ViewerState, session: CaseSession) -> None:
        super().__init__(state)
        self.state, self.viewer = state, state.viewer
        self.case_layers = CaseLayers(state, session)
        self.panels = Panels(self.case_layers)
        self._keys = Keys(state)
        self.case_layers.on_added = self._connect
        self.is_built = self._is_refreshing = False
        self._artery: str | None = None
        compat.hide_brush_backdrop(self.viewer)
        self._restore_soon = Deferred(self, self.restore)
        self._panned = Deferred(self, self._follow_camera, _PAN_PAUSE_MS)
        layers, dims = self.viewer.layers.events, self.viewer.dims.events
        self._listening: list[tuple[Any, Any]] = [
            (state.changed, self._follow),
            (state.segmented, self._show_result),
            (layers.inserted, self._take_back),
            (layers.removed, self._forget),
            (dims.point, self._follow_slider),
            (dims.range, self.fit_sliders),
            (dims.order, self._follow_plane),
            (dims.ndisplay, self._follow_plane),
            (self.viewer.scene.camera.events.center, self._panned.request),
        ]
        for event, callback in self._listening:
            event.connect(callback)

    @property
    def layers(self) -> list[Layer]:
        return self.panels.layers

    def build(self, session: CaseSession) -> Steps:
        state, place = self.state, self.state.view.place
        yield from self.case_layers.load(session)
        index = session.exam.grid.shape[0] // 2
        if artery := state.artery:
            index = int(artery.wall.sum(axis=(1, 2)).argmax()) + artery.window[0].start
        go_to(state, place.slice if place else index)
        state.set_slice(shown_slice(state))
        for name, window in place.windows.items() if place else ():
            if name in self.case_layers.layers:
                self.case_layers.layers[name].contrast_limits = window
        yield
        self._follow_plane()
        self.is_built, self._artery = True, state.artery.name if state.artery else None
        self.panels.refresh(force=True)
        self.fit_sliders()
        zoom_to_artery(state)
        if place:
            self.viewer.scene.camera.update({"center": place.center, "zoom": place.zoom})

    def refresh(self) -> None:
        if not self.is_built:
            return
        self._is_refreshing = True
        try:
            self.panels.refresh()
        finally:
            self._is_refreshing = False
        self.case_layers.refresh()
        self._keys.bind_arrows(self.layers)
        self._follow_artery()
        for role in roles.PAINTERS:
            if (layer := self.panels.layer_for(role)) is not None and layer.selected_label:
                set_changed(layer, selected_label=self._label_for(role))

    def restore(self) -> None:
        """Bring back the layers that the view needs, if the user has deleted or hidden them."""
        if self.is_built:
            self.case_layers.need(roles.PROBABILITY)
            self.panels.refresh(force=True)
            self.refresh()

    def commit_strokes(self) -> None:
        self.case_layers.commit_strokes()
        if self.panels.tiles:
            self.panels.tiles.labels.commit()

    def fit_sliders(self) -> None:
        """napari's sliders step by the finest layer and span all, also those that are hidden."""
        dims, layers = self.viewer.dims, self.viewer.layers
        if not self.is_built or dims.ndim < 3 or len(layers.extent.step) != dims.ndim:
            return
        ranges = np.column_stack([*layers.extent.world, layers.extent.step])
        if not any(x.visible and x.ndim > 2 and not is_own(x) for x in layers):
            exam = self.case_layers.session.exam
            start, step = on_case(exam)["translate"], exam.grid.spacing
            own = np.column_stack([start, start + step * np.subtract(exam.grid.shape, 1), step])
            for axis in {each - dims.ndim for each in dims.not_displayed} & {-3, -2, -1}:
                ranges[axis] = own[axis]
        if not np.allclose(ranges, dims.range):
            dims.range = ranges.tolist()

    def _follow_camera(self) -> None:
        """Whoever pans over to another artery means to work on that one."""
        artery = artery_in_view(self.state) if self.is_built else None
        if artery and artery is not self.state.artery:
            self._artery = artery.name
            self.state.set_view(artery=self._artery)

    def pick_tool(self, role: str, mode: str) -> None:
        """Make one of napari's tools the active one, on the layer that it is meant for."""
        is_edited, dims = role == self.panels.edited_role, self.viewer.dims
        # Contours lie in the slices, and napari's tools are flat.
        is_across = dims.ndim - 3 in dims.displayed and not is_edited
        if mode != "pan_zoom" and (is_across or dims.ndisplay == 3):
            show_slices(self.viewer)
            zoom_to_artery(self.state)
        self.state.set_view(showing="case")
        self.state.set_view(armed=None, side_by_side=self.state.view.side_by_side and is_edited)
        self.panels.put_down_tools()
        self.case_layers.need(role)
        layer = self.panels.layer_for(role)
        assert layer is not None
        set_changed(layer, visible=True)
        self.viewer.layers.selection.active = layer
        layer.mode = mode
        if is_edited:
            layer.selected_label = self._label_for(role)

    def view_saver(self) -> Callable[[], None]:
        """Saves the view as it is now, and may be called from another thread."""
        # On a section, in 3D or across the slices, the camera is no place to come back to.
        is_plain = self.is_built and self.state.view.showing == "case" and shows_slices(self.viewer)
        if not is_plain or self.state.raw.keys().isdisjoint(self.case_layers.layers):
            return lambda: None
        camera = self.viewer.scene.camera
        windows = {name: self.case_layers.gray_window(name) for name in self.state.raw}
        place = Place(
            slice=self.state.slice, center=camera.center, zoom=camera.zoom, windows=windows
        )
        view = self.state.view.model_copy(update={"place": place})
        return partial(write_view, view, self.case_layers.session.case.edits)

    def unload(self) -> None:
        """Leave the layers idle, for the next case to fill."""
        self.is_built = False
        self.panels.cover(False)
        self.panels.put_down_tools()

    def take_down(self) -> None:
        self._keys.release()
        for event, callback in self._listening:
            event.disconnect(callback)
        self.deleteLater()

    def _follow(self, change: Update) -> None:
        if change & Update.CONTENT:
            self.refresh()
        elif self.is_built and Update.SLICE in change:
            self.case_layers.refresh_contours()
            self.panels.refresh_tiles()

    def _show_result(self) -> None:
        self.state.set_view(step="Review", armed=None)
        wanted = {roles.PROBABILITY, roles.TISSUE, roles.TISSUE_CONTOURS}
        labels = self.panels.layer_for(roles.TISSUE)
        if labels is None or not labels.visible or wanted - self.case_layers.layers.keys():
            self.restore()

    def _take_back(self, event: Any) -> None:
        if self.case_layers.take_back(event.value):
            self._restore_soon.request()

    def _forget(self, event: Any) -> None:
        self.case_layers.forget(event.value)

    def _follow_slider(self) -> None:
        if self.is_built and self.viewer.dims.ndim > 2:
            self.state.set_slice(shown_slice(self.state))

    def _follow_plane(self) -> None:
        """The panels are flat, and lie in the slice plane."""
        if not shows_slices(self.viewer):
            self.state.set_view(side_by_side=False)
        self.fit_sliders()

    def _follow_artery(self) -> None:
        """The view moves with the chosen artery, also where an edit has changed which it is."""
        artery = self.state.artery
        was, self._artery = self._artery, artery.name if artery else None
        if was and self._artery not in (was, None):
            zoom_to_artery(self.state)

    def _label_for(self, role: str) -> int:
        view = self.state.view
        return {roles.TISSUE: view.tissue, roles.VESSEL: view.vessel_part, roles.FLUID: 1}[role]

    def _connect(self, role: str, layer: Layer) -> None:
        self._keys.bind(layer)
        if isinstance(layer, PaintLayer) and role != roles.FLUID:
            layer.events.selected_label.connect(self._follow_label)
        layer.events.visible.connect(self._catch_up)

    def _catch_up(self, event: Any) -> None:
        """Hidden images, contours and maps are not kept up to date."""
        if self.is_built and event.source.visible and not self._is_refreshing:
            self.case_layers.refresh()

    def _follow_label(self, event: Any) -> None:
        """napari's own picker and keys choose a label too."""
        label = int(event.source.selected_label)
        if event.source is self.panels.layer_for(roles.TISSUE) and label in self.case_layers.names:
            self.state.set_view(tissue=label)
        elif event.source is self.panels.layer_for(roles.VESSEL) and label in VESSEL_PARTS:
            self.state.set_view(vessel_part=label)

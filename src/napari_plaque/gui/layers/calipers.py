"""The thickest wall and the thinnest cap of the shown slice, drawn on the image."""

from functools import partial
from typing import NamedTuple

import numpy as np
from napari.layers import Shapes
from qtpy.QtCore import QObject

from napari_plaque.core.arrays import Floats
from napari_plaque.gui.layers.geometry import on_case, set_changed
from napari_plaque.gui.layers.overlays import Overlay
from napari_plaque.gui.state.jobs import Deferred
from napari_plaque.gui.state.live_measures import LiveMeasures
from napari_plaque.gui.workspace import Workspace
from napari_plaque.pipeline.measuring.measures import CALIPER_COLORS, Caliper
from napari_plaque.session.case_session import CaseSession

NAME = "wall and cap"
_WIDTH_MM, _TEXT_GAP_MM, _CROSS_MM = 0.12, 1.6, 1.0


class _Line(NamedTuple):
    ends: Floats
    color: str
    text: str = ""


class Calipers(QObject):
    """Shown while the measures are. Deleting the layer turns them off."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._live, self._state = workspace.shared(LiveMeasures), workspace.state
        self.is_on, self.overlay = True, Overlay(workspace)
        self._drawn: list[object] = []
        self._was_wanted = False
        # The numbers go first.
        self._soon = Deferred(self, self._refresh)
        self._live.changed.connect(self._soon.request)
        workspace.viewer.dims.events.ndisplay.connect(self._soon.request)
        self.overlay.deleted.connect(partial(self.turn, False))

    def turn(self, is_on: bool) -> None:
        self.is_on = is_on
        self._live.changed.emit()

    def _refresh(self) -> None:
        state, session, case_view = self._state, self._state.session, self._live.workspace.case_view
        if session is None or not (self.is_on and case_view and case_view.is_built):
            self.overlay.remove()
            return
        is_plain = state.view.showing == "case" and not state.view.side_by_side
        is_wanted = self._live.is_watched and is_plain and state.viewer.dims.ndisplay == 2
        if self.overlay.layer is None and is_wanted and self._live.shown and case_view.layers:
            text = {"string": "{text}", "size": 7, "color": "white", "anchor": "center"}
            style = {"ndim": 3, "opacity": 1, "features": {"text": np.array([], str)}, "text": text}
            self.overlay.show(([], {"name": NAME, **style, **on_case(session.exam)}, "shapes"))
            self._drawn = []
        if (layer := self.overlay.layer) is not None:
            # What the user hides stays hidden while nothing else changes.
            set_changed(layer, visible=is_wanted and (layer.visible or not self._was_wanted))
            if is_wanted:
                self._draw(layer, self._lines(session))
        self._was_wanted = is_wanted

    def _lines(self, session: CaseSession) -> list[_Line]:
        if (shown := self._live.shown) is None:
            return []
        grid, index, lines = session.exam.grid, self._state.slice, []
        for caliper in shown.calipers():
            if caliper.slice == index:
                if np.ptp(caliper.ends, axis=0).any():
                    lines.append(_Line(caliper.ends, CALIPER_COLORS[caliper.kind]))
                lines.append(_caption(caliper, shown.artery.center(index), grid.spacing))
        if (muscle := session.edits.notes.on_artery(shown.artery).muscle) is not None:
            at = grid.map_patient_to_indices(muscle).round()
            for reach in np.diag(_CROSS_MM / grid.spacing)[1:] if at[0] == index else ():
                lines.append(_Line(np.array([at - reach, at + reach]), "white"))
        return lines

    def _draw(self, layer: Shapes, lines: list[_Line]) -> None:
        drawn: list[object] = [(line.ends.tolist(), line.text) for line in lines]
        if drawn == self._drawn:
            return
        self._drawn, layer.data = drawn, []
        if lines:
            layer.add_lines(
                [line.ends for line in lines],
                edge_color=[line.color for line in lines],
                edge_width=_WIDTH_MM / min(layer.scale[1:]),
            )
            layer.features = {"text": [line.text for line in lines]}
        layer.editable = False


def _caption(caliper: Caliper, center: Floats, spacing: Floats) -> _Line:
    """An unseen line carries the text: outside the wall, or for the cap within the lumen."""
    inner, outer = caliper.ends
    way = (outer - inner) * spacing
    if not way.any():
        way = (inner - (caliper.slice, *center)) * spacing
    step = _TEXT_GAP_MM * way / (np.linalg.norm(way) or 1) / spacing
    is_cap = caliper.kind == "thinnest cap"
    at = inner - step if is_cap else outer + step
    text = f"{'cap' if is_cap else 'wall'}\n{caliper.length_mm:.2f} mm"
    return _Line(np.array([at, np.add(at, (0, 0, 0.1))]), "transparent", text)

"""The thickest wall and the thinnest cap of the shown slice, drawn on the image."""

from typing import Any, NamedTuple

import numpy as np
from napari.layers import Shapes
from qtpy.QtCore import QObject, QTimer

from napari_plaque.core.arrays import Floats
from napari_plaque.gui.layers.overlays import add_quietly, on_case, remove_if_there
from napari_plaque.gui.state.live_measures import LiveMeasures
from napari_plaque.pipeline.measuring.measures import CALIPER_COLORS, Caliper
from napari_plaque.session.case_session import CaseSession

NAME = "wall and cap"
_WIDTH_MM, _TEXT_GAP_MM, _CROSS_MM = 0.12, 1.6, 1.0


class _Line(NamedTuple):
    ends: Floats
    color: str
    text: str = ""


def calipers_of(live: LiveMeasures) -> "Calipers":
    found: Calipers | None = live.findChild(Calipers)
    return found or Calipers(live)


class Calipers(QObject):
    """Shown while the measures are. Deleting the layer turns them off."""

    def __init__(self, live: LiveMeasures) -> None:
        super().__init__(live)
        self._live, self._state, self._viewer = live, live.state, live.state.viewer
        self.is_on, self._was_deleted = True, False
        self.layer: Shapes | None = None
        self._session: CaseSession | None = None
        self._drawn: list[object] = []
        self._applied: tuple[bool, ...] = ()
        # Later, since the layer list may be in mid-change, and the numbers go first.
        self._soon = QTimer(self)
        self._soon.setSingleShot(True)
        self._soon.timeout.connect(self._refresh)
        live.changed.connect(self._refresh_soon)
        live.workspace.closing.connect(self._soon.stop)
        self._viewer.dims.events.ndisplay.connect(self._refresh_soon)
        self._viewer.layers.events.removed.connect(self._notice_removal)

    def turn(self, is_on: bool) -> None:
        self.is_on = is_on
        self._live.changed.emit()

    def _refresh_soon(self) -> None:
        if self._live.is_switching:
            self._refresh()
        self._soon.start(0)

    def _notice_removal(self, event: Any) -> None:
        if event.value is self.layer:
            self.layer, self._was_deleted = None, True
            self._soon.start(0)

    def _refresh(self) -> None:
        session, is_grid = self._state.session, self._state.view.side_by_side
        case_view, was_deleted = self._live.workspace.case_view, self._was_deleted
        # Whoever clears the layer list closes the case, and has not singled this layer out.
        has_layers, self._was_deleted = bool(case_view and case_view.layers), False
        if was_deleted and has_layers:
            self.turn(False)
        if self.layer is not None and (session is not self._session or not self.is_on):
            layer, self.layer = self.layer, None
            remove_if_there(self._viewer, layer)
        if session is None or not (self.is_on and has_layers):
            return
        is_wanted = self._live.is_watched and not is_grid and self._viewer.dims.ndisplay == 2
        if self.layer is None:
            if not (is_wanted and self._live.shown):
                return
            self._add(session)
        assert self.layer is not None
        if self._applied != (is_wanted, is_grid):
            self._applied, self.layer.visible = (is_wanted, is_grid), is_wanted
        if is_wanted:
            self._draw(self.layer, self._lines(session))

    def _add(self, session: CaseSession) -> None:
        self._session, self._drawn, self._applied = session, [], ()
        text = {"string": "{text}", "size": 7, "color": "white", "anchor": "center"}
        self.layer = Shapes(
            ndim=3,
            name=NAME,
            opacity=1,
            features={"text": np.array([], dtype=str)},
            text=text,
            **on_case(session.exam),
        )
        add_quietly(self._viewer, self.layer)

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

"""What is written on the picture: the patient's sides, and what is being shown.

These are Qt labels: napari's text overlays cost more to draw than the images under them.
"""

import napari
import numpy as np
from qtpy.QtCore import QEvent, QObject, Qt
from qtpy.QtWidgets import QLabel

from napari_plaque.gui import compat
from napari_plaque.gui.layers.geometry import axes_in
from napari_plaque.gui.state.navigation import screen_signs
from napari_plaque.gui.state.viewer_state import ViewerState

_ENDS = (("R", "L"), ("A", "P"), ("F", "H"))
_STYLE = "color: white; background-color: rgba(0, 0, 0, 150); padding: 2px 5px;"
_EDGE = 4


class Captions(QObject):
    def __init__(self, state: ViewerState) -> None:
        super().__init__(state)
        self._state, self._viewer = state, state.viewer

        self._canvas = compat.canvas_widget(state.viewer)
        self.caption = self._label("")
        self.sides = [self._label("font-size: 18px; font-weight: bold;") for _ in range(2)]
        self.panel_names: list[QLabel] = []
        self._canvas.installEventFilter(self)
        viewer, camera = self._viewer, self._viewer.scene.camera
        layer_events = (viewer.layers.events.inserted, viewer.layers.events.removed)
        for event in (*layer_events, viewer.dims.events.order, viewer.dims.events.ndisplay):
            event.connect(self.refresh)
        camera.events.orientation.connect(self.refresh)
        camera.events.center.connect(self._place_panel_names)
        camera.events.zoom.connect(self._place_panel_names)
        state.changed.connect(self.refresh)
        self.refresh()

    @property
    def _is_covered(self) -> bool:
        """A section has captions of its own."""
        return self._state.view.showing == "section"

    def refresh(self) -> None:
        width, height = self._canvas.width(), self._canvas.height()
        # A flat picture of its own, such as a slide, has no side.
        is_placed = self._state.mosaic or any(
            each.visible and each.ndim > 2 for each in self._viewer.layers
        )
        texts = (self._caption(), *(side_letters(self._viewer) if is_placed else ("", "")))
        for label, text, along in zip((self.caption, *self.sides), texts, (0.5, 0, 1), strict=True):
            _write(label, "" if self._is_covered else text)
            room = width - label.width() - 2 * _EDGE
            label.move(_EDGE + round(along * room), height - label.height() - _EDGE)
        self._place_panel_names()

    def eventFilter(self, watched: QObject | None, event: QEvent | None) -> bool:
        if event and event.type() == QEvent.Type.Resize:
            self.refresh()
        return False

    def _caption(self) -> str:
        state, session, dims = self._state, self._state.session, self._viewer.dims
        if session is None:
            return ""
        parts = [f"slice {state.slice}"] * (dims.ndim - 3 in dims.not_displayed)
        parts += [state.artery.title] if state.artery else []
        if (artery := state.artery) and dims.ndim - 3 in dims.not_displayed:
            parts += ["reviewed"] * (state.slice in session.edits.reviewed_slices(artery))
            parts += ["excluded"] * (state.slice in session.edits.excluded_slices(artery))
        status = "corrected" if state.view.corrected and state.corrected else "raw"
        if dims.ndisplay == 2:
            parts.append(status if state.mosaic else f"{state.view.contrast} {status}")
        if session.is_simulated:
            parts.append("simulated" if session.exam.settings.simulated else "simulated model")
        return " · ".join(parts)

    def _place_panel_names(self) -> None:
        state, camera = self._state, self._viewer.scene.camera
        names = [*state.raw] if state.mosaic and state.session and not self._is_covered else []
        # Arrow keys nudge the contrast that is chosen, so that one stands out.
        names = [f"▸ {name}" if name == state.view.contrast else name for name in names]
        while len(self.panel_names) < len(names):
            self.panel_names.append(self._label(""))
        for index, label in enumerate(self.panel_names):
            _write(label, names[index] if index < len(names) else "")
            if state.mosaic and state.session and index < len(names):
                first = state.mosaic.origins[index] - 0.5
                corners = (
                    np.array([first, first + state.mosaic.size])
                    * state.session.exam.grid.spacing[1:]
                )
                signs = screen_signs(self._viewer)
                offsets = (corners - camera.center[1:]) * camera.zoom * signs
                top, left = offsets.min(axis=0) + np.divide(
                    (self._canvas.height(), self._canvas.width()), 2
                )
                label.move(round(left), round(top))

    def _label(self, style: str) -> QLabel:
        label = QLabel(self._canvas)
        label.setStyleSheet(_STYLE + style)
        label.setTextFormat(Qt.TextFormat.PlainText)
        label.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        label.hide()
        return label


def side_letters(viewer: napari.Viewer) -> tuple[str, str]:
    """Where in the patient the picture's left and right edges point; empty if that is unknown."""
    axes, dims = axes_in(viewer.layers), viewer.dims
    axis = dims.displayed[-1] - (dims.ndim - 3) if dims.displayed else -1
    if axes is None or not axes.anatomical or dims.ndisplay == 3 or axis < 0:
        return "", ""
    rightward = axes.directions[:, axis]
    if viewer.scene.camera.orientation2d[1] == "left":
        rightward = -rightward
    main = int(np.abs(rightward).argmax())
    low, high = _ENDS[main][:: 1 if rightward[main] > 0 else -1]
    return low, high


def _write(label: QLabel, text: str) -> None:
    if text != label.text():
        label.setText(text)
        label.adjustSize()
    label.setVisible(bool(text))

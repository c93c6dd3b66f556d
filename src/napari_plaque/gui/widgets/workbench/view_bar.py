"""What to look at, and the values under the mouse."""

from functools import partial

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QWidget

from napari_plaque.gui.state import actions
from napari_plaque.gui.state.jobs import Deferred
from napari_plaque.gui.state.navigation import go_to, voxel_at, zoom_to_artery
from napari_plaque.gui.state.viewer_state import ViewerState
from napari_plaque.gui.widgets.controls import (
    button,
    choice,
    column,
    require,
    row,
    set_options,
    text_label,
)
from napari_plaque.session.review import probe

_PROBE_MS = 50


class ViewBar(QWidget):
    def __init__(self, state: ViewerState) -> None:
        super().__init__()
        self._state = state
        self.artery = choice("The artery to work on (A).", self._show_artery)
        self.contrast = choice(
            "The contrast to show (C).", lambda name: state.set_view(contrast=name)
        )
        self.toggles = {
            option: button(text, tip, partial(actions.toggle, state, option), checkable=True)
            for option, text, tip in (
                (
                    "side_by_side",
                    "Side by side",
                    "All contrasts at once; paint in any of them (G).",
                ),
                ("outline", "Outline", "Outlines instead of fill (O)."),
            )
        }
        self.corrected = button(
            "Corrected",
            "Aligned and corrected around each artery, or raw (R).",
            partial(actions.toggle_corrected, state),
            checkable=True,
        )
        column(
            row(self.artery, self.contrast),
            row(*self.toggles.values(), self.corrected),
            holder=self,
        )

    def refresh(self) -> None:
        state, view = self._state, self._state.view
        self.setVisible(state.session is not None)
        arteries = state.session.arteries if state.session else []
        titles = {artery.name: artery.title for artery in arteries} or {"": "no artery yet"}
        set_options(self.artery, titles, state.artery.name if state.artery else "")
        set_options(self.contrast, {name: name for name in state.raw}, view.contrast)
        for option, control in self.toggles.items():
            control.setChecked(getattr(view, option))
        self.corrected.setChecked(view.corrected and bool(state.corrected))
        require(
            self.corrected, None if arteries else "Outline an artery first, in the Vessel step."
        )

    def _show_artery(self, name: str) -> None:
        go_to(self._state, artery=name)
        zoom_to_artery(self._state)


class Probe(QWidget):
    """Its height is fixed, or the controls above would move with the mouse."""

    def __init__(self, state: ViewerState) -> None:
        super().__init__()
        self._state = state
        self.text = text_label()
        self.text.setAlignment(Qt.AlignmentFlag.AlignBottom)
        self.text.setFixedHeight(4 * self.fontMetrics().lineSpacing())
        self.setToolTip(
            "Under the mouse: each contrast's normalized intensity, the likeliest tissues."
        )
        column(self.text, holder=self)
        self._soon = Deferred(self, self._read, _PROBE_MS)
        state.viewer.cursor.events.position.connect(self.refresh)

    def refresh(self) -> None:
        self._soon.request()

    def _read(self) -> None:
        state, lines = self._state, []
        if state.session and len(state.viewer.cursor.position) >= 3:
            index, row_, column_ = voxel_at(state, state.viewer.cursor.position).round().astype(int)
            found = probe(state.session, (index, row_, column_))
            likeliest = sorted(found.probabilities.items(), key=lambda item: -item[1])
            lines = [
                [
                    f"{name} {value:.2f}".replace("nan", "–")
                    for name, value in found.intensities.items()
                ],
                ["painted by you"]
                if found.is_painted
                else [f"{name} {value:.0%}" for name, value in likeliest[:3] if value >= 0.005],
            ]
        unbroken = ([part.replace(" ", "\N{NO-BREAK SPACE}") for part in line] for line in lines)
        self.text.setText("\n".join(" · ".join(line) for line in unbroken if line))

"""What to look at, and the values under the mouse."""

from functools import partial

from qtpy.QtCore import Qt, QTimer
from qtpy.QtWidgets import QWidget

from napari_plaque.gui.state import actions
from napari_plaque.gui.state.navigation import go_to, voxel_at, zoom_to_artery
from napari_plaque.gui.state.viewer_state import Desk
from napari_plaque.gui.widgets.controls import button, choice, column, note, offer, require, row
from napari_plaque.session.review import probe

_PROBE_MS = 50


class ViewBar(QWidget):
    def __init__(self, desk: Desk) -> None:
        super().__init__()
        self._desk = desk
        self.artery = choice("The artery to work on (A).", self._show_artery)
        self.contrast = choice("The contrast to show (C).", lambda name: desk.look(contrast=name))
        self.toggles = {
            option: button(text, tip, partial(actions.toggle, desk, option), checkable=True)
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
            partial(actions.flick_corrected, desk),
            checkable=True,
        )
        column(
            row(self.artery, self.contrast),
            row(*self.toggles.values(), self.corrected),
            holder=self,
        )

    def refresh(self) -> None:
        desk, view = self._desk, self._desk.view
        self.setVisible(desk.reading is not None)
        arteries = desk.reading.arteries if desk.reading else []
        titles = {artery.name: artery.title for artery in arteries} or {"": "no artery yet"}
        offer(self.artery, titles, desk.artery.name if desk.artery else "")
        offer(self.contrast, {name: name for name in desk.raw}, view.contrast)
        for option, control in self.toggles.items():
            control.setChecked(getattr(view, option))
        self.corrected.setChecked(view.corrected and bool(desk.corrected))
        require(
            self.corrected, None if arteries else "Outline an artery first, in the Vessel step."
        )

    def _show_artery(self, name: str) -> None:
        go_to(self._desk, artery=name)
        zoom_to_artery(self._desk)


class Probe(QWidget):
    """Its height is fixed, or the controls above would move with the mouse."""

    def __init__(self, desk: Desk) -> None:
        super().__init__()
        self._desk = desk
        self.text = note()
        self.text.setAlignment(Qt.AlignmentFlag.AlignBottom)
        self.text.setFixedHeight(4 * self.fontMetrics().lineSpacing())
        self.setToolTip(
            "Under the mouse: each contrast's normalized intensity, the likeliest tissues."
        )
        column(self.text, holder=self)
        self._soon = QTimer(self)
        self._soon.setSingleShot(True)
        self._soon.timeout.connect(self._read)
        desk.viewer.cursor.events.position.connect(self.refresh)

    def refresh(self) -> None:
        if not self._soon.isActive():
            self._soon.start(_PROBE_MS)

    def _read(self) -> None:
        desk, lines = self._desk, []
        if desk.reading and len(desk.viewer.cursor.position) >= 3:
            index, row_, column_ = voxel_at(desk, desk.viewer.cursor.position).round().astype(int)
            found = probe(desk.reading, (index, row_, column_))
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

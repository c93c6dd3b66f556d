"""The sections in cutting order, with what the user decides of each."""

from functools import partial
from typing import Any

from qtpy.QtCore import QSize, Qt
from qtpy.QtGui import QColor
from qtpy.QtWidgets import (
    QAbstractItemView,
    QHeaderView,
)

from napari_plaque.gui.widgets.histology import messages
from napari_plaque.gui.widgets.histology.display import SectionDisplay
from napari_plaque.gui.widgets.table import Cell, CellTable
from napari_plaque.study.histology.session import HistologySession

_HEADINGS = {
    "Section": "In cutting order. Double-click one to see it.",
    "mm": "Position along the block. Double-click to change it.",
    "Flip": "Whether it lies mirrored. Click to overrule the fit; a * marks your choice.",
    "Exclude": "Leave it out of the fit and the truth.",
    "Dice": "Overlap of its wall with the MRI's, which a wrong flip can leave high. "
    "Rest the mouse on a value for all figures.",
    "State": "A flagged section stays out of the truth until you repair or accept it.",
}
NAME, POSITION, FLIP, EXCLUDE, DICE, STATE = range(6)
_FIELDS = {POSITION: "position_mm", FLIP: "mirrored", EXCLUDE: "excluded"}
_FLAGGED = {"color": QColor("white"), "background": QColor("#7a2e2e")}


class SectionTable(CellTable):
    def __init__(self, display: SectionDisplay) -> None:
        super().__init__()
        self._display, self._headings_shown = display, [Cell(*each) for each in _HEADINGS.items()]
        self.show_cells(self._headings_shown, 0, self._cells)
        self.top.setSectionResizeMode(NAME, QHeaderView.ResizeMode.Stretch)
        for at, width in enumerate((44, 38, 54, 38, 78), POSITION):
            self.top.resizeSection(at, width)
        self.setMinimumHeight(6 * self.row_height)
        self.setTextElideMode(Qt.TextElideMode.ElideLeft)
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.cellPressed.connect(lambda at: display.set(name=display.histology.rows[at].name))
        self.cellDoubleClicked.connect(self._look_at)
        self.edited.connect(self._edit)

    def sizeHint(self) -> QSize:
        """The table gives way, so that the buttons below it stay in sight."""
        return QSize(super().sizeHint().width(), self.minimumHeight())

    def refresh(self) -> None:
        rows, chosen = self._display.histology.rows, self._display.row
        self.show_cells(self._headings_shown, len(rows), self._cells)
        if chosen and self.currentRow() != rows.index(chosen):
            self.selectRow(rows.index(chosen))

    def _cells(self, at: int) -> list[Cell]:
        histology = self._display.histology
        if at >= len(histology.rows):
            return []
        row, is_free = histology.rows[at], not histology.is_locked
        quality, status = row.quality, messages.status(histology, row)
        style: dict[str, Any] = _FLAGGED if status == "flagged" else {}
        cell = partial(Cell, tip=messages.verdict(histology, row), is_text=True, **style)
        is_flipped = bool(quality and quality.mirrored) if row.mirrored is None else row.mirrored
        place = round(row.position_mm, 3) if row.on_slice is None else f"sl. {row.on_slice}"
        return [
            cell(row.name),
            cell(place, editable=is_free and row.on_slice is None),
            cell("*" * (row.mirrored is not None), checked=is_flipped, editable=is_free),
            cell("", checked=row.excluded, editable=is_free),
            cell(f"{quality.wall_dice:.2f}" if quality else "", tip=messages.figures(row)),
            cell("⚠ " * (status == "flagged") + status),
        ]

    def _look_at(self, at: int, column: int) -> None:
        if column not in _FIELDS:
            self._display.set(on_section=True)

    def _edit(self, at: int, column: int, value: object) -> None:
        name = self._display.histology.rows[at].name
        self._display.set(name=name)
        self._display.histology.edit(HistologySession.change, name, **{_FIELDS[column]: value})

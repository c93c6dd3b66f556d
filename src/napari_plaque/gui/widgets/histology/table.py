"""The sections in cutting order, with what the user decides of each."""

from qtpy.QtCore import QSize, Qt
from qtpy.QtGui import QBrush, QColor
from qtpy.QtWidgets import (
    QAbstractItemView,
    QHeaderView,
    QTableWidget,
    QTableWidgetItem,
)

from napari_plaque.gui.widgets.histology import messages
from napari_plaque.gui.widgets.histology.display import SectionDisplay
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
_ROW_PIXELS = 20
_Flag, _Role = Qt.ItemFlag, Qt.ItemDataRole


class SectionTable(QTableWidget):
    def __init__(self, display: SectionDisplay) -> None:
        super().__init__(0, len(_HEADINGS))
        self._display, self._histology = display, display.histology
        for at, (text, tip) in enumerate(_HEADINGS.items()):
            self.setHorizontalHeaderItem(at, heading := QTableWidgetItem(text))
            heading.setToolTip(tip)
        across, down = self.horizontalHeader(), self.verticalHeader()
        assert across is not None and down is not None
        across.setHighlightSections(False)
        across.setSectionResizeMode(NAME, QHeaderView.ResizeMode.Stretch)
        for at, width in enumerate((44, 38, 54, 38, 78), POSITION):
            across.resizeSection(at, width)
        down.hide()
        down.setMinimumSectionSize(_ROW_PIXELS)
        down.setDefaultSectionSize(_ROW_PIXELS)
        self.setStyleSheet(
            "QHeaderView::section { padding: 2px; } "
            "QTableWidget::indicator { border: 1px solid #9aa3ad; } "
            "QTableWidget::indicator:checked "
            "{ background-color: #2f6fb0; image: url(theme_dark:/check.svg); }"
        )
        self.setMinimumHeight(6 * _ROW_PIXELS)
        self.setTextElideMode(Qt.TextElideMode.ElideLeft)
        self.setWordWrap(False)
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.setEditTriggers(QAbstractItemView.EditTrigger.DoubleClicked)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.cellPressed.connect(self._choose)
        self.cellDoubleClicked.connect(self._look_at)
        self.itemChanged.connect(self._edit)

    def sizeHint(self) -> QSize:
        """The table gives way, so that the buttons below it stay in sight."""
        return QSize(super().sizeHint().width(), 6 * _ROW_PIXELS)

    def refresh(self) -> None:
        if self.state() == QAbstractItemView.State.EditingState:
            return
        histology = self._histology
        self.blockSignals(True)
        self.setRowCount(len(histology.rows))
        for at, row in enumerate(histology.rows):
            quality, status = row.quality, messages.status(histology, row)
            is_flipped = (
                bool(quality and quality.mirrored) if row.mirrored is None else row.mirrored
            )
            place = round(row.position_mm, 3) if row.on_slice is None else f"sl. {row.on_slice}"
            values = (row.name, place, "*" * (row.mirrored is not None), "")
            dice, sign = f"{quality.wall_dice:.2f}" if quality else "", "⚠ " * (status == "flagged")
            for column, value in enumerate((*values, dice, sign + status)):
                if (item := self.item(at, column)) is None:
                    self.setItem(at, column, item := QTableWidgetItem())
                item.setData(_Role.DisplayRole, value)
                item.setToolTip(
                    messages.figures(row) if column == DICE else messages.verdict(histology, row)
                )
                item.setBackground(QColor("#7a2e2e") if status == "flagged" else QBrush())
                item.setForeground(QColor("white") if status == "flagged" else QBrush())
                flags = _Flag.ItemIsEnabled | _Flag.ItemIsSelectable
                if column in (FLIP, EXCLUDE):
                    is_on = is_flipped if column == FLIP else row.excluded
                    item.setCheckState(Qt.CheckState.Checked if is_on else Qt.CheckState.Unchecked)
                    flags |= _Flag.NoItemFlags if histology.is_locked else _Flag.ItemIsUserCheckable
                elif column == POSITION and row.on_slice is None and not histology.is_locked:
                    flags |= _Flag.ItemIsEditable
                item.setFlags(flags)
            if row.name == self._display.options.name and self.currentRow() != at:
                self.selectRow(at)
        self.blockSignals(False)

    def _choose(self, at: int) -> None:
        self._display.set(name=self._histology.rows[at].name)

    def _look_at(self, at: int, column: int) -> None:
        if column in (NAME, DICE, STATE):
            self._display.set(on_section=True)

    def _edit(self, item: QTableWidgetItem) -> None:
        name, column = self._histology.rows[item.row()].name, item.column()
        field = {POSITION: "position_mm", FLIP: "mirrored", EXCLUDE: "excluded"}[column]
        is_checked = item.checkState() == Qt.CheckState.Checked
        value = item.data(_Role.EditRole) if column == POSITION else is_checked
        self._display.set(name=name)
        self._histology.edit(HistologySession.change, name, **{field: value})

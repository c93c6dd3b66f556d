"""The table that the docks share."""

import html
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from qtpy.QtCore import QSignalBlocker, Qt, Signal
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QAbstractItemView, QHeaderView, QTableWidget, QTableWidgetItem

from napari_plaque.gui import compat

MARK_COLOR = QColor(47, 111, 176, 130)
_Flag, _Role = Qt.ItemFlag, Qt.ItemDataRole
_STYLE = f"""
QHeaderView::section {{ padding: 1px 3px; }}
QTableWidget::indicator {{ border: 1px solid #9aa3ad; }}
QTableWidget::indicator:checked {{ background-color: #2f6fb0; image: url({compat.TICK_URL}); }}
"""


class Cell(NamedTuple):
    """With `checked` it has a box to tick. `editable` lets the user change that, or the value."""

    value: object
    tip: str = ""
    color: QColor | None = None
    background: QColor | None = None
    checked: bool | None = None
    editable: bool = False
    is_text: bool = False


class CellTable(QTableWidget):
    """Qt holds the cells: a model in Python would wait on a worker's thread for each one.

    Only the rows in view are filled, and only what has changed is painted again.
    """

    edited = Signal(int, int, object)

    def __init__(self, has_row_titles: bool = False) -> None:
        super().__init__()
        self._headings: Sequence[Cell] = ()
        self._row: Callable[[int], Sequence[Cell]] = lambda at: ()
        self._filled: dict[tuple[int, int], Cell] = {}
        self._has_row_titles = has_row_titles
        self.setSelectionMode(QAbstractItemView.SelectionMode.NoSelection)
        self.setEditTriggers(QAbstractItemView.EditTrigger.DoubleClicked)
        self.setHorizontalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setWordWrap(False)
        self.setStyleSheet(_STYLE)
        top, side, bar = self.horizontalHeader(), self.verticalHeader(), self.verticalScrollBar()
        assert top is not None and side is not None and bar is not None
        self.top, self.side, self.row_height = top, side, self.fontMetrics().height() + 4
        top.setHighlightSections(False)
        top.setMinimumSectionSize(20)
        side.setVisible(has_row_titles)
        side.setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        side.setMinimumSectionSize(1)
        side.setDefaultSectionSize(self.row_height)
        bar.valueChanged.connect(self._fill)
        self.itemChanged.connect(self._report)

    def show_cells(
        self, headings: Sequence[Cell], count: int, row: Callable[[int], Sequence[Cell]]
    ) -> None:
        """`row` gives a row's cells, after its title if the table has those."""
        if self.state() == QAbstractItemView.State.EditingState:
            return
        self._row = row
        if headings != self._headings:
            self._headings, self._filled = headings, {}
            self.setRowCount(0)
            self.setColumnCount(len(headings))
            for at, heading in enumerate(headings):
                self.setHorizontalHeaderItem(at, _title(heading))
                width = self.fontMetrics().size(0, str(heading.value)).width() + 12
                self.setColumnWidth(at, max(width, 46))
        self._filled = {at: cell for at, cell in self._filled.items() if at[0] < count}
        self.setRowCount(count)
        self._fill()

    def scroll_to_rows(self, rows: Sequence[int]) -> None:
        # After new rows the scroll bar's range is otherwise still the old one.
        self.updateGeometries()
        if (model := self.model()) is not None:
            for at in reversed(rows):
                self.scrollTo(model.index(at, max(self.columnAt(1), 0)))

    def resizeEvent(self, event: Any) -> None:
        super().resizeEvent(event)
        self._fill()

    def _fill(self) -> None:
        first = max(self.rowAt(0), 0)
        with QSignalBlocker(self):
            for at in range(
                first, min(first + self.height() // self.row_height + 1, self.rowCount())
            ):
                for column, cell in enumerate(self._row(at), -self._has_row_titles):
                    if self._filled.get((at, column)) != cell:
                        self._filled[at, column] = cell
                        self._put(at, column, cell)

    def _put(self, row: int, column: int, cell: Cell) -> None:
        if column < 0:
            self.setVerticalHeaderItem(row, _title(cell))
            return
        if (item := self.item(row, column)) is None:
            self.setItem(row, column, item := QTableWidgetItem())
        item.setData(_Role.DisplayRole, cell.value)
        item.setToolTip(_plain(cell.tip))
        item.setData(_Role.ForegroundRole, cell.color)
        item.setData(_Role.BackgroundRole, cell.background)
        item.setData(
            _Role.TextAlignmentRole, None if cell.is_text else Qt.AlignmentFlag.AlignCenter
        )
        if cell.checked is not None:
            item.setCheckState(Qt.CheckState.Checked if cell.checked else Qt.CheckState.Unchecked)
        change = _Flag.ItemIsEditable if cell.checked is None else _Flag.ItemIsUserCheckable
        flags = _Flag.ItemIsEnabled | _Flag.ItemIsSelectable
        item.setFlags(flags | change if cell.editable else flags)

    def _report(self, item: QTableWidgetItem) -> None:
        """The cell is filled anew, whether or not the change is taken."""
        self._filled.pop((item.row(), item.column()), None)
        has_box = item.data(_Role.CheckStateRole) is not None
        value = item.checkState() == Qt.CheckState.Checked if has_box else item.data(_Role.EditRole)
        self.edited.emit(item.row(), item.column(), value)


def _title(cell: Cell) -> QTableWidgetItem:
    item = QTableWidgetItem(str(cell.value))
    item.setToolTip(_plain(cell.tip))
    return item


def _plain(tip: str) -> str:
    """Qt reads a tooltip as HTML if it looks like it, so every one is made so."""
    return tip and "<p>" + html.escape(tip).replace("\n", "<br>") + "</p>"

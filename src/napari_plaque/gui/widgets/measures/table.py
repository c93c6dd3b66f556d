"""One artery's slices as a table."""

import html
import textwrap
from collections.abc import Sequence
from typing import Any

from qtpy.QtCore import QEvent, Qt, Signal
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QAbstractItemView, QHeaderView, QTableWidget, QTableWidgetItem, QToolTip

from napari_plaque.gui.widgets.measures.formatting import explain, is_unresolved, remarks, spell
from napari_plaque.measure.columns import Column
from napari_plaque.measure.values import Row

MARK_COLOR = QColor(47, 111, 176, 130)
_UNRESOLVED_COLOR = QColor("#e69f00")
_Role = Qt.ItemDataRole
_IN_HEADER = ("case", "artery", "side", "branch", "slice")


class SliceTable(QTableWidget):
    """Qt holds the cells: a model in Python would wait on the classifier's thread for each one.

    Only the rows in view are filled, and only what has changed is painted again.
    """

    slice_clicked = Signal(int)
    column_clicked = Signal(str)

    def __init__(self) -> None:
        super().__init__()
        self.columns: Sequence[Column] = ()
        self.rows: Sequence[Row] = ()
        self.marked = -1
        self._filled: dict[int, tuple[Row, bool]] = {}
        self.setSelectionMode(QAbstractItemView.SelectionMode.NoSelection)
        self.setEditTriggers(QAbstractItemView.EditTrigger.NoEditTriggers)
        self.setHorizontalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setWordWrap(False)
        self.setMinimumSize(200, 90)
        self.setStyleSheet("QHeaderView::section { padding: 0px 3px; }")
        top, side, bar = self.horizontalHeader(), self.verticalHeader(), self.verticalScrollBar()
        assert top is not None and side is not None and bar is not None
        side.setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        side.setMinimumSectionSize(1)
        side.setDefaultSectionSize(self.fontMetrics().height() + 3)
        side.setFixedWidth(self.fontMetrics().horizontalAdvance("000 common ⚠"))
        side.sectionClicked.connect(self._click_row)
        top.sectionClicked.connect(self._click_column)
        self.cellClicked.connect(self._click_row)
        bar.valueChanged.connect(self._fill)

    def show_rows(self, columns: Sequence[Column], rows: Sequence[Row], marked: int) -> None:
        """The table stays scrolled as it is, unless the marked slice has changed."""
        has_moved = marked != self.marked or len(rows) != len(self.rows)
        self.rows, self.marked = (), marked
        self._head([each for each in columns if each.name not in _IN_HEADER])
        self._filled = {at: was for at, was in self._filled.items() if at < len(rows)}
        self.setRowCount(len(rows))
        self.rows = rows
        if has_moved:
            self.show_marked()
        self._fill()

    def show_marked(self) -> None:
        # After new rows the scroll bar's range is otherwise still the old one.
        self.updateGeometries()
        if bar := self.horizontalScrollBar():
            left = bar.value()
            for at, row in reversed([*enumerate(self.rows)]):
                if row["slice"] == self.marked:
                    self._scroll_to(at, 0)
            bar.setValue(left)

    def show_column(self, name: str) -> None:
        self._scroll_to(max(self.rowAt(1), 0), [each.name for each in self.columns].index(name))

    def resizeEvent(self, event: Any) -> None:
        super().resizeEvent(event)
        self._fill()

    def viewportEvent(self, event: Any) -> bool:
        if event.type() == QEvent.Type.ToolTip and (cell := self.indexAt(event.pos())).isValid():
            row, column = self.rows[cell.row()], self.columns[cell.column()]
            lines = [f"{column.heading}: {spell(row, column)}", explain(row, column)]
            QToolTip.showText(event.globalPos(), _tip(lines), self)
            return True
        return bool(super().viewportEvent(event))

    def _head(self, columns: Sequence[Column]) -> None:
        if columns == self.columns:
            return
        self.columns, self._filled = columns, {}
        self.setColumnCount(len(columns))
        for at, column in enumerate(columns):
            item = QTableWidgetItem(_two_lines(column.heading))
            item.setToolTip(_tip([column.heading, column.meaning]))
            self.setHorizontalHeaderItem(at, item)
            self.setColumnWidth(at, max(self.fontMetrics().size(0, item.text()).width() + 12, 46))

    def _fill(self) -> None:
        first, in_view = max(self.rowAt(0), 0), self.height() // max(self.rowHeight(0), 10) + 1
        for at in range(first, min(first + in_view, len(self.rows))):
            wanted = self.rows[at], self.rows[at]["slice"] == self.marked
            if self._filled.get(at) != wanted:
                self._filled[at] = wanted
                self._fill_row(at, *wanted)

    def _fill_row(self, at: int, row: Row, is_marked: bool) -> None:
        branch = "" if row["branch"] == "unknown" else f" {row['branch']}"
        header = QTableWidgetItem(f"{row['slice']}{branch}{' ⚠' * bool(row['flags'])}")
        header.setToolTip(_tip(remarks(row)))
        self.setVerticalHeaderItem(at, header)
        for place, column in enumerate(self.columns):
            if (item := self.item(at, place)) is None:
                item = QTableWidgetItem()
                item.setTextAlignment(Qt.AlignmentFlag.AlignCenter)
                self.setItem(at, place, item)
            item.setText(spell(row, column))
            item.setData(_Role.BackgroundRole, MARK_COLOR if is_marked else None)
            color = _UNRESOLVED_COLOR if is_unresolved(row, column) else None
            item.setData(_Role.ForegroundRole, color)

    def _scroll_to(self, row: int, column: int) -> None:
        if (model := self.model()) is not None:
            self.scrollTo(model.index(row, column))

    def _click_row(self, at: int) -> None:
        self.slice_clicked.emit(self.rows[at]["slice"])

    def _click_column(self, at: int) -> None:
        self.column_clicked.emit(self.columns[at].name)


def _two_lines(heading: str) -> str:
    splits = (textwrap.wrap(heading, width, break_long_words=False) for width in range(6, 999))
    return "\n".join(next(lines for lines in splits if len(lines) <= 2))


def _tip(lines: Sequence[str]) -> str:
    """Qt reads a tooltip as HTML if it looks like it, so every one is made so."""
    return "".join(f"<p>{html.escape(line)}</p>" for line in lines)

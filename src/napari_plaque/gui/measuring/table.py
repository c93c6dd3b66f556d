"""One artery's slices as a table."""

import html
import textwrap
from collections.abc import Sequence
from typing import Any

from qtpy.QtCore import QAbstractTableModel, QModelIndex, Qt, Signal
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QAbstractItemView, QHeaderView, QTableView

from napari_plaque.gui.measuring.words import explain, is_unresolved, remarks, spell
from napari_plaque.measure.columns import Column
from napari_plaque.measure.values import Row

MARK_COLOR = QColor(47, 111, 176, 130)
_UNRESOLVED_COLOR = QColor("#e69f00")
_Role = Qt.ItemDataRole
_IN_HEADER = ("case", "artery", "side", "branch", "slice")


class _Model(QAbstractTableModel):
    def __init__(self) -> None:
        super().__init__()
        self.columns: Sequence[Column] = ()
        self.rows: Sequence[Row] = ()
        self.marked = -1

    def rowCount(self, parent: Any = None) -> int:
        return len(self.rows)

    def columnCount(self, parent: Any = None) -> int:
        return len(self.columns)

    def data(self, index: Any, role: int = _Role.DisplayRole) -> Any:
        row, column = self.rows[index.row()], self.columns[index.column()]
        if role == _Role.DisplayRole:
            return spell(row, column)
        if role == _Role.ToolTipRole:
            return _tip([f"{column.heading}: {spell(row, column)}", explain(row, column)])
        if role == _Role.BackgroundRole and row["slice"] == self.marked:
            return MARK_COLOR
        if role == _Role.ForegroundRole and is_unresolved(row, column):
            return _UNRESOLVED_COLOR
        return Qt.AlignmentFlag.AlignCenter if role == _Role.TextAlignmentRole else None

    def headerData(self, at: int, orientation: Qt.Orientation, role: int = 0) -> Any:
        if role not in (_Role.DisplayRole, _Role.ToolTipRole):
            return None
        if orientation == Qt.Orientation.Horizontal:
            column = self.columns[at]
            if role == _Role.ToolTipRole:
                return _tip([column.heading, column.meaning, "Click to plot it."])
            return _two_lines(column.heading)
        row = self.rows[at]
        if role == _Role.ToolTipRole:
            return _tip(remarks(row))
        branch = "" if row["branch"] == "unknown" else f" {row['branch']}"
        return f"{row['slice']}{branch}{' ⚠' * bool(row['flags'])}"


class SliceTable(QTableView):
    slice_clicked = Signal(int)
    column_clicked = Signal(str)

    def __init__(self) -> None:
        super().__init__()
        self.content = _Model()
        self.setModel(self.content)
        self.setSelectionMode(QAbstractItemView.SelectionMode.NoSelection)
        self.setHorizontalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setWordWrap(False)
        self.setMinimumSize(200, 90)
        self.setStyleSheet("QHeaderView::section { padding: 0px 3px; }")
        top, side = self.horizontalHeader(), self.verticalHeader()
        assert top is not None and side is not None
        side.setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        side.setMinimumSectionSize(1)
        side.setDefaultSectionSize(self.fontMetrics().height() + 3)
        side.setFixedWidth(self.fontMetrics().horizontalAdvance("000 common ⚠"))
        side.sectionClicked.connect(self._click_row)
        top.sectionClicked.connect(self._click_column)
        self.clicked.connect(self._click_cell)

    def show_rows(self, columns: Sequence[Column], rows: Sequence[Row], marked: int) -> None:
        """The table stays scrolled as it is, unless the marked slice has changed."""
        model, columns = self.content, [each for each in columns if each.name not in _IN_HEADER]
        has_moved, has_new_columns = marked != model.marked, columns != model.columns
        if is_reshaped := has_new_columns or len(rows) != len(model.rows):
            model.beginResetModel()
        model.columns, model.rows, model.marked = columns, rows, marked
        if is_reshaped:
            model.endResetModel()
            for at, column in enumerate(columns):
                width = self.fontMetrics().size(0, _two_lines(column.heading)).width()
                self.setColumnWidth(at, max(width + 12, 46))
        elif rows:
            model.headerDataChanged.emit(Qt.Orientation.Vertical, 0, len(rows) - 1)
            model.dataChanged.emit(model.index(0, 0), model.index(len(rows) - 1, len(columns) - 1))
        if has_moved or is_reshaped:
            self.show_marked()

    def show_marked(self) -> None:
        model = self.content
        if bar := self.horizontalScrollBar():
            left = bar.value()
            for at, row in reversed([*enumerate(model.rows)]):
                if row["slice"] == model.marked:
                    self.scrollTo(model.index(at, 0))
            bar.setValue(left)

    def show_column(self, name: str) -> None:
        names = [column.name for column in self.content.columns]
        self.scrollTo(self.content.index(max(self.rowAt(1), 0), names.index(name)))

    def _click_cell(self, index: QModelIndex) -> None:
        self._click_row(index.row())

    def _click_row(self, at: int) -> None:
        self.slice_clicked.emit(self.content.rows[at]["slice"])

    def _click_column(self, at: int) -> None:
        self.column_clicked.emit(self.content.columns[at].name)


def _two_lines(heading: str) -> str:
    splits = (textwrap.wrap(heading, width, break_long_words=False) for width in range(6, 999))
    return "\n".join(next(lines for lines in splits if len(lines) <= 2))


def _tip(lines: Sequence[str]) -> str:
    """Qt reads a tooltip as HTML if it looks like it, so every one is made so."""
    return "".join(f"<p>{html.escape(line)}</p>" for line in lines)

"""One artery's slices as a table."""

import textwrap
from collections.abc import Sequence
from functools import cache

from qtpy.QtCore import Signal
from qtpy.QtGui import QColor

from napari_plaque.gui.widgets.measures.formatting import explain, is_unresolved, remarks, spell
from napari_plaque.gui.widgets.table import MARK_COLOR, Cell, CellTable
from napari_plaque.measure.columns import Column
from napari_plaque.measure.values import Row

_UNRESOLVED_COLOR = QColor("#e69f00")
_IN_TITLE = ("case", "artery", "side", "branch", "slice")


class SliceTable(CellTable):
    slice_clicked = Signal(int)
    column_clicked = Signal(str)

    def __init__(self) -> None:
        super().__init__(has_row_titles=True)
        self.columns: Sequence[Column] = ()
        self.rows: Sequence[Row] = ()
        self.marked = -1
        self.setMinimumSize(200, 90)
        self.side.setFixedWidth(self.fontMetrics().horizontalAdvance("000 common ⚠"))
        self.top.sectionClicked.connect(lambda at: self.column_clicked.emit(self.columns[at].name))
        for clicked in (self.side.sectionClicked, self.cellClicked):
            clicked.connect(lambda at: self.slice_clicked.emit(self.rows[at]["slice"]))

    def show_rows(self, columns: Sequence[Column], rows: Sequence[Row], marked: int) -> None:
        """The table stays scrolled as it is, unless the marked slice has changed."""
        has_moved = marked != self.marked or len(rows) != len(self.rows)
        self.columns = [each for each in columns if each.name not in _IN_TITLE]
        self.rows, self.marked = rows, marked
        headings = [Cell(_two_lines(x.heading), f"{x.heading}\n{x.meaning}") for x in self.columns]
        self.show_cells(headings, len(rows), self._cells)
        if has_moved:
            self.show_marked()

    def show_marked(self) -> None:
        self.scroll_to_rows([at for at, row in enumerate(self.rows) if row["slice"] == self.marked])

    def show_column(self, name: str) -> None:
        at = [each.name for each in self.columns].index(name)
        self.scrollToItem(self.item(max(self.rowAt(1), 0), at))

    def _cells(self, at: int) -> list[Cell]:
        if at >= len(self.rows):
            return []
        row = self.rows[at]
        branch = "" if row["branch"] == "unknown" else f" {row['branch']}"
        cells = [
            Cell(f"{row['slice']}{branch}{' ⚠' * bool(row['flags'])}", "\n".join(remarks(row)))
        ]
        background = MARK_COLOR if row["slice"] == self.marked else None
        for column in self.columns:
            text, color = (
                spell(row, column),
                _UNRESOLVED_COLOR if is_unresolved(row, column) else None,
            )
            tip = f"{column.heading}: {text}\n{explain(row, column)}"
            cells.append(Cell(text, tip, color, background))
        return cells


@cache
def _two_lines(heading: str) -> str:
    splits = (textwrap.wrap(heading, width, break_long_words=False) for width in range(6, 999))
    return "\n".join(next(lines for lines in splits if len(lines) <= 2))

"""The dock with the table, the plot and the unrolled map."""

import textwrap
from collections.abc import Sequence
from functools import cache, partial
from typing import Any

import napari
from qtpy.QtCore import Qt, Signal
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QApplication, QDockWidget, QSizePolicy, QSplitter

from napari_plaque.gui.layers.measures import Calipers
from napari_plaque.gui.state.jobs import Deferred
from napari_plaque.gui.state.live_measures import LiveMeasures
from napari_plaque.gui.state.navigation import go_to, zoom_to_artery
from napari_plaque.gui.widgets import ui
from napari_plaque.gui.widgets.docks import Dock, docks_at_right
from napari_plaque.gui.widgets.measures.charts import Plot, UnrolledMap
from napari_plaque.gui.widgets.table import MARK_COLOR, Cell, CellTable
from napari_plaque.measure.columns import Column
from napari_plaque.measure.values import Row
from napari_plaque.report import short_text
from napari_plaque.report.short_text import explain, is_unresolved, remarks, spell

_UNITLESS = ("nwi", "eccentricity", "remodeling_index")
_ROOM_FOR_BOTH = 900
_HEIGHT_SHARE = 0.33
# Qt lays the window out between the steps of moving a dock.
_LAYOUT_MS = 50
_UNRESOLVED_COLOR = QColor("#e69f00")
_IN_TITLE = ("case", "artery", "side", "branch", "slice")


class Measures(Dock):
    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__(napari_viewer)
        self.live, window = self.workspace.shared(LiveMeasures), self.workspace.window
        self.workspace.shared(Calipers)
        self._plotted = "max_thickness_mm"
        self._inputs: tuple[object, ...] = ()
        self._widths = {dock: dock.width() for dock in docks_at_right(window)}
        # Set first: a dock that opens under the side columns too makes the window taller.
        window.setCorner(Qt.Corner.BottomLeftCorner, Qt.DockWidgetArea.LeftDockWidgetArea)
        window.setCorner(Qt.Corner.BottomRightCorner, Qt.DockWidgetArea.RightDockWidgetArea)
        self.title = ui.label()
        self.remarks = ui.text_box("What to know about the slice that shows.", 2)
        self.title.setWordWrap(False)
        self.plotted = ui.choice("The measure to plot along the artery.", self._choose)
        self.plotted.setStyleSheet("QAbstractItemView { min-width: 260px; }")
        self.plotted.setMaxVisibleItems(20)
        self.copy = ui.button(
            "Copy", "Copy every artery's slices, with all columns, for a spreadsheet.", self._copy
        )
        self.unrolled = ui.button(
            "Map",
            "The wall's thickness, unrolled around the artery.",
            self._lay_out,
            checkable=True,
        )
        for control in (self.copy, self.unrolled):
            control.setMaximumWidth(50)

        self.table, self.plot, self.map = SliceTable(), Plot(), UnrolledMap()
        self._panes = QSplitter()
        for at, pane in enumerate((self.table, self.plot, self.map)):
            self._panes.addWidget(pane)
            self._panes.setStretchFactor(at, 1)
        for clicked in (self.table.slice_clicked, self.plot.slice_clicked, self.map.slice_clicked):
            clicked.connect(self._go_to)
        self._panes.setSizes([1900, 1100, 1100])
        self._panes.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.table.column_clicked.connect(self._plot)
        top = ui.row(self.title, self.plotted, self.unrolled, self.copy)
        ui.column(top, self._panes, self.remarks, holder=self)

        self.live.changed.connect(self.refresh)
        self.live.serve(self)

    def refresh(self) -> None:
        if not self.isVisible():
            return
        live, index = self.live, self.state.slice
        # Most changes of the state leave all this as it is, and painting it costs the brush time.
        inputs = (live.shown, live.lacking, index, self._plotted)
        if inputs == self._inputs:
            return
        self._inputs = inputs
        shown, columns = live.shown, live.measurer.slice_columns if live.measurer else []
        title = f"{shown.artery.title} · {short_text.origin(shown.row)}" if shown else live.lacking
        self.title.setText(title)
        headings = {each.name: each.heading for each in columns if _is_number(each.name, each.unit)}
        if headings and self._plotted not in headings:
            self._plotted = next(iter(headings))
        ui.set_options(self.plotted, headings, self._plotted)
        for control in (self.plotted, self.copy):
            ui.require(control, live.lacking or (None if shown and shown.slices else "No slices."))
        self.table.show_rows(columns, shown.slices if shown else [], index)
        self.plot.show_column(shown, self._plotted, headings.get(self._plotted, ""), index)
        self.map.show_artery(shown, index)
        lines = [
            " ".join(
                [f"Slice {index}, {branch} branch, {each['status']}.", *short_text.remarks(each)]
            )
            for branch, each in live.rows_here.items()
        ]
        absent = f"Slice {index} is excluded, or does not show this artery." if shown else ""
        ui.put(self.remarks, "\n".join(lines).replace(", unknown branch", "") or absent)

    def showEvent(self, event: Any) -> None:
        self.refresh()

    def resizeEvent(self, event: Any) -> None:
        self._lay_out()

    def _lay_out(self) -> None:
        """Where room is short, the map takes the plot's place."""
        is_mapped = self.unrolled.isChecked()
        self.map.setVisible(is_mapped)
        self.plot.setVisible(not is_mapped or self.width() >= _ROOM_FOR_BOTH)
        is_wide = self.width() > self.height()
        self._panes.setOrientation(
            Qt.Orientation.Horizontal if is_wide else Qt.Orientation.Vertical
        )

    def settle(self) -> QDockWidget | None:
        """In the Workbench's column the one would hide the other, so it goes under the image."""
        window = self.workspace.window
        if (dock := super().settle()) and dock in docks_at_right(window):
            window.addDockWidget(Qt.DockWidgetArea.BottomDockWidgetArea, dock)
        Deferred(self, partial(self._resize, dock), _LAYOUT_MS).request()
        return dock

    def _resize(self, dock: QDockWidget | None) -> None:
        window = self.workspace.window
        for other in self._widths.keys() & docks_at_right(window):
            window.resizeDocks([other], [self._widths[other]], Qt.Orientation.Horizontal)
        if dock:
            window.resizeDocks(
                [dock], [round(_HEIGHT_SHARE * window.height())], Qt.Orientation.Vertical
            )
        Deferred(self, self._settle_in, _LAYOUT_MS).request()

    def _settle_in(self) -> None:
        self.unrolled.setChecked(self.width() >= _ROOM_FOR_BOTH)
        self._lay_out()
        self.table.show_marked()
        if self.state.artery and self.state.viewer.dims.ndisplay == 2:
            zoom_to_artery(self.state)

    def _go_to(self, index: int) -> None:
        go_to(self.state, index)

    def _choose(self, name: str) -> None:
        self._plot(name)
        self.table.show_column(name)

    def _plot(self, name: str) -> None:
        if self.plotted.findData(name) >= 0:
            self._plotted = name
            self.unrolled.setChecked(self.unrolled.isChecked() and self.plot.isVisible())
            self._lay_out()
            self.refresh()

    def _copy(self) -> None:
        if self.live.measures and (clipboard := QApplication.clipboard()):
            clipboard.setText(short_text.for_clipboard(rows := self.live.measures.slices))
            self.state.show_message(f"Copied {len(rows)} rows.")


def _is_number(name: str, unit: str) -> bool:
    return bool(unit) or name in _UNITLESS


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
            text = spell(row[column.name], column.name)
            color = _UNRESOLVED_COLOR if is_unresolved(row, column) else None
            tip = f"{column.heading}: {text}\n{explain(row, column)}"
            cells.append(Cell(text, tip, color, background))
        return cells


@cache
def _two_lines(heading: str) -> str:
    splits = (textwrap.wrap(heading, width, break_long_words=False) for width in range(6, 999))
    return "\n".join(next(lines for lines in splits if len(lines) <= 2))

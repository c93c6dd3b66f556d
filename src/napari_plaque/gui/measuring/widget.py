"""The dock with the table, the plot and the unrolled map."""

from typing import Any

import napari
from qtpy.QtCore import Qt, QTimer
from qtpy.QtWidgets import QApplication, QDockWidget, QMainWindow, QSizePolicy, QSplitter, QWidget

from napari_plaque.gui.controls import button, choice, column, note, offer, require, row
from napari_plaque.gui.measuring import words
from napari_plaque.gui.measuring.calipers import calipers_of
from napari_plaque.gui.measuring.charts import Plot, UnrolledMap
from napari_plaque.gui.measuring.live import live_measures
from napari_plaque.gui.measuring.table import SliceTable
from napari_plaque.gui.navigation import go_to
from napari_plaque.gui.workspace import workspace_of

_UNITLESS = ("nwi", "eccentricity", "remodeling_index")
_HEIGHT_SHARE = 0.3


class Measures(QWidget):
    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__()
        self.workspace = workspace_of(napari_viewer)
        self.desk, self.live = self.workspace.desk, live_measures(self.workspace)
        calipers_of(self.live)
        self._plotted, self._is_placed = "max_thickness_mm", False
        self.title, self.remarks = note(), note()
        self.title.setWordWrap(False)
        self.remarks.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.remarks.setFixedHeight(2 * self.fontMetrics().lineSpacing())
        self.plotted = choice("The measure to plot along the artery.", self._choose)
        self.plotted.setMaxVisibleItems(20)
        self.copy = button(
            "Copy", "Copy every artery's slices, with all columns, for a spreadsheet.", self._copy
        )
        self.copy.setMaximumWidth(60)
        self.table, self.plot, self.map = SliceTable(), Plot(), UnrolledMap()
        self._panes = QSplitter()
        for at, pane in enumerate((self.table, self.plot, self.map)):
            self._panes.addWidget(pane)
            self._panes.setStretchFactor(at, 1)
        for clicked in (self.table.slice_clicked, self.plot.slice_clicked, self.map.slice_clicked):
            clicked.connect(self._go_to)
        self._panes.setSizes([1800, 1100, 900])
        self._panes.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.table.column_clicked.connect(self._plot)
        top = row(self.title, row("Plot", self.plotted, self.copy))
        column(top, self._panes, self.remarks, holder=self)
        self.setContentsMargins(4, 2, 4, 0)
        self.live.changed.connect(self.refresh)
        self.live.serve(self)

    def refresh(self) -> None:
        if not self.isVisible():
            return
        live, index = self.live, self.desk.slice
        shown, columns = live.shown, live.measurer.slice_columns if live.measurer else []
        title = f"{shown.artery.title} · {words.origin(shown.row)}" if shown else live.lacking
        self.title.setText(title)
        headings = {each.name: each.heading for each in columns if _is_number(each.name, each.unit)}
        if headings and self._plotted not in headings:
            self._plotted = next(iter(headings))
        offer(self.plotted, headings, self._plotted)
        for control in (self.plotted, self.copy):
            require(control, live.lacking or (None if shown and shown.slices else "No slices."))
        self.table.show_rows(columns, shown.slices if shown else [], index)
        self.plot.show_column(shown, self._plotted, headings.get(self._plotted, ""), index)
        self.map.show_artery(shown, index)
        lines = [
            " ".join([f"Slice {index}, {branch} branch, {each['status']}.", *words.remarks(each)])
            for branch, each in live.rows_here.items()
        ]
        absent = f"Slice {index} is excluded, or does not show this artery." if shown else ""
        self.remarks.setText("\n".join(lines).replace(", unknown branch", "") or absent)
        self.remarks.setToolTip(self.remarks.text())

    def showEvent(self, event: Any) -> None:
        self.refresh()
        if not self._is_placed:
            self._is_placed = True
            QTimer.singleShot(0, self._move_under_canvas)

    def resizeEvent(self, event: Any) -> None:
        is_wide = self.width() > self.height()
        self._panes.setOrientation(
            Qt.Orientation.Horizontal if is_wide else Qt.Orientation.Vertical
        )

    def _move_under_canvas(self) -> None:
        """napari opens it in the Workbench's column, where the one would hide the other."""
        window, dock, areas = self.workspace.window, self.parentWidget(), Qt.DockWidgetArea
        if not isinstance(window, QMainWindow) or not isinstance(dock, QDockWidget):
            return
        window.setCorner(Qt.Corner.BottomLeftCorner, areas.LeftDockWidgetArea)
        window.setCorner(Qt.Corner.BottomRightCorner, areas.RightDockWidgetArea)
        if window.dockWidgetArea(dock) == areas.RightDockWidgetArea:
            window.addDockWidget(areas.BottomDockWidgetArea, dock)
        if window.dockWidgetArea(dock) == areas.BottomDockWidgetArea:
            height = round(_HEIGHT_SHARE * window.height())
            window.resizeDocks([dock], [height], Qt.Orientation.Vertical)

    def _go_to(self, index: int) -> None:
        go_to(self.desk, index)

    def _choose(self, name: str) -> None:
        self._plot(name)
        self.table.show_column(name)

    def _plot(self, name: str) -> None:
        if self.plotted.findData(name) >= 0:
            self._plotted = name
            self.refresh()

    def _copy(self) -> None:
        if self.live.measures and (clipboard := QApplication.clipboard()):
            clipboard.setText(words.for_clipboard(rows := self.live.measures.slices))
            self.desk.say(f"Copied {len(rows)} rows.")


def _is_number(name: str, unit: str) -> bool:
    return bool(unit) or name in _UNITLESS

"""Scores as a table, and a window with every figure and table of a result."""

import io
from collections.abc import Callable, Mapping
from functools import partial
from math import isnan
from typing import TYPE_CHECKING, Any

from qtpy.QtCore import QRect, Qt
from qtpy.QtGui import QImage, QPainter
from qtpy.QtWidgets import (
    QDialog,
    QHBoxLayout,
    QHeaderView,
    QListWidget,
    QListWidgetItem,
    QStackedWidget,
    QWidget,
)

from napari_plaque.evaluate.agreement import ICC_FORM
from napari_plaque.evaluate.counts import Table
from napari_plaque.gui.state.viewer_state import ViewerState
from napari_plaque.gui.widgets import ui
from napari_plaque.gui.widgets.table import Cell, CellTable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from napari_plaque.report.evaluation import Drawers

_DOTS_PER_INCH = 220
_SHARE_OF_WINDOW = 0.8
_LIST_STYLE = """
QListWidget::item:selected { background-color: #2f6fb0; color: white; }
QListWidget::item:disabled { background-color: #262930; color: white; }
"""
_SPELLINGS = {
    "bland_altman": "Bland–Altman",
    "roc": "ROC",
    "makeup": "make-up",
    "_mm2": "",
    "_mm3": "",
    "_": " ",
}
_MEANINGS = {
    "dice": "Overlap: twice the shared voxels, over the sum of both sets.",
    "sensitivity": "The share of the tissue's voxels that were found.",
    "specificity": "The share of the other voxels that were not taken for it.",
    "ppv": "Positive predictive value: the share of the found voxels that are right.",
    "npv": "Negative predictive value: the share of the rejected voxels that are right.",
    "auc": "The area under the ROC curve.",
    "area_r2": "Pearson's r² of the true and the predicted area of each slice.",
    "accuracy": "The share of all voxels that are right.",
    "kappa": "Cohen's kappa: agreement beyond chance, over the voxels that both sides label.",
    "minor_dice": "The mean Dice of all tissues but fibrous, or but the commonest.",
    "bias": "The mean of the second minus the first.",
    "lower_limit": "The bias minus 1.96 SD.",
    "upper_limit": "The bias plus 1.96 SD.",
    "icc": ICC_FORM,
}


class Picture(QWidget):
    """An image, as large as fits, or the reason why there is none yet."""

    def __init__(self) -> None:
        super().__init__()
        self.image: QImage | None = None
        self._text = ""

    def put(self, image: QImage | None, text: str = "") -> None:
        self.image, self._text = image, text
        self.update()

    def paintEvent(self, event: Any) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), Qt.GlobalColor.white)
            if self.image is None:
                painter.setPen(Qt.GlobalColor.black)
                painter.drawText(self.rect(), Qt.AlignmentFlag.AlignCenter, self._text)
                return
            ratio = self.devicePixelRatioF()
            fitted = self.image.scaled(
                self.size() * ratio,
                Qt.AspectRatioMode.KeepAspectRatio,
                Qt.TransformationMode.SmoothTransformation,
            )
            place = QRect(self.rect().topLeft(), fitted.size() / ratio)
            place.moveCenter(self.rect().center())
            painter.drawImage(place, fitted)


class Gallery(QDialog):
    """Each figure is drawn in the worker when it is first asked for."""

    def __init__(self, state: ViewerState, parent: QWidget) -> None:
        super().__init__(parent)
        self._state = state
        self._drawers: Drawers = {}
        self._tables: Mapping[str, Table] = {}
        self._drawn: dict[str, QImage] = {}
        self._entries: list[tuple[str, str]] = []
        self.list, self.caption = QListWidget(), ui.label()
        self.list.setToolTip("The figure or table to show.")
        self.list.setFixedWidth(230)
        self.list.setStyleSheet(_LIST_STYLE)
        self.list.currentRowChanged.connect(self._show_current)
        self.picture, self.table, self._pages = Picture(), ScoreTable(False), QStackedWidget()
        for page in (self.picture, self.table):
            self._pages.addWidget(page)
        layout = QHBoxLayout(self)
        layout.addWidget(self.list)
        layout.addWidget(ui.column(self._pages, self.caption), 1)
        state.jobs.busy_changed.connect(self._notice_stop)

    def fill(self, drawers: "Drawers", tables: Mapping[str, Table], caption: str) -> None:
        self._drawers, self._tables, self._drawn, self._entries = drawers, tables, {}, []
        self.list.clear()
        for kind, names in (("Figures", drawers), ("Tables", tables)):
            if names:
                heading = QListWidgetItem(kind)
                heading.setFlags(Qt.ItemFlag.NoItemFlags)
                self.list.addItem(heading)
                self.list.addItems([f"   {_title(name)}" for name in names])
                self._entries += [("", ""), *((kind, name) for name in names)]
        ui.set_text(self.caption, caption)
        self.list.setCurrentRow(1)

    def open_over(self, window: QWidget) -> None:
        if not self.testAttribute(Qt.WidgetAttribute.WA_Resized):
            self.resize(window.size() * _SHARE_OF_WINDOW)
        self.show()
        self.raise_()
        self._show_current()

    def _show_current(self) -> None:
        if not self.isVisible() or self.list.currentRow() < 0:
            return
        kind, name = self._entries[self.list.currentRow()]
        self._pages.setCurrentWidget(self.table if kind == "Tables" else self.picture)
        if kind == "Tables":
            rows = self._tables[name]
            self.table.show_rows(rows, {each: each for each in rows[0]})
        elif name in self._drawn:
            self.picture.put(self._drawn[name])
        elif name:
            self.picture.put(None, "Drawing…")
            draw, keep = self._drawers[name], partial(self._keep, self._drawn, name)
            self._state.jobs.submit("Drawing", lambda _: _render(draw), keep, key=str(id(self)))

    def _keep(self, drawn: dict[str, QImage], name: str, image: QImage) -> None:
        drawn[name] = image
        if drawn is self._drawn and self._entries[self.list.currentRow()] == ("Figures", name):
            self.picture.put(image)

    def _notice_stop(self) -> None:
        if self.picture.image is None and not self._state.jobs.is_busy:
            self.picture.put(None, "The drawing was stopped. Choose a figure in the list.")


def _render(draw: Callable[[], "Figure"]) -> QImage:
    draw().savefig(buffer := io.BytesIO(), format="png", dpi=_DOTS_PER_INCH)
    return QImage.fromData(buffer.getvalue())


def _title(name: str) -> str:
    for written, spoken in _SPELLINGS.items():
        name = name.replace(written, spoken)
    return name[0].upper() + name[1:]


class ScoreTable(CellTable):
    """A `compact` one is as high as its rows, and narrow enough for the dock."""

    def __init__(self, compact: bool) -> None:
        super().__init__()
        self._is_compact = compact

    def show_rows(self, rows: Table, headings: Mapping[str, str]) -> None:
        titles = [Cell(heading, _MEANINGS.get(name, "")) for name, heading in headings.items()]
        if self._is_compact:
            self.setFixedHeight((len(rows) + 1) * self.row_height + 10)

        self.show_cells(titles, len(rows), lambda at: [self._cell(rows[at], x) for x in headings])
        self.top.setSectionResizeMode(QHeaderView.ResizeMode.Interactive)
        self.resizeColumnsToContents()
        if self._is_compact:
            self.top.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
            self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)

    def _cell(self, row: Mapping[str, Any], name: str) -> Cell:
        tip = text = self._spell(row[name])
        if not isnan(low := row.get(f"{name}_low", float("nan"))):
            tip += f" (95% interval {self._spell(low)} to {self._spell(row[f'{name}_high'])})"
        return Cell(text, tip, is_text=isinstance(row[name], str))

    def _spell(self, value: object) -> str:
        if value is None or (isinstance(value, float) and isnan(value)):
            return "–"
        decimals = 2 if self._is_compact else 3
        return f"{value:z.{decimals}f}" if isinstance(value, float) else str(value)

"""A window with every figure and table of a result, at a size to read."""

import io
from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from qtpy.QtCore import QRect, Qt
from qtpy.QtGui import QImage, QPainter
from qtpy.QtWidgets import (
    QDialog,
    QHBoxLayout,
    QListWidget,
    QListWidgetItem,
    QStackedWidget,
    QWidget,
)

from napari_plaque.evaluate.counts import Table
from napari_plaque.gui.state.viewer_state import ViewerState
from napari_plaque.gui.widgets.controls import column, set_text, text_label
from napari_plaque.gui.widgets.evaluate.table import ScoreTable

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
        self.list, self.caption = QListWidget(), text_label()
        self.list.setToolTip("The figure or table to show.")
        self.list.setFixedWidth(230)
        self.list.setStyleSheet(_LIST_STYLE)
        self.list.currentRowChanged.connect(self._show_current)
        self.picture, self.table, self._pages = Picture(), ScoreTable(False), QStackedWidget()
        for page in (self.picture, self.table):
            self._pages.addWidget(page)
        layout = QHBoxLayout(self)
        layout.addWidget(self.list)
        layout.addWidget(column(self._pages, self.caption), 1)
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
        set_text(self.caption, caption)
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

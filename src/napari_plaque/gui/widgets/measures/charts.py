"""A plot and a map along the artery. They are painted by Qt, which keeps up with a brush."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from napari.utils.colormaps import AVAILABLE_COLORMAPS
from qtpy.QtCore import QPointF, QRectF, Qt, Signal
from qtpy.QtGui import QColor, QImage, QPainter, QPen
from qtpy.QtWidgets import QWidget

from napari_plaque.core.arrays import Floats
from napari_plaque.gui.widgets import ui
from napari_plaque.gui.widgets.table import MARK_COLOR
from napari_plaque.measure.branching import MAIN_BRANCHES
from napari_plaque.measure.grades import LARGE_PLAQUE_MM
from napari_plaque.pipeline.measuring.measures import ArteryMeasures

_Align = Qt.AlignmentFlag
_MAIN_COLOR, _EXTERNAL_COLOR = QColor("#56b4e9"), QColor("#cc79a7")
_LEFT, _RIGHT, _LINE = 34, 6, 16


class _Chart(QWidget):
    """Slices run from left to right. A click or a drag goes to one."""

    slice_clicked = Signal(int)

    def __init__(self, tip: str) -> None:
        super().__init__()
        self._slices, self._marked = range(0), 0
        self._fork: int | None = None
        self.setToolTip(f"{tip} The dotted line is the bifurcation. Click to go to a slice.")
        self.setMinimumSize(130, 90)
        self.setCursor(Qt.CursorShape.PointingHandCursor)

    @property
    def area(self) -> QRectF:
        return QRectF(self.rect()).adjusted(_LEFT, _LINE + 4, -_RIGHT, -_LINE)

    def x_of(self, index: float) -> float:
        share = (index - self._slices.start + 0.5) / len(self._slices)
        return self.area.left() + share * self.area.width()

    def mousePressEvent(self, event: Any) -> None:
        if self._slices:
            x = event.position().x()
            self.slice_clicked.emit(min(self._slices, key=lambda at: abs(self.x_of(at) - x)))

    def mouseMoveEvent(self, event: Any) -> None:
        self.mousePressEvent(event)

    def paintEvent(self, event: Any) -> None:
        if not self._slices:
            return
        with QPainter(self) as painter:
            font = painter.font()
            font.setPixelSize(11)
            painter.setFont(font)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            ink, area = painter.pen().color(), self.area
            self._draw(painter)
            painter.setPen(ink)
            painter.drawText(QRectF(0, area.bottom(), _LEFT, _LINE), _Align.AlignCenter, "slice")
            step = max(1, round(_round_step(len(self._slices) * 26 / area.width())))
            for index in (at for at in self._slices if at % step == 0):
                box = QRectF(self.x_of(index) - 20, area.bottom(), 40, _LINE)
                painter.drawText(box, _Align.AlignCenter, str(index))
            if self._fork is not None and self._fork in self._slices:
                painter.setPen(QPen(ink, 1, Qt.PenStyle.DotLine))
                x = self.x_of(self._fork)
                painter.drawLine(QPointF(x, area.top()), QPointF(x, area.bottom()))

    def _place(self, measures: ArteryMeasures | None, marked: int) -> None:
        window = measures.artery.window[0] if measures else slice(0, 0)
        self._slices, self._marked = range(window.start, window.stop), marked
        self._fork = measures.row["bifurcation_slice"] if measures else None
        self.update()

    def _band(self) -> QRectF:
        """Where the shown slice lies; empty if it is off the artery."""
        left, right = self.x_of(self._marked - 0.5), self.x_of(self._marked + 0.5)
        band = QRectF(left, self.area.top(), right - left, self.area.height())
        return band if self._marked in self._slices else QRectF()

    def _label(self, painter: QPainter, y: float, text: str) -> None:
        box = QRectF(0, y - _LINE / 2, _LEFT - 4, _LINE)
        painter.drawText(box, _Align.AlignRight | _Align.AlignVCenter, text)

    def _draw(self, painter: QPainter) -> None:
        raise NotImplementedError


class Plot(_Chart):
    def __init__(self) -> None:
        super().__init__("Blue is the common and internal carotid, pink the external.")
        self.lines: Sequence[Mapping[int, float]] = ({}, {})
        self._heading = ""

    def show_column(
        self, measures: ArteryMeasures | None, name: str, heading: str, marked: int
    ) -> None:
        rows = [row for row in (measures.slices if measures else ()) if row[name] is not None]
        self.lines = [
            {row["slice"]: row[name] for row in rows if row["branch"] in branches}
            for branches in (MAIN_BRANCHES, ("external",))
        ]
        self._heading = heading
        self._place(measures, marked)

    def _draw(self, painter: QPainter) -> None:
        area, ink = self.area, painter.pen().color()
        painter.fillRect(self._band(), MARK_COLOR)
        painter.drawText(QPointF(4, _LINE - 4), self._heading)
        if not (values := [value for line in self.lines for value in line.values()]):
            painter.drawText(area, _Align.AlignCenter, "No values")
            return
        low, high = min(0, *values), max(0, *values)
        step = _round_step((high - low or 1) * 22 / area.height())
        first = math.floor(low / step)
        last = max(math.ceil(high / step), first + 1)

        def y_of(value: float) -> float:
            return area.bottom() - (value / step - first) / (last - first) * area.height()

        for tick in range(first, last + 1):
            y = y_of(tick * step)
            painter.setPen(ink)
            self._label(painter, y - 4 * (tick == first), f"{tick * step:g}")
            painter.setPen(QColor(128, 128, 128, 70))
            painter.drawLine(QPointF(area.left(), y), QPointF(area.right(), y))
        for line, color in zip(self.lines, (_MAIN_COLOR, _EXTERNAL_COLOR), strict=True):
            painter.setPen(QPen(color, 1.5))
            painter.setBrush(color)
            points = {at: QPointF(self.x_of(at), y_of(value)) for at, value in line.items()}
            for at, point in points.items():
                radius = 3.5 if at == self._marked else 1.8
                painter.drawEllipse(point, radius, radius)
                if at + 1 in points:
                    painter.drawLine(point, points[at + 1])


class UnrolledMap(_Chart):
    def __init__(self) -> None:
        super().__init__(
            "Wall thickness of the common and internal carotid, clockwise from the top of the "
            "slice. Gray is not measured."
        )
        self._measures: ArteryMeasures | None = None
        self._picture, self._top = QImage(), LARGE_PLAQUE_MM
        self._scale = _colored(np.linspace(0, 1, 32)[None])

    def show_artery(self, measures: ArteryMeasures | None, marked: int) -> None:
        if measures and measures is not self._measures:
            thickness = measures.unrolled_thickness().T
            self._top = math.ceil(np.nanmax(thickness, initial=LARGE_PLAQUE_MM))
            self._picture = _colored(thickness / self._top)
        self._measures = measures
        self._place(measures, marked)

    def _draw(self, painter: QPainter) -> None:
        area = self.area
        painter.drawImage(area, self._picture)
        lead, end = "Thickness 0", f"{self._top:g} mm"
        start, room = (painter.fontMetrics().horizontalAdvance(text) + 8 for text in (lead, end))
        bar = QRectF(start, 4, min(70, self.width() - start - room), 8)
        painter.drawText(QPointF(4, _LINE - 4), lead)
        painter.drawImage(bar, self._scale)
        painter.drawText(QPointF(bar.right() + 4, _LINE - 4), end)
        for angle in (90, 180, 270):
            self._label(painter, area.top() + angle / 360 * area.height(), f"{angle}°")
        painter.setPen(QPen(_MAIN_COLOR, 2))
        painter.drawRect(self._band())


def _colored(shares: Floats) -> QImage:
    colors = AVAILABLE_COLORMAPS["magma"].map(np.nan_to_num(shares).ravel())
    colors[np.isnan(shares).ravel()] = (0.5, 0.5, 0.5, 1)
    return ui.image((colors * 255).astype(np.uint8).reshape(*shares.shape, 4))


def _round_step(least: float) -> float:
    """The next of 1, 2, 5, 10 and so on."""
    power = 10.0 ** math.floor(math.log10(least))
    return next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)

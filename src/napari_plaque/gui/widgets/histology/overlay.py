"""What lies over the slide: the resliced MRI, lines, landmarks and captions.

Qt paints these. As layers, each mode would need its own, and each stroke would redraw the slide.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product
from typing import Any, Literal

import numpy as np
from qtpy.QtCore import QPointF, QRect, QRectF, Qt, QTimer
from qtpy.QtGui import QColor, QImage, QPainter, QPen, QPolygonF, QRegion, QTransform
from qtpy.QtWidgets import QWidget

from napari_plaque.core.arrays import Floats
from napari_plaque.gui.layers.histology import SlideLayer
from napari_plaque.gui.widgets import ui
from napari_plaque.study.histology.display import SectionView

MASK_COLOR = "#00ffff"
_GRID, _ON_SECTION, _IN_MRI = "#80ff80", "#ff40ff", "#ffff00"
_Align = Qt.AlignmentFlag
Mode = Literal["section", "blend", "checkerboard", "swipe", "flicker", "side by side"]
SectionTool = Literal["landmarks", "draw"]


@dataclass(frozen=True)
class SectionOptions:
    """`amount` runs from 0 to 1; what it sets depends on the mode. `label` names what is drawn."""

    name: str = ""
    on_section: bool = False
    backdrop: str = ""
    mode: Mode = "blend"
    amount: float = 0.5
    outlines: bool = True
    grid: bool = False
    truth: bool = False
    tool: SectionTool | None = None
    label: str = "lumen"


class SectionOverlay(QWidget):
    """Places are the slide's pixels. A row of `pairs` is one on the section, then its partner.

    `begun` is the first click of a pair, and whether it was on the MRI.
    """

    def __init__(self, canvas: QWidget, slide: SlideLayer) -> None:
        super().__init__(canvas)
        self.slide, self.options = slide, SectionOptions()
        self.view: SectionView | None = None
        self.pairs: Floats = np.zeros((0, 2, 2))
        self.begun: tuple[Floats, bool] | None = None
        self.pointed: Floats | None = None
        self.stroke: list[Floats] = []
        self.caption = self.hint = ""
        self._image, self._is_lit = QImage(), True
        self._lines: list[tuple[str, QPolygonF]] = []
        self._flicker = QTimer(self)
        self._flicker.timeout.connect(self._flick)
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.hide()

    @property
    def split(self) -> int:
        """How far right of the section the MRI lies."""
        is_split = self.options.mode == "side by side" and self.view and self.view.backdrop
        return self.width() // 2 if is_split else 0

    def present(self, view: SectionView | None, options: SectionOptions) -> None:
        if view is not self.view and view and view.backdrop:
            self._image = ui.image(view.backdrop.data).convertToFormat(QImage.Format.Format_RGB32)
        if view and (view, options.outlines, options.grid) != (
            self.view,
            self.options.outlines,
            self.options.grid,
        ):
            lines = [(_GRID, each) for each in view.grid if options.grid]
            lines += [(MASK_COLOR, each) for each in view.mask_outlines if options.outlines]
            lines += view.outlines if options.outlines else []
            self._lines = [(color, _polygon(points)) for color, points in lines]
        self.view, self.options = view, options
        self._flicker.setInterval(round(1000 - 850 * options.amount))
        if not view or options.mode != "flicker":
            self._flicker.stop()
        elif not self._flicker.isActive():
            self._flicker.start()
        self.setVisible(view is not None)
        self.update()

    def paintEvent(self, event: Any) -> None:
        if self.view is None or self.slide.layer is None:
            return
        whole, split = self.rect(), self.split
        panes = [QRect(0, 0, split or whole.width(), whole.height())]
        panes += [QRect(split, 0, whole.width() - split, whole.height())] * bool(split)
        painter = QPainter(self)
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        self._paint_backdrop(painter, self.view, panes[-1])
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        for pane in panes:
            painter.setClipRect(pane)
            self._paint_lines(painter, pane.left())
            self._paint_landmarks(painter, pane.left())
        painter.setClipping(False)
        if edge := split or (self.options.mode == "swipe") * round(
            self.options.amount * whole.width()
        ):
            painter.setPen(QPen(QColor("white"), 2))
            painter.drawLine(edge, 0, edge, whole.height())
        titles = (self.caption, f"{self.view.backdrop_name}, bent to the section")
        for pane, title in zip(panes, titles, strict=False):
            _write(painter, pane, title, _Align.AlignBottom)
        _write(painter, whole, self.hint, _Align.AlignTop)
        painter.end()

    def _paint_backdrop(self, painter: QPainter, view: SectionView, pane: QRect) -> None:
        mode, amount = self.options.mode, self.options.amount
        if not view.backdrop or mode == "section" or (mode == "flicker" and not self._is_lit):
            return
        region = QRegion(pane)
        if mode == "side by side":
            painter.fillRect(pane, QColor("black"))
        elif mode == "swipe":
            region = QRegion(pane.adjusted(round(amount * pane.width()), 0, 0, 0))
        elif mode == "checkerboard":
            side, region = round(25 + 130 * amount), QRegion()
            for top, left in product(range(0, pane.height(), side), range(0, pane.width(), side)):
                if (top + left) // side % 2:
                    region = region.united(QRect(left, top, side, side))
        painter.save()
        painter.setClipRegion(region)
        painter.setOpacity(amount if mode == "blend" else 1)
        painter.setTransform(self._transform(pane.left()))
        low, high = view.backdrop.box
        painter.drawImage(QRectF(QPointF(*low), QPointF(*high)), self._image)
        painter.restore()

    def _paint_lines(self, painter: QPainter, left: int) -> None:
        to_screen = self._transform(left)
        for color, line in (*self._lines, (_ON_SECTION, _polygon(self.stroke))):
            # Qt draws a hairline many times faster than a wider one, so it is drawn thrice.
            painter.setPen(QPen(QColor(color), 0))
            shown = to_screen.map(line)
            for shift in ((0, 0), (0.8, 0), (0, 0.8))[: 1 if color == _GRID else 3]:
                painter.drawPolyline(shown.translated(*shift))

    def _paint_landmarks(self, painter: QPainter, left: int) -> None:
        landmarks = [(at, x[side], side) for at, x in enumerate(self.pairs, 1) for side in (0, 1)]
        landmarks += [(len(self.pairs) + 1, *self.begun)] if self.begun else []
        for number, pixel, in_mri in landmarks:
            if self.split and bool(in_mri) != bool(left):
                continue
            spot = QPointF(*self.slide.to_screen(pixel) + np.array([left, 0]))
            radius = 4 if in_mri and not self.split else 7
            for color, width in (("black", 4), (_IN_MRI if in_mri else _ON_SECTION, 2)):
                painter.setPen(QPen(QColor(color), width))
                painter.drawEllipse(spot, radius, radius)
            if self.split or not in_mri:
                room = QRect(round(spot.x()) + 2, round(spot.y()) - 32, 44, 40)
                _write(painter, room, str(number), _Align.AlignTop)
        if self.split and self.pointed is not None:
            x, y = (self.slide.to_screen(self.pointed) + np.array([left, 0])).round().astype(int)
            for color, width in (("black", 3), ("white", 1)):
                painter.setPen(QPen(QColor(color), width))
                for dx, dy in ((1, 0), (-1, 0), (0, 1), (0, -1)):
                    painter.drawLine(x + 4 * dx, y + 4 * dy, x + 16 * dx, y + 16 * dy)

    def _transform(self, left: int) -> QTransform:
        (wide, high), (x, y) = self.slide.screen_map
        return QTransform(wide, 0, 0, high, x + left, y)

    def _flick(self) -> None:
        self._is_lit = not self._is_lit
        self.update()


def _polygon(points: Iterable[Floats]) -> QPolygonF:
    return QPolygonF([QPointF(x, y) for x, y in np.reshape([*points], (-1, 2)).tolist()])


def _write(painter: QPainter, room: QRect, text: str, edge: Qt.AlignmentFlag) -> None:
    if text:
        flags = int(edge | _Align.AlignHCenter) | Qt.TextFlag.TextWordWrap.value
        box = painter.boundingRect(room.adjusted(9, 6, -9, -6), flags, text)
        painter.fillRect(box.adjusted(-5, -2, 5, 2), QColor(0, 0, 0, 170))
        painter.setPen(QColor("white"))
        painter.drawText(box, flags, text)

"""Small Qt controls, made the same way everywhere: with a tooltip, and leaving keys to napari."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

from qtpy.QtCore import QEvent, QObject, QPoint, Qt
from qtpy.QtGui import QColor, QIcon, QImage, QPainter, QPixmap, QPolygon
from qtpy.QtWidgets import (
    QCheckBox,
    QComboBox,
    QFrame,
    QGridLayout,
    QHBoxLayout,
    QLabel,
    QPlainTextEdit,
    QPushButton,
    QScrollArea,
    QVBoxLayout,
    QWidget,
)
from superqt import QCollapsible

from napari_plaque.core.arrays import Array

Control = TypeVar("Control", bound=QWidget)
ERROR_STYLE = "background-color: #7a2e2e; color: white; padding: 4px; border-radius: 3px;"
CHECKED_STYLE = "QPushButton:checked { background-color: #2f6fb0; color: white; }"
_FONT_PIXELS, _LINE_PIXELS, _MARGIN_PIXELS = 12, 15, 10


def button(
    text: str, tip: str, action: Callable[[], object], checkable: bool = False
) -> QPushButton:
    control = _described(QPushButton(text), tip)
    control.setCheckable(checkable)
    control.clicked.connect(lambda: action())
    return control


def check_box(text: str, tip: str, action: Callable[[bool], object]) -> QCheckBox:
    control = _described(QCheckBox(text), tip)
    control.clicked.connect(lambda: action(control.isChecked()))
    return control


def choice(tip: str, action: Callable[[Any], object]) -> QComboBox:
    """`action` gets the value that the user picks; `set_options` does not call it."""
    control = _described(ignore_wheel(QComboBox()), tip)
    control.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    control.setMinimumContentsLength(6)
    control.activated.connect(lambda index: action(control.itemData(index)))
    return control


def titled(options: Iterable[Any]) -> Mapping[Any, str]:
    """Options are names, or a mapping from values to their titles."""
    return options if isinstance(options, Mapping) else {each: each for each in options}


def set_options(control: QComboBox, options: Iterable[Any], current: Any) -> None:
    options = titled(options)
    listed = [(control.itemData(at), control.itemText(at)) for at in range(control.count())]
    if listed != [*options.items()]:
        control.clear()
        for value, text in options.items():
            control.addItem(text, value)
    control.setCurrentIndex([*options].index(current) if current in options else -1)


def label(text: str = "") -> QLabel:
    """Plain text that wraps: a case named like HTML stays text."""
    control = QLabel(text)
    control.setTextFormat(Qt.TextFormat.PlainText)
    control.setWordWrap(True)
    control.setMinimumWidth(1)
    return control


def set_text(label: QLabel, text: str) -> None:
    """A label with nothing to say takes no room."""
    label.setText(text)
    label.setVisible(bool(text))


def require(control: QWidget, missing: str | None) -> None:
    """Disable a control while something is missing, and let its tooltip say what."""
    control.setEnabled(not missing)
    control.setToolTip(missing or control.property("tip"))


def image(pixels: Array) -> QImage:
    """From bytes of gray, RGB or RGBA."""
    kinds, (rows, columns) = QImage.Format, pixels.shape[:2]
    depth = pixels[0, 0].size
    kind = {1: kinds.Format_Grayscale8, 3: kinds.Format_RGB888, 4: kinds.Format_RGBA8888}[depth]
    return QImage(pixels.tobytes(), columns, rows, depth * columns, kind).copy()


def swatch(color: str) -> QIcon:
    picture = QPixmap(12, 12)
    # The rim keeps a blue apart from a pressed button.
    picture.fill(QColor("white"))
    with QPainter(picture) as painter:
        painter.fillRect(1, 1, 10, 10, QColor(color))
    return QIcon(picture)


def row(*parts: QWidget | str) -> QWidget:
    """Text becomes a label that takes no more room than it needs."""
    holder = QWidget()
    layout = QHBoxLayout(holder)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(4)
    for part in parts:
        layout.addWidget(
            QLabel(part) if isinstance(part, str) else part, int(not isinstance(part, str))
        )
    return holder


def column(*parts: QWidget, holder: QWidget | None = None) -> QWidget:
    holder = holder or QWidget()
    layout = QVBoxLayout(holder)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(4)
    for part in parts:
        layout.addWidget(part)
    return holder


def grid(parts: Iterable[QWidget], columns: int) -> QWidget:
    holder = QWidget()
    layout = QGridLayout(holder)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(4)
    for index, part in enumerate(parts):
        layout.addWidget(part, *divmod(index, columns))
        layout.setColumnStretch(index % columns, 1)
    return holder


def scrolled(content: QWidget) -> QScrollArea:
    scroller = QScrollArea()
    scroller.setWidget(content)
    scroller.setWidgetResizable(True)
    scroller.setFrameShape(QFrame.Shape.NoFrame)
    scroller.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    scroller.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    return scroller


def keep_room(control: QWidget) -> None:
    """Hiding it then moves nothing from under the mouse."""
    policy = control.sizePolicy()
    policy.setRetainSizeWhenHidden(True)
    control.setSizePolicy(policy)


def folded(title: str, *parts: QWidget) -> QCollapsible:
    section = QCollapsible(
        title,
        expandedIcon=_arrow((2, 6), (22, 6), (12, 20)),
        collapsedIcon=_arrow((6, 2), (6, 22), (20, 12)),
    )
    section.setDuration(0)
    section.toggleButton().setFocusPolicy(Qt.FocusPolicy.TabFocus)
    for layout in filter(None, (section.layout(), section.content().layout())):
        layout.setContentsMargins(0, 0, 0, 0)
    section.addWidget(column(*parts))
    return section


def _arrow(*corners: tuple[int, int]) -> QIcon:
    """A gray that shows in both of napari's themes."""
    picture = QPixmap(24, 24)
    picture.fill(Qt.GlobalColor.transparent)
    with QPainter(picture) as painter:
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(QColor("#9aa3ad"))
        painter.drawPolygon(QPolygon([QPoint(*corner) for corner in corners]))
    picture.setDevicePixelRatio(2)
    return QIcon(picture)


def ignore_wheel(control: Control) -> Control:
    """Scrolling past must not change a model, a grade or a number."""
    control.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
    control.installEventFilter(_WheelFilter(control))
    return control


class _WheelFilter(QObject):
    def eventFilter(self, watched: QObject | None, event: QEvent | None) -> bool:
        if event and event.type() == QEvent.Type.Wheel:
            event.ignore()
            return True
        return False


def _described(control: Control, tip: str) -> Control:
    control.setToolTip(tip)
    control.setProperty("tip", tip)
    control.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    return control


def text_box(tip: str, lines: int) -> QPlainTextEdit:
    box = QPlainTextEdit()
    box.setReadOnly(True)
    box.setToolTip(tip)
    box.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    box.setStyleSheet(f"QPlainTextEdit {{ font-size: {_FONT_PIXELS}px; padding: 0px; }}")
    box.setFixedHeight(lines * _LINE_PIXELS + _MARGIN_PIXELS)
    return box


def put(box: QPlainTextEdit, text: str) -> None:
    """The same text again leaves it scrolled as it is."""
    if box.toPlainText() != text:
        box.setPlainText(text)

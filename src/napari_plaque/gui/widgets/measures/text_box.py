"""Text of any length in a room that never changes."""

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QPlainTextEdit

_FONT_PIXELS, _LINE_PIXELS, _MARGIN_PIXELS = 12, 15, 10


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

"""A window to work in, and the camera that is pointed at it."""

from contextlib import ExitStack, contextmanager
from unittest.mock import patch

import napari
from PIL import Image
from qtpy.QtGui import QDesktopServices
from qtpy.QtWidgets import QDialog, QLabel

from napari_plaque.gui.widgets import dialogs
from tests.gui.user import User, pause

_MOST_BYTES = 155_000


class ScreenshotWindow:
    """`folder` is for the data, and is deleted afterwards. `user` work the `viewer`."""

    def __init__(self, folder, out, size):
        self.folder, self._out = folder, out
        self.viewer = napari.Viewer(title="napari-plaque")
        self.viewer.theme = "dark"
        self.viewer.window.resize(*size)
        self.user = User(self.viewer)
        self.window = self.user.workspace.window
        self._patches = ExitStack()

    def __enter__(self):
        self._patches.enter_context(patch.object(QDesktopServices, "openUrl"))
        self._patches.enter_context(patch.object(QDialog, "exec", _unanswered))
        return self

    def __exit__(self, *_):
        self.user.settle()
        self.viewer.close()
        self._patches.close()

    @contextmanager
    def choosing(self, path):
        """Every file dialog meanwhile is answered with this path."""
        answers = dict.fromkeys(("ask_file", "ask_folder", "ask_new_path"), lambda *_: path)
        with patch.multiple(dialogs, **answers):
            yield

    def accepting(self, picture=None):
        """Every form meanwhile is accepted as it is, perhaps after its picture is taken."""

        def accept(dialog):
            dialog.show()
            if picture:
                self.shoot(picture, dialog)
            dialog.hide()
            return True

        return patch.object(QDialog, "exec", accept)

    def shoot(self, name, dialog=None):
        """Save the window as NAME.png, with a dialog in front of it if one is given."""
        self.user.settle()
        while not self.user.workspace.autosave.is_idle:
            pause(50)
        pause(300)
        self.viewer.status = ""
        for label in (dialog or self.window).findChildren(QLabel):
            if label.isVisible() and self.folder.name in label.text():
                raise ValueError(f"{name} would show a scratch path: {label.text()}")
        picture = _grab(self.window)
        if dialog:
            front = _grab(dialog)
            picture = picture.point(lambda value: value // 2)
            corner = [(a - b) // 2 for a, b in zip(picture.size, front.size, strict=True)]
            picture.paste(front, corner)
        self._out.mkdir(parents=True, exist_ok=True)
        path = self._out / f"{name}.png"
        for colors in (256, 176, 128):
            small = picture.quantize(colors, Image.Quantize.MAXCOVERAGE, 2)
            small.save(path, optimize=True)
            if path.stat().st_size <= _MOST_BYTES:
                break
        print(f"{path.name}: {path.stat().st_size // 1000} KB")


def _grab(widget):
    return Image.fromqpixmap(widget.grab()).convert("RGB")


def _unanswered(dialog):
    raise RuntimeError(f"Nothing answers the dialog '{dialog.windowTitle()}'.")

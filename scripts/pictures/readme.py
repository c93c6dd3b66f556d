"""The sample's six contrasts side by side."""

from qtpy.QtWidgets import QDockWidget

from napari_plaque.study.samples import sample_case
from scripts.reader import Reader


def take(shots):
    user = shots.user
    for dock in shots.window.findChildren(QDockWidget):
        dock.setVisible(dock.isAncestorOf(user.workbench))
    user.press(user.page.sample)
    user.press(user.workbench.next.button)
    for key in "AGO":
        user.key(key)
    Reader(user, sample_case().folder).go_to_plaque()
    shots.shoot("workbench")

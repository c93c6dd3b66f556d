"""The sample's six contrasts side by side."""

from qtpy.QtWidgets import QDockWidget

from napari_plaque.study.samples import sample_case
from scripts.reader import Reader


def take(studio):
    hands = studio.hands
    for dock in studio.window.findChildren(QDockWidget):
        dock.setVisible(dock.isAncestorOf(hands.bench))
    hands.press(hands.page.sample)
    hands.press(hands.bench.next.button)
    for key in "AGO":
        hands.key(key)
    Reader(hands, sample_case().folder).go_to_plaque()
    studio.shoot("workbench")

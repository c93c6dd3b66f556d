"""A user of the Histology widget. Places are (x, y) in the slide's pixels."""

import csv

import numpy as np
from qtpy.QtCore import QEvent, Qt
from qtpy.QtTest import QTest

from napari_plaque.gui.widgets.docks import show_dock
from napari_plaque.study.samples import SPECIMEN_NAME, sample_case
from tests.gui.user import LEFT, NO_BUTTON, NO_KEY, User, pause


class SectionUser(User):
    def __init__(self, viewer):
        super().__init__(viewer)
        self.widget = show_dock(viewer, "Histology")
        self.tools, self.bar, self.display = (
            self.widget.tools,
            self.widget.view_bar,
            self.widget.display,
        )

    @property
    def sections(self):
        return self.state.histology.sections

    def open(self, path):
        self.workspace.open(path)
        self.settle()

    def settle(self):
        for _ in range(2):
            super().settle()
            self.workspace.autosave.wait()
        pause(5)

    def status(self, at):
        return self.widget.table.item(at, 5).text()

    def click_cell(self, at, column):
        table = self.widget.table
        box = table.visualItemRect(table.item(at, column))
        spot = box.center()
        spot.setX(box.left() + 10)
        QTest.mouseClick(table.viewport(), LEFT, NO_KEY, spot)
        self.settle()

    def on_slide(self, pixels, in_mri=False, **how):
        """A click or a drag, on the section or on the MRI's half of the canvas."""
        layer = self.display.slide.layer
        half = self.canvas.width() // 2 / (self.viewer.scene.camera.zoom * layer.scale[1])
        self.drag([(y, x + half * in_mri) for x, y in pixels], layer=layer, **how)

    def add_pair(self, pixel, patient, settle=True):
        self.on_slide([pixel], settle=False)
        self.on_slide(self.display.view.placement.to_section([patient]), True, settle=settle)

    def right_click(self, pixel):
        spot, right = (
            self._pixel(pixel[::-1], layer=self.display.slide.layer),
            Qt.MouseButton.RightButton,
        )
        self._send(QEvent.Type.MouseButtonPress, spot, right, right)
        self._send(QEvent.Type.MouseButtonRelease, spot, right, NO_BUTTON)
        self.settle()


def exact_points(name, count=None):
    """Rows of x, y in pixels and x, y, z in the sample's patient; `count` are spread around."""
    with (sample_case(SPECIMEN_NAME).folder / "expected" / "points.csv").open() as file:
        points = np.array([row[1:] for row in csv.reader(file) if row[0] == name], dtype=float)
    around = points[np.argsort(np.arctan2(*(points[:, :2] - points[:, :2].mean(axis=0)).T))]
    return around[np.linspace(0, len(points), count or len(points), endpoint=False).astype(int)]


def error_mm(sections, name):
    points = exact_points(name)
    misses = sections.placement(name).to_mri(points[:, :2]) - points[:, 2:]
    return np.median(np.linalg.norm(misses, axis=1))

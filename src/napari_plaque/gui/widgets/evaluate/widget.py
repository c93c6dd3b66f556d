"""The dock that scores methods, trains models and compares labels."""

import napari
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QFrame, QScrollArea, QTabWidget, QWidget

from napari_plaque.gui.widgets.controls import column
from napari_plaque.gui.widgets.evaluate.agreement import AgreementTab
from napari_plaque.gui.widgets.evaluate.scoring import ScoringTab
from napari_plaque.gui.widgets.evaluate.training import TrainingTab
from napari_plaque.gui.widgets.job_bar import JobBar
from napari_plaque.gui.workspace import workspace_of


class Evaluate(QWidget):
    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__()
        self.workspace = workspace = workspace_of(napari_viewer)
        self.scoring = ScoringTab(workspace)
        self.training = TrainingTab(workspace)
        self.agreement = AgreementTab(workspace)
        self.tabs, self.job_bar = QTabWidget(), JobBar(workspace.state)
        for page, title, tip in (
            (self.scoring, "Evaluate", "Score methods on subjects that they have not seen."),
            (self.training, "Train", "Learn a model from a study, and look at features."),
            (self.agreement, "Agreement", "Compare two sets of labels, such as two readers'."),
        ):
            self.tabs.setTabToolTip(self.tabs.addTab(_scrolled(page), title), tip)
        self.tabs.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        column(self.tabs, self.job_bar, holder=self)
        self.setContentsMargins(4, 2, 4, 0)
        self.setMinimumWidth(330)


def _scrolled(page: QWidget) -> QScrollArea:
    page.setContentsMargins(2, 6, 2, 2)
    scroller = QScrollArea()
    scroller.setWidget(page)
    scroller.setWidgetResizable(True)
    scroller.setFrameShape(QFrame.Shape.NoFrame)
    scroller.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    scroller.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    return scroller

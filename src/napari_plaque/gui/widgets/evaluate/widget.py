"""The dock that scores methods, trains models and compares labels."""

import napari
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QTabWidget

from napari_plaque.gui.widgets.controls import column, scrolled
from napari_plaque.gui.widgets.docks import Dock
from napari_plaque.gui.widgets.evaluate.agreement import AgreementTab
from napari_plaque.gui.widgets.evaluate.scoring import ScoringTab
from napari_plaque.gui.widgets.evaluate.training import TrainingTab
from napari_plaque.gui.widgets.job_bar import JobBar


class Evaluate(Dock):
    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__(napari_viewer)
        workspace = self.workspace
        self.scoring = ScoringTab(workspace)
        self.training = TrainingTab(workspace)
        self.agreement = AgreementTab(workspace)
        self.tabs, self.job_bar = QTabWidget(), JobBar(workspace.state)
        for page, title, tip in (
            (self.scoring, "Evaluate", "Score methods on subjects that they have not seen."),
            (self.training, "Train", "Learn a model from a study, and look at features."),
            (self.agreement, "Agreement", "Compare two sets of labels, such as two readers'."),
        ):
            page.setContentsMargins(2, 6, 2, 2)
            self.tabs.setTabToolTip(self.tabs.addTab(scrolled(page), title), tip)
        self.tabs.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        column(self.tabs, self.job_bar, holder=self)

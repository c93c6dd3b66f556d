"""The dock that scores methods, trains models and compares labels, and its first tab."""

from functools import partial
from pathlib import Path
from typing import Any

import napari
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QTabWidget

from napari_plaque.classify.methods import DEFAULT_METHOD, METHODS
from napari_plaque.core.progress import Progress
from napari_plaque.gui.widgets import ui
from napari_plaque.gui.widgets.docks import Dock, JobBar
from napari_plaque.gui.widgets.evaluate.agreement import AgreementTab
from napari_plaque.gui.widgets.evaluate.tab import (
    METHOD_TIPS,
    Findings,
    OptionFields,
    Results,
    StudyChoice,
    Tab,
    form,
)
from napari_plaque.gui.widgets.evaluate.training import TrainingTab
from napari_plaque.gui.workspace import Workspace

_BY_TISSUE = {
    "tissue": "Tissue",
    "dice": "Dice",
    "sensitivity": "Sens.",
    "specificity": "Spec.",
    "auc": "AUC",
    "area_r2": "R²",
}
_BY_METHOD = {
    "method": "Method",
    "accuracy": "Accuracy",
    "kappa": "Kappa",
    "minor_dice": "Minor Dice",
}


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
            self.tabs.setTabToolTip(self.tabs.addTab(ui.scrolled(page), title), tip)
        self.tabs.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        ui.column(self.tabs, self.job_bar, holder=self)


class ScoringTab(Tab):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.study = StudyChoice("Cases with truth or reviewed slices.", self.refresh)
        self.test = StudyChoice("Other subjects to score, after training on all.", self.refresh)
        self.methods = {
            name: ui.check_box(name, METHOD_TIPS[name], lambda _: self.refresh())
            for name in METHODS
        }
        self.methods[DEFAULT_METHOD].setChecked(True)
        self.options = OptionFields(self.refresh)
        self.subsets = ui.check_box(
            "Rank the subsets of contrasts",
            "Score every subset of up to 7 contrasts with the first ticked method, as Liu does.",
            lambda _: None,
        )
        self.feature_sets = ui.check_box(
            "Compare the sets of features",
            "Score lda and qda on each of van Engelen's sets of features.",
            lambda _: None,
        )
        self.advanced = ui.folded("Advanced", self.subsets, self.feature_sets, self.options)
        self.run = ui.button(
            "Evaluate", "Save the open case, and score the ticked methods.", self._evaluate
        )
        self.results = Results(workspace, "Evaluation")
        studies = form({"Study": self.study.box, "Test on": self.test.box})
        self.arrange(
            studies, ui.grid(self.methods.values(), 3), self.advanced, self.run, self.results
        )

    def refresh(self) -> None:
        self.study.refresh(self.state.study, "No study is open")
        self.test.refresh(None, "Each subject, left out in turn")
        self.options.refresh(methods := self._ticked())
        lacking = None if self.study.path else "Open a study, or choose one above."
        lacking = lacking or (self.options.lacking if methods else "Tick a method.")
        ui.require(self.run, self.busy or lacking)

    def _ticked(self) -> list[str]:
        return [name for name, box in self.methods.items() if box.isChecked()]

    def _evaluate(self) -> None:
        assert self.study.path
        work = partial(
            _evaluate,
            study=self.study.path,
            test=self.test.path,
            methods=self._ticked(),
            options=self.options.value(),
            subsets=self.subsets.isChecked(),
            feature_sets=self.feature_sets.isChecked(),
        )
        self.start("Evaluating", work, self._show)

    def _show(self, findings: Findings) -> None:
        self.advanced.collapse(animate=False)
        self.results.present(findings)


def _evaluate(progress: Progress, study: Path, test: Path | None, **choices: Any) -> Findings:
    from napari_plaque.report.evaluation import evaluation_figures, write_evaluation
    from napari_plaque.study.scoring.evaluation import evaluate_study

    result = evaluate_study(study, test=test, progress=progress, **choices)
    views = {}
    for suffix, truth in (("", ""), ("_eroded", ", eroded truth")):
        if scores := result.tables.get(f"scores{suffix}"):
            for method in result.methods:
                rows = [row for row in scores if row["method"] == method]
                views[f"{method}, by tissue{truth}"] = rows, _BY_TISSUE
            views[f"Methods and baselines{truth}"] = result.tables[f"summary{suffix}"], _BY_METHOD
    names = f"{study.name}, tested on {test.name}" if test else study.name
    return Findings(
        f"{names} ({result.design}).",
        result.simulated,
        result.notes,
        views,
        result.tables,
        evaluation_figures(result),
        partial(write_evaluation, result),
    )

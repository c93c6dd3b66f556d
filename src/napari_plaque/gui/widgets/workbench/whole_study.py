"""Trace, segment, measure or report every case of the open study."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from qtpy.QtWidgets import QWidget

from napari_plaque.core.progress import Progress
from napari_plaque.gui.widgets import ui
from napari_plaque.gui.widgets.docks import show_dock
from napari_plaque.gui.widgets.workbench import outputs
from napari_plaque.gui.workspace import Workspace
from napari_plaque.store.case import Case
from napari_plaque.study.batch import OnCase, Outcome, Outcomes, Status
from napari_plaque.study.measuring.cases import measure_study
from napari_plaque.study.segmenting import segment_study

_Batch = Callable[..., object]
# Each process holds a case in memory, so more than this is the user's choice.
_USUAL_JOBS = 4
_NAMED_IN_MESSAGE = 5


class WholeStudy(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace, self._state = workspace, workspace.state
        self._running: list[Outcome[Any]] | None = None
        self._study: Path | None = None
        self.run = ui.button(
            "Run all steps",
            "Trace the cases that have no outline, segment them if there is a model, measure them "
            "and write the report.",
            self._run,
        )
        self.segment = ui.button(
            "Segment all",
            "Segment every case with the current model. What was painted or reviewed stays.",
            self._segment,
        )
        self.measure = ui.button(
            "Measure all", "Write each case's tables, and join them for the study.", self._measure
        )
        self.report = ui.button(
            "Report all", "Write the study's report, and open it.", self._report
        )
        self.evaluate = ui.button(
            "Evaluate…",
            "Score methods on this study's truth or reviewed slices.",
            lambda: show_dock(workspace.viewer, "Evaluate"),
        )
        self.jobs = ui.choice("Each takes a core, and memory for one case.", lambda _: None)
        self.jobs.setMinimumContentsLength(2)
        cores = os.cpu_count() or 1
        ui.set_options(self.jobs, {n: str(n) for n in range(1, cores + 1)}, min(cores, _USUAL_JOBS))
        self.outcome, self.failures = ui.label(), ui.text_box("The cases that failed, and why.", 4)
        actions = ui.row(self.segment, self.measure, self.report)
        ui.column(
            self.run,
            actions,
            ui.row("Cases at once", self.jobs, self.evaluate),
            self.outcome,
            self.failures,
            holder=self,
        )
        self._tell("", [])
        self._state.jobs.busy_changed.connect(self._notice_stop)

    def refresh(self) -> None:
        session = self._state.session
        is_in_study = session and self._state.study and session.case in self._state.cases
        lacking = None if is_in_study else "Open a case of the study first."
        lacking = lacking or (None if self._running is None else "A batch is running.")
        for control in (self.run, self.measure, self.report, self.jobs):
            ui.require(control, lacking)
        no_model = None if session and session.model else "Choose a model in the Classify step."
        ui.require(self.segment, lacking or no_model)
        if self._study != self._state.study:
            self._study = self._state.study
            self._tell("", [])

    def _run(self) -> None:
        def batch(**options: Any) -> None:
            from napari_plaque.report.run import run

            run(study, model, **options)

        if (chosen := self._state.study) is not None and (session := self._state.session):
            study, model = chosen, session.model
            self._start("Running", batch, lambda: Case(study).results / outputs.REPORT_NAME)

    def _segment(self) -> None:
        """The open case is segmented by the window, which alone writes its results."""
        state, session = self._state, self._state.session
        if session is None or session.model is None:
            return
        if is_due := not session.has_result or bool(session.outdated_by()):
            state.refit()
        others = [case for case in state.cases if case != session.case]
        segment_others = partial(segment_study, others, session.model)

        def batch(on_case: OnCase, **options: Any) -> None:
            if session.has_result and not session.outdated_by():
                on_case(Outcome(session.case, Status.DONE if is_due else Status.UP_TO_DATE))
            else:
                reason = (
                    f"{session.case.name}: It is open, and Segment in the Classify step says why."
                )
                on_case(Outcome(session.case, Status.FAILED, reason=reason))
            if others:
                segment_others(on_case=on_case, **options)

        self._start("Segmenting", batch, lambda: None)

    def _measure(self) -> None:
        if study := self._state.study:
            self._start("Measuring", partial(measure_study, study), lambda: Case(study).results)

    def _report(self) -> None:
        def batch(**options: Any) -> None:
            from napari_plaque.report.study import report_study

            report_study(study, path(), **options)

        def path() -> Path:
            return Case(study).results / outputs.REPORT_NAME

        if (chosen := self._state.study) is not None:
            study = chosen
            self._start("Reporting", batch, path)

    def _start(self, title: str, batch: _Batch, product: Callable[[], Path | None]) -> None:
        jobs = self.jobs.currentData()
        outcomes: list[Outcome[Any]] = []

        def work(progress: Progress) -> Path | None:
            # The list grows meanwhile, and so also tells how far a cancelled batch came.
            batch(jobs=jobs, on_case=outcomes.append, progress=progress)
            return product()

        def submit() -> None:
            self._running = outcomes
            self._tell(f"{title} the study. Opening another case stops it.", [])
            self._state.jobs.submit(title, work, partial(self._finish, outcomes))

        self._workspace.once_saved(submit)

    def _finish(self, outcomes: list[Outcome[Any]], product: Path | None) -> None:
        failed = sorted(each.case.name for each in outcomes if each.status is Status.FAILED)
        text = f"{len(outcomes)} cases: {Outcomes(outcomes).summary}."
        if product and len(failed) < len(outcomes):
            text += f" Written to {outputs.from_results(product)}."
            if product.name == outputs.REPORT_NAME:
                outputs.open_outside(product)
        self._end(text, outcomes)
        if failed:
            rest = len(failed) - _NAMED_IN_MESSAGE
            names = ", ".join(failed[:_NAMED_IN_MESSAGE]) + f" and {rest} more" * (rest > 0)
            self._state.show_error(f"These cases failed: {names}. See Whole study, under Measure.")
        else:
            self._state.show_message(text)

    def _notice_stop(self) -> None:
        """A cancelled job calls nobody back."""
        if (outcomes := self._running) is not None and not self._state.jobs.is_busy:
            self._end(f"Stopped: {Outcomes(outcomes).summary}. Press again to carry on.", outcomes)

    def _end(self, text: str, outcomes: list[Outcome[Any]]) -> None:
        self._running = None
        self._tell(text, sorted(each.reason for each in outcomes if each.reason))
        self._state.study_changed.emit()

    def _tell(self, text: str, reasons: list[str]) -> None:
        ui.set_text(self.outcome, text)
        ui.put(self.failures, "\n".join(reasons))
        self.failures.setVisible(bool(reasons))

"""The dock that leads through the steps."""

from functools import partial

import napari
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QFrame, QPushButton, QWidget

from napari_plaque.gui.state import actions
from napari_plaque.gui.state.jobs import Deferred
from napari_plaque.gui.state.navigation import go_to, voxel_at, zoom_to_artery
from napari_plaque.gui.state.viewer_state import ViewerState
from napari_plaque.gui.widgets import ui
from napari_plaque.gui.widgets.docks import Dock, JobBar
from napari_plaque.gui.widgets.workbench import guide
from napari_plaque.gui.widgets.workbench.classify import ClassifyPage
from napari_plaque.gui.widgets.workbench.measure import MeasurePage
from napari_plaque.gui.widgets.workbench.open import OpenPage
from napari_plaque.gui.widgets.workbench.page import Page
from napari_plaque.gui.widgets.workbench.prepare import PreparePage
from napari_plaque.gui.widgets.workbench.review import ReviewPage
from napari_plaque.gui.widgets.workbench.vessel import VesselPage
from napari_plaque.session.review import probe
from napari_plaque.store.recovery import is_recovered
from napari_plaque.store.view import Step

_PAGES: dict[Step, tuple[type[Page], str]] = {
    "Open": (OpenPage, "Open a case, a study or open layers."),
    "Vessel": (VesselPage, "Outline lumen and wall."),
    "Prepare": (PreparePage, "Align the contrasts and correct their shading."),
    "Classify": (ClassifyPage, "Choose a model and segment."),
    "Review": (ReviewPage, "Correct by painting, and approve slices."),
    "Measure": (MeasurePage, "Tables, plots and the report."),
}
_TOGGLES = {
    "side_by_side": ("Side by side", "All contrasts at once; paint in any of them (G)."),
    "outline": ("Outline", "Outlines instead of fill (O)."),
}
_PROBE_MS = 50


class Workbench(Dock):
    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__(napari_viewer)
        workspace, state = self.workspace, self.state
        self.title = ui.label()
        self.steps = {
            step: ui.button(step, tip, partial(self._go, step), checkable=True)
            for step, (_, tip) in _PAGES.items()
        }
        self.pages = {step: make(workspace) for step, (make, _) in _PAGES.items()}
        self.next, self.warning = _AdviceLine(), _AdviceLine()
        self.warning.text.setStyleSheet(ui.ERROR_STYLE)
        self.warning.hide()
        # Room for the longest advice, or the buttons under it would move.
        self.next.setFixedHeight(2 * self.fontMetrics().lineSpacing() + 6)
        self.next_case = ui.button(
            "Next case", "Save this case and open the next.", partial(guide.next_case, workspace)
        )
        self.next_case.setFixedWidth(90)
        self.view_bar, self.probe, self.job_bar = ViewBar(state), Probe(state), JobBar(state)
        scroller = ui.scrolled(ui.column(*self.pages.values()))
        parts = (ui.row(self.title, self.next_case), ui.grid(self.steps.values(), 3), self.next)
        ui.column(
            *parts,
            self.view_bar,
            _rule(),
            scroller,
            self.warning,
            self.probe,
            self.job_bar,
            holder=self,
        )
        for signal in (state.changed, state.jobs.busy_changed, workspace.autosave.changed):
            signal.connect(self.refresh_soon.request)
        workspace.disk_check.timeout.connect(self._show_warning)
        self.refresh()

    def refresh(self) -> None:
        state, session = self.state, self.state.session
        title = "For research, not a medical device."
        if session:
            is_unsaved = is_recovered(session.case.folder)
            status = (
                "saved"
                if session.is_saved
                else "NOT SAVED"
                if self.workspace.autosave.problem
                else "saving…"
            )
            name = "Open layers" if is_unsaved else session.case.name
            title = f"{name} · {status}{' to recovery' * (is_unsaved and session.is_saved)}"
        self.title.setText(title)
        self.next_case.setVisible(len(state.cases) > 1)
        finished = guide.finished_steps(self.workspace)
        for step, control in self.steps.items():
            control.setText(f"{step} ✓" if step in finished else step)
            control.setChecked(step == state.view.step)
        for step in sorted(self.pages, key=lambda each: each == state.view.step):
            self.pages[step].setVisible(step == state.view.step)
        self.pages[state.view.step].refresh()
        self.next.show_advice(guide.next_step(self.workspace))
        if self.workspace.autosave.problem or self.warning.isVisible():
            self._show_warning()
        self.view_bar.refresh()
        self.probe.setVisible(
            bool(session and session.prepared)
            and state.view.step in ("Prepare", "Classify", "Review")
        )
        self.probe.refresh()

    def _show_warning(self) -> None:
        self.warning.show_advice(guide.warning(self.workspace))

    def _go(self, step: Step) -> None:
        is_blank = step == "Vessel" and self.state.session and not self.state.artery
        self.state.show_message("")
        self.state.set_view(
            step=step, armed="trace" if is_blank else None, map="", marking_fluid=False
        )
        self.refresh()


class _AdviceLine(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._advice = guide.Advice("")
        self.text = ui.label()
        self.button: QPushButton = ui.button("", "Do this now.", lambda: self._advice.action())
        self.button.setFixedWidth(90)
        ui.column(ui.row(self.text, self.button), holder=self)

    def show_advice(self, advice: guide.Advice | None) -> None:
        self.setVisible(advice is not None)
        if advice:
            self._advice = advice
            self.text.setText(advice.text)
            self.button.setText(advice.button)
            self.button.setVisible(bool(advice.button))


def _rule() -> QFrame:
    line = QFrame()
    line.setFixedHeight(1)
    line.setStyleSheet("background-color: gray;")
    return line


class ViewBar(QWidget):
    def __init__(self, state: ViewerState) -> None:
        super().__init__()
        self._state = state
        self.artery = ui.choice("The artery to work on (A).", self._show_artery)
        self.contrast = ui.choice(
            "The contrast to show (C).", lambda name: state.set_view(contrast=name)
        )
        self.toggles = {
            option: ui.button(text, tip, partial(actions.toggle, state, option), checkable=True)
            for option, (text, tip) in _TOGGLES.items()
        }
        self.corrected = ui.button(
            "Corrected",
            "Aligned and corrected around each artery, or raw (R).",
            partial(actions.toggle_corrected, state),
            checkable=True,
        )
        ui.column(
            ui.row(self.artery, self.contrast),
            ui.row(*self.toggles.values(), self.corrected),
            holder=self,
        )

    def refresh(self) -> None:
        state, view = self._state, self._state.view
        self.setVisible(state.session is not None)
        arteries = state.session.arteries if state.session else []
        titles = {artery.name: artery.title for artery in arteries} or {"": "no artery yet"}
        ui.set_options(self.artery, titles, state.artery.name if state.artery else "")
        ui.set_options(self.contrast, [*state.raw], view.contrast)
        for option, control in self.toggles.items():
            control.setChecked(getattr(view, option))
        self.corrected.setChecked(view.corrected and bool(state.corrected))
        ui.require(
            self.corrected, None if arteries else "Outline an artery first, in the Vessel step."
        )

    def _show_artery(self, name: str) -> None:
        go_to(self._state, artery=name)
        zoom_to_artery(self._state)


class Probe(QWidget):
    """Its height is fixed, or the controls above would move with the mouse."""

    def __init__(self, state: ViewerState) -> None:
        super().__init__()
        self._state = state
        self.text = ui.label()
        self.text.setAlignment(Qt.AlignmentFlag.AlignBottom)
        self.text.setFixedHeight(4 * self.fontMetrics().lineSpacing())
        self.setToolTip(
            "Under the mouse: each contrast's normalized intensity, the likeliest tissues."
        )
        ui.column(self.text, holder=self)
        self._soon = Deferred(self, self._read, _PROBE_MS)
        state.viewer.cursor.events.position.connect(self.refresh)

    def refresh(self) -> None:
        self._soon.request()

    def _read(self) -> None:
        state, lines = self._state, []
        if state.session and len(state.viewer.cursor.position) >= 3:
            index, row_, column_ = voxel_at(state, state.viewer.cursor.position).round().astype(int)
            found = probe(state.session, (index, row_, column_))
            likeliest = sorted(found.probabilities.items(), key=lambda item: -item[1])
            lines = [
                [
                    f"{name} {value:.2f}".replace("nan", "–")
                    for name, value in found.intensities.items()
                ],
                ["painted by you"]
                if found.is_painted
                else [f"{name} {value:.0%}" for name, value in likeliest[:3] if value >= 0.005],
            ]
        unbroken = ([part.replace(" ", "\N{NO-BREAK SPACE}") for part in line] for line in lines)
        self.text.setText("\n".join(" · ".join(line) for line in unbroken if line))

"""The dock in which sections are placed, checked and repaired."""

from functools import partial

import napari
from qtpy.QtWidgets import QDockWidget, QSizePolicy, QWidget

from napari_plaque.gui.files.reader import own_sample
from napari_plaque.gui.state.histology import HistologyState
from napari_plaque.gui.widgets import dialogs
from napari_plaque.gui.widgets.controls import (
    button,
    column,
    put,
    require,
    row,
    scrolled,
    text_box,
    text_label,
)
from napari_plaque.gui.widgets.docks import Dock
from napari_plaque.gui.widgets.histology import actions, messages
from napari_plaque.gui.widgets.histology.editor import SectionEditor
from napari_plaque.gui.widgets.histology.table import SectionTable
from napari_plaque.gui.widgets.histology.tools import Tools
from napari_plaque.gui.widgets.histology.view_bar import Legend, SectionViewBar
from napari_plaque.gui.widgets.job_bar import JobBar
from napari_plaque.gui.widgets.workbench.page import NO_VESSEL
from napari_plaque.study.samples import SPECIMEN_NAME


class Histology(Dock):
    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__(napari_viewer)
        workspace = self.workspace
        # The work outlasts this widget, which napari deletes when its dock is closed.
        editor = workspace.shared(SectionEditor)
        self.display = editor.display
        self._asked_for: HistologyState | None = None

        self.summary = text_label()
        self.summary.setMinimumHeight(2 * self.fontMetrics().lineSpacing() + 4)
        self.reconstruct = button(
            "Reconstruct",
            "Place every section and the micro-CT in the MRI, and write the truth.",
            partial(actions.reconstruct, self.display),
        )
        self.reconstruct.setFixedWidth(100)
        self.open = button("Open a case…", "A case, or a study of cases.", self._open)
        self.sample = button(
            "Try the sample",
            "A simulated specimen with sections and micro-CT.",
            lambda: workspace.open(own_sample(SPECIMEN_NAME)),
        )
        self.retry = button(
            "Try again", "Read this case's sections again.", partial(actions.load, self.display)
        )
        self.view_bar, self.table = SectionViewBar(self.display), SectionTable(self.display)
        self.legend = Legend(self.display)
        self.verdict = text_box("How the chosen section fits, and why it is flagged.", 4)
        self.notes = text_box("What the truth lacks, and what was not used.", 4)
        self.tools, self.job_bar = Tools(editor), JobBar(self.state)
        # With room for a message, the buttons do not move from under the mouse when one comes.
        lines = 3 * self.fontMetrics().lineSpacing() + 14
        self.job_bar.setMinimumHeight(self.job_bar.sizeHint().height() + lines)
        self._opening = row(self.open, self.sample, self.retry)
        self._work = column(self.view_bar, self.legend, self.table, self.verdict, self.tools)
        self._filler = QWidget()
        for part in (self._work, self._filler):
            part.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)

        top = row(self.summary, self.reconstruct)
        scroller = scrolled(column(top, self._opening, self._work, self._filler))
        column(scroller, self.notes, self.job_bar, holder=self)
        for signal in (self.display.changed, self.state.changed, self.state.jobs.busy_changed):
            signal.connect(self.refresh_soon.request)
        self.refresh()

    def refresh(self) -> None:
        histology, chosen, case_view = (
            self.state.histology,
            self.display.row,
            self.workspace.case_view,
        )
        is_unread = histology.sections is None and histology is not self._asked_for
        # Once for each case. After a failure it is for the user to try again.
        if is_unread and self.display.is_visible and case_view and case_view.is_built:
            self._asked_for = histology
            actions.load(self.display)
        self.summary.setText(messages.summary(histology))
        is_open = histology.sections is not None
        self._opening.setVisible(not is_open)
        self._filler.setVisible(not is_open)
        self.retry.setVisible(self.state.session is not None)
        for part in (self._work, self.reconstruct):
            part.setVisible(is_open)
        notes = histology.notes if histology.in_mri else []
        put(self.notes, "\n".join(f"⚠ {each}" for each in notes))
        self.notes.setVisible(bool(notes))
        busy = "Wait until the sections are read and placed." if histology.is_locked else None
        require(self.retry, busy)
        require(
            self.reconstruct,
            busy or (None if self.state.artery else f"{NO_VESSEL} It is in the Workbench."),
        )
        if chosen and self.display.is_visible:
            unplaced = None if chosen.quality else "This section has no place yet. Reconstruct."
            self.view_bar.refresh(unplaced)
            self.legend.refresh()
            self.table.refresh()
            put(self.verdict, messages.verdict(histology, chosen))
            self.tools.refresh(unplaced)

    def settle(self) -> QDockWidget | None:
        # Behind another tab, a widget still counts as visible, but its dock knows better.
        if dock := super().settle():
            dock.visibilityChanged.connect(self._set_visible)
        self._set_visible(
            not self.visibleRegion().isEmpty() or not self.workspace.window.isVisible()
        )
        return dock

    def _set_visible(self, is_seen: bool) -> None:
        if not (self.workspace.is_closed or self.workspace.window.isMinimized()):
            self.display.set_visible(is_seen)
            self.refresh_soon.request()

    def _open(self) -> None:
        if folder := dialogs.ask_folder(self, "Choose a case or a study"):
            self.workspace.open(folder)

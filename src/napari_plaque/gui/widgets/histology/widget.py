"""The dock in which sections are placed, checked and repaired."""

from functools import partial
from typing import Any

import napari
from qtpy.QtCore import Qt, QTimer
from qtpy.QtWidgets import QDockWidget, QFrame, QScrollArea, QSizePolicy, QWidget

from napari_plaque.gui.files.reader import own_sample
from napari_plaque.gui.state.histology import HistologyState
from napari_plaque.gui.widgets import dialogs
from napari_plaque.gui.widgets.controls import (
    CHECKED_STYLE,
    button,
    column,
    require,
    row,
    text_label,
)
from napari_plaque.gui.widgets.histology import actions, messages
from napari_plaque.gui.widgets.histology.display import SectionDisplay
from napari_plaque.gui.widgets.histology.editor import SectionEditor
from napari_plaque.gui.widgets.histology.legend import Legend
from napari_plaque.gui.widgets.histology.table import SectionTable
from napari_plaque.gui.widgets.histology.tools import Tools
from napari_plaque.gui.widgets.histology.view_bar import SectionViewBar
from napari_plaque.gui.widgets.job_bar import JobBar
from napari_plaque.gui.widgets.measures.text_box import put, text_box
from napari_plaque.gui.widgets.workbench.page import NO_VESSEL
from napari_plaque.gui.workspace import workspace_of
from napari_plaque.study.samples import SPECIMEN_NAME


class Histology(QWidget):
    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__()
        self.workspace = workspace = workspace_of(napari_viewer)
        self.state = workspace.state
        # The work outlasts this widget, which napari deletes when its dock is closed.
        editor = workspace.findChild(SectionEditor) or SectionEditor(
            SectionDisplay(HistologyState(workspace))
        )
        self.display, self.histology = editor.display, editor.histology
        self._dock: QDockWidget | None = None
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
        self.retry = button("Try again", "Read this case's sections again.", self.histology.load)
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
        scroller = QScrollArea()
        top = row(self.summary, self.reconstruct)
        scroller.setWidget(column(top, self._opening, self._work, self._filler))
        scroller.setWidgetResizable(True)
        scroller.setFrameShape(QFrame.Shape.NoFrame)
        scroller.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        scroller.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        column(scroller, self.notes, self.job_bar, holder=self)
        self.setContentsMargins(6, 2, 6, 2)
        self.setMinimumWidth(330)
        self.setStyleSheet(CHECKED_STYLE)
        self._soon = QTimer(self)
        self._soon.setSingleShot(True)
        self._soon.timeout.connect(self.refresh)
        busy = (self.state.jobs.busy_changed, self.histology.saves.busy_changed)
        for signal in (self.histology.changed, self.display.changed, workspace.moved, *busy):
            signal.connect(self._refresh_soon)
        self.refresh()

    def refresh(self) -> None:
        histology, chosen, case_view = self.histology, self.display.row, self.workspace.case_view
        if self.display.is_visible and case_view and case_view.is_built:
            histology.catch_up()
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

    def showEvent(self, event: Any) -> None:
        if self._dock is None and isinstance(dock := self.parentWidget(), QDockWidget):
            # Behind another tab, a widget still counts as visible.
            self._dock = dock
            dock.visibilityChanged.connect(self._set_visible)
        self._set_visible(True)

    def hideEvent(self, event: Any) -> None:
        self._set_visible(False)

    def _set_visible(self, is_seen: bool) -> None:
        if not self.workspace.window.isMinimized():
            self.display.set_visible(is_seen)
            self._refresh_soon()

    def _refresh_soon(self) -> None:
        if not self._soon.isActive():
            self._soon.start(0)

    def _open(self) -> None:
        if folder := dialogs.ask_folder(self, "Choose a case or a study"):
            self.workspace.open(folder)

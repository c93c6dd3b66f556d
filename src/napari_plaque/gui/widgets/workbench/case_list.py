"""The cases of the open study, and how far each has come."""

from functools import partial

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QTreeWidget, QTreeWidgetItem

from napari_plaque.gui.state.jobs import Jobs
from napari_plaque.gui.workspace import Workspace
from napari_plaque.session.review import case_state
from napari_plaque.store.case import Case

_WIDEST_NAME = 150


class CaseList(QTreeWidget):
    """States are looked up for the rows in view only, since a study may hold thousands."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace, self._state = workspace, workspace.state
        self._cases: list[Case] = []
        self._known: set[int] = set()
        self._lookups = Jobs(self)
        self.setHeaderLabels(["Case", "State"])
        self.setRootIsDecorated(False)
        self.setUniformRowHeights(True)
        self.setMinimumHeight(130)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setToolTip("Click a case to open it. The open one is saved first.")
        self.clicked.connect(lambda index: workspace.open_case(self._cases[index.row()]))
        if bar := self.verticalScrollBar():
            bar.valueChanged.connect(self._look_up)
        workspace.autosave.changed.connect(self._forget_open_case)
        self._state.study_changed.connect(self._forget_all)

    def refresh(self) -> None:
        if self._cases is not self._state.cases:
            self._cases, self._known = self._state.cases, set()
            self._lookups.cancel()
            self.clear()
            self.addTopLevelItems([QTreeWidgetItem([case.name, "…"]) for case in self._cases])
            self.resizeColumnToContents(0)
            self.setColumnWidth(0, min(self.columnWidth(0) + 10, _WIDEST_NAME))
        if (index := self._open_index()) is not None:
            self.setCurrentItem(self.topLevelItem(index))
        self._look_up()

    def _open_index(self) -> int | None:
        case = self._state.session and self._state.session.case
        return self._cases.index(case) if case and case in self._cases else None

    def _forget_open_case(self) -> None:
        self._forget(self._known & {self._open_index()})

    def _forget_all(self) -> None:
        self._forget({*self._known})

    def _forget(self, rows: set[int]) -> None:
        """A list in view keeps its words until it knows better, or it would flicker."""
        self._known -= rows
        for index in () if self.isVisible() else rows:
            self._show_state(index, "…")
        self._look_up()

    def _look_up(self) -> None:
        if not self.isVisible():
            return
        first = max(self.indexAt(self.rect().topLeft()).row(), 0)
        in_view = self.height() // max(self.sizeHintForRow(0), 10) + 1
        for index in sorted({*range(first, min(first + in_view, len(self._cases)))} - self._known):
            self._known.add(index)
            # A Case keeps its settings once read; they may have changed since.
            case = Case(self._cases[index])
            self._lookups.submit(
                "Checking", partial(case_state, case), partial(self._show_state, index)
            )

    def _show_state(self, index: int, status: str) -> None:
        if item := self.topLevelItem(index):
            item.setText(1, status)
            item.setToolTip(1, status)

"""The slices of the open study that are most likely to be wrong."""

from functools import partial
from typing import Any

from napari_plaque.gui.state.jobs import Jobs
from napari_plaque.gui.state.navigation import go_to
from napari_plaque.gui.widgets.table import Cell, CellTable
from napari_plaque.gui.workspace import Workspace
from napari_plaque.session.review import Doubt, slices_to_check
from napari_plaque.store.case import Case

_HEADINGS = [Cell("Case"), Cell("Artery"), Cell("Slice"), Cell("Why")]


class SlicesToCheck(CellTable):
    """The list is made only while it shows, since it reads a file of every case."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace, self._state = workspace, workspace.state
        self.rows: list[tuple[Case, Doubt]] = []
        self.lookups = Jobs(self)
        self.setMinimumHeight(150)
        self.setToolTip("Unsure outlines first, then doubtful tissue. Click a row to go there.")
        self.top.setStretchLastSection(True)
        self.cellClicked.connect(lambda row, _: self._visit(*self.rows[row]))
        self._state.study_changed.connect(self._look_up)

    def showEvent(self, event: Any) -> None:
        super().showEvent(event)
        self._look_up()

    def _look_up(self) -> None:
        if self.isVisible():
            self.lookups.cancel()
            self.lookups.submit("Listing", partial(slices_to_check, self._state.cases), self._show)

    def _show(self, rows: list[tuple[Case, Doubt]]) -> None:
        def cells(at: int) -> list[Cell]:
            case, doubt = rows[at]
            artery = doubt.artery if doubt.side == "unknown" else doubt.side
            reason = Cell(doubt.reason, doubt.reason, is_text=True)
            return [
                Cell(case.name, case.name, is_text=True),
                Cell(artery),
                Cell(doubt.slice),
                reason,
            ]

        self.rows = rows
        self.show_cells(_HEADINGS, len(rows), cells)
        self.setColumnWidth(0, 70)

    def _visit(self, case: Case, doubt: Doubt) -> None:
        def arrive() -> None:
            self._state.set_view(step="Vessel" if doubt.outline else "Review")
            go_to(self._state, doubt.slice, doubt.artery)

        if self._state.session and self._state.session.case == case:
            arrive()
        else:
            self._workspace.open_case(case, arrive)

"""The artery's numbers and grades, and the files made from them."""

from napari_plaque.gui.layers.calipers import Calipers
from napari_plaque.gui.layers.surfaces import SurfaceView
from napari_plaque.gui.state.live_measures import LiveMeasures
from napari_plaque.gui.widgets.controls import (
    button,
    check_box,
    folded,
    require,
    row,
    set_text,
    text_label,
)
from napari_plaque.gui.widgets.docks import show_dock
from napari_plaque.gui.widgets.measures import formatting
from napari_plaque.gui.widgets.workbench.grading import Grading
from napari_plaque.gui.widgets.workbench.outputs import Outputs
from napari_plaque.gui.widgets.workbench.page import Page
from napari_plaque.gui.widgets.workbench.references import References
from napari_plaque.gui.widgets.workbench.summary import Summary
from napari_plaque.gui.widgets.workbench.whole_study import WholeStudy
from napari_plaque.gui.workspace import Workspace


class MeasurePage(Page):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.live = live = workspace.shared(LiveMeasures)
        self.calipers, self.surface_view = workspace.shared(Calipers), workspace.shared(SurfaceView)
        self.origin, self.summary, self.remarks = text_label(), Summary(), text_label()
        self.table = button(
            "Table and plot",
            "Every slice's measures, under the image. They follow your brush.",
            lambda: show_dock(workspace.viewer, "Measures"),
        )
        self.in_3d = button(
            "3D", "Surfaces of lumen, wall and tissues, or back.", self.surface_view.toggle
        )
        self.lines = check_box(
            "Lengths",
            "Draw the thickest wall and the thinnest cap on the image, unless side by side.",
            self.calipers.turn,
        )
        self.outputs, self.grading = Outputs(workspace), Grading(live)
        self.references, self.study = References(live), WholeStudy(workspace)
        self.folds = {
            "study": folded("Whole study", self.study),
            "references": folded("Reference slice and branches", self.references),
        }
        # What changes its height from slice to slice comes last, so no button moves.
        self.arrange(
            self.origin,
            self.summary,
            row(self.table, self.in_3d, self.lines),
            self.outputs,
            *self.folds.values(),
            self.grading,
            self.remarks,
        )
        live.changed.connect(self._refresh_if_shown)
        live.serve(self)

    def refresh(self) -> None:
        live, shown = self.live, self.live.shown
        origin = f"{shown.artery.title} · {formatting.origin(shown.row)}" if shown else live.lacking
        self.origin.setText(origin)
        columns = live.measurer.artery_columns if live.measurer else []
        self.summary.show_row(columns, shown.row if shown else None)
        set_text(self.remarks, "\n".join(formatting.remarks(shown.row) if shown else ()))
        self.in_3d.setText("Back to 2D" if self.surface_view.is_on else "3D surfaces")
        require(self.in_3d, None if self.surface_view.is_on else self.lacking_artery)
        self.lines.setChecked(self.calipers.is_on)
        self.outputs.refresh(self.lacking_artery)
        self.folds["study"].setVisible(self.state.study is not None)
        for part in (self.grading, self.references, self.study):
            part.refresh()

    def _refresh_if_shown(self) -> None:
        if self.isVisible():
            self.refresh()

"""The artery's numbers and grades, and the files made from them."""

from collections.abc import Sequence

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QGridLayout, QLabel, QWidget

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
from napari_plaque.gui.widgets.workbench.whole_study import WholeStudy
from napari_plaque.gui.workspace import Workspace
from napari_plaque.measure.columns import Column
from napari_plaque.measure.values import Row

_MAIN = {
    "wall_volume_mm3": "Wall",
    "lumen_volume_mm3": "Lumen",
    "total_core_volume_mm3": "Core",
    "nwi": "NWI",
    "max_thickness_mm": "Max wall",
    "min_cap_mm": "Min cap",
    "max_lipid_arc_deg": "Lipid arc",
    "nascet_percent": "NASCET",
}
_FITS_BELOW = 10_000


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


class Summary(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.values = {name: text_label() for name in _MAIN}
        layout = QGridLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setVerticalSpacing(1)
        layout.setHorizontalSpacing(2)
        for at, (name, title) in enumerate(_MAIN.items()):
            line, side = divmod(at, 2)
            self.values[name].setWordWrap(False)
            self.values[name].setAlignment(Qt.AlignmentFlag.AlignVCenter)
            self.values[name].setStyleSheet("font-weight: bold; padding: 0px;")
            layout.addWidget(QLabel(title), line, 2 * side)
            layout.addWidget(self.values[name], line, 2 * side + 1)
        layout.setColumnStretch(1, 6)
        layout.setColumnStretch(3, 7)

    def show_row(self, columns: Sequence[Column], row: Row | None) -> None:
        if row is None:
            for label in self.values.values():
                label.setText(formatting.EMPTY)
                label.setToolTip("")
            return
        for column in (each for each in columns if each.name in _MAIN):
            unit = "" if row[column.name] is None else f" {column.unit}".replace(" °", "°")
            mark = "⚠" * formatting.is_unresolved(row, column)
            number = formatting.spell(row, column)
            if unit == " mm³" and row[column.name] >= _FITS_BELOW:
                number, unit = f"{row[column.name] / 1000:.1f}", " cm³"
            self.values[column.name].setText(f"{number}{unit}{mark}".strip())
            self.values[column.name].setToolTip(formatting.explain(row, column))

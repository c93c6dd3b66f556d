"""One series of an export: its picture, what it is, and the contrast that it becomes."""

from collections.abc import Callable, Sequence

from qtpy.QtCore import QObject, QSize, Qt
from qtpy.QtGui import QIcon, QPixmap
from qtpy.QtWidgets import QHBoxLayout, QWidget

from napari_plaque.core.arrays import Array
from napari_plaque.core.contrasts import KNOWN_CONTRASTS
from napari_plaque.gui.state.jobs import Jobs
from napari_plaque.gui.widgets import ui
from napari_plaque.gui.workspace import Workspace
from napari_plaque.io.dicom.pixels import read_thumbnail
from napari_plaque.io.dicom.series import Series
from napari_plaque.study.exchange.import_plan import ImportPlan
from napari_plaque.study.exchange.listings import series_row

# What the box holds besides the names of contrasts.
UNUSED, OTHER = "", "?"
_SIDE = 72
_DOUBT_STYLE = "background-color: #6b5416; color: white; padding: 4px; border-radius: 3px;"


class SeriesRow(QWidget):
    def __init__(
        self,
        series: Series,
        choose: Callable[[Series, str], object],
        look: Callable[[Series], object],
    ) -> None:
        super().__init__()
        self.series = series
        self.picture = ui.button("", "Open this series as a layer.", lambda: look(series))
        self.picture.setFixedSize(_SIDE, _SIDE)
        self.picture.setIconSize(QSize(_SIDE, _SIDE))
        self.picture.setStyleSheet("QPushButton { background-color: black; padding: 0; }")
        self.title, self.facts, self.doubt, self.problem = (ui.label() for _ in range(4))
        self.title.setStyleSheet("font-weight: bold;")
        self.doubt.setStyleSheet(_DOUBT_STYLE)
        self.problem.setStyleSheet(ui.ERROR_STYLE)
        self.contrast = ui.choice(
            "The contrast that it becomes.", lambda name: choose(series, name)
        )
        self.confirm = ui.button(
            "Confirm", "The proposal is right.", lambda: choose(series, self.contrast.currentData())
        )
        words = ui.column(
            self.title, self.facts, self.problem, self.doubt, ui.row(self.contrast, self.confirm)
        )
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 4, 4, 4)
        layout.addWidget(self.picture, 0, Qt.AlignmentFlag.AlignTop)
        layout.addWidget(words, 1, Qt.AlignmentFlag.AlignTop)
        self.show_problem(series.problem or "")

    def refresh(self, plan: ImportPlan) -> None:
        series = self.series
        key, _, description, voxels, mm, plane, times, notes = series_row(series, plan)
        self.title.setText(f"{key}  {description}")
        size = ", ".join(filter(None, (voxels, plane)))
        facts = [mm and f"{mm} mm", times and f"TR/TE {times} ms", "" if series.problem else notes]
        self.facts.setText(f"{size}\n{', '.join(filter(None, facts))}".strip())
        name = next((name for name, one in plan.chosen.items() if one is series), UNUSED)
        names = {each: each for each in (*KNOWN_CONTRASTS, *plan.chosen)}
        ui.set_options(self.contrast, {UNUSED: "not used", **names, OTHER: "another name…"}, name)
        self.contrast.setVisible(not series.problem)
        ui.set_text(self.doubt, self._shorter(plan.doubts.get(name, "")))
        self.confirm.setVisible(name in plan.doubts)

    def show_picture(self, gray: Array) -> None:
        self.picture.setIcon(QIcon(QPixmap.fromImage(ui.image(gray))))

    def show_problem(self, problem: str) -> None:
        ui.set_text(self.problem, self._shorter(problem))
        ui.require(self.picture, problem)

    def _shorter(self, message: str) -> str:
        return message.replace(self.series.title, "It", 1)


class Thumbnails(QObject):
    def __init__(self, workspace: Workspace, parent: QObject) -> None:
        super().__init__(parent)
        # The workspace outlives the widget, and with it a picture that is still being read.
        self.jobs = Jobs(workspace)
        self.destroyed.connect(self.jobs.cancel)

    def fetch(self, rows: Sequence[SeriesRow]) -> None:
        self.jobs.cancel()
        for row in (each for each in rows if not each.series.problem):
            self._submit(row)

    def _submit(self, row: SeriesRow) -> None:
        self.jobs.submit(
            "Thumbnail",
            lambda _: read_thumbnail(row.series),
            row.show_picture,
            failed=lambda error: row.show_problem(str(error)),
        )

"""What the three tabs share: their fields, running a job, and showing its result."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from magicgui.widgets import Container, FloatSpinBox
from qtpy.QtWidgets import QFormLayout, QWidget

from napari_plaque.classify.engelen_features import GROUPS
from napari_plaque.core.progress import Progress
from napari_plaque.evaluate.counts import Table
from napari_plaque.gui.widgets import dialogs, ui
from napari_plaque.gui.widgets.evaluate.gallery import Gallery, ScoreTable
from napari_plaque.gui.widgets.workbench.page import Page
from napari_plaque.gui.workspace import Workspace
from napari_plaque.study.training import DISCRIMINANTS, MAX_EROSION_MM, TrainingOptions

if TYPE_CHECKING:
    from napari_plaque.report.evaluation import Drawers

_MOST_NOTES = 5
METHOD_TIPS = {
    "context": "The default: learns from each voxel's surroundings in the wall.",
    "mepps": "Liu's method: intensities, and the place in the wall.",
    "parzen": "Liu's densities, from intensities alone.",
    "gaussian": "One Gaussian for each tissue, from intensities alone.",
    "lda": "van Engelen's linear discriminant.",
    "qda": "van Engelen's quadratic discriminant.",
}
GROUP_TIPS = {
    "original": "The normalized images.",
    "smoothed": "The images, smoothed at three scales.",
    "gradient": "The gradient magnitude of each smoothed image, per mm.",
    "laplacian": "The Laplacian of each smoothed image, per mm².",
    "distances": "The distances to the lumen and to the outer wall, in mm.",
}
_USUAL, _CHOSEN, _BROWSE = "usual", "chosen", "browse"


class Tab(Page):
    """It runs one job at a time, however often its button is pressed."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._key = f"tab {id(self)}"

    @property
    def busy(self) -> str | None:
        return "It is running. Wait, or press Cancel." if self.state.jobs.has(self._key) else None

    def arrange(self, *parts: QWidget) -> None:
        super().arrange(*parts)
        self.state.changed.connect(self._refresh_if_shown)
        self.state.jobs.busy_changed.connect(self._refresh_if_shown)

    def showEvent(self, event: Any) -> None:
        self.refresh()

    def start(
        self, title: str, work: Callable[[Progress], Any], done: Callable[[Any], object]
    ) -> None:
        """The work reads files, so the open case is saved first."""
        title += " (another case stops it)" * bool(self.state.session)
        submit = partial(self.state.jobs.submit, title, work, done, key=self._key)
        self.workspace.once_saved(submit, self._key)
        self.refresh()


class Findings(NamedTuple):
    """`views` are rows with the headings of their columns, by title. `write` takes a folder."""

    about: str
    simulated: bool
    notes: Sequence[str]
    views: Mapping[str, tuple[Table, Mapping[str, str]]]
    tables: Mapping[str, Table]
    drawers: "Drawers"
    write: Callable[..., None]


class Results(QWidget):
    def __init__(self, workspace: Workspace, title: str, *extras: QWidget) -> None:
        super().__init__()
        self._workspace, self._state = workspace, workspace.state
        self.findings: Findings | None = None
        self.about, self.notes, self.table = ui.label(), ui.label(), ScoreTable(compact=True)
        self.view = ui.choice("The scores to show. Point at one for its 95% interval.", self._view)
        self.gallery = Gallery(self._state, self)
        self.gallery.setWindowTitle(title)
        self.figures = ui.button(
            "Figures and tables",
            "Show every figure and table in a window of their own.",
            lambda: self.gallery.open_over(workspace.window),
        )
        self.write = ui.button(
            "Write to a folder…",
            "Write all tables as CSV, and figures as PNG and PDF.",
            self._write,
        )
        actions = ui.row(self.figures, self.write)
        ui.column(self.about, self.view, self.table, actions, *extras, self.notes, holder=self)
        self.hide()

    def present(self, findings: Findings) -> None:
        self.findings, shown = findings, self.view.currentData()
        about = f"{'Simulated data. ' * findings.simulated}{findings.about}"
        self.about.setText(about)
        ui.set_text(self.notes, "\n".join(_few(findings.notes)))
        self.gallery.fill(
            findings.drawers, findings.tables, " ".join([about, *_few(findings.notes)])
        )
        self.show()
        self._view(shown if shown in findings.views else next(iter(findings.views)))

    def _view(self, title: str) -> None:
        if self.findings:
            ui.set_options(self.view, [*self.findings.views], title)
            self.table.show_rows(*self.findings.views[title])

    def _write(self) -> None:
        findings = self.findings
        if findings and (folder := dialogs.ask_folder(self, "Choose a folder for the results")):
            self._state.run(
                "Writing",
                lambda progress: findings.write(folder, progress=progress),
                lambda _: self._state.show_message(f"Written to {folder}"),
            )


def _few(notes: Sequence[str]) -> list[str]:
    rest = len(notes) - _MOST_NOTES
    more = [f"{rest} more notes are in the JSON file that is written with the tables."]
    return [*notes[:_MOST_NOTES], *more] if rest > 1 else [*notes]


class StudyChoice:
    """`path` is a folder that the user chose, or else the usual one."""

    def __init__(self, tip: str, changed: Callable[[], object]) -> None:
        self.box, self._changed = ui.choice(tip, self._choose), changed
        self._usual: Path | None = None
        self._chosen: Path | None = None

    @property
    def path(self) -> Path | None:
        return self._chosen or self._usual

    def refresh(self, usual: Path | None, without: str) -> None:
        self._usual = usual
        options = {_USUAL: f"{usual.name} (open)" if usual else without}
        options |= {_CHOSEN: self._chosen.name} if self._chosen else {}
        ui.set_options(self.box, options | {_BROWSE: "Choose a folder…"}, [*options][-1])

    def _choose(self, key: str) -> None:
        if key == _BROWSE:
            self._chosen = dialogs.ask_folder(self.box, "Choose a study") or self._chosen
        elif key == _USUAL:
            self._chosen = None
        self._changed()


class OptionFields(QWidget):
    def __init__(self, changed: Callable[[], object]) -> None:
        super().__init__()
        self._takes_groups = False
        self.groups = {x: ui.check_box(x, GROUP_TIPS[x], lambda _: changed()) for x in GROUPS}
        for box in self.groups.values():
            box.setChecked(True)
        self.erosion = FloatSpinBox(
            label="Erosion (mm)",
            max=MAX_EROSION_MM,
            step=0.1,
            tooltip="Erode the training truth by a ball this wide. van Engelen uses 0.5 mm.",
        )
        self.sample = FloatSpinBox(
            label="Sample (%)",
            value=100,
            min=0.01,
            max=100,
            tooltip="The share of the voxels to train on. van Engelen uses 1%.",
        )
        self._numbers = Container(widgets=[self.erosion, self.sample])
        self._numbers.margins = (0, 0, 0, 0)
        for number in self._numbers:
            ui.ignore_wheel(number.native)
        groups = ui.grid(self.groups.values(), 3)
        ui.column(self._numbers.native, ui.label("Features of lda and qda"), groups, holder=self)

    @property
    def lacking(self) -> str | None:
        return "Tick a group of features." if self._takes_groups and not self._ticked() else None

    def refresh(self, methods: list[str]) -> None:
        self._takes_groups = not set(methods).isdisjoint(DISCRIMINANTS)
        for box in self.groups.values():
            ui.require(box, None if self._takes_groups else "Only lda and qda take these features.")

    def value(self) -> TrainingOptions:
        is_narrowed = self._takes_groups and len(self._ticked()) < len(GROUPS)
        share = round(self.sample.value / 100, 4)
        return TrainingOptions(self._ticked() if is_narrowed else None, self.erosion.value, share)

    def _ticked(self) -> list[str]:
        return [group for group, box in self.groups.items() if box.isChecked()]


def form(fields: dict[str, QWidget]) -> QWidget:
    holder = QWidget()
    layout = QFormLayout(holder)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(4)
    layout.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
    for name, field in fields.items():
        layout.addRow(name, field)
    return holder

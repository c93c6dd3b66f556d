"""The tab that compares two sets of labels."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from napari.layers import Labels, Layer
from qtpy.QtWidgets import QLabel

from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.progress import Progress
from napari_plaque.core.tissues import ARTIFACT
from napari_plaque.core.volume import Volume
from napari_plaque.evaluate.agreement import ICC_FORM
from napari_plaque.gui.layers import case_layers as roles
from napari_plaque.gui.layers.editable import label_style
from napari_plaque.gui.layers.geometry import LayerData, axes_in, place, volume_of
from napari_plaque.gui.layers.overlays import Overlay
from napari_plaque.gui.state.viewer_state import ViewerState
from napari_plaque.gui.widgets import dialogs, ui
from napari_plaque.gui.widgets.evaluate.tab import Findings, Results, Tab, form
from napari_plaque.gui.widgets.unsaved_layers import ensure_sizes, unsaved_layers
from napari_plaque.gui.workspace import Workspace
from napari_plaque.io.volumes import NamedLabels
from napari_plaque.pipeline.measuring.label_source import spell_stale
from napari_plaque.study.scoring.agreement import DISAGREEMENTS, Agreement, agree
from napari_plaque.study.scoring.agreement_inputs import NO_CASE, Source, Unsaved

# Distinct under the common kinds of color blindness, and none of them a tissue's color.
_COLORS = {1: "#dc267f", 2: "#648fff", 3: "#ffb000"}
_OVERLAP = {"tissue": "Tissue", "dice": "Dice", "kappa": "Kappa"}
_LIMITS = {
    "tissue": "Tissue",
    "bias": "Bias",
    "lower_limit": "Lower",
    "upper_limit": "Upper",
    "icc": "ICC",
}
_MEASURES = {"area_mm2": "Areas per slice (mm²)", "volume_mm3": "Volumes per case (mm³)"}
_PATH, _FILE, _FOLDER = "path", "file", "folder"


class AgreementTab(Tab):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.result: Agreement | None = None
        self.overlay = Overlay.named(workspace, "disagreement")
        self.first, self.second = (LabelChoice(workspace, self.refresh) for _ in range(2))
        self.overlap = ui.check_box(
            "Only where both have a label",
            "Take 0 as not known, instead of as a disagreement.",
            lambda _: None,
        )
        self.run = ui.button(
            "Compare", "Measure how the second agrees with the first.", self._compare
        )
        self.case = ui.choice("The case whose disagreements to show.", lambda _: self.refresh())
        self.locate = ui.button(
            "Show where", "Lay the disagreements over the case, which opens for it.", self._locate
        )
        legend = (
            f'<span style="color: {_COLORS[label]}">■</span>&nbsp;{name}'
            for label, name in DISAGREEMENTS.items()
        )
        where = ui.column(ui.row(self.case, self.locate), QLabel(" &nbsp; ".join(legend)))
        self.results = Results(workspace, "Agreement", where)
        fields = form({"First": self.first.box, "Second": self.second.box})
        self.arrange(fields, self.overlap, self.run, self.results)
        events = workspace.viewer.layers.events
        for event in (events.inserted, events.removed, events.renamed):
            event.connect(self.refresh)

    def refresh(self) -> None:
        for side in (self.first, self.second):
            side.refresh(without=self.overlay.layer)
        one, other = self.first.value, self.second.value
        lacking = "Choose two sets of labels." if one is None or other is None else None
        lacking = lacking or ("Choose two different sets." if one == other else None)
        ui.require(self.run, self.busy or lacking)
        name = self.case.currentData()
        is_near = self._is_in_view(name) or any(case.name == name for case in self.state.cases)
        ui.require(self.locate, None if is_near else f"Another case is open. Open {name} first.")

    def _is_in_view(self, name: str) -> bool:
        """One patient's disagreements never lie on another's images."""
        return self.state.session is None or name in (NO_CASE, self.state.session.case.name)

    def _compare(self) -> None:
        try:
            sources = ready_sources(self.workspace, self.first, self.second)
        except PlaqueError as error:
            self.state.show_error(str(error))
            return
        about = f"{self.second.box.currentText()} against {self.first.box.currentText()}."
        work = partial(_compare, sources, self.overlap.isChecked(), about)
        self.start("Comparing", work, self._show)

    def _show(self, outcome: tuple[Agreement, Findings]) -> None:
        self.result, findings = outcome
        self.results.present(findings)
        names = [*self.result.disagreements]
        shown = next(filter(self._is_in_view, names), None)
        ui.set_options(self.case, names, shown or names[0])
        self.case.setVisible(len(names) > 1)
        self.refresh()
        if shown:
            self._locate()
        else:
            self.overlay.remove()

    def _locate(self) -> None:
        name, state = self.case.currentData(), self.state
        if not self._is_in_view(name):
            case = next(case for case in state.cases if case.name == name)
            self.workspace.open_case(case, self._locate)
            return
        assert self.result
        volume, session = self.result.disagreements[name], state.session
        axes = axes_in(each for each in state.viewer.layers if each is not self.overlay.layer)

        def work(_: Progress) -> LayerData:
            data, arguments = place(volume, axes, is_labels=True)
            style = label_style(DISAGREEMENTS, _COLORS) | {"opacity": 0.9}
            title = "disagreement" if name == NO_CASE else f"disagreement in {name}"
            return data, {"name": title, **style, **arguments}, "labels"

        def show(made: LayerData) -> None:
            if session is state.session:
                state.set_view(side_by_side=False)
                _go_to_most(state, self.overlay.show(made))
                self.refresh()

        state.jobs.submit("Placing the layer", work, show)


def _go_to_most(state: ViewerState, layer: Layer) -> None:
    """The slice in view stays if it has something to see."""
    counts, dims = layer.data.astype(bool).sum(axis=(1, 2)), state.viewer.dims
    here = round(layer.world_to_data(dims.point)[0])
    if not counts.any():
        state.show_message("The two sets agree on every voxel that was compared.")
    elif not (0 <= here < len(counts) and counts[here]):
        dims.set_point(dims.ndim - 3, layer.data_to_world((counts.argmax(), 0, 0))[0])


def _compare(
    sources: list[Source], overlap: bool, about: str, progress: Progress
) -> tuple[Agreement, Findings]:
    from napari_plaque.report.evaluation import agreement_figures, write_agreement

    result = agree(*sources, overlap=overlap, progress=progress)
    tables = result.tables
    views = {"Overlap of voxels": (tables["agreement"], _OVERLAP)} if "agreement" in tables else {}
    for measure, title in _MEASURES.items():
        if rows := [each for each in tables["bland_altman"] if each["measure"] == measure]:
            views[f"{title}, second − first"] = rows, _LIMITS
    notes = [*result.notes, f"{ICC_FORM}."]
    figures, write = agreement_figures(result), partial(write_agreement, result)
    return result, Findings(about, result.simulated, notes, views, tables, figures, write)


class LabelChoice:
    def __init__(self, workspace: Workspace, changed: Callable[[], object]) -> None:
        self._workspace, self._changed = workspace, changed
        self.box = ui.choice("A Labels layer, a label file, a case or a study.", self._choose)
        self.box.setPlaceholderText("Choose…")
        self.value: Layer | Path | None = None
        self._layers: dict[str, Layer] = {}

    def refresh(self, without: Layer | None) -> None:
        layers = [*_own_layers(self._workspace).values(), *unsaved_layers(self._workspace, Labels)]
        self._layers = {str(each.unique_id): each for each in layers if each is not without}
        options = {key: f"Layer {layer.name}" for key, layer in self._layers.items()}
        current = next((key for key, layer in self._layers.items() if layer is self.value), None)
        if isinstance(self.value, Path):
            options[current := _PATH] = str(Path(*self.value.parts[-2:]))
        elif current is None:
            self.value = None
        ui.set_options(
            self.box, options | {_FILE: "A file…", _FOLDER: "A case or a study…"}, current
        )

    def _choose(self, key: str) -> None:
        if key == _FILE:
            self.value = dialogs.ask_file(self.box, "Choose a label file") or self.value
        elif key == _FOLDER:
            self.value = dialogs.ask_folder(self.box, "Choose a case or a study") or self.value
        else:
            self.value = self._layers.get(key, self.value)
        self._changed()


def ready_sources(workspace: Workspace, *sides: LabelChoice) -> list[Source]:
    """Layers are copied, so that the user may paint on."""
    if workspace.case_view:
        workspace.case_view.commit_strokes()
    values = [side.value for side in sides if side.value is not None]
    ensure_sizes(workspace.window, [each for each in values if isinstance(each, Layer)])
    return [each if isinstance(each, Path) else _unsaved(workspace, each) for each in values]


def _own_layers(workspace: Workspace) -> dict[str, Layer]:
    layers = workspace.case_view.case_layers.layers if workspace.case_view else {}
    return {role: layers[role] for role in (roles.TISSUE, roles.VESSEL) if role in layers}


def _unsaved(workspace: Workspace, layer: Layer) -> Unsaved:
    session, own = workspace.state.session, _own_layers(workspace)
    if session and layer in own.values():
        # The case's own labels, whatever their layer is called and shows.
        name, labels = "tissue" if session.has_result else "corrections", session.labels()
        stale = spell_stale(changes) if (changes := session.outdated_by()) else None
        if layer is own.get(roles.VESSEL):
            name, labels, stale = "vessel", session.mask, None
        return Unsaved(name, NamedLabels(session.exam.as_stored(labels), {}), session.case, stale)
    volume = volume_of(layer, workspace.viewer.layers)
    if volume.data.min() < 0 or volume.data.max() > ARTIFACT:
        raise PlaqueError(f'"{layer.name}" has labels outside 0 to {ARTIFACT}. Renumber them.')
    table = layer.features
    has_names = {"index", "name"} <= set(table)
    names = dict(zip(table["index"], table["name"], strict=True)) if has_names else {}
    labels_held = NamedLabels(Volume(volume.data.astype(np.uint8), volume.grid), names)
    # napari numbers a layer whose name is taken.
    name = re.sub(r" \[\d+\]$", "", layer.name)
    return Unsaved(name, labels_held, session.case if session else None)

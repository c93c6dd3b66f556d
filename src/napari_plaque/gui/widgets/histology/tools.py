"""The buttons that repair the chosen section, and those that use the result."""

from collections.abc import Callable
from functools import partial
from typing import Any

from qtpy.QtWidgets import QWidget

from napari_plaque.core.label_names import UnknownNames
from napari_plaque.core.tissues import VESSEL_PARTS
from napari_plaque.core.volume import Volume
from napari_plaque.gui.widgets import dialogs, ui
from napari_plaque.gui.widgets.histology import messages
from napari_plaque.gui.widgets.histology.display import SectionDisplay
from napari_plaque.gui.widgets.histology.editor import SectionEditor
from napari_plaque.gui.widgets.workbench.classify import retrain
from napari_plaque.store.settings_file import update_settings
from napari_plaque.study.histology.display import outline_palette
from napari_plaque.study.histology.files import outline_colors
from napari_plaque.study.histology.session import HistologySession
from napari_plaque.study.histology.views import export_labels

_NO_TRUTH = "There is no truth yet. It needs a section that is placed, trusted and outlined."
_TILTED = "A section that was cut at an angle shows as a band on each slice that it crosses."
_NO_TISSUE = "The MRI has no tissue labels yet. Segment or paint it in the Workbench."


class Tools(QWidget):
    def __init__(self, editor: SectionEditor) -> None:
        super().__init__()
        self._display = display = editor.display

        self.landmarks = ui.button(
            "Landmarks",
            "Click a place on the section, then the same place in the MRI. The fit follows.",
            partial(editor.pick, "landmarks"),
            checkable=True,
        )
        self.draw = ui.button(
            "Draw",
            "Drag around a region of the section. A lumen or wall replaces the one that is there.",
            partial(editor.pick, "draw"),
            checkable=True,
        )
        self.label = ui.choice(
            "What you draw.", lambda label: display.set(label=label, tool="draw", on_section=True)
        )
        self.accept = ui.button(
            "Accept",
            "Let this flagged section into the truth, for as long as its fit stays as it is.",
            lambda: self._edit(HistologySession.accept, not (display.row and display.row.accepted)),
            checkable=True,
        )
        self.complete = ui.button(
            "Complete",
            "This section has no tissue left to outline, so its unmarked wall gives truth.",
            lambda: self._edit(HistologySession.mark_complete, self.complete.isChecked()),
            checkable=True,
        )
        self.undo = ui.button("Undo", "Take back the last edit (Ctrl+Z).", editor.undo)
        self.redo = ui.button("Redo", "Do it again (Ctrl+Shift+Z).", display.state.redo)
        self.truth = ui.button(
            "Show truth on MRI",
            "The tissues and outlines of the trusted sections, carried to the MRI.",
            self._toggle_truth,
            checkable=True,
        )
        self.train = ui.button(
            "Train on truth",
            "Build a model from the truth and reviewed slices of all open cases, and segment.",
            partial(_train, display),
        )
        self.earlier, self.later = (
            ui.button(
                f"Move {word}",
                f"Swap with the section {side}.",
                partial(self._edit, HistologySession.shift, by),
            )
            for word, side, by in (("up", "before", -1), ("down", "after", 1))
        )
        self.reset = ui.button(
            "Reset",
            "Forget this section's landmarks, drawn outlines, flip, position and slice.",
            partial(self._edit, HistologySession.reset),
        )
        self.on_slice = ui.button(
            "", "Lay this section on the MRI slice that shows.", partial(put_on_slice, display)
        )
        self.artery = ui.choice(
            "The artery that the sections come from.",
            lambda name: display.histology.edit(HistologySession.choose_artery, name),
        )
        self.export_tissue, self.export_vessel = (
            ui.button(
                f"{what} to slide…",
                f"Save the {what.lower()} labels of the MRI as GeoJSON for this slide in QuPath.",
                partial(export, display, what == "Vessel"),
            )
            for what in ("Tissue", "Vessel")
        )
        self.reload = ui.button(
            "Read files again",
            "After you add or change a section's files.",
            partial(load_sections, display),
        )
        self._placing = ui.row(self.on_slice, self.artery)
        self.more = ui.folded(
            "Order, reset and export",
            ui.row(self.earlier, self.later, self.reset),
            ui.row(self.export_tissue, self.export_vessel),
            self.reload,
        )
        ui.column(
            ui.row(self.accept, self.complete, self.undo, self.redo),
            ui.row(self.landmarks, self.draw, self.label),
            self._placing,
            ui.row(self.truth, self.train),
            self.more,
            holder=self,
        )

    def refresh(self, unplaced: str | None) -> None:
        histology, options = self._display.histology, self._display.options
        chosen = self._display.row
        sections, session = histology.sections, histology.state.session
        if not (sections and chosen and session):
            return
        locked = "Wait until the sections are placed." if histology.is_locked else None
        palette = outline_palette(sections)
        ui.set_options(self.label, [*palette], options.label)
        for at, color in enumerate(palette.values()):
            self.label.setItemIcon(at, ui.swatch(color))
        self.landmarks.setChecked(options.tool == "landmarks")
        self.draw.setChecked(options.tool == "draw")
        self.accept.setChecked(chosen.accepted)
        self.complete.setChecked(sections.edits.of(chosen.name).complete)
        self.truth.setChecked(self._shows_truth)
        self.on_slice.setText(f"Put section on slice {histology.state.slice}")
        arteries = {each.name: each.title for each in session.arteries}
        named = sections.edits.of(chosen.name).artery
        shown = next((x.name for x in session.arteries if named and named in (x.name, x.side)), "")
        ui.set_options(self.artery, ({} if shown else {"": "which artery?"}) | arteries, shown)
        self.artery.setVisible(sections.case.settings.protocol != "ex-vivo" and len(arteries) > 1)
        is_doubted = messages.status(histology, chosen) in ("flagged", "accepted")
        no_truth = None if histology.in_mri and histology.in_mri.sections else _NO_TRUTH
        outdated = "Reconstruct first." if histology.needs_reconstruction else None
        lacking = {
            self.landmarks: unplaced,
            self.accept: unplaced or (None if is_doubted else "This section is not flagged."),
            self.complete: None,
            self.undo: None if sections.can_undo else "Nothing to undo.",
            self.redo: None if sections.can_redo else "Nothing to redo.",
            self.truth: None if options.truth else no_truth,
            self.train: outdated or no_truth,
            self.earlier: "This is the first section." if chosen is histology.rows[0] else None,
            self.later: "This is the last section." if chosen is histology.rows[-1] else None,
            self.on_slice: "Go to the MRI view, and find its slice."
            if options.on_section
            else None,
            self.export_tissue: unplaced or (None if session.labels().any() else _NO_TISSUE),
            self.export_vessel: unplaced,
            **dict.fromkeys((self.draw, self.label, self.reset, self.artery, self.reload)),
        }
        for control, missing in lacking.items():
            ui.require(control, locked or missing)

    @property
    def _shows_truth(self) -> bool:
        return self._display.options.truth and not self._display.options.on_section

    def _toggle_truth(self) -> None:
        self._display.set(truth=not self._shows_truth, on_section=False)
        self._display.histology.state.show_message(_TILTED if self._shows_truth else "")

    def _edit(self, change: Callable[..., object], *arguments: Any) -> None:
        self._display.histology.edit(change, self._display.options.name, *arguments)


def load_sections(display: SectionDisplay, then: Callable[[], object] = lambda: None) -> None:
    load = partial(display.histology.load, then, partial(_failed, display))
    if display.state.session and display.state.session.is_saved:
        load()
    else:
        display.workspace.once_saved(load)


def _failed(display: SectionDisplay, error: Exception) -> None:
    session = display.state.session
    if session and isinstance(error, UnknownNames):
        meanings = [*outline_colors(session.case.settings.tissues), "artifact"]
        if answers := dialogs.ask_meanings(display.workspace.window, error.names, meanings):
            update_settings(session.case.settings_file, {"labels": answers})
            display.workspace.reopen()
            return
    if not display.histology.problem:
        display.state.jobs.show_error(error)


def reconstruct_sections(display: SectionDisplay) -> None:
    """Afterwards the first flagged section shows, if there is one."""
    histology = display.histology

    def show() -> None:
        flagged = [row.name for row in histology.rows if messages.is_flagged(histology, row)]
        row = display.row
        is_kept = not flagged or (row and row.on_slice is not None)
        if display.is_visible:
            display.set(name=display.options.name if is_kept else flagged[0], on_section=True)

    display.workspace.once_saved(partial(histology.reconstruct, show, partial(_failed, display)))


def put_on_slice(display: SectionDisplay) -> None:
    """In a neck, the section goes to the artery that shows."""
    histology, state = display.histology, display.state
    name, index, artery = display.options.name, state.slice, state.artery

    def place() -> None:
        if (sections := histology.sections) and histology.edit(
            HistologySession.put_on_slice, name, index
        ):
            is_neck = sections.case.settings.protocol != "ex-vivo"
            if is_neck and artery and not sections.edits.of(name).artery:
                histology.edit(HistologySession.choose_artery, artery.name)
            reconstruct_sections(display)

    if histology.has_old_mask:
        load_sections(display, place)
    else:
        place()


def export(display: SectionDisplay, vessel: bool) -> None:
    state, sections, row = display.state, display.histology.sections, display.row
    if not (sections and row and (session := state.session)):
        return
    name = f"{row.name} {'vessel' if vessel else 'tissue'} from MRI.geojson"
    path = dialogs.ask_new_path(
        display.workspace.window,
        "Save labels for the slide",
        str(session.case.results / name),
        "GeoJSON (*.geojson)",
    )
    if path is None:
        return
    if path.suffix.lower() not in (".geojson", ".json"):
        path = path.with_name(f"{path.name}.geojson")
    labels = Volume(session.mask if vessel else session.labels(), session.exam.grid)
    names = VESSEL_PARTS if vessel else session.exam.settings.tissues
    doubt = "" if row.trusted else f" The fit of {row.name} is in doubt, and so is their place."
    fork = sections.fork()
    state.run(
        "Saving the labels",
        lambda _: export_labels(fork, row.name, labels, names, path),
        lambda _: state.show_message(f"Saved {path}.{doubt}"),
    )


def _train(display: SectionDisplay) -> None:
    if session := display.state.session:
        own, remark = session.case.label_file("truth"), ""
        if own and own.parent != session.case.results:
            remark = f" This case has its own {own.name}, which was used instead."
        display.set(on_section=False, truth=False)
        retrain(display.workspace, False, remark)

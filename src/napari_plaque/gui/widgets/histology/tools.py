"""The buttons that repair the chosen section, and those that use the result."""

from collections.abc import Callable
from functools import partial
from typing import Any

from qtpy.QtWidgets import QWidget

from napari_plaque.gui.widgets.controls import (
    button,
    choice,
    column,
    folded,
    require,
    row,
    set_options,
    swatch,
)
from napari_plaque.gui.widgets.histology import actions, messages
from napari_plaque.gui.widgets.histology.editor import SectionEditor
from napari_plaque.study.histology.display import outline_palette
from napari_plaque.study.histology.session import HistologySession

_NO_TRUTH = "There is no truth yet. It needs a section that is placed, trusted and outlined."
_TILTED = "A section that was cut at an angle shows as a band on each slice that it crosses."
_NO_TISSUE = "The MRI has no tissue labels yet. Segment or paint it in the Workbench."


class Tools(QWidget):
    def __init__(self, editor: SectionEditor) -> None:
        super().__init__()
        self._display = display = editor.display

        self.landmarks = button(
            "Landmarks",
            "Click a place on the section, then the same place in the MRI. The fit follows.",
            partial(editor.pick, "landmarks"),
            checkable=True,
        )
        self.draw = button(
            "Draw",
            "Drag around a region of the section. A lumen or wall replaces the one that is there.",
            partial(editor.pick, "draw"),
            checkable=True,
        )
        self.label = choice(
            "What you draw.", lambda label: display.set(label=label, tool="draw", on_section=True)
        )
        self.accept = button(
            "Accept",
            "Let this flagged section into the truth, for as long as its fit stays as it is.",
            lambda: self._edit(HistologySession.accept, not (display.row and display.row.accepted)),
            checkable=True,
        )
        self.undo = button("Undo", "Take back the last edit (Ctrl+Z).", editor.undo)
        self.redo = button("Redo", "Do it again (Ctrl+Shift+Z).", display.state.redo)
        self.truth = button(
            "Show truth on MRI",
            "The tissues and outlines of the trusted sections, carried to the MRI.",
            self._toggle_truth,
            checkable=True,
        )
        self.train = button(
            "Train on truth",
            "Build a model from the truth and reviewed slices of all open cases, and segment.",
            partial(actions.train, display),
        )
        self.earlier, self.later = (
            button(
                f"Move {word}",
                f"Swap with the section {side}.",
                partial(self._edit, HistologySession.shift, by),
            )
            for word, side, by in (("up", "before", -1), ("down", "after", 1))
        )
        self.reset = button(
            "Reset",
            "Forget this section's landmarks, drawn outlines, flip, position and slice.",
            partial(self._edit, HistologySession.reset),
        )
        self.on_slice = button(
            "",
            "Lay this section on the MRI slice that shows.",
            partial(actions.put_on_slice, display),
        )
        self.artery = choice(
            "The artery that the sections come from.",
            lambda name: display.histology.edit(HistologySession.choose_artery, name),
        )
        self.export_tissue, self.export_vessel = (
            button(
                f"{what} to slide…",
                f"Save the {what.lower()} labels of the MRI as GeoJSON for this slide in QuPath.",
                partial(actions.export, display, what == "Vessel"),
            )
            for what in ("Tissue", "Vessel")
        )
        self.reload = button(
            "Read files again",
            "After you add or change a section's files.",
            partial(actions.load, display),
        )
        self._placing = row(self.on_slice, self.artery)
        self.more = folded(
            "Order, reset and export",
            row(self.earlier, self.later, self.reset),
            row(self.export_tissue, self.export_vessel),
            self.reload,
        )
        column(
            row(self.accept, self.undo, self.redo),
            row(self.landmarks, self.draw, self.label),
            self._placing,
            row(self.truth, self.train),
            self.more,
            holder=self,
        )

    def refresh(self, unplaced: str | None) -> None:
        histology, options, chosen = (
            self._display.histology,
            self._display.options,
            self._display.row,
        )
        sections, session = histology.sections, histology.state.session
        if not (sections and chosen and session):
            return
        locked = "Wait until the sections are placed." if histology.is_locked else None
        palette = outline_palette(sections)
        set_options(self.label, {name: name for name in palette}, options.label)
        for at, color in enumerate(palette.values()):
            self.label.setItemIcon(at, swatch(color))
        self.landmarks.setChecked(options.tool == "landmarks")
        self.draw.setChecked(options.tool == "draw")
        self.accept.setChecked(chosen.accepted)
        self.truth.setChecked(self._shows_truth)
        self.on_slice.setText(f"Put section on slice {histology.state.slice}")
        arteries = {each.name: each.title for each in session.arteries}
        named = sections.edits.of(chosen.name).artery
        shown = next((x.name for x in session.arteries if named and named in (x.name, x.side)), "")
        set_options(self.artery, ({} if shown else {"": "which artery?"}) | arteries, shown)
        self.artery.setVisible(sections.case.settings.protocol != "ex-vivo" and len(arteries) > 1)
        is_doubted = messages.status(histology, chosen) in ("flagged", "accepted")
        no_truth = None if histology.in_mri and histology.in_mri.sections else _NO_TRUTH
        outdated = "Reconstruct first." if histology.needs_reconstruction else None
        lacking = {
            self.landmarks: unplaced,
            self.accept: unplaced or (None if is_doubted else "This section is not flagged."),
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
            require(control, locked or missing)

    @property
    def _shows_truth(self) -> bool:
        return self._display.options.truth and not self._display.options.on_section

    def _toggle_truth(self) -> None:
        self._display.set(truth=not self._shows_truth, on_section=False)
        self._display.histology.state.show_message(_TILTED if self._shows_truth else "")

    def _edit(self, change: Callable[..., object], *arguments: Any) -> None:
        self._display.histology.edit(change, self._display.options.name, *arguments)

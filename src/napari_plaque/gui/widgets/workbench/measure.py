"""The artery's numbers and grades, and the files made from them."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QGridLayout, QLabel, QWidget

from napari_plaque.gui.layers.measures import Calipers, SurfaceView
from napari_plaque.gui.state.live_measures import LiveMeasures
from napari_plaque.gui.widgets import ui
from napari_plaque.gui.widgets.docks import show_dock
from napari_plaque.gui.widgets.workbench.outputs import Outputs
from napari_plaque.gui.widgets.workbench.page import Page
from napari_plaque.gui.widgets.workbench.whole_study import WholeStudy
from napari_plaque.gui.workspace import Workspace
from napari_plaque.measure.branching import MAIN_BRANCHES
from napari_plaque.measure.columns import Column
from napari_plaque.measure.grades import AHA_TYPES, FINDINGS
from napari_plaque.measure.values import Row
from napari_plaque.pipeline.edits import ArteryNotes, SliceNotes
from napari_plaque.report import short_text
from napari_plaque.session.editing import call_internal, note_artery, set_aha_type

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
_AHA_FIELDS = {"aha_type": MAIN_BRANCHES, "external_aha_type": ("external",)}
_MUSCLES = {
    None: "Which muscle is it?",
    "adjacent": "Muscle adjacent to the artery",
    "sternocleidomastoid": "Sternocleidomastoid",
}
_SLICES = {
    "reference": "A normal slice for stenosis and remodeling; for NASCET, a distal one.",
    "bifurcation": "The last slice of the common carotid.",
}


class MeasurePage(Page):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.live = live = workspace.shared(LiveMeasures)
        self.calipers, self.surface_view = workspace.shared(Calipers), workspace.shared(SurfaceView)
        self.origin, self.summary, self.remarks = ui.label(), Summary(), ui.label()
        self.table = ui.button(
            "Table and plot",
            "Every slice's measures, under the image. They follow your brush.",
            lambda: show_dock(workspace.viewer, "Measures"),
        )
        self.in_3d = ui.button(
            "3D", "Surfaces of lumen, wall and tissues, or back.", self.surface_view.toggle
        )
        self.lines = ui.check_box(
            "Lengths",
            "Draw the thickest wall and the thinnest cap on the image, unless side by side.",
            self.calipers.turn,
        )
        self.outputs, self.grading = Outputs(workspace), Grading(live)
        self.references, self.study = References(live), WholeStudy(workspace)
        self.folds = {
            "study": ui.folded("Whole study", self.study),
            "references": ui.folded("Reference slice and branches", self.references),
        }
        # What changes its height from slice to slice comes last, so no button moves.
        self.arrange(
            self.origin,
            self.summary,
            ui.row(self.table, self.in_3d, self.lines),
            self.outputs,
            *self.folds.values(),
            self.grading,
            self.remarks,
        )
        live.changed.connect(self._refresh_if_shown)
        live.serve(self)

    def refresh(self) -> None:
        live, shown = self.live, self.live.shown
        origin = f"{shown.artery.title} · {short_text.origin(shown.row)}" if shown else live.lacking
        self.origin.setText(origin)
        columns = live.measurer.artery_columns if live.measurer else []
        self.summary.show_row(columns, shown.row if shown else None)
        ui.set_text(self.remarks, "\n".join(short_text.remarks(shown.row) if shown else ()))
        self.in_3d.setText("Back to 2D" if self.surface_view.is_on else "3D surfaces")
        ui.require(self.in_3d, None if self.surface_view.is_on else self.lacking_artery)
        self.lines.setChecked(self.calipers.is_on)
        self.outputs.refresh(self.lacking_artery)
        self.folds["study"].setVisible(self.state.study is not None)
        for part in (self.grading, self.references, self.study):
            part.refresh()


class Summary(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.values = {name: ui.label() for name in _MAIN}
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
                label.setText(short_text.EMPTY)
                label.setToolTip("")
            return
        for column in (each for each in columns if each.name in _MAIN):
            unit = "" if row[column.name] is None else f" {column.unit}".replace(" °", "°")
            mark = "⚠" * short_text.is_unresolved(row, column)
            number = short_text.spell(row[column.name], column.name)
            if unit == " mm³" and row[column.name] >= _FITS_BELOW:
                number, unit = f"{row[column.name] / 1000:.1f}", " cm³"
            self.values[column.name].setText(f"{number}{unit}{mark}".strip())
            self.values[column.name].setToolTip(short_text.explain(row, column))


class Grading(QWidget):
    def __init__(self, live: LiveMeasures) -> None:
        super().__init__()
        self._live, self._state = live, live.state
        self.plaque_rads = ui.choice(
            "The artery's main grade. Yours replaces the suggested one, which is kept beside it.",
            partial(self._note, "plaque_rads"),
        )
        self.aha = {
            field: ui.choice(
                "The modified AHA type of this slice. Yours replaces the suggested one.",
                partial(self._set_aha_type, field),
            )
            for field in _AHA_FIELDS
        }
        self.findings = {
            name: ui.choice(
                f"Your finding of {name}. Plaque-RADS uses it.", partial(self._note, name)
            )
            for name in ("ulcer", "rupture", "thrombus")
        }
        self.rules = {name: ui.label() for name in ("plaque_rads", *_AHA_FIELDS)}
        self._external = ui.row("AHA type, external", self.aha["external_aha_type"])
        findings = (ui.row(name.capitalize(), box) for name, box in self.findings.items())
        self.more = ui.folded("Ulcer, rupture, thrombus", *findings)
        ui.column(
            ui.row("Plaque-RADS", self.plaque_rads),
            self.rules["plaque_rads"],
            self.more,
            ui.row("AHA type of this slice", self.aha["aha_type"]),
            self.rules["aha_type"],
            self._external,
            self.rules["external_aha_type"],
            holder=self,
        )

    def refresh(self) -> None:
        state, live = self._state, self._live
        notes = ArteryNotes(anchor=(0, 0, 0))
        if state.session and state.artery:
            notes = state.session.edits.notes.on_artery(state.artery)
        total = shown.row if (shown := live.shown) else {}
        grades = _options(total.get("plaque_rads_suggested"), range(1, 5))
        ui.set_options(self.plaque_rads, grades, notes.plaque_rads)
        ui.set_text(self.rules["plaque_rads"], _rule(total.get("plaque_rads_rule")))
        for name, box in self.findings.items():
            ui.set_options(box, FINDINGS, getattr(notes, name))
        for box in (self.plaque_rads, *self.findings.values()):
            ui.require(box, live.lacking)
        here = live.rows_here
        for field, branches in _AHA_FIELDS.items():
            found = next((here[each] for each in branches if each in here), {})
            chosen = getattr(notes.slices.get(state.slice, SliceNotes()), field)
            ui.set_options(self.aha[field], _options(found.get("aha_suggested"), AHA_TYPES), chosen)
            ui.set_text(self.rules[field], _rule(found.get("aha_rule")))
            ui.require(
                self.aha[field], live.lacking or (None if found else "This slice has no row.")
            )
        self._external.setVisible("external" in here)

    def _note(self, field: str, value: object) -> None:
        self._state.edit(note_artery, self._state.artery, **{field: value})

    def _set_aha_type(self, field: str, chosen: object) -> None:
        self._state.edit(set_aha_type, self._state.artery, self._state.slice, field, chosen)


def _options(suggested: object, grades: Any) -> dict[Any, str]:
    first = f"{suggested} (suggested)" if suggested else "none suggested"
    return {None: first} | {grade: f"{grade} (yours)" for grade in grades}


def _rule(rule: str | None) -> str:
    return f"Rule: {rule.replace('mm2', 'mm²')}." if rule else ""


class References(QWidget):
    def __init__(self, live: LiveMeasures) -> None:
        super().__init__()
        self._live, self._state = live, live.state
        self.slices = {
            name: ui.choice(tip, partial(self._set, name)) for name, tip in _SLICES.items()
        }
        self.here = {
            name: ui.button(
                "This slice", f"Take the slice that shows. {tip}", partial(self._take, name)
            )
            for name, tip in _SLICES.items()
        }
        self.swap = ui.button(
            "Swap branches", "Call the external carotid the internal, and the reverse.", self._swap
        )
        self.muscle = ui.button(
            "Mark muscle",
            "Then click the muscle. It sets the MPRAGE threshold.",
            self._arm,
            checkable=True,
        )
        self.muscle_kind = ui.choice(
            "Which muscle you marked. Each has its own MPRAGE threshold.",
            partial(self._set, "muscle_kind"),
        )
        for control in self.here.values():
            control.setMaximumWidth(80)
        lines = (ui.row(name.capitalize(), self.slices[name], self.here[name]) for name in _SLICES)
        ui.column(*lines, ui.row(self.swap, self.muscle), self.muscle_kind, holder=self)

    def refresh(self) -> None:
        session, artery, live = self._state.session, self._state.artery, self._live
        notes = session.edits.notes.on_artery(artery) if session and artery else None
        found = shown.row["bifurcation_slice"] if (shown := live.shown) else None
        firsts = {"reference": "none", "bifurcation": "automatic"}
        if notes and notes.bifurcation is None:
            firsts["bifurcation"] = "none found" if found is None else f"found: {found}"
        slices = {at: f"slice {at}" for at in (artery.slices if artery else ())}
        elsewhere = None if self._state.slice in slices else "This slice does not show the artery."
        for name, box in self.slices.items():
            chosen = getattr(notes, name, None)
            kept = {} if chosen is None else {chosen: f"slice {chosen}"}
            ui.set_options(box, {None: firsts[name]} | slices | kept, chosen)
            ui.require(box, live.lacking)
            ui.require(self.here[name], live.lacking or elsewhere)
        has_both = {"internal", "external"} <= live.rows_here.keys()
        ui.require(
            self.swap, live.lacking or (None if has_both else "Go to a slice with both branches.")
        )
        self.muscle.setChecked(self._state.view.armed == "muscle")
        ui.require(self.muscle, no_muscle := live.lacking or self._lacking_for_muscle())
        ui.set_options(self.muscle_kind, _MUSCLES, notes and notes.muscle_kind)
        self.muscle_kind.setVisible(not no_muscle)

    def _lacking_for_muscle(self) -> str | None:
        assert self._state.session
        exam = self._state.session.exam
        if not exam.find("MPRAGE"):
            return "Only a case with MPRAGE needs it."
        if exam.settings.measure.mprage_reference != "muscle":
            return (
                'To use a muscle, set mprage_reference = "muscle" under [measure] in the settings.'
            )
        return None

    def _set(self, name: str, value: int | str | None) -> None:
        self._state.edit(note_artery, self._state.artery, **{name: value})

    def _take(self, name: str) -> None:
        self._set(name, self._state.slice)

    def _swap(self) -> None:
        for each in shown.shapes if (shown := self._live.shown) else ():
            if (each.index, each.branch) == (self._state.slice, "external"):
                self._state.edit(call_internal, self._state.artery, each)

    def _arm(self) -> None:
        is_armed = self.muscle.isChecked()
        self._state.set_view(armed="muscle" if is_armed else None)
        self._state.show_message("Click in the muscle." * is_armed)

"""The suggested grades, which the reader overrules and completes."""

from functools import partial
from typing import Any

from qtpy.QtWidgets import QWidget

from napari_plaque.gui.state.live_measures import LiveMeasures
from napari_plaque.gui.widgets.controls import (
    choice,
    column,
    folded,
    require,
    row,
    set_options,
    set_text,
    text_label,
)
from napari_plaque.measure.branching import MAIN_BRANCHES
from napari_plaque.measure.grades import AHA_TYPES, FINDINGS
from napari_plaque.pipeline.edits import ArteryNotes, SliceNotes
from napari_plaque.session.measure_edits import note_artery, set_aha_type

_AHA_FIELDS = {"aha_type": MAIN_BRANCHES, "external_aha_type": ("external",)}


class Grading(QWidget):
    def __init__(self, live: LiveMeasures) -> None:
        super().__init__()
        self._live, self._state = live, live.state
        self.plaque_rads = choice(
            "The artery's main grade. Yours replaces the suggested one, which is kept beside it.",
            partial(self._note, "plaque_rads"),
        )
        self.aha = {
            field: choice(
                "The modified AHA type of this slice. Yours replaces the suggested one.",
                partial(self._set_aha_type, field),
            )
            for field in _AHA_FIELDS
        }
        self.findings = {
            name: choice(f"Your finding of {name}. Plaque-RADS uses it.", partial(self._note, name))
            for name in ("ulcer", "rupture", "thrombus")
        }
        self.rules = {name: text_label() for name in ("plaque_rads", *_AHA_FIELDS)}
        self._external = row("AHA type, external", self.aha["external_aha_type"])
        findings = (row(name.capitalize(), box) for name, box in self.findings.items())
        self.more = folded("Ulcer, rupture, thrombus", *findings)
        column(
            row("Plaque-RADS", self.plaque_rads),
            self.rules["plaque_rads"],
            self.more,
            row("AHA type of this slice", self.aha["aha_type"]),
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
        set_options(self.plaque_rads, grades, notes.plaque_rads)
        set_text(self.rules["plaque_rads"], _rule(total.get("plaque_rads_rule")))
        for name, box in self.findings.items():
            set_options(box, {each: each for each in FINDINGS}, getattr(notes, name))
        for box in (self.plaque_rads, *self.findings.values()):
            require(box, live.lacking)
        here = live.rows_here
        for field, branches in _AHA_FIELDS.items():
            found = next((here[each] for each in branches if each in here), {})
            chosen = getattr(notes.slices.get(state.slice, SliceNotes()), field)
            set_options(self.aha[field], _options(found.get("aha_suggested"), AHA_TYPES), chosen)
            set_text(self.rules[field], _rule(found.get("aha_rule")))
            require(self.aha[field], live.lacking or (None if found else "This slice has no row."))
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

"""What the measures are taken against: a normal slice, the bifurcation, a branch, a muscle."""

from functools import partial

from qtpy.QtWidgets import QWidget

from napari_plaque.gui.state.live_measures import LiveMeasures
from napari_plaque.gui.widgets.controls import button, choice, column, require, row, set_options
from napari_plaque.session.measure_edits import call_internal, note_artery

_MUSCLES = {
    None: "Which muscle is it?",
    "adjacent": "Muscle adjacent to the artery",
    "sternocleidomastoid": "Sternocleidomastoid",
}
_SLICES = {
    "reference": "A normal slice for stenosis and remodeling; for NASCET, a distal one.",
    "bifurcation": "The last slice of the common carotid.",
}


class References(QWidget):
    def __init__(self, live: LiveMeasures) -> None:
        super().__init__()
        self._live, self._state = live, live.state
        self.slices = {name: choice(tip, partial(self._set, name)) for name, tip in _SLICES.items()}
        self.here = {
            name: button(
                "This slice", f"Take the slice that shows. {tip}", partial(self._take, name)
            )
            for name, tip in _SLICES.items()
        }
        self.swap = button(
            "Swap branches", "Call the external carotid the internal, and the reverse.", self._swap
        )
        self.muscle = button(
            "Mark muscle",
            "Then click the muscle. It sets the MPRAGE threshold.",
            self._arm,
            checkable=True,
        )
        self.muscle_kind = choice(
            "Which muscle you marked. Each has its own MPRAGE threshold.",
            partial(self._set, "muscle_kind"),
        )
        for control in self.here.values():
            control.setMaximumWidth(80)
        lines = (row(name.capitalize(), self.slices[name], self.here[name]) for name in _SLICES)
        column(*lines, row(self.swap, self.muscle), self.muscle_kind, holder=self)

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
            set_options(box, {None: firsts[name]} | slices | kept, chosen)
            require(box, live.lacking)
            require(self.here[name], live.lacking or elsewhere)
        has_both = {"internal", "external"} <= live.rows_here.keys()
        require(
            self.swap, live.lacking or (None if has_both else "Go to a slice with both branches.")
        )
        self.muscle.setChecked(self._state.view.armed == "muscle")
        require(self.muscle, no_muscle := live.lacking or self._lacking_for_muscle())
        set_options(self.muscle_kind, _MUSCLES, notes and notes.muscle_kind)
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

"""A person's work on a case. Values are never changed in place, so workers can read them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeAlias

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from napari_plaque.core.arrays import LabelArray, Mask
from napari_plaque.core.volume import Volume
from napari_plaque.measure.grades import AhaType, Finding
from napari_plaque.measure.hemorrhage import Muscle
from napari_plaque.pipeline.exam import Exam
from napari_plaque.pipeline.section_edits import HistologyEdits
from napari_plaque.vessel.arteries import Artery, Side, find_arteries
from napari_plaque.vessel.sides import find_sides

Point: TypeAlias = tuple[float, float, float]
EDIT_VOLUMES = ("vessel", "corrections", "reviewed", "fluid")
_TRACERS = {"traced", "unsure", "doubt", "wall_unseen"}


class _Note(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    def changed(self, **values: Any) -> Self:
        return self.model_validate(dict(self) | values)


class Rating(_Note):
    """Liu's image quality, from 1 (poor) to 5 (excellent), and why to leave it out, if so."""

    grade: int | None = Field(None, ge=1, le=5)
    excluded: str | None = None


class SliceNotes(Rating):
    """`shifts` are patient vectors in mm, by contrast. `traced` marks an automatic outline,
    with the tracer's `doubt`; `wall_unseen` marks an outer wall that is only the tracer's guess.

    `aha_type` overrules the suggestion for the common or internal carotid, and
    `external_aha_type` that for the external one.
    """

    shifts: dict[str, Point] = {}
    traced: bool = False
    unsure: bool = False
    doubt: float = Field(0, ge=0, le=1)
    wall_unseen: bool = False
    aha_type: AhaType | None = None
    external_aha_type: AhaType | None = None


class ArteryNotes(_Note):
    """`anchor` is a patient point, which keeps the name with the artery.

    `bifurcation` is the last slice of the common carotid, and `reference` a normal slice for
    stenosis and remodeling. `internal` is a patient point in the internal carotid, and `muscle`
    one in the muscle that `muscle_kind` names. None leaves a choice to the geometry.
    """

    anchor: Point
    side: Side | None = None
    slices: dict[int, SliceNotes] = {}
    bifurcation: int | None = None
    reference: int | None = None
    internal: Point | None = None
    muscle: Point | None = None
    muscle_kind: Muscle | None = None
    plaque_rads: int | None = Field(None, ge=1, le=4)
    ulcer: Finding = "not assessed"
    rupture: Finding = "not assessed"
    thrombus: Finding = "not assessed"


class Notes(Rating):
    clicks: tuple[Point, ...] = ()
    arteries: dict[str, ArteryNotes] = {}

    def on_slice(self, artery: Artery, index: int) -> SliceNotes:
        return self.on_artery(artery).slices.get(index, SliceNotes())

    def on_artery(self, artery: Artery) -> ArteryNotes:
        return self.arteries.get(artery.name) or ArteryNotes(anchor=artery.anchor.tolist())

    def with_artery(self, artery: Artery, **values: Any) -> "Notes":
        changed = self.on_artery(artery).changed(**values)
        return self.changed(arteries=self.arteries | {artery.name: changed})

    def with_slice(self, artery: Artery, index: int, **values: Any) -> "Notes":
        slices = self.on_artery(artery).slices | {
            index: self.on_slice(artery, index).changed(**values)
        }
        kept = {at: notes for at, notes in slices.items() if notes != SliceNotes()}
        return self.with_artery(artery, slices=kept)

    @property
    def decisive(self) -> list[tuple[str, int, dict[str, Point], bool]]:
        """The notes that change a segmentation: shifts and exclusions, by artery and slice."""
        return [
            (name, index, notes.shifts, notes.excluded is not None)
            for name, artery in sorted(self.arteries.items())
            for index, notes in sorted(artery.slices.items())
            if notes.shifts or notes.excluded is not None
        ]

    def with_tracer_notes(self, tracing: Mapping[str, ArteryNotes]) -> "Notes":
        """What the tracer said of each slice is replaced by what it says in `tracing`."""
        arteries = {}
        for name, artery in {**tracing, **self.arteries}.items():
            own = self.arteries[name].slices if name in self.arteries else {}
            said, blank = tracing[name].slices if name in tracing else {}, SliceNotes()
            slices = {
                at: own.get(at, blank).changed(**said.get(at, blank).model_dump(include=_TRACERS))
                for at in sorted({*own, *said})
            }
            arteries[name] = artery.changed(
                slices={at: s for at, s in slices.items() if s != blank}
            )
        return self.changed(arteries=arteries)

    def with_anchors(self, arteries: list[Artery]) -> "Notes":
        notes = self
        for artery in arteries:
            notes = notes.with_artery(artery, anchor=artery.anchor.tolist())
        return notes


@dataclass(frozen=True, eq=False)
class Edits:
    """Arrays lie on the exam's upright grid, and are None until there is something in them.

    `vessel` replaces the input mask. `corrections` is painted tissue and `reviewed` the labels of
    reviewed slices as approved; in both, 0 means that nothing is said. `fluid` marks where to read
    the level of the fluid around a specimen.
    """

    vessel: LabelArray | None = None
    corrections: LabelArray | None = None
    reviewed: LabelArray | None = None
    fluid: LabelArray | None = None
    notes: Notes = field(default_factory=Notes)
    histology: HistologyEdits = field(default_factory=HistologyEdits)

    def changes_from(self, other: "Edits") -> set[str]:
        """The names of the fields that differ."""
        volumes = {name for name in EDIT_VOLUMES if getattr(self, name) is not getattr(other, name)}
        records = ("notes", "histology")
        return volumes | {name for name in records if getattr(self, name) != getattr(other, name)}

    def mask(self, exam: Exam) -> LabelArray:
        return exam.input_mask if self.vessel is None else self.vessel

    def certain(self, artery: Artery) -> LabelArray:
        """What the reader has said of each voxel in the artery's window; 0 outside its wall."""
        said = np.zeros(artery.labels.shape, dtype=np.uint8)
        for labels in (self.corrections, self.reviewed):
            if labels is not None:
                np.copyto(said, labels[artery.window], where=labels[artery.window] > 0)
        return np.asarray(said * artery.wall)

    def reviewed_slices(self, artery: Artery) -> list[int]:
        if self.reviewed is None:
            return []
        approved = (self.reviewed[artery.window] * artery.wall).any(axis=(1, 2))
        return [int(index) + artery.window[0].start for index in np.flatnonzero(approved)]

    def excluded_slices(self, artery: Artery) -> list[int]:
        slices = self.notes.on_artery(artery).slices
        return sorted(index for index, notes in slices.items() if notes.excluded is not None)

    def unseen_slices(self, artery: Artery) -> list[int]:
        """Where the outer wall is the tracer's guess, which no reader has drawn or approved."""
        slices = self.notes.on_artery(artery).slices
        guessed = {index for index, notes in slices.items() if notes.wall_unseen}
        return sorted(guessed.difference(self.reviewed_slices(artery))) if guessed else []

    def untaught_slices(self, artery: Artery) -> Mask:
        """Which slices of the artery's window no model may learn from."""
        return artery.on_slices([*self.excluded_slices(artery), *self.unseen_slices(artery)])

    def unsure_slices(self, artery: Artery) -> list[int]:
        return [index for index in artery.slices if self.notes.on_slice(artery, index).unsure]

    def decides_otherwise(self, other: "Edits") -> bool:
        """Whether a run with the other edits could give other labels."""
        pairs = ((getattr(self, name), getattr(other, name)) for name in EDIT_VOLUMES)
        return self.notes.decisive != other.notes.decisive or not all(
            mine is theirs or np.array_equal(mine, theirs) for mine, theirs in pairs
        )

    def arteries(self, exam: Exam) -> list[Artery]:
        """The arteries of the current mask, under the names and sides that they had before."""
        anchors = {name: notes.anchor for name, notes in self.notes.arteries.items()}
        if self.vessel is not None and not anchors:
            first = find_arteries(Volume(exam.input_mask, exam.grid))
            anchors = {artery.name: artery.anchor.tolist() for artery in first}
        arteries = find_arteries(Volume(self.mask(exam), exam.grid), anchors)
        sides: list[Side] = ["unknown"] * len(arteries)
        if exam.settings.protocol == "in-vivo":
            sides = find_sides(arteries, exam.upright_reference)
        return [
            replace(artery, side=self.notes.on_artery(artery).side or side)
            for artery, side in zip(arteries, sides, strict=True)
        ]


NO_EDITS = Edits()

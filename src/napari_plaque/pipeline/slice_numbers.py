"""Edits that name a slice by its number, carried to another stack of slices."""

import math

import numpy as np

from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.grid import Grid
from napari_plaque.pipeline.edits import ArteryNotes, Notes, Point, SliceNotes
from napari_plaque.pipeline.section_edits import HistologyEdits

# Beyond this angle, a slice of one stack cuts through too many of the other to stand for any.
MAX_TILT_DEGREES = 30


def renumber_notes(notes: Notes, old: Grid, new: Grid) -> Notes:
    """A note beyond the new stack keeps its place, under a number that no slice has."""
    if old.matches(new):
        return notes
    arteries = {name: _renumber_artery(each, old, new) for name, each in notes.arteries.items()}
    return notes.changed(arteries=arteries)


def renumber_sections(edits: HistologyEdits, old: Grid, new: Grid) -> HistologyEdits:
    middle = old.map_indices_to_patient(old.corners.mean(axis=0)).tolist()
    for name, section in edits.sections.items():
        if section.on_slice is not None:
            edits = edits.changed(name, on_slice=_nearest(section.on_slice, middle, old, new))
    return edits


def _renumber_artery(notes: ArteryNotes, old: Grid, new: Grid) -> ArteryNotes:
    slices: dict[int, SliceNotes] = {}
    for index, note in notes.slices.items():
        low, high = sorted(_carry(index + side, notes.anchor, old, new) for side in (-0.49, 0.49))
        within = range(math.ceil(low), math.floor(high) + 1)
        for at in within or [_nearest(index, notes.anchor, old, new)]:
            # A thick slice takes what was said of any thin one in it.
            said = note.model_dump(exclude_defaults=True)
            slices[at] = slices.get(at, SliceNotes()).changed(**said)
    single = {
        name: _nearest(number, notes.anchor, old, new)
        for name in ("bifurcation", "reference")
        if (number := getattr(notes, name)) is not None
    }
    return notes.changed(slices=slices, **single)


def _nearest(index: int, beside: Point, old: Grid, new: Grid) -> int:
    return round(_carry(index, beside, old, new))


def _carry(index: float, beside: Point, old: Grid, new: Grid) -> float:
    """The place among the new slices of the point on an old one that is in line with `beside`."""
    if abs(old.directions[:, 0] @ new.directions[:, 0]) < np.cos(np.radians(MAX_TILT_DEGREES)):
        raise PlaqueError(
            "The edits hold notes on slices that ran in another direction than those of the "
            "reference. Set `reference` in case.toml back to the image that you worked on."
        )
    point = old.map_indices_to_patient([index, *old.map_patient_to_indices(beside)[1:]])
    return float(new.map_patient_to_indices(point)[0])

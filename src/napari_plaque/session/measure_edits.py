"""What a reader can tell the measures. Each function is one step to undo."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from napari_plaque.core.errors import PlaqueError
from napari_plaque.measure.grades import AhaType
from napari_plaque.measure.slices import MeasuredSlice
from napari_plaque.session.case_session import CaseSession
from napari_plaque.vessel.arteries import Artery


def note_artery(reading: CaseSession, artery: Artery, **values: Any) -> None:
    """Set fields of the artery's notes. None hands a choice back to the rule."""
    notes = reading.edits.notes
    if notes.on_artery(artery).changed(**values) != notes.on_artery(artery):
        reading.change(notes=notes.with_artery(artery, **values))


def set_aha_type(
    reading: CaseSession, artery: Artery, index: int, field: str, chosen: AhaType | None
) -> None:
    """`field` is "aha_type" or "external_aha_type"."""
    notes = reading.edits.notes
    if getattr(notes.on_slice(artery, index), field) != chosen:
        reading.change(notes=notes.with_slice(artery, index, **{field: chosen}))


def call_internal(reading: CaseSession, artery: Artery, branch: MeasuredSlice) -> None:
    """Make this branch the internal carotid."""
    center = branch.wall.section.frame.to_pixels(branch.wall.center[None])[0]
    point = artery.grid.map_indices_to_patient([branch.index, *center])
    note_artery(reading, artery, internal=point.tolist())


def mark_muscle(reading: CaseSession, artery: Artery, voxel: ArrayLike) -> None:
    at = np.round(np.asarray(voxel)).astype(int)
    if (at < 0).any() or (at >= artery.grid.shape).any() or reading.mask[tuple(at)]:
        raise PlaqueError("Click in the muscle beside the artery, outside the vessel.")
    note_artery(reading, artery, muscle=artery.grid.map_indices_to_patient(at).tolist())

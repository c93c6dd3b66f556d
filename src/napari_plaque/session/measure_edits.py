"""What a reader can tell the measures. Each function is one step to undo."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from napari_plaque.core.errors import PlaqueError
from napari_plaque.measure.grades import AhaType
from napari_plaque.measure.slices import MeasuredSlice
from napari_plaque.pipeline.measuring.label_source import (
    PAINTED,
    LabelSource,
    model_source,
)
from napari_plaque.pipeline.models import describe_model
from napari_plaque.session.case_session import CaseSession
from napari_plaque.store.results import stored_source
from napari_plaque.vessel.arteries import Artery


def note_artery(session: CaseSession, artery: Artery, **values: Any) -> None:
    """Set fields of the artery's notes. None hands a choice back to the rule."""
    notes = session.edits.notes
    if notes.on_artery(artery).changed(**values) != notes.on_artery(artery):
        session.change(notes=notes.with_artery(artery, **values))


def set_aha_type(
    session: CaseSession, artery: Artery, index: int, field: str, chosen: AhaType | None
) -> None:
    """`field` is "aha_type" or "external_aha_type"."""
    notes = session.edits.notes
    if getattr(notes.on_slice(artery, index), field) != chosen:
        session.change(notes=notes.with_slice(artery, index, **{field: chosen}))


def call_internal(session: CaseSession, artery: Artery, branch: MeasuredSlice) -> None:
    """Make this branch the internal carotid."""
    center = branch.wall.section.frame.to_pixels(branch.wall.center[None])[0]
    point = artery.grid.map_indices_to_patient([branch.index, *center])
    note_artery(session, artery, internal=point.tolist())


def mark_muscle(session: CaseSession, artery: Artery, voxel: ArrayLike) -> None:
    at = np.round(np.asarray(voxel)).astype(int)
    if (at < 0).any() or (at >= artery.grid.shape).any() or session.mask[tuple(at)]:
        raise PlaqueError("Click in the muscle beside the artery, outside the vessel.")
    note_artery(session, artery, muscle=artery.grid.map_indices_to_patient(at).tolist())


def session_source(session: CaseSession) -> LabelSource:
    """The source of `reading.labels()`."""
    if not session.has_result:
        return PAINTED
    if (run := session.segmentation) is None:
        return stored_source(session.case, session.outdated_by())
    return model_source(describe_model(run.model), run.flags, session.outdated_by())

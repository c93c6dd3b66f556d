"""What a reader can do to an open case. Each function is one step to undo."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from napari_plaque.core.arrays import Array, LabelArray, Mask
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.tissues import ARTIFACT, LUMEN, VESSEL_PARTS, WALL
from napari_plaque.measure.grades import AhaType
from napari_plaque.measure.slices import MeasuredSlice
from napari_plaque.pipeline.flags import spell_slices
from napari_plaque.session.case_session import CaseSession
from napari_plaque.vessel.arteries import Artery, Side

Voxels = tuple[Array, ...]

_READERS_OWN = {"traced": False, "unsure": False, "doubt": 0}
_LOCKED = "That slice is reviewed, and so locked. To change it, untick Slice reviewed (Y)."


def paint_tissue(session: CaseSession, voxels: Voxels, labels: LabelArray) -> None:
    """Label 0 erases a correction. What falls outside the wall or on a locked slice is dropped."""
    if strange := set(labels.tolist()) - {0, ARTIFACT, *session.exam.settings.tissues}:
        raise PlaqueError(f"Label {min(strange)} is no tissue. Pick a tissue in the Review step.")
    in_wall = session.mask[voxels] == WALL
    if not in_wall.any():
        raise PlaqueError("Tissue stays inside the wall. To widen the wall, go to the Vessel step.")
    if not (allowed := in_wall & ~_locked(session, voxels)).any():
        raise PlaqueError(_LOCKED)
    corrections = _writable(session.edits.corrections, session)
    if (corrections[voxels] != labels)[allowed].any():
        corrections[_among(voxels, allowed)] = labels[allowed]
        session.change(corrections=corrections)


def paint_vessel(session: CaseSession, voxels: Voxels, labels: LabelArray) -> None:
    """A slice that is touched becomes the reader's own: tracing keeps it, and follows it."""
    if set(labels.tolist()) - {0, *VESSEL_PARTS}:
        raise PlaqueError("The vessel takes only lumen (1) and wall (2).")
    # The part of a stroke that runs off a reviewed artery is no artery of its own.
    if not (allowed := ~np.isin(voxels[0], voxels[0][_locked(session, voxels)])).any():
        raise PlaqueError(_LOCKED)
    vessel, notes = session.mask.copy(), session.edits.notes
    voxels = _among(voxels, allowed)
    vessel[voxels] = labels[allowed]
    for artery, index, _ in _by_artery_and_slice(session, voxels):
        # Correcting a lumen says nothing about an outer wall that is only a guess.
        keeps_outer = np.array_equal(*((each[index] > 0) for each in (vessel, session.mask)))
        is_unseen = notes.on_slice(artery, index).wall_unseen and (keeps_outer or LUMEN in labels)
        notes = notes.with_slice(artery, index, **_READERS_OWN, wall_unseen=is_unseen)
    session.change(vessel=vessel, notes=notes)


def approve_outline(session: CaseSession, artery: Artery, slices: Iterable[int]) -> None:
    """Take the outline on these slices as it is, also an outer wall that was only a guess."""
    notes = session.edits.notes
    for index in set(artery.slices).intersection(slices):
        notes = notes.with_slice(artery, index, **_READERS_OWN, wall_unseen=False)
    session.change(notes=notes)


def paint_fluid(session: CaseSession, voxels: Voxels, labels: LabelArray) -> None:
    fluid = _writable(session.edits.fluid, session)
    fluid[voxels] = labels > 0
    session.change(fluid=fluid if fluid.any() else None)


def remove_artery(session: CaseSession, artery: Artery) -> None:
    if locked := session.edits.reviewed_slices(artery):
        raise PlaqueError(
            f"{artery.title.capitalize()} is reviewed on {spell_slices(locked)}. "
            "Untick Slice reviewed there first, in the Review step."
        )
    vessel = session.mask.copy()
    vessel[artery.window][artery.labels > 0] = 0
    session.change(vessel=vessel, notes=session.edits.notes.with_artery(artery, slices={}))


def erase_corrections(session: CaseSession, artery: Artery, index: int) -> None:
    voxels = _wall_voxels(artery, index)
    paint_tissue(session, voxels, np.zeros(len(voxels[0]), dtype=np.uint8))


def set_reviewed(session: CaseSession, artery: Artery, index: int, is_reviewed: bool) -> None:
    """Approve the labels of one artery's slice as they are shown, or unlock them."""
    voxels = _wall_voxels(artery, index)
    shown = session.labels()[voxels]
    if is_reviewed and not shown.all():
        raise PlaqueError("Part of this wall has no tissue yet. Segment it, then mark it reviewed.")
    reviewed = _writable(session.edits.reviewed, session)
    reviewed[voxels] = shown * is_reviewed
    session.change(reviewed=reviewed if reviewed.any() else None)


def rate_slice(session: CaseSession, artery: Artery, index: int, **rating: Any) -> None:
    """Set `grade` (1 to 5) or `excluded` (a reason); None clears either."""
    session.change(notes=session.edits.notes.with_slice(artery, index, **rating))


def rate_case(session: CaseSession, **rating: Any) -> None:
    session.change(notes=session.edits.notes.changed(**rating))


def set_side(session: CaseSession, artery: Artery, side: Side | None) -> None:
    """None leaves the side to the geometry again."""
    session.change(notes=session.edits.notes.with_artery(artery, side=side))


def nudge(
    session: CaseSession, artery: Artery, index: int, contrast: str, move_mm: ArrayLike | None
) -> None:
    """Move one contrast's picture by (row, column) mm on a slice; None undoes all such moves."""
    prepared = next((each for each in session.prepared if each.artery.name == artery.name), None)
    if contrast == session.exam.reference:
        raise PlaqueError(f"{contrast} is the reference, which stays put. Choose another contrast.")
    if prepared is None or index not in prepared.artery.slices:
        raise PlaqueError("Prepare or segment first, then nudge a slice that shows the artery.")
    name = next((each for each in prepared.images if session.exam.find(each) == contrast), None)
    if name is None:
        raise PlaqueError(f"The model does not use {contrast}, so it is not aligned.")
    if index in session.edits.reviewed_slices(artery):
        raise PlaqueError(_LOCKED)
    shifts: dict[str, Any] = dict(session.edits.notes.on_slice(artery, index).shifts)
    if move_mm is None:
        shifts.pop(name, None)
    else:
        axes = session.exam.grid.directions[:, 1:]
        found = axes @ prepared.alignments[name].shifts_mm[index - prepared.region[0].start]
        # Reading the image from further left moves its picture to the right.
        shifts[name] = (shifts.get(name, found) - axes @ np.asarray(move_mm)).round(4).tolist()
    session.change(notes=session.edits.notes.with_slice(artery, index, shifts=shifts))


def _wall_voxels(artery: Artery, index: int) -> Voxels:
    within = np.nonzero(artery.wall & artery.on_slices([index])[:, None, None])
    if not within[0].size:
        raise PlaqueError(f"Slice {index} shows no wall of {artery.title}.")
    return tuple(axis + part.start for axis, part in zip(within, artery.window, strict=True))


def _writable(labels: LabelArray | None, session: CaseSession) -> LabelArray:
    return np.zeros(session.exam.grid.shape, dtype=np.uint8) if labels is None else labels.copy()


def _among(voxels: Voxels, chosen: Mask) -> Voxels:
    return tuple(axis[chosen] for axis in voxels)


def _locked(session: CaseSession, voxels: Voxels) -> Mask:
    locked = np.zeros(len(voxels[0]), dtype=bool)
    reviewed = {artery.name: session.edits.reviewed_slices(artery) for artery in session.arteries}
    for artery, index, chosen in _by_artery_and_slice(session, voxels):
        locked[chosen] = index in reviewed[artery.name]
    return locked


def _by_artery_and_slice(
    session: CaseSession, voxels: Voxels
) -> Iterator[tuple[Artery, int, Array]]:
    """Groups of the voxels that lie on or beside an artery, each given to the nearest."""
    pixel = session.exam.grid.spacing[1:]
    for index in np.unique(voxels[0]).tolist():
        chosen = np.flatnonzero(voxels[0] == index)
        points = np.column_stack(voxels[1:])[chosen]
        present = [artery for artery in session.arteries if index in artery.slices]
        gaps = np.array([np.hypot(*((points - a.center(index)) * pixel).T) for a in present])
        for number, artery in enumerate(present):
            if (mine := artery.is_near(points) & (gaps.argmin(axis=0) == number)).any():
                yield artery, index, chosen[mine]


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
    center = branch.wall.section.geometry.to_pixels(branch.wall.center[None])[0]
    point = artery.grid.map_indices_to_patient([branch.index, *center])
    note_artery(session, artery, internal=point.tolist())


def mark_muscle(session: CaseSession, artery: Artery, voxel: ArrayLike) -> None:
    at = np.round(np.asarray(voxel)).astype(int)
    if (at < 0).any() or (at >= artery.grid.shape).any() or session.mask[tuple(at)]:
        raise PlaqueError("Click in the muscle beside the artery, outside the vessel.")
    note_artery(session, artery, muscle=artery.grid.map_indices_to_patient(at).tolist())

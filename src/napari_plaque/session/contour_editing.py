"""Contours to drag, and what a dragged, drawn or deleted one means for the labels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely
from scipy import ndimage

from napari_plaque.core.arrays import Floats, LabelArray, Mask
from napari_plaque.core.polygons import fill_ring
from napari_plaque.core.tissues import ARTIFACT, LUMEN, WALL
from napari_plaque.core.windows import window_start
from napari_plaque.session.case_session import CaseSession
from napari_plaque.session.editing import paint_tissue, paint_vessel
from napari_plaque.vessel.outlines import Ring, label_rings, smooth_rings

# Few enough vertices to drag, and still within this many pixels of the true border.
SIMPLIFY_PIXELS = 0.2
# A new lumen or wall contour replaces the old one if it covers this share of it.
REDRAWN_SHARE = 0.3
_EIGHT = np.ones((3, 3), dtype=bool)


@dataclass(frozen=True, eq=False)
class Handle:
    """A contour as shown, in (row, column) of the upright grid, and the border it stands for."""

    label: int
    points: Floats
    ring: Ring


@dataclass(frozen=True, eq=False)
class Redrawn:
    """No `old` means that the contour was drawn, no `points` that it was deleted."""

    label: int
    old: Handle | None
    points: Floats | None


def tissue_handles(session: CaseSession, labels: LabelArray, index: int) -> list[Handle]:
    """Fibrous tissue is whatever the others leave, so it has no contour of its own."""
    remainder = session.exam.settings.remainder
    handles = []
    for artery in session.arteries:
        if index in artery.slices:
            box, start = (index, *artery.window[1:]), window_start(artery.window)
            own = labels[box] * artery.wall[index - start[0]]
            run = session.segmentation
            sharpness = run.sharpness[box] if run else np.ones(own.shape)
            rings = label_rings(own, sharpness)
            handles += [_handle(label, ring, start) for label, ring in rings if label != remainder]
    return handles


def vessel_handles(session: CaseSession, index: int) -> list[Handle]:
    handles = []
    for artery in session.arteries:
        if index in artery.slices:
            start = window_start(artery.window)
            labels = artery.labels[index - start[0]]
            for part, mask in ((WALL, _walled(labels)), (LUMEN, labels == LUMEN)):
                handles += [_handle(part, ring, start) for ring in smooth_rings(mask)]
    return handles


def redraw_tissue(session: CaseSession, index: int, changes: Sequence[Redrawn]) -> None:
    labels = session.labels()[index]
    said = np.zeros_like(labels)
    for change in changes:
        gained, lost, kept = _moved_pixels(change, labels.shape)
        lost &= labels == change.label
        if lost.any():
            said[lost] = _surrounding_tissue(session, labels, change.label)[lost]
        # The part that was not moved is approved with the rest, so that no refit shifts it.
        said[gained | (kept & (labels == change.label))] = change.label
    rows, columns = np.nonzero(said)
    if rows.size:
        paint_tissue(session, (np.full_like(rows, index), rows, columns), said[rows, columns])


def redraw_vessel(session: CaseSession, index: int, changes: Sequence[Redrawn]) -> None:
    before = session.mask[index]
    labels = before.copy()
    for change in changes:
        gained, lost, _ = _moved_pixels(change, labels.shape)
        if change.old is None:
            lost = _replaced(labels == LUMEN if change.label == LUMEN else _walled(labels), gained)
        if change.label == LUMEN:
            lost &= labels == LUMEN
            labels[lost] = (WALL * _walled(labels))[lost]
            labels[gained] = LUMEN
        else:
            labels[lost & (labels == WALL)] = 0
            labels[gained & (labels == 0)] = WALL
    rows, columns = np.nonzero(labels != before)
    if rows.size:
        paint_vessel(session, (np.full_like(rows, index), rows, columns), labels[rows, columns])


def _handle(label: int, ring: Ring, window_origin: Floats) -> Handle:
    placed = ring._replace(points=ring.points + window_origin[1:])
    simple = shapely.Polygon(placed.points).simplify(SIMPLIFY_PIXELS)
    return Handle(label, shapely.get_coordinates(simple)[:-1], placed)


def _moved_pixels(change: Redrawn, shape: tuple[int, ...]) -> tuple[Mask, Mask, Mask]:
    """What the label gains, loses and keeps."""
    nothing = np.zeros(shape, dtype=bool)
    new = nothing if change.points is None else fill_ring(change.points, shape)
    if change.old is None:
        return new, nothing, nothing
    old = fill_ring(change.old.ring.points, shape)
    if change.points is not None:
        # Away from the drag, the simplified line must not nibble at the true border.
        moved = ndimage.binary_dilation(fill_ring(change.old.points, shape) ^ new, _EIGHT)
        new = np.where(moved, new, old)
    if change.old.ring.is_hole:
        return old & ~new, new & ~old, nothing
    return new & ~old, old & ~new, new & old


def _surrounding_tissue(session: CaseSession, labels: LabelArray, label: int) -> LabelArray:
    settings = session.exam.settings
    others = (labels > 0) & (labels != label) & (labels != ARTIFACT)
    if settings.remainder is not None or not others.any():
        filler = settings.remainder or next(each for each in settings.tissues if each != label)
        return np.full_like(labels, filler)
    nearest = ndimage.distance_transform_edt(~others, return_distances=False, return_indices=True)
    return np.asarray(labels[tuple(nearest)])


def _walled(labels: LabelArray) -> Mask:
    """The pieces that have a wall, with their lumens."""
    pieces, _ = ndimage.label(labels, _EIGHT)
    return np.isin(pieces, np.unique(pieces[labels == WALL]))


def _replaced(mask: Mask, drawn: Mask) -> Mask:
    pieces, count = ndimage.label(mask, _EIGHT)
    covered = np.bincount(pieces[drawn], minlength=count + 1) / np.bincount(pieces.ravel()).clip(1)
    return np.asarray(mask & (covered[pieces] >= REDRAWN_SHARE) & ~drawn)

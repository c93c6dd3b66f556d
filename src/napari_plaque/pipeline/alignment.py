"""Where each contrast shows one artery."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from napari_plaque.core.arrays import Floats, LabelArray, Mask, Window
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.grid import Grid, map_points
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.core.resample import resample
from napari_plaque.core.settings import AlignMethod
from napari_plaque.core.volume import Volume
from napari_plaque.core.windows import bounding_window, grow
from napari_plaque.pipeline.edits import ArteryNotes
from napari_plaque.register.shift import FOCUS_MM, MAX_SHIFT_MM, EdgeMatcher, OrientationMatcher

# A rotation shows only over a wider view than a shift needs.
RIGID_REACH_MM = 20.0


@dataclass(frozen=True, eq=False)
class Alignment:
    """How one image has moved against the slices of `grid`: rigidly, then by a shift per slice.

    `shifts_mm` are (row, column): where the anatomy lies in the image.
    """

    image: Volume
    grid: Grid
    shifts_mm: Floats
    doubtful: Mask
    reference_to_image: Floats

    def sample(self, progress: Progress = SILENT) -> Floats:
        """The aligned image on `grid`, resampled once from its own voxels."""
        moved = self.image.grid.moved(np.linalg.inv(self.reference_to_image))
        return resample(Volume(self.image.data, moved), self.grid, self.shifts_mm, progress)

    def displacements(self, points: Floats) -> Floats:
        """For a patient point on each slice, the patient vector to its anatomy in the image."""
        shifted = points + self.shifts_mm @ self.grid.directions[:, 1:].T
        return map_points(self.reference_to_image, shifted) - points

    def with_shift(self, index: int, vector: Iterable[float]) -> "Alignment":
        """The reader's own shift, a patient vector, on one slice of `grid`."""
        shifts, doubtful = self.shifts_mm.copy(), self.doubtful.copy()
        shifts[index], doubtful[index] = np.array(vector) @ self.grid.directions[:, 1:], False
        return replace(self, shifts_mm=shifts, doubtful=doubtful)


def align(
    reference: Volume,
    images: Iterable[Volume],
    grid: Grid,
    vessel: LabelArray | None,
    method: AlignMethod,
    progress: Progress = SILENT,
) -> list[Alignment]:
    """Align images on an upright `grid`, around `vessel` if given. The reference stays put."""
    slices = grid.shape[0]
    still = [
        Alignment(image, grid, np.zeros((slices, 2)), np.zeros(slices, dtype=bool), np.eye(4))
        for image in images
    ]
    if method == "none" or all(each.image is reference for each in still):
        return still
    near = _near(vessel, grid, RIGID_REACH_MM if method == "rigid" else FOCUS_MM + MAX_SHIFT_MM)
    focus = grid.crop(near)
    fixed = resample(reference, focus)
    labels = None if vessel is None else vessel[near]
    matcher: EdgeMatcher | OrientationMatcher | None = None
    if method == "shift":
        matcher = OrientationMatcher(fixed, grid.spacing, labels)
    elif method == "edges":
        if labels is None:
            raise PlaqueError("Aligning by edges needs a vessel mask. Choose one, or use shift.")
        matcher = EdgeMatcher(grid.spacing, labels)

    def find(start: Alignment, part: Progress) -> Alignment:
        if start.image is reference:
            return start
        if matcher:
            shifts = matcher.find(resample(start.image, focus), part)
            return replace(start, shifts_mm=shifts.mm, doubtful=shifts.doubtful)
        from napari_plaque.register.rigid import find_rigid_motion

        fit = find_rigid_motion(Volume(fixed, focus), start.image, part)
        doubtful = np.full(slices, fit.doubtful)
        return replace(start, reference_to_image=fit.fixed_to_moving, doubtful=doubtful)

    return [find(start, part) for start, part in progress.each(still)]


def with_nudges(
    alignments: Mapping[str, Alignment], notes: ArteryNotes, window: Window
) -> dict[str, Alignment]:
    """The reader's own shifts replace the found ones. The alignments fill `window`."""
    nudged = dict(alignments)
    for index in notes.slices.keys() & range(window[0].start, window[0].stop):
        for name in nudged.keys() & (shifts := notes.slices[index].shifts).keys():
            nudged[name] = nudged[name].with_shift(index - window[0].start, shifts[name])
    return nudged


def _near(vessel: LabelArray | None, grid: Grid, reach_mm: float) -> Window:
    """All slices of the grid, cut to the artery's surroundings."""
    if vessel is None or (box := bounding_window(vessel)) is None:
        return grid.window
    _, rows, columns = grow(box, reach_mm / grid.spacing, grid.shape)
    return grid.window[0], rows, columns

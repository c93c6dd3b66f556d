"""Rigid 3D motion of the patient between two scans of any contrast."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import fft, ndimage
from scipy.spatial.transform import Rotation

from napari_plaque.core.arrays import Array, Floats
from napari_plaque.core.grid import Grid
from napari_plaque.core.least_squares import Linearization, gauss_newton
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.core.resample import resample
from napari_plaque.core.volume import Volume
from napari_plaque.register.patches import PATCH_WIDTH, Agreement, Patches, choose_patches, compare
from napari_plaque.register.pyramid import LEVELS, SEARCH_MM, build_pyramid, shared_part

PLAUSIBLE_MM = 15.0
PLAUSIBLE_DEGREES = 15.0
MIN_OVERLAP = 0.3
# A stack of this many slices or fewer cannot show motion out of its plane.
THIN_SLICES = 3

# Pixels across the fixed image at the coarsest level; each further level has twice as many.
_COARSE_PIXELS = 32
_PATCHES = (200, 400, 2000)
_STARTS = 4
_MIN_PATCHES = 20
# The share of the score that a motion of 1 mm must gain. It holds what the images leave open,
# such as sliding along a straight artery.
_HOLD_PER_MM2 = 0.001
# A true fit scores this many times as high as patches paired at random.
_CLEAR_OF_CHANCE = 1.8
_ALL = np.arange(6)
_IN_PLANE = np.array([1, 2, 3])


@dataclass(frozen=True, eq=False)
class RigidFit:
    """`fixed_to_moving` takes a point of the fixed scan to the same anatomy in the moving one.

    It is 4 × 4, in patient mm (LPS): `moving.grid.moved(inv(fixed_to_moving))` is aligned.
    """

    fixed_to_moving: Floats
    doubtful: bool


@dataclass(frozen=True)
class _Trial:
    motion: Floats
    agreement: Agreement
    merit: float


def find_rigid_motion(fixed: Volume, moving: Volume, progress: Progress = SILENT) -> RigidFit:
    """The motion between two scans, beyond what their headers say.

    The fit is doubtful if the scans overlap poorly, agree little better than chance or need an
    implausibly large motion. With nothing to compare, it is the identity.
    """
    fixed_box, moving_box = (
        shared_part(fixed.grid, moving.grid),
        shared_part(moving.grid, fixed.grid),
    )
    if fixed_box is None or moving_box is None:
        return RigidFit(np.eye(4), doubtful=True)
    # Patches come from the thinner or much smaller scan, so that the other surrounds them.
    thinner = moving_box.shape[0] <= THIN_SLICES < fixed_box.shape[0]
    if thinner or _cubic_mm(moving_box) < _cubic_mm(fixed_box) / 2:
        fit = _fit(moving, moving_box, fixed, fixed_box, progress)
        return replace(fit, fixed_to_moving=np.linalg.inv(fit.fixed_to_moving))
    return _fit(fixed, fixed_box, moving, moving_box, progress)


def _fit(
    fixed: Volume, fixed_box: Grid, moving: Volume, moving_box: Grid, progress: Progress
) -> RigidFit:
    frame_to_patient = _frame(fixed_box)
    to_frame = np.linalg.inv(frame_to_patient)
    extent = fixed_box.spacing * fixed_box.shape
    coarsest = float(np.sqrt(extent[1] * extent[2])) / _COARSE_PIXELS
    fixed_levels = build_pyramid(fixed, fixed_box, moving_box, coarsest, progress.part(0, 0.3))
    moving_levels = build_pyramid(moving, moving_box, fixed_box, coarsest, progress.part(0.3, 0.6))
    free = _IN_PLANE if moving_box.shape[0] <= THIN_SLICES else _ALL
    # Millimeters that one unit of each parameter moves a typical point.
    reach = np.repeat([1, np.linalg.norm(extent) / 4], 3)

    motions: list[Floats] = []
    for level, part in progress.part(0.6, 1).each(range(LEVELS)):
        ours, theirs = (
            Volume(image.data, image.grid.moved(to_frame))
            for image in (fixed_levels[level], moving_levels[level])
        )
        patches = choose_patches(ours, _PATCHES[level])
        if min(ours.grid.shape[1:]) < PATCH_WIDTH or patches.values.shape[1] < _MIN_PATCHES:
            return RigidFit(np.eye(4), doubtful=True)
        motions = motions or _likely_shifts(ours, theirs, in_plane=free is _IN_PLANE)
        pixel = coarsest / 2**level
        trials = [
            _optimize(patches, theirs, motion, free, reach, pixel, step)
            for motion, step in part.each(motions)
        ]
        trials.sort(key=lambda trial: -trial.merit)
        if trials[0].merit == -np.inf:
            return RigidFit(np.eye(4), doubtful=True)
        motions = [trial.motion for trial in trials[: LEVELS - 1 - level]]

    best = trials[0]
    scores, parameters = best.agreement.scores, _parameters(best.motion)
    doubtful = (
        len(scores) < MIN_OVERLAP * patches.values.shape[1]
        or scores.mean() < _CLEAR_OF_CHANCE * best.agreement.chance
        or np.linalg.norm(parameters[:3]) > PLAUSIBLE_MM
        or np.linalg.norm(parameters[3:]) > np.radians(PLAUSIBLE_DEGREES)
    )
    progress.report(1)
    return RigidFit(frame_to_patient @ best.motion @ to_frame, bool(doubtful))


def _cubic_mm(grid: Grid) -> float:
    return float(np.prod(grid.spacing * grid.shape))


def _frame(grid: Grid) -> Floats:
    """From millimeters about the grid's middle, the first axis across its slices, to patient."""
    frame = np.eye(4)
    frame[:3, :3] = np.linalg.qr(grid.directions[:, ::-1])[0][:, ::-1]
    frame[:3, 3] = grid.map_indices_to_patient(grid.corners.mean(0))
    return frame


def _likely_shifts(fixed: Volume, moving: Volume, in_plane: bool) -> list[Floats]:
    """No motion, and the shifts at which the directions of edges agree best."""
    grid = fixed.grid
    margin = np.ceil(SEARCH_MM / grid.spacing - 0.01).astype(int) * (not in_plane, 1, 1)
    slices, rows, columns = map(slice, (-margin).tolist(), (margin + grid.shape).tolist())
    around = resample(moving, grid.crop((slices, rows, columns)))
    size = [fft.next_fast_len(length) for length in around.shape]
    ours, theirs = (fft.fftn(_edge_directions(data), size) for data in (fixed.data, around))
    match = fft.ifftn(theirs * ours.conj()).real[tuple(map(slice, 2 * margin + 1))]
    peaks = np.argwhere((match == ndimage.maximum_filter(match, 3)) & (match > 0))
    best = peaks[np.argsort(-match[tuple(peaks.T)], kind="stable")[:_STARTS]]
    shifts = np.vstack([np.zeros(3), (best - margin) @ grid.affine[:3, :3].T])
    return [_motion(np.r_[shift, 0, 0, 0]) for shift in shifts]


def _edge_directions(data: Floats) -> Array:
    """Twice the in-plane gradient's angle, so that an inverted contrast gives the same."""
    down, right = np.gradient(data, axis=(1, 2))
    doubled = np.nan_to_num((right + 1j * down) ** 2)
    strength = np.abs(doubled)
    return np.asarray(doubled / (strength + (np.median(strength) or strength.mean() or 1)))


def _optimize(
    patches: Patches,
    image: Volume,
    motion: Floats,
    free: Array,
    reach: Floats,
    pixel: float,
    progress: Progress,
) -> _Trial:
    """Gauss-Newton steps to the nearest best score."""
    seen: list[tuple[Agreement, Floats, Floats]] = []

    def linearize(now: Floats, _: int) -> Linearization | None:
        found, parameters = compare(patches, image, now), _parameters(now)
        hold = found.scores.sum() / max(1, len(found.scores)) * _HOLD_PER_MM2 * reach**2
        seen.append((found, hold, parameters))
        if len(found.scores) < _MIN_PATCHES:
            return None
        prior = -2 * (hold * parameters)[free], np.diag(2 * hold[free] + 1e-9)
        return Linearization(found.slope[free], found.curvature[np.ix_(free, free)], *prior, pixel)

    motion = gauss_newton(
        motion,
        linearize,
        lambda now, step: now @ _motion(step @ np.eye(6)[free]),
        15,
        length=lambda step: float(np.linalg.norm(step * reach[free])),
        tolerance=0.02 * pixel,
        progress=progress,
    )
    agreement, hold, parameters = seen[-1]
    if len(agreement.scores) < _MIN_PATCHES:
        return _Trial(motion, agreement, -np.inf)
    score = agreement.scores.mean()
    # Few patches can agree by luck.
    evidence = (score - agreement.chance) * np.sqrt(len(agreement.scores) / patches.values.shape[1])
    return _Trial(motion, agreement, float(evidence - hold @ parameters**2))


def _motion(parameters: Floats) -> Floats:
    motion = np.eye(4)
    motion[:3, :3] = Rotation.from_rotvec(parameters[3:]).as_matrix()
    motion[:3, 3] = parameters[:3]
    return motion


def _parameters(motion: Floats) -> Floats:
    return np.concatenate([motion[:3, 3], Rotation.from_matrix(motion[:3, :3]).as_rotvec()])

"""Micro-CT: its reduction, its gray scale, and its pose in the MRI."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from napari_plaque.core.arrays import Array, Floats
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.grid import Grid, map_points
from napari_plaque.core.least_squares import Linearization, gauss_newton, normal_equations
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.core.volume import Volume
from napari_plaque.core.windows import window_between
from napari_plaque.histology.initial_pose import DISTINCT_MM
from napari_plaque.histology.mri_fields import (
    INNER,
    OUTER,
    TEXTURE,
    MriFields,
    sample_fields,
    tube_frame,
)
from napari_plaque.register.engine import Pairs, fit_landmarks

# On the standard scale, where air is 0 and soft tissue 1.
CALCIUM = 2.5
FINEST_MM = 0.06
MOST_VOXELS = 24_000_000
_SURFACE_MM = 0.12
# Calcium's usual texture in the MRI, its say in a pose's cost, and its weight beside the surface.
_DARK, _DARK_SAY, _DARK_PULL = -2.0, 0.3, 0.005


@dataclass(frozen=True, eq=False)
class MicroCTPose:
    """`to_mri` is rigid, in mm, and may mirror. `doubt` is empty if the pose can be trusted."""

    to_mri: Floats
    surface_distance_mm: float
    doubt: str


def reduce_scan(planes: Iterable[Array], grid: Grid, progress: Progress = SILENT) -> Volume:
    """Block means. One slice is read at a time, so any size fits in memory."""
    pixel = max(FINEST_MM, float(np.prod(grid.spacing * grid.shape) / MOST_VOXELS) ** (1 / 3))
    factors = np.clip(np.ceil(pixel / grid.spacing - 0.1), 1, grid.shape).astype(int)
    deep, high, wide = factors.tolist()
    slices, rows, columns = (grid.shape // factors).tolist()
    total = np.zeros((slices, rows, columns), np.float32)
    for index, plane in enumerate(planes):
        progress.report(index / grid.shape[0])
        if index < slices * deep:
            bands = plane[: rows * high, : columns * wide].reshape(rows, high, -1)
            bands = bands.sum(axis=1, dtype=np.float32)
            total[index // deep] += bands.reshape(rows, columns, wide).sum(axis=2)
    total /= factors.prod()
    whole = grid.crop(window_between((0, 0, 0), total.shape * factors))
    return Volume(total, whole.resized(total.shape))


def standardize(scan: Volume) -> Volume:
    """Air becomes 0 and soft tissue 1, whatever the scanner's gray values."""
    from skimage.filters import threshold_otsu

    step = max(1, round((scan.data.size / 2e6) ** (1 / 3)))
    few = ndimage.uniform_filter(np.nan_to_num(scan.data[::step, ::step, ::step]), 2).ravel()
    # The corners outside the reconstructed circle hold one value.
    if 0.05 < np.mean(few == few.min()) < 0.4:
        few = few[few > few.min()]
    # Calcium is rare and very bright, and would draw the threshold to itself.
    level = threshold_otsu(few.clip(max=np.percentile(few, 97)))
    dark, bright = few[few <= level], few[few > level]
    if not bright.size or np.median(bright) - np.median(dark) < 4 * np.median(
        np.abs(dark - np.median(dark))
    ):
        raise PlaqueError(
            "soft tissue does not stand out from its surroundings, so there is no scale for "
            "calcium. Move the scan out of the case, and outline calcium on the sections."
        )
    air, soft = float(np.median(dark)), float(np.median(bright))
    return Volume((np.nan_to_num(scan.data, nan=air) - air) / (soft - air), scan.grid)


def find_pose(
    anatomy: MriFields, scan: Volume, landmarks: Pairs, progress: Progress = SILENT
) -> MicroCTPose:
    """Lay the standardized scan's tissue surface on the wall. `landmarks` lead from scan to MRI."""
    steps = np.maximum(np.rint(0.15 / scan.grid.spacing), 1).astype(int)
    small = ndimage.gaussian_filter(
        scan.data[:: steps[0], :: steps[1], :: steps[2]].clip(0, 1), 0.7
    )
    slices, rows, columns = small.shape
    grid = Grid((slices, rows, columns), scan.grid.affine @ np.diag([*steps, 1]))
    middle = grid.map_indices_to_patient(
        ndimage.center_of_mass(ndimage.binary_opening(small > 0.5))
    )
    border = np.argwhere(np.abs(small - 0.5) < 0.12)
    if len(border) < 100 or not np.isfinite(middle).all():
        raise PlaqueError("no specimen can be seen in it. Check that it is the reconstructed scan.")
    surface = grid.map_indices_to_patient(np.random.default_rng(0).permutation(border)[:3000])
    dense = np.argwhere(scan.data > CALCIUM)
    calcium = scan.grid.map_indices_to_patient(np.random.default_rng(0).permutation(dense)[:600])
    # A pile of slices does not say which way up it is, so it may be the specimen's mirror image.
    hands = (1,) if scan.grid.anatomical else (1, -1)
    if len(landmarks) >= 3:
        fits = (fit_landmarks(landmarks, "rigid", mirror=hand < 0) for hand in hands)
        poses = np.array([fit.fixed_to_moving.matrix for fit in fits])
    else:
        own = tube_frame((small[..., None] - 0.5) * 0.3, grid, middle)
        poses = np.vstack([_every_pose(anatomy, own * [hand, 1, 1, 1]) for hand in hands])
    for (keep, points, unit), part in progress.each(
        ((400, 120, 0.8), (30, 500, 0.3), (8, 3000, _SURFACE_MM))
    ):
        poses, costs = _refine(
            anatomy, poses[:keep], surface[:points], calcium[: points // 5], unit, part
        )
        distinct = _distinct(poses, surface[:50])
        poses, costs = poses[distinct], costs[distinct]
    places = map_points(poses[0], surface)
    covered = anatomy.covers(places)
    gap = float(np.median(np.abs(_to_wall(anatomy, places[covered])[0]))) if covered.any() else 9.9
    doubt = ""
    if gap > max(0.15, 0.6 * anatomy.grid.spacing.min()):
        doubt = "the micro-CT's surface does not fit the wall"
    elif (costs[1:] < 1.15 * costs[0]).any():
        doubt = "the micro-CT fits in more than one way"
    return MicroCTPose(poses[0], gap, doubt)


def _every_pose(anatomy: MriFields, own_frame: Floats) -> Floats:
    heights = map_points(np.linalg.inv(anatomy.frame), anatomy.inside)[:, 2]
    poses = []
    for height, flip, turn in product(
        np.percentile(heights, (10, 30, 50, 70, 90)), (0, 180), range(0, 360, 20)
    ):
        between = np.eye(4)
        between[:3, :3] = Rotation.from_euler("xz", (flip, turn), degrees=True).as_matrix()
        between[2, 3] = height
        poses.append(anatomy.frame @ between @ np.linalg.inv(own_frame))
    return np.array(poses)


def _distinct(poses: Floats, points: Floats) -> list[int]:
    """Copies of the best pose must not crowd out its rivals."""
    places, kept = _moved(poses, points), [0]
    for index, own in enumerate(places):
        if np.linalg.norm(places[kept] - own, axis=2).mean(axis=1).min() > DISTINCT_MM:
            kept.append(index)
    return kept


def _moved(poses: Floats, points: Floats) -> Floats:
    return np.asarray(points @ poses[:, :3, :3].mT + poses[:, None, :3, 3])


def _to_wall(anatomy: MriFields, points: Floats) -> tuple[Floats, Floats]:
    values, gradients = sample_fields(anatomy.fields[..., :2], anatomy.grid, points)
    outer = values[..., OUTER] > -values[..., INNER]
    gradient = np.where(outer, gradients[..., OUTER], -gradients[..., INNER])
    return np.maximum(values[..., OUTER], -values[..., INNER]), np.moveaxis(gradient, 0, -1)


def _refine(
    anatomy: MriFields,
    poses: Floats,
    surface: Floats,
    calcium: Floats,
    unit_mm: float,
    progress: Progress,
) -> tuple[Floats, Floats]:
    """Gauss-Newton on all poses at once; they come back best first, with their costs.

    Calcium is dark in the MRI, which decides where a symmetric surface cannot.
    """
    center, costs = anatomy.frame[:3, 3], np.zeros(len(poses))

    def linearize(poses: Floats, _: int) -> Linearization:
        places = _moved(poses, surface)
        misses, gradients = _to_wall(anatomy, places)
        covered, excess = anatomy.covers(places), 1 + (misses / unit_mm) ** 2
        # A pose must not win by sliding most of the specimen out of the MRI.
        costs[:] = ((np.log(excess) * covered).sum(axis=1) + 0.03 * len(surface)) / (
            covered.sum(axis=1) + 1
        )
        weights = covered / excess
        if len(calcium):
            spots = _moved(poses, calcium)
            shades, slopes = (
                each[..., TEXTURE].mean(axis=-1)
                for each in sample_fields(anatomy.fields, anatomy.grid, spots)
            )
            costs[:] *= np.exp(_DARK_SAY * shades.mean(axis=1).clip(_DARK, 0))
            places = np.hstack([places, spots])
            misses = np.hstack([misses, (shades - _DARK).clip(0)])
            gradients = np.hstack([gradients, np.moveaxis(slopes, 0, -1)])
            weights = np.hstack([weights, np.full(shades.shape, _DARK_PULL)])
        jacobian = np.concatenate([gradients, np.cross(places - center, gradients)], axis=-1)
        slope, curvature = normal_equations(jacobian, misses, weights)
        return Linearization(slope, curvature + 0.3 * np.eye(6))

    def move(poses: Floats, step: Floats) -> Floats:
        change = np.tile(np.eye(4), (len(poses), 1, 1))
        change[:, :3, :3] = Rotation.from_rotvec(step[:, 3:]).as_matrix()
        change[:, :3, 3] = center + step[:, :3] - change[:, :3, :3] @ center
        return change @ poses

    poses = gauss_newton(poses, linearize, move, 12, boost=1.4, adapts=False, progress=progress)
    order = np.argsort(costs, kind="stable")
    return poses[order], costs[order]

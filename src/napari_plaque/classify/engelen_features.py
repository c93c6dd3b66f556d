"""van Engelen's features: ten for each contrast, and two distances. Four contrasts give 42."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from napari_plaque.classify.surroundings import Slab
from napari_plaque.classify.wall import Wall
from napari_plaque.core.arrays import Array, Floats
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.filters import MaskedFilter
from napari_plaque.core.tissues import WALL
from napari_plaque.vessel.morphology import measure_morphology

SCALES_MM = (0.1, 0.2, 0.3)
FILTERS = ("smoothed", "gradient", "laplacian")
GROUPS = ("original", *FILTERS, "distances")
_REACH_IN_SIGMAS = 4
_LEAST_WEIGHT = 1e-6


class Feature(NamedTuple):
    name: str
    group: str
    contrast: str | None = None


def list_features(contrasts: Sequence[str]) -> list[Feature]:
    """In the order of the columns of `slab_features`.

    >>> [feature.name for feature in list_features(["T2"])][:5]
    ['T2', 'T2 smoothed 0.1 mm', 'T2 gradient 0.1 mm', 'T2 laplacian 0.1 mm', 'T2 smoothed 0.2 mm']
    """
    return [
        *(Feature(name, "original", name) for name in contrasts),
        *(
            Feature(f"{name} {group} {scale} mm", group, name)
            for name in contrasts
            for scale in SCALES_MM
            for group in FILTERS
        ),
        Feature("distance to lumen", "distances"),
        Feature("distance to outer wall", "distances"),
    ]


def group_columns(contrasts: Sequence[str], groups: Iterable[str]) -> Array:
    """The columns that hold these groups of features."""
    wanted = {group.strip().lower() for group in groups}
    if not wanted or not wanted <= set(GROUPS):
        strange = min(wanted - set(GROUPS), default="")
        raise PlaqueError(f'"{strange}" is no group of features. Choose from {", ".join(GROUPS)}.')
    return np.flatnonzero([feature.group in wanted for feature in list_features(contrasts)])


def slab_features(wall: Wall, slab: Slab) -> Floats:
    """One row per wall voxel. A feature is missing where its contrast is."""
    vessel = wall.vessel[slab.slices]
    # A rim of one voxel gives every wall voxel its six neighbors.
    centers = np.flatnonzero(np.pad(vessel == WALL, 1))
    table = np.empty((_count(wall), len(centers)), dtype=np.float32)
    originals = table[: len(wall.images)]
    filtered = table[len(originals) : -2].reshape(len(originals), len(SCALES_MM), len(FILTERS), -1)
    for image, own, rows in zip(wall.images, originals, filtered, strict=True):
        own[:] = image[slab.slices][vessel == WALL]
        if not (gaps := np.isnan(own)).all():
            for index, smooth in enumerate(_smooth_known(image, slab.slices, wall.spacing)):
                rows[index] = _with_derivatives(smooth, centers, wall.spacing)
        rows[:, :, gaps] = np.nan
    _, table[-2], table[-1] = measure_morphology(vessel, wall.spacing)
    return table.T


def _count(wall: Wall) -> int:
    return len(wall.images) * (1 + len(SCALES_MM) * len(FILTERS)) + 2


def _with_derivatives(smooth: Floats, centers: Array, spacing: Floats) -> tuple[Floats, ...]:
    """Central differences, which hold even where the voxels are coarser than the Gaussian."""
    flat = smooth.ravel()
    steps = np.array([smooth[0].size, smooth.shape[2], 1])
    start = steps[0]
    places = centers - start
    middle = flat[start:].take(places)
    slope, bend = np.zeros_like(middle), np.zeros_like(middle)
    for step, mm in zip(steps, spacing.tolist(), strict=True):
        ahead, behind = (flat[start + way :].take(places) - middle for way in (step, -step))
        for rise in (ahead, behind):
            rise[np.isnan(rise)] = 0
        slope += np.square((ahead - behind) / (2 * mm))
        bend += (ahead + behind) / mm**2
    return middle, np.sqrt(slope), bend


def _smooth_known(image: Floats, slices: slice, spacing: Floats) -> Floats:
    """These slices and a rim of one voxel, at each scale. Missing voxels carry no weight."""
    kernels = [[kernel(scale / mm) for mm in spacing.tolist()] for scale in SCALES_MM]
    wanted = np.arange(slices.start - 1, slices.stop + 1)
    reach = len(kernels[-1][0]) // 2
    first = max(wanted[0] - reach, 0)
    near = image[first : wanted[-1] + reach + 1]
    mixes = np.zeros((len(kernels), len(wanted), len(near)), dtype=np.float32)
    for mix, (across, _, _) in zip(mixes, kernels, strict=True):
        sources = wanted[:, None] - first + np.arange(len(across)) - len(across) // 2
        np.add.at(mix, (wanted[:, None] - wanted[0], sources.clip(0, len(near) - 1)), across)

    def smooth(stack: Floats) -> Floats:
        out = np.pad(np.tensordot(mixes, stack, 1), [(0, 0), (0, 0), (1, 1), (1, 1)], mode="edge")
        for planes, (_, rows, columns) in zip(out, kernels, strict=True):
            for plane in planes:
                cv2.sepFilter2D(plane, -1, columns, rows, plane, borderType=cv2.BORDER_REPLICATE)
        return out

    if (known := np.isfinite(near)).all():
        return smooth(near)
    return MaskedFilter(smooth, known)(near, _LEAST_WEIGHT)


def kernel(sigma: float) -> Floats:
    reach = round(_REACH_IN_SIGMAS * sigma)
    weights = np.exp(-0.5 * np.square(np.arange(-reach, reach + 1) / sigma))
    return np.asarray(weights / weights.sum(), dtype=np.float32)

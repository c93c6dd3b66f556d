"""van Engelen's features: ten for each contrast, and two distances. Four contrasts give 42."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from napari_plaque.classify.wall import Wall
from napari_plaque.core.arrays import Array, Floats
from napari_plaque.core.errors import PlaqueError

SCALES_MM = (0.1, 0.2, 0.3)
FILTERS = ("smoothed", "gradient", "laplacian")
GROUPS = ("original", *FILTERS, "distances")
_REACH_IN_SIGMAS = 4


class Feature(NamedTuple):
    name: str
    group: str
    contrast: str | None = None


def list_features(contrasts: Sequence[str]) -> list[Feature]:
    """In the order of the columns of `compute_features`.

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


def compute_features(wall: Wall) -> Floats:
    count = len(wall.images) * (1 + len(SCALES_MM) * len(FILTERS)) + 2
    table = np.empty((count, np.count_nonzero(wall.mask)), dtype=np.float32)
    for row, values in zip(table, feature_columns(wall), strict=True):
        row[:] = values
    return table.T


def feature_columns(wall: Wall) -> Iterator[Floats]:
    """Each feature at the wall voxels. It is missing where its contrast is."""
    yield from wall.intensities.T
    # A rim of one voxel gives every wall voxel its six neighbors.
    centers = np.flatnonzero(np.pad(wall.mask, 1))
    for image, own in zip(wall.images, wall.intensities.T, strict=True):
        padded = np.pad(image.astype(np.float32, copy=False), 1, mode="edge")
        gaps = np.flatnonzero(np.isnan(own))
        for scale in SCALES_MM:
            smooth = _smooth_known(padded, scale / wall.spacing)
            for values in _with_derivatives(smooth, centers, wall.spacing):
                values[gaps] = np.nan
                yield values
    yield wall.morphology.to_lumen
    yield wall.morphology.to_outside


def _with_derivatives(smooth: Floats, centers: Array, spacing: Floats) -> tuple[Floats, ...]:
    """Central differences, which hold even where the voxels are coarser than the Gaussian."""
    flat = smooth.ravel()
    steps = np.array(smooth.strides) // smooth.itemsize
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


def _smooth_known(image: Floats, sigmas: Floats) -> Floats:
    known = np.isfinite(image)
    if known.all():
        return _smooth(image, sigmas)
    total = _smooth(np.where(known, image, 0), sigmas)
    weight = _smooth(known.astype(np.float32), sigmas)
    return np.asarray(np.divide(total, weight, out=np.full_like(total, np.nan), where=known))


def _smooth(image: Floats, sigmas: Floats) -> Floats:
    import cv2  # several times faster than SciPy's filter, but slow to import

    across, rows, columns = (
        cv2.getGaussianKernel(2 * round(_REACH_IN_SIGMAS * sigma) + 1, sigma, cv2.CV_32F)
        for sigma in sigmas.tolist()
    )
    edge = cv2.BORDER_REPLICATE
    stack = image.reshape(len(image), -1)
    out = cv2.sepFilter2D(stack, -1, np.ones(1, np.float32), across, borderType=edge)
    out = out.reshape(image.shape)
    for plane in out:
        plane[:] = cv2.sepFilter2D(plane, -1, columns, rows, borderType=edge)
    return np.asarray(out, dtype=np.float32)

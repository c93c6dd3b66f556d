"""Hemorrhage as what is bright on MPRAGE."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from napari_plaque.core.arrays import Floats, Mask, Window
from napari_plaque.core.settings import Measure
from napari_plaque.core.windows import relative, window_start
from napari_plaque.vessel.arteries import Artery

Muscle: TypeAlias = Literal["adjacent", "sternocleidomastoid"]
LOCAL_RADIUS_MM = 20.0
MUSCLE_RADIUS_MM = 2.0
# More negative values than this mean a signed or standardized image, where ratios say nothing.
_MOST_NEGATIVE_SHARE = 0.05


@dataclass(frozen=True, eq=False)
class BrightVoxels:
    """Where MPRAGE passes its threshold, and where it could be judged, on the artery's window."""

    bright: Mask
    judged: Mask


def muscle_ratio(limits: Measure, kind: Muscle | None) -> float:
    """Each muscle has its own threshold (Liu et al. 2016)."""
    is_far = kind == "sternocleidomastoid"
    return limits.mprage_sternocleidomastoid_ratio if is_far else limits.mprage_muscle_ratio


def find_bright(
    image: Floats,
    region: Window,
    artery: Artery,
    limits: Measure,
    muscle: ArrayLike | None,
    kind: Muscle | None,
) -> BrightVoxels | str:
    """`image` is aligned and fills `region`; `muscle` is a patient point. Text says why not."""
    grid = artery.grid.crop(region)
    if (image < 0).mean() > _MOST_NEGATIVE_SHARE:
        return "MPRAGE has negative values"
    if limits.mprage_reference == "median":
        centers = artery.centers - window_start(region)[1:]
        levels = [
            _median_near(plane, center, LOCAL_RADIUS_MM / grid.spacing[1:])
            for plane, center in zip(image, centers, strict=True)
        ]
        thresholds = limits.mprage_median_ratio * np.reshape(levels, (-1, 1, 1))
    elif muscle is None:
        return "no muscle is marked for the MPRAGE threshold"
    else:
        index, *center = grid.map_patient_to_indices(muscle)
        plane = image[np.clip(round(index), 0, len(image) - 1)]
        level = _median_near(plane, np.array(center), MUSCLE_RADIUS_MM / grid.spacing[1:])
        if np.isnan(level):
            return "the marked muscle is too far from the artery"
        thresholds = np.array(muscle_ratio(limits, kind) * level)
    values = image[relative(artery.window, region)]
    bright = (values > thresholds) & artery.wall
    # A lone bright voxel is noise.
    bright &= ndimage.convolve(bright.view(np.uint8), np.ones((1, 3, 3)), mode="constant") > 1
    return BrightVoxels(bright, np.isfinite(values) & (thresholds > 0))


def _median_near(plane: Floats, center: Floats, radii: Floats) -> float:
    rows, columns = np.ogrid[: plane.shape[0], : plane.shape[1]]
    inside = np.hypot((rows - center[0]) / radii[0], (columns - center[1]) / radii[1]) <= 1
    values = plane[inside & np.isfinite(plane)]
    return float(np.median(values)) if values.size else np.nan

"""Put scanner units on a scale that means the same in every case."""

import numpy as np
from scipy import ndimage

from napari_plaque.core.arrays import Floats, Mask
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.settings import NormalizeMethod
from napari_plaque.intensity.magnitude import require_magnitude

FLUID_LEVEL = 1000.0
# The fluid is read in this band around the specimen, clear of its blurred edge.
FLUID_BAND_MM = (0.3, 1.5)
# A baseline below this share of the bright voxels is background, not tissue.
DARK_BASELINE = 0.05
MIN_BASELINE_PIXELS = 16


def normalize(
    image: Floats,
    name: str,
    method: NormalizeMethod,
    region: Mask,
    vessel: Mask,
    spacing: Floats,
    marked_fluid: Mask | None = None,
) -> Floats:
    """Scale by what `region` holds: per slice for the median, as in Liu, else for the stack."""
    known = np.isfinite(image)
    if method == "none" or not (known & region).any():
        return image
    sample = image[known & region]
    if method == "zscore":
        return np.asarray((image - sample.mean()) / (sample.std() or 1))
    setting, remedy = f'normalize = "{method}"', 'normalize = "zscore"'
    require_magnitude(sample, name, setting, remedy)
    if method == "fluid":
        is_marked = marked_fluid is not None and marked_fluid.any()
        fluid = image[known & (marked_fluid if is_marked else _fluid_band(vessel, spacing))]
        typical = float(np.median(fluid)) if fluid.size else 0.0
        baseline: Floats = np.array(typical / FLUID_LEVEL, dtype=np.float32)
    else:
        typical = float(np.median(sample))
        baseline = _slice_medians(image, known & region, typical)
    if typical <= DARK_BASELINE * np.percentile(sample[:: 1 + sample.size // 20_000], 98):
        raise PlaqueError(
            f"{name} is dark or masked out around the artery, so {setting} has no baseline. "
            f"Choose {remedy} instead (under [preprocess] in case.toml or study.toml)."
        )
    return np.asarray(image / baseline, dtype=np.float32)


def _slice_medians(image: Floats, usable: Mask, typical: float) -> Floats:
    """NaN for a slice that holds next to no signal, which makes the slice count as missing."""
    medians = np.array(
        [
            np.median(plane[mask]) if np.count_nonzero(mask) >= MIN_BASELINE_PIXELS else typical
            for plane, mask in zip(image, usable, strict=True)
        ],
        dtype=np.float32,
    )
    return np.where(medians > 2 * DARK_BASELINE * typical, medians, np.nan)[:, None, None]


def _fluid_band(vessel: Mask, spacing: Floats) -> Mask:
    near, far = (
        ndimage.maximum_filter(vessel, (1, *(2 * np.ceil(mm / spacing[1:]).astype(int) + 1)))
        for mm in FLUID_BAND_MM
    )
    return np.asarray(far & ~near)

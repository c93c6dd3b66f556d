"""Put scanner units on a scale that means the same in every case."""

from collections.abc import Iterable

import numpy as np
from scipy import ndimage

from napari_plaque.core.arrays import Floats, Mask
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.settings import NormalizeMethod
from napari_plaque.intensity.magnitude import require_magnitude, thinned

FLUID_LEVEL = 1000.0
# The fluid is read in this band around the specimen, clear of its blurred edge.
FLUID_BAND_MM = (0.3, 1.5)
FLUID_SLICES = 32
AIR_SHARE_OF_FLUID = 0.4
# A baseline below this share of the bright voxels is background, not tissue.
DARK_BASELINE = 0.05
MIN_BASELINE_PIXELS = 16
_INSTEAD = 'normalize = "zscore" instead (under [preprocess] in case.toml or study.toml).'
_ADVICE = {"median": f"Choose {_INSTEAD}", "fluid": f"Mark some fluid in it, or choose {_INSTEAD}"}


def normalize(image: Floats, name: str, method: NormalizeMethod, region: Mask) -> None:
    """Scale in place by what `region` holds: per slice for the median, as in Liu, else as a whole.

    For the method "fluid", the region is the fluid.
    """
    if method == "none":
        return
    usable = np.isfinite(image) & region
    sample = image[usable]
    if not sample.size:
        if method == "fluid" and np.isfinite(image).any():
            raise PlaqueError(f"{name} shows no fluid around the specimen. {_ADVICE[method]}")
        return
    if method == "zscore":
        image -= sample.mean(dtype=float)
        image /= sample.std(dtype=float) or 1
        return
    setting = f'normalize = "{method}"'
    whole = thinned(image if method == "fluid" else sample)
    require_magnitude(whole, name, setting, 'normalize = "zscore"')
    typical = float(np.median(sample))
    seen = whole[np.isfinite(whole)]
    bright = np.percentile(seen[:: 1 + seen.size // 20_000], 98) if seen.size else 0
    if typical <= max(DARK_BASELINE * bright, 0):
        raise PlaqueError(
            f"{name} is dark or masked out around the artery, so {setting} has no baseline. "
            + _ADVICE[method]
        )
    image /= typical / FLUID_LEVEL if method == "fluid" else _slice_medians(image, usable, typical)


def find_fluid(images: Iterable[Floats], vessel: Mask, spacing: Floats) -> Mask:
    """A band around the specimen, without the air and the tube, which are dark in every image."""
    fluid = np.zeros(vessel.shape, dtype=bool)
    step = 1 + len(vessel) // FLUID_SLICES
    near, far = (
        ndimage.maximum_filter(
            vessel[::step], (1, *(2 * np.ceil(mm / spacing[1:]).astype(int) + 1))
        )
        for mm in FLUID_BAND_MM
    )
    band = far & ~near
    lit = np.zeros(np.count_nonzero(band), dtype=bool)
    for values in (image[::step][band] for image in images):
        if (known := values[np.isfinite(values)]).size:
            lit |= values > AIR_SHARE_OF_FLUID * np.percentile(known, 90)
    fluid[::step][band] = lit
    return fluid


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

"""Bias and median scaling multiply, which makes sense for magnitude images only."""

import numpy as np

from napari_plaque.core.arrays import Array, Floats
from napari_plaque.core.errors import PlaqueError

# Interpolation leaves a few negative voxels in a magnitude image; a signed map has many.
SIGNED_SHARE = 0.05
AIR_SHARE_OF_BRIGHT = 0.08
SAMPLE_VOXELS = 1_000_000


def thinned(image: Array) -> Array:
    """Evenly spread slices, enough for a statistic of the whole."""
    step = 1 + image.size // SAMPLE_VOXELS
    return image[min(step, len(image)) // 2 :: step]


def require_magnitude(image: Floats, name: str, setting: str, remedy: str) -> None:
    sample = thinned(image)
    sample = sample[np.isfinite(sample)]
    negative = sample[sample < 0]
    if negative.size > SIGNED_SHARE * sample.size and -negative.mean() > 0.05 * sample.std():
        raise PlaqueError(
            f"{name} has many negative values, so {setting} does not suit it. "
            f"Choose {remedy} instead (under [preprocess] in case.toml or study.toml)."
        )


def air_level(image: Floats) -> float:
    known = image[image > 0]
    return AIR_SHARE_OF_BRIGHT * float(np.percentile(known, 98)) if known.size else 0


def log_of_tissue(image: Floats) -> Floats:
    """Log intensity, with NaN for air and for what is missing."""
    return np.log(np.where(image > air_level(image), image, np.nan))

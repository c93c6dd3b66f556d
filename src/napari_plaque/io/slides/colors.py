"""From stored samples to gray or RGB, at their own depth."""

from typing import Any

import numpy as np

from napari_plaque.core.arrays import Array

# ITU-R BT.601 at full range, as in JPEG.
_YCBCR_TO_RGB = np.array([[1, 1, 1], [0, -0.344136, 1.772], [1.402, -0.714136, 0]], np.float32)


def white_of(dtype: np.dtype[Any], bits: int | None = None) -> int:
    return 1 if dtype.kind == "f" else min(np.iinfo(dtype).max, 2 ** (bits or 64) - 1)


def on_white(samples: Array, white: int | None = None, *, premultiplied: bool = False) -> Array:
    """The last sample is opacity. What is transparent becomes white, like the glass of a slide."""
    white = white or white_of(samples.dtype)
    colors, alpha = samples[..., :-1], samples[..., -1:]
    if (alpha == white).all():
        return colors
    opacity = alpha / np.float32(white)
    mixed = (colors if premultiplied else colors * opacity) + white * (1 - opacity)
    return _like(samples, mixed, white)


def from_ycbcr(samples: Array, white: int) -> Array:
    middle = (white + 1) // 2
    colors = _like(
        samples, (samples - np.array([0, middle, middle], np.float32)) @ _YCBCR_TO_RGB, white
    )
    # No color has these samples: they fill the tiles that were not scanned.
    colors[(samples == white).all(axis=-1)] = white
    return colors


def from_cmyk(samples: Array, white: int) -> Array:
    left = white - samples.astype(np.float32)
    return _like(samples, left[..., :3] * left[..., 3:4] / white, white)


def _like(samples: Array, values: Array, white: int) -> Array:
    fitting = values if samples.dtype.kind == "f" else np.rint(values).clip(0, white)
    return np.asarray(fitting, samples.dtype)

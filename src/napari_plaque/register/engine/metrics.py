"""How well a warped image agrees with the fixed one, and how each of its values should change."""

from typing import NamedTuple

import cv2
import numpy as np

from napari_plaque.core.arrays import Floats, Mask
from napari_plaque.register.engine.raster import Raster, local_mean

_WINDOW = 7
# Keeps a few perfect windows from outvoting the rest.
_MISFIT_FLOOR = 0.15
# Windows with less than this share of the usual variance are mostly noise.
_QUIET = 0.005
_BINS = 24
# Distances count within this share of the image's width from an outline, and up to that size.
OUTLINE_BAND = 0.03


class MetricDerivatives(NamedTuple):
    """A mean score, with each pixel's slope and curvature by its warped value."""

    score: float
    slope: Floats
    curvature: Floats


class Correlation:
    """Squared correlation in small windows, where one stain is nearly linear in another."""

    def __init__(self, fixed: Raster) -> None:
        thick = fixed.spacing[::-1] > 2.5 * fixed.spacing.min()
        width = _WINDOW if fixed.ndim == 2 else _WINDOW - 2
        self.widths = tuple(1 if each else width for each in thick)
        self.missing = np.isnan(fixed.data)
        self.values = np.where(self.missing, np.float32(0), fixed.data)
        self.mean, variance = self._moments(self.values)
        self.variance = variance + _floor(variance, self._whole(self.missing))

    def __call__(self, warped: Floats) -> MetricDerivatives:
        missing = np.isnan(warped)
        values = np.where(missing, np.float32(0), warped)
        whole = self._whole(missing | self.missing)
        mean, variance = self._moments(values)
        variance += _floor(variance, whole)
        covariance = local_mean(values * self.values, self.widths) - mean * self.mean
        covariance *= whole
        gain = covariance / variance
        share = (1 - _MISFIT_FLOOR) * gain / self.variance
        misfit = np.maximum(1 - share * covariance, _MISFIT_FLOOR)
        weight = 2 * share / misfit
        curvature = local_mean(weight * gain, self.widths)
        slope = self.values * local_mean(weight, self.widths) - values * curvature
        slope -= local_mean(weight * (self.mean - gain * mean), self.widths)
        return MetricDerivatives(-float(np.log(misfit).mean()), slope, curvature)

    def _moments(self, values: Floats) -> tuple[Floats, Floats]:
        mean = local_mean(values, self.widths)
        return mean, np.maximum(local_mean(values * values, self.widths) - mean * mean, 0)

    def _whole(self, missing: Mask) -> Floats:
        return (local_mean(missing.astype(np.float32), self.widths) < 1e-3).astype(np.float32)


def _floor(variance: Floats, whole: Floats) -> float:
    return _QUIET * float((variance * whole).sum()) / max(float(whole.sum()), 1) + 1e-5


class MutualInformation:
    """From a smoothed joint histogram of values between -0.5 and 0.5."""

    def __init__(self, fixed: Raster) -> None:
        self.known = np.isfinite(fixed.data)
        self.rows = np.rint(_bin(np.nan_to_num(fixed.data))).astype(np.intp) * (_BINS + 1)

    def __call__(self, warped: Floats) -> MetricDerivatives:
        known = self.known & np.isfinite(warped)
        slope = np.zeros_like(warped)
        if not known.any():
            return MetricDerivatives(0.0, slope, slope)
        below, part = np.divmod(_bin(warped[known]), 1)
        cells, size = self.rows[known] + below.astype(np.intp), _BINS * (_BINS + 1)
        counts = np.bincount(cells, 1 - part, size) + np.bincount(cells + 1, part, size)
        joint = cv2.GaussianBlur(counts.reshape(_BINS, -1), (5, 5), 0.7) + 1e-5 * len(cells)
        joint /= joint.sum()
        surprise = np.log(joint / joint.sum(axis=0) / joint.sum(axis=1, keepdims=True))
        by_value = np.gradient(surprise, axis=1) * (_BINS - 1)
        # Twice the information is on the scale of the correlation's score.
        slope[known] = 2 * (by_value.take(cells) * (1 - part) + by_value.take(cells + 1) * part)
        curvature = known * np.float32(2 * (joint * by_value**2).sum())
        return MetricDerivatives(
            2 * float((joint * surprise).sum() * known.mean()), slope, curvature
        )


def _bin(values: Floats) -> Floats:
    return np.asarray((values + 0.5).clip(0, 1) * (_BINS - 1))


class Distance:
    """The difference of signed distances near either outline; a tear counts little."""

    def __init__(self, fixed: Raster, width: float, scale: float) -> None:
        self.band = max(OUTLINE_BAND * width, float(fixed.spacing.min()))
        self.scale = scale
        self.values = fixed.data / self.band
        self.near = np.nan_to_num(1 / (1 + self.values**2))
        self.near /= max(float(self.near.mean()), 1e-3)

    def __call__(self, warped: Floats) -> MetricDerivatives:
        unit = self.band * self.scale
        # Half a band off scores half.
        miss = 2 * (self.values - warped / unit)
        unknown = np.isnan(miss)
        miss[unknown] = 0
        fit = ~unknown / (1 + miss**2)
        weight = self.near * fit
        return MetricDerivatives(
            float(weight.mean()), weight * miss * (4 / unit), weight * (8 / unit**2)
        )

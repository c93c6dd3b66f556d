"""Millimeters within and across slices, also where pixels are oblong or the grid is sheared."""

import numpy as np
from numpy.typing import ArrayLike

from napari_plaque.core.arrays import Array, Floats, Mask
from napari_plaque.core.grid import Grid
from napari_plaque.vessel.outlines import smooth_rings

POINTS_PER_PIXEL = 3
# Along a contour, waves shorter than this come from the grid.
RIPPLE_PIXELS = 8
# Slices this steep against the body's axis do not say which end is the head.
_LEAST_AXIAL = 0.5


class SliceGeometry:
    """Square axes: down and right within a slice, then along its normal."""

    def __init__(self, grid: Grid) -> None:
        self.grid = grid
        _, steps = np.linalg.qr(grid.affine[:3, [1, 2, 0]])
        self._steps = steps * np.sign(np.diag(steps))[:, None]
        self.pixel_mm = grid.spacing[1:]
        self.outline_step = float(self.pixel_mm.min()) / POINTS_PER_PIXEL
        self.pixel_area = grid.pixel_area
        self.slice_distance = float(self._steps[2, 2])
        upward = grid.directions[2, 0]
        known = grid.anatomical and abs(upward) >= _LEAST_AXIAL
        self.headward = int(np.sign(upward)) if known else None

    def to_mm(self, pixels: ArrayLike) -> Floats:
        return np.asarray(np.asarray(pixels) @ self._steps[:2, :2].T)

    def to_pixels(self, mm: Floats) -> Floats:
        return np.asarray(np.linalg.solve(self._steps[:2, :2], mm.T).T)

    def place(self, index: float, mm: Floats) -> Floats:
        """The three coordinates of a point on a slice."""
        return np.asarray(np.append(mm, 0) + index * self._steps[:, 2])

    def outline(self, mask: Mask, origin: Array, *, is_vessel: bool = True) -> Floats:
        """Evenly spaced points in mm along a mask's smoothed borders.

        A deposit may have corners. A vessel has none, so it also loses the ripple of the pixels.
        """
        step = self.outline_step
        rings = [_evenly(self.to_mm(ring.points + origin), step) for ring in smooth_rings(mask)]
        ripple = RIPPLE_PIXELS * self.pixel_mm.max() / step
        return np.concatenate([_low_pass(ring, ripple) if is_vessel else ring for ring in rings])


def seen_along(points: Floats, slope: Floats) -> Floats:
    """A slice's points as they lie across an axis that moves by `slope` mm per mm of height."""
    cosine = 1 / np.sqrt(1 + slope @ slope)
    return np.asarray(points - np.outer(points @ slope, slope) * cosine**2 / (1 + cosine))


def clock_angles(offsets: Floats) -> Floats:
    """Degrees clockwise from the top of the slice as it is shown."""
    return np.asarray(np.degrees(np.arctan2(offsets[:, 1], -offsets[:, 0])) % 360)


def _evenly(ring: Floats, step: float) -> Floats:
    closed = np.vstack([ring, ring[:1]])
    along = np.append(0, np.hypot(*np.diff(closed, axis=0).T).cumsum())
    places = np.linspace(0, along[-1], max(8, round(along[-1] / step)), endpoint=False)
    return np.column_stack([np.interp(places, along, axis) for axis in closed.T])


def _low_pass(ring: Floats, wavelength: float) -> Floats:
    """Unlike blurring, this does not shrink the ring. An ellipse always passes."""
    waves = np.arange(len(ring) // 2 + 1)
    gain = 1 / (1 + (waves / max(len(ring) / wavelength, 3)) ** 8)
    return np.fft.irfft(np.fft.rfft(ring, axis=0) * gain[:, None], len(ring), axis=0)

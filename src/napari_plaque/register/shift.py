"""One in-plane shift for each slice, from how the edges of two contrasts lie."""

from typing import NamedTuple

import numpy as np
from scipy import fft, ndimage

from napari_plaque.core.arrays import Array, Floats, LabelArray, Mask
from napari_plaque.core.progress import SILENT, Progress

MAX_SHIFT_MM = 6.0
# Anatomy this near to the artery moves with it.
FOCUS_MM = 3.0
EDGE_SCALE_MM = 0.35
# A slice's own peak is trusted when no other place scores this share of it.
RIVAL_SHARE = 0.85
RIVAL_DISTANCE_MM = 1.5
STACK_WEIGHT = 1.0


class Shifts(NamedTuple):
    """Per slice: (row, column) mm at which the anatomy lies in the moving image, and any doubt."""

    mm: Floats
    doubtful: Mask


class OrientationMatcher:
    """Correlates the orientation of gradients, which holds whether an edge is bright or dark.

    Every slice leans on the mean score of its stack, because a patient moves mostly between scans.
    """

    def __init__(self, reference: Floats, spacing: Floats, vessel: LabelArray | None) -> None:
        self._pixel = spacing[1:]
        template = _orientations(reference, self._pixel)
        if vessel is not None:
            template *= _focus(vessel, self._pixel)
        self._correlate = _Correlator(template, self._pixel)

    def find(self, moving: Floats, progress: Progress = SILENT) -> Shifts:
        scores = self._correlate(_orientations(moving, self._pixel))
        progress.report(0.8)
        return _best_shifts(scores, self._pixel, STACK_WEIGHT)


class EdgeMatcher:
    """Liu's method: Canny edges are laid on the drawn lumen and wall, slice by slice."""

    def __init__(self, spacing: Floats, vessel: LabelArray) -> None:
        self._pixel = spacing[1:]
        borders = ndimage.morphological_gradient(vessel, size=(1, 3, 3)) > 0
        self._correlate = _Correlator(borders.astype(np.float32), self._pixel)

    def find(self, moving: Floats, progress: Progress = SILENT) -> Shifts:
        from skimage.feature import canny  # slow to import, and not the default

        sigma = EDGE_SCALE_MM / self._pixel
        edges = np.zeros(moving.shape, dtype=np.float32)
        for index, _ in progress.each(range(len(moving))):
            known = np.isfinite(moving[index])
            image = np.where(known, moving[index], 0)
            edges[index] = canny(image, sigma.mean(), 0.6, 0.8, known, use_quantiles=True)
        edges = ndimage.gaussian_filter(edges, (0, *sigma))
        scores = self._correlate(edges - edges.mean(axis=(1, 2), keepdims=True))
        return _best_shifts(scores, self._pixel, stack_weight=0)


class _Correlator:
    """Scores of every allowed shift against one template; the middle entry is no shift."""

    def __init__(self, template: Array, pixel: Floats) -> None:
        reach = np.ceil(MAX_SHIFT_MM / pixel).astype(int)
        self._size = [fft.next_fast_len(int(size)) for size in template.shape[1:] + reach + 1]
        self._rows, self._columns = (
            np.arange(-far, far + 1) % size for far, size in zip(reach, self._size, strict=True)
        )
        strength = np.abs(template).sum(axis=(1, 2), keepdims=True)
        self._spectrum = np.conj(fft.fft2(template / np.maximum(strength, 1e-6), self._size))

    def __call__(self, moving: Array) -> Floats:
        product = fft.fft2(moving, self._size) * self._spectrum
        rows = fft.ifft(product, axis=1)[:, self._rows]
        return np.asarray(fft.ifft(rows, axis=2)[:, :, self._columns].real)


def _orientations(stack: Floats, pixel: Floats) -> Array:
    """Complex numbers at twice the gradient's angle, near 1 on edges and near 0 in noise."""
    if min(stack.shape[1:]) < 2:
        return np.zeros(stack.shape, dtype=np.complex64)
    smooth = ndimage.gaussian_filter(stack, (0, *EDGE_SCALE_MM / pixel), truncate=2.5)
    down, right = np.gradient(smooth, *pixel.tolist(), axis=(1, 2))
    gradient = np.nan_to_num(right + 1j * down)
    power = gradient.real**2 + gradient.imag**2
    noise = [np.median(plane[plane > 0]) if plane.any() else 1 for plane in power[:, ::2, ::2]]
    return np.asarray(gradient**2 / (power + np.array(noise, dtype=power.dtype)[:, None, None]))


def _focus(vessel: LabelArray, pixel: Floats) -> Floats:
    near = ndimage.gaussian_filter((vessel > 0).astype(np.float32), (0, *FOCUS_MM / pixel))
    return np.asarray(near / np.maximum(near.max(axis=(1, 2), keepdims=True), 1e-6))


def _best_shifts(scores: Floats, pixel: Floats, stack_weight: float) -> Shifts:
    seen = scores.any(axis=(1, 2))
    shifts, doubtful = np.zeros((len(scores), 2)), np.ones(len(scores), dtype=bool)
    if not seen.any():
        return Shifts(shifts, doubtful)
    places = np.moveaxis(np.indices(scores.shape[1:]), 0, -1)
    middle = np.array(scores.shape[1:]) // 2
    stack = scores[seen].mean(axis=0)
    shifts[:] = (_peak(stack) - middle) * pixel
    for index in np.flatnonzero(seen):
        own = scores[index]
        peak = _peak(own + stack_weight * stack)
        gap_mm = np.linalg.norm((places - peak) * pixel, axis=-1)
        near = gap_mm <= max(RIVAL_DISTANCE_MM, 1.5 * pixel.max())
        best, rival = own[near].max(), own[~near].max(initial=0)
        at_limit = (np.abs(peak - middle) > middle - 1).any()
        doubtful[index] = at_limit or rival >= RIVAL_SHARE * best
        if not doubtful[index]:
            # The stack chose the hill; the slice alone says where its top is.
            peak = _peak(own, near)
        shifts[index] = (peak - middle) * pixel
    return Shifts(shifts, doubtful)


def _peak(score: Floats, allowed: Mask | bool = True) -> Floats:
    """The highest place, refined by a parabola along each axis."""
    row, column = np.unravel_index(np.where(allowed, score, -np.inf).argmax(), score.shape)
    peak = np.array([row, column], dtype=float)
    for axis, (line, at) in enumerate(((score[:, column], row), (score[row], column))):
        if 0 < at < len(line) - 1:
            before, top, after = line[at - 1 : at + 2]
            if (bend := before - 2 * top + after) < 0:
                peak[axis] += np.clip((before - after) / (2 * bend), -0.5, 0.5)
    return peak

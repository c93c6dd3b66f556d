"""Questions to the network about one stack of slices.

Places are (row, column) in the network's pixels, counted from the reference's first voxel.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import ArrayLike

from napari_plaque.core.arrays import Array, Floats, Mask
from napari_plaque.vessel.tracing.network import (
    CONTEXT_MM,
    PATCH,
    PIXEL_MM,
    Network,
    click_mask,
    network_input,
    relative_signal,
)

LEAST_LUMEN_MM2 = 0.7
SECOND_LOOK_BELOW = 0.88
SPOT_RADII_MM = (2.0, 2.8, 4.0)
# Finer pixels are blurred before they are sampled, so that their noise averages out.
FINE_PIXEL_MM = 0.3


@dataclass(frozen=True, eq=False)
class Lumen:
    """One lumen on one slice. `certainty` is the mean probability of its `points`."""

    index: int
    points: Array
    certainty: float = 1.0

    @cached_property
    def center(self) -> Floats:
        return np.asarray(self.points.mean(axis=0))

    @property
    def area(self) -> float:
        return len(self.points) * PIXEL_MM**2

    @property
    def width(self) -> float:
        """The diameter of a circle of its area, in mm."""
        return float(2 * np.sqrt(self.area / np.pi))

    @cached_property
    def roundness(self) -> float:
        """The shortest axis as a share of the longest."""
        least, most = np.linalg.eigvalsh(np.cov(self.points.T, bias=True) + np.eye(2) / 12)
        return float(np.sqrt(least / most))


def lumens_in(probability: Floats, index: int, corner: ArrayLike) -> list[Lumen]:
    """The lumens in a map whose first pixel lies at `corner`, the likeliest and largest first."""
    count, pieces = cv2.connectedComponents((probability > 0.5).view(np.uint8), connectivity=4)
    found = [
        Lumen(index, np.argwhere(inside) + np.asarray(corner), float(probability[inside].mean()))
        for inside in (pieces == number for number in range(1, count))
    ]
    found = [each for each in found if each.area >= LEAST_LUMEN_MM2]
    return sorted(found, key=lambda each: -each.area * each.certainty**4)


def patch_corner(center: Floats) -> Array:
    """On a coarse lattice, so that neighboring slices share their patches."""
    return np.asarray(4 * ((center - PATCH / 2) / 4).round().astype(int))


def patch_mask(lumens: Sequence[Lumen], corner: Array) -> Mask:
    mask = np.zeros((PATCH, PATCH), dtype=bool)
    for lumen in lumens:
        points = lumen.points - corner
        mask[tuple(points[((points >= 0) & (points < PATCH)).all(axis=1)].T)] = True
    return mask


def softmax(logits: Floats) -> Floats:
    odds = np.exp(logits - logits.max(axis=0))
    return np.asarray(odds / odds.sum(axis=0))


class Stack:
    """Aligned contrasts, the reference first, whose first voxel is (row, column) `origin`."""

    def __init__(
        self,
        network: Network,
        images: Sequence[Array],
        spacing: Floats,
        origin: ArrayLike = (0, 0),
        is_dark: ArrayLike = (True,),
    ) -> None:
        self.network, self.images, self.spacing = network, images, spacing
        self.origin, self.is_dark = np.asarray(origin), np.asarray(is_dark)
        self.zoom = PIXEL_MM / spacing[1:]
        self.step = max(round(CONTEXT_MM / spacing[0]), 1)
        self.gap_mm = float(self.step * spacing[0])
        self._slices: dict[int, list[Floats]] = {}
        self._signals: dict[tuple[int, int, int], Floats] = {}
        self._following: dict[tuple[Lumen, int], list[Lumen]] = {}

    def __len__(self) -> int:
        return len(self.images[0])

    def at_click(self, index: int, place: Floats) -> Lumen | None:
        corner = patch_corner(place)
        logits = self.network(self.channels(index, 1, corner, here=click_mask(*(place - corner))))
        found = lumens_in(softmax(logits)[1], index, corner)
        gaps = [np.linalg.norm(each.points - place, axis=1).min() * PIXEL_MM for each in found]
        return found[int(np.argmin(gaps))] if found and min(gaps) <= 1 else None

    def following(self, lumen: Lumen, index: int) -> list[Lumen]:
        """What becomes of a lumen on a nearby slice."""
        if (lumen, index) not in self._following:
            corner, way = patch_corner(lumen.center), 1 if index > lumen.index else -1
            channels = self.channels(index, way, corner, previous=patch_mask([lumen], corner))
            logits = self.network(channels)
            found = lumens_in(softmax(logits)[1], index, corner)
            if not found or found[0].certainty < SECOND_LOOK_BELOW:
                logits = (logits + self.network(channels, view=1)) / 2
                found = lumens_in(softmax(logits)[1], index, corner)
            self._following[lumen, index] = found
        return self._following[lumen, index]

    def round_spots(
        self, index: int, corner: Array, size: Sequence[int] = (PATCH, PATCH)
    ) -> Floats:
        """Dark or bright spots of a carotid's size on the reference, the clearest first."""
        image = np.nan_to_num(self.patches(index, corner, size)[0]).clip(min=0)
        image = cv2.GaussianBlur(image, (0, 0), 1)[::2, ::2]
        if not image.any():
            return np.zeros((0, 2))
        # Relative to the surroundings, but not to the noise of the air.
        image = np.log1p(image / (cv2.blur(image, (25, 25)) + 0.2 * image.mean()))
        strength = np.zeros_like(image)
        for radius in SPOT_RADII_MM:
            smooth = cv2.GaussianBlur(image, (0, 0), radius / np.sqrt(2))
            yy, xx, xy = (cv2.Sobel(smooth, -1, *order) for order in ((0, 2), (2, 0), (1, 1)))
            # The weaker curvature: a ridge or an edge has none.
            np.maximum(
                strength, radius**2 * (np.abs(yy + xx) - np.hypot(yy - xx, 2 * xy)), out=strength
            )
        peaks = np.argwhere((strength == cv2.dilate(strength, np.ones((5, 5)))) & (strength > 0))
        return np.asarray(corner + 2.0 * peaks[np.argsort(-strength[tuple(peaks.T)])])

    def channels(
        self,
        index: int,
        way: int,
        corner: Array,
        previous: Mask | None = None,
        here: Mask | None = None,
    ) -> Floats:
        """What the network is shown of a slice that is reached going `way`, which is 1 or -1."""
        slices = np.clip(index + way * self.step * np.array([-1, 0, 1]), 0, len(self) - 1)
        signal = np.stack([self._signal(at, *corner.tolist()) for at in slices.tolist()], axis=1)
        return network_input(signal, self.is_dark, self.gap_mm, previous, here)

    def patches(self, index: int, corner: Array, size: Sequence[int] = (PATCH, PATCH)) -> Floats:
        """Each contrast on the network's pixels, with NaN beyond the image."""
        if index not in self._slices:
            self._slices[index] = [self._prepared(image[index]) for image in self.images]
        first = corner * self.zoom - self.origin
        return np.stack([scaled(each, first, self.zoom, size) for each in self._slices[index]])

    def _signal(self, index: int, row: int, column: int) -> Floats:
        if (key := (index, row, column)) not in self._signals:
            self._signals[key] = relative_signal(self.patches(index, np.array([row, column])))
        return self._signals[key]

    def _prepared(self, image: Array) -> Floats:
        values = np.array(image, dtype=np.float32)
        values[~np.isfinite(values)] = np.nan
        # Scores around 0 are raised, since the network knows magnitudes.
        values -= np.nanmin(values, initial=0)
        if self.spacing[1:].max() < FINE_PIXEL_MM:
            down, across = 0.3 * self.zoom
            return np.asarray(cv2.GaussianBlur(values, (0, 0), across, sigmaY=down))
        return values


def scaled(
    image: Floats,
    first: Floats,
    step: Floats,
    size: Sequence[int],
    interpolation: int = cv2.INTER_CUBIC,
    beyond: float = np.nan,
) -> Floats:
    """The image from (row, column) `first` onward, in steps of so many of its pixels."""
    matrix = np.array([[step[1], 0, first[1]], [0, step[0], first[0]]])
    flags = interpolation | cv2.WARP_INVERSE_MAP
    return np.asarray(
        cv2.warpAffine(image, matrix, (size[1], size[0]), flags=flags, borderValue=beyond)
    )

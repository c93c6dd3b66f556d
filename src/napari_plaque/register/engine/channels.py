"""Pairs of images to match, and their sum at one level of detail."""

from collections.abc import Callable, Sequence
from copy import copy
from functools import cached_property
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from napari_plaque.core.arrays import Floats
from napari_plaque.core.filters import smooth_known
from napari_plaque.register.engine import metrics
from napari_plaque.register.engine.content import Content, find_content
from napari_plaque.register.engine.raster import Raster, coordinates, gradient, sample
from napari_plaque.register.engine.transform import Transform

Metric: TypeAlias = Literal["correlation", "mutual-information", "distance"]

# The cost of a landmark that misses by the image's whole width, against scores of about 1.
LANDMARK_COST = 2000.0
_STEPS_PER_OCTAVE = 4


class Pyramid:
    """Reduced copies of one gray image, made when first needed."""

    def __init__(self, raster: Raster, is_distance: bool) -> None:
        data = np.array(raster.data, dtype=np.float32)
        data[np.isinf(data)] = np.nan
        few = data.ravel()[:: max(1, data.size // 20_000) | 1]
        few = few[np.isfinite(few)]
        if few.size and not is_distance:
            low, high = np.percentile(few, (0.5, 99.5)).tolist()
            if low == high:
                low, high = float(np.nanmin(data)), float(np.nanmax(data))
            data -= (low + high) / 2
            data /= (high - low) or 1
            data.clip(-0.75, 0.75, out=data)
        self.is_distance = is_distance
        self._halves = [Raster(data, raster.spacing, raster.origin)]
        self._levels: dict[int, Raster] = {}

    def at(self, pixel: float) -> Raster:
        """Softened, with pixels of about this size but none finer than the image's own."""
        finest = self._halves[0].spacing.min()
        step = max(0, round(_STEPS_PER_OCTAVE * np.log2(pixel / finest)))
        if step not in self._levels:
            octave = max(0, (step - 2) // _STEPS_PER_OCTAVE)
            while len(self._halves) <= octave:
                self._halves.append(_coarser(self._halves[-1], finest * 2 ** len(self._halves)))
            level = _coarser(self._halves[octave], finest * 2 ** (step / _STEPS_PER_OCTAVE))
            # A little blur keeps interpolation from favoring any particular shift.
            self._levels[step] = level.like(smooth_known(level.data, 0.65, 1.5, "mirror"))
        return self._levels[step]

    @cached_property
    def content(self) -> Content:
        full = self._halves[0]
        return find_content(self.at(width_of(full.box) / 128), self.is_distance)


def _coarser(raster: Raster, pixel: float) -> Raster:
    return raster.resized(np.maximum(raster.spacing, pixel))


class Channel:
    """One gray image on each side; the channels of a side may lie on different rasters.

    "correlation" and "mutual-information" suit any two stains or modalities. "distance" is for
    signed distance maps of outlines, each in its raster's units and 0 on the outline.
    """

    def __init__(
        self, fixed: Raster, moving: Raster, metric: Metric = "correlation", weight: float = 1.0
    ) -> None:
        self.fixed, self.moving, self.metric, self.weight = fixed, moving, metric, weight
        self.fixed_levels = Pyramid(fixed, metric == "distance")
        self.moving_levels = Pyramid(moving, metric == "distance")

    def by(self, metric: Metric, weight: float = 1.0) -> "Channel":
        """The same gray images, and their reduced copies, under another metric."""
        other = copy(self)
        other.metric, other.weight = metric, weight
        return other


def width_of(box: Floats) -> float:
    """The side of a square or cube as large as the box."""
    return float(np.prod(box[1] - box[0]) ** (1 / box.shape[1]))


def shared_box(channels: Sequence[Channel], fixed_to_moving: Transform) -> Floats:
    """The part of the fixed image where both have something to show; at least a sixth across."""
    ours = np.array([channel.fixed_levels.content.box for channel in channels])
    low, high = ours[:, 0].min(axis=0), ours[:, 1].max(axis=0)
    corners = np.vstack([channel.moving_levels.content.outline for channel in channels])
    theirs = Transform.linear(np.linalg.inv(fixed_to_moving.matrix)).map_points(corners)
    box = np.array([theirs.min(axis=0), theirs.max(axis=0)]).clip(low, high)
    half = np.maximum(box[1] - box[0], (high - low) / 6) / 2
    return np.asarray(box.mean(axis=0) + np.array([-half, half]))


class Derivatives(NamedTuple):
    """The score, and its slope (d, pixels) and curvature (d, d, pixels) by each pixel's move."""

    score: float
    slope: Floats
    curvature: Floats


class Level:
    """All channels on one lattice within `box`, about `across` pixels wide."""

    def __init__(
        self, channels: Sequence[Channel], box: Floats, across: float, scale: float
    ) -> None:
        self.width = width_of(box)
        finest = min(
            max(each.fixed.spacing.min(), each.moving.spacing.min() / scale) for each in channels
        )
        pixel = max(self.width / across, finest)
        fixed = [channel.fixed_levels.at(pixel) for channel in channels]
        self.lattice = min(fixed, key=lambda each: each.spacing.prod()).crop(box)
        self.pixel = float(self.lattice.spacing.min())
        self.places = coordinates(self.lattice.axes)
        self._terms: list[tuple[float, Callable[[Floats], metrics.MetricDerivatives], Raster]] = []
        for channel, ours in zip(channels, fixed, strict=True):
            if np.array_equal(ours.spacing, self.lattice.spacing) and np.array_equal(
                ours.crop(box).box, self.lattice.box
            ):
                ours = ours.crop(box)
            else:
                values = _look_up(ours, np.eye(ours.ndim + 1), self.places)
                ours = Raster(values, self.lattice.spacing)
            metric: Callable[[Floats], metrics.MetricDerivatives]
            if channel.metric == "distance":
                metric = metrics.Distance(ours, self.width, scale)
            elif channel.metric == "correlation":
                metric = metrics.Correlation(ours)
            else:
                metric = metrics.MutualInformation(ours)
            self._terms.append((channel.weight, metric, channel.moving_levels.at(pixel * scale)))

    def derivatives(self, matrix: Floats, places: Floats) -> Derivatives:
        """With the moving images looked up at `matrix` of `places`."""
        parts = []
        for weight, metric, moving in self._terms:
            warped = _look_up(moving, matrix, places)
            pull = metric(warped)
            change = gradient(warped, self.lattice.spacing)
            share = weight / warped.size
            weighted = change * (pull.curvature * share)
            parts.append(
                (weight * pull.score, change * (pull.slope * share), weighted[:, None] * change)
            )
        return Derivatives(*(sum(each[1:], each[0]) for each in zip(*parts, strict=True)))

    def evidence(self, matrix: Floats, places: Floats) -> float:
        """The score beyond that of the same images slid apart, as a weighted mean."""
        total = 0.0
        for weight, metric, moving in self._terms:
            warped = _look_up(moving, matrix, places)
            score = metric(warped).score
            if not isinstance(metric, metrics.Distance):
                slide = max(4, round(self.width / self.pixel / 14))
                slid = (np.roll(warped, (slide, way * slide), (-1, -2)) for way in (1, -1))
                score -= sum(metric(each).score for each in slid) / 2
            total += weight * score
        return total / (sum(weight for weight, _, _ in self._terms) or 1)


def _look_up(raster: Raster, matrix: Floats, places: Floats) -> Floats:
    to_indices = (np.linalg.inv(raster.index_to_point) @ matrix)[:-1].astype(np.float32)
    indices = to_indices[:, :-1] @ places.reshape(len(places), -1) + to_indices[:, -1:]
    return sample(raster.data, indices.reshape(places.shape))

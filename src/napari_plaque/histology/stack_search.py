"""Likely poses of the stack, and of each section in it, from outlines alone.

Shapes are compared in polar coordinates about their middles and in units of their size. One FFT
then tries every turn, and neither shrinkage nor pixel size has to be known.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from napari_plaque.core.arrays import Array, Floats
from napari_plaque.core.grid import map_points
from napari_plaque.core.progress import Progress
from napari_plaque.histology.mri_fields import MriFields
from napari_plaque.histology.sample_points import SamplePoints
from napari_plaque.histology.section import look_up, places_of

# MRI millimeters per millimeter of the block, which shrinks along its length too.
STRETCHES = (1.0, 1.07, 1.14, 1.21, 1.28)
USUAL_STRETCH, STRETCH_SPREAD = 1.1, 0.12
_SLOPES = [each for each in product(np.arange(-2, 3) * 0.13, repeat=2) if np.hypot(*each) < 0.3]
_STEP_MM = 0.5
_ANGLES = np.arange(48) * 2 * np.pi / 48
_RADII = np.linspace(0.12, 1.5, 10)
_POLAR = _RADII[:, None, None] * np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])
# Distances to an outline count up to about this share of the radius.
_REACH = 0.2


@dataclass(frozen=True)
class Stack:
    """A section at `position` lies on z = height + stretch × position + slopes · (x, y)."""

    height: float
    stretch: float
    slopes: tuple[float, float]

    def plane(self, position_mm: float) -> Floats:
        return np.array([self.height + self.stretch * position_mm, *self.slopes])


class PlaneShapes:
    """The MRI's shapes on some planes: their middles, radii, and spectra around the circle."""

    def __init__(self, anatomy: MriFields, planes: Floats) -> None:
        inside = map_points(np.linalg.inv(anatomy.frame), anatomy.inside)[:, :2]
        axes = np.linspace(inside.min(axis=0) - 0.5, inside.max(axis=0) + 0.5, 28).T
        places = np.dstack(np.meshgrid(*axes)).reshape(1, -1, 2)
        cell = np.sqrt(np.diff(axes)[:, 0].prod())

        def distances(flat: Floats, chosen: slice) -> Floats:
            z = planes[:, :1] + (flat * planes[:, None, 1:]).sum(axis=-1)
            here = np.dstack([np.broadcast_to(flat, (*z.shape, 2)), z])
            return anatomy.values(map_points(anatomy.frame, here), chosen)

        share = (0.5 - distances(places, slice(1))[..., 0] / cell).clip(0, 1) + 1e-6
        self.middles = share @ places[0] / share.sum(axis=1)[:, None]
        self.radii = np.sqrt(share.sum(axis=1) / np.pi) * cell
        rings = self.middles[:, None] + self.radii[:, None, None] * _POLAR.reshape(-1, 2)
        self.spectra, self.energy = _spectra(distances(rings, slice(2)) / self.radii[:, None, None])

    def misfits(self, shape: tuple[Array, Floats]) -> Floats:
        """(plane, mirror, turn): the mean squared difference from a section's shape."""
        spectrum, energy = shape
        both = np.einsum("prkf,mrkf->pmk", self.spectra, [spectrum[0].conj(), spectrum[0]])
        match = np.fft.irfft(both, len(_ANGLES))
        return np.asarray(self.energy[:, None, None] + energy[0] - 2 * match)


def section_shape(samples: SamplePoints) -> tuple[Array, Floats]:
    cut = samples.section.cut
    middle = places_of(cut.vessel > 0, cut.density).mean(axis=0)
    rings = (middle + samples.radius * _POLAR.reshape(-1, 2)).clip(*_centers(samples))
    values = np.column_stack([look_up(distance, rings) for distance in cut.distances])
    return _spectra(values[None] / samples.radius)


def every_start(samples: SamplePoints, cuts: PlaneShapes) -> tuple[Floats, Floats]:
    """The probes laid on the first plane (mirror, turn, point, x y), and each pose's misfit."""
    cut = samples.section.cut
    unit = (samples.pixels - places_of(cut.vessel > 0, cut.density).mean(axis=0)) / samples.radius
    turned = (unit @ [[1, 1], [1j, -1j]]).T[:, None] * np.exp(1j * _ANGLES)[:, None]
    starts = cuts.middles[0] + cuts.radii[0] * np.stack([turned.real, turned.imag], axis=-1)
    return starts, cuts.misfits(section_shape(samples))[0]


def likely_stacks(
    anatomy: MriFields,
    sections: Sequence[SamplePoints],
    positions: Floats,
    count: int,
    progress: Progress,
) -> list[Stack]:
    """The best stacks that lie well apart, the two directions taking turns."""
    z = map_points(np.linalg.inv(anatomy.frame), anatomy.inside)[:, 2]
    heights = np.arange(z.min(), z.max() + _STEP_MM / 2, _STEP_MM)
    shapes = [section_shape(samples) for samples in sections]
    sizes = np.log([each.radius * (each.section.pixel_mm or np.nan) for each in sections])
    if np.isnan(sizes).any():
        sizes = np.log([each.radius for each in sections])
    found: list[tuple[float, Stack]] = []
    for slopes, _ in progress.each(_SLOPES):
        cuts = PlaneShapes(anatomy, np.array([(height, *slopes) for height in heights]))
        misfits = np.array([cuts.misfits(shape).min(axis=(1, 2)) for shape in shapes])
        for stretch in (way * each for way in (1, -1) for each in STRETCHES):
            at = heights[:, None] + stretch * positions
            fits = np.array(
                [
                    np.interp(*each)
                    for each in zip(at.T, [heights] * len(shapes), misfits, strict=True)
                ]
            )
            scales = np.interp(at, heights, np.log(cuts.radii)) - sizes
            uneven = (scales - np.median(scales, axis=1, keepdims=True)) ** 2
            beyond = (np.abs(at - z.min() / 2 - z.max() / 2) - np.ptp(z) / 2).clip(0, 1)
            costs = (np.log(0.004 + fits.T + 2 * uneven.clip(max=0.02)) + 0.5 * beyond).mean(axis=1)
            found += [
                (cost, Stack(h, stretch, slopes)) for cost, h in zip(costs, heights, strict=True)
            ]
    found.sort(key=lambda each: each[0])
    ways = (1, -1) if np.ptp(positions) else (1,)
    kept: list[Stack] = []
    for turn in range(count):
        way = ways[turn % len(ways)]
        others = [each.height for each in kept if each.stretch * way > 0]
        fresh = (
            stack
            for _, stack in found
            if stack.stretch * way > 0 and all(abs(stack.height - h) > 1.2 for h in others)
        )
        kept += [stack for stack, _ in zip(fresh, range(1), strict=False)]
    return kept


def _centers(samples: SamplePoints) -> Floats:
    raster = samples.section.cut.density
    return np.array([raster.origin, raster.origin + raster.spacing * (raster.size - 1)])


def _spectra(distances: Floats) -> tuple[Array, Floats]:
    soft = np.tanh(distances / _REACH).reshape(len(distances), len(_RADII), len(_ANGLES), 2)
    soft *= np.sqrt(_RADII / _RADII.sum() / len(_ANGLES) / 2)[:, None, None]
    return np.fft.rfft(soft, axis=2), (soft**2).sum(axis=(1, 2, 3))

"""Points of one section, and how well they sit in the MRI.

The 3D fit moves these few points rather than whole pictures. Each section has slack: smooth
in-plane moves at a price, so that its warp is not mistaken for a tilt or a shift of the stack.
"""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from napari_plaque.core.arrays import Array, Floats, Mask
from napari_plaque.core.grid import map_points
from napari_plaque.core.least_squares import Linearization, gauss_newton, normal_equations
from napari_plaque.core.tissues import LUMEN, WALL
from napari_plaque.histology.mri_fields import (
    INNER,
    OUTER,
    TEXTURE,
    MriFields,
    sample_fields,
    texture,
)
from napari_plaque.histology.section import Section, places_of
from napari_plaque.register.engine import Raster
from napari_plaque.vessel.outlines import trace_rings

OUTLINE_MM = 0.07
LANDMARK_MM = 0.12
WARP_MM, WARP_AFTER_PHOTOGRAPH_MM = 0.22, 0.12
# Neighboring points err alike. They count as this many independent ones.
_OUTLINE_VOTES, _MOST_TEXTURE_VOTES = 50, 150
_OUTLINE_POINTS, _TEXTURE_POINTS, _WARP_MODES = 90, 500, 24


@dataclass(frozen=True, eq=False)
class SamplePoints:
    """Points of the outer wall, the lumen, the interior and the landmarks, in this order.

    `shape` is the same points about the vessel's middle, in radii of a disk of its area.
    `warps` is (point, mode): smooth moves in mm, each of one standard deviation.
    """

    section: Section
    pixels: Floats
    shape: Floats
    radius: float
    kinds: tuple[slice, slice, slice, slice]
    stain: Floats
    warps: Floats
    texture_votes: float
    # What the other sections say: the mix of contrasts, and MRI mm per radius of `shape`.
    usual_blend: Floats | None = None
    usual_size_mm: float | None = None

    @classmethod
    def of(cls, section: Section, radius_mm: float) -> "SamplePoints":
        """`radius_mm` is roughly that of the vessel in the MRI."""
        cut, raster = section.cut, section.cut.density
        area = places_of(cut.vessel > 0, raster)
        pixel_mm = radius_mm / np.sqrt(len(area) / np.pi)
        wall = (cut.vessel == WALL) & (cut.distances[0].data < -1.5 * raster.spacing[0])
        wall &= cut.distances[1].data > 1.5 * raster.spacing[0]
        wall = wall if wall.sum() > 50 else cut.vessel == WALL
        chosen = _spread(int(wall.sum()), _TEXTURE_POINTS)
        groups = [
            *(_border(distance) for distance in cut.distances),
            places_of(wall, raster)[chosen],
            section.pairs[:, :2],
        ]
        if not (cut.vessel == LUMEN).any():
            groups[INNER] = np.zeros((0, 2))
        pixels = np.vstack(groups)
        flat = section.to_block.map_points(pixels) if section.to_block else pixels
        flat = flat - (section.to_block.map_points(area[::7]) if section.to_block else area).mean(0)
        radius = float(np.sqrt(len(area) * raster.spacing.prod() / np.pi))
        shape = flat / (radius * (section.to_block.scale if section.to_block else 1))
        ends = np.cumsum([0, *map(len, groups)]).tolist()
        outer, inner, interior, marks = map(slice, ends, ends[1:])
        stain = texture(raster.data, wall, np.full(2, pixel_mm))
        size = WARP_AFTER_PHOTOGRAPH_MM if section.to_block else WARP_MM
        kinds = (outer, inner, interior, marks)
        warps, votes = size * _smooth_modes(shape), _independent_places(stain, wall)
        return cls(section, pixels, shape, radius, kinds, stain[wall][chosen], warps, votes)

    def blend(self, textures: Floats, chosen: slice = slice(None)) -> tuple[Floats, Floats]:
        """The mix of MRI contrasts that looks most like this stain, and what it leaves over."""
        textures = textures - textures.mean(axis=0)
        stain, usual = self.stain[chosen] - self.stain.mean(), self.usual_blend
        hold = len(stain) * (0.03 if usual is None else 2.0)
        wanted = textures.T @ stain + (0 if usual is None else hold * usual)
        blend = np.linalg.solve(textures.T @ textures + hold * np.eye(len(wanted)), wanted)
        return blend, textures @ blend - stain


class Equations(NamedTuple):
    """Of the slack's modes, then the section's height and its slopes along x and y.

    `shares` are each point's part in the cost, and `slope` points downhill.
    """

    cost: float
    shares: Floats
    slope: Floats
    curvature: Floats


@dataclass(frozen=True, eq=False)
class PosedPoints:
    """Probes in the x and y of the anatomy's frame: `start` moved by `amounts` of slack."""

    samples: SamplePoints
    start: Floats
    slack: Floats
    amounts: Floats
    cost: float = np.inf
    shares: Floats = field(default_factory=lambda: np.zeros(0))
    # The number of a landmark that has no say.
    ignored: int = -1

    @classmethod
    def at(cls, samples: SamplePoints, start: Floats) -> "PosedPoints":
        x, y = (start - start.mean(axis=0)).T
        one, none = np.ones_like(x), np.zeros_like(x)
        growth = 0.03 if samples.usual_size_mm else 0.07
        linear = [(3 * one, none), (none, 3 * one), (-y, x), (growth * x, growth * y)]
        linear += [(0.04 * x, -0.04 * y), (0.04 * y, 0.04 * x)]
        bends = np.einsum("pm,ij->pijm", samples.warps, np.eye(2)).reshape(len(x), 2, -1)
        slack = np.concatenate([np.transpose(linear, (2, 1, 0)), bends], axis=2).astype(np.float32)
        return cls(samples, start, slack, np.zeros(slack.shape[2]))

    @property
    def flat(self) -> Floats:
        return np.asarray(self.start + self.slack @ self.amounts.astype(np.float32))

    def lifted(self, plane: Floats) -> Floats:
        """In the frame, on the plane z = height + slopes · (x, y)."""
        flat = self.flat
        return np.column_stack([flat, plane[0] + flat @ plane[1:]])

    def equations(self, anatomy: MriFields, plane: Floats, softness: float = 1.0) -> Equations:
        """Gauss-Newton's, for a cost that is a negative log likelihood."""
        here = self.lifted(plane)
        values, gradients = sample_fields(
            anatomy.fields, anatomy.grid, map_points(anatomy.frame, here)
        )
        gradients = np.tensordot(anatomy.frame[:3, :3].T, gradients, 1)
        outer, inner, interior, marks = self.samples.kinds
        misses, pulls, weights = np.zeros(len(here)), np.zeros((len(here), 3)), np.zeros(len(here))
        shares = np.zeros(len(here))
        unit = softness * max(OUTLINE_MM, 0.4 * float(anatomy.grid.spacing.min()))
        for kind, border in ((outer, OUTER), (inner, INNER)):
            misses[kind], pulls[kind] = values[kind, border], gradients[:, kind, border].T
            votes = _OUTLINE_VOTES / 2 / max(1, kind.stop - kind.start)
            # Tears and slips of the pen have heavy tails.
            excess = 1 + (misses[kind] / unit) ** 2 / 3
            weights[kind] = votes / excess / unit**2
            shares[kind] = 1.5 * votes * np.log(excess)
        blend, left = self.samples.blend(values[interior, TEXTURE])
        variance = (float(left.var()) + 0.02) / (float(self.samples.stain.var()) + 0.02)
        misses[interior], pulls[interior] = left, (gradients[:, interior, TEXTURE] @ blend).T
        weights[interior] = self.samples.texture_votes / len(left) / variance / softness**2
        uneven = (left**2 - np.mean(left**2)) / (left.var() + 0.02)
        shares[interior] = self.samples.texture_votes / 2 / len(left) * (np.log(variance) + uneven)
        cost = float(self.amounts @ self.amounts / 2 + shares.sum())
        rows = np.arange(marks.start)
        misses, pulls, weights = misses[rows], pulls[rows], weights[rows]
        if marks.stop > marks.start:
            off = here[marks] - map_points(
                np.linalg.inv(anatomy.frame), self.samples.section.pairs[:, 2:]
            )
            heard = np.arange(len(off)) != self.ignored
            excess = 1 + heard * (off**2).sum(axis=1) / LANDMARK_MM**2 / 25
            cost += 12.5 * float(np.log(excess).sum())
            rows = np.r_[rows, np.repeat(np.arange(marks.start, marks.stop), 3)]
            misses, pulls = np.r_[misses, off.ravel()], np.vstack([pulls, *[np.eye(3)] * len(off)])
            weights = np.r_[weights, np.repeat(heard / excess / LANDMARK_MM**2, 3)]
        along = (pulls[:, :2] + pulls[:, 2:] * plane[1:]).astype(np.float32)
        by_slack = along[:, :1] * self.slack[rows, 0] + along[:, 1:] * self.slack[rows, 1]
        jacobian = np.column_stack([by_slack, pulls[:, 2], pulls[:, 2:] * here[rows, :2]])
        slope, curvature = normal_equations(jacobian, misses, weights)
        prior = np.r_[np.ones(len(self.amounts)), 0, 0, 0]
        slope = slope - np.r_[self.amounts, 0, 0, 0]
        return Equations(cost, shares, slope, curvature + np.diag(prior))

    def moved(self, step: Floats) -> "PosedPoints":
        return replace(self, amounts=self.amounts + step)

    def scored(self, anatomy: MriFields, plane: Floats) -> "PosedPoints":
        cost, shares, *_ = self.equations(anatomy, plane)
        return replace(self, cost=cost, shares=shares)

    def settled(
        self, anatomy: MriFields, plane: Floats, steps: int = 7, softness: float = 3
    ) -> "PosedPoints":
        """With the slack that suits this plane best. The cost begins soft, to reach further."""

        def linearize(posed: PosedPoints, step: int) -> Linearization:
            *_, slope, curvature = posed.equations(anatomy, plane, max(1, softness * 0.7**step))
            return Linearization(slope[:-3], curvature[:-3, :-3])

        found = gauss_newton(self, linearize, PosedPoints.moved, steps, boost=1.2, adapts=False)
        return found.scored(anatomy, plane)


def _independent_places(stain: Floats, wall: Mask) -> float:
    """Bartlett's estimate: coarse layers match by chance far more easily than fine specks do."""
    known = np.where(wall, stain - stain[wall].mean(), 0)
    power = np.abs(np.fft.fft2(known, np.multiply(known.shape, 2).tolist())) ** 2
    patch = power.size * (power**2).sum() / power.sum() ** 2 if power.any() else np.inf
    return float(min(wall.sum() / patch, _MOST_TEXTURE_VOTES))


def _spread(count: int, most: int) -> Array:
    """Indices that the golden ratio scatters, so that they form no stripes."""
    return np.unique((np.arange(most) * 0.6180339887 % 1 * count).astype(int))


def _border(distance: Raster) -> Floats:
    """Without the stretches where the picture's edge cuts the tissue."""
    rings = np.vstack([np.zeros((0, 2)), *(ring.points for ring in trace_rings(-distance.data))])
    rings = rings[((rings > 0) & (rings < np.array(distance.shape) - 1)).all(axis=1), ::-1]
    chosen = np.linspace(0, len(rings), min(len(rings), _OUTLINE_POINTS), endpoint=False)
    return np.asarray(rings[chosen.astype(int)] * distance.spacing + distance.origin)


def _smooth_modes(shape: Floats) -> Floats:
    """The main modes of a random field of unit variance that stays alike over 0.6 radii."""
    anchors = shape[_spread(len(shape), 80)]
    between, towards = (
        np.exp(-((each[:, None] - anchors) ** 2).sum(axis=2) / (2 * 0.6**2))
        for each in (anchors, shape)
    )
    strengths, modes = np.linalg.eigh(between)
    return np.asarray(towards @ modes[:, -_WARP_MODES:] / np.sqrt(strengths[-_WARP_MODES:] + 1e-6))

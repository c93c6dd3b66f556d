"""A diseased carotid bifurcation as a continuous shape that can be sampled anywhere.

Coordinates are patient mm (LPS) in array order: z, y, x. The arrays of a query broadcast, so three
open axes give a grid and three full arrays give any set of points.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from napari_plaque.core.arrays import Array, Floats, LabelArray
from napari_plaque.core.tissues import DEFAULT_TISSUES, LUMEN, WALL
from napari_plaque.phantom.plaque import Plaque

# Labels of an artery: 0 outside, a tissue in the wall, and this in the lumen.
BLOOD = max(DEFAULT_TISSUES) + 1

NARROWEST_RADIUS_MM = 1.1
RIPPLE_MM = 0.22
# The slant levels off over this length, so that the artery stays in the neck.
SLANT_LENGTH_MM = 20.0
WINDING_LENGTH_MM = 9.0


class Circle(NamedTuple):
    """A cross-section at each height. The center is x + iy, which makes turns products."""

    center: Array
    radius: Floats

    def distance(self, y: Floats, x: Floats) -> Floats:
        """Millimeters outside the circle; negative within."""
        return np.asarray(
            np.sqrt((y - self.center.imag) ** 2 + (x - self.center.real) ** 2) - self.radius
        )


class Section(NamedTuple):
    """The main vessel (common, then internal) and the external branch that grows out of it."""

    lumen: Circle
    outer: Circle
    branch_lumen: Circle
    branch_outer: Circle


@dataclass(frozen=True, eq=False)
class Artery:
    """Radii are those of the healthy lumen; directions are unit numbers x + iy."""

    position: complex
    divider_z: float
    slant: complex
    to_branch: complex
    common_radius: float
    bulb_radius: float
    internal_radius: float
    external_radius: float
    wall_mm: float
    to_plaque: complex
    twist_per_mm: float
    plaque_z: float
    plaque_mm: float
    plaque_length_mm: float
    outward_share: float
    ripple_phases: tuple[float, ...]
    stagnation: float
    plaque: Plaque
    winding: complex = 0j
    narrowest_mm: float = NARROWEST_RADIUS_MM

    @classmethod
    def random(cls, rng: Generator, position: complex = 0j, divider_z: float = 0.0) -> "Artery":
        """An artery whose lumen divides at `divider_z`. A positive x makes it a left one."""
        size = rng.uniform(0.86, 1.14)
        medial = -1 if position.real > 0 else 1
        # The external carotid leaves to the front and middle; plaque grows on the far wall.
        heading = -np.pi / 2 + medial * rng.uniform(-0.2, 0.9)
        plaque_z = divider_z + rng.uniform(-5, 1)
        return cls(
            position=position,
            divider_z=divider_z,
            slant=complex(*rng.uniform(-0.15, 0.15, 2)),
            to_branch=complex(np.exp(1j * heading)),
            common_radius=3.15 * size,
            bulb_radius=3.8 * size * rng.uniform(0.95, 1.05),
            internal_radius=2.45 * size,
            external_radius=size * rng.uniform(1.7, 2.1),
            wall_mm=rng.uniform(0.75, 1.1),
            to_plaque=-complex(np.exp(1j * (heading + rng.uniform(-1.1, 1.1)))),
            twist_per_mm=rng.uniform(-0.04, 0.04),
            plaque_z=plaque_z,
            plaque_mm=rng.uniform(2.1, 6.1),
            plaque_length_mm=rng.uniform(7.5, 12),
            outward_share=rng.uniform(0.35, 0.6),
            ripple_phases=tuple(rng.uniform(0, 2 * np.pi, 2).tolist()),
            stagnation=rng.random(),
            plaque=Plaque.random(rng),
        )

    def varied(self, rng: Generator) -> "Artery":
        """The same artery winding, and either healthy, as it was, or tightly narrowed."""
        winding = complex(*rng.normal(0, 1.6, 2))
        disease = rng.choice(["healthy", "as it was", "narrowed"], p=(0.3, 0.45, 0.25))
        if disease == "narrowed":
            load, narrowest = rng.uniform(5, 7), rng.uniform(0.6, 1.0)
            return replace(
                self, winding=winding, plaque_mm=load, outward_share=0.15, narrowest_mm=narrowest
            )
        return replace(self, winding=winding, plaque_mm=self.plaque_mm * (disease != "healthy"))

    def section(self, z: Floats) -> Section:
        height = z - self.divider_z
        past = _step(height / 8)
        healthy = self.common_radius + (self.internal_radius - self.common_radius) * past
        bulge = self.bulb_radius - (self.common_radius + self.internal_radius) / 2
        healthy = healthy + bulge * np.exp(-(((height + 1) / 7) ** 2))
        load = self.plaque_mm * np.exp(-(((z - self.plaque_z) / self.plaque_length_mm) ** 2))
        # A tenth of the load lies all around; the rest pushes lumen and outer wall apart.
        radius = np.maximum(healthy - (1 - self.outward_share) * 0.55 * load, self.narrowest_mm)
        offset = 0.45 * load * self._plaque_side(z)
        branch_radius = np.minimum(self.external_radius, radius + 2 * past)
        spread = self.to_branch * (radius + branch_radius + 0.3) * 2 * _step(height / 9)
        course = self.position + self.slant * SLANT_LENGTH_MM * np.tanh(z / SLANT_LENGTH_MM)
        course = course + self.winding * np.sin(z / WINDING_LENGTH_MM)
        center = course - 0.35 * spread - (1 - self.outward_share) * offset
        return Section(
            Circle(center, radius),
            Circle(center + offset, radius + self.wall_mm + 0.55 * load),
            Circle(center + spread, branch_radius),
            Circle(center + spread, branch_radius + self.wall_mm),
        )

    def bounds(self, z: Floats) -> Floats:
        """The lowest and the highest (y, x) of the artery at these heights."""
        _, outer, _, branch = self.section(z)
        centers = np.concatenate([outer.center, branch.center])
        reach = np.concatenate([outer.radius, branch.radius]) + RIPPLE_MM + 0.5
        places = np.stack([centers.imag, centers.real])
        return np.stack([(places - reach).min(axis=1), (places + reach).max(axis=1)])

    def labels(self, z: Floats, y: Floats, x: Floats) -> LabelArray:
        """0 outside the artery, `BLOOD` in its lumen, and the tissue in its wall."""
        section = self.section(z)
        first, second = self.ripple_phases
        y, x = (
            y + RIPPLE_MM * np.sin(0.7 * x + 0.2 * z + first),
            x + RIPPLE_MM * np.sin(0.6 * y - 0.25 * z + second),
        )
        to_branch = section.branch_lumen.distance(y, x)
        to_lumen = _merge(section.lumen.distance(y, x), to_branch, 0.6)
        to_outside = -_merge(section.outer.distance(y, x), to_branch - self.wall_mm, 1.5)
        labels = (to_lumen < 0) * np.uint8(BLOOD)
        wall = (to_lumen >= 0) & (to_outside > 0)

        def in_wall(values: Array) -> Array:
            return np.broadcast_to(values, wall.shape)[wall]

        points = np.stack([in_wall(z), y[wall], x[wall]])
        ray = points[2] + 1j * points[1] - in_wall(section.lumen.center)
        angle = np.angle(ray * in_wall(self._plaque_side(z).conj()))
        labels[wall] = self.plaque.tissues(
            points, points[0] - self.plaque_z, angle, to_lumen[wall], to_outside[wall]
        )
        return np.asarray(labels)

    def slow_flow(self, z: Floats, y: Floats, x: Floats) -> Floats:
        """From 0 to 1, how still the blood lies. It eddies in the bulb, opposite the branch."""
        lumen = self.section(z).lumen
        eddy = Circle(lumen.center - self.to_branch * lumen.radius, 0.75 * lumen.radius)
        in_bulb = np.exp(-(((z - self.divider_z) / 6) ** 2))
        return np.asarray(self.stagnation * in_bulb * _step(-eddy.distance(y, x) / 0.6))

    def _plaque_side(self, z: Floats) -> Array:
        turn = self.twist_per_mm * (z - self.plaque_z)
        return np.asarray(self.to_plaque * (np.cos(turn) + 1j * np.sin(turn)))


def vessel_mask(labels: LabelArray) -> LabelArray:
    """Lumen and wall from an artery's labels."""
    return np.select([labels == BLOOD, labels > 0], [LUMEN, WALL]).astype(np.uint8)


def _step(value: Floats) -> Floats:
    return np.asarray(0.5 + 0.5 * np.tanh(value))


def _merge(first: Floats, second: Floats, fillet_mm: float) -> Floats:
    """The distance to the union of two shapes, with the crease between them rounded."""
    overlap = np.maximum(fillet_mm - np.abs(first - second), 0)
    return np.asarray(np.minimum(first, second) - overlap**2 / (4 * fillet_mm))

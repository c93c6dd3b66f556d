"""The neck around the carotids. It changes slowly along z, so each slice is drawn once."""

from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np
from numpy.random import Generator

from napari_plaque.core.arrays import Array, Floats
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.phantom.artery import Artery
from napari_plaque.phantom.canvas import Canvas
from napari_plaque.phantom.randomness import Texture, stream
from napari_plaque.phantom.signals import Signals

Anatomy: TypeAlias = Literal["plaque", "healthy", "varied"]

# The sign of x on each side of the patient.
SIDES = {"right": -1, "left": 1}
WARP_MM = 0.7
EDGE_MM = 0.5


@dataclass(frozen=True)
class Organ:
    """An ellipse in each slice, turned by `turn` radians. Centers are x + iy in mm."""

    material: str
    center: complex | Array
    radii: tuple[float, float]
    turn: float = 0.0


@dataclass(frozen=True, eq=False)
class Body:
    """One subject's neck, centered on x = y = 0, with both bifurcations a little above z = 0."""

    seed: int
    radii: tuple[float, float]
    arteries: dict[str, Artery]
    anatomy: Anatomy = "plaque"

    @classmethod
    def random(cls, seed: int, anatomy: Anatomy = "plaque") -> "Body":
        rng = stream(seed, "body")
        radii = rng.uniform(55, 61), rng.uniform(55, 61)
        front = rng.uniform(-21, -17)
        arteries = {}
        for side, sign in SIDES.items():
            position = complex(sign * rng.uniform(23, 26), front + rng.uniform(-2, 2))
            arteries[side] = Artery.random(stream(seed, side), position, rng.uniform(1, 5))
            if anatomy == "healthy":
                arteries[side] = replace(arteries[side], plaque_mm=0)
            elif anatomy == "varied":
                arteries[side] = arteries[side].varied(stream(seed, side, "varied"))
        return cls(seed, radii, arteries, anatomy)

    def draw(self, canvas: Canvas, signals: Signals, progress: Progress = SILENT) -> None:
        """Everything but the carotids themselves."""
        rng = stream(self.seed, "organs")
        place = canvas.z, canvas.y, canvas.x
        warp = WARP_MM * Texture.random(rng, (14, 5, 5), fields=2).on_grid(*place).clip(-2.5, 2.5)
        grain = Texture.random(rng, (6, 1.2, 1.2), fields=1).on_grid(*place)[0]
        sheets = Texture.random(rng, (16, 4, 4), fields=1).on_grid(*place)[0]
        # Thin sheets of fat run through muscle, and strands of fibrous tissue through fat.
        marbling = {
            "muscle": ("fat", 0.55 * np.maximum(1 - np.abs(sheets) / 0.13, 0)),
            "fat": ("muscle", np.clip(0.1 + 0.15 * grain, 0, 1)),
        }
        for organ, _ in progress.each(self._organs(rng, canvas.z)):
            rows, columns = window = canvas.window(_bounds(organ))
            part, where = canvas.part(window), (..., rows, columns)
            share = _share(organ, part.y[:, None] + warp[0][where], part.x + warp[1][where])
            part.cover(share, signals.levels[organ.material])
            if organ.material in marbling:
                material, amount = marbling[organ.material]
                part.cover(share * amount[where], signals.levels[material])
        canvas.values[:] *= 1 + 0.04 * grain

    def _organs(self, rng: Generator, z: Floats) -> list[Organ]:
        """In drawing order: later organs cover earlier ones."""
        width, depth = self.radii
        fat = rng.uniform(4, 7)
        organs = [
            Organ("skin", 0j, (width, depth)),
            Organ("fat", 0j, (width - 1.5, depth - 1.5)),
            Organ("muscle", 20j, (width - fat - 5, depth - fat - 21)),
            Organ("muscle", -30j, (19, 19)),
        ]
        for side, sign in SIDES.items():
            # The nested muscles of the back of the neck, each wrapped in fat.
            for center, radii in ((sign * 18 + 27j, (22, 12)), (sign * 12 + 26j, (13, 7))):
                organs.append(Organ("fat", center, (radii[0] + 1.2, radii[1] + 1.2), -sign * 0.75))
                organs.append(Organ("muscle", center, radii, -sign * 0.75))
            organs += _beside(self.arteries[side], sign, rng, z, self.anatomy == "varied")
        airway = rng.uniform(7, 10), rng.uniform(6, 9)
        return [
            *organs,
            Organ("gland", -30j, (airway[0] + 2.5, airway[1] + 2.5)),
            Organ("air", -30j, airway),
            Organ("bone", 14j, (15, 12)),
            Organ("bone", 29j, (3.5, 10)),
            Organ("marrow", 14j, (13.8, 10.8)),
            Organ("marrow", 29j, (2.5, 9)),
            Organ("bone", -2j, (12, 9)),
            Organ("marrow", -2j, (10.8, 7.8)),
            Organ("spinal fluid", 14j, (10, 7)),
            Organ("spinal cord", 14j, (6, 4)),
        ]


def _beside(artery: Artery, sign: int, rng: Generator, z: Floats, is_varied: bool) -> list[Organ]:
    """The organs of one side, which follow the artery's course."""
    _, outer, _, branch = artery.section(z)
    vein = rng.uniform(5, 7.5), rng.uniform(3, 4.5)
    bearing = rng.uniform(-0.1, 0.5)
    outward = complex(sign * np.cos(bearing), np.sin(bearing))
    gap, venous = rng.uniform(0.8, 1.8), "venous blood"
    if is_varied:
        # A vein may be round, lie against the artery, and look like it.
        vein, gap = (vein[1] * rng.uniform(1, 1.8), vein[1]), rng.uniform(-0.2, 1)
        venous = str(rng.choice(["venous blood", "blood", "slow blood"]))
    jugular = outer.center + outward * (outer.radius + vein[1] + gap)
    vein_turn = sign * (bearing + np.pi / 2)
    sheath = rng.uniform(5.5, 8)

    def near(x: float, y: float) -> complex:
        return artery.position + complex(sign * x, y) + complex(*rng.uniform(-1, 1, 2))

    return [
        Organ("muscle", near(15, -3), (22, rng.uniform(7, 9)), sign * 1.05),
        Organ("muscle", near(-11, 9), (8, 5)),
        Organ("gland", near(-2, -18), (8, 6), sign * 0.6),
        Organ("fat", outer.center, (sheath, sheath + 1)),
        Organ("fat", branch.center, (4.8, 4.8)),
        Organ("gland", near(7, -10), (rng.uniform(2, 3.5), 2), rng.uniform(0, np.pi)),
        Organ("fat", jugular, (vein[0] + 1.8, vein[1] + 1.6), vein_turn),
        Organ("fibrous", jugular, (vein[0] + 0.5, vein[1] + 0.5), vein_turn),
        Organ(venous, jugular, vein, vein_turn),
        Organ("fibrous", complex(sign * 16, 2), (2.5, 2.5)),
        Organ("blood", complex(sign * 16, 2), (1.8, 1.8)),
    ]


def _bounds(organ: Organ) -> Floats:
    center = np.atleast_1d(organ.center)
    places = np.stack([center.imag, center.real])
    cos, sin = np.cos(organ.turn), np.sin(organ.turn)
    reach = np.hypot(*(np.array([[sin, cos], [cos, sin]]) * organ.radii).T)
    reach += 2.5 * WARP_MM + 2 * EDGE_MM
    return np.stack([places.min(axis=1) - reach, places.max(axis=1) + reach])


def _share(organ: Organ, y: Floats, x: Floats) -> Floats:
    """How much of each voxel the organ fills."""
    center = np.asarray(organ.center, dtype=np.complex64).reshape(-1, 1, 1)
    y, x = y - center.imag, x - center.real
    cos, sin = float(np.cos(organ.turn)), float(np.sin(organ.turn))
    first, second = organ.radii
    radius = np.sqrt(((cos * x + sin * y) / first) ** 2 + ((cos * y - sin * x) / second) ** 2)
    return np.asarray(np.clip(0.5 + (1 - radius) * (min(organ.radii) / EDGE_MM), 0, 1))

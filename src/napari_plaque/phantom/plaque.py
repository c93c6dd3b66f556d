"""What a plaque is made of, in coordinates that follow the wall."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from napari_plaque.core.arrays import Floats, LabelArray
from napari_plaque.core.tissues import DEFAULT_TISSUES
from napari_plaque.phantom.randomness import Texture

FIBROUS, CORE, CALCIFICATION, LOOSE_MATRIX, HEMORRHAGE = DEFAULT_TISSUES

# A wall thinner than this is all fibrous, and so is its outermost layer.
THINNEST_PLAQUE_MM = 1.4
OUTER_LAYER_MM = 0.3
BORDER_ROUGHNESS = 0.2
HEMORRHAGE_CHANCE = 0.4


@dataclass(frozen=True)
class Deposit:
    """An ellipsoid of one tissue that bends around the lumen.

    Its center and radii are in mm along the artery from the plaque's peak, radians around the
    lumen from the thickest side, and depth from 0 at the lumen to 1 at the outer wall.
    """

    tissue: int
    center: tuple[float, float, float]
    radii: tuple[float, float, float]
    reaches_lumen: bool = False

    def reach(self, along: Floats, angle: Floats, depth: Floats) -> Floats:
        """Squared distance from the center, 1 at the border."""
        turn = np.abs(angle - self.center[1])
        return np.asarray(
            ((along - self.center[0]) / self.radii[0]) ** 2
            + (np.minimum(turn, 2 * np.pi - turn) / self.radii[1]) ** 2
            + ((depth - self.center[2]) / self.radii[2]) ** 2
        )


@dataclass(frozen=True, eq=False)
class Plaque:
    """Deposits in a fibrous wall; later ones cover earlier ones."""

    deposits: tuple[Deposit, ...]
    cap_mm: float
    roughness: Texture

    @classmethod
    def random(cls, rng: Generator) -> "Plaque":
        cores = [_core(rng, size) for size in (1.0, 0.55)[: rng.integers(1, 3)]]
        bleeds = [_bleed(rng, cores[0])] if rng.random() < HEMORRHAGE_CHANCE else []
        loose = [_loose_matrix(rng) for _ in range(rng.integers(1, 4))]
        calcium = [_calcification(rng) for _ in range(rng.integers(2, 11))]
        return cls(
            deposits=(*cores, *bleeds, *loose, *calcium),
            cap_mm=rng.uniform(0.3, 1.0),
            roughness=Texture.random(rng, (2.2, 1.1, 1.1), fields=len(DEFAULT_TISSUES) + 1),
        )

    def tissues(
        self, points: Floats, along: Floats, angle: Floats, to_lumen: Floats, to_outside: Floats
    ) -> LabelArray:
        """The tissue at wall `points` (rows z, y, x), given their places in the wall."""
        thickness = to_lumen + to_outside
        labels = np.full(thickness.shape, FIBROUS, dtype=np.uint8)
        inner = np.flatnonzero((thickness > THINNEST_PLAQUE_MM) & (to_outside > OUTER_LAYER_MM))
        along, angle, to_lumen = along[inner], angle[inner], to_lumen[inner]
        depth = to_lumen / thickness[inner]
        rough = self.roughness.at(points[:, inner])
        under_cap = to_lumen > self.cap_mm * np.exp(0.4 * rough[0])
        borders = 1 + 2 * BORDER_ROUGHNESS * rough
        for deposit in self.deposits:
            inside = deposit.reach(along, angle, depth) < borders[deposit.tissue]
            if not deposit.reaches_lumen:
                inside &= under_cap
            if deposit.tissue == HEMORRHAGE:
                inside &= labels[inner] == CORE
            labels[inner[inside]] = deposit.tissue
        return labels


def _core(rng: Generator, size: float) -> Deposit:
    size *= rng.uniform(0.9, 1.4)
    return Deposit(
        CORE,
        (rng.normal(0, 2.5), rng.normal(0, 0.4 / size), rng.uniform(0.42, 0.66)),
        (size * rng.uniform(7, 12), size * rng.uniform(0.9, 1.5), rng.uniform(0.32, 0.48)),
    )


def _bleed(rng: Generator, core: Deposit) -> Deposit:
    along, angle, depth = rng.normal(core.center, np.multiply(core.radii, 0.25)).tolist()
    length, arc, width = (rng.uniform(0.55, 1.0, 3) * core.radii).tolist()
    return Deposit(HEMORRHAGE, (along, angle, depth), (length, arc, width))


def _loose_matrix(rng: Generator) -> Deposit:
    return Deposit(
        LOOSE_MATRIX,
        (rng.normal(0, 5), rng.normal(0, 1.1), rng.uniform(0.1, 0.45)),
        (rng.uniform(3, 7), rng.uniform(0.45, 0.95), rng.uniform(0.15, 0.3)),
        reaches_lumen=True,
    )


def _calcification(rng: Generator) -> Deposit:
    beside_lumen = rng.random() < 0.2
    depth = rng.uniform(0.1, 0.3) if beside_lumen else rng.uniform(0.55, 0.85)
    return Deposit(
        CALCIFICATION,
        (rng.normal(0, 5), rng.normal(0, 1.1), depth),
        (rng.uniform(1.5, 4.5), rng.uniform(0.2, 0.65), rng.uniform(0.1, 0.26)),
        reaches_lumen=beside_lumen,
    )

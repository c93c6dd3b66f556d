"""A plaque after surgery and fixation, as a continuous shape in the MRI's patient space."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from napari_plaque.core.arrays import Floats, LabelArray
from napari_plaque.phantom.artery import BLOOD, Artery
from napari_plaque.phantom.plaque import (
    CALCIFICATION,
    CORE,
    FIBROUS,
    HEMORRHAGE,
    LOOSE_MATRIX,
    Plaque,
)
from napari_plaque.phantom.randomness import Texture, stream
from napari_plaque.phantom.signals import Signals

# The middle 15 mm of the specimen keep within this distance of the tube's axis.
REACH_MM = 6.6
_HALF_LENGTH_MM = 7.5
# Without blood pressure an artery is at most this share of its living size.
_LARGEST_SCALE = 0.8


@dataclass(frozen=True, eq=False)
class Excised:
    """`center` is the artery's (z, y, x) that lies at the origin."""

    seed: int
    artery: Artery
    center: Floats
    scale: float
    mixing: Texture

    @classmethod
    def random(cls, seed: int) -> "Excised":
        rng = stream(seed, "specimen")
        artery = Artery.random(rng, position=complex(rng.choice([-1, 1]), 0))
        # Surgeons take out advanced plaques, and the tube keeps them nearly straight.
        artery = replace(artery, plaque_mm=rng.uniform(3.8, 6.1), slant=artery.slant / 2)
        artery = replace(artery, plaque=_advanced(artery.plaque, rng))
        heights = artery.plaque_z + np.linspace(-1, 1, 21) * _HALF_LENGTH_MM / _LARGEST_SCALE
        middle = artery.bounds(heights).mean(axis=0)
        _, outer, _, branch = artery.section(heights)
        reach = max(
            float((np.abs(part.center - complex(*middle[::-1])) + part.radius).max())
            for part in (outer, branch)
        )
        center = np.array([artery.plaque_z, *middle], dtype=np.float32)
        mixing = Texture.random(rng, (1.8, 1.0, 1.0), fields=4)
        return cls(seed, artery, center, min(_LARGEST_SCALE, REACH_MM / (reach + 0.3)), mixing)

    def labels(self, z: Floats, y: Floats, x: Floats) -> LabelArray:
        """0 outside, `BLOOD` in the lumen, and all five tissues in the wall."""
        z, y, x = (at / self.scale + by for at, by in zip((z, y, x), self.center, strict=True))
        return self.artery.labels(z, y, x)

    def appearance(self, table: Mapping[str, ArrayLike], purpose: str, texture: float) -> Signals:
        """Every modality sees the same specks in a tissue, and also a texture of its own."""
        levels = {name: np.asarray(level, np.float32) for name, level in table.items()}
        count = len(levels["fibrous"])
        own = Texture.random(stream(self.seed, "texture", purpose), (1.8, 0.9, 0.9), count)
        levels["air"] = np.zeros(count, np.float32)
        return Signals(levels, replace(own, amplitudes=own.amplitudes * texture), self.mixing)

    def draw(
        self, signals: Signals, around: Floats, z: Floats, y: Floats, x: Floats
    ) -> tuple[LabelArray, Floats]:
        """Labels, and values (channel, ...) with `around` in the lumen and outside."""
        labels = self.labels(z, y, x)
        wall = (labels > 0) & (labels != BLOOD)
        points = np.stack([np.broadcast_to(at, wall.shape)[wall] for at in (z, y, x)])
        values = np.multiply.outer(around, np.ones(wall.shape), dtype=np.float32)
        values[:, wall] = signals.of_wall(labels[wall], points.astype(np.float32))
        return labels, values


def _advanced(plaque: Plaque, rng: Generator) -> Plaque:
    """Cores that are larger and lie anywhere, and less calcium: the paper's 32% and 5%."""
    growth = {CORE: rng.uniform(0.9, 1.6), CALCIFICATION: 0.9}
    deposits = []
    for deposit in plaque.deposits:
        along, angle, depth = deposit.center
        along, angle = along + rng.normal(0, 3), np.angle(np.exp(1j * rng.normal(angle, 0.8)))
        length, arc, width = (growth.get(deposit.tissue, 1) * each for each in deposit.radii)
        deposits.append(replace(deposit, center=(along, angle, depth), radii=(length, arc, width)))
    return replace(plaque, deposits=tuple(deposits))


def three_tissues(labels: LabelArray) -> LabelArray:
    """van Engelen's tissues: hemorrhage counts as core and loose matrix as fibrous."""
    table = np.arange(BLOOD + 1, dtype=np.uint8)
    table[[LOOSE_MATRIX, HEMORRHAGE, BLOOD]] = FIBROUS, CORE, 0
    return np.asarray(table[labels])

"""How bright each material is in each contrast, relative to muscle."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from napari_plaque.core.arrays import Floats, LabelArray
from napari_plaque.core.contrasts import contrast_name
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.tissues import DEFAULT_TISSUES
from napari_plaque.phantom.plaque import FIBROUS
from napari_plaque.phantom.randomness import Texture, stream
from napari_plaque.phantom.scanner import Scanner

CONTRASTS = ("T1", "T2", "PD", "TOF", "CET1", "MPRAGE")

# Plausible values, not measured ones. Fat is scaled by the scanner's suppression.
SIGNALS = {
    "fibrous": (1.05, 1.2, 1.1, 0.9, 1.45, 1.0),
    "necrotic core": (1.15, 0.8, 1.0, 1.0, 1.05, 1.15),
    "calcification": (0.4, 0.3, 0.4, 0.35, 0.4, 0.4),
    "loose matrix": (0.9, 1.7, 1.3, 0.95, 1.65, 0.85),
    "hemorrhage": (1.55, 0.8, 1.0, 1.5, 1.3, 2.5),
    "blood": (0.15, 0.15, 0.15, 3.5, 0.25, 0.3),
    "slow blood": (0.6, 1.05, 0.85, 1.5, 1.1, 0.6),
    "venous blood": (0.25, 0.4, 0.3, 0.6, 0.5, 0.35),
    "muscle": (1.0, 1.0, 1.0, 1.0, 1.0, 1.0),
    "fat": (1.0, 1.15, 1.0, 1.15, 0.9, 0.9),
    "skin": (1.0, 1.1, 1.1, 0.9, 1.2, 0.9),
    "gland": (1.15, 1.6, 1.25, 1.05, 1.6, 1.05),
    "marrow": (0.75, 0.8, 0.7, 0.5, 0.75, 0.7),
    "bone": (0.15, 0.12, 0.15, 0.15, 0.15, 0.15),
    "spinal fluid": (0.45, 2.6, 1.3, 0.5, 0.4, 0.2),
    "spinal cord": (1.05, 1.5, 1.2, 1.0, 0.95, 1.2),
    "air": (0.0, 0.0, 0.0, 0.0, 0.0, 0.0),
}
# Fresh hemorrhage is as in the table; with age it brightens by up to this much.
HEMORRHAGE_AGEING = (0.0, 0.8, 0.35, 0.0, 0.0, 0.0)
SUBJECT_SPREAD = 0.11
TISSUE_SPREAD = 0.14
# No tissue is pure. Deposits hold fibers, and fibrous tissue holds specks of calcium, lipid and
# loose matrix too small to outline. Each is a share that varies: (mean, spread), kept from 0 to 1.
FIBERS_IN_DEPOSITS = (0.12, 0.25)
SPECKS_IN_FIBROUS = {
    "necrotic core": (-0.1, 0.38),
    "loose matrix": (-0.25, 0.38),
    "calcification": (-0.27, 0.34),
}


@dataclass(frozen=True, eq=False)
class Signals:
    """One subject on one scanner. Every result has a row for each chosen contrast."""

    levels: dict[str, Floats]
    wall_texture: Texture
    mixing: Texture

    @classmethod
    def random(cls, seed: int, contrasts: Sequence[str], scanner: Scanner) -> "Signals":
        rng = stream(seed, "signals")
        table = np.array(list(SIGNALS.values()))
        row = list(SIGNALS).index
        table[row("hemorrhage")] += rng.random() * np.array(HEMORRHAGE_AGEING)
        table[row("fat")] *= scanner.fat_signal
        spread = SUBJECT_SPREAD * rng.normal(size=table.shape)
        site = stream(scanner.signal_seed, "sequences").normal(size=table.shape)
        spread += scanner.signal_deviation * site
        spread[row("muscle")] = 0
        chosen = [CONTRASTS.index(contrast) for contrast in contrasts]
        levels = (table * np.exp(spread))[:, chosen].astype(np.float32)
        texture = Texture.random(rng, (2.5, 1.2, 1.2), fields=len(CONTRASTS))
        return cls(
            dict(zip(SIGNALS, levels, strict=True)),
            Texture(texture.wave_vectors, texture.phases, texture.amplitudes[chosen]),
            Texture.random(rng, (3.0, 1.6, 1.6), fields=1 + len(SPECKS_IN_FIBROUS)),
        )

    def of_wall(self, tissues: LabelArray, points: Floats) -> Floats:
        """The signal of wall `points` (rows z, y, x) that hold these tissues."""
        table = np.stack([self.levels[name] for name in ("air", *DEFAULT_TISSUES.values())], axis=1)
        shares = np.array([FIBERS_IN_DEPOSITS, *SPECKS_IN_FIBROUS.values()], dtype=np.float32)
        fibers, *specks = np.clip(shares[:, :1] + shares[:, 1:] * self.mixing.at(points), 0, 1)
        signal = table.take(tissues, axis=1)
        signal += fibers * (table[:, [FIBROUS]] - signal)
        for name, share in zip(SPECKS_IN_FIBROUS, specks, strict=True):
            signal += share * (tissues == FIBROUS) * (self.levels[name][:, None] - signal)
        return np.asarray(signal * np.exp(TISSUE_SPREAD * self.wall_texture.at(points)))

    def of_lumen(self, slow_flow: Floats) -> Floats:
        """Still blood escapes both black-blood suppression and time-of-flight inflow."""
        fast, slow = self.levels["blood"][:, None], self.levels["slow blood"][:, None]
        return np.asarray(fast + (slow - fast) * slow_flow)


def simulated_contrasts(names: Sequence[str]) -> tuple[str, ...]:
    """Standard names, each once.

    >>> simulated_contrasts(["t1w", "CE-T1", "T1"])
    ('T1', 'CET1')
    """
    contrasts = tuple(dict.fromkeys(map(contrast_name, names)))
    if not contrasts or not set(contrasts) <= set(CONTRASTS):
        raise PlaqueError(
            f"Cannot simulate the contrasts {list(names)}. Choose from {', '.join(CONTRASTS)}."
        )
    return contrasts

"""The settings of a simulated scan."""

from dataclasses import dataclass, replace

from napari_plaque.core.errors import PlaqueError
from napari_plaque.phantom.randomness import stream

_LIMITS = {
    "pixel_mm": (0.1, 1.0),
    "slice_mm": (0.1, 8.0),
    "resolution_mm": (0.1, 3.0),
    "noise": (0.0, 1.0),
    "coil_falloff": (1.0, 2.5),
    "motion_mm": (0.0, 4.0),
    "through_plane_mm": (0.0, 2.0),
    "fat_signal": (0.0, 4.0),
    "signal_deviation": (0.0, 1.0),
    "gain": (50.0, 2000.0),
    "ghost": (0.0, 0.5),
    "saturation": (0.0, 1.0),
}


@dataclass(frozen=True)
class Scanner:
    """How a neck is scanned. The defaults follow Liu's 1.5 T protocol.

    Args:
        pixel_mm: The stored pixel.
        slice_mm: The slice thickness.
        resolution_mm: The acquired in-plane resolution.
        noise: Its standard deviation, relative to muscle at the depth of the arteries.
        coil_falloff: The ratio of sensitivity across 15 mm at the arteries; 1 is flat.
        motion_mm: The usual largest shift between scans.
        through_plane_mm: The standard deviation of the motion along the neck.
        fat_signal: Fat relative to muscle; above 1 is a scan without fat suppression.
        signal_deviation: How far this site's tissue signals differ from the usual ones.
        signal_seed: Which way they differ.
        gain: The stored value of muscle at the depth of the arteries.
        ghost: The strongest ghost, as a share of the image.
        saturation: The share of signal that a band in front of the arteries removes.
    """

    pixel_mm: float = 0.3125
    slice_mm: float = 2.0
    resolution_mm: float = 0.63
    noise: float = 0.09
    coil_falloff: float = 1.5
    motion_mm: float = 2.0
    through_plane_mm: float = 0.5
    fat_signal: float = 0.6
    signal_deviation: float = 0.0
    signal_seed: int = 0
    gain: float = 400.0
    ghost: float = 0.0
    saturation: float = 0.0

    def __post_init__(self) -> None:
        for name, (low, high) in _LIMITS.items():
            if not low <= (value := getattr(self, name)) <= high:
                raise PlaqueError(
                    f"The scanner's {name} is {value}. Choose a value from {low:g} to {high:g}."
                )

    @classmethod
    def random(cls, seed: int) -> "Scanner":
        """Another site: other voxels, coils, noise and sequences, the same for all its subjects."""
        rng = stream(seed, "scanner")
        resolution_mm = rng.uniform(0.55, 0.8)
        return cls(
            pixel_mm=round(resolution_mm * rng.uniform(0.53, 0.65), 3),
            slice_mm=float(rng.choice([1.0, 1.5, 2.0, 2.0, 2.5, 3.0])),
            resolution_mm=resolution_mm,
            noise=rng.uniform(0.04, 0.15),
            coil_falloff=rng.uniform(1.1, 1.8),
            motion_mm=rng.uniform(1.0, 2.0),
            through_plane_mm=rng.uniform(0.2, 0.7),
            fat_signal=rng.uniform(0.4, 0.8) if rng.random() < 0.8 else rng.uniform(1.3, 1.9),
            signal_deviation=rng.uniform(0.04, 0.12),
            signal_seed=seed,
            gain=rng.uniform(150, 1000),
        )

    @classmethod
    def varied(cls, seed: int) -> "Scanner":
        """Any site, also one that scans the neck for other reasons: far wider than `random`."""
        rng = stream(seed, "varied scanner")
        pixel_mm = round(0.2 * 5 ** rng.random(), 3)
        return replace(
            cls.random(seed),
            pixel_mm=pixel_mm,
            slice_mm=float(rng.choice([0.7, 1.0, 2.0, 2.0, 3.0, 5.0])),
            resolution_mm=max(pixel_mm, rng.uniform(0.5, 0.9)),
            noise=rng.uniform(0.04, 0.2),
            fat_signal=rng.uniform(0.4, 0.8) if rng.random() < 0.5 else rng.uniform(1.3, 3),
            ghost=rng.uniform(0, 0.2),
            saturation=rng.uniform(0.6, 0.95) * (rng.random() < 0.4),
        )

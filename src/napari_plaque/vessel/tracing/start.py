"""The lumen under a click, dark or bright."""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from napari_plaque.core.arrays import Floats, Mask
from napari_plaque.core.contrasts import contrast_name
from napari_plaque.core.errors import PlaqueError
from napari_plaque.vessel.tracing.lumen import outline_lumen
from napari_plaque.vessel.tracing.masks import (
    distance_from,
    distance_to,
    highest_place,
    signed_distance,
)

BLACK_BLOOD = ("T1", "T2", "PD", "MPRAGE")
# A lumen is at least this many times darker or brighter than its wall.
LEAST_RATIO = 1.6
# On black-blood images a bright spot is far more often hemorrhage than lumen.
UNEXPECTED_RATIO = 2.6
# A thin wall, blurred with the blood, is dimmer than the tissue around it.
WALL_LEVELS = (1.0, 0.6, 0.4)
LEAST_CLOSURE = 0.8
SEARCH_MM = 2.5
MISS_MM = 0.5
LEAST_MM2 = 2.0
# The widest disc within a lumen fills at least this share of it, even at the fork.
LEAST_DISC_SHARE = 0.35


def clicked_lumen(signal: Floats, pixel: Floats, point: Floats, contrast: str) -> Mask:
    """`signal` is one slice relative to soft tissue, and `point` is in mm from its first pixel."""
    away = distance_from(point, signal.shape, pixel)
    if np.isnan(signal.flat[away.argmin()]):
        raise PlaqueError(f"{contrast} has no image at that point. Choose another slice.")
    signal = np.nan_to_num(signal, nan=1)
    name = contrast_name(contrast)
    needed = {
        False: UNEXPECTED_RATIO if name == "TOF" else LEAST_RATIO,
        True: UNEXPECTED_RATIO if name in BLACK_BLOOD else LEAST_RATIO,
    }
    for bright in sorted(needed, key=needed.__getitem__):
        level = np.percentile(signal[away <= SEARCH_MM], 90 if bright else 10)
        for wall in WALL_LEVELS[: 1 if bright else None]:
            if (level < 1.3 * wall) if bright else (level > 0.7 * wall):
                continue
            for lumen in _candidates((signal - wall) / (level - wall), away, pixel):
                # Noise and bone make small spots too, so a small lumen must be clearer.
                caution = 1 + LEAST_MM2 / (lumen.sum() * pixel.prod())
                if _ratio(signal, lumen, pixel, bright) >= caution * needed[bright]:
                    return lumen
    raise PlaqueError(
        f"No lumen was found at that point on {contrast}. Click in the middle of the artery's "
        "lumen, on a slice where it is clear, or draw that slice by hand."
    )


def _candidates(blood: Floats, away: Floats, pixel: Floats) -> Iterator[Mask]:
    """The widest blood near the click is its lumen, unless the click is in a smaller one."""
    depth = distance_to(blood < 0.5, pixel)
    for reach in (SEARCH_MM, SEARCH_MM / 3):
        room = depth * (away <= reach)
        if room.any():
            lumen = outline_lumen(blood, pixel, highest_place(room, pixel))
            if (
                lumen.is_tubular
                and lumen.closure >= LEAST_CLOSURE
                and _is_plump(lumen.mask, pixel)
                and away[lumen.mask].min() <= MISS_MM
            ):
                yield lumen.mask


def _is_plump(mask: Mask, pixel: Floats) -> bool:
    """Unlike a speck, or a dark strip of bone or fascia."""
    area, radius = mask.sum() * pixel.prod(), -signed_distance(mask, pixel).min()
    return bool(area >= LEAST_MM2 and np.pi * radius**2 >= LEAST_DISC_SHARE * area)


def core_and_lining(lumen: Mask, pixel: Floats) -> tuple[Mask, Mask]:
    """Blood and wall on one slice, clear of the blurred border between them."""
    core = ndimage.binary_erosion(lumen)
    away = distance_to(lumen, pixel)
    return core if core.any() else lumen, (away > 0.5) & (away <= max(1.2, 0.5 + pixel.max()))


def _ratio(signal: Floats, lumen: Mask, pixel: Floats, bright: bool) -> float:
    core, lining = core_and_lining(lumen, pixel)
    if not lining.any():
        return 1.0
    blood, wall = (max(float(np.median(signal[mask])), 1e-3) for mask in (core, lining))
    return blood / wall if bright else wall / blood

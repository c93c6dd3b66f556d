"""What an image resolves, and the artifacts that pass for tissue."""

from collections.abc import Mapping

import numpy as np
from scipy import ndimage

from napari_plaque.core.arrays import Floats, LabelArray
from napari_plaque.core.filters import smooth_known
from napari_plaque.core.tissues import LUMEN, WALL

_JUDGED_SLICES = 4
_EDGE_POWER = 0.85
# Levels are multiples of the neck's median. Calcium, blurred by its neighbors, stays above this.
VOID_LEVEL, VOID_MM2 = 0.33, 2.0
FAT_LEVEL, FAT_BAND_MM = 1.5, (0.7, 4.0)
FAT_SUPPRESSED = ("T1", "T2", "PD")


def find_resolution(image: Floats, spacing: Floats) -> float:
    """In mm, from where the spectrum of the edges ends: interpolation adds nothing beyond that."""
    planes = image[:: 1 + len(image) // _JUDGED_SLICES]
    found = [float(spacing[1:].max())]
    for lines, mm in ((planes.swapaxes(1, 2), spacing[1]), (planes, spacing[2])):
        if lines.shape[2] >= 16 and np.isfinite(slopes := np.diff(lines)).any():
            windowed = np.nan_to_num(slopes) * np.hanning(slopes.shape[2])
            cycles = np.fft.rfftfreq(slopes.shape[2], mm)
            if (total := np.square(np.abs(np.fft.rfft(windowed))).sum(axis=(0, 1)).cumsum())[-1]:
                reach = np.interp(_EDGE_POWER * total[-1], total, cycles)
                found.append(_EDGE_POWER / (2 * max(reach, cycles[1])))
    return float(max(found))


def has_void(images: Mapping[str, Floats], vessel: LabelArray, spacing: Floats) -> bool:
    """Whether a slice's signal is lost in the wall and on beyond it, where calcium would stop."""
    ordered = np.sort(list(images.values()), axis=0)
    # The median contrast; missing ones sort last.
    level = np.take_along_axis(ordered, np.isfinite(ordered).sum(axis=0, keepdims=True) // 2, 0)[0]
    if np.count_nonzero(level[vessel == WALL] < VOID_LEVEL) * spacing[1:].prod() < VOID_MM2 / 2:
        return False
    dark = smooth_known(level, 0.3 / spacing[1:].min(), 3, "nearest") < VOID_LEVEL
    patches, count = ndimage.label(dark & (vessel != LUMEN))
    areas = [np.bincount(patches[vessel == part], minlength=count + 1)[1:] for part in (WALL, 0)]
    return bool((np.min(areas, axis=0) * spacing[1:].prod() >= VOID_MM2).any())


def has_bright_fat(images: Mapping[str, Floats], vessel: LabelArray, spacing: Floats) -> bool:
    """Whether much of what surrounds the wall on a slice outshines it."""
    gaps = np.asarray(ndimage.distance_transform_edt(vessel == 0, spacing[1:]))
    band = (gaps > FAT_BAND_MM[0]) & (gaps < FAT_BAND_MM[1])
    for image in (images[name] for name in FAT_SUPPRESSED if name in images):
        around, wall = (image[part & np.isfinite(image)] for part in (band, vessel == WALL))
        level = FAT_LEVEL * max(float(np.median(wall)), 1) if wall.size else np.inf
        if np.count_nonzero(around > level) > around.size / 4:
            return True
    return False

"""Images of a case as a reader looks at them: all on the reference's upright grid."""

from collections.abc import Mapping, Sequence

import numpy as np

from napari_plaque.core.arrays import Array, Floats
from napari_plaque.core.orientation import reorder
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.core.resample import resample
from napari_plaque.core.windows import grow, relative
from napari_plaque.pipeline.exam import Exam
from napari_plaque.pipeline.prepare import SURROUNDINGS_MM, PreparedArtery
from napari_plaque.vessel.arteries import Artery

_SAMPLE_SIZE = 50_000


def raw_images(exam: Exam, progress: Progress = SILENT) -> dict[str, Array]:
    """Each contrast where its header puts it."""
    images = {}
    for name, part in progress.each(exam.images):
        image = reorder(exam.images[name], exam.grid.directions)
        is_there = image.grid.matches(exam.grid)
        images[name] = image.data if is_there else resample(image, exam.grid, progress=part)
    return images


def corrected_images(
    exam: Exam, raw: Mapping[str, Array], arteries: Sequence[PreparedArtery]
) -> dict[str, Array]:
    """Aligned and corrected around each artery, on the raw gray scale so that one window fits."""
    images = dict(raw)
    for name in arteries[0].images if arteries else ():
        own = exam.find(name) or name
        patches = []
        for each in arteries:
            before, after = _sample(raw[own][each.region]), _sample(each.images[name])
            # In a masked image most voxels are blank, and say nothing of its gray scale.
            has_signal = np.isfinite(before) & (before != 0)
            low, high = _percentiles(after[has_signal], (0.5, 50))
            raw_low, raw_high = _percentiles(before[has_signal], (0.5, 50))
            gain = (raw_high - raw_low) / (high - low)
            patches.append((each.images[name] - low) * gain + raw_low)
        images[own] = _patched(raw[own].astype(np.float32), arteries, patches)
    return images


def bias_field(exam: Exam, contrast: str, arteries: Sequence[PreparedArtery]) -> Floats:
    """The estimated field around each artery; NaN elsewhere."""
    whole = np.full(exam.grid.shape, np.nan, dtype=np.float32)
    for name in arteries[0].bias if arteries else ():
        if exam.find(name) == contrast:
            fields = [
                np.broadcast_to(each.bias[name], each.images[name].shape) for each in arteries
            ]
            return _patched(whole, arteries, fields)
    return whole


def gray_window(image: Array, arteries: Sequence[Artery] = ()) -> tuple[float, float]:
    """Black and white. Where there are arteries, the plaque is well within them."""
    walls = [_sample(image[each.window][each.wall]) for each in arteries if each.wall.any()]
    if not walls:
        return _percentiles(image, (0.2, 99.8))
    around = np.concatenate([_sample(image[_surroundings(artery)]) for artery in arteries])
    black, bright = _percentiles(around, (0.2, 95))
    _, plaque = _percentiles(np.concatenate(walls), (0, 99))
    return black, max(bright, black + 1.25 * (plaque - black))


def _patched(
    whole: Floats, arteries: Sequence[PreparedArtery], patches: Sequence[Floats]
) -> Floats:
    for each, patch in zip(arteries, patches, strict=True):
        whole[each.region] = patch
    # Regions can overlap; right at an artery, its own alignment has the last word.
    for each, patch in zip(arteries[:-1], patches, strict=False):
        near = _surroundings(each.artery)
        whole[near] = patch[relative(near, each.region)]
    return whole


def _surroundings(artery: Artery) -> tuple[slice, slice, slice]:
    grid = artery.grid
    return grow(artery.window, (0, *SURROUNDINGS_MM / grid.spacing[1:]), grid.shape)


def _sample(values: Array) -> Array:
    step = max(1, round((values.size / _SAMPLE_SIZE) ** (1 / values.ndim)))
    return np.asarray(values[(slice(None, None, step),) * values.ndim]).ravel()


def _percentiles(values: Array, shares: tuple[float, float]) -> tuple[float, float]:
    """Always a range of some width, also for a blank image."""
    sample = _sample(values)
    sample = sample[np.isfinite(sample)].astype(float)
    if not sample.size:
        return 0.0, 1.0
    low, high = np.percentile(sample, shares)
    if high <= low:
        low, high = sample.min(), sample.max()
    return float(low), float(high if high > low else low + 1)

"""Align, correct and normalize the region around one artery."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from napari_plaque.classify.wall import Wall
from napari_plaque.core.arrays import Floats, LabelArray, Mask, Window
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.core.settings import Preprocess
from napari_plaque.core.windows import grow, relative, window_between, window_start, window_stop
from napari_plaque.intensity.bias import estimate_bias
from napari_plaque.intensity.normalize import find_fluid, normalize
from napari_plaque.pipeline.alignment import Alignment, align, with_nudges
from napari_plaque.pipeline.edits import ArteryNotes
from napari_plaque.pipeline.exam import Exam
from napari_plaque.vessel.arteries import Artery
from napari_plaque.vessel.fit import fits_images

SURROUNDINGS_MM = 5.0


@dataclass(frozen=True, eq=False)
class PreparedArtery:
    """Images fill `region` and are keyed by those of `contrasts` that the exam has."""

    artery: Artery
    region: Window
    contrasts: tuple[str, ...]
    alignments: Mapping[str, Alignment]
    bias: Mapping[str, Floats]
    images: Mapping[str, Floats]

    @cached_property
    def wall(self) -> Wall:
        inner = relative(self.artery.window, self.region)
        stack = np.full((len(self.contrasts), *self.artery.labels.shape), np.nan, dtype=np.float32)
        for name, image in self.images.items():
            stack[self.contrasts.index(name)] = image[inner]
        return Wall(stack, self.artery.labels, self.artery.grid.spacing)

    @cached_property
    def mask_fits(self) -> bool:
        """Whether the images have edges where the mask has its borders."""
        labels, spacing = self.artery.labels_in(self.region), self.artery.grid.spacing
        return fits_images(labels, self.images.values(), spacing)

    def uncovered_slices(self, contrast: str) -> list[int]:
        """Where some of the wall has no value in this contrast."""
        gaps = np.isnan(self.wall.images[self.contrasts.index(contrast)]) & self.wall.mask
        return self._numbered(gaps.any(axis=(1, 2)))

    def doubtful_slices(self, contrast: str) -> list[int]:
        """Where this contrast is present but may be out of line."""
        doubtful = set(self._numbered(self.alignments[contrast].doubtful))
        return sorted(
            doubtful.intersection(self.artery.slices) - {*self.uncovered_slices(contrast)}
        )

    def _numbered(self, chosen: Mask) -> list[int]:
        return [int(index) + self.region[0].start for index in np.flatnonzero(chosen)]


def align_artery(
    exam: Exam,
    artery: Artery,
    contrasts: Sequence[str],
    steps: Preprocess,
    progress: Progress = SILENT,
) -> dict[str, Alignment]:
    region = _region_window(artery, steps.region_mm)
    images = {name: exam.images[own] for name in contrasts if (own := exam.find(name))}
    found = align(
        exam.images[exam.reference],
        images.values(),
        exam.grid.crop(region),
        artery.labels_in(region),
        steps.align,
        progress.part(0, 1, f"Aligning {artery.title}"),
    )
    return dict(zip(images, found, strict=True))


def prepare_artery(
    artery: Artery,
    contrasts: Sequence[str],
    automatic: Mapping[str, Alignment],
    notes: ArteryNotes,
    fluid: LabelArray | None,
    steps: Preprocess,
    progress: Progress = SILENT,
) -> PreparedArtery:
    region = _region_window(artery, steps.region_mm)
    alignments = with_nudges(automatic, notes, region)
    sampling = progress.part(0, 0.3, f"Correcting {artery.title}")
    images = {name: alignments[name].sample(part) for name, part in sampling.each(alignments)}
    vessel = artery.labels_in(region) > 0
    spacing = artery.grid.spacing
    smoothness_mm = steps.n4_smoothness_mm if steps.bias == "n4" else steps.coil_smoothness_mm
    # The plaque takes no part in the fit, or the field would follow it and erase its contrast.
    bias = estimate_bias(
        images, spacing, steps.bias, smoothness_mm, vessel, progress.part(0.3, 0.8)
    )
    if steps.bias != "none":
        for name, _ in progress.part(0.8, 0.9).each(images):
            images[name] /= bias[name]
    if steps.normalize != "fluid":
        baseline = _squares(artery, region, steps.region_mm)
    elif fluid is not None and fluid.any():
        if not (baseline := fluid[region] > 0).any():
            raise PlaqueError(
                f"No fluid is marked beside {artery.title}. Mark some on slices "
                f"{region[0].start}-{region[0].stop - 1}, or erase the marks to have it found."
            )
    else:
        baseline = find_fluid(images.values(), vessel, spacing)
    for name, _ in progress.part(0.9, 1).each(images):
        normalize(images[name], name, steps.normalize, baseline)
    return PreparedArtery(artery, region, tuple(contrasts), alignments, bias, images)


def _region_window(artery: Artery, region_mm: float) -> Window:
    """Holds the square around every slice's center, and the whole artery with its surroundings."""
    grid = artery.grid
    half = region_mm / 2 / grid.spacing[1:]
    around = grow(artery.window, (0, *SURROUNDINGS_MM / grid.spacing[1:]), grid.shape)
    starts, stops = window_start(around), window_stop(around)
    starts[1:] = np.minimum(starts[1:], np.ceil(artery.centers.min(axis=0) - half))
    stops[1:] = np.maximum(stops[1:], np.floor(artery.centers.max(axis=0) + half) + 1)
    return grow(window_between(starts, stops), 0, grid.shape)


def _squares(artery: Artery, region: Window, region_mm: float) -> Mask:
    rows, columns = (
        np.abs(np.arange(part.start, part.stop) - centers[:, None]) * mm <= region_mm / 2
        for part, centers, mm in zip(
            region[1:], artery.centers.T, artery.grid.spacing[1:], strict=True
        )
    )
    return np.asarray(rows[:, :, None] & columns[:, None, :])

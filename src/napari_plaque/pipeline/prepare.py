"""Align, correct and normalize the region around one artery."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import ndimage

from napari_plaque.classify.model_grid import SAME_SIZE, working_spacing
from napari_plaque.classify.wall import Wall
from napari_plaque.core.arrays import Floats, LabelArray, Mask, Window
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.filters import gaussian_in_slices
from napari_plaque.core.orientation import reorder
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.core.resample import resample_labels, resample_sharply
from napari_plaque.core.settings import Preprocess
from napari_plaque.core.tissues import LUMEN, WALL
from napari_plaque.core.volume import Volume
from napari_plaque.core.windows import (
    bounding_window,
    grow,
    relative,
    window_between,
    window_start,
    window_stop,
)
from napari_plaque.intensity.bias import estimate_bias
from napari_plaque.intensity.normalize import find_fluid, normalize
from napari_plaque.intensity.quality import find_resolution
from napari_plaque.pipeline.alignment import Alignment, align, with_nudges
from napari_plaque.pipeline.edits import ArteryNotes
from napari_plaque.pipeline.exam import Exam
from napari_plaque.register.shift import MAX_SHIFT_MM
from napari_plaque.vessel.arteries import Artery
from napari_plaque.vessel.fit import fits_images

SURROUNDINGS_MM = 5.0
STAIRCASE_PIXELS = 0.9
# Where a coarse mask leaves the border in doubt, blood must not count as wall.
LUMEN_LEVEL = 0.44


@dataclass(frozen=True, eq=False)
class PreparedArtery:
    """Images fill `region` and are keyed by those of `contrasts` that the exam has."""

    artery: Artery
    region: Window
    contrasts: tuple[str, ...]
    alignments: Mapping[str, Alignment]
    bias: Mapping[str, Floats]
    images: Mapping[str, Floats]
    resampled: Wall | None = None

    def __repr__(self) -> str:
        return f"<PreparedArtery {self.artery.title} in {', '.join(self.images)}>"

    @cached_property
    def wall(self) -> Wall:
        inner = relative(self.artery.window, self.region)
        stack = np.full((len(self.contrasts), *self.artery.labels.shape), np.nan, dtype=np.float32)
        for name, image in self.images.items():
            stack[self.contrasts.index(name)] = image[inner]
        return Wall(stack, self.artery.labels, self.artery.grid.spacing, self.resampled)

    @cached_property
    def resolution_mm(self) -> float:
        """What the sharpest contrast resolves."""
        spacing = self.artery.grid.spacing
        return min((find_resolution(each, spacing) for each in self.images.values()), default=0.0)

    @cached_property
    def mask_fits(self) -> bool:
        """Whether the images have edges where the mask has its borders."""
        labels, spacing = self.artery.labels_in(self.region), self.artery.grid.spacing
        return fits_images(labels, self.images.values(), spacing)

    def slices_with(
        self, artifact: Callable[[Mapping[str, Floats], LabelArray, Floats], bool]
    ) -> list[int]:
        """`artifact` judges one slice of the artery's surroundings."""
        artery, spacing = self.artery, self.artery.grid.spacing
        near = grow(artery.window, (0, *SURROUNDINGS_MM / spacing[1:]), artery.grid.shape)
        labels, inner = artery.labels_in(near), relative(near, self.region)
        planes = (
            {name: image[inner][at] for name, image in self.images.items()}
            for at in range(len(labels))
        )
        found = [
            drawn.any() and artifact(images, drawn, spacing)
            for images, drawn in zip(planes, labels, strict=True)
        ]
        return self._numbered(np.array(found))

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
    return _correct(artery, region, contrasts, alignments, fluid, steps, progress)


def with_voxels(
    prepared: PreparedArtery,
    trained: Floats,
    fluid: LabelArray | None,
    steps: Preprocess,
    progress: Progress = SILENT,
) -> PreparedArtery:
    """Prepare the wall once more, from images restored to a model's voxels, where those differ."""
    artery, stored = prepared.artery, prepared.artery.grid.crop(prepared.region)
    spacing = working_spacing(trained, stored.spacing)
    grids = (reorder(each.image, stored.directions).grid for each in prepared.alignments.values())
    if all(np.allclose(each.spacing[1:], spacing[1:], SAME_SIZE) for each in (stored, *grids)) and (
        spacing[0] == stored.spacing[0]
    ):
        return prepared
    step, first = spacing / stored.spacing, window_start(relative(artery.window, prepared.region))
    # The voxels line up with the artery, so that padding the image changes nothing.
    start = first - step * np.floor((first + 0.5) / step)
    shape = tuple(np.ceil((np.subtract(stored.shape, 0.5) - start) / step).astype(int).clip(1))
    to_stored = np.vstack([np.column_stack([np.diag(step), start]), [0, 0, 0, 1]])
    grid = replace(stored, shape=shape, affine=stored.affine @ to_stored)
    drawn, labels = artery.labels_in(prepared.region), np.zeros(shape, dtype=np.uint8)
    for label, inside in ((WALL, drawn > 0), (LUMEN, drawn == LUMEN)):
        # Blurring removes the staircase, and blurring what that took gives the curvature back.
        field = gaussian_in_slices(inside.astype(np.float32), STAIRCASE_PIXELS, mode="nearest")
        field += gaussian_in_slices(inside - field, STAIRCASE_PIXELS, mode="nearest")
        field = ndimage.affine_transform(field, step, start, shape, order=1, mode="nearest")
        labels[field > (0.5 if label == WALL else LUMEN_LEVEL)] = label
    if not (labels == WALL).any() or (window := bounding_window(labels)) is None:
        return prepared
    slices = np.round(start[0] + step[0] * np.arange(shape[0])).astype(int).clip(0, len(drawn) - 1)
    alignments = {
        name: replace(
            each,
            image=resample_sharply(each.image, grid, 2 * MAX_SHIFT_MM),
            grid=grid,
            shifts_mm=each.shifts_mm[slices],
        )
        for name, each in prepared.alignments.items()
    }
    if fluid is not None:
        fluid = resample_labels(Volume(fluid, artery.grid), grid)
    working = Artery(artery.name, grid, window, labels[window], artery.side)
    found = _correct(working, grid.window, prepared.contrasts, alignments, fluid, steps, progress)
    wall = replace(found.wall, start=start + step * window_start(window) - first)
    return replace(prepared, resampled=wall)


def _correct(
    artery: Artery,
    region: Window,
    contrasts: Sequence[str],
    alignments: Mapping[str, Alignment],
    fluid: LabelArray | None,
    steps: Preprocess,
    progress: Progress,
) -> PreparedArtery:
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

"""What a run found, as labels, probabilities, contours and a picture."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike

from napari_plaque.classify.model import Model
from napari_plaque.core.arrays import Array, Floats, LabelArray
from napari_plaque.core.label_names import tissue_label
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.core.tables import HasTables
from napari_plaque.core.tissues import ARTIFACT, VESSEL_PARTS, WALL, rgb, tissue_colors
from napari_plaque.core.volume import Volume
from napari_plaque.core.windows import window_start
from napari_plaque.measure.values import Row
from napari_plaque.pipeline.edits import Edits
from napari_plaque.pipeline.exam import Exam
from napari_plaque.pipeline.flags import Flag, find_flags
from napari_plaque.pipeline.measuring.label_source import model_source
from napari_plaque.pipeline.measuring.measurer import Measurer
from napari_plaque.pipeline.measuring.measures import Measures
from napari_plaque.pipeline.models import describe_model, is_simulated
from napari_plaque.pipeline.prepare import PreparedArtery
from napari_plaque.vessel.arteries import Artery
from napari_plaque.vessel.outlines import Ring, label_rings, smooth_rings


@dataclass(frozen=True, eq=False)
class ClassifiedArtery:
    """One row per wall voxel: the posterior, and what the competing contours made of it."""

    prepared: PreparedArtery
    probabilities: Floats
    memberships: Floats

    def __repr__(self) -> str:
        return f"<ClassifiedArtery {self.prepared.artery.title}>"

    @cached_property
    def confidence(self) -> Floats:
        return _lead(self.probabilities)


@dataclass(frozen=True, eq=False)
class Contour:
    """A closed line around a tissue, or around a hole in it. Points are patient (x, y, z) in mm."""

    artery: str
    slice: int
    label: int
    points: Floats
    is_hole: bool

    def __repr__(self) -> str:
        return f"<Contour of label {self.label}, artery {self.artery}, slice {self.slice}>"


@dataclass(frozen=True, eq=False)
class Segmentation(HasTables):
    """What `segment` found. Its volumes lie on the reference's grid.

    Args:
        exam: The images.
        edits: The reader's work that went into it.
        model: None if it was learned from paint alone.
        labels: The tissues that could be predicted.
        arteries: The probabilities in each artery's wall.
    """

    exam: Exam
    edits: Edits
    model: Model | None
    labels: Sequence[int]
    arteries: Sequence[ClassifiedArtery]

    def __repr__(self) -> str:
        titles = ", ".join(each.prepared.artery.title for each in self.arteries)
        return f"<Segmentation of {titles}; {self.source}; flags: {len(self.flags)}>"

    @cached_property
    def tissue(self) -> Volume:
        """A tissue for every wall voxel, with the reader's corrections applied."""
        return self.exam.as_stored(with_edits(self.prediction, self.exam, self.edits))

    @cached_property
    def confidence(self) -> Volume:
        """The best probability minus the second."""
        return self.exam.as_stored(self._spread(each.confidence for each in self.arteries))

    @cached_property
    def measures(self) -> Measures:
        arteries = self.edits.arteries(self.exam)
        labels = with_edits(self.prediction, self.exam, self.edits)
        source = model_source(describe_model(self.model), self.flags, ())
        return Measurer(self.exam).measure(self.edits, arteries, labels, source, self.exam.name)

    @property
    def tables(self) -> dict[str, list[Row]]:
        return self.measures.tables

    def mask(self, label: int | str) -> Volume:
        """1 where the wall has this tissue, given by name or number, and 0 elsewhere."""
        label = tissue_label(label, {**self.exam.settings.tissues, ARTIFACT: "artifact"})
        return Volume((self.tissue.data == label).astype(np.uint8), self.tissue.grid)

    def probability(self, label: int | str) -> Volume:
        """That of a tissue, given by name or number. It is 0 for one that the model never saw."""
        chosen = np.equal(self.labels, tissue_label(label, self.exam.settings.tissues))
        return self.exam.as_stored(
            self._spread(each.probabilities @ chosen for each in self.arteries)
        )

    @cached_property
    def contours(self) -> list[Contour]:
        """Sub-pixel outlines around just the pixel centers that `tissue` gives each label."""
        tissue = with_edits(self.prediction, self.exam, self.edits)
        arteries = [each.prepared.artery for each in self.arteries]
        return list(tissue_contours(arteries, tissue, self.sharpness))

    @cached_property
    def flags(self) -> list[Flag]:
        return find_flags(self.exam, [each.prepared for each in self.arteries], self.model)

    @property
    def source(self) -> str:
        return self.model.summary if self.model else "learned from the painted tissue alone"

    @property
    def is_simulated(self) -> bool:
        return is_simulated(self.exam, self.model)

    @cached_property
    def prediction(self) -> LabelArray:
        """The labels before corrections, on the exam's upright grid."""
        best = (np.take(self.labels, each.memberships.argmax(axis=1)) for each in self.arteries)
        return self._spread(best, np.uint8)

    @cached_property
    def sharpness(self) -> Floats:
        """How clearly each voxel of the upright grid won its label, which places the contours."""
        return self._spread(_lead(each.memberships) for each in self.arteries)

    def picture(self) -> LabelArray:
        """Liu's picture on the upright grid, as RGBA: tissue by color, confidence by brightness."""
        colors = tissue_colors(self.exam.settings.tissues)
        palette = np.array([rgb(colors[label]) for label in self.labels])
        pixels = (
            np.insert(
                palette[each.probabilities.argmax(axis=1)] * each.confidence[:, None], 3, 255, 1
            )
            for each in self.arteries
        )
        return self._spread(pixels, np.uint8, channels=(4,))

    def _spread(
        self, values: Iterable[Array], dtype: DTypeLike = np.float32, channels: tuple[int, ...] = ()
    ) -> Array:
        whole = np.zeros((*self.exam.grid.shape, *channels), dtype=dtype)
        for each, per_voxel in zip(self.arteries, values, strict=True):
            whole[each.prepared.artery.window][each.prepared.artery.wall] = per_voxel
        return whole


def with_edits(prediction: LabelArray, exam: Exam, edits: Edits) -> LabelArray:
    """The reader outranks the model, and nothing outside the wall has a tissue."""
    labels = prediction.copy()
    for said in (edits.corrections, edits.reviewed):
        if said is not None:
            np.copyto(labels, said, where=said > 0)
    labels *= edits.mask(exam) == WALL
    return labels


def tissue_contours(
    arteries: list[Artery], tissue: LabelArray, sharpness: Floats, progress: Progress = SILENT
) -> Iterator[Contour]:
    for artery, index, box in _planes(arteries, progress):
        for label, ring in label_rings(tissue[box] * artery.wall[index], sharpness[box]):
            yield _placed(artery, index, label, ring)


def vessel_contours(arteries: list[Artery], progress: Progress = SILENT) -> Iterator[Contour]:
    for artery, index, _ in _planes(arteries, progress):
        for label in VESSEL_PARTS:
            for ring in smooth_rings(artery.labels[index] == label):
                yield _placed(artery, index, label, ring)


def _planes(
    arteries: list[Artery], progress: Progress
) -> Iterator[tuple[Artery, int, tuple[int, slice, slice]]]:
    """Each slice of each artery's window, and where it lies in the whole grid."""
    for artery, part in progress.each(arteries):
        slices, rows, columns = artery.window
        for index, _ in part.each(range(len(artery.labels))):
            yield artery, index, (slices.start + index, rows, columns)


def _placed(artery: Artery, index: int, label: int, ring: Ring) -> Contour:
    indices = np.insert(ring.points, 0, index, axis=1) + window_start(artery.window)
    points = artery.grid.map_indices_to_patient(indices)
    return Contour(artery.name, index + artery.window[0].start, label, points, ring.is_hole)


def _lead(shares: Floats) -> Floats:
    second, best = np.sort(shares, axis=1)[:, -2:].T
    return np.asarray(best - second)

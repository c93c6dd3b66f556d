"""The one way from an exam to its tissues."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar, cast

import numpy as np

from napari_plaque.classify.classifier import Strokes, WallClassifier, learn_from_strokes
from napari_plaque.classify.model import Model
from napari_plaque.classify.model_grid import trained_spacing
from napari_plaque.classify.scribbles import ScribbleModel
from napari_plaque.core.arrays import Floats, LabelArray
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.core.settings import Preprocess
from napari_plaque.core.threads import one_blas_thread
from napari_plaque.core.tissues import ARTIFACT, VESSEL_PARTS
from napari_plaque.pipeline.edits import NO_EDITS, Edits
from napari_plaque.pipeline.exam import Exam
from napari_plaque.pipeline.models import check_fit
from napari_plaque.pipeline.prepare import PreparedArtery, align_artery, prepare_artery, with_voxels
from napari_plaque.pipeline.segmentation import ClassifiedArtery, Segmentation
from napari_plaque.vessel.arteries import Artery

Value = TypeVar("Value")


class NothingToLearnFrom(PlaqueError):
    """There is no model, and too little is painted to do without one."""


class Pipeline:
    """Runs on one exam, again and again, and keeps each step that an edit has not outdated."""

    def __init__(self, exam: Exam) -> None:
        self.exam = exam
        self._kept: dict[tuple[str, str], tuple[object, Any]] = {}

    @one_blas_thread()
    def prepare(
        self,
        edits: Edits,
        contrasts: Sequence[str],
        steps: Preprocess,
        progress: Progress = SILENT,
        voxels: Floats | None = None,
    ) -> list[PreparedArtery]:
        """`voxels` are the size of a model's, if the walls are to be classified in those."""
        return [
            self._prepare(artery, edits, tuple(contrasts), steps, voxels, part)
            for artery, part in progress.each(self._arteries(edits))
        ]

    def prepare_for(
        self, model: Model | None, edits: Edits, progress: Progress = SILENT
    ) -> list[PreparedArtery]:
        """As the model was trained; without one, as the settings say."""
        if model is None:
            return self.prepare(edits, list(self.exam.images), self.exam.settings.steps, progress)
        check_fit(self.exam, model)
        voxels = trained_spacing(model, self.exam.grid.spacing)
        return self.prepare(edits, model.card.contrasts, model.card.preprocess, progress, voxels)

    @one_blas_thread()
    def segment(
        self, model: Model | None, edits: Edits = NO_EDITS, progress: Progress = SILENT
    ) -> Segmentation:
        walls, scribbles = self._learn(model, edits, progress.part(0, 0.85))
        arteries = [
            self._classify(prepared, classifier, scribbles, part)
            for (prepared, classifier), part in progress.part(0.85, 1, "Drawing contours").each(
                walls
            )
        ]
        return Segmentation(self.exam, edits, model, walls[0][1].labels(scribbles), arteries)

    @one_blas_thread()
    def preview(
        self, model: Model | None, edits: Edits, slice_index: int, progress: Progress = SILENT
    ) -> LabelArray:
        """One slice of the `prediction` that `segment` will give, without the work on the rest."""
        walls, scribbles = self._learn(model, edits, progress)
        labels = np.zeros(self.exam.grid.shape[1:], dtype=np.uint8)
        for prepared, classifier in walls:
            slices, rows, columns = prepared.artery.window
            index = slice_index - slices.start
            if slices.start <= slice_index < slices.stop and prepared.wall.mask[index].any():
                found = classifier.classify_slice(scribbles, index)
                labels[rows, columns][prepared.wall.mask[index]] = found
        return labels

    def arteries(self, edits: Edits) -> list[Artery]:
        sides = {name: each.side for name, each in edits.notes.arteries.items() if each.side}
        mask = _Same(edits.mask(self.exam))
        return self._keep("arteries", "", (mask, sides), lambda: edits.arteries(self.exam))

    def _arteries(self, edits: Edits) -> list[Artery]:
        """Those that have a wall to classify."""
        return with_wall(self.arteries(edits))

    def _learn(
        self, model: Model | None, edits: Edits, progress: Progress
    ) -> tuple[list[tuple[PreparedArtery, WallClassifier]], ScribbleModel | None]:
        strokes = [self._strokes(artery, edits) for artery in self._arteries(edits)]
        said = b"".join(labels for each in strokes for labels in each.values())
        if model is None and np.count_nonzero(np.bincount(np.frombuffer(said, np.uint8))[1:]) < 2:
            raise NothingToLearnFrom(
                "There is no model to classify with. Choose a model file (--model FILE, or "
                "`model` in case.toml), or the starter model made from simulated data "
                "(--model starter), or paint at least two tissues for it to learn from."
            )
        prepared = self.prepare_for(model, edits, progress.part(0, 0.7))
        classifying = progress.part(0.7, 0.95, "Classifying")
        classifiers = [self._classifier(model, *each) for each in classifying.each(prepared)]
        scribbles = None
        if said and (model is None or self.exam.settings.learn_from_corrections):
            work = partial(learn_from_strokes, classifiers, strokes, progress.part(0.95, 1))
            scribbles = self._keep("lesson", "", (classifiers, strokes), work)
        return list(zip(prepared, classifiers, strict=True)), scribbles

    def _strokes(self, artery: Artery, edits: Edits) -> Strokes:
        """Only slices with paint are read closely: a specimen has tens of millions of voxels."""
        painted = np.zeros(len(artery.labels), dtype=bool)
        for labels in (edits.corrections, edits.reviewed):
            if labels is not None:
                painted |= labels[artery.window[0]].max(axis=(1, 2)) > 0
        strokes, excluded = {}, edits.untaught_slices(artery)
        for index in np.flatnonzero(painted).tolist():
            at = artery.window[0].start + index
            window = (slice(at, at + 1), *artery.window[1:])
            plane = replace(artery, window=window, labels=artery.labels[index : index + 1])
            said = edits.certain(plane)[plane.wall]
            said[said == ARTIFACT] = 0
            if strange := set(np.unique(said[said > 0]).tolist()) - {*self.exam.settings.tissues}:
                raise PlaqueError(
                    f"The corrections hold label {min(strange)}, which is no tissue of this case. "
                    "Add it to [tissues] in case.toml, or erase it."
                )
            if said.any() and not excluded[index]:
                strokes[index] = said.tobytes()
        return strokes

    def _prepare(
        self,
        artery: Artery,
        edits: Edits,
        contrasts: tuple[str, ...],
        steps: Preprocess,
        voxels: Floats | None,
        progress: Progress,
    ) -> PreparedArtery:
        notes = edits.notes.on_artery(artery)
        outline = self._keep("outline", artery.name, artery, artery.labels.tobytes)
        shape = (artery.window, outline, contrasts, steps.model_dump())
        automatic = self._keep(
            "alignment",
            artery.name,
            shape,
            lambda: align_artery(self.exam, artery, contrasts, steps, progress.part(0, 0.5)),
        )
        shifts = {index: each.shifts for index, each in notes.slices.items() if each.shifts}

        def with_signal() -> PreparedArtery:
            part = progress.part(0.5, 0.8)
            prepared = prepare_artery(artery, contrasts, automatic, notes, edits.fluid, steps, part)
            if all(np.isnan(image[prepared.wall.mask]).all() for image in prepared.wall.images):
                raise PlaqueError(
                    f"No image has any signal at {artery.title}. Check that the images are not "
                    "blank, and that they and the mask come from one scan."
                )
            if voxels is None:
                return prepared
            return with_voxels(prepared, voxels, edits.fluid, steps, progress.part(0.8, 1))

        inputs = shape, shifts, _Same(edits.fluid), None if voxels is None else voxels.tolist()
        found = self._keep("images", artery.name, inputs, with_signal)
        if found.artery.side == artery.side:
            return found
        sided = found, artery.side
        return self._keep("side", artery.name, sided, lambda: replace(found, artery=artery))

    def _classifier(
        self, model: Model | None, prepared: PreparedArtery, progress: Progress
    ) -> WallClassifier:
        corner = [each.start for each in prepared.artery.window]
        work = partial(WallClassifier, prepared.wall, model, progress, corner)
        return self._keep("model", prepared.artery.name, (model, prepared), work)

    def _classify(
        self,
        prepared: PreparedArtery,
        classifier: WallClassifier,
        scribbles: ScribbleModel | None,
        progress: Progress,
    ) -> ClassifiedArtery:
        return self._keep(
            "tissue",
            prepared.artery.name,
            (classifier, scribbles),
            lambda: ClassifiedArtery(prepared, *classifier.classify(scribbles, progress)),
        )

    def _keep(self, step: str, artery: str, inputs: object, make: Callable[[], Value]) -> Value:
        """`inputs` are compared with ==, which is identity for arteries, models and the like."""
        kept = self._kept.get((step, artery))
        if kept is None or kept[0] != inputs:
            kept = self._kept[step, artery] = (inputs, make())
        return cast(Value, kept[1])


class _Same:
    """Compares by identity, and keeps the value alive so that its identity is not reused."""

    def __init__(self, value: object) -> None:
        self._value = value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Same) and other._value is self._value


def with_wall(arteries: list[Artery]) -> list[Artery]:
    """Refuses a mask that has no wall at all."""
    if not arteries:
        raise PlaqueError(
            "The vessel mask is missing or empty. Add vessel.nii.gz (1 lumen, 2 wall) to the "
            "case, or trace the artery."
        )
    if max(artery.labels.max() for artery in arteries) > max(VESSEL_PARTS):
        raise PlaqueError("The vessel mask may hold only 1 (lumen) and 2 (wall).")
    if not (walled := [artery for artery in arteries if artery.wall.any()]):
        raise PlaqueError(
            "The vessel mask has a lumen (1) but no wall (2). If your 1 is the wall, write "
            '"vessel 1" = "wall" under [labels] in case.toml.'
        )
    return walled

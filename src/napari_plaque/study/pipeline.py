"""The one way from an exam to its tissues."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np

from napari_plaque.classify.contours import compete
from napari_plaque.classify.model import Model
from napari_plaque.classify.teach import Belief, teach
from napari_plaque.core.arrays import Floats, LabelArray
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.core.settings import Preprocess
from napari_plaque.core.tissues import ARTIFACT, VESSEL_PARTS
from napari_plaque.study.edits import NO_EDITS, Edits
from napari_plaque.study.exam import Exam
from napari_plaque.study.models import check_fit, load_model
from napari_plaque.study.prepare import PreparedArtery, align_artery, prepare_artery
from napari_plaque.study.segmentation import ClassifiedArtery, Segmentation
from napari_plaque.vessel.arteries import Artery

Value = TypeVar("Value")


class NothingToLearnFrom(PlaqueError):
    """There is no model, and too little is painted to do without one."""


class Pipeline:
    """Runs on one exam, again and again, and keeps each step that an edit has not outdated."""

    def __init__(self, exam: Exam) -> None:
        self.exam = exam
        self._kept: dict[tuple[str, str], tuple[object, Any]] = {}

    def prepare(
        self,
        edits: Edits,
        contrasts: Sequence[str],
        steps: Preprocess,
        progress: Progress = SILENT,
    ) -> list[PreparedArtery]:
        return [
            self._prepare(artery, edits, tuple(contrasts), steps, part)
            for artery, part in progress.each(self._arteries(edits))
        ]

    def prepare_for(
        self, model: Model | None, edits: Edits, progress: Progress = SILENT
    ) -> list[PreparedArtery]:
        """As the model was trained; without one, as the settings say."""
        if model is None:
            return self.prepare(edits, list(self.exam.images), self.exam.settings.steps, progress)
        check_fit(self.exam, model)
        return self.prepare(edits, model.card.contrasts, model.card.preprocess, progress)

    def segment(
        self, model: Model | None, edits: Edits = NO_EDITS, progress: Progress = SILENT
    ) -> Segmentation:
        taught = [self._taught(artery, edits) for artery in self._arteries(edits)]
        painted = np.setdiff1d(np.concatenate(taught), [0])
        if model is None and len(painted) < 2:
            raise NothingToLearnFrom(
                "There is no model to classify with. Choose a model file (--model FILE, or "
                "`model` in case.toml), or the starter model made from simulated data "
                "(--model starter), or paint at least two tissues for it to learn from."
            )
        prepared = self.prepare_for(model, edits, progress.part(0, 0.7))
        progress.report(0.7, "Classifying")
        belief = None
        if model:
            belief = Belief(model.labels, [self._predict(model, each) for each in prepared])
        if belief is None or (painted.size and self.exam.settings.learn_from_corrections):
            belief = teach([each.wall for each in prepared], taught, belief)
        pairs = list(zip(prepared, belief.probabilities, strict=True))
        arteries = [
            ClassifiedArtery(
                each, chances, compete(chances, each.wall.mask, each.wall.spacing, progress=part)
            )
            for (each, chances), part in progress.part(0.85, 1, "Drawing contours").each(pairs)
        ]
        return Segmentation(self.exam, edits, model, belief.labels, arteries)

    def arteries(self, edits: Edits) -> list[Artery]:
        sides = {name: each.side for name, each in edits.notes.arteries.items() if each.side}
        mask = _Same(edits.mask(self.exam))
        return self._keep("arteries", "", (mask, sides), lambda: edits.arteries(self.exam))

    def _arteries(self, edits: Edits) -> list[Artery]:
        """Those that have a wall to classify."""
        arteries = self.arteries(edits)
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

    def _taught(self, artery: Artery, edits: Edits) -> LabelArray:
        certain = edits.certain(artery)
        tissues = self.exam.settings.tissues
        if strange := set(np.unique(certain).tolist()) - {0, ARTIFACT, *tissues}:
            raise PlaqueError(
                f"The corrections hold label {min(strange)}, which is no tissue of this case. "
                "Add it to [tissues] in case.toml, or erase it."
            )
        certain[artery.on_slices(edits.excluded_slices(artery))] = 0
        return np.where(certain == ARTIFACT, np.uint8(0), certain)[artery.wall]

    def _prepare(
        self,
        artery: Artery,
        edits: Edits,
        contrasts: tuple[str, ...],
        steps: Preprocess,
        progress: Progress,
    ) -> PreparedArtery:
        notes = edits.notes.on_artery(artery)
        shape = (artery.window, artery.labels.tobytes(), contrasts, steps.model_dump())
        automatic = self._keep(
            "alignment",
            artery.name,
            shape,
            lambda: align_artery(self.exam, artery, contrasts, steps, progress.part(0, 0.5)),
        )
        shifts = {index: each.shifts for index, each in notes.slices.items() if each.shifts}
        prepared = self._keep(
            "images",
            artery.name,
            (shape, shifts, _Same(edits.fluid)),
            lambda: prepare_artery(
                artery, contrasts, automatic, notes, edits.fluid, steps, progress.part(0.5, 1)
            ),
        )
        if np.isnan(prepared.wall.intensities).all():
            raise PlaqueError(
                f"No image has any signal at {artery.title}. Check that the images are not blank, "
                "and that they and the mask come from one scan."
            )
        return prepared if prepared.artery.side == artery.side else replace(prepared, artery=artery)

    def _predict(self, model: Model, prepared: PreparedArtery) -> Floats:
        wall = prepared.wall
        inputs = (_Same(model), _Same(wall))
        return self._keep("model", prepared.artery.name, inputs, lambda: model.probabilities(wall))

    def _keep(self, step: str, artery: str, inputs: object, make: Callable[[], Value]) -> Value:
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


def segment_exam(
    exam: Exam,
    model: Model | str | Path | None,
    edits: Edits = NO_EDITS,
    progress: Progress = SILENT,
) -> Segmentation:
    """Segment images in memory. Nothing is written."""
    return Pipeline(exam).segment(None if model is None else load_model(model), edits, progress)

"""Segment cases into their results/ folders."""

from collections.abc import Generator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from napari_plaque.classify.model import Model
from napari_plaque.core.errors import about
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.pipeline.edits import NO_EDITS, Edits
from napari_plaque.pipeline.exam import Exam
from napari_plaque.pipeline.flags import Flag
from napari_plaque.pipeline.segmentation import Segmentation
from napari_plaque.pipeline.segmenter import Pipeline
from napari_plaque.store.case import Case
from napari_plaque.store.freshness import decisive_edits, describe_model, read_step, stale_reasons
from napari_plaque.store.models import (
    ModelLike,
    choose_model,
    load_model,
    remember_model,
    starter_file,
)
from napari_plaque.store.results import write_results
from napari_plaque.store.settings_file import STARTER
from napari_plaque.study.batch import Outcome, run_batch
from napari_plaque.study.case import find_cases, only_case


class Summary(NamedTuple):
    """What a batch keeps of a segmentation. `source` says what the labels were learned from."""

    arteries: list[str]
    source: str
    flags: list[Flag]

    @classmethod
    def of(cls, segmentation: Segmentation) -> "Summary":
        titles = [each.prepared.artery.title for each in segmentation.arteries]
        return cls(titles, segmentation.source, segmentation.flags)


def segment_study(
    path: str | Path,
    model: Model | str | Path | None = None,
    *,
    out: str | Path | None = None,
    force: bool = False,
    jobs: int = 1,
    scheduler: str | None = None,
    progress: Progress = SILENT,
) -> Generator[Outcome[Summary], None, None]:
    """Segment the cases that are not up to date, as their outcomes are asked for."""
    cases = find_cases(path, out)
    if model and not isinstance(model, Model):
        loaded = load_model(model)
        # Workers are sent the file's name, since a model can be large.
        model = STARTER if loaded.source == starter_file() else loaded.source
    return run_batch(
        partial(_segment_briefly, model=model),
        cases,
        skip=None if force else partial(is_segmented, model=model),
        jobs=jobs,
        scheduler=scheduler,
        progress=progress,
    )


def _segment_briefly(case: Case, model: Model | str | Path | None, progress: Progress) -> Summary:
    return Summary.of(segment(case, model, progress=progress))


def is_segmented(case: Case, model: ModelLike | None) -> bool:
    if stale_reasons(case):
        return False
    wanted = describe_model(choose_model(case, model or case.settings.model))
    return bool(wanted == read_step(case, "segment")["model"])


def segment(
    case: Case | str | Path,
    model: Model | str | Path | None = None,
    *,
    out: str | Path | None = None,
    progress: Progress = SILENT,
) -> Segmentation:
    """Segment one case with its edits, and write the results."""
    if not isinstance(case, Case):
        case = only_case(case, out)
    with about(case.name):
        chosen = choose_model(case, model or case.settings.model)
        also = chosen.card.contrasts if chosen else ()
        inputs = case.input_digests(also)
        exam = case.load(progress.part(0, 0.15), also)
        store, edits = case.open_edits(exam)
        digests = decisive_edits(store)
        segmentation = Pipeline(exam).segment(chosen, edits, progress.part(0.15, 0.85))
        remember_model(case, chosen)
        writing = progress.part(0.85, 1, "Writing results")
        write_results(case, segmentation, inputs, digests, writing)
    return segmentation


def segment_exam(
    exam: Exam,
    model: Model | str | Path | None,
    edits: Edits = NO_EDITS,
    progress: Progress = SILENT,
) -> Segmentation:
    """Segment images in memory. Nothing is written."""
    return Pipeline(exam).segment(None if model is None else load_model(model), edits, progress)

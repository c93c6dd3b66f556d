"""Segment cases into their results/ folders."""

from functools import partial
from typing import NamedTuple

from napari_plaque.core.errors import about
from napari_plaque.core.files import PathLike
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.pipeline.edits import NO_EDITS, Edits
from napari_plaque.pipeline.exam import Exam
from napari_plaque.pipeline.flags import Flag
from napari_plaque.pipeline.models import describe_model
from napari_plaque.pipeline.segmentation import Segmentation
from napari_plaque.pipeline.segmenter import Pipeline
from napari_plaque.store.case import Case, CaseLike
from napari_plaque.store.freshness import decisive_edits, read_step, stale_reasons
from napari_plaque.store.models import (
    ModelLike,
    choose_model,
    load_model,
    model_for_workers,
    remember_model,
)
from napari_plaque.store.results import write_results
from napari_plaque.study.batch import OnCase, Outcomes, ignore, run_cases
from napari_plaque.study.case import Cases, as_case, find_cases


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
    path: Cases,
    model: ModelLike | None = None,
    *,
    out: PathLike | None = None,
    force: bool = False,
    jobs: int = 1,
    scheduler: str | None = None,
    on_case: OnCase = ignore,
    progress: Progress = SILENT,
) -> Outcomes[Summary]:
    """Segment the cases that are not up to date. One that fails does not stop the others.

    Args:
        path: A study, a case, or a list of cases.
        model: As for `segment`.
        out: Write each case's results to out/<case> instead of its results/.
        force: Also redo the cases that are up to date.
        jobs: How many cases to work on at once, each in a process of its own.
        scheduler: The address of a Dask cluster to work on instead.
        on_case: Called with each `Outcome` as it comes.
        progress: Hears how far the work is, and can cancel it.
    """
    cases, model = find_cases(path, out), model_for_workers(model)
    job = partial(_segment_briefly, model=model)
    skip = None if force else partial(_is_current, model=model)
    return run_cases(
        job, cases, on_case, skip=skip, jobs=jobs, scheduler=scheduler, progress=progress
    )


def _segment_briefly(case: Case, model: ModelLike | None, progress: Progress) -> Summary:
    return Summary.of(segment(case, model, progress=progress))


def _is_current(case: Case, model: ModelLike | None) -> bool:
    if stale_reasons(case):
        return False
    wanted = describe_model(choose_model(case, model or case.settings.model))
    return bool(wanted == read_step(case, "segment")["model"])


def segment(
    case: CaseLike,
    model: ModelLike | None = None,
    *,
    out: PathLike | None = None,
    progress: Progress = SILENT,
) -> Segmentation:
    """Segment one case with its edits, and write the results.

    Args:
        case: The case, or its folder.
        model: A `Model`, its file, or "starter". By default, the one in the settings, else the one
            that was used last. With none, the tissue is learned from the paint.
        out: Write here instead of results/, and leave the case untouched.
        progress: Hears how far the work is, and can cancel it.
    """
    case = as_case(case, out)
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
    exam: Exam | CaseLike,
    model: ModelLike | None = None,
    edits: Edits | None = None,
    progress: Progress = SILENT,
) -> Segmentation:
    """Segment in memory. Nothing is written.

    Args:
        exam: An `Exam`, or a case to read.
        model: A `Model`, its file, or "starter". A case has its own by default.
        edits: A reader's work. A case has its own by default.
        progress: Hears how far the work is, and can cancel it.
    """
    chosen = load_model(model) if model else None
    if not isinstance(exam, Exam):
        case = as_case(exam)
        chosen = chosen or choose_model(case)
        exam = case.load(progress.part(0, 0.2), chosen.card.contrasts if chosen else ())
        edits, progress = edits or case.edit_store().load(exam), progress.part(0.2, 1)
    return Pipeline(exam).segment(chosen, edits or NO_EDITS, progress)

"""From bare images to tables and a report, with nobody attending."""

from functools import partial
from typing import TypeVar

from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.files import PathLike
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.io.tables import write_table
from napari_plaque.report.study import report_study
from napari_plaque.session.review import slices_to_check
from napari_plaque.store.case import Case
from napari_plaque.store.models import ModelLike, model_file, model_for_workers
from napari_plaque.study.batch import OnCase, Outcome, Outcomes, Status, ignore, run_cases
from napari_plaque.study.case import find_cases
from napari_plaque.study.measuring.cases import measure_study
from napari_plaque.study.segmenting import segment_study
from napari_plaque.study.tracing import describe_tracing, has_outline

Value = TypeVar("Value")
REPORT_FILE = "report.html"
REVIEW_FILE = "review.csv"


def run(
    path: PathLike,
    model: ModelLike | None = None,
    *,
    out: PathLike | None = None,
    force: bool = False,
    jobs: int = 1,
    scheduler: str | None = None,
    on_case: OnCase = ignore,
    progress: Progress = SILENT,
) -> Outcomes[str]:
    """Trace, segment, measure and report. A case that fails does not stop the others.

    Args:
        path: A study or a case.
        model: As for `segment`. Where there is none, only the wall is measured.
        out: The folder that takes the place of results/, with a folder for each case.
        force: Also segment and measure the cases that are up to date. Outlines always stay.
        jobs: How many cases to work on at once, each in a process of its own.
        scheduler: The address of a Dask cluster to work on instead.
        on_case: Called with each `Outcome` as it comes.
        progress: Hears how far the work is, and can cancel it.
    """
    cases, folder = find_cases(path, out), Case(path, out).results
    job = partial(_run_case, model=model_for_workers(model), force=force)
    outcomes: Outcomes[str] = Outcomes()

    def note(outcome: Outcome[str]) -> None:
        if outcome.value == "":
            outcome = Outcome(outcome.case, Status.UP_TO_DATE)
        outcomes.append(outcome)
        on_case(outcome)

    run_cases(job, cases, note, jobs=jobs, scheduler=scheduler, progress=progress.part(0, 0.75))
    if all(each.reason for each in outcomes):
        return outcomes
    measure_study(path, out=out, progress=progress.part(0.75, 0.8))
    doubts = slices_to_check(cases, progress.part(0.8, 0.85, "Listing the slices to check"))
    rows = [(case.name, each.artery, each.side, each.slice, each.reason) for case, each in doubts]
    write_table(folder / REVIEW_FILE, ("case", "artery", "side", "slice", "reason"), rows)
    file, reporting = folder / REPORT_FILE, progress.part(0.85, 1)
    report_study(path, file, results=out, jobs=jobs, scheduler=scheduler, progress=reporting)
    return outcomes


def _run_case(case: Case, *, model: ModelLike | None, force: bool, progress: Progress) -> str:
    """What was done, in words; nothing if all was up to date."""
    traced = ""
    if not has_outline(case):
        _, _, traced = describe_tracing(case, progress=progress.part(0, 0.6)).partition("\n")
    if (model or model_file(case)) and _shows_wall(case):
        _value(*segment_study(case, model, force=force, progress=progress.part(0.6, 0.9)))
    measured = _value(*measure_study(case, force=force, progress=progress.part(0.9, 1)))
    return "\n".join(filter(None, (measured, traced)))


def _value(outcome: Outcome[Value]) -> Value | None:
    if outcome.reason:
        raise PlaqueError(outcome.reason)
    return outcome.value


def _shows_wall(case: Case) -> bool:
    exam, edits = case.load_outlined()
    return any(set(each.slices) - set(edits.unseen_slices(each)) for each in edits.arteries(exam))

"""Make a study from a folder of many patients' DICOM exports."""

import re
import shutil
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from uuid import uuid4

from napari_plaque.core.errors import Cancelled, PlaqueError
from napari_plaque.core.files import writing
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.core.settings import Settings
from napari_plaque.io.dicom.contrasts import lost_contrasts
from napari_plaque.io.dicom.header import Header
from napari_plaque.io.dicom.pseudonyms import exam_hash, pseudonym
from napari_plaque.io.dicom.series import list_exams, series_in
from napari_plaque.store.case import Case, named_path
from napari_plaque.store.folders import children, find_file
from napari_plaque.store.pseudonym_keys import study_key
from napari_plaque.store.settings_file import read_settings, update_settings
from napari_plaque.study.batch import Status
from napari_plaque.study.exchange.import_plan import ImportPlan, propose
from napari_plaque.study.exchange.importing import (
    check_study,
    import_case,
    next_case_name,
    series_held,
)


@dataclass(frozen=True)
class ImportedExam:
    """What became of one exam. `source` is one of its files, whose path may name the patient."""

    status: Status
    case: Case | None
    message: str
    source: Path = field(repr=False)


def import_study(
    exports: str | Path,
    study: str | Path,
    *,
    on_exam: Callable[[ImportedExam], object] = lambda exam: None,
    progress: Progress = SILENT,
) -> list[ImportedExam]:
    """Make one case of each exam. One that fails stops no other, and a rerun skips what is done.

    Args:
        exports: A folder or zip file with the DICOM files of any number of patients, in any layout.
        study: The study's folder, which is made if need be.
        on_exam: Called with each result as soon as there is one.
        progress: Told how far the import is, and asked whether to stop.
    """
    exports, study = Path(exports), named_path(study)
    check_study(study, exports)
    exams = list_exams(exports, progress.part(0, 0.2))
    key, notes = study_key(study)
    cases = _read_cases(study)
    in_use = {settings.subject for settings in cases.values()}
    entries = {path.name: place for place, path in enumerate(children(exports), 1)}
    queue = []
    for (header, files), _ in progress.part(0.2, 0.25).each(exams):
        subject = pseudonym(header, key, in_use)
        # Not in the folders' order, which is that of the patients' names.
        when = header.text("StudyDate"), header.text("StudyTime")
        queue.append(((subject or exam_hash(header, key), when), subject, header, files))
    queue.sort(key=lambda exam: exam[0])
    results: list[ImportedExam] = []
    for (_, subject, header, files), part in progress.part(0.25, 1).each(queue):
        part.report(0, f"Exam {len(results) + 1} of {len(queue)}")
        try:
            status, case, words = _import(header, files, subject, study, key, cases, part)
            message, notes = " ".join([f"{case.name}: {words}", *notes]), []
        except Cancelled:
            raise
        except Exception as error:
            # Only our own words are sure to quote no header and no path of the export.
            cause = (
                error if isinstance(error, PlaqueError) else f"Unexpected {type(error).__name__}."
            )
            inside = header.path.relative_to(exports).parts if entries else ()
            place = f" in item {entries[inside[0]]} of the folder, by name," if inside else ""
            status, case, message = Status.FAILED, None, f"An exam{place} was left out. {cause}"
        results.append(ImportedExam(status, case, message, header.path))
        on_exam(results[-1])
    return results


def sum_up(exams: list[ImportedExam]) -> str:
    counts = Counter(exam.status for exam in exams)
    parts = (f"{counts[status]} {status}" for status in Status if counts[status])
    return f"{len(exams)} exam{'s' * (len(exams) != 1)}: {', '.join(parts)}."


def _read_cases(study: Path) -> dict[Path, Settings]:
    """Unreadable settings stop the import, or their exam would be imported a second time."""
    files = {}
    for folder in children(study):
        with suppress(PlaqueError):
            files[folder] = find_file(folder, "case.toml")
    return {folder: read_settings(file) for folder, file in files.items() if file}


def _import(
    header: Header,
    files: list[Path],
    subject: str | None,
    study: Path,
    key: bytes,
    cases: dict[Path, Settings],
    progress: Progress,
) -> tuple[Status, Case, str]:
    exam = exam_hash(header, key)
    for folder, settings in cases.items():
        if settings.exam == exam:
            return Status.UP_TO_DATE, Case(folder), "imported already."
    series = series_in(files, progress.part(0, 0.2))
    for folder, settings in cases.items():
        if not settings.exam and settings.subject == subject and series_held(folder, series):
            return Status.UP_TO_DATE, Case(folder), "imported already."
    plan = propose(series, study)
    _check(plan)
    # The case gets its name once it is whole, so that a run that is killed leaves no half of one.
    draft = study / f".importing-{uuid4().hex[:8]}"
    try:
        # Nobody has checked these guesses, so the study does not remember them.
        _, notes = import_case(
            plan, draft, visit="visit 1", remember=False, progress=progress.part(0.2, 1)
        )
        with writing(study):
            case = Case(draft.rename(study / next_case_name(study)))
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    cases[case.folder] = read_settings(case.settings_file)
    if subject:
        _number_visits({at: own for at, own in cases.items() if own.subject == subject})
    chosen = ", ".join(f"{name} = {one.key}" for name, one in plan.chosen.items())
    summary = f"subject {case.subject}, {case.settings.visit}; {chosen}."
    return Status.DONE, case, " ".join([summary, *notes])


def _number_visits(visits: dict[Path, Settings]) -> None:
    """By date, also where an earlier exam arrives later. A name that the user gave stays."""
    for number, folder in enumerate(sorted(visits, key=lambda at: visits[at].day or 0), 1):
        path = Case(folder).settings_file
        name = read_settings(path).visit or ""
        if name != f"visit {number}" and re.fullmatch(r"visit \d+", name):
            update_settings(path, {"visit": f"visit {number}"})


def _check(plan: ImportPlan) -> None:
    """Nobody looks at the list of series, so a contrast that is lost or doubtful stops the exam."""
    lost = lost_contrasts(plan.series, plan.chosen).values() if plan.chosen else plan.series
    causes = [*dict.fromkeys(one.problem for one in lost if one.problem)][:3]
    causes += plan.doubts.values()
    if causes or not plan.chosen:
        raise PlaqueError(
            f"{' '.join(causes) or 'No contrast is recognized.'} To choose its series yourself, "
            "import this exam on its own; the study remembers your choice."
        )

"""One self-contained HTML file for a case or a study."""

import os
from collections.abc import Mapping
from contextlib import closing
from functools import partial
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from markupsafe import Markup

from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.files import PathLike, atomic_write
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.report.case import CasePart, is_current, make_part, stored_part
from napari_plaque.report.pages import template
from napari_plaque.report.summary import summarize
from napari_plaque.store.case import Case
from napari_plaque.study.batch import OnCase, Outcome, Outcomes, ignore, run_batch
from napari_plaque.study.case import Cases, find_cases
from napari_plaque.study.measuring.cases import failures_of, locate_labels

DETAILED_CASES = 40
# Slices shown of each artery.
PICTURES_IN_CASE = 16
PICTURES_IN_STUDY = 3


def write_report(
    path: Cases,
    out: PathLike,
    labels: PathLike | None = None,
    *,
    results: PathLike | None = None,
    progress: Progress = SILENT,
) -> Path:
    """Write the report. A case that fails is named in it; if all do, that is an error.

    Args:
        path: A study, a case, or a list of cases.
        out: The .html file to write.
        labels: The name of a label file to take instead of the segmentation.
        results: The folder that took the place of results/.
        progress: Hears how far the work is, and can cancel it.
    """
    outcomes = report_study(path, out, labels, results=results, progress=progress)
    if all(each.reason for each in outcomes):
        raise PlaqueError(outcomes[0].reason)
    return Path(out)


def report_study(
    path: Cases,
    out: PathLike,
    labels: PathLike | None = None,
    *,
    results: PathLike | None = None,
    details: int = DETAILED_CASES,
    force: bool = False,
    on_case: OnCase = ignore,
    progress: Progress = SILENT,
    **where: Any,
) -> Outcomes[str]:
    """The first `details` cases get pictures. `where` goes to `run_batch`."""
    if Path(out).suffix.lower() not in (".html", ".htm"):
        raise PlaqueError(f"{out} is no name for a report. Give one that ends in .html.")
    if Path(out).is_file() and not _is_report(Path(out)):
        raise PlaqueError(f"{out} exists and is no report. Choose another name, or delete it.")
    cases = find_cases(path, results)
    title = Case(path).name if isinstance(path, str | os.PathLike) else cases[0].folder.parent.name
    located = locate_labels(labels, cases)
    count = PICTURES_IN_CASE if len(cases) == 1 else PICTURES_IN_STUDY
    pictures = {case.name: count for case in cases[:details]}
    job = partial(make_part, labels=located, pictures=pictures)
    skip = None if force else partial(is_current, labels=located, pictures=pictures)
    batch = run_batch(job, cases, skip=skip, progress=progress.part(0, 0.9), **where)
    outcomes: Outcomes[str] = Outcomes()
    # The parts wait on disk, so that memory does not grow with the study.
    with TemporaryDirectory() as folder, closing(batch):
        waiting = {case.name: Path(folder, f"{at}.json") for at, case in enumerate(cases)}
        for outcome in batch:
            case = outcome.case
            if part := None if outcome.reason else outcome.value or stored_part(case):
                waiting[case.name].write_text(part.model_dump_json(), encoding="utf-8")
            else:
                del waiting[case.name]
            outcomes.append(Outcome(case, outcome.status, f"{case.name}: ready.", outcome.reason))
            on_case(outcomes[-1])
        if waiting:
            writing = progress.part(0.9, 1, "Writing the report")
            _write(Path(out), title, waiting, failures_of(outcomes), writing)
    return outcomes


def _is_report(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(1000)
    return not start or b'<meta name="generator" content="napari-plaque' in start


def _write(
    out: Path,
    title: str,
    waiting: Mapping[str, Path],
    failures: Mapping[str, str],
    progress: Progress,
) -> None:
    def read(name: str) -> CasePart:
        return CasePart.model_validate_json(waiting[name].read_bytes())

    summary = summarize(list(waiting), read, progress.part(0, 0.8))
    page = template("report.html").stream(
        title=title,
        is_study=len(waiting) + len(failures) > 1,
        version=version("napari-plaque"),
        summary=summary,
        failures=sorted(failures.items()),
        # The case's template has escaped these already.
        parts=((at, Markup(read(name).html)) for name, at in summary.anchors.items()),
    )
    with atomic_write(out) as draft:
        page.dump(str(draft), encoding="utf-8")

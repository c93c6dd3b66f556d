"""Measure cases into their results/ folders."""

import os
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from napari_plaque.core.errors import PlaqueError, about
from napari_plaque.core.files import PathLike
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.core.tissues import Tissues
from napari_plaque.io.tables import write_table
from napari_plaque.measure.columns import table_columns
from napari_plaque.measure.values import Row
from napari_plaque.pipeline.measuring.measures import Measures
from napari_plaque.pipeline.segmentation import Segmentation
from napari_plaque.store.case import Case, CaseLike, named_path
from napari_plaque.store.freshness import changes_since, finish_step
from napari_plaque.study.batch import OnCase, Outcomes, ignore, run_cases
from napari_plaque.study.case import Cases, as_case, find_cases, only_case
from napari_plaque.study.measuring.inputs import (
    describe_measure_sources,
    load_measure_inputs,
    load_measured_exam,
)
from napari_plaque.study.measuring.study_tables import (
    CASE_TABLES,
    write_dictionary,
    write_study_tables,
)

if TYPE_CHECKING:
    import pandas as pd


def measure_case(
    case: CaseLike | Segmentation,
    labels: PathLike | None = None,
    *,
    out: PathLike | None = None,
    progress: Progress = SILENT,
) -> Measures:
    """Measure one case, and write slices.csv, arteries.csv and columns.csv.

    Args:
        case: The case or its folder; or a `Segmentation`, for which nothing is written.
        labels: A file of tissue labels, such as "truth", to take instead of the segmentation.
        out: The folder that takes the place of results/.
        progress: Hears how far the work is, and can cancel it.
    """
    if isinstance(case, Segmentation):
        if labels or out:
            raise PlaqueError("A Segmentation is measured as it is, without `labels` or `out`.")
        return case.measures
    if not isinstance(case, Case):
        labels = locate_labels(labels, [only_case(case)])
    case = as_case(case, out)
    with about(case.name):
        if not case.out and case.edit_store().in_format_1():
            case.open_edits(load_measured_exam(case))
        sources = describe_measure_sources(case, labels)
        inputs = load_measure_inputs(
            case, labels, sources["inputs"], progress=progress.part(0, 0.5)
        )
        measures = inputs.measure(case.name, progress.part(0.5, 1, "Measuring"))
        tissues = case.settings.tissues
        _write_rows(case, "slices", tissues, measures.slices)
        _write_rows(case, "arteries", tissues, measures.arteries)
        write_dictionary(case.results, {name: table_columns(name, tissues) for name in CASE_TABLES})
        finish_step(case, "measure", sources, [f"{name}.csv" for name in (*CASE_TABLES, "columns")])
    return measures


def measure_study(
    path: Cases,
    labels: PathLike | None = None,
    *,
    out: PathLike | None = None,
    force: bool = False,
    jobs: int = 1,
    scheduler: str | None = None,
    on_case: OnCase = ignore,
    progress: Progress = SILENT,
) -> "StudyMeasures":
    """Measure the cases that are not up to date, and write the study's own tables.

    Args:
        path: A study, a case, or a list of cases, which gets joint tables only with `out`.
        labels: The name in each case of a label file to take instead of the segmentation.
        out: The folder that takes the place of results/, with a folder for each case.
        force: Also redo the cases that are up to date.
        jobs: How many cases to work on at once, each in a process of its own.
        scheduler: The address of a Dask cluster to work on instead.
        on_case: Called with each `Outcome` as it comes.
        progress: Hears how far the work is, and can cancel it.
    """
    cases = find_cases(path, out)
    labels = locate_labels(labels, cases)
    job = partial(_measure_briefly, labels=labels)
    skip, measuring = None if force else partial(_is_current, labels=labels), progress.part(0, 0.95)
    outcomes = run_cases(
        job, cases, on_case, skip=skip, jobs=jobs, scheduler=scheduler, progress=measuring
    )
    if folder := study_results(path, out):
        joining = progress.part(0.95, 1, "Joining the tables")
        write_study_tables(folder, cases, failures_of(outcomes), joining)
    return StudyMeasures(outcomes)


class StudyMeasures(Outcomes[str]):
    def to_dataframe(self, table: str | None = None) -> "pd.DataFrame":
        """The "arteries" or the "slices" of all measured cases, or the outcomes of the "cases"."""
        import pandas as pd

        if (table := table or "arteries") == "cases":
            return super().to_dataframe()
        if table not in CASE_TABLES:
            raise PlaqueError(f'There is no table "{table}". Choose arteries, slices or cases.')
        cases = sorted((each.case for each in self if not each.reason), key=lambda x: x.name)
        names = dict.fromkeys(("case", "subject", "visit", "artery"), str)
        parts = [pd.read_csv(case.results / f"{table}.csv", dtype=names) for case in cases]
        return pd.concat(
            [part for part in parts if len(part)] or [pd.DataFrame()], ignore_index=True
        )


def study_results(path: Cases, out: PathLike | None = None) -> Path | None:
    """Where a study's own tables go; None for a single case."""
    if not isinstance(path, str | os.PathLike):
        return named_path(out) if out else None
    whole = Case(path, out)
    return None if find_cases(path)[0].folder == whole.folder else whole.results


def locate_labels(labels: PathLike | None, cases: Sequence[Case]) -> Path | None:
    """For one case a path may also start at the working folder. A study needs a name per case."""
    if labels is None:
        return None
    if len(cases) == 1:
        return named_path(labels) if Path(labels).exists() else Path(labels)
    if Path(labels).is_absolute() or ".." in Path(labels).parts:
        raise PlaqueError(
            f"{labels} cannot be the labels of every case. For a study, give the name that the "
            "file has within each case, such as truth.nii.gz."
        )
    return Path(labels)


def failures_of(outcomes: Outcomes[str]) -> dict[str, str]:
    """Reasons by case, fit to be passed on: the folders above a case may be named for a patient."""
    return {x.case.name: _without_paths(x.reason, x.case) for x in outcomes if x.reason}


def _without_paths(message: str, case: Case) -> str:
    folders = {str(case.results): "results", str(case.folder): case.name}
    for folder, short in (folders | {str(case.folder.parent): "."}).items():
        message = message.replace(folder, short) if Path(folder).name else message
    return message


def _measure_briefly(case: Case, *, labels: Path | None, progress: Progress) -> str:
    measures = measure_case(case, labels, progress=progress)
    if measures.excluded is not None:
        return f"{case.name}: excluded ({measures.excluded})."
    simulated = " (simulated images)" if case.settings.simulated else ""
    source = measures.source.name or "wall only, since there are no tissue labels"
    lines = [f"{case.name}{simulated}: {source}. See {case.results}"]
    for each in measures.by_artery:
        row = each.row
        facts = [f"{row['slices']} slice{'s' * (row['slices'] != 1)}"]
        for column, text in (
            ("wall_volume_mm3", "wall {:.0f} mm3"),
            ("max_thickness_mm", "up to {:.1f} mm thick"),
        ):
            facts += [] if row[column] is None else [text.format(row[column])]
        lines.append(f"  {each.artery.title}: {', '.join(facts)}.")
        lines += [f"    Flags: {row['flags']}."] if row["flags"] else []
    return "\n".join(lines)


def _is_current(case: Case, labels: Path | None) -> bool:
    return not changes_since(case, "measure", describe_measure_sources(case, labels))


def _write_rows(case: Case, table: str, tissues: Tissues, rows: Iterable[Row]) -> None:
    names = [column.name for column in table_columns(table, tissues)]
    write_table(case.results / f"{table}.csv", names, (list(row.values()) for row in rows))

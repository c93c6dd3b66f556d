"""Measure cases into their results/ folders."""

from collections.abc import Generator, Iterable, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

from napari_plaque.core.errors import PlaqueError, about
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.core.tissues import Tissues
from napari_plaque.io.tables import write_table
from napari_plaque.measure.columns import table_columns
from napari_plaque.measure.values import Row
from napari_plaque.pipeline.measuring.measures import Measures
from napari_plaque.store.case import Case, named_path
from napari_plaque.store.freshness import changes_since, finish_step
from napari_plaque.study.batch import Outcome, run_batch
from napari_plaque.study.case import find_cases, only_case
from napari_plaque.study.measuring.inputs import describe_measure_sources, load_measure_inputs
from napari_plaque.study.measuring.study_tables import (
    CASE_TABLES,
    write_dictionary,
    write_study_tables,
)


def measure_case(
    case: Case | str | Path,
    labels: str | Path | None = None,
    *,
    out: str | Path | None = None,
    progress: Progress = SILENT,
) -> Measures:
    """Measure one case, and write slices.csv, arteries.csv and columns.csv.

    `labels` is a file of tissue labels, such as "truth", to take instead of the segmentation.
    """
    if not isinstance(case, Case):
        case = only_case(case, out)
        labels = locate_labels(labels, [case])
    with about(case.name):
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
    path: str | Path,
    labels: str | Path | None = None,
    *,
    out: str | Path | None = None,
    force: bool = False,
    jobs: int = 1,
    scheduler: str | None = None,
    progress: Progress = SILENT,
) -> Generator[Outcome[str], None, None]:
    """Measure each case that is not up to date. After the last, write the study's own tables."""
    cases = find_cases(path, out and named_path(out))
    labels = locate_labels(labels, cases)
    batch = run_batch(
        partial(_measure_briefly, labels=labels),
        cases,
        skip=None if force else partial(_is_current, labels=labels),
        jobs=jobs,
        scheduler=scheduler,
        progress=progress.part(0, 0.95),
    )
    failures = {}
    with closing(batch):
        for outcome in batch:
            if outcome.reason:
                failures[outcome.case.name] = without_paths(outcome.reason, outcome.case)
            yield outcome
    if folder := study_results(path, out):
        write_study_tables(folder, cases, failures, progress.part(0.95, 1, "Joining the tables"))


def study_results(path: str | Path, out: str | Path | None = None) -> Path | None:
    """Where a study's own tables go; None for a single case."""
    whole = Case(Path(path), Path(out) if out else None)
    return None if find_cases(path)[0].folder == whole.folder else whole.results


def locate_labels(labels: str | Path | None, cases: Sequence[Case]) -> Path | None:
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


def without_paths(message: str, case: Case) -> str:
    """A message fit to be passed on: the folders above a case may be named for a patient."""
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

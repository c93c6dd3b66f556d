"""The commands that turn labels into tables and a report."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from napari_plaque.cli.batch import CasesPath, Force, Jobs, OutFolder, Scheduler, finish, follow

Labels = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE",
        help="Tissue labels; for a study, their name in each case. Default: results/tissue.nii.gz.",
    ),
]


def measure(
    path: CasesPath,
    labels: Labels = None,
    out: OutFolder = None,
    force: Force = False,
    jobs: Jobs = 1,
    scheduler: Scheduler = None,
) -> None:
    """Write the measures of each slice and artery."""
    from napari_plaque.study.measuring.cases import measure_study, study_results

    outcomes = follow(partial(measure_study, path, labels, out=out, force=force), jobs, scheduler)
    if folder := study_results(path, out):
        typer.echo(f"The study's tables are in {folder}; columns.csv explains them.")
    finish(outcomes)


def report(
    path: CasesPath,
    out: Annotated[Path, typer.Option(metavar="FILE.html", help="The report to write.")],
    labels: Labels = None,
    results: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where segment wrote with --out DIR.")
    ] = None,
    details: Annotated[
        int, typer.Option(metavar="N", min=0, help="Cases to show with pictures and slice tables.")
    ] = 40,
    force: Force = False,
    jobs: Jobs = 1,
    scheduler: Scheduler = None,
) -> None:
    """Write one HTML file with pictures, plots, tables and methods."""
    from napari_plaque.report.study import report_study

    work = partial(report_study, path, out, labels, results=results, details=details, force=force)
    outcomes = follow(work, jobs, scheduler)
    if not all(outcome.reason for outcome in outcomes):
        typer.echo(f"Wrote {out}")
    finish(outcomes)


COMMANDS = (measure, report)

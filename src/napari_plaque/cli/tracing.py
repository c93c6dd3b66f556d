"""The commands that start from bare images."""

from functools import partial
from itertools import islice
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from napari_plaque.cli.batch import CasesPath, Force, Jobs, OutFolder, Scheduler, finish, follow
from napari_plaque.core.errors import PlaqueError


class PointsCommand(TyperCommand):
    """Typer cannot repeat an option of three values, so those after --at are joined into one."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        words = iter(args)
        joined = [
            f"--at={' '.join(islice(words, 3))}" if word == "--at" else word for word in words
        ]
        return super().parse_args(ctx, joined)


def _point(text: str) -> tuple[float, float, float]:
    try:
        column, row, index = map(float, text.split())
    except ValueError:
        raise PlaqueError(
            f'--at needs three numbers, not "{text}". Give it as --at COLUMN ROW SLICE.'
        ) from None
    return column, row, index


def trace(
    path: CasesPath,
    at: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COLUMN ROW SLICE",
            help="A point inside a lumen of the reference image, counted from 0. May be repeated.",
        ),
    ] = None,
    fresh: Annotated[
        bool, typer.Option("--fresh", help="Forget the points and the outline of earlier runs.")
    ] = False,
    out: OutFolder = None,
    jobs: Jobs = 1,
    scheduler: Scheduler = None,
) -> None:
    """Outline lumen and wall. With no point, the carotids are found."""
    from napari_plaque.study.tracing import trace_cases

    points = [_point(text) for text in at or ()]
    finish(follow(partial(trace_cases, path, points, fresh=fresh, out=out), jobs, scheduler))


def run(
    path: CasesPath,
    model: Annotated[
        str | None,
        typer.Option(
            metavar="FILE|starter",
            help="Default: the one that the case uses. With none, only the wall is measured.",
        ),
    ] = None,
    out: OutFolder = None,
    force: Force = False,
    jobs: Jobs = 1,
    scheduler: Scheduler = None,
) -> None:
    """Trace, segment, measure and report, doing only what is not up to date."""
    from napari_plaque.report.run import REPORT_FILE, REVIEW_FILE, run
    from napari_plaque.store.case import Case

    outcomes = follow(partial(run, path, model, out=out, force=force), jobs, scheduler)
    if not all(outcome.reason for outcome in outcomes):
        folder = Case(path, out).results
        typer.echo(f"The tables and {REPORT_FILE} are in {folder}.")
        typer.echo(f"{REVIEW_FILE} there lists the slices to check first.")
    finish(outcomes)


COMMANDS = (trace, run)

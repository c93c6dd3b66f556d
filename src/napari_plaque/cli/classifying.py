"""The command that applies a model."""

from typing import TYPE_CHECKING, Annotated

import typer

from napari_plaque.cli.batch import CasesPath, Force, Jobs, Scheduler, finish, follow
from napari_plaque.cli.batch import OutFolder as OutFolder

if TYPE_CHECKING:
    from napari_plaque.pipeline.segmentation import Segmentation
    from napari_plaque.store.case import Case
    from napari_plaque.study.segmenting import Summary


def segment(
    path: CasesPath,
    model: Annotated[
        str | None,
        typer.Option(
            metavar="FILE|starter",
            help="Default: the one in the settings, else that of the last run.",
        ),
    ] = None,
    out: OutFolder = None,
    jobs: Jobs = 1,
    scheduler: Scheduler = None,
    force: Force = False,
) -> None:
    """Classify the wall of each artery."""
    from napari_plaque.study.segmenting import segment_cases

    outcomes = follow(
        lambda progress: segment_cases(
            path, model, out=out, force=force, jobs=jobs, scheduler=scheduler, progress=progress
        ),
        _describe,
    )
    finish(outcomes)


def print_result(case: "Case", segmentation: "Segmentation") -> None:
    from napari_plaque.study.segmenting import Summary

    typer.echo(_describe(case, Summary.of(segmentation)))


def _describe(case: "Case", summary: "Summary") -> str:
    simulated = " (simulated images)" if case.settings.simulated else ""
    found = f"{', '.join(summary.arteries)}; {summary.source}"
    flags = (f"  Flag: {flag.message}" for flag in summary.flags)
    return "\n".join([f"{case.name}{simulated}: {found}. See {case.results}", *flags])


COMMANDS = (segment,)

"""The command that applies a model."""

from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from napari_plaque.cli.batch import CasesPath, Force, Jobs, OutFolder, Scheduler, finish, follow

if TYPE_CHECKING:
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
    from napari_plaque.study.segmenting import segment_study

    work = partial(segment_study, path, model, out=out, force=force)
    finish(follow(work, jobs, scheduler, describe_segmentation))


def describe_segmentation(case: "Case", summary: "Summary") -> str:
    simulated = " (simulated images)" if case.settings.simulated else ""
    found = f"{', '.join(summary.arteries)}; {summary.source}"
    flags = (f"  Flag: {flag.message}" for flag in summary.flags)
    return "\n".join([f"{case.name}{simulated}: {found}. See {case.results}", *flags])


COMMANDS = (segment,)

"""The options and the loop of every command that takes a study."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from napari_plaque.cli.console import BAD_INPUT, complain, progress_bar

if TYPE_CHECKING:
    from napari_plaque.store.case import Case
    from napari_plaque.study.batch import Outcome, Outcomes

Value = TypeVar("Value")

CasesPath = Annotated[Path, typer.Argument(help="A case or a study.")]
OutFolder = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Write here instead of results/.")
]
Jobs = Annotated[int, typer.Option(metavar="N", help="Cases to work on at once, on this computer.")]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Work on the Dask cluster at this address.")
]
Force = Annotated[bool, typer.Option("--force", help="Also redo the cases that are up to date.")]


def follow(
    work: "Callable[..., Outcomes[Value]]",
    jobs: int,
    scheduler: str | None,
    describe: "Callable[[Case, Value], str]" = lambda case, summary: str(summary),
) -> "Outcomes[Value]":
    """Print each case as it finishes. A command ends with `finish` of what this returns."""
    from napari_plaque.store.pseudonym_keys import move_released_key
    from napari_plaque.study.batch import Status

    def tell(outcome: "Outcome[Value]") -> None:
        if outcome.status is Status.FAILED:
            complain(outcome.reason)
        elif outcome.status is Status.UP_TO_DATE:
            typer.echo(f"{outcome.case.name}: up to date. See {outcome.case.results}")
        elif outcome.value is not None:
            typer.echo(describe(outcome.case, outcome.value))

    with progress_bar() as progress:
        outcomes = work(jobs=jobs, scheduler=scheduler, on_case=tell, progress=progress)
    for study in {each.case.folder.parent for each in outcomes if not each.case.out}:
        for note in move_released_key(study):
            typer.echo(f"Note: {note}")
    return outcomes


def finish(outcomes: "Outcomes[Value]") -> None:
    """Sum up a study, name the cases that failed, and exit with 2 if any did."""
    failed = sorted(each.case.name for each in outcomes if each.reason)
    if len(outcomes) > 1:
        typer.echo(f"{len(outcomes)} cases: {outcomes.summary}.")
        if failed:
            complain(f"These cases failed: {', '.join(failed)}.")
    if failed:
        raise typer.Exit(BAD_INPUT)

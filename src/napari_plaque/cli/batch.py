"""The options and the loop of every command that takes a study."""

from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from napari_plaque.cli.console import BAD_INPUT, complain, progress_bar
from napari_plaque.core.progress import Progress

if TYPE_CHECKING:
    from napari_plaque.store.case import Case
    from napari_plaque.study.batch import Job, Outcome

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


def run_cases(
    job: "Job[Value]",
    cases: "Sequence[Case]",
    describe: "Callable[[Case, Value], str]",
    *,
    skip: "Callable[[Case], bool] | None" = None,
    force: bool = False,
    jobs: int = 1,
    scheduler: str | None = None,
) -> "list[Outcome[Value]]":
    """Print each case as it finishes, and return the outcomes in the cases' order.

    A command then writes what it has for the whole study, and ends with `finish(outcomes)`.
    """
    from napari_plaque.study.batch import run_batch

    skip = None if force else skip
    start = partial(run_batch, job, cases, skip=skip, jobs=jobs, scheduler=scheduler)
    outcomes = follow(lambda progress: start(progress=progress), describe)
    by_case = {each.case: each for each in outcomes}
    return [by_case[case] for case in cases]


def follow(
    start: "Callable[[Progress], Generator[Outcome[Value], None, None]]",
    describe: "Callable[[Case, Value], str]",
) -> "list[Outcome[Value]]":
    """Print the outcomes of a batch as they come, and return them."""
    from napari_plaque.store.pseudonym_keys import move_released_key
    from napari_plaque.study.batch import Status

    outcomes = []
    with progress_bar() as progress, closing(start(progress)) as batch:
        for outcome in batch:
            outcomes.append(outcome)
            if outcome.status is Status.FAILED:
                complain(outcome.reason)
            elif outcome.status is Status.UP_TO_DATE:
                typer.echo(f"{outcome.case.name}: up to date. See {outcome.case.results}")
            elif outcome.value is not None:
                typer.echo(describe(outcome.case, outcome.value))
    for study in {each.case.folder.parent for each in outcomes if not each.case.out}:
        for note in move_released_key(study):
            typer.echo(f"Note: {note}")
    return outcomes


def finish(outcomes: "Sequence[Outcome[object]]") -> None:
    """Sum up a study, name the cases that failed, and exit with 2 if any did."""
    from napari_plaque.study.batch import Outcomes, Status

    failed = sorted(each.case.name for each in outcomes if each.status is Status.FAILED)
    if len(outcomes) > 1:
        typer.echo(f"{len(outcomes)} cases: {Outcomes(outcomes).summary}.")
        if failed:
            complain(f"These cases failed: {', '.join(failed)}.")
    if failed:
        raise typer.Exit(BAD_INPUT)

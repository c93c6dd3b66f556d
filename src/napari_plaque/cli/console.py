"""What the commands print."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from napari_plaque.core.progress import SILENT, Progress

BAD_INPUT = 2
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Also replace files that this command did not write.")
]


def complain(error: Exception | str) -> None:
    typer.echo(f"Error: {error}", err=True)


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A bar on a terminal, and nothing in a log."""
    if not sys.stderr.isatty():
        yield SILENT
        return
    from rich import console, markup, progress

    terminal = console.Console(stderr=True)
    with progress.Progress(
        console=terminal, transient=True, redirect_stdout=sys.stdout.isatty()
    ) as bar:
        task = bar.add_task("Working", total=1)
        yield Progress(
            lambda done, text: bar.update(
                task, completed=done, description=markup.escape(text) or None
            )
        )

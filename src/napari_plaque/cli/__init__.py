"""The `napari-plaque` command. Each command imports its work when it runs, so help is instant."""

import sys

import typer

from napari_plaque.cli import (
    classifying,
    evaluating,
    files,
    histology,
    importing,
    measuring,
    registering,
    simulating,
    tracing,
    viewing,
)
from napari_plaque.cli.console import BAD_INPUT, complain
from napari_plaque.core.errors import PlaqueError, explain

app = typer.Typer(
    help="Carotid plaque analysis. For research, not a medical device.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for group in (
    viewing,
    simulating,
    importing,
    files,
    tracing,
    classifying,
    measuring,
    evaluating,
    registering,
    histology,
):
    for command in group.COMMANDS:
        parser = tracing.PointsCommand if group is tracing else None
        app.command(command.__name__.strip("_").replace("_", "-"), cls=parser)(command)


def main() -> None:
    try:
        app(prog_name="napari-plaque")
    except (PlaqueError, OSError, MemoryError) as error:
        complain(error if isinstance(error, PlaqueError) else explain(error))
        sys.exit(BAD_INPUT)

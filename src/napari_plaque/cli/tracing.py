"""The command that outlines arteries."""

from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from napari_plaque.cli.classifying import OutFolder
from napari_plaque.cli.console import progress_bar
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
    case: Annotated[Path, typer.Argument(help="A case folder.")],
    at: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COLUMN ROW SLICE",
            help="A point inside a lumen of the reference image, counted from 0. May be repeated.",
        ),
    ] = None,
    fresh: Annotated[
        bool, typer.Option("--fresh", help="Forget the points of earlier runs.")
    ] = False,
    out: OutFolder = None,
) -> None:
    """Outline lumen and wall from one point in each artery."""
    from napari_plaque.pipeline.flags import spell_slices
    from napari_plaque.study import tracing as traced_mask

    points = [_point(text) for text in at or ()]
    with progress_bar() as progress:
        traced = traced_mask.trace(case, points, fresh=fresh, out=out, progress=progress)
    typer.echo(f"Wrote {traced.file}")
    for artery, unsure in traced.unsure.items():
        check = f"; unsure, so check {spell_slices(unsure)}" if unsure else ""
        typer.echo(f"  {artery.title}: {spell_slices(artery.slices)}{check}")
    if traced.overruled_by:
        typer.echo(
            f"Note: the traced mask will not be used, because the case's own {traced.overruled_by} "
            "wins over it. Move that file out of the case and trace again to use the traced one."
        )


COMMANDS = (trace,)

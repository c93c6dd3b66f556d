"""The command that registers two pictures or two volumes."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from napari_plaque.cli.console import Overwrite, progress_bar


def register(
    fixed: Path,
    moving: Path,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the results.")],
    transform: Annotated[
        Literal["auto", "rigid", "affine", "deformable"],
        typer.Option(case_sensitive=False, help="auto: rigid for two scans, else deformable."),
    ] = "auto",
    points: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Points in FIXED; points.csv gets them in MOVING."),
    ] = None,
    landmarks: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FILE",
            help="Pairs that guide the fit: a BigWarp file, or twice, FIXED's points first.",
        ),
    ] = None,
    metric: Annotated[
        Literal["auto", "correlation", "mutual-information"], typer.Option(case_sensitive=False)
    ] = "auto",
    mirror: Annotated[
        bool | None, typer.Option(help="Whether MOVING is a mirror image. Default: find out.")
    ] = None,
    stiffness: Annotated[float, typer.Option(help="Larger bends less.")] = 1.0,
    overwrite: Overwrite = False,
) -> None:
    """Bring MOVING onto FIXED: two pictures at any angle, or two volumes."""
    from napari_plaque.study.registering.files import register_files

    with progress_bar() as progress:
        quality = register_files(
            fixed,
            moving,
            out,
            transform,
            points,
            landmarks or (),
            metric=metric,
            mirror=mirror,
            stiffness=stiffness,
            overwrite=overwrite,
            progress=progress,
        ).quality
    typer.echo(f"Wrote {out}" + f". {moving.name} is a mirror image." * quality.mirrored)
    if quality.doubtful:
        typer.echo(
            f"Doubtful: {'; '.join(quality.doubts)}. "
            f"Look at {out / 'overlay.png'}, and give --landmarks if it is wrong.",
            err=True,
        )


COMMANDS = (register,)

"""The command that simulates a study."""

from pathlib import Path
from typing import Annotated

import typer

from napari_plaque.cli.console import progress_bar


def phantom(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new folder for the study.")],
    protocol: Annotated[str, typer.Option(metavar="P", help="in-vivo or ex-vivo.")] = "in-vivo",
    subjects: Annotated[int, typer.Option(metavar="N")] = 6,
    seed: Annotated[int, typer.Option(metavar="S")] = 0,
    slices: Annotated[int | None, typer.Option(help="Default: 10 in vivo, 144 ex vivo.")] = None,
    pixels: Annotated[
        int | None, typer.Option(help="Rows and columns. Default: 512 in vivo, 160 ex vivo.")
    ] = None,
    landmarks: Annotated[
        bool, typer.Option("--landmarks", help="Ex vivo: add landmarks and block-face photographs.")
    ] = False,
    varied: Annotated[
        bool,
        typer.Option("--varied", help="In vivo: untidy anatomy, and many scanners."),
    ] = False,
) -> None:
    """Simulate a study with exact truth."""
    from napari_plaque.study.simulation import simulate_study

    with progress_bar() as progress:
        cases = simulate_study(
            folder,
            subjects,
            seed,
            protocol=protocol,
            slices=slices,
            pixels=pixels,
            landmarks=landmarks,
            varied=varied,
            progress=progress,
        )
    typer.echo(f"Wrote {len(cases)} simulated case{'s' * (len(cases) > 1)} to {folder}")


COMMANDS = (phantom,)

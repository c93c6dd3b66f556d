"""The commands that open napari."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from napari_plaque.cli.classifying import describe_segmentation
from napari_plaque.cli.console import progress_bar
from napari_plaque.core.errors import PlaqueError

DEMO_FOLDER = Path("napari-plaque-demo")


def view(
    path: Annotated[Path | None, typer.Argument(help="A case, a study or an image.")] = None,
) -> None:
    """Open napari with the Workbench."""
    if path and not path.exists():
        raise PlaqueError(f"There is no file or folder {path}.")
    if not _has_display():
        raise PlaqueError("There is no display to open napari on. The other commands need none.")
    from napari_plaque.gui.launch import show

    show(path)


def demo(
    no_viewer: Annotated[
        bool, typer.Option("--no-viewer", help="Only write the results and a picture.")
    ] = False,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help=f"Write here instead of {DEMO_FOLDER}.")
    ] = None,
    screenshot: Annotated[
        bool, typer.Option("--screenshot", help="Save a picture of the window, and close it.")
    ] = False,
) -> None:
    """Segment the simulated sample case, and show it."""
    from napari_plaque.report.overview import write_overview
    from napari_plaque.store.case import Case
    from napari_plaque.store.folders import protect_results
    from napari_plaque.study.samples import SAMPLE_NAME, copy_sample
    from napari_plaque.study.segmenting import Summary, segment

    protect_results(out := out or DEMO_FOLDER, "screenshot.png")
    case = Case(copy_sample(out / SAMPLE_NAME).folder, out)
    with progress_bar() as progress:
        segmentation = segment(case, progress=progress)
    typer.echo(describe_segmentation(case, Summary.of(segmentation)))
    picture = out / "screenshot.png"
    if no_viewer or not _has_display():
        write_overview(segmentation, picture)
    else:
        from napari_plaque.gui.launch import show

        show(case, picture if screenshot else None)
        if not screenshot:
            return
    typer.echo(f"Wrote {picture}")


def _has_display() -> bool:
    on_screen = any(os.environ.get(name) for name in ("DISPLAY", "WAYLAND_DISPLAY"))
    return on_screen or sys.platform in ("darwin", "win32")


COMMANDS = (view, demo)

"""The commands that make or change images."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from napari_plaque.cli.console import Overwrite, progress_bar
from napari_plaque.core.errors import about


def correct_bias(
    image: Path,
    out: Path,
    method: Annotated[Literal["coil", "n4"], typer.Option(case_sensitive=False)] = "coil",
    smoothness_mm: Annotated[
        float | None, typer.Option(help="Larger is stiffer. Default: 20 for coil, 100 for n4.")
    ] = None,
    field: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write the estimated field.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Remove the coil's shading from an image."""
    from napari_plaque.io.volumes import check_writable, read_volume, write_volume
    from napari_plaque.store.overwriting import replacing
    from napari_plaque.study import whole_images as images

    for path in filter(None, (out, field)):
        check_writable(path)
    guard = replacing("correct-bias", [out, field], [image], overwrite=overwrite)
    with guard, progress_bar() as progress:
        volume = read_volume(image)
        with about(image.name):
            corrected = images.correct_bias(volume, method, smoothness_mm, progress)
        write_volume(corrected.image, out)
        if field:
            write_volume(corrected.field, field)
    typer.echo(f"Wrote {out}")


COMMANDS = (correct_bias,)

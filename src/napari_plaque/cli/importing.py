"""The commands that bring files in and take results out."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from napari_plaque.cli.batch import CasesPath, Jobs, Scheduler, finish, run_cases
from napari_plaque.cli.console import Overwrite, progress_bar


def info(
    source: Annotated[
        Path,
        typer.Argument(
            help="An image, a DICOM folder, outlines, points, a model, a case or a study."
        ),
    ],
) -> None:
    """Say what a file or folder holds."""
    from napari_plaque.study.exchange.describing import describe

    with progress_bar() as progress:
        lines = describe(source, progress)
    typer.echo("\n".join(lines))


def convert(
    source: Annotated[Path, typer.Argument(help="An image, a DICOM folder, outlines or points.")],
    out: Annotated[
        Path, typer.Argument(help="Ends in .nii.gz, .nrrd, .mha, .ome.tif, .geojson or .csv.")
    ],
    series: Annotated[
        str | None, typer.Option(metavar="N", help="Which volume, as `info` lists them.")
    ] = None,
    spacing: Annotated[
        tuple[float, float, float] | None,
        typer.Option(metavar="COLUMN ROW SLICE", help="Voxel size in mm, if the source has none."),
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Write a file in another format."""
    from napari_plaque.study.exchange import converting

    with progress_bar() as progress:
        notes = converting.convert(
            source,
            out,
            series,
            spacing=spacing and spacing[::-1],
            overwrite=overwrite,
            progress=progress,
        )
    _report(f"Wrote {out}", notes)


def import_(
    source: Annotated[Path, typer.Argument(metavar="DICOM_DIR", help="The export of one exam.")],
    case: Annotated[Path, typer.Argument(help="The case folder to make, inside its study.")],
    more: Annotated[list[str] | None, typer.Argument(hidden=True, metavar="")] = None,
    pairs: Annotated[
        list[str] | None,
        typer.Option("--map", metavar="T1=5 ...", help="Correct the proposal. T2=none omits T2."),
    ] = None,
    visit: Annotated[str | None, typer.Option(metavar="NAME", help="Such as baseline.")] = None,
    remember: Annotated[bool, typer.Option(help="Keep the mapping in study.toml.")] = True,
) -> None:
    """Make a case from a DICOM export."""
    from napari_plaque.store.case import named_path
    from napari_plaque.study.exchange.import_plan import plan_import
    from napari_plaque.study.exchange.importing import import_case
    from napari_plaque.study.exchange.listings import series_table

    with progress_bar() as progress:
        plan = plan_import(source, named_path(case).parent, progress.part(0, 0.3))
        # `more` holds the pairs after the first of `--map T1=5 T2=7`.
        plan = plan.corrected([*(pairs or ()), *(more or ())])
        typer.echo("\n".join(series_table(plan)))
        made, notes = import_case(
            plan, case, visit=visit, remember=remember, progress=progress.part(0.3, 1)
        )
    _report(f"Wrote {', '.join(plan.chosen)} to {made.folder}, subject {made.subject}.", notes)


def export(
    path: CasesPath,
    to: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write here instead of results/export/.")
    ] = None,
    file_format: Annotated[
        str, typer.Option("--format", metavar="F", help="seg.nrrd, nii.gz, mha or ome.tif.")
    ] = "seg.nrrd",
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where `segment --out` put the results.")
    ] = None,
    jobs: Jobs = 1,
    scheduler: Scheduler = None,
    overwrite: Overwrite = False,
) -> None:
    """Write labels for 3D Slicer and contours for QuPath."""
    from napari_plaque.store.case import named_path
    from napari_plaque.study.case import find_cases
    from napari_plaque.study.exchange.exporting import export_member

    job = partial(
        export_member, named_path(path), to and named_path(to), file_format, overwrite=overwrite
    )
    outcomes = run_cases(
        job,
        find_cases(path, out),
        lambda case, files: (
            f"{case.name}: wrote {', '.join(f.name for f in files)} to {files[0].parent}"
        ),
        jobs=jobs,
        scheduler=scheduler,
    )
    finish(outcomes)


def _report(done: str, notes: list[str]) -> None:
    typer.echo("\n".join([done, *(f"Note: {note}" for note in notes)]))


COMMANDS = (info, convert, import_, export)

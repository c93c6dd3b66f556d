"""The commands that bring files in and take results out."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from napari_plaque.cli.batch import CasesPath, Jobs, Scheduler, finish, follow
from napari_plaque.cli.console import BAD_INPUT, Overwrite, complain, progress_bar
from napari_plaque.core.errors import PlaqueError

if TYPE_CHECKING:
    from napari_plaque.store.case import Case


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
    source: Annotated[
        Path,
        typer.Argument(
            metavar="DICOM_DIR", help="The export of one exam, as a folder or zip file."
        ),
    ],
    case: Annotated[Path, typer.Argument(help="The case folder to make, inside its study.")],
    more: Annotated[list[str] | None, typer.Argument(hidden=True, metavar="")] = None,
    pairs: Annotated[
        list[str] | None,
        typer.Option("--map", metavar="T1=5 ...", help="Correct the proposal. T2=none omits T2."),
    ] = None,
    visit: Annotated[str | None, typer.Option(metavar="NAME", help="Such as baseline.")] = None,
    remember: Annotated[bool, typer.Option(help="Keep the mapping in study.toml.")] = True,
    every: Annotated[
        bool, typer.Option("--all", help="Make a case of each exam. CASE is then the study.")
    ] = False,
) -> None:
    """Make a case from a DICOM export, or a study from many."""
    if every:
        if pairs or more or visit:
            raise PlaqueError(
                "--map and --visit are for one exam. Import one with --map first: the study "
                "remembers the choice, and --all follows it."
            )
        return _import_all(source, case)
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
    return None


def _import_all(exports: Path, study: Path) -> None:
    from napari_plaque.study.exchange.import_study import import_study, sum_up

    with progress_bar() as progress:
        exams = import_study(
            exports,
            study,
            on_exam=lambda exam: (typer.echo if exam.case else complain)(exam.message),
            progress=progress,
        )
    typer.echo(sum_up(exams))
    if not all(exam.case for exam in exams):
        raise typer.Exit(BAD_INPUT)


def key(
    study: Annotated[Path, typer.Argument(help="The study's folder.")],
    to: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a copy here.")] = None,
    source: Annotated[
        Path | None, typer.Option("--from", metavar="FILE", help="Take in this copy.")
    ] = None,
    new: Annotated[
        bool, typer.Option("--new", help="The key is lost for good: new visits will not match.")
    ] = False,
) -> None:
    """Say where a study's pseudonym key is, or hand it over."""
    from napari_plaque.store.pseudonym_keys import export_key, import_key

    if bool(to) + bool(source) + new > 1:
        raise PlaqueError("Give only one of --to, --from and --new.")
    path = import_key(study, source) if source or new else export_key(study, to)
    typer.echo(f"The key is in {path}. Keep it apart from the study.")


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
    from napari_plaque.study.batch import run_cases
    from napari_plaque.study.case import find_cases
    from napari_plaque.study.exchange.exporting import export_member

    job = partial(
        export_member, named_path(path), to and named_path(to), file_format, overwrite=overwrite
    )
    finish(follow(partial(run_cases, job, find_cases(path, out)), jobs, scheduler, _describe_files))


def _describe_files(case: "Case", files: list[Path]) -> str:
    return f"{case.name}: wrote {', '.join(file.name for file in files)} to {files[0].parent}"


def _report(done: str, notes: list[str]) -> None:
    typer.echo("\n".join([done, *(f"Note: {note}" for note in notes)]))


COMMANDS = (info, convert, import_, key, export)

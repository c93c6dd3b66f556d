"""The commands that place histology in the MRI."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from napari_plaque.cli.batch import CasesPath, Force, Jobs, OutFolder, Scheduler, finish, follow
from napari_plaque.cli.console import Overwrite

if TYPE_CHECKING:
    from napari_plaque.pipeline.section_fits import SectionRow
    from napari_plaque.store.case import Case


def reconstruct(
    path: CasesPath,
    section: Annotated[
        str | None, typer.Option(metavar="NAME", help="The section that --slice places.")
    ] = None,
    on_slice: Annotated[
        int | None, typer.Option("--slice", metavar="N", help="Put the section on this MRI slice.")
    ] = None,
    artery: Annotated[
        str | None, typer.Option(metavar="NAME", help="In a neck: left, right or its name.")
    ] = None,
    complete: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A section with no tissue to outline. May be repeated."),
    ] = None,
    out: OutFolder = None,
    jobs: Jobs = 1,
    scheduler: Scheduler = None,
    force: Force = False,
) -> None:
    """Register sections and micro-CT to the MRI, and make tissue truth from them."""
    from napari_plaque.study.batch import run_cases
    from napari_plaque.study.case import find_cases, only_case
    from napari_plaque.study.histology import reconstruction as histology

    chooses = (section, on_slice, artery) != (None, None, None) or complete
    cases = [only_case(path, out)] if chooses else find_cases(path, out)
    job = partial(
        histology.reconstruct,
        section=section,
        on_slice=on_slice,
        artery=artery,
        complete=complete or (),
    )
    skip = None if chooses or force else histology.is_reconstructed
    finish(follow(partial(run_cases, job, cases, skip=skip), jobs, scheduler, _describe))


def locate(
    case: Path,
    section: Annotated[str, typer.Option(metavar="NAME")],
    points: Annotated[Path, typer.Option(metavar="FILE", help="x,y in the section's pixels.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="For x,y,z in patient mm (LPS).")],
    results: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The --out of reconstruct, if it had one.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Find points of a section in the MRI."""
    from napari_plaque.study.case import only_case
    from napari_plaque.study.histology.reconstruction import locate_file

    if doubts := locate_file(only_case(case, results), section, points, out, overwrite=overwrite):
        typer.echo(f"Section {section} is flagged: {'; '.join(doubts)}.", err=True)
    typer.echo(f"Wrote {out}")


def _describe(case: "Case", rows: "list[SectionRow]") -> str:
    from napari_plaque.study.histology.reconstruction import truth_notes

    placed = sum(row.trusted for row in rows)
    lines = [f"{case.name}: {placed} of {len(rows)} sections placed well. See {case.results}"]
    lines += [
        f"  {row.name} {'stays out of the truth until accepted' if row.quality else 'has no place'}"
        f": {'; '.join(row.doubts)}"
        for row in rows
        if row.flagged and not row.accepted
    ]
    return "\n".join([*lines, *(f"  {note}" for note in truth_notes(case))])


COMMANDS = (reconstruct, locate)

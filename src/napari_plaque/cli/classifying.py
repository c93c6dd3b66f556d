"""The commands that train and apply a model."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from napari_plaque.cli.console import BAD_INPUT, complain, progress_bar
from napari_plaque.core.errors import PlaqueError

if TYPE_CHECKING:
    from napari_plaque.study.case import Case
    from napari_plaque.study.segmentation import Segmentation

OutFolder = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Write here instead of results/.")
]


def train(
    study: Annotated[Path, typer.Argument(help="Cases with truth or reviewed slices.")],
    model: Annotated[Path, typer.Option(metavar="FILE", help="The model file to write.")],
    method: Annotated[
        str | None, typer.Option(metavar="M", help="mepps (the default), parzen or gaussian.")
    ] = None,
    reviewed: Annotated[
        bool, typer.Option("--reviewed", help="Learn from reviewed slices only.")
    ] = False,
) -> None:
    """Learn a model from a study."""
    from napari_plaque.classify.methods import DEFAULT_METHOD
    from napari_plaque.study import training

    with progress_bar() as progress:
        trained = training.train(
            study, method or DEFAULT_METHOD, reviewed_only=reviewed, progress=progress
        )
    trained.save(model)
    card = trained.card
    typer.echo(f"Wrote {model}: {trained.summary}, from {', '.join(card.contrasts)}.")
    for label, name in card.tissues.items():
        voxels = card.trained_on.voxels.get(label)
        typer.echo(f"  {name}: " + (f"{voxels:,} voxels" if voxels else "none, so never predicted"))


def segment(
    path: Annotated[Path, typer.Argument(help="A case or a study.")],
    model: Annotated[
        str | None,
        typer.Option(
            metavar="FILE|starter",
            help="Default: the one in the settings, else that of the last run.",
        ),
    ] = None,
    out: OutFolder = None,
) -> None:
    """Classify the wall of each artery."""
    from napari_plaque.study import results
    from napari_plaque.study.case import find_cases
    from napari_plaque.study.models import load_model

    cases = find_cases(path, out)
    chosen = load_model(model) if model else None
    failed = []
    with progress_bar() as progress:
        for case, part in progress.each(cases):
            try:
                print_result(case, results.segment(case, chosen, progress=part))
            except PlaqueError as error:
                complain(error)
                failed.append(case.name)
    if failed:
        if len(cases) > 1:
            typer.echo(f"Not segmented: {', '.join(failed)}.", err=True)
        raise typer.Exit(BAD_INPUT)


def print_result(case: "Case", segmentation: "Segmentation") -> None:
    arteries = ", ".join(each.prepared.artery.title for each in segmentation.arteries)
    simulated = " (simulated images)" if case.settings.simulated else ""
    typer.echo(f"{case.name}{simulated}: {arteries}; {segmentation.source}. See {case.results}")
    for flag in segmentation.flags:
        typer.echo(f"  Flag: {flag.message}")


COMMANDS = (train, segment)

"""The command that learns a model."""

from pathlib import Path
from typing import Annotated

import typer

from napari_plaque.cli.console import progress_bar

METHOD_NAMES = "context (the default), mepps, parzen, gaussian, lda or qda"
Features = Annotated[
    str | None,
    typer.Option(
        metavar="GROUP,...",
        help="For lda and qda: original, smoothed, gradient, laplacian, distances. Default: all.",
    ),
]
Erosion = Annotated[
    float,
    typer.Option(help="Erode the training truth by a ball this wide. van Engelen uses 0.5."),
]
Sample = Annotated[
    float, typer.Option(help="The share of the voxels to train on. van Engelen uses 0.01.")
]


def split_words(*texts: str | None) -> list[str]:
    return [word for text in texts if text for word in text.replace(",", " ").split()]


def train(
    study: Annotated[Path, typer.Argument(help="Cases with truth or reviewed slices.")],
    model: Annotated[Path, typer.Option(metavar="FILE", help="The model file to write.")],
    method: Annotated[str | None, typer.Option(metavar="M", help=f"{METHOD_NAMES}.")] = None,
    reviewed: Annotated[
        bool, typer.Option("--reviewed", help="Learn from reviewed slices only.")
    ] = False,
    features: Features = None,
    erosion_mm: Erosion = 0.0,
    sample: Sample = 1.0,
) -> None:
    """Learn a model from a study."""
    from napari_plaque.classify.methods import DEFAULT_METHOD
    from napari_plaque.classify.model import check_model_path
    from napari_plaque.study import training

    check_model_path(model)
    options = training.TrainingOptions(split_words(features) or None, erosion_mm, sample)
    with progress_bar() as progress:
        trained = training.train(
            study,
            method or DEFAULT_METHOD,
            reviewed_only=reviewed,
            options=options,
            progress=progress,
        )
    trained.save(model)
    typer.echo(f"Wrote {model}: {training.describe_training(trained)}")

"""The commands that score methods and compare labels."""

from collections.abc import Mapping, Sequence
from math import isnan
from pathlib import Path
from typing import Annotated, Any

import typer

from napari_plaque.cli.console import progress_bar
from napari_plaque.cli.training import METHOD_NAMES, Erosion, Features, Sample, split_words, train

Out = Annotated[Path, typer.Option(metavar="DIR", help="The folder for tables and figures.")]
Figures = Annotated[bool, typer.Option(help="Draw figures, as PNG and PDF.")]


def evaluate(
    study: Annotated[Path, typer.Argument(help="Cases with truth or reviewed slices.")],
    out: Out,
    more_methods: Annotated[list[str] | None, typer.Argument(metavar="M", hidden=True)] = None,
    test: Annotated[
        Path | None,
        typer.Option(metavar="STUDY", help="Score this study. Default: leave one subject out."),
    ] = None,
    method: Annotated[
        list[str] | None, typer.Option(metavar="M ...", help=f"One or more of {METHOD_NAMES}.")
    ] = None,
    subsets: Annotated[
        bool, typer.Option("--subsets", help="Rank all contrast subsets with the first method.")
    ] = False,
    feature_sets: Annotated[
        bool, typer.Option("--feature-sets", help="Score lda and qda on each set of features.")
    ] = False,
    features: Features = None,
    erosion_mm: Erosion = 0.0,
    sample: Sample = 1.0,
    figures: Figures = True,
) -> None:
    """Score methods on subjects that they have not seen."""
    from napari_plaque.evaluate.tables import LEADING_SCORES
    from napari_plaque.report.evaluation import make_folder, write_evaluation
    from napari_plaque.study.scoring import evaluation
    from napari_plaque.study.training import TrainingOptions

    if more_methods and not method:
        raise typer.BadParameter("Give one study, and a second one after --test.")
    make_folder(out, "evaluation")
    with progress_bar() as progress:
        result = evaluation.evaluate_study(
            study,
            split_words(*method or (), *more_methods or ()),
            test=test,
            options=TrainingOptions(split_words(features) or None, erosion_mm, sample),
            subsets=subsets,
            feature_sets=feature_sets,
            progress=progress.part(0, 0.9),
        )
        write_evaluation(result, out, figures=figures, progress=progress.part(0.9, 1))
    typer.echo(f"{'Simulated data; ' * result.simulated}{result.design}.")
    scores = [row for row in result.tables["scores"] if row["method"] in result.methods]
    _print(scores, "method", "tissue", *LEADING_SCORES)
    _print(result.tables["summary"], "method", "accuracy", "kappa", "minor_dice")
    _finish(result.notes, out)


def agree(
    first: Annotated[Path, typer.Argument(help="A label file, a case or a study.")],
    second: Annotated[Path, typer.Argument(help="Other labels of the same.")],
    out: Out,
    overlap: Annotated[
        bool, typer.Option("--overlap", help="Compare only the voxels that both label.")
    ] = False,
    figures: Figures = True,
) -> None:
    """Measure how two sets of labels agree."""
    from napari_plaque.evaluate.agreement import ICC_FORM
    from napari_plaque.report.evaluation import make_folder, write_agreement
    from napari_plaque.study.scoring import agreement

    make_folder(out, "agreement")
    with progress_bar() as progress:
        result = agreement.agree(first, second, overlap=overlap, progress=progress.part(0, 0.7))
        write_agreement(result, out, figures=figures, progress=progress.part(0.7, 1))
    if result.simulated:
        typer.echo("Simulated data.")
    if "agreement" in result.tables:
        _print(result.tables["agreement"], "tissue", "dice", "kappa")
    _print(result.tables["bland_altman"], "measure", "tissue", "bias", "sd", "icc")
    _finish([f"icc is {ICC_FORM}.", *result.notes], out)


def _print(rows: Sequence[Mapping[str, Any]], *columns: str) -> None:
    def cell(value: object) -> str:
        return ("-" if isnan(value) else f"{value:.3f}") if isinstance(value, float) else str(value)

    lines = [columns, *([cell(row[name]) for name in columns] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        typer.echo("  ".join(map(str.ljust, line, widths)).rstrip())
    typer.echo()


def _finish(notes: Sequence[str], out: Path) -> None:
    for note in notes:
        typer.echo(f"Note: {note}")
    typer.echo(f"Wrote {out}")


COMMANDS = (train, evaluate, agree)

"""The figures of an evaluation or an agreement, and the folder that holds them with the tables."""

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.files import PathLike, atomic_write, write_text, writing
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.core.volume import Volume
from napari_plaque.io.tables import write_table
from napari_plaque.io.volumes import write_volume
from napari_plaque.study.scoring.agreement import Agreement
from napari_plaque.study.scoring.evaluation import Evaluation

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Drawers: TypeAlias = "dict[str, Callable[[], Figure]]"
RECORD_FORMAT = 1
DOTS_PER_INCH = 300


def evaluation_figures(result: Evaluation) -> Drawers:
    """By file name, functions that each draw a new figure, on any thread.

    Args:
        result: What `evaluate_study` returned.
    """
    from napari_plaque.report import evaluation_inputs as inputs
    from napari_plaque.report import evaluation_scores as scores

    drawers: Drawers = {
        "scores": partial(scores.plot_scores, result),
        "makeup": partial(inputs.plot_makeup, result),
    }
    plots = {"roc": scores.plot_roc, "confusion": scores.plot_confusion}
    for method in result.methods:
        drawers[f"bland_altman_{method}"] = partial(scores.plot_bland_altman, result, method)
        for suffix in ("", "_eroded") if "scores_eroded" in result.tables else ("",):
            for name, plot in (plots | {"volumes": scores.plot_volumes}).items():
                drawers[f"{name}_{method}{suffix}"] = partial(plot, result, method, suffix)
    if "subsets" in result.tables:
        drawers["subsets"] = partial(inputs.plot_subsets, result)
    if "feature_sets" in result.tables:
        drawers["feature_sets"] = partial(inputs.plot_feature_sets, result)
    if result.model:
        drawers["intensity"] = partial(inputs.plot_intensity, result.model)
        if result.model.card.method == "mepps":
            drawers["morphology"] = partial(inputs.plot_morphology, result.model)
    return drawers


def agreement_figures(result: Agreement) -> Drawers:
    """By file name, functions that each draw a new figure.

    Args:
        result: What `agree` returned.
    """
    from napari_plaque.report.evaluation_scores import plot_agreement

    measures = [row["measure"] for row in result.tables["bland_altman"] if row["pairs"] > 1]
    return {f"bland_altman_{each}": partial(plot_agreement, result, each) for each in measures}


def write_evaluation(
    result: Evaluation, out: PathLike, *, figures: bool = True, progress: Progress = SILENT
) -> None:
    """Write the tables and figures of an evaluation.

    Args:
        result: What `evaluate_study` returned.
        out: The folder to write into.
        figures: Whether to draw the figures.
        progress: Hears how far the work is, and can cancel it.
    """
    make_folder(Path(out), "evaluation")
    drawers = evaluation_figures(result) if figures else {}
    facts = {"methods": result.methods, "design": result.design, "training": asdict(result.options)}
    _write(Path(out) / "evaluation.json", result, facts, drawers, {}, progress)


def write_agreement(
    result: Agreement, out: PathLike, *, figures: bool = True, progress: Progress = SILENT
) -> None:
    """Write the tables and figures of an agreement.

    Args:
        result: What `agree` returned.
        out: The folder to write into.
        figures: Whether to draw the figures.
        progress: Hears how far the work is, and can cancel it.
    """
    make_folder(Path(out), "agreement")
    volumes = {
        f"disagreement{f'_{case}' * (len(result.disagreements) > 1)}.nii.gz": volume
        for case, volume in result.disagreements.items()
    }
    drawers = agreement_figures(result) if figures else {}
    _write(Path(out) / "agreement.json", result, {}, drawers, volumes, progress)


def make_folder(out: Path, kind: str) -> None:
    """An evaluation and an agreement have tables of the same names, so they share no folder."""
    other = "agreement" if kind == "evaluation" else "evaluation"
    with writing(out):
        out.mkdir(parents=True, exist_ok=True)
        if (out / f"{other}.json").exists():
            raise PlaqueError(
                f"{out} holds an {other}, whose tables would be overwritten. Choose another folder."
            )


def _write(
    path: Path,
    result: Evaluation | Agreement,
    facts: dict[str, Any],
    drawers: Drawers,
    volumes: Mapping[str, Volume],
    progress: Progress,
) -> None:
    """`path` notes what was done. What only an earlier run wrote would mislead, and is removed."""
    out, tables, earlier = path.parent, result.tables, set[str]()
    with suppress(OSError, ValueError, LookupError, TypeError):
        earlier = {path.name, *json.loads(path.read_bytes())["files"]}
    files = [f"{name}.csv" for name in tables]
    files += [*(f"{name}.{kind}" for name in drawers for kind in ("png", "pdf")), *volumes]
    for name in {path.name, *files} - earlier:
        if (out / name).exists():
            raise PlaqueError(
                f"{out} holds a {name} that no earlier run wrote, and it would be replaced. "
                "Move it away, or choose another folder."
            )
    with writing(out):
        for file in list(out.iterdir()):
            if file.name in earlier and file.name not in files:
                file.unlink()
    head = {"format": RECORD_FORMAT, "version": version("napari-plaque")}
    tail = {"simulated": result.simulated, "notes": result.notes, "files": files}
    write_text(path, json.dumps(head | facts | tail, indent=1))
    for name, _ in progress.part(0, 0.1, "Writing tables").each(tables):
        columns = list(tables[name][0])
        rows = ([row[key] for key in columns] for row in tables[name])
        write_table(out / f"{name}.csv", columns, rows)
    for name, part in progress.part(0.1, 1, "Drawing figures").each(drawers):
        figure = drawers[name]()
        for kind, _ in part.each(("png", "pdf")):
            with atomic_write(out / f"{name}.{kind}") as draft:
                figure.savefig(draft, dpi=DOTS_PER_INCH)
            figure.set_layout_engine("none")
    for name, volume in volumes.items():
        write_volume(volume, out / name, progress.part(1, 1))

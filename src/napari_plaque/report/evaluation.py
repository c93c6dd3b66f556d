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
from napari_plaque.core.files import atomic_write, write_text, writing
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.evaluate.counts import Table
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
    """By file name. Each call draws a new figure, on any thread."""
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
    from napari_plaque.report.evaluation_scores import plot_agreement

    measures = [row["measure"] for row in result.tables["bland_altman"] if row["pairs"] > 1]
    return {f"bland_altman_{each}": partial(plot_agreement, result, each) for each in measures}


def write_evaluation(
    result: Evaluation, out: str | Path, *, figures: bool = True, progress: Progress = SILENT
) -> None:
    make_folder(Path(out), "evaluation")
    drawers = evaluation_figures(result) if figures else {}
    facts = {"methods": result.methods, "design": result.design, "training": asdict(result.options)}
    files = _write(Path(out), result.tables, drawers, progress)
    _record(Path(out) / "evaluation.json", result, facts, files)


def write_agreement(
    result: Agreement, out: str | Path, *, figures: bool = True, progress: Progress = SILENT
) -> None:
    make_folder(Path(out), "agreement")
    files = _write(Path(out), result.tables, agreement_figures(result) if figures else {}, progress)
    for case, volume in result.disagreements.items():
        progress.report(1)
        files.append(f"disagreement{f'_{case}' * (len(result.disagreements) > 1)}.nii.gz")
        write_volume(volume, Path(out) / files[-1])
    _record(Path(out) / "agreement.json", result, {}, files)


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
    out: Path, tables: Mapping[str, Table], drawers: Drawers, progress: Progress
) -> list[str]:
    files = []
    for name, _ in progress.part(0, 0.1, "Writing tables").each(tables):
        columns = list(tables[name][0])
        files.append(f"{name}.csv")
        write_table(
            out / files[-1], columns, ([row[key] for key in columns] for row in tables[name])
        )
    for name, part in progress.part(0.1, 1, "Drawing figures").each(drawers):
        figure = drawers[name]()
        for kind, _ in part.each(("png", "pdf")):
            files.append(f"{name}.{kind}")
            with atomic_write(out / files[-1]) as draft:
                figure.savefig(draft, dpi=DOTS_PER_INCH)
            figure.set_layout_engine("none")
    return files


def _record(
    path: Path, result: Evaluation | Agreement, facts: dict[str, Any], files: list[str]
) -> None:
    """Note what was done, and remove what only an earlier run wrote, which would mislead."""
    earlier: set[str] = set()
    with suppress(OSError, ValueError, LookupError, TypeError):
        earlier = set(json.loads(path.read_bytes())["files"])
    with writing(path.parent):
        for file in list(path.parent.iterdir()):
            if file.name in earlier and file.name not in files:
                file.unlink()
    head = {"format": RECORD_FORMAT, "version": version("napari-plaque")}
    tail = {"simulated": result.simulated, "notes": result.notes, "files": files}
    write_text(path, json.dumps(head | facts | tail, indent=1))

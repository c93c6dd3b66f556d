"""Figures of how labels agree with the truth, or with other labels."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from napari_plaque.core.arrays import Floats
from napari_plaque.evaluate.counts import Row
from napari_plaque.report.evaluation_style import (
    GRAY,
    INK,
    SERIES,
    SMALL,
    colors_by_name,
    column,
    distinct,
    dots,
    label,
    legend,
    mark_limits,
    panels,
    plain,
    where,
)
from napari_plaque.study.scoring.agreement import Agreement
from napari_plaque.study.scoring.evaluation import Evaluation

MEASURES = {"area_mm2": ("Area per slice", "mm²"), "volume_mm3": ("Volume per case", "mm³")}


def plot_scores(result: Evaluation) -> Figure:
    table = result.tables["scores"]
    methods, tissues = distinct(table, "method"), distinct(table, "tissue")
    size = (3.7, 0.6 + len(tissues) * (0.2 + 0.1 * len(methods)))
    figure, axes = panels("Held-out scores with 95% intervals", result.simulated, 2, size)
    styles = [(SERIES[index], "o") for index in range(len(result.methods))]
    styles += [(GRAY, marker) for marker in "s^x"]
    for each, (score, name) in zip(
        axes, {"dice": "Dice", "area_r2": "Area R²"}.items(), strict=True
    ):
        for index, (method, (color, marker)) in enumerate(zip(methods, styles, strict=True)):
            rows = where(table, method=method)
            y = np.array([tissues.index(row["tissue"]) for row in rows], dtype=float)
            y += 0.75 * ((index + 0.5) / len(methods) - 0.5)
            each.hlines(y, column(rows, f"{score}_low"), column(rows, f"{score}_high"), color, lw=1)
            each.plot(column(rows, score), y, marker, color=color, markersize=4, label=method)
        for line in range(1, len(tissues)):
            each.axhline(line - 0.5, color="#dddddd", linewidth=0.6)
        each.set(xlim=(-0.03, 1.03), ylim=(len(tissues) - 0.5, -0.5), yticks=[])
        label(each, name)
    axes[0].set_yticks(range(len(tissues)), map(plain, tissues))
    legend(figure, axes[0], 5)
    return figure


def plot_bland_altman(result: Evaluation, method: str) -> Figure:
    """Liu's Fig. 7."""
    rows = where(result.tables["bland_altman"], method=method)
    figure, axes = panels(f"Area per slice, {method} against truth", result.simulated, len(rows))
    for each, row in zip(axes, rows, strict=True):
        areas = where(result.tables["areas"], method=method, tissue=row["tissue"])
        pair = column(areas, "true_mm2"), column(areas, "predicted_mm2")
        _bland_altman(each, *pair, row, colors_by_name(result.tissues)[row["tissue"]])
        label(each, "Mean of both (mm²)", "Predicted − true (mm²)", _with_bias(row))
    return figure


def plot_agreement(result: Agreement, measure: str) -> Figure:
    rows, (title, unit) = where(result.tables["bland_altman"], measure=measure), MEASURES[measure]
    figure, axes = panels(f"{title}, two sets of labels", result.simulated, len(rows))
    for each, row in zip(axes, rows, strict=True):
        pairs = where(result.tables["pairs"], measure=measure, tissue=row["tissue"])
        color = colors_by_name(result.tissues)[row["tissue"]]
        _bland_altman(each, column(pairs, "first"), column(pairs, "second"), row, color)
        label(each, f"Mean of both ({unit})", f"Second − first ({unit})", _with_bias(row))
    return figure


def plot_roc(result: Evaluation, method: str, suffix: str = "") -> Figure:
    """van Engelen's Fig. 2."""
    title = f"ROC, {method}{_eroded(suffix)}"
    figure, (axes,) = panels(title, result.simulated, size=(4.8, 4.2))
    axes.plot([0, 1], [0, 1], color=GRAY, linewidth=0.7, linestyle="--")
    for row in where(result.tables[f"scores{suffix}"], method=method):
        if points := where(
            result.tables.get(f"roc{suffix}", []), method=method, tissue=row["tissue"]
        ):
            axes.plot(
                column(points, "false_positive_rate"),
                column(points, "true_positive_rate"),
                color=colors_by_name(result.tissues)[row["tissue"]],
                linewidth=2,
                label=plain(f"{row['tissue']}, AUC {row['auc']:.2f}"),
            )
    axes.set(xlim=(-0.01, 1), ylim=(0, 1.01), aspect="equal")
    if axes.get_legend_handles_labels()[0]:
        axes.legend(loc="lower right", frameon=False, fontsize=SMALL)
    label(axes, "1 − specificity", "Sensitivity")
    return figure


def plot_volumes(result: Evaluation, method: str, suffix: str = "") -> Figure:
    """van Engelen's Fig. 3."""
    rows = where(result.tables[f"scores{suffix}"], method=method)
    title = f"Volume per subject, {method}{_eroded(suffix)}"
    figure, axes = panels(title, result.simulated, len(rows))
    for each, row in zip(axes, rows, strict=True):
        subjects = where(result.tables[f"subjects{suffix}"], method=method, tissue=row["tissue"])
        color = colors_by_name(result.tissues)[row["tissue"]]
        differences = column(subjects, "volume_difference_percent")
        dots(each, column(subjects, "true_percent"), differences, color)
        mean, sd = row["volume_difference_percent"], row["volume_difference_sd"]
        mark_limits(each, mean, ())
        spread = f" ± {sd:.1f}" if np.isfinite(sd) else ""
        title = f"{row['tissue']}\n" + f"{mean:+.1f}{spread}%".replace("-", "−")
        label(each, "True volume (% of wall)", "Predicted − true (% of wall)", title)
    return figure


def plot_confusion(result: Evaluation, method: str, suffix: str = "") -> Figure:
    """van Engelen's Table 2. The shade is the share of the true tissue."""
    rows = where(result.tables[f"confusion{suffix}"], method=method)
    names = list(map(plain, distinct(rows, "true")))
    percent = column(rows, "percent").reshape(len(names), -1)
    shares = percent / np.maximum(percent.sum(axis=1, keepdims=True), 1e-12)
    title = f"Percent of voxels, {method}{_eroded(suffix)}"
    figure, (axes,) = panels(title, result.simulated, size=(4.8, 4))
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for (true, found), value in np.ndenumerate(percent):
        color = "white" if shares[true, found] > 0.55 else INK
        axes.text(found, true, f"{value:.1f}", ha="center", va="center", color=color, size=SMALL)
    axes.set_xticks(range(len(names)), names, rotation=30, ha="right")
    axes.set_yticks(range(len(names)), names)
    label(axes, "Predicted", "True")
    return figure


def _bland_altman(axes: Axes, first: Floats, second: Floats, row: Row, color: str) -> None:
    dots(axes, (first + second) / 2, second - first, color)
    mark_limits(axes, row["bias"], (row["lower_limit"], row["upper_limit"]))


def _with_bias(row: Row) -> str:
    limits = f", limits {row['lower_limit']:.1f} to {row['upper_limit']:.1f}"
    return f"{row['tissue']}\nbias {row['bias']:+.1f}{limits * (row['pairs'] > 1)}".replace(
        " -", " −"
    )


def _eroded(suffix: str) -> str:
    return ", eroded truth" if suffix else ""

"""Figures of what goes into a classifier: the data, the contrasts and the features."""

from itertools import combinations, cycle

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from napari_plaque.classify.model import Model
from napari_plaque.core.tissues import slug
from napari_plaque.evaluate.densities import intensity_probabilities, morphology_probabilities
from napari_plaque.report.evaluation_style import (
    SERIES,
    SMALL,
    colors_by_name,
    column,
    distinct,
    label,
    legend,
    panels,
    plain,
    where,
)
from napari_plaque.study.scoring.evaluation import Evaluation

LIU_CONTRASTS, LIU_LEVELS = ("T1", "T2", "CET1"), (0.3, 0.45, 0.6)


def plot_makeup(result: Evaluation) -> Figure:
    """Liu's Fig. 1."""
    table = result.tables["makeup"]
    sets, tissues = distinct(table, "set"), distinct(table, "tissue")
    figure, axes = panels("Tissue in the truth", result.simulated, 2, (3.5, 3))
    names = {"percent_of_wall": "% of the wall", "percent_of_slices": "% of slices that hold it"}
    width = 0.8 / len(sets)
    for each, (measure, name) in zip(axes, names.items(), strict=True):
        for index, rows in enumerate(where(table, set=which) for which in sets):
            x = [tissues.index(row["tissue"]) + (index + 0.5) * width - 0.4 for row in rows]
            title = "{set} (subjects: {subjects}, slices: {slices})".format(**rows[0])
            bars = each.bar(x, column(rows, measure), width, color=SERIES[index], label=title)
            each.bar_label(bars, fmt="%.0f", fontsize=SMALL - 1)
        each.set_xticks(range(len(tissues)), map(plain, tissues), rotation=30, ha="right")
        label(each, y=name)
    legend(figure, axes[0])
    return figure


def plot_subsets(result: Evaluation) -> Figure:
    """Liu's Fig. 8, beside the best subset of each size (Tables 3 and 4)."""
    table = result.tables["subsets"]
    title = f"Subsets of the contrasts, {table[0]['method']}"
    figure, (ranks, best) = panels(title, result.simulated, 2, (4.4, 3.4))
    counts = [name for name in table[0] if name.startswith("appearances_")]
    for name, color, marker in zip(counts, SERIES, cycle("os^vD"), strict=False):
        own = plain(name.removeprefix("appearances_"))
        ranks.plot(
            column(table, "rank"), column(table, name), marker + "-", c=color, ms=3, label=own
        )
    ranks.legend(frameon=False, fontsize=SMALL)
    for axis in (ranks.xaxis, ranks.yaxis):
        axis.set_major_locator(MaxNLocator(integer=True))
    label(ranks, "Rank by summed area R²", "Appearances down to this rank")
    rows = [row for row in table if row["best_of_count"] or row["best_of_count_without_cet1"]]
    y = np.arange(len(rows))
    best.hlines(y, column(rows, "summed_r2_low"), column(rows, "summed_r2_high"), SERIES[0], lw=1)
    best.plot(column(rows, "summed_r2"), y, "o", color=SERIES[0], markersize=4)
    best.set_yticks(y, [plain(row["contrasts"]) for row in rows])
    best.invert_yaxis()
    has_both = not all(row["best_of_count"] for row in rows)
    title = "Best of each size" + ",\nwith and without CET1" * has_both
    label(best, "Summed area R², 95% interval", title=title)
    return figure


def plot_feature_sets(result: Evaluation) -> Figure:
    """van Engelen's Table 1."""
    table = result.tables["feature_sets"]
    erosions = distinct(table, "erosion_mm")
    size = (4.2, 3.8) if len(erosions) > 1 else (6.5, 3.8)
    figure, axes = panels("Accuracy by set of features", result.simulated, len(erosions), size)
    for each, erosion in zip(axes, erosions, strict=True):
        for index, method in enumerate(distinct(table, "method")):
            rows = where(table, erosion_mm=erosion, method=method)
            y = np.arange(len(rows)) + 0.3 * index - 0.15
            mean, sd = (100 * column(rows, name) for name in ("accuracy", "accuracy_sd"))
            each.hlines(y, mean - sd, np.minimum(mean + sd, 100), SERIES[index], lw=1)
            each.plot(mean, y, "os"[index], color=SERIES[index], markersize=4, label=method)
        each.set(ylim=(len(rows) - 0.5, -0.5), yticks=[])
        title = f"Truth eroded by {erosion:g} mm" if erosion else "Whole truth"
        label(each, "Accuracy (%), mean ± SD over subjects", title=title)
    axes[-1].sharex(axes[0])
    axes[0].autoscale(axis="x")
    names = [plain("{feature_set} ({features})".format(**row)) for row in rows]
    axes[0].set_yticks(range(len(rows)), names)
    legend(figure, axes[0])
    return figure


def plot_intensity(model: Model) -> Figure:
    """Liu's Fig. 4a, for each pair of three contrasts. The model is MEPPS or Parzen."""
    card = model.card
    shown = sorted(card.contrasts, key=lambda name: name not in LIU_CONTRASTS)[:3]
    pairs = list(combinations(shown, min(len(shown), 2)))
    title = "Probability of each tissue, given intensity"
    figure, axes = panels(title, card.trained_on.simulated, len(pairs), (3.1, 3.3))
    names, colors = [card.tissues[each] for each in model.labels], colors_by_name(card.tissues)
    for each, pair in zip(axes, pairs, strict=True):
        places, maps = intensity_probabilities(model, pair)
        for name, chances in zip(names, maps, strict=True):
            if len(pair) == 1:
                each.plot(places[0], chances, color=colors[name])
            elif slug(name) != "fibrous" and chances.max() > LIU_LEVELS[0]:
                for level in LIU_LEVELS:
                    each.contourf(*places, chances.T, [level, 2], colors=colors[name], alpha=0.35)
        label(each, *[*(f"{name}, normalized" for name in pair), "Probability"][:2])
    drawn = [name for name in names if len(shown) == 1 or slug(name) != "fibrous"]
    figure.legend(
        [Line2D([], [], color=colors[name], linewidth=6) for name in drawn],
        map(plain, drawn),
        title="Shades: above 0.3, 0.45 and 0.6" if len(shown) > 1 else None,
        loc="outside lower center",
        ncols=4 if len(pairs) > 1 else 2,
        frameon=False,
        fontsize=SMALL,
        title_fontsize=SMALL,
    )
    return figure


def plot_morphology(model: Model) -> Figure:
    """Liu's Fig. 4b. The model is MEPPS."""
    card, title = model.card, "Probability of each tissue, given its place in the wall"
    span, maps = morphology_probabilities(model)
    figure, axes = panels(title, card.trained_on.simulated, len(maps))
    for each, number, chances in zip(axes, model.labels, maps, strict=True):
        box = (0.0, span, 0.0, span)
        image = each.imshow(
            chances.T, "inferno", vmin=0, vmax=1, origin="lower", extent=box, aspect="auto"
        )
        label(each, "Wall thickness (mm)", "Distance to lumen (mm)", card.tissues[number])
    figure.colorbar(image, ax=axes, shrink=0.6).ax.tick_params(labelsize=SMALL)
    return figure

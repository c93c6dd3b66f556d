"""The look that the figures of an evaluation share."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from napari_plaque.core.arrays import Floats
from napari_plaque.core.tissues import Tissues, tissue_colors
from napari_plaque.evaluate.counts import Table

INK, GRAY = "#222222", "#8c8c8c"
SERIES = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#000000")
SMALL = 9


def panels(
    title: str, simulated: bool, count: int = 1, size: tuple[float, float] = (3.1, 2.8)
) -> tuple[Figure, list[Axes]]:
    """A figure of `count` panels, each `size` inches."""
    columns = 2 if count == 4 else min(count, 3)
    rows = -(-count // columns)
    figure = Figure(figsize=(max(size[0] * columns, 4.8), size[1] * rows + 0.4))
    figure.set_layout_engine("constrained")
    figure.suptitle(plain(title) + " (simulated data)" * simulated, fontsize=SMALL + 2, wrap=True)
    axes = [figure.add_subplot(rows, columns, index + 1) for index in range(count)]
    for each in axes:
        each.spines[["top", "right"]].set_visible(False)
        each.tick_params(labelsize=SMALL)
    return figure, axes


def label(axes: Axes, x: str = "", y: str = "", title: str = "") -> None:
    axes.set_xlabel(plain(x), fontsize=SMALL)
    axes.set_ylabel(plain(y), fontsize=SMALL)
    axes.set_title(plain(title), fontsize=SMALL + 1)


def legend(figure: Figure, axes: Axes, columns: int = 4) -> None:
    handles, names = axes.get_legend_handles_labels()
    options: dict[str, Any] = {"ncols": columns, "frameon": False, "fontsize": SMALL}
    figure.legend(handles, map(plain, names), loc="outside lower center", **options)


def plain(text: str) -> str:
    """Keeps a name with dollar signs from being set as a formula."""
    return text.replace("$", r"\$")


def colors_by_name(tissues: Tissues) -> dict[str, str]:
    return {tissues[number]: color for number, color in tissue_colors(tissues).items()}


def where(table: Table, **wanted: object) -> Table:
    return [row for row in table if all(row[name] == value for name, value in wanted.items())]


def column(table: Table, name: str) -> Floats:
    return np.array([row[name] for row in table], dtype=float)


def distinct(table: Table, name: str) -> list[Any]:
    return list(dict.fromkeys(row[name] for row in table))


def dots(axes: Axes, x: Floats, y: Floats, color: str) -> None:
    size = 22 if len(x) < 100 else 8
    axes.scatter(x, y, size, color, edgecolors=INK, linewidths=0.3, alpha=0.8)


def mark_limits(axes: Axes, mean: float, limits: Sequence[float]) -> None:
    axes.axhline(0, color=GRAY, linewidth=0.5)
    axes.axhline(mean, color=INK, linewidth=1.2)
    for limit in filter(np.isfinite, limits):
        axes.axhline(limit, color=INK, linewidth=0.8, linestyle="--")

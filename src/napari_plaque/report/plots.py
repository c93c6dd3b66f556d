"""Plots along an artery and across a study. Names that users chose stay out of them."""

import io
from base64 import b64encode
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from napari_plaque.core.arrays import Floats
from napari_plaque.core.tissues import LUMEN, VESSEL_COLORS, WALL, Tissues, slug, tissue_colors
from napari_plaque.measure.branching import MAIN_BRANCHES
from napari_plaque.pipeline.measuring.measures import CALIPER_COLORS, ArteryMeasures

_LINES = (
    (
        "Area (mm²)",
        {
            "lumen_area_mm2": ("lumen", VESSEL_COLORS[LUMEN]),
            "wall_area_mm2": ("wall", VESSEL_COLORS[WALL]),
        },
    ),
    (
        "Thickness (mm)",
        {
            "max_thickness_mm": ("max", "#222222"),
            "mean_thickness_mm": ("mean", "#8a8f98"),
            "min_cap_mm": ("cap", CALIPER_COLORS["thinnest cap"]),
        },
    ),
)


def plot_artery(measures: ArteryMeasures, tissues: Tissues) -> str:
    """The common and internal carotid, slice by slice."""
    window = measures.artery.window[0]
    slices = np.arange(window.start, window.stop)
    rows = {row["slice"]: row for row in measures.slices if row["branch"] in MAIN_BRANCHES}

    def along(column: str) -> Floats:
        return np.array([rows.get(index, {}).get(column) for index in slices], dtype=float)

    areas = {label: along(f"{slug(name)}_area_mm2") for label, name in tissues.items()}
    has_tissue = not np.isnan(list(areas.values())).all()
    figure = Figure((10.5, 2.6))
    panels = figure.subplots(1, 3 + has_tissue)
    figure.subplots_adjust(left=0.035, right=0.95, bottom=0.17, top=0.89, wspace=0.24)
    for axes, (title, lines) in zip(panels, _LINES, strict=False):
        for column, (name, color) in lines.items():
            if not np.isnan(values := along(column)).all():
                axes.plot(slices, values, "o-", color=color, label=name, ms=3, lw=1.4)
        axes.set_ylim(0, axes.get_ylim()[1] * 1.2)
        if axes.lines:
            axes.legend(
                fontsize=8,
                frameon=False,
                ncols=3,
                loc="upper center",
                columnspacing=0.8,
                handlelength=1.2,
            )
        _style(axes, title)
    if has_tissue:
        below = np.zeros(len(slices))
        for label, color in tissue_colors(tissues).items():
            heights = np.nan_to_num(areas[label])
            edges = np.append(slices, window.stop) - 0.5
            panels[2].stairs(below + heights, edges, baseline=below, fill=True, color=color)
            below = below + heights
        _style(panels[2], "Tissue area (mm²)")
    unrolled = measures.unrolled_thickness().T
    extent = (window.start - 0.5, window.stop - 0.5, 360, 0)
    top = np.nanmax(unrolled, initial=3.0)
    image = panels[-1].imshow(
        unrolled, "magma", aspect="auto", extent=extent, vmin=0, vmax=top, interpolation="nearest"
    )
    panels[-1].set_yticks(range(0, 361, 90), [f"{angle}°" for angle in range(0, 361, 90)])
    figure.colorbar(image, panels[-1].inset_axes((1.03, 0, 0.05, 1))).ax.tick_params(labelsize=8)
    _style(panels[-1], "Unrolled thickness (mm)")
    fork = measures.row["bifurcation_slice"]
    for axes in panels:
        if fork is not None:
            axes.axvline(fork, color="#8a8f98", ls=":", lw=1.2)
        axes.set_xlim(extent[:2])
        axes.set_xlabel("Slice", fontsize=9)
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    return _address(figure)


def plot_study(values: Mapping[str, Sequence[float]]) -> str:
    """A histogram over the arteries for each heading."""
    figure = Figure((10.5, 2.3))
    figure.subplots_adjust(left=0.055, right=0.99, bottom=0.13, top=0.87, wspace=0.24)
    panels = figure.subplots(1, len(values), squeeze=False)[0]
    for axes, (heading, found) in zip(panels, values.items(), strict=True):
        axes.hist(
            found,
            int(np.clip(np.sqrt(len(found)) * 1.5, 5, 40)),
            color=VESSEL_COLORS[LUMEN],
            rwidth=0.92,
        )
        axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
        axes.xaxis.set_major_locator(MaxNLocator(5))
        _style(axes, heading)
    panels[0].set_ylabel("Arteries", fontsize=9)
    return _address(figure)


def _style(axes: Axes, title: str) -> None:
    axes.set_title(title, fontsize=10, loc="left")
    axes.tick_params(labelsize=8)
    axes.spines[["top", "right"]].set_visible(False)


def _address(figure: Figure) -> str:
    figure.savefig(buffer := io.BytesIO(), format="png", dpi=150, metadata={"Software": None})
    return "data:image/png;base64," + b64encode(buffer.getvalue()).decode()

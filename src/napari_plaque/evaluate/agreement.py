"""How well two measurements of the same things agree."""

from collections.abc import Sequence

import numpy as np
from scipy.special import chdtri

from napari_plaque.core.arrays import Array, Floats
from napari_plaque.evaluate.counts import (
    ConfusionCounts,
    Row,
    Table,
    draw_subjects,
    with_interval,
)
from napari_plaque.evaluate.scores import kappa, rates, ratio

ICC_FORM = "ICC(2,1): two-way random effects, absolute agreement, single measure"
UNLABELLED = "unlabelled"
KAPPA_REGION = "the voxels that both sets label"
Z = 1.96
_PAIR_COLUMNS = ("subject", "case", "slice", "section", "first", "second")


def icc(first: Floats, second: Floats, weights: Floats) -> Floats:
    """Shrout and Fleiss's ICC(2,1). The last axis of `weights` counts each pair."""
    count = weights.sum(axis=-1)

    def mean_and_square(values: Floats) -> tuple[Floats, Floats]:
        shifted = values - values[0]
        mean = weights @ shifted / count
        scatter = weights @ np.square(shifted) - count * np.square(mean)
        return mean + values[0], ratio(scatter, 2 * (count - 1))

    _, between = mean_and_square(first + second)
    bias, error = mean_and_square(second - first)
    raters = count * np.square(bias) / 2
    return ratio(between - error, between + error + 2 * (raters - error) / count)


def compare_pairs(first: Floats, second: Floats, subjects: Sequence[str] | Array) -> Row:
    """ICC, and Bland and Altman's figures for the second minus the first."""
    names, owners = np.unique(subjects, return_inverse=True)
    weights = draw_subjects(len(names))[:, owners]
    return {
        "pairs": len(first),
        **with_interval("bias", weights @ (second - first) / weights.sum(axis=1)),
        **limits_of_agreement(second - first, owners),
        **with_interval("icc", icc(first, second, weights)),
        "icc_form": ICC_FORM,
    }


def limits_of_agreement(differences: Floats, owners: Array) -> Row:
    """Bland and Altman's (2007) limits for several pairs per subject, whose true values vary.

    Their 95% intervals are Zou's (2013), and need two subjects. `owners` number them from 0.
    """
    sizes, total, bias = np.bincount(owners), len(differences), float(differences.mean())
    means = np.bincount(owners, differences) / sizes
    degrees = np.array([len(sizes) - 1, total - len(sizes)])
    squares = sizes @ np.square(means - bias), np.square(differences - means[owners]).sum()
    among, within = np.divide(squares, degrees.clip(1))
    usual_size = (total**2 - sizes @ sizes) / (degrees[0] * total) if degrees[0] else np.inf
    between = max(among - within, 0) / usual_size
    sd = np.sqrt(between + within) if total > 1 else np.nan
    row = {"sd": float(sd)}
    parts = np.array([among / usual_size, within * (1 - 1 / usual_size)])
    bounds = degrees.clip(1) / chdtri(degrees.clip(1), [[0.025], [0.975]])
    least, most = sd**2 + np.array([-1, 1]) * np.linalg.norm(parts * (bounds - 1), axis=1)
    error = np.sqrt(between * (sizes @ sizes) + within * total) / total if degrees[0] else np.nan
    inward, outward = Z * np.hypot(error, np.sqrt([max(least, 0), most]) - sd)
    for name, limit, below, above in (
        ("lower_limit", bias - Z * sd, outward, inward),
        ("upper_limit", bias + Z * sd, inward, outward),
    ):
        row |= {name: float(limit), f"{name}_low": limit - below, f"{name}_high": limit + above}
    return row


def tabulate_agreement(
    counted: ConfusionCounts, volumes: Sequence[tuple[str, str, Floats]]
) -> dict[str, Table]:
    """`volumes` are each case's subject, name, and mm³ by (set, tissue).

    The last class of the counts is `UNLABELLED`.
    """
    measures: dict[str, tuple[Floats, Sequence[tuple[str, str, int | None, str | None]]]] = {}
    is_present = counted.areas[:, :, :-1].sum(axis=(0, 1)) > 0
    if volumes:
        cubic = np.stack([totals for _, _, totals in volumes], axis=1)
        is_present |= cubic.any(axis=(0, 1))
        measures["volume_mm3"] = cubic, [(*each[:2], None, None) for each in volumes]
    present = np.flatnonzero(is_present).tolist()
    tables: dict[str, Table] = {"agreement": [], "bland_altman": [], "pairs": []}
    if counted.places:
        places = [
            (place.subject, place.case, place.slice, place.section) for place in counted.places
        ]
        measures = {"area_mm2": (counted.areas, places), **measures}
        tables["agreement"] = _overlap_rows(counted, present)
        tables["confusion"] = list(counted.confusion_rows(("first", "second")))
    for measure, (values, units) in measures.items():
        for index in present:
            key = {"measure": measure, "tissue": counted.tissues[index]}
            first, second = values[:, :, index]
            tables["bland_altman"].append(key | compare_pairs(first, second, [u[0] for u in units]))
            tables["pairs"] += [
                key | dict(zip(_PAIR_COLUMNS, (*unit, one, other), strict=True))
                for unit, one, other in zip(units, first.tolist(), second.tolist(), strict=True)
            ]
    return {name: table for name, table in tables.items() if table}


def _overlap_rows(counted: ConfusionCounts, present: Sequence[int]) -> Table:
    """The background has no size, so kappa, unlike Dice, cannot count what one set leaves out."""
    pooled, rows = counted.resampled, []
    shared, dice = pooled[:, :-1, :-1], rates(pooled)["dice"]
    for index in present:
        sides = np.array([np.arange(shared.shape[1]) == index, np.arange(shared.shape[1]) != index])
        rows.append((counted.tissues[index], dice[:, index], sides @ shared @ sides.T))
    # Over all tissues, Dice is the share of the labels on which the two sets agree.
    labelled = pooled[:, :-1].sum(axis=(1, 2)) + pooled[:, :, :-1].sum(axis=(1, 2))
    rows.append(("all", ratio(2 * pooled.trace(axis1=1, axis2=2), labelled), shared))
    return [
        {"tissue": name, **with_interval("dice", overlap), **with_interval("kappa", kappa(counts))}
        | {"kappa_region": KAPPA_REGION}
        for name, overlap, counts in rows
    ]

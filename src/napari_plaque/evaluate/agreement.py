"""How well two measurements of the same things agree."""

from collections.abc import Sequence

import numpy as np

from napari_plaque.core.arrays import Array, Floats
from napari_plaque.evaluate.counts import (
    ConfusionCounts,
    Row,
    Table,
    draw_subjects,
    mean_and_sd,
    with_interval,
)
from napari_plaque.evaluate.scores import kappa, rates, ratio

ICC_FORM = "ICC(2,1): two-way random effects, absolute agreement, single measure"
UNLABELLED = "unlabelled"
_PAIR_COLUMNS = ("subject", "case", "slice", "first", "second")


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
    bias, sd = mean_and_sd(second - first)
    return {
        "pairs": len(first),
        **with_interval("bias", weights @ (second - first) / weights.sum(axis=1)),
        "sd": sd,
        "lower_limit": bias - 1.96 * sd,
        "upper_limit": bias + 1.96 * sd,
        **with_interval("icc", icc(first, second, weights)),
        "icc_form": ICC_FORM,
    }


def tabulate_agreement(
    tally: ConfusionCounts, volumes: Sequence[tuple[str, str, Floats]]
) -> dict[str, Table]:
    """`volumes` are each case's subject, name, and mm³ by (set, tissue).

    The tally's last class is `UNLABELLED`.
    """
    cubic = np.stack([totals for _, _, totals in volumes], axis=1)
    present = np.flatnonzero(cubic.any(axis=(0, 1))).tolist()
    measures: dict[str, tuple[Floats, Sequence[tuple[str, str, int | None]]]] = {
        "volume_mm3": (cubic, [(subject, case, None) for subject, case, _ in volumes])
    }
    tables: dict[str, Table] = {"agreement": [], "bland_altman": [], "pairs": []}
    if tally.places:
        places = [(place.subject, place.case, place.slice) for place in tally.places]
        measures = {"area_mm2": (tally.areas, places), **measures}
        tables["agreement"] = _overlap_rows(tally, present)
        tables["confusion"] = list(tally.confusion_rows(("first", "second")))
    for measure, (values, units) in measures.items():
        for index in present:
            key = {"measure": measure, "tissue": tally.tissues[index]}
            first, second = values[:, :, index]
            tables["bland_altman"].append(key | compare_pairs(first, second, [u[0] for u in units]))
            tables["pairs"] += [
                key | dict(zip(_PAIR_COLUMNS, (*unit, one, other), strict=True))
                for unit, one, other in zip(units, first.tolist(), second.tolist(), strict=True)
            ]
    return {name: table for name, table in tables.items() if table}


def _overlap_rows(tally: ConfusionCounts, present: Sequence[int]) -> Table:
    pooled, rows = tally.resampled, []
    for index in present:
        rest = [other for other in range(len(tally.tissues)) if other != index]
        binary = tally.merged({"tissue": [index], "rest": rest}).resampled
        rows.append((tally.tissues[index], rates(binary)["dice"][:, 0], binary))
    # Over all tissues, Dice is the share of the labels on which the two sets agree.
    labelled = pooled[:, :-1].sum(axis=(1, 2)) + pooled[:, :, :-1].sum(axis=(1, 2))
    rows.append(("all", ratio(2 * pooled.trace(axis1=1, axis2=2), labelled), pooled))
    return [
        {"tissue": name} | with_interval("dice", dice) | with_interval("kappa", kappa(confusion))
        for name, dice, confusion in rows
    ]

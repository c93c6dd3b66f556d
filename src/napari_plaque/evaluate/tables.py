"""The tidy tables of a cross-validation."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np

from napari_plaque.core.arrays import Floats
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.core.tissues import slug
from napari_plaque.evaluate import scores
from napari_plaque.evaluate.agreement import compare_pairs
from napari_plaque.evaluate.counts import (
    ConfusionCounts,
    Row,
    Table,
    draw_subjects,
    mean_and_sd,
    paired_p,
    with_interval,
)

LEADING_SCORES = ("dice", "sensitivity", "specificity", "ppv", "npv", "auc", "area_r2")
# Liu counts hemorrhage as core, and also reports loose matrix as part of fibrous tissue.
PART_OF = {"loose_matrix": "fibrous", "hemorrhage": "necrotic_core"}


def tabulate(
    all_counts: Mapping[str, ConfusionCounts], major: int, progress: Progress = SILENT
) -> dict[str, Table]:
    """Tables by file name. The first method is compared with the others.

    `major` is the tissue that the mean Dice of the minor tissues leaves out.
    """
    first = next(iter(all_counts.values()))
    makers: dict[str, Callable[[ConfusionCounts], Iterator[Row]]] = {
        "scores": score_rows,
        "summary": lambda counted: _summary_rows(counted, first, major),
        "scores_merged": _merged_rows,
        "confusion": ConfusionCounts.confusion_rows,
        "areas": _area_rows,
        "bland_altman": _bland_altman_rows,
        "subjects": _subject_rows,
        "roc": _roc_rows,
    }
    tables: dict[str, Table] = {name: [] for name in makers}
    for method, part in progress.each(all_counts):
        for name, _ in part.each(makers):
            tables[name] += [{"method": method} | row for row in makers[name](all_counts[method])]
    return tables


def score_rows(counted: ConfusionCounts) -> Iterator[Row]:
    weights = draw_subjects(len(counted.subjects))
    found = scores.rates(counted.resampled)
    true_areas, found_areas = counted.areas
    found["area_r2"] = scores.area_r2(true_areas, found_areas, weights[:, counted.owners])
    for index in counted.present:
        row: Row = {"tissue": counted.tissues[index]} | dict.fromkeys(LEADING_SCORES, np.nan)
        for name, values in found.items():
            row |= with_interval(name, values[:, index])
        if counted.ranks:
            ranks = np.array([counted.ranks[subject][index] for subject in counted.subjects])
            row |= with_interval("auc", scores.auc(np.tensordot(weights, ranks, 1)))
        mean, sd = mean_and_sd(_volume_differences(counted)[:, index])
        yield row | {
            "volume_difference_percent": mean,
            "volume_difference_sd": sd,
            "true_voxels": round(counted.confusions[:, index].sum()),
            "slices": len(counted.places),
            "subjects": len(counted.subjects),
        }


def makeup_rows(counted: ConfusionCounts) -> Iterator[Row]:
    """How much of each tissue the truth holds, and on how many slices."""
    areas = counted.areas[0]
    for index in np.flatnonzero(areas.any(axis=0)).tolist():
        yield {
            "tissue": counted.tissues[index],
            "percent_of_wall": 100 * areas[:, index].sum() / areas.sum(),
            "percent_of_slices": 100 * np.mean(areas[:, index] > 0),
            "mean_area_mm2": areas[:, index].mean(),
            "slices": len(areas),
            "subjects": len(counted.subjects),
        }


def _summary_rows(counted: ConfusionCounts, first: ConfusionCounts, major: int) -> Iterator[Row]:
    own, firsts = (scores.accuracy(each.by_subject(each.confusions)) for each in (counted, first))
    mean, sd = mean_and_sd(own)
    minor = _minor_dice(counted, major)
    yield {
        **with_interval("accuracy", scores.accuracy(counted.resampled)),
        **with_interval("kappa", scores.kappa(counted.resampled)),
        **with_interval("minor_dice", minor),
        **with_interval("minor_dice_minus_first", minor - _minor_dice(first, major)),
        "subject_accuracy": mean,
        "subject_accuracy_sd": sd,
        "p_against_first": paired_p(own, firsts),
    }


def _minor_dice(counted: ConfusionCounts, major: int) -> Floats:
    """The mean over the minor tissues that the truth holds."""
    is_minor = counted.resampled.sum(axis=2) > 0
    is_minor[:, major] = False
    dice = np.where(is_minor, scores.rates(counted.resampled)["dice"], 0)
    return scores.ratio(dice.sum(axis=1), is_minor.sum(axis=1))


def _merged_rows(counted: ConfusionCounts) -> Iterator[Row]:
    names = [slug(name) for name in counted.tissues]
    members: dict[str, list[int]] = {}
    for index in counted.present:
        whole = PART_OF.get(names[index], "")
        members.setdefault(whole if whole in names else names[index], []).append(index)
    if len(members) < len(counted.present):
        groups = {" + ".join(counted.tissues[i] for i in part): part for part in members.values()}
        yield from score_rows(counted.merged(groups))


def _area_rows(counted: ConfusionCounts) -> Iterator[Row]:
    for place, true, found in zip(counted.places, *counted.areas.tolist(), strict=True):
        where = dict(zip(place._fields[:4], place, strict=False), section=place.section)
        for index in counted.present:
            areas = {"true_mm2": true[index], "predicted_mm2": found[index]}
            yield where | {"tissue": counted.tissues[index]} | areas


def _bland_altman_rows(counted: ConfusionCounts) -> Iterator[Row]:
    for index in counted.present:
        true, found = counted.areas[:, :, index]
        yield {"tissue": counted.tissues[index]} | compare_pairs(true, found, counted.owners)


def _volume_differences(counted: ConfusionCounts) -> Floats:
    """Found minus true, in percent of each subject's scored wall."""
    true, found = counted.volumes
    return np.asarray(100 * (found - true) / true.sum(axis=1, keepdims=True))


def _subject_rows(counted: ConfusionCounts) -> Iterator[Row]:
    confusions, differences = counted.by_subject(counted.confusions), _volume_differences(counted)
    dice, accuracy = scores.rates(confusions)["dice"], scores.accuracy(confusions)
    sampled = {place.subject for place in counted.places if not place.has_volume}
    for number, subject in enumerate(counted.subjects):
        true, found = counted.volumes[:, number]
        # Sections sample a tissue's share, but the volume of their sheets is not the tissue's.
        unit = np.nan if subject in sampled else 1
        for index in counted.present:
            yield {
                "subject": subject,
                "tissue": counted.tissues[index],
                "dice": dice[number, index],
                "true_mm3": unit * true[index],
                "predicted_mm3": unit * found[index],
                "true_percent": 100 * true[index] / true.sum(),
                "volume_difference_percent": differences[number, index],
                "subject_accuracy": accuracy[number],
            }


def _roc_rows(counted: ConfusionCounts) -> Iterator[Row]:
    pooled = np.sum(list(counted.ranks.values()), axis=0)
    for index in counted.present:
        curve = np.column_stack(scores.roc_curve(pooled[index]))
        if np.isfinite(curve).all():
            # One point for each half percent along the curve is enough to draw it.
            _, kept = np.unique(np.ceil(200 * curve.sum(axis=1)), return_index=True)
            for false, true in curve[[*kept, -1]].tolist():
                point = {"false_positive_rate": false, "true_positive_rate": true}
                yield {"tissue": counted.tissues[index]} | point

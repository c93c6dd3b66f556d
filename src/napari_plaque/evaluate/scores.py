"""How well labels agree with the truth."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from napari_plaque.core.arrays import Array, Floats, LabelArray
from napari_plaque.core.tissues import ARTIFACT


class TissueScores(NamedTuple):
    """NaN where a score is not defined. `area_r2` correlates the areas slice by slice."""

    dice: float
    sensitivity: float
    specificity: float
    area_r2: float


def slice_confusions(truth: LabelArray, predicted: LabelArray, labels: Iterable[int]) -> Array:
    """Counts by (slice, true tissue, predicted tissue), for the slices on which truth is known."""
    order = list(labels)
    index = np.full(ARTIFACT + 1, -1)
    index[order] = range(len(order))
    slices, rows, columns = np.nonzero(truth)
    true, found = index[truth[slices, rows, columns]], index[predicted[slices, rows, columns]]
    scored = (true >= 0) & (found >= 0)
    counts = np.zeros((len(truth), len(order), len(order)), dtype=int)
    np.add.at(counts, (slices[scored], true[scored], found[scored]), 1)
    return np.asarray(counts[counts.any(axis=(1, 2))])


def score_tissues(confusions: Floats) -> list[TissueScores]:
    """Scores pooled over slices, one entry per tissue. Counts may be scaled to areas."""
    true_areas, found_areas = confusions.sum(axis=2), confusions.sum(axis=1)
    hits = confusions.sum(axis=0).diagonal()
    true, found, total = true_areas.sum(axis=0), found_areas.sum(axis=0), confusions.sum()
    true_spread, found_spread = true_areas - true_areas.mean(0), found_areas - found_areas.mean(0)
    with np.errstate(divide="ignore", invalid="ignore"):
        columns = (
            2 * hits / (true + found),
            hits / true,
            (total - true - found + hits) / (total - true),
            (true_spread * found_spread).sum(axis=0) ** 2
            / (np.square(true_spread).sum(axis=0) * np.square(found_spread).sum(axis=0)),
        )
    return [TissueScores(*row) for row in np.column_stack(columns).tolist()]

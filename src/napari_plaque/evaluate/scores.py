"""How well labels agree with the truth. A score that is not defined is NaN."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from napari_plaque.core.arrays import Array, Floats, LabelArray
from napari_plaque.core.tissues import ARTIFACT

# The ROC curve steps through this many thresholds, evenly spaced in log odds.
THRESHOLDS = 1024
_LOG_ODDS_RANGE = (-40.0, 17.0)


class TissueScores(NamedTuple):
    """`area_r2` correlates the areas slice by slice."""

    dice: float
    sensitivity: float
    specificity: float
    area_r2: float


def classes_of(labels: LabelArray, order: Iterable[int]) -> Array:
    """Each label's place in `order`, and −1 for any other."""
    listed = list(order)
    index = np.full(ARTIFACT + 1, -1, dtype=np.int16)
    index[listed] = range(len(listed))
    return np.asarray(index[labels])


def count_confusions(slices: Array, true: Array, found: Array, shape: tuple[int, int]) -> Array:
    """Counts by (slice, true class, found class). `shape` is the number of slices and classes."""
    depth, classes = shape
    scored = (true >= 0) & (found >= 0)
    cells = (slices[scored] * classes + true[scored]) * classes + found[scored]
    return np.bincount(cells, minlength=depth * classes**2).reshape(depth, classes, classes)


def slice_confusions(truth: LabelArray, predicted: LabelArray, labels: Iterable[int]) -> Array:
    """Counts by (slice, true tissue, predicted tissue), for the slices on which truth is known."""
    order, known = list(labels), np.nonzero(truth)
    true, found = classes_of(truth[known], order), classes_of(predicted[known], order)
    counts = count_confusions(known[0], true, found, (len(truth), len(order)))
    return np.asarray(counts[counts.any(axis=(1, 2))])


def ratio(top: Array, bottom: Array) -> Floats:
    return np.asarray(top / np.where(bottom != 0, bottom, np.nan))


def rates(confusion: Array) -> dict[str, Floats]:
    """Each tissue against the rest. The last two axes are the true and the predicted tissue."""
    hits = confusion.diagonal(axis1=-2, axis2=-1)
    true, found = confusion.sum(axis=-1), confusion.sum(axis=-2)
    total = true.sum(axis=-1, keepdims=True)
    neither = total - true - found + hits
    return {
        "dice": ratio(2 * hits, true + found),
        "sensitivity": ratio(hits, true),
        "specificity": ratio(neither, total - true),
        "ppv": ratio(hits, found),
        "npv": ratio(neither, total - found),
        "class_accuracy": ratio(hits + neither, total),
    }


def accuracy(confusion: Array) -> Floats:
    return ratio(confusion.trace(axis1=-2, axis2=-1), confusion.sum(axis=(-2, -1)))


def kappa(confusion: Array) -> Floats:
    """Cohen's."""
    true, found = confusion.sum(axis=-1, dtype=float), confusion.sum(axis=-2)
    chance = ratio((true * found).sum(axis=-1), np.square(true.sum(axis=-1)))
    return ratio(accuracy(confusion) - chance, 1 - chance)


def area_r2(true: Floats, found: Floats, weights: Floats) -> Floats:
    """Pearson's r², of areas by (slice, tissue). The last axis of `weights` counts each slice."""
    shares = weights / weights.sum(axis=-1, keepdims=True)
    x, y = true - true[0], found - found[0]
    xy, xx, yy = (
        shares @ (a * b) - (shares @ a) * (shares @ b) for a, b in ((x, y), (x, x), (y, y))
    )
    return ratio(np.square(xy), np.where(np.minimum(xx, yy) > 1e-12, xx * yy, 0))


def score_tissues(confusions: Floats) -> list[TissueScores]:
    """Scores pooled over slices, one entry per tissue. Counts may be scaled to areas."""
    found = rates(confusions.sum(axis=0))
    found["area_r2"] = area_r2(confusions.sum(2), confusions.sum(1), np.ones(len(confusions)))
    columns = [found[name] for name in TissueScores._fields]
    return [TissueScores(*row) for row in np.column_stack(columns).tolist()]


def rank_counts(probability: Floats, is_tissue: Array) -> Array:
    """Voxels by (whether they are the tissue, threshold passed). Counts add up over subjects."""
    low, high = _LOG_ODDS_RANGE
    with np.errstate(divide="ignore"):
        odds = (np.log(probability) - np.log1p(-probability.clip(0, 1))).clip(low, high)
    steps = ((odds - low) * ((THRESHOLDS - 1) / (high - low))).astype(int)
    return np.bincount(steps + THRESHOLDS * is_tissue, minlength=2 * THRESHOLDS).reshape(2, -1)


def roc_curve(ranks: Array) -> tuple[Floats, Floats]:
    """The false and the true positive rate, each from 0 to 1 along the last axis."""
    passed = np.insert(ranks[..., ::-1], 0, 0, axis=-1).cumsum(axis=-1)
    shares = ratio(passed, passed[..., -1:])
    return shares[..., 0, :], shares[..., 1, :]


def auc(ranks: Array) -> Floats:
    false, true = roc_curve(ranks)
    return np.asarray(np.trapezoid(true, false))

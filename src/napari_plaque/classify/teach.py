"""Learn from what the reader has painted, with or without a model's opinion to start from.

Strokes are few and lie in the clearest places, so they only anchor each tissue's mean. Its spread
and share come from the rest of the wall, by expectation-maximization of a linear discriminant.
Where a stroke still disagrees with the outcome, it also sways the voxels near it that look alike.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from napari_plaque.classify.contours import softmax
from napari_plaque.classify.discriminant import Gaussians
from napari_plaque.classify.lesson import REACH_DEVIATIONS, Lesson, Voxels
from napari_plaque.classify.surroundings import FINE, GEOMETRY, NEIGHBORS, RELATIVE, SPREAD, by_kind
from napari_plaque.core.arrays import Array, Floats, LabelArray

TAUGHT_KINDS = [RELATIVE.start, FINE, NEIGHBORS, SPREAD]
# A model gives a good start, and further rounds would only drift from it.
ROUNDS_FOR_NEW_TISSUE, ROUNDS_WITH_MODEL = 8, 2
RIDGE = 0.1
GEOMETRY_WEIGHT = 0.4
# This many painted voxels are half convincing.
HALF_EVIDENCE = 10
# The most that a tissue's mean owes to its strokes.
ANCHOR = 0.4
# Between rounds, voxels are assigned firmly and large tissues are favored. Otherwise a small
# tissue takes in its border voxels, moves toward them, and grows with every round.
FIRMNESS, SHARE_POWER = 3.0, 1.4
# The discriminant's say against a model that gets the strokes all right, and all wrong.
SAY = (0.3, 0.8)
UNPAINTED_PENALTY = 2.0
SWAYING_VOXELS = 32
SEED_MARGIN = 2.0
_LEAST = 1e-6


def teach(painted: Voxels, said: LabelArray, wall: Voxels, model_labels: Sequence[int]) -> Lesson:
    """`said` labels the `painted` voxels. `wall` is an even sample of all the wall."""
    labels = np.union1d(said, np.array(model_labels, dtype=int))
    from_model = np.searchsorted(labels, model_labels)
    answers = (labels[:, None] == said).astype(np.float32)
    counts = answers.sum(axis=1, keepdims=True)
    evidence = counts / (counts + HALF_EVIDENCE)
    agreement = np.zeros_like(counts)
    agreement[from_model, 0] = (answers[from_model] * painted.prior.T).sum(axis=1)
    missed = evidence * (1 - agreement / np.maximum(counts, 1))
    is_new = ~np.isin(labels, model_labels)[:, None]
    # Each further tissue that is painted makes it likelier that the unpainted ones are absent.
    thoroughness = (evidence.sum() - evidence.max()) / max(len(labels) - 1, 1)
    say = np.interp(missed.sum() / (evidence.sum() + 0.5), (0, 1), SAY)
    columns, scale, deviations = _scales(wall.features)
    lesson = Lesson(
        labels=labels.tolist(),
        from_model=from_model,
        columns=columns,
        gaussians=Gaussians(np.empty(0), np.empty(0)),
        log_shares=np.zeros_like(counts),
        say=float(say * counts.sum() / (counts.sum() + HALF_EVIDENCE)),
        missed=np.maximum(missed, is_new),
        doubts=(UNPAINTED_PENALTY * thoroughness * (counts == 0)).astype(np.float32),
        likeness_scale=1 / (REACH_DEVIATIONS * deviations * np.sqrt(len(deviations), dtype="f")),
    )
    values = _Gappy.of(wall.features[:, columns])
    painted_totals, painted_counts = _Gappy.of(painted.features[:, columns]).sums(answers)
    center = np.divide(*values.sums(np.ones((1, len(values.known)), np.float32)))
    anchors = (painted_totals + _LEAST * center) / (painted_counts + _LEAST)
    shares = np.zeros((len(labels), len(values.known)), dtype=np.float32)
    shares[from_model] = wall.prior.T
    if from_model.size and is_new.any():
        shares = _seeded(
            shares, is_new, lesson.looks(wall), answers @ lesson.looks(painted), counts
        )
    for _ in range(ROUNDS_FOR_NEW_TISSUE if is_new.any() else ROUNDS_WITH_MODEL):
        totals, seen = values.sums(shares)
        found = (totals + _LEAST * center) / (seen + _LEAST)
        # A tissue that is not found in the wall rests on its strokes alone.
        pull = ANCHOR * painted_counts / (painted_counts + HALF_EVIDENCE)
        pull /= pull + (1 - pull) * (seen + _LEAST) / (seen + HALF_EVIDENCE)
        gaps = (values.filled - shares.T @ (found - center) - center) * values.known
        gaps /= np.sqrt(values.known.sum(axis=0))
        covariance = (gaps.T @ gaps).astype(float) + np.diag(RIDGE * np.square(scale))
        sizes = shares.sum(axis=1, keepdims=True) + HALF_EVIDENCE * evidence + _LEAST
        lesson = replace(
            lesson,
            gaussians=Gaussians(found + pull * (anchors - found), covariance[None]),
            log_shares=SHARE_POWER * np.log(sizes),
        )
        shares = softmax(FIRMNESS * lesson.scores(wall), axis=0)
    lesson = replace(lesson, log_shares=np.log(sizes))
    return _with_sway(lesson, painted, answers)


class _Gappy(NamedTuple):
    """Values with 0 where they are missing, and a 1 where they are not."""

    filled: Floats
    known: Floats

    @classmethod
    def of(cls, values: Floats) -> "_Gappy":
        known = np.isfinite(values)
        return cls(np.where(known, values, np.float32(0)), known.astype(np.float32))

    def sums(self, shares: Floats) -> tuple[Floats, Floats]:
        return shares @ self.filled, shares @ self.known


def _scales(features: Floats) -> tuple[Array, Floats, Floats]:
    """The columns to learn from, the scale of each, and each contrast's deviation in the wall."""
    relative = _Gappy.of(by_kind(features)[:, RELATIVE.start])
    counts = relative.known.sum(axis=0)
    deviations = np.sqrt(np.square(relative.filled).sum(axis=0) / np.maximum(counts, 1))
    deviations[deviations == 0] = 1
    scale = np.full(features.shape[1], np.nan, dtype=np.float32)
    by_kind(scale[None])[:, TAUGHT_KINDS] = np.where(counts > 0, deviations, np.nan)
    scale[-GEOMETRY:] = (features[:, -GEOMETRY:].std(axis=0) + 1e-3) / GEOMETRY_WEIGHT
    columns = np.flatnonzero(np.isfinite(scale))
    return columns, scale[columns], deviations


def _seeded(shares: Floats, is_new: Array, looks: Floats, totals: Floats, counts: Floats) -> Floats:
    """A new tissue starts with the voxels that are far more like it than like any other."""
    known = shares @ looks / (shares.sum(axis=1, keepdims=True) + _LEAST)
    centers = np.where(is_new, totals / np.maximum(counts, 1), known)
    distances = np.linalg.norm(looks - centers[:, None], axis=2)
    claimed = is_new & (SEED_MARGIN * distances < distances[~is_new[:, 0]].min(axis=0))
    # A few voxels that fit a known tissue well are more likely a slip than a new tissue.
    spreads = (shares * distances).sum(axis=1) / (shares.sum(axis=1) + _LEAST)
    apart = np.linalg.norm(centers - centers[:, None], axis=2)
    needed = SEED_MARGIN * spreads * HALF_EVIDENCE / (counts + HALF_EVIDENCE)
    claimed &= (apart > needed)[:, ~is_new[:, 0]].all(axis=1, keepdims=True)
    claims = claimed.sum(axis=0)
    return np.where(claims > 0, claimed / np.maximum(claims, 1), shares).astype(np.float32)


def _with_sway(lesson: Lesson, painted: Voxels, answers: Floats) -> Lesson:
    """Painted voxels that already come out right take part too: they hold the others back."""
    surprises = answers - softmax(lesson.scores(painted), axis=0)
    is_wrong = surprises.max(axis=0) > 0.5
    groups = np.flatnonzero(is_wrong), np.flatnonzero(~is_wrong)
    rows = np.concatenate([group[:: 1 + len(group) // SWAYING_VOXELS] for group in groups])
    swaying = lesson.likeness(painted.chosen(rows))
    return replace(lesson, swaying=swaying, surprises=surprises[:, rows])

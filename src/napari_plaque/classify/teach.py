"""Learn from what the reader has painted, with or without a model's opinion to start from.

Strokes are few and lie in the clearest places, so they only anchor each tissue's mean. Its spread
and share come from the rest of the wall, by expectation-maximization of a linear discriminant.
Where a stroke still disagrees with the outcome, it also sways the voxels near it that look alike.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from napari_plaque.classify.contours import softmax
from napari_plaque.classify.discriminant import Gaussians, log_likelihoods
from napari_plaque.classify.surroundings import FINE, GEOMETRY, NEIGHBORS, RELATIVE, SPREAD, by_kind
from napari_plaque.core.arrays import Array, Floats, LabelArray

TAUGHT_KINDS = [RELATIVE.start, FINE, NEIGHBORS, SPREAD]
# A model gives a good start, and further rounds would only drift from it.
ROUNDS_ALONE, ROUNDS_WITH_MODEL = 8, 2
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
# A stroke's sway: its log odds, and its reach in the wall's units of length and of intensity.
SWAY, REACH_UNITS, REACH_DEVIATIONS = 4.0, 6.0, 0.5
SWAYING_VOXELS = 32
_LEAST = 1e-6


class Voxels(NamedTuple):
    """Wall voxels: their surroundings, their places, and the model's probabilities.

    Without a model, `prior` has no columns.
    """

    features: Floats
    places: Floats
    prior: Floats

    def chosen(self, rows: Array | slice) -> "Voxels":
        return Voxels(*(part[rows] for part in self))


def join(parts: Sequence[Voxels]) -> Voxels:
    return Voxels(*(np.concatenate(same) for same in zip(*parts, strict=True)))


@dataclass(frozen=True, eq=False)
class Lesson:
    """What the strokes taught. It treats each voxel on its own, whatever others come with it."""

    labels: list[int]
    from_model: Array
    columns: Array
    gaussians: Gaussians
    log_shares: Floats
    say: float
    missed: Floats
    doubts: Floats
    likeness_scale: Floats
    swaying: Floats | None = None
    surprises: Floats | None = None

    def probabilities(self, voxels: Voxels) -> Floats:
        """One row per voxel, one column per entry of `labels`."""
        scores = self.scores(voxels)
        if self.swaying is not None and self.surprises is not None:
            nearness = _nearness(self.swaying, self.likeness(voxels))
            scores += SWAY * (self.surprises @ nearness) / (1 + nearness.sum(axis=0))
        return softmax(scores, axis=0).T

    def scores(self, voxels: Voxels) -> Floats:
        """Tissue first, which makes sums over the tissues fast."""
        own = log_likelihoods(self.gaussians, voxels.features, self.columns).T + self.log_shares
        if not self.from_model.size:
            return np.asarray(own)
        shares = softmax(own, axis=0)
        # A tissue that the model missed under the brush may appear where the model has none.
        opinion = self.missed * shares + np.float32(_LEAST)
        opinion[self.from_model] += voxels.prior.T
        blend = (1 - self.say) * np.log(opinion) + self.say * np.log(shares + np.float32(_LEAST))
        return np.asarray(blend - self.doubts)

    def likeness(self, voxels: Voxels) -> Floats:
        looks = np.nan_to_num(by_kind(voxels.features)[:, FINE] * self.likeness_scale)
        return np.hstack([looks, voxels.places / REACH_UNITS])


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
        missed=missed,
        doubts=(UNPAINTED_PENALTY * thoroughness * (counts == 0)).astype(np.float32),
        likeness_scale=1 / (REACH_DEVIATIONS * deviations * np.sqrt(len(deviations), dtype="f")),
    )
    values = _Gappy.of(wall.features[:, columns])
    painted_totals, painted_counts = _Gappy.of(painted.features[:, columns]).sums(answers)
    center = np.divide(*values.sums(np.ones((1, len(values.known)), np.float32)))
    anchors = (painted_totals + _LEAST * center) / (painted_counts + _LEAST)
    shares = np.zeros((len(labels), len(values.known)), dtype=np.float32)
    shares[from_model] = wall.prior.T
    for _ in range(ROUNDS_WITH_MODEL if from_model.size else ROUNDS_ALONE):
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


def _with_sway(lesson: Lesson, painted: Voxels, answers: Floats) -> Lesson:
    """Painted voxels that already come out right take part too: they hold the others back."""
    surprises = answers - softmax(lesson.scores(painted), axis=0)
    is_wrong = surprises.max(axis=0) > 0.5
    groups = np.flatnonzero(is_wrong), np.flatnonzero(~is_wrong)
    rows = np.concatenate([group[:: 1 + len(group) // SWAYING_VOXELS] for group in groups])
    swaying = lesson.likeness(painted.chosen(rows))
    return replace(lesson, swaying=swaying, surprises=surprises[:, rows])


def _nearness(few: Floats, many: Floats) -> Floats:
    """A Gaussian of the distance between each pair of rows."""
    found = few @ many.T
    found -= 0.5 * np.einsum("ij,ij->i", many, many)
    found -= 0.5 * np.einsum("ij,ij->i", few, few)[:, None]
    # The floor avoids denormal numbers, which are slow.
    return np.asarray(np.exp(found.clip(-30, 0, out=found), out=found))

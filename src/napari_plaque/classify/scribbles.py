"""Learn from what the reader has painted, with or without a model's opinion to start from.

Strokes are few and lie in the clearest places, so they only anchor each tissue's mean and show
where it lies. Its spread and share come from the rest of the wall, by expectation-maximization.
Where a stroke still disagrees with the outcome, it also sways the voxels near it that look alike.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from napari_plaque.classify.contours import softmax
from napari_plaque.classify.discriminant import Gaussians, log_likelihoods
from napari_plaque.classify.mixture import LEAST, Mixture
from napari_plaque.classify.surroundings import FINE, by_kind
from napari_plaque.core.arrays import Array, Floats, LabelArray

# A stroke's sway: its log odds, and its reach in the wall's units of length and of intensity.
SWAY, REACH_UNITS, REACH_DEVIATIONS = 4.0, 6.0, 0.5
# A tissue's odds fall with this power of the squared distance from its strokes, beyond a radius.
FADING, RADIUS_UNITS = 0.8, 8.0
# A model gives a good start, and further rounds would only drift from it.
ROUNDS_FOR_NEW_TISSUE, ROUNDS_WITH_MODEL = 8, 2
# This many painted voxels are half convincing.
HALF_EVIDENCE = 10
# The most that a tissue's mean owes to its strokes.
ANCHOR = 0.4
# Between rounds, voxels are assigned firmly and large tissues are favored. Otherwise a small
# tissue takes in its border voxels, moves toward them, and grows with every round.
FIRMNESS, SHARE_POWER = 3.0, 1.6
# The discriminant's say against a model that gets the strokes all right, and all wrong.
SAY = (0.3, 0.8)
UNPAINTED_PENALTY = 2.0
SWAYING_VOXELS, LANDMARKS = 32, 8
SEED_MARGIN = 2.0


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
class ScribbleModel:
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
    landmarks: Floats
    placed: Floats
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
        own += self._closeness(voxels.places)
        if not self.from_model.size:
            return np.asarray(own)
        shares = softmax(own, axis=0)
        # A tissue that the model missed under the brush may appear where the model has none,
        # and the model yields to one that it never saw.
        opinion = self.missed * shares + np.float32(LEAST)
        opinion[self.from_model] += voxels.prior.T * shares[self.from_model].sum(axis=0)
        blend = (1 - self.say) * np.log(opinion) + self.say * np.log(shares + np.float32(LEAST))
        return np.asarray(blend - self.doubts)

    def _closeness(self, places: Floats) -> Floats:
        """Log odds for the tissues that were painted nearest. They even out far from all paint."""
        marks = self.landmarks.reshape(-1, places.shape[1])
        squares = _squared_distances(marks, places).reshape(*self.landmarks.shape[:2], -1)
        found = -FADING * np.log(np.maximum(squares.min(axis=1), 0) + RADIUS_UNITS**2)
        found -= self.placed.T @ found / self.placed.sum()
        return np.asarray(self.placed * found)

    def likeness(self, voxels: Voxels) -> Floats:
        return np.hstack([self.looks(voxels), voxels.places / REACH_UNITS])

    def looks(self, voxels: Voxels) -> Floats:
        return np.nan_to_num(by_kind(voxels.features)[:, FINE] * self.likeness_scale)


def _squared_distances(few: Floats, many: Floats) -> Floats:
    """Between each pair of rows, as one matrix product."""
    center = few.mean(axis=0)
    few, across = few - center, np.ones((many.shape[1] + 2, len(many)), dtype=np.float32)
    np.subtract(many.T, center[:, None], out=across[2:])
    np.einsum("ij,ij->j", across[2:], across[2:], out=across[1])
    own = np.square(few).sum(axis=1)
    return np.asarray(np.column_stack([own, np.ones_like(own), -2 * few]) @ across)


def _nearness(few: Floats, many: Floats) -> Floats:
    """A Gaussian of the distance between each pair of rows."""
    found = _squared_distances(few, many)
    found *= -0.5
    # The floor avoids denormal numbers, which are slow.
    return np.asarray(np.exp(np.maximum(found, -30, out=found), out=found))


def fit_scribbles(
    painted: Voxels, said: LabelArray, wall: Voxels, model_labels: Sequence[int]
) -> ScribbleModel:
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
    mixture = Mixture(wall.features)
    deviations = mixture.deviations
    scribbles = ScribbleModel(
        labels=labels.tolist(),
        from_model=from_model,
        columns=mixture.columns,
        gaussians=Gaussians(np.empty(0), np.empty(0)),
        log_shares=np.zeros_like(counts),
        say=float(say * counts.sum() / (counts.sum() + HALF_EVIDENCE)),
        missed=np.maximum(missed, is_new),
        doubts=(UNPAINTED_PENALTY * thoroughness * (counts == 0)).astype(np.float32),
        likeness_scale=1 / (REACH_DEVIATIONS * deviations * np.sqrt(len(deviations), dtype="f")),
        landmarks=_landmarks(painted.places, answers),
        placed=evidence,
    )
    anchors, painted_counts = mixture.means(answers, painted.features)
    shares = np.zeros((len(labels), len(wall.features)), dtype=np.float32)
    shares[from_model] = wall.prior.T
    if from_model.size and is_new.any():
        shares = _seeded(
            shares, is_new, scribbles.looks(wall), answers @ scribbles.looks(painted), counts
        )
    for _ in range(ROUNDS_FOR_NEW_TISSUE if is_new.any() else ROUNDS_WITH_MODEL):
        found, seen = mixture.means(shares)
        # A tissue that is not found in the wall rests on its strokes alone.
        pull = ANCHOR * painted_counts / (painted_counts + HALF_EVIDENCE)
        pull /= pull + (1 - pull) * (seen + LEAST) / (seen + HALF_EVIDENCE)
        # Before any voxel is assigned, every tissue has the spread of the whole wall.
        covariances = mixture.gaussians(shares + LEAST).covariances
        sizes = shares.sum(axis=1, keepdims=True) + HALF_EVIDENCE * evidence + LEAST
        scribbles = replace(
            scribbles,
            gaussians=Gaussians(found + pull * (anchors - found), covariances),
            log_shares=SHARE_POWER * np.log(sizes),
        )
        shares = softmax(FIRMNESS * scribbles.scores(wall), axis=0)
    scribbles = replace(scribbles, log_shares=np.log(sizes))
    return _with_sway(scribbles, painted, answers)


def _landmarks(places: Floats, answers: Floats) -> Floats:
    """For each tissue, a few places spread over its strokes. Any will do for an unpainted one."""
    groups = (np.flatnonzero(each) if each.any() else np.zeros(1, int) for each in answers)
    steps = (np.arange(LANDMARKS) + 0.5) / LANDMARKS
    return places.take([group[(steps * len(group)).astype(int)] for group in groups], axis=0)


def _seeded(shares: Floats, is_new: Array, looks: Floats, totals: Floats, counts: Floats) -> Floats:
    """A new tissue starts with the voxels that are far more like it than like any other."""
    known = shares @ looks / (shares.sum(axis=1, keepdims=True) + LEAST)
    centers = np.where(is_new, totals / np.maximum(counts, 1), known)
    distances = np.linalg.norm(looks - centers[:, None], axis=2)
    claimed = is_new & (SEED_MARGIN * distances < distances[~is_new[:, 0]].min(axis=0))
    # A few voxels that fit a known tissue well are more likely a slip than a new tissue.
    spreads = (shares * distances).sum(axis=1) / (shares.sum(axis=1) + LEAST)
    apart = np.linalg.norm(centers - centers[:, None], axis=2)
    needed = SEED_MARGIN * spreads * HALF_EVIDENCE / (counts + HALF_EVIDENCE)
    claimed &= (apart > needed)[:, ~is_new[:, 0]].all(axis=1, keepdims=True)
    claims = claimed.sum(axis=0)
    return np.where(claims > 0, claimed / np.maximum(claims, 1), shares).astype(np.float32)


def _with_sway(scribbles: ScribbleModel, painted: Voxels, answers: Floats) -> ScribbleModel:
    """Painted voxels that already come out right take part too: they hold the others back."""
    surprises = answers - softmax(scribbles.scores(painted), axis=0)
    is_wrong = surprises.max(axis=0) > 0.5
    groups = np.flatnonzero(is_wrong), np.flatnonzero(~is_wrong)
    rows = np.concatenate([group[:: 1 + len(group) // SWAYING_VOXELS] for group in groups])
    swaying = scribbles.likeness(painted.chosen(rows))
    return replace(scribbles, swaying=swaying, surprises=surprises[:, rows])

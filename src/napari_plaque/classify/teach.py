"""Learn from what the reader has painted, with or without a model's opinion to start from.

Strokes are few and lie in the clearest places, so they only anchor each tissue's mean and show
where it lies. Its spread and share come from the rest of the wall, by expectation-maximization.
Where a stroke still disagrees with the outcome, it also sways the voxels near it that look alike.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from napari_plaque.classify.contours import softmax
from napari_plaque.classify.discriminant import Gaussians
from napari_plaque.classify.mixture import LEAST, Mixture
from napari_plaque.classify.scribbles import REACH_DEVIATIONS, ScribbleModel, Voxels
from napari_plaque.core.arrays import Array, Floats, LabelArray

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


def teach(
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

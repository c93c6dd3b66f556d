"""The default method: a small network on each voxel's surroundings.

Subjects differ more than voxels do, and a study has few subjects. So every training voxel is shown
with other gains, levels and contrast mixtures, as another subject or scanner might have given it.
"""

import numpy as np

from napari_plaque.classify import novelty
from napari_plaque.classify.contours import QUICK_ITERATIONS
from napari_plaque.classify.method import AREA_OFFSETS, Method, Parameters
from napari_plaque.classify.network import (
    Network,
    area_offsets,
    best_factor,
    share_offsets,
    train_network,
)
from napari_plaque.classify.surroundings import (
    GEOMETRY,
    RELATIVE,
    SPREAD,
    VALUE,
    Slab,
    by_kind,
)
from napari_plaque.classify.wall import Wall
from napari_plaque.core.arrays import Array, Floats
from napari_plaque.core.progress import Progress

VOXELS_PER_TISSUE = 30_000
VOXELS_PER_ARTERY = 40_000
CALIBRATION_VOXELS = 30_000
STEPS, BATCH, DECAY = 800, 256, 1.2
FOLDS = 3
# Tissues are drawn in proportion to this power of their share, so that rare ones are learned.
SHARE_POWER = 0.5
# How far training voxels are disturbed, in standard deviations.
GAIN, LEVEL, BASELINE, MIXING, NOISE, GEOMETRY_NOISE = 0.35, 0.2, 1.0, 0.3, 0.1, 0.3
MOST_DROPPED = 0.7
LARGEST_INPUT = 8.0
# In log odds: what a deposit loses to the commonest tissue when contours pay for their length.
CONTOUR_ALLOWANCE = 0.12
_CHUNK = 8192


def _slab_features(wall: Wall, slab: Slab) -> Floats:
    return wall.surroundings.features(slab)


def _fit(features: Floats, classes: Array, progress: Progress) -> Parameters:
    """One network serves voxels that have every contrast, and a second all others."""
    counts = np.bincount(classes)
    rng = np.random.default_rng(0)
    drawn = (
        rng.choice(np.flatnonzero(classes == index), min(count, VOXELS_PER_TISSUE), replace=False)
        for index, count in enumerate(counts)
    )
    rows = np.sort(np.concatenate(list(drawn)))
    # Rows come subject by subject, so that a run of them holds out whole subjects.
    folds = rows * FOLDS // len(classes)
    features, classes = features[rows], classes[rows]
    weights = (counts / np.bincount(classes))[classes].astype(np.float32)
    typical = features[rng.choice(len(rows), CALIBRATION_VOXELS, p=_shares(weights))]
    parameters = _scaling(typical)
    inputs = _inputs(parameters, features)
    tested = rng.permutation(len(rows))[:CALIBRATION_VOXELS]
    tested = np.union1d(tested, np.unique(classes, return_index=True)[1])
    answers = classes[tested], weights[tested]
    factor = _held_out_factor(inputs, classes, weights, folds, progress.part(0, 0.45))
    for dropping, part in progress.part(0.45, 1).each([False, True]):
        network = _train(inputs, classes, weights, len(counts), STEPS, part, dropping=dropping)
        seen = _dropped(inputs[tested], rng) if dropping else inputs[tested]
        scores = factor * network.scores(seen)
        offsets = share_offsets(scores, *answers)
        arrays = network.rescaled(factor, offsets)._asdict()
        parameters |= {_key(name, partial=dropping): array for name, array in arrays.items()}
        if not dropping:
            areas = area_offsets(scores + offsets, *answers)
            parameters[AREA_OFFSETS] = areas + CONTOUR_ALLOWANCE * (counts < counts.max())
    parameters |= novelty.describe_tissues(features[tested], classes[tested], counts)
    return parameters | novelty.describe(features, classes, typical)


def _score(parameters: Parameters, features: Floats) -> Floats:
    whole, partial = (
        Network(*(parameters[_key(name, partial=each)] for name in Network._fields))
        for each in (False, True)
    )
    scores = np.empty((len(features), len(whole.bias)), dtype=np.float32)
    for start in range(0, len(features), _CHUNK):
        inputs = _inputs(parameters, features[start : start + _CHUNK])
        lacking = inputs[:, features.shape[1] :].any(axis=1)
        found = whole.scores(inputs)
        found[lacking] = partial.scores(inputs[lacking])
        scores[start : start + _CHUNK] = found
    return scores


def _key(name: str, *, partial: bool) -> str:
    return f"partial_{name}" if partial else name


def _shares(weights: Floats) -> Floats:
    return np.asarray(weights.astype(float) / weights.sum(dtype=float))


def _scaling(features: Floats) -> dict[str, Array]:
    """All values of one contrast share a scale, so that they can be disturbed together."""
    known = np.ma.masked_invalid(features.astype(float))
    center, scale = known.mean(axis=0).filled(0), known.std(axis=0).filled(0)
    scale[scale <= 1e-6 * np.abs(center)] = 1
    by_kind(center[None])[:, RELATIVE] = 0
    by_kind(scale[None])[:, :SPREAD] = by_kind(scale[None])[:, [RELATIVE.start]]
    return {"center": center.astype(np.float32), "scale": scale.astype(np.float32)}


def _inputs(parameters: Parameters, features: Floats) -> Floats:
    """Scaled features with 0 where missing, then a 1 for each missing contrast."""
    scaled = (features - parameters["center"]) / parameters["scale"]
    missing = np.isnan(by_kind(features)[:, VALUE])
    if missing.any():
        scaled[np.isnan(scaled)] = 0
    return np.hstack([scaled.clip(-LARGEST_INPUT, LARGEST_INPUT), missing], dtype=np.float32)


def _parts(inputs: Floats) -> tuple[Floats, Floats, Floats]:
    """Views of the intensities by kind, the geometry, and the marks of missing contrasts."""
    contrasts = (inputs.shape[1] - GEOMETRY) // (SPREAD + 2)
    features = inputs[:, :-contrasts]
    return by_kind(features), features[:, -GEOMETRY:], inputs[:, -contrasts:]


def _disturbed(inputs: Floats, rng: np.random.Generator) -> Floats:
    def noise(size: float, *shape: int) -> Floats:
        # Uniform with this standard deviation: several times faster to draw than a Gaussian.
        return (rng.random((len(inputs), *shape), dtype=np.float32) - 0.5) * (size * 12**0.5)

    kinds, geometry, missing = _parts(inputs)
    contrasts = missing.shape[1]
    kinds *= np.exp(noise(GAIN, 1, contrasts))
    kinds[:, VALUE] += noise(BASELINE, contrasts)
    kinds[:, RELATIVE] += noise(LEVEL, 1, contrasts)
    kinds[:, RELATIVE] += kinds[:, RELATIVE] @ noise(MIXING / contrasts**0.5, contrasts, contrasts)
    kinds += noise(NOISE, *kinds.shape[1:])
    kinds *= 1 - missing[:, None]
    geometry += noise(GEOMETRY_NOISE, GEOMETRY)
    return inputs


def _dropped(inputs: Floats, rng: np.random.Generator) -> Floats:
    kinds, _, missing = _parts(inputs)
    missing[rng.random(missing.shape) < MOST_DROPPED * rng.random((len(inputs), 1))] = 1
    kinds *= 1 - missing[:, None]
    return inputs


def _train(
    inputs: Floats,
    classes: Array,
    weights: Floats,
    count: int,
    steps: int,
    progress: Progress,
    *,
    dropping: bool = False,
) -> Network:
    """A network whose scores are log posteriors under the tissues' true shares."""
    rng = np.random.default_rng(0)
    totals = np.maximum(np.bincount(classes, weights, count), 1)
    chances = _shares(weights * totals[classes] ** (SHARE_POWER - 1))
    batches = iter(rng.choice(len(classes), (steps + 1, BATCH), p=chances))

    def draw() -> tuple[Floats, Array]:
        rows = next(batches)
        batch = _dropped(inputs[rows], rng) if dropping else inputs[rows]
        return _disturbed(batch, rng), classes[rows]

    network = train_network(draw, count, steps, DECAY, progress)
    return network.rescaled(1, (1 - SHARE_POWER) * np.log(totals / totals.sum()))


def _held_out_factor(
    inputs: Floats, classes: Array, weights: Floats, folds: Array, progress: Progress
) -> float:
    """How much to temper the scores, judged on subjects that a network has not seen."""
    scores = np.full((len(classes), classes.max() + 1), np.nan, dtype=np.float32)
    for fold, part in progress.each(range(FOLDS)):
        rest = folds != fold
        if len(seen := np.unique(classes[rest])) > 1:
            network = _train(
                inputs[rest], classes[rest], weights[rest], scores.shape[1], STEPS // 2, part
            )
            tested = ~rest & np.isin(classes, seen)
            scores[tested] = network.scores(inputs[tested])
    rows = np.flatnonzero(np.isfinite(scores[:, 0]))[:: 1 + len(classes) // CALIBRATION_VOXELS]
    return best_factor(scores[rows], classes[rows], weights[rows]) if rows.size else 1


CONTEXT = Method(_slab_features, _fit, _score, QUICK_ITERATIONS, VOXELS_PER_ARTERY, adapts=True)

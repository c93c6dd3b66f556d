"""Why three parts are not scikit-learn's, and how little the stored pixel size changes volumes."""

import time
from unittest.mock import patch

import numpy as np
from sklearn.metrics import cohen_kappa_score, f1_score
from sklearn.mixture import GaussianMixture
from sklearn.neural_network import MLPClassifier

from benchmarks.accuracy import spell, test
from benchmarks.harness import Row, Timing
from benchmarks.scoring import brains, fit, necks
from napari_plaque import segment_exam
from napari_plaque.classify import context, network
from napari_plaque.classify.methods import METHODS
from napari_plaque.classify.mixture import Mixture
from napari_plaque.evaluate import scores
from napari_plaque.evaluate.counts import draw_subjects
from napari_plaque.phantom.neck import Scanner, simulate_neck
from napari_plaque.pipeline.exam import Exam


def run():
    training = necks(range(7000, 7008))
    tested = necks(range(7100, 7108), other_scanners=True)
    yield networks("8 + 8 simulated necks", training, tested)
    yield networks("the same, truth 1.3 mm out of place", list(map(misplaced, training)), tested)
    if tumors := brains():
        yield networks("4 + 2 brain tumors", tumors[:4], tumors[4:])
    yield mixtures(training[0].known.arteries[0])
    yield resampled_scores()
    yield from pixel_sizes(training)


def cpu(work):
    start = time.process_time()
    value = work()
    return Timing(time.process_time() - start, 0, value)


def misplaced(subject):
    """As truth from histology is."""
    moved = [
        known._replace(truth=np.roll(known.truth, (3, 3), (1, 2)) * known.wall.mask)
        for known in subject.known.arteries
    ]
    return subject._replace(known=subject.known._replace(arteries=moved))


def stock_network(draw, classes, steps, decay, progress):
    """The same batches and about the same schedule, through MLPClassifier."""
    stock = MLPClassifier(network.HIDDEN, alpha=0.5, batch_size=context.BATCH, random_state=0)
    for stage in range(10):
        inputs, answers = map(
            np.concatenate, zip(*(draw() for _ in range(steps // 10)), strict=True)
        )
        if stage:
            stock._optimizer.learning_rate_init = network.RATE * (1 - stage / 10)
        stock.set_params(learning_rate_init=network.RATE).partial_fit(
            inputs, answers, classes=range(classes)
        )
    (inner, outer), (inner_bias, bias) = stock.coefs_, stock.intercepts_
    return network.Network(inner, inner_bias, outer, np.zeros((len(inner), classes), "f"), bias)


def networks(size, training, tested):
    ours = cpu(lambda: fit(training, "context"))
    with patch.object(context, "train_network", stock_network):
        theirs = cpu(lambda: fit(training, "context"))
    own, peer = (spell(test(each.value, tested)[0]) for each in (ours, theirs))
    return Row("Train context", "Python", size, ours, own, "MLPClassifier", theirs, peer)


def mixtures(known):
    features, truth = known.wall.surroundings.sample(10**6)[::8], known.truth[known.wall.mask][::8]
    shares = (np.unique(truth)[:, None] == truth).astype(np.float32)
    mixture = Mixture(features)
    start = mixture.gaussians(shares).means
    stock = GaussianMixture(len(start), covariance_type="tied", means_init=start, tol=1e9)
    ours = cpu(lambda: [Mixture(features).gaussians(shares) for _ in range(20)])
    theirs = cpu(lambda: [stock.fit(features[:, mixture.columns]) for _ in range(20)])
    size = f"20 updates, {len(features)} voxels"
    return Row("Fit a mixture", "Python", size, ours, "", "GaussianMixture", theirs)


def resampled_scores():
    confusions = np.random.default_rng(0).integers(1, 999, (12, 5, 5))
    pooled, cells = (
        np.tensordot(draw_subjects(12), confusions, 1),
        np.indices((5, 5)).reshape(2, -1),
    )

    def stock(counts):
        weights = {"sample_weight": counts.ravel()}
        return f1_score(*cells, average=None, **weights), cohen_kappa_score(*cells, **weights)

    ours = cpu(lambda: (scores.rates(pooled), scores.kappa(pooled)))
    theirs = cpu(lambda: list(map(stock, pooled)))
    return Row("Dice and kappa", "Python", "1,000 resamples", ours, "", "sklearn.metrics", theirs)


def pixel_sizes(training):
    def scans(mm):
        options = {"slices": 8, "pixels": round(50 / mm), "sides": ["left"]}
        return [simulate_neck(n, scanner=Scanner(pixel_mm=mm), **options) for n in range(1, 7)]

    def volumes(model, neck):
        labels = segment_exam(Exam(neck.images, neck.vessel), model).tissue
        return np.bincount(labels.data.ravel(), minlength=6)[1:] * labels.grid.spacing.prod()

    stored = scans(0.3125), scans(0.625)
    for name in ("starter", *METHODS):
        model = name if name == "starter" else fit(training, name)
        fine, coarse = (sum(volumes(model, neck) for neck in each) for each in stored)
        ratios = " ".join(f"{ratio:.2f}" for ratio in coarse / fine)
        size = "6 simulated necks, 0.625 against 0.3125 mm pixels"
        yield Row(f"Segment with {name}", "Python", size, None, f"volume ratios {ratios}")

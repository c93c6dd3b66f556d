"""The classifiers on simulated subjects that they were not trained on. Times are of training."""

from dataclasses import replace

import numpy as np

from benchmarks.harness import Row, timed
from benchmarks.scoring import (
    Subject,
    fit,
    minor_dice,
    minor_tissues,
    necks,
    one_artery,
    specimen,
)
from napari_plaque.classify.novelty import judge
from napari_plaque.core.settings import Preprocess, Settings
from napari_plaque.evaluate.scores import score_tissues
from napari_plaque.pipeline.edits import NO_EDITS
from napari_plaque.pipeline.segmenter import Pipeline
from napari_plaque.store.models import load_model
from napari_plaque.study.simulation import neck_example

LIU_CONTRASTS = ("T1", "T2", "PD", "TOF", "CET1")
LIU_TISSUES = {1: "fibrous", 2: "necrotic core", 3: "calcification", 4: "loose matrix"}
FIRST_SEED = 7000


def run():
    yield from liu_table()
    yield from in_vivo()
    yield from ex_vivo()


def test(model, subjects):
    """Confusions by slice, and for each voxel the best probability and whether it is right."""
    confusions, beliefs = [], []
    for subject in subjects:
        found = subject.pipeline.segment(model)
        confusions.append(subject.confusions(found.prediction))
        for each in found.arteries:
            artery = each.prepared.artery
            truth = subject.truth[artery.window][artery.wall]
            right = np.take(found.labels, each.probabilities.argmax(axis=1)) == truth
            beliefs.append(np.stack([each.probabilities.max(axis=1), right])[:, truth > 0])
    return np.concatenate(confusions), np.hstack(beliefs)


def spell(confusions, beliefs=None):
    def listed(values):
        return " ".join(f"{value:.2f}" for value in values)

    scores, pooled = score_tissues(confusions), confusions.sum(axis=0)
    text = f"minor Dice {minor_dice(confusions):.3f}, accuracy {pooled.trace() / pooled.sum():.3f}"
    if beliefs is None:
        return text
    minor = minor_tissues(confusions)
    best, right = beliefs
    error = np.abs(np.bincount((best * 10).astype(int).clip(0, 9), best - right)).sum() / len(best)
    return (
        f"{text}, area R² {listed(scores[n].area_r2 for n in np.flatnonzero(pooled.sum(axis=1)))}, "
        f"minor area / truth {listed(pooled.sum(axis=0)[minor] / pooled.sum(axis=1)[minor])}, "
        f"calibration error {error:.3f}"
    )


def compare(methods, training, tests):
    for method in methods:
        timing = timed(lambda method=method: fit(training, method))
        for size, subjects in tests.items():
            yield Row(
                f"Train {method}", "Python", size, timing, spell(*test(timing.value, subjects))
            )


def liu_table():
    seeds = range(FIRST_SEED, FIRST_SEED + 26)
    scans = [one_artery(seed, contrasts=LIU_CONTRASTS, hemorrhage=False) for seed in seeds]
    settings = Settings(tissues=LIU_TISSUES)
    subjects = [Subject.of(neck_example(neck, str(n), settings)) for n, neck in enumerate(scans)]
    tests = {"Liu's tissues and contrasts, 14 + 12 simulated necks": subjects[14:]}
    yield from compare(("gaussian", "parzen", "mepps", "context"), subjects[:14], tests)
    for method in ("shift", "edges"):
        yield Row(
            f"Align by {method}", "Python", "12 simulated necks", None, aligned(scans[14:], method)
        )


def aligned(scans, method):
    errors = []
    for neck in scans:
        pipeline = Pipeline(neck_example(neck, "").exam)
        (prepared,) = pipeline.prepare(NO_EDITS, LIU_CONTRASTS, Preprocess(align=method))
        (true_shifts,) = neck.shifts_mm.values()
        for name in LIU_CONTRASTS[1:]:
            found = prepared.alignments[name]
            gap = found.shifts_mm - true_shifts[name][prepared.region[0]]
            errors += list(np.linalg.norm(gap / found.grid.spacing[1:], axis=1))
    return f"{np.mean(np.less_equal(errors, 1)):.1%} of {len(errors)} slices within a pixel"


def in_vivo():
    subjects = necks(range(FIRST_SEED + 100, FIRST_SEED + 138))
    elsewhere = necks(range(FIRST_SEED + 200, FIRST_SEED + 216), other_scanners=True)
    tests = {
        "14 + 24 simulated necks": subjects[14:],
        "the same 14, + 16 from other simulated scanners": elsewhere,
    }
    yield from compare(("mepps", "context"), subjects[:14], tests)
    found = spell(*test(load_model("starter"), elsewhere))
    yield Row("The starter model", "Python", "16 necks from other simulated scanners", None, found)
    yield swaps(load_model("starter"), subjects + elsewhere)


def swaps(model, subjects):
    def suspected(order):
        walls = (each.known.arteries[0].wall for each in subjects)
        walls = (replace(wall, images=wall.images[order]) for wall in walls)
        return [judge(model.parameters, wall).swapped for wall in walls]

    order = np.arange(len(model.card.contrasts))
    false = sum(map(bool, suspected(order)))
    pair = [model.card.contrasts.index(name) for name in ("T1", "T2")]
    order[pair] = pair[::-1]
    text = f"{suspected(order).count(tuple(pair))} found; {false} false alarms when not swapped"
    size = f"{len(subjects)} simulated necks"
    return Row("The starter on swapped T1 and T2", "Python", size, None, text)


def ex_vivo():
    seeds = range(FIRST_SEED, FIRST_SEED + 12)
    subjects = [Subject.of(specimen(seed, slices=32)) for seed in seeds]
    tests = {"6 + 6 simulated specimens of 32 slices": subjects[6:]}
    yield from compare(("lda", "context"), subjects[:6], tests)

"""The cross-validated tables of both papers, on simulated studies.

python -m benchmarks.evaluation DIR writes both studies there, for the commands of docs/papers.md.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis

from benchmarks.ex_vivo import write_specimens
from benchmarks.harness import Row, Timing, command, timed
from napari_plaque.classify.engelen import LDA
from napari_plaque.evaluate.feature_sets import Sample, cross_validate, feature_sets
from napari_plaque.evaluate.scores import classes_of
from napari_plaque.phantom.neck import simulate_neck
from napari_plaque.study.scoring.cohort import load_cohort
from napari_plaque.study.simulation import write_neck

SEED = 8000
PEER_FOLDS = 3
LIU_CONTRASTS = ("T1", "T2", "PD", "TOF", "CET1")


def write_necks(study):
    """As in Liu: five contrasts, one artery for each subject, and no hemorrhage."""
    for number in range(26):
        side = ("left", "right")[number % 2]
        neck = simulate_neck(
            SEED + number, pixels=192, contrasts=LIU_CONTRASTS, sides=[side], hemorrhage=False
        )
        write_neck(neck, study / f"s{number:02}")
    return study


def write_twelve_specimens(study):
    return write_specimens(study, range(SEED, SEED + 12), slices=72, pixels=80)


def scikit_learn_loop(samples, folds, sets):
    """With the covariance solvers, which are its fastest for many rows."""
    classifiers = {
        "lda": LinearDiscriminantAnalysis(solver="lsqr"),
        "qda": QuadraticDiscriminantAnalysis(solver="eigen", tol=1e-12),
    }
    found = {}
    for fold in folds:
        features = np.concatenate([samples[index].features for index in fold.training], dtype=float)
        classes = np.concatenate([samples[index].taught for index in fold.training])
        held = samples[fold.test[0]]
        for name, columns in sets.items():
            chosen = features[:, columns]
            for method, classifier in classifiers.items():
                score = classifier.fit(chosen, classes).score(held.features[:, columns], held.true)
                found.setdefault((name, method), []).append(score)
    return found


def feature_set_rows(study, out):
    cohort = load_cohort(study)
    samples, sets = [], feature_sets(cohort.contrasts)
    for case in cohort.cases:
        features = np.concatenate([LDA.features(known.wall) for known in case.arteries])
        truth = np.concatenate([known.truth[known.wall.mask] for known in case.arteries])
        classes = classes_of(truth, case.settings.tissues)
        samples.append(Sample(case.subject, features, classes, classes))
    ours = timed(lambda: cross_validate(samples, cohort.folds, sets))
    some = timed(lambda: scikit_learn_loop(samples, cohort.folds[:PEER_FOLDS], sets))
    gap = max(np.abs(ours.value[key][:PEER_FOLDS] - some.value[key]).max() for key in ours.value)
    size = f"12 specimens, {sum(len(each.true) for each in samples):,} voxels"
    yield Row(
        "Feature-set table",
        "Python",
        size,
        ours,
        f"{ours.value['all features', 'lda'].mean():.1%} with all features (simulated)",
        f"scikit-learn loop, {PEER_FOLDS} of 12 folds scaled up",
        Timing(some.seconds * len(cohort.folds) / PEER_FOLDS, some.peak_mb),
        f"every accuracy within {gap:.2%} of ours",
    )
    line = "evaluate", study, "--method", "lda", "--feature-sets", "--out", out
    job = "All of van Engelen's tables and figures, with and without erosion"
    yield Row(job, "command", size, timed(lambda: command(*line)))


def run():
    with TemporaryDirectory() as name:
        folder = Path(name)
        yield from feature_set_rows(write_twelve_specimens(folder / "specimens"), folder / "a")
        necks = write_necks(folder / "necks")
        line = "evaluate", necks, "--method", "mepps", "--subsets", "--out", folder / "b"
        job = "All of Liu's tables and figures, with 31 contrast subsets"
        yield Row(job, "command", "26 subjects, each left out", timed(lambda: command(*line)))


if __name__ == "__main__":
    write_twelve_specimens(Path(sys.argv[1]) / "specimens")
    write_necks(Path(sys.argv[1]) / "necks")

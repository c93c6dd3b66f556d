"""van Engelen's Table 1: both discriminants on each set of features, voxel by voxel."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from napari_plaque.classify import engelen
from napari_plaque.classify.discriminant import add_sums, sum_classes
from napari_plaque.classify.engelen_features import GROUPS, group_columns
from napari_plaque.core.arrays import Array, Floats
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.evaluate.counts import Table, mean_and_sd, paired_p
from napari_plaque.evaluate.folds import Fold

CLASSIFIERS = ("lda", "qda")
ALL_FEATURES = "all features"
_COMBINATIONS = {
    "gradient magnitude": ["gradient"],
    "Laplacian": ["laplacian"],
    "distances": ["distances"],
    "original images": ["original"],
    "original + smoothed": ["original", "smoothed"],
    "original + smoothed + distances": ["original", "smoothed", "distances"],
    ALL_FEATURES: list(GROUPS),
}


class Sample(NamedTuple):
    """One case's voxels, with the class to learn and the class to score by; −1 for none."""

    subject: str
    features: Floats
    taught: Array
    true: Array


def feature_sets(contrasts: Sequence[str]) -> dict[str, Array]:
    """The columns of each set: each image alone, then seven combinations."""
    alone = {f"{name} alone": np.array([index]) for index, name in enumerate(contrasts)}
    return alone | {name: group_columns(contrasts, part) for name, part in _COMBINATIONS.items()}


def cross_validate(
    samples: Sequence[Sample],
    folds: Sequence[Fold],
    sets: Mapping[str, Array],
    progress: Progress = SILENT,
) -> dict[tuple[str, str], Floats]:
    """Each tested subject's accuracy, by (feature set, classifier). Subjects are sorted."""
    count = 1 + max(int(sample.taught.max(initial=0)) for sample in samples)
    sums = [
        sum_classes(sample.features, sample.taught, count, part)
        for sample, part in progress.part(0, 0.2).each(samples)
    ]
    tested = {index for fold in folds for index in fold.test if (samples[index].true >= 0).any()}
    subjects = sorted({samples[index].subject for index in tested})
    hits = {key: np.zeros(len(subjects)) for key in product(sets, CLASSIFIERS)}
    totals = np.zeros(len(subjects))
    for fold, part in progress.part(0.2, 1).each(folds):
        learned = add_sums(sums[index] for index in fold.training)
        classes = np.flatnonzero(learned.samples)
        for index, step in part.each(tested.intersection(fold.test)):
            sample = samples[index]
            place = subjects.index(sample.subject)
            totals[place] += np.count_nonzero(sample.true >= 0)
            for (name, classifier), _ in step.each(hits):
                fit = engelen.fit_sums(learned, sets[name], linear=classifier == "lda")
                best = engelen.score(fit, sample.features).argmax(axis=1)
                hits[name, classifier][place] += np.count_nonzero(classes[best] == sample.true)
    return {key: right / totals for key, right in hits.items()}


def feature_set_rows(found: Mapping[tuple[str, str], Floats], sets: Mapping[str, Array]) -> Table:
    rows = []
    for (name, classifier), accuracies in found.items():
        mean, sd = mean_and_sd(accuracies)
        rows.append(
            {
                "feature_set": name,
                "features": len(sets[name]),
                "method": classifier,
                "accuracy": mean,
                "accuracy_sd": sd,
                "p_lda_against_qda": paired_p(*(found[name, each] for each in CLASSIFIERS)),
                "p_against_all_features": paired_p(accuracies, found[ALL_FEATURES, classifier]),
                "subjects": len(accuracies),
            }
        )
    return rows

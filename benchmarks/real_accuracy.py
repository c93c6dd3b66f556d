"""The classifiers on real MRI: six brain tumors, found through PLAQUE_TEST_DATA."""

from itertools import combinations

import numpy as np

from benchmarks.accuracy import compare, spell, test
from benchmarks.harness import Row
from benchmarks.scoring import brains, minor_dice
from napari_plaque.study.training import EVERY_VOXEL, fit_model, training_samples


def run():
    if not (subjects := brains()):
        return
    methods, size = ("mepps", "context"), "brain tumors, p1-p4 + p5-p6"
    yield from compare(methods, subjects[:4], {size: subjects[4:]})
    commonest = np.bincount(np.concatenate([each.truth[each.truth > 0] for each in subjects[:4]]))
    guesses = [
        each.confusions(np.full_like(each.truth, commonest.argmax())) for each in subjects[4:]
    ]
    yield Row(
        "Guess the most frequent tissue", "Python", size, None, spell(np.concatenate(guesses))
    )
    outer = {method: held_out(subjects, method, 1) for method in methods}
    for method, found in outer.items():
        pooled = np.concatenate([confusions for confusions, _ in found.values()])
        beliefs = np.hstack([beliefs for _, beliefs in found.values()])
        yield Row(method, "Python", "6 brain tumors, each left out", None, spell(pooled, beliefs))
    yield nested(subjects, outer)


def models_without(subjects, method, count):
    """Each choice of `count` subjects, with the model of the others."""
    lessons = [training_samples(each.known, method, EVERY_VOXEL) for each in subjects]
    contrasts = list(subjects[0].pipeline.exam.images)
    for left_out in combinations(range(len(subjects)), count):
        kept = [each for n, own in enumerate(lessons) if n not in left_out for each in own]
        yield left_out, fit_model(kept, contrasts, method, EVERY_VOXEL)


def held_out(subjects, method, count):
    """Results by (subjects left out, subject tested)."""
    found = {}
    for left_out, model in models_without(subjects, method, count):
        found |= {(left_out, n): test(model, [subjects[n]]) for n in left_out}
    return found


def nested(subjects, outer):
    """Each subject gets the method that does best among the other five alone."""
    inner = {method: held_out(subjects, method, 2) for method in outer}

    def without(method, n):
        results = inner[method].items()
        others = [found[0] for (pair, tested), found in results if n in pair and tested != n]
        return minor_dice(np.concatenate(others))

    chosen = [max(outer, key=lambda method: without(method, n)) for n in range(len(subjects))]
    pooled = np.concatenate([outer[method][(n,), n][0] for n, method in enumerate(chosen)])
    text = f"{spell(pooled)}; context chosen {chosen.count('context')} times"
    return Row("The method chosen in inner folds", "Python", "6 brain tumors, nested", None, text)

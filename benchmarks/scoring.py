"""Subjects, training and scores that the classifier benchmarks share."""

import os
from pathlib import Path
from typing import NamedTuple

import numpy as np

from napari_plaque.core.settings import Settings
from napari_plaque.evaluate.scores import score_tissues, slice_confusions
from napari_plaque.phantom.neck import Scanner, simulate_neck
from napari_plaque.phantom.specimen import simulate_specimen
from napari_plaque.pipeline.exam import Exam
from napari_plaque.pipeline.segmenter import Pipeline
from napari_plaque.study.case import find_cases
from napari_plaque.study.examples import Example, KnownCase, prepare_example
from napari_plaque.study.simulation import neck_example
from napari_plaque.study.training import EVERY_VOXEL, fit_model, training_samples


class Subject(NamedTuple):
    """`truth` lies on the upright grid."""

    pipeline: Pipeline
    truth: np.ndarray
    known: KnownCase

    @classmethod
    def of(cls, example):
        exam = example.exam
        known = prepare_example(example, list(exam.images), exam.settings.steps)
        return cls(Pipeline(exam), exam.on_grid(example.truth, "The truth"), known)

    def confusions(self, prediction, slices=slice(None)):
        tissues = self.pipeline.exam.settings.tissues
        return slice_confusions(self.truth[slices], prediction[slices], tissues)


def one_artery(seed, **options):
    """As in Liu's study, each subject gives one artery."""
    return simulate_neck(seed, pixels=160, sides=[("left", "right")[seed % 2]], **options)


def necks(seeds, other_scanners=False):
    scans = (
        one_artery(n, scanner=Scanner.random(n) if other_scanners else Scanner()) for n in seeds
    )
    return [Subject.of(neck_example(neck, str(n))) for n, neck in zip(seeds, scans, strict=True)]


def specimen(seed, **size):
    scan = simulate_specimen(seed, histology=False, **size)
    exam = Exam(scan.images, scan.vessel, Settings(protocol="ex-vivo", simulated=True))
    return Example(str(seed), exam, scan.truth)


def real_data(name):
    """The folder of that name under PLAQUE_TEST_DATA, if there is one."""
    folder = os.environ.get("PLAQUE_TEST_DATA")
    return Path(folder, name) if folder and Path(folder, name).is_dir() else None


def brains():
    cases = find_cases(folder) if (folder := real_data("brain-tumor")) else []
    return [Subject.of(Example(case.name, case.load(), case.read_truth())) for case in cases]


def fit(subjects, method):
    lessons = [
        each for one in subjects for each in training_samples(one.known, method, EVERY_VOXEL)
    ]
    return fit_model(lessons, list(subjects[0].pipeline.exam.images), method, EVERY_VOXEL)


def minor_tissues(confusions):
    """Those that are present, but for the commonest."""
    totals = confusions.sum(axis=(0, 2))
    return [index for index in np.flatnonzero(totals) if index != totals.argmax()]


def minor_dice(confusions):
    scores = score_tissues(confusions)
    return np.mean([scores[index].dice for index in minor_tissues(confusions)])

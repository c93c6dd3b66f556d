"""Simulated necks from files to files, beside a stock script that learned from the same cases."""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks import stock_in_vivo
from benchmarks.harness import Row, command, timed
from benchmarks.scoring import minor_dice, one_artery
from benchmarks.stock_in_vivo import CONTRASTS
from napari_plaque import Exam, read_volume, segment_exam, train
from napari_plaque.core.tissues import DEFAULT_TISSUES
from napari_plaque.evaluate.scores import slice_confusions
from napari_plaque.phantom.neck import Scanner, simulate_neck
from napari_plaque.study.simulation import write_neck

TRAINING = range(81_000, 81_004)
TEST = range(82_000, 82_006)
ISOTROPIC = Scanner(pixel_mm=0.6, slice_mm=0.6, resolution_mm=0.7)
PEER = "SimpleITK, scikit-learn, total variation"


def accuracy(pairs):
    table = np.concatenate([slice_confusions(a.data, b.data, DEFAULT_TISSUES) for a, b in pairs])
    right = table.sum(axis=0).trace() / table.sum()
    return f"{right:.1%} of the wall, plaque Dice {minor_dice(table):.2f}"


def stored_accuracy(cases, name):
    return accuracy(
        (read_volume(case / "truth.nii.gz"), read_volume(case / name)) for case in cases
    )


def beside_stock(job, size, path, cases, folder):
    ours = timed(lambda: command("segment", path, "--model", folder / "m.plaque", "--force"))
    script = [sys.executable, "-m", "benchmarks.stock_in_vivo", folder / "forest", *cases]
    theirs = timed(lambda: subprocess.run(script, check=True))
    mine, stock = (stored_accuracy(cases, n) for n in ("results/tissue.nii.gz", "stock.nii.gz"))
    return Row(job, "command", size, ours, mine, PEER, theirs, stock)


def in_memory(size, neck, model):
    def work():
        found = segment_exam(Exam(neck.images, neck.vessel), model)
        return found.tissue, found.contours

    timing = timed(work, 3)
    score = accuracy([(neck.truth, timing.value[0])])
    return Row("In vivo artery, arrays to contours", "Python", size, timing, score)


def run():
    yield Row("--help", "command", "", timed(lambda: command("--help"), 5))
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for seed in TRAINING:
            write_neck(one_artery(seed, contrasts=CONTRASTS), folder / "training" / str(seed))
        (model := train(folder / "training")).save(folder / "m.plaque")
        stock_in_vivo.train(sorted((folder / "training").iterdir()), folder / "forest")
        cases = [folder / "study" / str(seed) for seed in TEST]
        for seed, case in zip(TEST, cases, strict=True):
            neck = simulate_neck(seed, contrasts=CONTRASTS, sides=[("left", "right")[seed % 2]])
            write_neck(neck, case)
        size = "simulated, 5 contrasts of 512² × 10, one artery"
        whole = f"{len(cases)} cases, {size}"
        yield beside_stock("In vivo study, files to files", whole, folder / "study", cases, folder)
        yield beside_stock("In vivo case, files to files", size, cases[0], cases[:1], folder)
    yield in_memory(size, neck, model)
    scan = one_artery(83_000, slices=100, contrasts=CONTRASTS, scanner=ISOTROPIC)
    yield in_memory("simulated, 5 contrasts of 160² × 100 at 0.6 mm", scan, model)

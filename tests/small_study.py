"""Tiny simulated cases and a model for them, made once per process."""

import sys
from functools import cache
from unittest.mock import patch

from napari_plaque.cli import main
from napari_plaque.io.volumes import read_labels
from napari_plaque.phantom.neck import simulate_neck
from napari_plaque.study.simulation import neck_example, write_neck
from napari_plaque.study.training import train_on

CONTRASTS = ("T1", "T2", "TOF")


@cache
def small_neck(seed):
    return simulate_neck(seed, slices=4, pixels=96, contrasts=CONTRASTS, sides=["left"])


@cache
def small_model(method="gaussian"):
    return train_on([neck_example(small_neck(n), str(n)) for n in (1, 2)], CONTRASTS, method)


def write_study(folder, count):
    """Cases s1, s2, ... whose study names its model."""
    for number in range(1, count + 1):
        write_neck(small_neck(1 + number % 3), folder / f"s{number}")
    small_model().save(folder / "small.plaque")
    (folder / "study.toml").write_text('model = "small.plaque"\n')
    return folder


def stored_labels(results):
    return read_labels(results / "tissue.nii.gz").volume


def run_command(*arguments):
    """The exit status of `napari-plaque`, run in this process."""
    with patch.object(sys, "argv", ["napari-plaque", *map(str, arguments)]):
        try:
            main()
        except SystemExit as end:
            return end.code

"""Rebuild sample_data/: one simulated case, and the starter model from other simulated subjects.

With `--starter`, only the model is rebuilt.
"""

import shutil
import sys
from pathlib import Path

from napari_plaque.phantom.neck import Scanner, simulate_neck
from napari_plaque.phantom.signals import CONTRASTS
from napari_plaque.store.settings_file import STARTER, update_settings
from napari_plaque.study.samples import SAMPLE_NAME
from napari_plaque.study.simulation import neck_example, write_neck
from napari_plaque.study.training import train_on

FOLDER = Path(__file__).parents[1] / "sample_data"
SAMPLE_SEED = 3
# Out of reach of `napari-plaque phantom` with any everyday seed, so that its studies test fairly.
TRAINING_SEEDS = range(900_000_000, 900_000_080)


def training_examples():
    for seed in TRAINING_SEEDS:
        scanner = Scanner.random(seed) if seed % 4 else Scanner()
        side = ("left", "right")[seed // 4 % 2]
        yield neck_example(
            simulate_neck(seed, pixels=160, sides=[side], scanner=scanner), str(seed)
        )


def write_sample():
    case = FOLDER / SAMPLE_NAME
    shutil.rmtree(case, ignore_errors=True)
    write_neck(simulate_neck(SAMPLE_SEED, pixels=288), case)
    update_settings(case / "case.toml", {"model": STARTER})


def main():
    if "--starter" not in sys.argv:
        write_sample()
    train_on(training_examples(), CONTRASTS, "context").save(FOLDER / "starter.plaque")


if __name__ == "__main__":
    main()

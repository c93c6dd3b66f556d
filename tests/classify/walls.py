"""Ring-shaped walls with deposits of known place and signal."""

import numpy as np

from napari_plaque.classify.wall import Wall
from napari_plaque.core.grid import Grid
from napari_plaque.core.settings import Preprocess, Settings
from napari_plaque.core.volume import Volume
from napari_plaque.pipeline.exam import Exam
from napari_plaque.study.examples import Example
from napari_plaque.study.training import train_on

CONTRASTS = ("T1", "T2", "TOF")
SPACING = (2.0, 0.3, 0.3)
SIGNALS = {1: (1.0, 1.0, 1.0), 2: (1.1, 0.6, 1.0), 3: (0.4, 0.4, 0.4), 5: (1.7, 1.1, 1.6)}
AS_IS = Settings(preprocess=Preprocess(align="none", bias="none", normalize="none"))


def ring(seed, deposits=(2, 3), slices=6, noise=0.15):
    """Images (contrast first), vessel labels and truth. Each deposit is a sector of the wall."""
    rng = np.random.default_rng(seed)
    rows, columns = np.mgrid[-20:20, -20:20] + 0.5
    radius, angle = np.hypot(rows, columns), np.arctan2(rows, columns) + rng.uniform(0, 7)
    vessel = np.where(radius < 7, 1, 2 * (radius < 17)).astype(np.uint8)
    truth = (vessel == 2).astype(np.uint8)
    for place, label in enumerate(deposits):
        truth[((angle - 2 * place) % (2 * np.pi) < 1.2) & (radius > 8.5) & (radius < 15.5)] = label
    table = np.full((6, 3), 0.2)
    table[list(SIGNALS)] = list(SIGNALS.values()) * rng.normal(1, 0.04, (len(SIGNALS), 3))
    vessel, truth = (np.repeat(each[None], slices, axis=0) for each in (vessel, truth))
    images = np.moveaxis(table[truth], -1, 0) + rng.normal(0, noise, (3, *truth.shape))
    return images.astype(np.float32), vessel, truth


def wall_of(images, vessel):
    return Wall(images, vessel, np.array(SPACING))


def example_of(images, vessel, truth, subject="", settings=AS_IS):
    grid = Grid.axial(vessel.shape, SPACING, (0, 0, 0))
    volumes = {name: Volume(image, grid) for name, image in zip(CONTRASTS, images, strict=False)}
    return Example(subject, Exam(volumes, Volume(vessel, grid), settings), Volume(truth, grid))


def trained(method):
    return train_on([example_of(*ring(seed), str(seed)) for seed in range(6)], CONTRASTS, method)


def dice(found, truth, label):
    return (
        2 * np.sum((found == label) & (truth == label)) / np.sum([found == label, truth == label])
    )

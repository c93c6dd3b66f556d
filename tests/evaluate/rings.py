"""A study of noisy rings that is quick to make, with a known tissue in each sector."""

import numpy as np

from napari_plaque.core.grid import Grid
from napari_plaque.core.volume import Volume
from napari_plaque.io.volumes import write_volume

GRID = Grid.axial((4, 36, 40), (2.0, 0.5, 0.4))
SIGNALS = {"T1": (1, 1, 1.4, 0.4, 0.9), "T2": (1, 1.2, 0.8, 0.4, 1.7), "CET1": (1, 1, 1, 1, 1)}
SETTINGS = '[preprocess]\nalign = "none"\nbias = "none"\n'


def ring(seed):
    """Volumes by file name. CET1 holds nothing but noise."""
    rng = np.random.default_rng(seed)
    _, y, x = np.indices(GRID.shape) * GRID.spacing[:, None, None, None]
    radius, angle = np.hypot(y - 9, x - 8), np.arctan2(y - 9, x - 8)
    vessel = np.select([radius < 2.5, radius < 6.5], [1, 2]).astype(np.uint8)
    truth = (vessel == 2).astype(np.uint8)
    for label, middle in ((2, -2), (3, 0), (4, 2)):
        half = rng.uniform(0.2, 0.8, (len(truth), 1, 1))
        truth[(np.abs(angle - middle) < half) & (np.abs(radius - 4.5) < 1.2)] = label
    arrays = {
        name: (100 * (np.take(levels, truth) + rng.normal(0, 0.2, GRID.shape))).astype(np.float32)
        for name, levels in SIGNALS.items()
    }
    arrays |= {"vessel": vessel, "truth": truth}
    return {name: Volume(array, GRID) for name, array in arrays.items()}


def write_rings(folder, seeds, settings=SETTINGS):
    for number, seed in enumerate(seeds):
        for name, volume in ring(seed).items():
            write_volume(volume, folder / f"s{number}" / f"{name}.nii.gz")
    (folder / "study.toml").write_text(settings)
    return folder

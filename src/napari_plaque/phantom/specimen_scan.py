"""The MRI of a specimen in a tube of fluid: a fine 3D scan, and three with thick slices."""

import numpy as np

from napari_plaque.core.arrays import Floats, LabelArray
from napari_plaque.core.grid import Grid
from napari_plaque.core.progress import Progress
from napari_plaque.core.volume import Volume
from napari_plaque.phantom.acquisition import acquire, slice_weights
from napari_plaque.phantom.artery import BLOOD
from napari_plaque.phantom.canvas import axes
from napari_plaque.phantom.excised import Excised
from napari_plaque.phantom.randomness import Texture, stream
from napari_plaque.phantom.scanner import Scanner

CONTRASTS = ("GRE", "T1", "T2", "PD")
THICK_SLICE_MM = 0.6
TUBE_RADIUS_MM = 7.8

# Relative to the fluid. Plausible values, not measured ones.
SIGNALS = {
    "fibrous": (1.9, 1.5, 0.42, 0.68),
    "necrotic core": (1.76, 1.4, 0.39, 0.64),
    "calcification": (0.55, 0.5, 0.14, 0.24),
    "loose matrix": (1.75, 1.4, 0.5, 0.74),
    "hemorrhage": (1.87, 1.48, 0.39, 0.64),
}
SUBJECT_SPREAD = 0.13
TEXTURE = 1.4
BIAS = 0.15
_FINE = Scanner(pixel_mm=0.1, resolution_mm=0.115, noise=0.11, gain=600)
_THICK = Scanner(pixel_mm=0.1, resolution_mm=0.115, noise=0.04, gain=900)


def scan_specimen(
    specimen: Excised, grid: Grid, progress: Progress
) -> tuple[dict[str, Volume], LabelArray]:
    """The images, and the labels at the middle of each voxel of `grid`."""
    rng = stream(specimen.seed, "specimen signals")
    table = {
        name: np.array(levels) * np.exp(SUBJECT_SPREAD * rng.normal(size=len(CONTRASTS)))
        for name, levels in SIGNALS.items()
    }
    signals = specimen.appearance(table, "MRI", TEXTURE)
    bias = Texture.random(rng, (9.0, 9.0, 9.0), len(CONTRASTS))
    bubbles = _bubbles(specimen)
    z, y, x = axes(grid)
    thick = _thick_grid(grid)
    weights = slice_weights(axes(thick)[0], z, float(thick.spacing[0]))
    tube = np.clip((TUBE_RADIUS_MM - np.hypot(y[:, None], x)) / grid.spacing[1] + 0.5, 0, 1)
    labels, fine = np.empty(grid.shape, np.uint8), np.empty(grid.shape, np.int16)
    sums = np.zeros((len(CONTRASTS) - 1, *thick.shape), np.float32)
    noise = stream(specimen.seed, "specimen noise")
    for index, _ in progress.part(0, 0.9, "Scanning").each(range(len(z))):
        here = z[index : index + 1]
        labels[index], values = specimen.draw(signals, np.ones(len(CONTRASTS)), here, y[:, None], x)
        values *= tube * np.exp(BIAS * bias.on_grid(here, y, x)[:, 0])
        _darken(values, bubbles, float(z[index]), y, x)
        fine[index] = acquire(values[0], _FINE, noise)
        for near in np.flatnonzero(weights[:, index]):
            sums[:, near] += weights[near, index] * values[1:]
    images = {CONTRASTS[0]: Volume(fine, grid)}
    for number, _ in progress.part(0.9, 1).each(range(len(sums))):
        planes = [acquire(plane, _THICK, noise) for plane in sums[number]]
        images[CONTRASTS[number + 1]] = Volume(np.stack(planes), thick)
    return images, labels


def _thick_grid(grid: Grid) -> Grid:
    step, pixel, _ = grid.spacing.tolist()
    thickness = max(THICK_SLICE_MM, step)
    count = int(np.ceil(grid.shape[0] * step / thickness - 1e-6))
    origin = *grid.affine[:2, 3], -(count - 1) / 2 * thickness
    shape = (count, grid.shape[1], grid.shape[2])
    return Grid.axial(shape, (thickness, pixel, pixel), origin, anatomical=False)


def _bubbles(specimen: Excised) -> Floats:
    """Rows of z, y, x and radius. Air clings to the wall, and some is trapped within it."""
    rng = stream(specimen.seed, "bubbles")
    places = rng.uniform(-6.5, 6.5, (3, 2000))
    here, beside = (specimen.labels(*(places + step)) for step in (0, 0.3))
    is_wall, near_wall = ((each > 0) & (each != BLOOD) for each in (here, beside))
    clinging = places[:, near_wall & ~is_wall][:, : rng.integers(3, 9)]
    chosen = np.hstack([clinging, places[:, is_wall][:, : rng.integers(0, 4)]])
    return np.column_stack([chosen.T, rng.uniform(0.2, 0.6, chosen.shape[1])])


def _darken(values: Floats, bubbles: Floats, z: float, y: Floats, x: Floats) -> None:
    for height, row, column, radius in bubbles[np.abs(bubbles[:, 0] - z) < 2 * bubbles[:, 3]]:
        away = np.sqrt((z - height) ** 2 + (y[:, None] - row) ** 2 + (x - column) ** 2) / radius
        # A gradient echo also loses the signal around a bubble.
        values[0] *= np.clip((away - 1.1) / 0.5, 0, 1)
        values[1:] *= np.clip((away - 0.9) / 0.2, 0, 1)

"""Scenes with known outlines, shared by the tracing tests and benchmark."""

import numpy as np
from scipy import ndimage

from napari_plaque.core.grid import Grid
from napari_plaque.core.volume import Volume
from napari_plaque.pipeline.edits import NO_EDITS
from napari_plaque.pipeline.tracing import trace_at, with_tracing

# Signal in T1, T2 and TOF.
_SIGNALS = {
    "muscle": (1.0, 0.7, 1.0),
    "vein": (0.3, 0.45, 0.7),
    "wall": (1.15, 1.2, 0.9),
    "core": (1.35, 0.6, 1.1),
    "calcium": (0.2, 0.15, 0.25),
    "blood": (0.1, 0.1, 3.0),
    "slow blood": (0.5, 0.7, 1.8),
}


def dice(first, second):
    return 2 * np.sum(first & second) / max(first.sum() + second.sum(), 1)


def lumen_and_wall_dice(found, truth):
    return [dice(found == label, truth == label) for label in (1, 2)]


def clicked(exam, click, edits=NO_EDITS):
    return with_tracing(exam, edits, trace_at(exam, edits, click))


def any_click(vessel, seed):
    """A voxel of any lumen on any slice, at least 0.8 mm from the wall if there is room."""
    rng = np.random.default_rng(seed)
    index = rng.choice(np.flatnonzero((vessel.data == 1).any(axis=(1, 2))))
    depth = ndimage.distance_transform_edt(vessel.data[index] == 1, vessel.grid.spacing[1:])
    return (index, *rng.choice(np.argwhere(depth >= min(0.8, depth.max()))))


def forked_artery(seed, spacing=(2.0, 0.4, 0.4), length_mm=32, narrowest_mm=None, motion_mm=1):
    """Images and the true mask of a bifurcation that shares no code with the phantom.

    It is oval and winding. Calcium touches the lumen, and the vein and muscle touch the wall.
    """
    rng = np.random.default_rng(seed)
    shape = tuple(
        round(size / step) for size, step in zip((length_mm, 56, 56), spacing, strict=True)
    )
    grid = Grid.axial(shape, spacing)
    z, y, x = (
        (axis - (size - 1) / 2) * step
        for axis, size, step in zip(np.indices(shape, sparse=True), shape, spacing, strict=True)
    )
    heading, plaque_side, long_axis = np.exp(2j * np.pi * rng.random(3))
    place = x + 1j * y - long_axis * 1j * rng.uniform(0, 4) * np.sin(z / 14)
    apart = heading * rng.uniform(4.5, 7) * np.tanh((z / 10 + 0.4).clip(min=0))
    load = rng.uniform(1, 4.5) * np.exp(-((z / 8) ** 2))
    thin, stretch = rng.uniform(0.8, 1.4), rng.uniform(1, 1.18)

    def outside(center, radius, stretch=stretch, axis=long_axis):
        offset = (place - center) / axis
        return np.hypot(offset.real / stretch, offset.imag * stretch) - radius

    radius = rng.uniform(3, 3.9) - 0.5 * np.tanh(z / 6)
    inner, narrowed = -0.8 * apart - 0.35 * load * plaque_side, radius - 0.35 * load
    if narrowest_mm:
        narrowed = narrowed + (narrowest_mm - narrowed) * np.exp(-(((z - 5) / 4) ** 2))
    to_lumen = np.minimum(outside(inner, narrowed), outside(apart, 2.0, 1))
    to_outer = (
        np.minimum(
            outside(-0.8 * apart + 0.15 * load * plaque_side, radius + 0.15 * load), to_lumen
        )
        - thin
    )
    vein = outside(-0.8 * apart + 1j * heading * (radius + 6), 4.6, 1.3, heading)
    fat = rng.choice([0.45, 0.6, 1.9]) * np.array([1, 0.9, 0.8])
    smooth = ndimage.gaussian_filter(
        rng.normal(size=(2, *shape)), (0, *np.divide((4, 2, 2), spacing))
    )
    patches, grain = smooth / smooth.std()
    wall = (to_outer < 0) & (to_lumen >= 0)
    layers = [
        (fat, (patches > 0.7) | (to_outer < 1.6 + patches)),
        (_SIGNALS["wall"], (vein < 0.4) | wall),
        (_SIGNALS["vein"], (vein < 0) & ~wall),
        (_SIGNALS["core"], wall & (to_lumen > 0.7) & (to_outer < -0.7)),
        (
            _SIGNALS["calcium"],
            wall & (np.hypot(outside(inner + plaque_side * (narrowed + 1), 0), z / 3) < 1.2),
        ),
        (_SIGNALS["blood"], to_lumen < 0),
        (
            _SIGNALS["slow blood"],
            (to_lumen < 0) & (np.hypot(outside(inner - heading * narrowed, 0), (z + 4) / 3) < 2),
        ),
    ]
    noise, images = rng.uniform(0.04, 0.12), {}
    for number, name in enumerate(("T1", "T2", "TOF")):
        values = np.full(shape, _SIGNALS["muscle"][number])
        for signals, where in layers:
            values[where] = signals[number]
        values = ndimage.gaussian_filter(values * np.exp(0.07 * grain), np.divide(0.3, spacing))
        values = ndimage.shift(
            values,
            (0, *rng.uniform(-motion_mm, motion_mm, 2) * bool(number) / spacing[1:]),
            order=1,
            mode="nearest",
        )
        real, imaginary = rng.normal(0, noise, (2, *shape))
        images[name] = Volume(900 * np.hypot(values * np.exp(x / 40) + real, imaginary), grid)
    return images, Volume(np.select([to_lumen < 0, wall], [1, 2]).astype(np.uint8), grid)


def specimen_in_tube(fluid=1.8, *, shape=(40, 80, 80), voxel_mm=0.2, cut=False, noise=0.05):
    """A forked specimen lying against its tube, with calcium, a watery pocket and bubbles.

    Tissue has signal 1. Returns the image, the true labels and a voxel in the lumen.
    """
    z, y, x = (
        (axis - size / 2) * voxel_mm
        for axis, size in zip(np.indices(shape, sparse=True), shape, strict=True)
    )
    height = z / (shape[0] * voxel_mm / 2)
    fork = 3.6 * height.clip(min=0) / 0.8

    def ball(center, radius):
        return np.hypot(np.hypot(z - center[0], y - center[1]), x - center[2]) < radius

    present = np.abs(height) < 0.8
    outer = (np.hypot(y - 3, x / 1.1) < 4) | (np.hypot(y - 1.5 + 1.3 * fork, x) < 2)
    lumen = (np.hypot((y - 1.8) / 0.8, x) < 1.8) | (np.hypot(y - 1.5 + 1.3 * fork, x) < 1.1)
    truth = np.select([lumen & present, outer & present], [1, 2]).astype(np.uint8)
    if cut:
        truth[(truth == 2) & (np.abs(y - 1.8) < 0.3) & (x > 0)] = 0
    values = np.where(truth == 2, 1 + 0.1 * np.sin(2 * x + z) * np.cos(1.5 * y), fluid)
    values[ball((0, 5, -1), 0.9)] = 0.05
    values[ball((1, 4.8, 1.8), 0.7)] = fluid
    bubbles = ball((-1, 0, -4), 0.9) | ball((2, -4, 4), 0.7) | ball((0, 2, 1), 0.5)
    values[(bubbles & (truth != 2)) | (np.hypot(y, x) > 7)] = 0
    values = ndimage.gaussian_filter(values, 0.6) * np.exp(0.035 * x + 0.02 * y - 0.003 * z**2)
    real, imaginary = np.random.default_rng(0).normal(0, noise, (2, *shape))
    image = Volume(500 * np.hypot(values + real, imaginary), Grid.axial(shape, [voxel_mm] * 3))
    return image, truth, (shape[0] // 4, shape[1] // 2 + round(1.8 / voxel_mm), shape[2] // 2)

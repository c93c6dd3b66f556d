"""Closed contours as one radius on each ray from a center. Lengths are in mm."""

import numpy as np
from scipy import ndimage

from napari_plaque.core.arrays import Floats, Mask
from napari_plaque.core.polygons import fill_ring

RAYS = 48
STEP_MM = 0.15
ANGLES = np.arange(RAYS) * 2 * np.pi / RAYS
DIRECTIONS = np.column_stack([np.sin(ANGLES), np.cos(ANGLES)])
_JUMPS = np.arange(-4, 5)
_OVERLAP = RAYS // 4


def radii_up_to(reach_mm: float) -> Floats:
    return np.arange(0, reach_mm, STEP_MM)


def along_rays(image: Floats, pixel: Floats, center: Floats, radii: Floats) -> Floats:
    """The image by (ray, radius). `radii` is one row for all rays, or one for each."""
    places = (center + DIRECTIONS[:, None] * radii[..., None]) / pixel
    return ndimage.map_coordinates(image, np.moveaxis(places, -1, 0), order=1, mode="nearest")


def at_radii(table: Floats, radii: Floats) -> Floats:
    """Look up a (ray, radius) table that starts at radius 0, between its entries."""
    below, fraction = np.divmod((radii / STEP_MM).clip(0, table.shape[1] - 1.001), 1)
    cells = below.astype(int) + np.arange(RAYS)[:, None] * table.shape[1]
    return np.asarray(table.take(cells) * (1 - fraction) + table.take(cells + 1) * fraction)


def slope(table: Floats) -> Floats:
    """Change per mm, going outward."""
    return np.asarray(np.gradient(table, STEP_MM, axis=-1))


def best_loop(gain: Floats, stiffness: float) -> Floats:
    """For each ray, the place in mm along a (ray, place) table that gains most, all round.

    Dynamic programming; a jump between rays costs `stiffness` per mm². The path starts and ends
    a quarter turn beyond the full circle, so that its ends meet. Leading axes hold more tables.
    """
    size = gain.shape[-1]
    by_ray = np.moveaxis(gain.reshape(-1, RAYS, size), 0, -1)
    sources = (np.arange(size) + _JUMPS[:, None]).clip(0, size - 1)
    toll = stiffness * (_JUMPS[:, None] * STEP_MM) ** 2
    totals = [np.zeros(by_ray.shape[1:])]
    for ray in range(-_OVERLAP, RAYS + _OVERLAP):
        options = totals[-1].take(sources, axis=0) - toll[..., None]
        totals.append(np.maximum.reduce(options) + by_ray[ray % RAYS])
    path, tables = [totals[-1].argmax(axis=0)], np.arange(by_ray.shape[-1])
    for total in totals[-2:_OVERLAP:-1]:
        before = sources.take(path[-1], axis=1)
        path.append(before[(total[before, tables] - toll).argmax(axis=0), tables])
    return np.asarray(np.transpose(path[::-1][:RAYS]).reshape(gain.shape[:-1]) * STEP_MM)


def low_pass(radii: Floats, harmonics: int) -> Floats:
    """One harmonic keeps a shifted circle, two an oval."""
    return np.fft.irfft(np.fft.rfft(radii)[..., : harmonics + 1], RAYS)


def smooth_loop(radii: Floats) -> Floats:
    """Without steps, and no less oval."""
    oval = low_pass(radii, 2)
    return oval + ndimage.gaussian_filter1d(radii - oval, 1.0, mode="wrap")


def fill_loop(center: Floats, radii: Floats, shape: tuple[int, ...], pixel: Floats) -> Mask:
    return fill_ring((center + DIRECTIONS * radii[:, None]) / pixel, shape)

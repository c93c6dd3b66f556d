"""What a scanner does to any object: slice profile, limited k-space, noise, magnitude."""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import fft

from napari_plaque.core.arrays import Floats
from napari_plaque.phantom.scanner import Scanner

# The flanks of the slice profile, as a share of its thickness.
PROFILE_FLANK = 0.4


def slice_weights(centers: Floats, planes: Floats, thickness_mm: float) -> Floats:
    """How much each thin plane adds to each slice, as a (slice, plane) matrix."""
    distance = np.abs(centers[:, None] - planes) / thickness_mm
    weights = np.clip(0.5 + (0.5 - distance) / PROFILE_FLANK, 0, 1)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True), dtype=np.float32)


def shifted(image: Floats, shift_pixels: Floats) -> Floats:
    """A slice moved by (row, column) without blurring. What leaves one edge enters the other."""
    rows = np.exp(-2j * np.pi * shift_pixels[0] * fft.fftfreq(image.shape[0]))
    columns = np.exp(-2j * np.pi * shift_pixels[1] * fft.rfftfreq(image.shape[1]))
    spectrum = fft.rfft2(image)
    spectrum *= rows.astype(np.complex64)[:, None]
    spectrum *= columns.astype(np.complex64)
    return np.asarray(fft.irfft2(spectrum, image.shape, overwrite_x=True))


def acquire(image: Floats, scanner: Scanner, rng: Generator) -> NDArray[np.int16]:
    """The stored magnitude of one slice, given its signal at the scanner's pixel size."""
    rows, columns = (
        np.flatnonzero(np.abs(fft.fftfreq(size, scanner.pixel_mm)) <= 0.5 / scanner.resolution_mm)
        for size in image.shape
    )
    measured = fft.fft(fft.fft(image, axis=1)[:, columns], axis=0)[rows]
    noise = rng.standard_normal((len(rows), 2 * len(columns)), np.float32).view(np.complex64)
    measured += noise * (scanner.noise * image.size / measured.size**0.5)
    lines = np.zeros((image.shape[0], len(columns)), dtype=np.complex64)
    lines[rows] = measured
    filled = np.zeros(image.shape, dtype=np.complex64)
    filled[:, columns] = fft.ifft(lines, axis=0, overwrite_x=True)
    magnitude = np.abs(fft.ifft(filled, axis=1, overwrite_x=True)) * scanner.gain
    # Never 0, which readers take for padding.
    return np.asarray(magnitude.round().clip(1, np.iinfo(np.int16).max), dtype=np.int16)

"""The coil profile of Liu's Eq. 1, shared by all contrasts.

With v the log profile and f a log image, Δv = λ·w·(v − f), where w = exp(−(v − f)²/σ²) lets
only tissue near the profile's own level pull on it. The paper prints the opposite sign for λ,
which pushes the profile away from the image.
"""

import numpy as np
from scipy import fft

from napari_plaque.core.arrays import Floats, Mask
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.intensity.cells import Cells, Field
from napari_plaque.intensity.magnitude import log_of_tissue

SIGMA = 0.3
SAMPLE_MM = 1.25
MAX_SAMPLES = 400_000
REWEIGHTINGS = 8
SOLVER_STEPS = 6


def estimate_coil_profile(
    images: Floats,
    spacing: Floats,
    smoothness_mm: float,
    ignore: Mask | None = None,
    progress: Progress = SILENT,
) -> Field:
    """The profile that multiplies all of `images` (contrast first). λ is 1 / smoothness²."""
    shape = images.shape[1:]
    size_mm = max(SAMPLE_MM, (np.prod(shape) * spacing.prod() / MAX_SAMPLES) ** (1 / 3))
    samples = Cells(shape, spacing, size_mm)
    logs = np.stack([log_of_tissue(samples.average_known(image)) for image in images])
    if ignore is not None:
        logs[:, samples.average(ignore) > 0.1] = np.nan
    logs = logs[np.isfinite(logs).any(axis=(1, 2, 3))]
    if not logs.size:
        return Field.flat(shape)
    known = np.isfinite(logs)
    logs = np.nan_to_num(logs - np.nanmedian(logs, axis=(1, 2, 3), keepdims=True))

    def pull(profile: Floats, sigma: float) -> tuple[Floats, Floats]:
        """Mean weight and weighted log image, after refitting each contrast's own scale."""
        residual = logs - profile
        weights = known * np.exp(-np.square(residual / sigma))
        total = weights.sum(axis=(1, 2, 3), keepdims=True) + 1e-9
        logs[:] -= (weights * residual).sum(axis=(1, 2, 3), keepdims=True) / total
        return weights.mean(axis=0), (weights * logs).mean(axis=0)

    # The Neumann border would flatten a ramp, so a plane is taken out first.
    plane = np.zeros(samples.shape, dtype=np.float32)
    for sigma in SIGMA * np.array([4, 2, 1.5, 1, 1], dtype=np.float32):
        plane = _fit_plane(*pull(plane, sigma), samples.spacing)
    cells = Cells(samples.shape, samples.spacing, smoothness_mm / 2)
    solver = _ScreenedPoisson(cells, smoothness_mm)
    bend = np.zeros(cells.shape, dtype=np.float32)
    for _ in progress.each(range(REWEIGHTINGS)):
        weight, weighted = pull(plane + cells.spread(bend), SIGMA)
        bend = solver.solve(cells.average(weight), cells.average(weighted - weight * plane), bend)
    profile = plane + cells.spread(bend)
    in_tissue = profile[known.any(axis=0)]
    profile = profile.clip(in_tissue.min(), in_tissue.max()) - np.median(in_tissue)
    return Field(samples, profile)


def _fit_plane(weight: Floats, weighted: Floats, spacing: Floats) -> Floats:
    axes = [(np.arange(n) - (n - 1) / 2) * mm for n, mm in zip(weight.shape, spacing, strict=True)]
    terms = np.stack([np.ones(weight.shape), *np.meshgrid(*axes, indexing="ij")]).reshape(4, -1)
    fit = np.linalg.lstsq(terms * weight.ravel() @ terms.T, terms @ weighted.ravel(), rcond=1e-9)
    return np.asarray(fit[0] @ terms, dtype=np.float32).reshape(weight.shape)


class _ScreenedPoisson:
    """Solves (w − Δ/λ) v = b by conjugate gradients on cosines, which obey the Neumann border."""

    def __init__(self, cells: Cells, smoothness_mm: float) -> None:
        per_axis = [
            (2 * np.sin(np.pi * np.arange(size) / (2 * size)) * smoothness_mm / mm) ** 2
            for size, mm in zip(cells.shape, cells.spacing, strict=True)
        ]
        self._stiffness = np.sum(np.meshgrid(*per_axis, indexing="ij"), axis=0)

    def solve(self, weight: Floats, target: Floats, guess: Floats) -> Floats:
        def apply(waves: Floats) -> Floats:
            pulled = fft.dctn(weight * fft.idctn(waves, norm="ortho"), norm="ortho")
            return np.asarray(pulled + self._stiffness * waves)

        diagonal = self._stiffness + weight.mean() + 1e-9
        waves = fft.dctn(guess.astype(float), norm="ortho")
        residual = fft.dctn(target, norm="ortho") - apply(waves)
        direction, previous = np.zeros_like(waves), 1.0
        for _ in range(SOLVER_STEPS):
            descent = residual / diagonal
            if (size := float(np.vdot(residual, descent))) < 1e-12:
                break
            direction = descent + size / previous * direction
            change = apply(direction)
            step = size / np.vdot(direction, change)
            waves, residual, previous = waves + step * direction, residual - step * change, size
        return np.asarray(fft.idctn(waves, norm="ortho"), dtype=np.float32)

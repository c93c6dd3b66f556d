"""N4 bias estimation, with its smoothness set in millimeters.

Each round sharpens the histogram of the corrected log image, and fits a cubic spline to what the
sharpening took away. ITK only approximates that fit, and with a stiff spline leaves most of a
strong field. Here it is solved, with a penalty on bending that carries it across the plaque.
"""

import numpy as np

from napari_plaque.core.arrays import Array, Floats, Mask
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.intensity.cells import Cells, Field, along_axes
from napari_plaque.intensity.magnitude import air_level, log_of_tissue

SAMPLE_MM = 1.25
MAX_SAMPLES = 30_000
# More rounds would begin to follow the anatomy.
ITERATIONS = 50
SETTLED = 1e-4
# Penalties on the spline's second and third differences: a ramp is free, and a bowl nearly so.
STIFFNESS = {2: 0.0003, 3: 0.03}
MAX_SPANS = 10
# N4's usual histogram, blur (full width at half maximum, in log intensity) and Wiener noise.
BINS, BLUR, WIENER_NOISE = 200, 0.15, 0.01


def estimate_n4_field(
    image: Floats,
    spacing: Floats,
    smoothness_mm: float,
    ignore: Mask | None = None,
    progress: Progress = SILENT,
) -> Field:
    """The field that multiplies `image`, from a spline with knots about `smoothness_mm` apart."""
    extent = image.shape * spacing
    size_mm = max(min(SAMPLE_MM, smoothness_mm / 6), (extent.prod() / MAX_SAMPLES) ** (1 / 3))
    # Air and plaque are cut out finely, so that a thin layer of fluid between them still counts.
    fine = Cells(image.shape, spacing, size_mm / (1 if ignore is None else 3))
    logs = log_of_tissue(means := fine.average_known(image))
    if ignore is not None:
        # A cell that is partly air would pass for shading.
        logs[fine.average(ignore | (image < air_level(means))) > 0.02] = np.nan
    logs = Cells(fine.shape, fine.spacing, size_mm).average_known(logs, 0.25)
    cells = Cells(image.shape, spacing, size_mm)
    usable = np.isfinite(logs)
    if not usable.any() or np.ptp(logs[usable]) < 1e-4:
        return Field.flat(image.shape)
    spans = np.ceil(extent / smoothness_mm - 0.25).clip(1, MAX_SPANS).astype(int)
    spline = _Spline(usable, spans)
    field: Floats = np.zeros(logs.shape)
    seen = logs[usable]
    for _ in progress.each(range(ITERATIONS)):
        last, field = field, spline.fit(seen - _sharpened(seen - field[usable]))
        if (field - last)[usable].std() < SETTLED:
            break
    field = field.clip(field[usable].min(), field[usable].max()) - np.median(field[usable])
    return Field(cells, field.astype(np.float32))


def _sharpened(logs: Floats) -> Floats:
    """What each value is expected to be without the blur that a field gives the histogram."""
    step = max(float(np.ptp(logs)), BLUR) / (BINS - 1)
    size = 4 * BINS
    places = (logs - logs.min()) / step + BINS
    below, share = places.astype(int), places % 1
    histogram = np.bincount(below, 1 - share, size) + np.bincount(below + 1, share, size)
    bins = np.arange(size)
    kernel = 0.5 ** np.square(2 * np.minimum(bins, size - bins) * step / BLUR).clip(0, 200)
    blur = np.fft.rfft(kernel / kernel.sum()).real
    sharp = np.fft.irfft(np.fft.rfft(histogram) * blur / (blur**2 + WIENER_NOISE)).clip(0)
    weight, moment = np.fft.irfft(np.fft.rfft([sharp, sharp * bins]) * blur)
    expected = (moment + 1e-6 * bins) / (weight + 1e-6)
    moved = expected[below] * (1 - share) + expected[below + 1] * share
    return np.asarray(logs + (moved - places) * step)


class _Spline:
    """Penalized least squares of a cubic B-spline, through the usable cells."""

    def __init__(self, usable: Mask, spans: Array) -> None:
        self._usable = usable
        self._bases = list(map(_basis, usable.shape, spans))
        self._shape = [basis.shape[1] for basis in self._bases]
        count = int(np.prod(self._shape))
        pairs = [np.einsum("ni,nj->ijn", b, b).reshape(-1, len(b)) for b in self._bases]
        paired = along_axes(pairs, usable, float).reshape(np.repeat(self._shape, 2))
        normal = paired.transpose(0, 2, 4, 1, 3, 5).reshape(count, count)
        penalty = 1e-6 * np.eye(count)
        for axis, size in enumerate(self._shape):
            factors = [np.eye(each) for each in self._shape]
            for order, weight in STIFFNESS.items():
                bends = np.diff(np.eye(size), order, axis=0)
                factors[axis] = weight * bends.T @ bends
                penalty += np.kron(np.kron(factors[0], factors[1]), factors[2])
        self._inverse = np.linalg.inv(normal + penalty * usable.sum() / count)

    def fit(self, values: Floats) -> Floats:
        whole = np.zeros(self._usable.shape)
        whole[self._usable] = values - values.mean()
        pull = along_axes([basis.T for basis in self._bases], whole, float)
        return along_axes(self._bases, (self._inverse @ pull.ravel()).reshape(self._shape), float)


def _basis(cells: int, spans: int) -> Floats:
    away = np.abs((np.arange(cells)[:, None] + 0.5) * spans / cells - np.arange(-1, spans + 2))
    return np.asarray(((2 - away).clip(0) ** 3 - 4 * (1 - away).clip(0) ** 3) / 6)

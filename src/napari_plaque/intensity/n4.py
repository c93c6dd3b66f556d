"""N4 bias estimation, with its smoothness set in millimeters."""

import numpy as np
import SimpleITK as sitk

from napari_plaque.core.arrays import Floats, Mask
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.intensity.cells import Cells, Field
from napari_plaque.intensity.magnitude import log_of_tissue

SAMPLE_MM = 1.25
MAX_SAMPLES = 30_000
ITERATIONS = 30
SPLINE_ORDER = 3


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
    logs = log_of_tissue(fine.average_known(image))
    if ignore is not None:
        logs[fine.average(ignore) > 0.02] = np.nan
    logs = Cells(fine.shape, fine.spacing, size_mm).average_known(logs, 0.25)
    cells = Cells(image.shape, spacing, size_mm)
    usable = np.isfinite(logs)
    if not usable.any() or np.ptp(logs[usable]) < 1e-4:
        return Field.flat(image.shape)
    # ITK's spline needs two samples along every axis.
    padding = [(0, int(size == 1)) for size in logs.shape]
    small, mask = (
        sitk.GetImageFromArray(np.pad(array, padding, mode="edge"))
        for array in (np.exp(np.nan_to_num(logs)), usable.astype(np.uint8))
    )
    spans = np.maximum(np.ceil(extent / smoothness_mm - 0.25), 1).astype(int)
    n4 = sitk.N4BiasFieldCorrectionImageFilter()
    n4.SetNumberOfControlPoints((spans[::-1] + SPLINE_ORDER).tolist())
    n4.SetMaximumNumberOfIterations([ITERATIONS])
    n4.SetConvergenceThreshold(1e-4)
    # Threads would add their sums in varying order, and labels must not depend on that.
    n4.SetNumberOfThreads(1)
    n4.SetNumberOfWorkUnits(1)
    # N4 ignores Abort; only an exception from its callback stops it, reported as RuntimeError.
    n4.AddCommand(
        sitk.sitkIterationEvent, lambda: progress.report(n4.GetElapsedIterations() / ITERATIONS)
    )
    try:
        n4.Execute(small, mask)
    finally:
        progress.report(1)
    field = sitk.GetArrayFromImage(n4.GetLogBiasFieldAsImage(small))[tuple(map(slice, logs.shape))]
    field = field.clip(field[usable].min(), field[usable].max()) - np.median(field[usable])
    return Field(cells, field)

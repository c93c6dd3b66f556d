"""One door to the ways of estimating a bias field."""

from collections.abc import Mapping

import numpy as np

from napari_plaque.core.arrays import Floats, Mask
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.core.settings import BiasMethod
from napari_plaque.intensity.coil import estimate_coil_profile
from napari_plaque.intensity.magnitude import require_magnitude


def estimate_bias(
    images: Mapping[str, Floats],
    spacing: Floats,
    method: BiasMethod,
    smoothness_mm: float,
    ignore: Mask | None = None,
    progress: Progress = SILENT,
) -> dict[str, Floats]:
    """The field to divide each image by. Voxels in `ignore` take no part in the fit."""
    if method == "none":
        return {name: np.broadcast_to(np.float32(1), image.shape) for name, image in images.items()}
    for name, image in images.items():
        require_magnitude(image, name, f'bias = "{method}"', 'bias = "none"')
    if method == "coil":
        stack = np.stack(list(images.values()))
        profile = estimate_coil_profile(stack, spacing, smoothness_mm, ignore, progress)
        return dict.fromkeys(images, profile)
    from napari_plaque.intensity.n4 import estimate_n4_field  # SimpleITK is slow to import

    return {
        name: estimate_n4_field(images[name], spacing, smoothness_mm, ignore, part)
        for name, part in progress.each(images)
    }

"""One door to the ways of estimating a bias field."""

from collections.abc import Iterator, Mapping

import numpy as np

from napari_plaque.core.arrays import Floats, Mask
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.core.settings import BiasMethod
from napari_plaque.intensity.cells import Field
from napari_plaque.intensity.coil import estimate_coil_profile
from napari_plaque.intensity.magnitude import require_magnitude
from napari_plaque.intensity.n4 import estimate_n4_field


class BiasFields(Mapping[str, Floats]):
    """Each image's field, spread over its voxels when it is asked for."""

    def __init__(self, fields: Mapping[str, Field]) -> None:
        self._fields = fields

    def __getitem__(self, name: str) -> Floats:
        return self._fields[name].on_voxels()

    def __iter__(self) -> Iterator[str]:
        return iter(self._fields)

    def __len__(self) -> int:
        return len(self._fields)


def estimate_bias(
    images: Mapping[str, Floats],
    spacing: Floats,
    method: BiasMethod,
    smoothness_mm: float,
    ignore: Mask | None = None,
    progress: Progress = SILENT,
) -> BiasFields:
    """The field to divide each image by. Voxels in `ignore` take no part in the fit."""
    if method == "none":
        return BiasFields({name: Field.flat(image.shape) for name, image in images.items()})
    for name, image in images.items():
        require_magnitude(image, name, f'bias = "{method}"', 'bias = "none"')
    if method == "coil":
        stack = np.stack(list(images.values()))
        profile = estimate_coil_profile(stack, spacing, smoothness_mm, ignore, progress)
        return BiasFields(dict.fromkeys(images, profile))
    fields = {
        name: estimate_n4_field(images[name], spacing, smoothness_mm, ignore, part)
        for name, part in progress.each(images)
    }
    return BiasFields(fields)

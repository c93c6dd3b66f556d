"""Align or correct whole images that belong to no case."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from napari_plaque.core.arrays import Array, LabelArray
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.files import PathLike
from napari_plaque.core.orientation import reorder
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.core.settings import AlignMethod, BiasMethod
from napari_plaque.core.threads import one_blas_thread
from napari_plaque.core.volume import Volume
from napari_plaque.intensity.bias import estimate_bias
from napari_plaque.io.volumes import read_labels, read_volume
from napari_plaque.pipeline.alignment import align
from napari_plaque.pipeline.edits import NO_EDITS
from napari_plaque.pipeline.exam import Exam
from napari_plaque.vessel.arteries import Artery

# A whole image has no mask to protect its anatomy, so the field is stiffer than around an artery.
WHOLE_IMAGE_SMOOTHNESS_MM = {"coil": 20.0, "n4": 100.0, "none": 1.0}


class Corrected(NamedTuple):
    image: Volume
    field: Volume


class Aligned(NamedTuple):
    """The moving image on the fixed one's grid, NaN where it has no coverage."""

    image: Volume
    largest_move_mm: float
    doubtful_slices: list[int]


@one_blas_thread()
def correct_bias(
    image: Volume | PathLike,
    method: BiasMethod = "coil",
    smoothness_mm: float | None = None,
    progress: Progress = SILENT,
) -> Corrected:
    """Divide out the smooth shading of the coil. Typical tissue keeps its level.

    Args:
        image: A volume, or its file.
        method: "coil" or "n4".
        smoothness_mm: Larger makes the field stiffer. By default 20 for coil and 100 for n4.
        progress: Hears how far the work is, and can cancel it.
    """
    if method not in WHOLE_IMAGE_SMOOTHNESS_MM:
        raise PlaqueError(f'There is no bias method "{method}". Choose coil or n4.')
    if smoothness_mm is None:
        smoothness_mm = WHOLE_IMAGE_SMOOTHNESS_MM[method]
    if not 1 <= smoothness_mm <= 1000:
        raise PlaqueError("The smoothness must lie between 1 and 1000 mm.")
    exam = Exam({"The image": _read(image)})
    values = np.asarray(exam.upright_reference.data, dtype=np.float32)
    part = progress.part(0, 1, "Estimating the bias field")
    (field,) = estimate_bias(
        {"The image": values}, exam.grid.spacing, method, smoothness_mm, progress=part
    ).values()
    return Corrected(exam.as_stored(values / field), exam.as_stored(field))


@one_blas_thread()
def align_image(
    fixed: Volume | PathLike,
    moving: Volume | PathLike,
    method: AlignMethod = "rigid",
    vessel: Volume | PathLike | None = None,
    progress: Progress = SILENT,
) -> Aligned:
    """Bring one contrast of a visit onto another.

    Args:
        fixed: The volume that stays put, or its file.
        moving: The volume to move, or its file.
        method: "rigid" in 3D, or "shift" or "edges" for each slice.
        vessel: A mask. Each artery is then aligned on its own, with the pixels nearest to it.
        progress: Hears how far the work is, and can cancel it.
    """
    fixed, moving = _read(fixed), _read(moving)
    if vessel is not None and not isinstance(vessel, Volume):
        vessel = read_labels(Path(vessel)).volume
    exam = Exam({"fixed": fixed}, vessel)
    grid = exam.grid
    arteries = NO_EDITS.arteries(exam)
    masks: list[LabelArray | None] = [artery.labels_in(grid.window) for artery in arteries]
    masks = masks or [None]
    owner = _nearest_artery(arteries, grid.shape)
    centers = grid.map_indices_to_patient(
        [(index, grid.shape[1] / 2, grid.shape[2] / 2) for index in range(grid.shape[0])]
    )
    image = np.full(grid.shape, np.nan, dtype=np.float32)
    largest, doubtful = 0.0, np.zeros(grid.shape[0], dtype=bool)
    for number, part in progress.part(0, 1, "Aligning").each(range(len(masks))):
        mask = masks[number]
        (found,) = align(fixed, [moving], grid, mask, method, part.part(0, 0.8))
        np.copyto(image, found.sample(part.part(0.8, 1)), where=owner == number)
        drawn = np.asarray(np.isfinite(image).any(axis=(1, 2)))
        if mask is not None:
            drawn &= mask.any(axis=(1, 2))
        moves = np.linalg.norm(found.displacements(centers), axis=1)
        largest = max(largest, float(moves[drawn].max(initial=0)))
        doubtful |= found.doubtful & drawn
    if np.isnan(image).all():
        raise PlaqueError("The two images do not overlap. Check that they come from one visit.")
    stored = reorder(Volume(image, grid), fixed.grid.directions)
    return Aligned(stored, largest, np.flatnonzero(doubtful).tolist())


def _read(image: Volume | PathLike) -> Volume:
    return image if isinstance(image, Volume) else read_volume(image)


def _nearest_artery(arteries: list[Artery], shape: tuple[int, int, int]) -> Array:
    rows, columns = np.ogrid[: shape[1], : shape[2]]
    middles = [artery.centers.mean(axis=0) for artery in arteries] or [(0, 0)]
    return np.asarray(np.argmin([np.hypot(rows - y, columns - x) for y, x in middles], axis=0))

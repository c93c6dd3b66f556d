"""The voxels that a model classifies: those it was trained on, whatever a file stores.

Features and contours both depend on the voxel size, so every scan is resampled to the model's.
"""

from functools import lru_cache

import numpy as np
from scipy.optimize import nnls

from napari_plaque.classify.engelen_features import SCALES_MM, kernel, list_features
from napari_plaque.classify.model import Model
from napari_plaque.classify.surroundings import GEOMETRY, UNIT_MM, UNIT_PIXELS, unit_voxels
from napari_plaque.core.arrays import Floats
from napari_plaque.core.settings import IN_VIVO_RESOLUTION_MM

SAME_SIZE = 0.005
# Slices no thicker than this many pixels belong to a 3D scan, which is resampled across them too.
THIN_SLICES = 2.0
MOST_REFINED = 4
# A scan is flagged if it is this much coarser than any that the model has seen.
COARSER = 1.3
IN_VIVO_PIXEL_MM = 0.3125


def working_spacing(trained: Floats, stored: Floats) -> Floats:
    """The voxel size at which a model of `trained` voxels reads a file of `stored` ones."""
    is_3d = all(each[0] <= THIN_SLICES * each[1:].max() for each in (trained, stored))
    wanted = np.maximum([trained[0] if is_3d else stored[0], *trained[1:]], stored / MOST_REFINED)
    return np.where(np.abs(wanted / stored - 1) <= SAME_SIZE, stored, wanted)


def trained_spacing(model: Model, stored: Floats) -> Floats | None:
    """None if the model does not record it, and nothing says that it differs from `stored`."""
    if recorded := model.card.trained_on.spacing_mm:
        return np.array(recorded)
    if "columns" in model.parameters:
        return _from_covariance(model, tuple(stored.tolist()))
    pixel = _from_geometry(model, stored) if "center" in model.parameters else _usual(model, stored)
    return None if pixel is None else np.array([stored[0], pixel, pixel])


def known_resolution(model: Model, stored: Floats) -> float:
    """The coarsest scan that a model has seen. Unrecorded, it is taken as two of its pixels."""
    trained = trained_spacing(model, stored)
    least = IN_VIVO_RESOLUTION_MM * (model.card.protocol == "in-vivo")
    guess = max(2 * float((stored if trained is None else trained)[1:].max()), least)
    return model.card.trained_on.resolution_mm or guess


# Models of format 1 do not record their voxel size, so the functions below work it out.


def _usual(model: Model, stored: Floats) -> float | None:
    """Liu's methods keep no trace of it but the number of voxels in a carotid's wall."""
    card, data = model.card, model.card.trained_on
    if (card.protocol, card.preprocess.normalize) != ("in-vivo", "median"):
        return None
    voxels = sum(data.voxels.values()) / data.slices / (data.sample or 1)
    ratio = np.sqrt(stored[1:].prod()) / IN_VIVO_PIXEL_MM
    if voxels > 250:
        return None if 1 / 1.6 < ratio < 1.6 else IN_VIVO_PIXEL_MM
    return None if ratio > 1.3 else 2 * IN_VIVO_PIXEL_MM


def _from_geometry(model: Model, stored: Floats) -> float | None:
    """Blurring by the unit takes a share from a wall that depends on the wall's thickness."""
    means, deviations = (model.parameters[name][-GEOMETRY:] for name in ("center", "scale"))
    thinness = np.exp(deviations[0] ** 2 / 2 - means[0])
    # For flat walls and fine pixels the factor would be sqrt(2 / pi).
    unit = float((1 - means[4]) / (0.75 * thinness))
    if abs(np.log(unit / (unit_voxels(stored) * stored)[0])) < np.log(1.15):
        return None
    if abs(np.log(unit / UNIT_MM)) < np.log(1.12):
        return IN_VIVO_PIXEL_MM
    return unit / UNIT_PIXELS[unit < UNIT_MM]


@lru_cache(8)
def _from_covariance(model: Model, stored: tuple[float, ...]) -> Floats | None:
    """Each voxel size makes other filters, and only the right ones can give this covariance."""
    features = list_features(model.card.contrasts)
    linear = [
        index
        for index, each in enumerate(features)
        if each.contrast == features[0].contrast and each.group != "gradient"
    ]
    used = np.isin(model.parameters["columns"], linear)
    if used.sum() < len(linear):
        return None
    covariance = model.parameters["covariances"].mean(axis=0)[np.ix_(used, used)]
    whiten = np.linalg.inv(np.linalg.cholesky(covariance))
    waves = np.random.default_rng(0).random((3, 400)) ** 2 * np.linspace(0, np.pi**2, 400) ** 0.5

    def misfit(spacing: Floats) -> float:
        """What the best power spectrum leaves unexplained."""
        laplacian = spacing**-2 @ (2 * np.cos(waves) - 2)
        gains = [np.ones_like(laplacian)]
        for scale in SCALES_MM:
            smooth = np.prod(list(map(_gain, waves, scale / spacing)), axis=0)
            gains += [smooth, smooth * laplacian]
        white = whiten @ np.array(gains)
        parts = (white[:, None] * white).reshape(-1, len(laplacian))
        parts /= np.linalg.norm(parts, axis=0)
        return float(nnls(parts, np.eye(len(white)).ravel(), maxiter=10_000)[1])

    is_3d = model.card.protocol == "ex-vivo"

    def best_of(pixels: Floats) -> Floats:
        return min((np.array([p if is_3d else stored[0], p, p]) for p in pixels), key=misfit)

    best = best_of(
        best_of(min(stored[1:]) * np.geomspace(1 / 4, 4, 113))[1] * np.linspace(0.98, 1.02, 21)
    )
    return None if misfit(np.array(stored)) < misfit(best) + 0.15 else best


def _gain(waves: Floats, sigma: float) -> Floats:
    weights = kernel(sigma)
    return np.asarray(
        np.cos(np.outer(waves, np.arange(len(weights)) - len(weights) // 2)) @ weights
    )

"""van Engelen's linear and quadratic discriminants."""

from functools import partial

import numpy as np

from napari_plaque.classify import discriminant
from napari_plaque.classify.engelen_features import slab_features
from napari_plaque.classify.method import Method, Parameters
from napari_plaque.core.arrays import Array, Floats
from napari_plaque.core.progress import Progress

# Smoothed images and Laplacians are nearly collinear, and what is left between them is signal.
RIDGE = 1e-9


def fit_sums(sums: discriminant.ClassSums, columns: Array, *, linear: bool) -> Parameters:
    """A discriminant on some `columns` of the features, for the classes that have samples."""
    sums = sums.of_classes(sums.samples > 0).of_columns(columns)
    gaussians = discriminant.gaussians_from(sums, shared=linear, ridge=RIDGE)
    return gaussians._asdict() | {"priors": sums.samples / sums.samples.sum(), "columns": columns}


def score(parameters: Parameters, features: Floats) -> Floats:
    gaussians = discriminant.Gaussians(parameters["means"], parameters["covariances"])
    logs = discriminant.log_likelihoods(gaussians, features, parameters["columns"])
    logs += np.log(parameters["priors"]).astype(np.float32)
    return logs


def _fit(features: Floats, classes: Array, progress: Progress, *, linear: bool) -> Parameters:
    sums = discriminant.sum_classes(features, classes, int(classes.max()) + 1, progress)
    return fit_sums(sums, np.arange(features.shape[1]), linear=linear)


# The paper labels each voxel on its own, without contours.
LDA = Method(slab_features, partial(_fit, linear=True), score, contour_iterations=0)
QDA = Method(slab_features, partial(_fit, linear=False), score, contour_iterations=0)

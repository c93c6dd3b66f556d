from itertools import product

import numpy as np
import pytest
from scipy.interpolate import RegularGridInterpolator

from napari_plaque.classify import liu, parzen
from napari_plaque.classify.contours import softmax
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.progress import SILENT


def direct_density(places, levels, width):
    """Sample by sample, node by node."""
    nodes = np.array(list(product(np.linspace(0, 1, levels), repeat=places.shape[1])))
    total = np.zeros(len(nodes))
    for place in places.clip(0, 1):
        kernel = np.exp(-np.square(nodes - place).sum(axis=1) / (2 * width**2))
        total += kernel / kernel.sum()
    return (total / len(places)).reshape((levels,) * places.shape[1])


def look_up(density, places):
    axes = [np.linspace(0, 1, len(density))] * density.ndim
    found = RegularGridInterpolator(axes, density)(places.clip(0, 1))
    return found + parzen.DENSITY_FLOOR / density.size


@pytest.mark.parametrize("axes", [1, 2, 3, 4])
def test_density_is_the_mean_of_the_kernels(axes):
    places = np.random.default_rng(axes).uniform(-0.1, 1.1, (40, axes))
    found = parzen.fit_density(places, 10, 0.07)
    np.testing.assert_allclose(found, direct_density(places, 10, 0.07), rtol=1e-3, atol=1e-6)


def test_a_missing_contrast_is_summed_out():
    rng = np.random.default_rng(0)
    places, asked = rng.random((60, 3)), rng.random((20, 3))
    asked[:, 1] = np.nan
    found = parzen.log_densities(parzen.fit_density(places, 10, 0.07)[None], asked)
    expected = look_up(direct_density(places[:, ::2], 10, 0.07), asked[:, ::2])
    np.testing.assert_allclose(np.exp(found[:, 0]), expected, rtol=1e-2)


def test_mepps_is_equation_2():
    rng = np.random.default_rng(1)
    classes = rng.choice(3, 300, p=[0.6, 0.3, 0.1])
    features = rng.normal([1, 1, 3, 1.5] + classes[:, None] * np.array([0.2, -0.2, 0.5, 0.3]), 0.3)
    low, high = np.percentile(features[:, :2], [1, 99], axis=0)
    intensity, morphology = (features[:, :2] - low) / (high - low), features[:, 2:] / 6
    joint = np.column_stack(
        [
            own.mean()
            * look_up(direct_density(intensity[own], 10, 0.07), intensity)
            * look_up(direct_density(morphology[own], 11, 0.09), morphology)
            for own in (classes == index for index in range(3))
        ]
    )
    found = softmax(liu.MEPPS.score(liu.MEPPS.fit(features, classes, SILENT), features), axis=1)
    np.testing.assert_allclose(found, joint / joint.sum(axis=1, keepdims=True), atol=1e-3)


def test_too_many_contrasts_are_refused():
    with pytest.raises(PlaqueError, match="up to 8 contrasts"):
        liu.PARZEN.fit(np.ones((4, 9)), np.array([0, 0, 1, 1]), SILENT)

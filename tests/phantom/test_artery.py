from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from napari_plaque.phantom.artery import BLOOD, Artery
from napari_plaque.phantom.plaque import HEMORRHAGE
from napari_plaque.phantom.randomness import Texture, stream

STEP_MM = 0.25
PLANE = np.arange(-18, 18, STEP_MM)


def artery(seed):
    return Artery.random(stream(seed, "test"))


def sections(artery, heights):
    return artery.labels(*np.ix_(np.array(heights, dtype=float), PLANE, PLANE))


def lumen_diameters(labels):
    pieces, _ = ndimage.label(labels == BLOOD)
    return sorted(2 * STEP_MM * np.sqrt(np.bincount(pieces.ravel())[1:] / np.pi))


@given(st.integers(0, 10**6))
def test_a_closed_wall_surrounds_a_lumen_that_divides_once(seed):
    heights = np.array([-40, -10, -4, -1, 2, 6, 40])
    labels = sections(artery(seed), heights)
    assert [len(lumen_diameters(section)) for section in labels] == [1, 1, 1, 1, 2, 2, 2]
    assert labels[ndimage.binary_dilation(labels == BLOOD, np.ones((1, 3, 3)))].all()
    low, high = artery(seed).bounds(heights)
    places = PLANE[np.argwhere(labels)[:, 1:]]
    assert ((low < places) & (places < high)).all()


def test_healthy_diameters_are_the_published_ones():
    healthy = [replace(artery(seed), plaque_mm=0.0) for seed in range(20)]
    common, distal = zip(
        *(map(lumen_diameters, sections(a, [-30, 30])) for a in healthy), strict=True
    )
    assert 6.1 <= np.mean(common) <= 6.5
    assert 4.7 <= np.mean(distal, axis=0)[1] <= 5.1
    bulbs = [2 * a.section(np.linspace(-10, 5)).lumen.radius.max() for a in healthy]
    assert np.mean(bulbs) == pytest.approx(7.6, abs=0.3)


def test_the_composition_is_near_the_published_one():
    volumes = [sections(artery(seed), np.arange(-12, 7, 2)) for seed in range(40)]
    counts = np.array([np.bincount(labels.ravel())[1:BLOOD] for labels in volumes])
    fibrous, core, calcium, loose, hemorrhage = counts.sum(axis=0) / counts.sum()
    assert 0.6 < fibrous < 0.72
    assert 0.2 < core + hemorrhage < 0.32
    assert 0.045 < calcium < 0.09
    assert 0.035 < loose < 0.07
    assert 0.2 < np.mean(counts[:, HEMORRHAGE - 1] > 0) < 0.6


def test_scattered_points_agree_with_a_grid():
    heights = np.array([-4.0, 0.0, 3.0])
    on_grid = sections(artery(1), heights)
    plane, row, column = np.random.default_rng(0).integers(on_grid.shape, size=(5000, 3)).T
    scattered = artery(1).labels(heights[plane], PLANE[row], PLANE[column])
    assert len(np.unique(scattered)) >= 5
    assert np.array_equal(scattered, on_grid[plane, row, column])


def test_a_texture_has_unit_variance_and_is_the_same_on_a_grid():
    texture = Texture.random(stream(0, "test"), (3, 1, 2), fields=2)
    axes = np.arange(0, 90, 3.0), np.arange(40.0), np.arange(0, 70, 2.0)
    values = texture.at(np.reshape(np.meshgrid(*axes, indexing="ij"), (3, -1)))
    assert np.allclose(texture.on_grid(*axes).reshape(2, -1), values, atol=1e-4)
    assert values.std(axis=1) == pytest.approx([1, 1], abs=0.05)

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from shapely import Polygon
from skimage.measure import points_in_poly

from napari_plaque.core.polygons import fill_ring
from napari_plaque.vessel.outlines import label_rings, smooth_rings

ROWS, COLUMNS = np.indices((48, 48))
RADIUS = np.hypot(ROWS - 23.3, COLUMNS - 24.1)


def enclosed(rings, shape):
    """By scikit-image's test, not ours."""
    centers = np.argwhere(np.ones(shape))
    depth = sum(points_in_poly(centers, ring.points) * (1 - 2 * ring.is_hole) for ring in rings)
    return np.reshape(depth, shape)


@given(arrays(np.uint8, (9, 11), elements=st.integers(0, 3), fill=st.nothing()), st.integers(0, 99))
def test_rings_enclose_exactly_the_pixel_centers(labels, seed):
    sharpness = np.random.default_rng(seed).random(labels.shape) * 3
    found = list(label_rings(labels, sharpness))
    for label in set(labels.ravel()) - {0}:
        own = [ring for each, ring in found if each == label]
        for rings in (own, smooth_rings(labels == label)):
            np.testing.assert_array_equal(enclosed(rings, labels.shape), labels == label)
            assert all(shapely.Polygon(ring.points).is_valid for ring in rings)


@pytest.mark.parametrize("inner", [9, 14.4])
def test_tissue_contours_run_smoothly_along_the_wall(inner):
    labels = ((inner < RADIUS) & (RADIUS < 16)).astype(np.uint8)
    sharpness = np.random.default_rng(0).random(labels.shape)
    (_, outer), (_, hole) = label_rings(labels, sharpness)
    for ring, radius in ((outer, 16), (hole, inner)):
        # A staircase is 5% longer than its circle.
        assert shapely.LinearRing(ring.points).length == pytest.approx(2 * np.pi * radius, rel=0.02)
        assert Polygon(ring.points).area == pytest.approx(np.pi * radius**2, rel=0.03)


def test_a_border_between_tissues_lies_nearer_to_the_less_clear_side():
    labels = np.repeat(np.uint8([[1, 1, 2, 2]]), 3, axis=0)
    rings = dict(label_rings(labels, np.where(labels == 1, 3.0, 1.0)))
    assert rings[1].points[:, 1].max() == rings[2].points[:, 1].min() == 1.75


@given(st.integers(0, 999))
def test_filling_agrees_with_scikit_image_also_beyond_the_edges(seed):
    points = np.random.default_rng(seed).uniform(-4, 20, (7, 2))
    expected = points_in_poly(np.argwhere(np.ones((14, 17))), points).reshape(14, 17)
    np.testing.assert_array_equal(fill_ring(points, (14, 17)), expected)


def test_nothing_has_no_rings():
    nothing = np.zeros((4, 4), np.uint8)
    assert smooth_rings(nothing > 0) == list(label_rings(nothing, np.ones((4, 4)))) == []

import numpy as np
import pytest

from napari_plaque.vessel.morphology import measure_morphology


def scene(pixel, lumens, outer=6):
    y, x = np.meshgrid(*(np.arange(-8, 8, step) + 0.03 for step in pixel), indexing="ij")
    labels = 2 * (np.hypot(y, x) < outer).astype(np.uint8)
    for center, radius in lumens:
        labels[np.hypot(y, x - center) < radius] = 1
    return labels[None], np.array([2, *pixel]), y[labels == 2], x[labels == 2]


@pytest.mark.parametrize("pixel", [(0.2, 0.2), (0.15, 0.3), (0.3, 0.15)])
def test_an_eccentric_wall_has_its_known_distances(pixel):
    labels, spacing, y, x = scene(pixel, [(2, 2.5)])
    found = measure_morphology(labels, spacing)
    np.testing.assert_allclose(found.to_lumen, np.hypot(y, x - 2) - 2.5, atol=0.25)
    np.testing.assert_allclose(found.to_outside, 6 - np.hypot(y, x), atol=0.25)
    assert (found.thickness.min(), found.thickness.max()) == pytest.approx((1.5, 5.5), abs=0.3)


def test_the_divider_is_as_thick_as_the_gap_between_its_lumens():
    labels, spacing, y, x = scene((0.2, 0.2), [(-2.5, 2), (2.5, 2)])
    thickness = measure_morphology(labels, spacing).thickness
    assert thickness[np.hypot(y, x).argmin()] == pytest.approx(1, abs=0.2)


def test_an_unlabelled_hole_counts_as_the_lumen():
    labels, spacing, *_ = scene((0.2, 0.2), [(1, 3)])
    hollow = np.where(labels == 1, 0, labels)
    np.testing.assert_array_equal(*(measure_morphology(each, spacing) for each in (labels, hollow)))


def test_an_occluded_artery_is_as_thick_as_its_radius():
    labels, spacing, *_ = scene((0.2, 0.2), [])
    np.testing.assert_allclose(measure_morphology(labels, spacing).thickness, 6, atol=0.25)

import numpy as np
import pytest
from scipy import ndimage
from skimage.registration import phase_cross_correlation

from napari_plaque.register.shift import EdgeMatcher, OrientationMatcher

SHIFTS_MM = np.array([[1.3, -2.1], [1.7, -1.6], [0.4, -2.4], [-2.2, 3.1]])
SQUARE = np.array([2, 0.3, 0.3])


def scene(spacing, shifts=0 * SHIFTS_MM, levels=(0.1, 1.2, 0.6), seed=0):
    """Blood, wall and surroundings at these levels, drawn exactly at each shift."""
    y, x = (np.arange(-16, 16, step) for step in spacing[1:])
    y, x = y[:, None] - shifts[:, :1, None], x - shifts[:, 1:, None]
    outside = [np.hypot(y, x - 1) - 2.8, np.hypot(y, x) - 5.2]
    lumen, outer = (0.5 - 0.5 * np.tanh(distance / 0.3) for distance in outside)
    image = levels[2] + (levels[1] - levels[2]) * outer + (levels[0] - levels[1]) * lumen
    image += np.random.default_rng(seed).normal(0, 0.04, image.shape)
    return image, np.select([distance < 0 for distance in outside], [1, 2]).astype(np.uint8)


def find(moving, spacing=SQUARE):
    reference, vessel = scene(spacing)
    return OrientationMatcher(reference, spacing, vessel).find(moving)


@pytest.mark.parametrize("pixel", [(0.3, 0.3), (0.3, 0.6), (0.6, 0.25)])
@pytest.mark.parametrize("levels", [(0.1, 1.2, 0.6), (3, 0.7, 1.1)], ids=["dark", "bright"])
def test_known_shifts_are_found_in_any_contrast(pixel, levels):
    spacing = np.array([2, *pixel])
    moving, _vessel = scene(spacing, SHIFTS_MM, levels, seed=1)
    shifts = find(moving, spacing)
    np.testing.assert_allclose(shifts.mm, SHIFTS_MM, atol=0.15)
    assert not shifts.doubtful.any()
    by_edges = EdgeMatcher(spacing, scene(spacing)[1]).find(moving)
    np.testing.assert_allclose(by_edges.mm, SHIFTS_MM, atol=0.4)


def test_without_a_mask_it_agrees_with_scikit_image():
    texture = ndimage.gaussian_filter(
        np.random.default_rng(0).normal(size=(90, 90)), 2, mode="wrap"
    )
    moved = ndimage.shift(texture, (4.4, -7.7), mode="grid-wrap")
    expected, *_ = phase_cross_correlation(moved, texture, upsample_factor=20, normalization=None)
    shifts = OrientationMatcher(texture[None], SQUARE, None).find(moved[None])
    np.testing.assert_allclose(shifts.mm[0], expected * 0.3, atol=0.06)


@pytest.mark.parametrize("blank", [0, np.nan])
def test_a_blank_slice_is_doubtful_and_follows_its_stack(blank):
    moving, _ = scene(SQUARE, np.tile([1.5, -2], (4, 1)), seed=1)
    moving[2] = blank
    shifts = find(moving)
    assert shifts.doubtful.tolist() == [False, False, True, False]
    np.testing.assert_allclose(shifts.mm[2], [1.5, -2], atol=0.15)


def test_a_missing_image_is_not_moved():
    shifts = find(np.full(scene(SQUARE)[0].shape, np.nan))
    assert shifts.doubtful.all()
    assert not shifts.mm.any()


def test_a_shift_past_the_limit_is_doubtful():
    assert find(scene(SQUARE, np.tile([6.4, 0], (4, 1)))[0]).doubtful.all()

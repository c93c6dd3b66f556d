from functools import partial

import numpy as np
import pytest
from scipy import ndimage

from napari_plaque.core.filters import MaskedFilter, gaussian_in_slices, smooth_known

STACK = np.random.default_rng(0).normal(size=(2, 15, 21)).astype(np.float32)


@pytest.mark.parametrize("mode", ["constant", "nearest", "mirror"])
def test_the_gaussian_agrees_with_scipy(mode):
    expected = ndimage.gaussian_filter(STACK, (0, 0.7, 2), truncate=3, mode=mode)
    assert np.allclose(gaussian_in_slices(STACK, (0.7, 2), 3, mode), expected, atol=1e-5)


def test_nothing_leaks_into_a_mask():
    known = STACK > 0
    smooth = MaskedFilter(partial(ndimage.gaussian_filter, sigma=1), known)
    assert np.allclose(smooth(np.where(known, 7.0, 1000.0)), 7)


def test_a_lone_missing_pixel_is_filled_and_a_gap_stays():
    data = np.ones((9, 9), np.float32)
    data[1, 1] = data[5:] = np.nan
    smooth = smooth_known(data, 0.7, 3, "nearest")
    assert np.allclose(smooth[:5], 1)
    assert np.isnan(smooth[5:]).all()

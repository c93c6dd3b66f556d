import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.grid import Grid
from napari_plaque.core.orientation import reorder, upright
from napari_plaque.core.resample import resample, resample_labels
from napari_plaque.core.volume import Volume
from tests.geometry import AXIS_ORDERS, oblique_grid, patient_points, rotation, stored_as

SLOPE = np.array([1.0, -2.0, 0.5])


def ramp(grid):
    return Volume(500 + patient_points(grid) @ SLOPE, grid)


@pytest.mark.parametrize(("order", "flips"), AXIS_ORDERS)
def test_every_axis_order_is_shown_the_same_way(order, flips):
    volume = ramp(oblique_grid())
    stored = stored_as(volume, order, flips)
    shown = reorder(stored, upright(stored.grid).directions)
    slices_reversed = flips[order.index(0)]
    np.testing.assert_array_equal(shown.data, volume.data[:: -1 if slices_reversed else 1])
    np.testing.assert_allclose(shown.data, ramp(shown.grid).data)


def test_an_isotropic_coronal_scan_is_cut_axially():
    volume = ramp(Grid.axial((8, 9, 10), (0.7, 0.7, 0.7)))
    assert upright(stored_as(volume, (1, 0, 2), (False,) * 3).grid).matches(volume.grid)


def test_grids_match_despite_header_rounding_only():
    grid = oblique_grid()
    assert grid.matches(grid.moved(rotation((0, 0, 0), (1e-5, 0, 0))))
    assert not grid.matches(grid.moved(rotation((0, 0, 0), (0.1, 0, 0))))


def test_a_flat_voxel_is_refused():
    with pytest.raises(PlaqueError, match="no size"):
        Grid.axial((2, 2, 2), (0, 1, 1))


@given(
    angle=st.sampled_from([0.0, 3.0, 40.0]),
    spacing=st.tuples(*[st.floats(0.3, 1.5)] * 3),
    shift=st.tuples(st.floats(-2, 2), st.floats(-2, 2)),
    storage=st.sampled_from(AXIS_ORDERS),
)
@example(angle=40.0, spacing=(1.0, 1.0, 1.0), shift=(1.0, -1.0), storage=AXIS_ORDERS[0])
def test_a_ramp_survives_any_resampling(angle, spacing, shift, storage):
    source = ramp(Grid.axial((40, 60, 70), (0.9, 0.5, 0.4), (-14, -15, -18)))
    target = Grid.axial((3, 5, 4), spacing).moved(rotation((angle, 0, angle)))
    shifts = np.outer([1, 0, -1], shift)
    expected = ramp(target).data + (shifts @ target.directions[:, 1:].T @ SLOPE)[:, None, None]
    found = resample(stored_as(source, *storage), target, shifts)
    np.testing.assert_allclose(found, expected, atol=0.02)


@pytest.mark.parametrize("angle", [0, 0.5])
def test_a_finer_image_is_averaged(angle):
    stripes = np.ones((8, 40, 40)) + 2 * (np.arange(40) % 4 == 0)
    target = Grid.axial((2, 6, 6), (4, 4, 4), (9.5, 9.5, 1.5)).moved(rotation((0, 0, angle)))
    found = resample(Volume(stripes, Grid.axial(stripes.shape, (1, 1, 1))), target)
    np.testing.assert_allclose(found, 1.5, atol=0.01)


def test_what_was_not_imaged_is_missing_but_a_dark_spot_is_not():
    volume = ramp(Grid.axial((5, 20, 20), (2, 1, 1)))
    volume.data[4] = 0
    volume.data[2, :, :4] = 0
    volume.data[1, 8:13, 8:13] = 0
    found = resample(volume, Grid.axial((7, 20, 20), (2, 1, 1)))
    assert np.isnan(found[4:]).all()
    assert np.isnan(found[2, :, :4]).all()
    np.testing.assert_allclose(found[:2], volume.data[:2], rtol=1e-6)


def test_labels_moved_by_half_a_pixel_gain_no_new_value():
    labels = np.tile(np.array([1, 4], dtype=np.uint8), (2, 6, 3))
    grid = Grid.axial(labels.shape, (1, 1, 1))
    found = resample_labels(Volume(labels, grid), grid.moved(rotation((0, 0, 0), (0.5, 0.5, 0))))
    assert set(np.unique(found)) - {0} == {1, 4}

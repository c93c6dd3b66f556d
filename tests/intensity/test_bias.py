import numpy as np
import pytest

from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.grid import Grid
from napari_plaque.core.volume import Volume
from napari_plaque.intensity.bias import estimate_bias
from napari_plaque.io.volumes import read_volume
from napari_plaque.study.whole_images import correct_bias
from tests.geometry import stored_as

SPACING = np.array([2.0, 0.5, 0.4])
pytestmark = pytest.mark.parametrize("method", ["coil", "n4"])


def scene(slices=8):
    """Muscle with bright and dark patches around a plaque, the field on it, and the plaque."""
    z, y, x = (np.indices((slices, 80, 100)).T * SPACING).T
    tissue = np.select([np.hypot(y - 7, x - 30) < 5, np.hypot(y - 32, x - 8) < 5], [2.2, 0.4], 1.0)
    plaque = np.hypot(y - 20, x - 20) < 6
    tissue[plaque] = 1.3
    field = np.exp(0.012 * (y - 20) + 0.005 * z - 0.0002 * (x - 20) ** 2)
    noise = np.random.default_rng(0).normal(0, 0.04, tissue.shape)
    return (300 * (tissue + noise) * field).astype(np.float32), field, plaque


def field_of(image, method, ignore=None):
    smoothness = {"coil": 8, "n4": 20}[method]
    return estimate_bias({"T1": image}, SPACING, method, smoothness, ignore)["T1"]


@pytest.mark.parametrize("slices", [1, 3, 8])
def test_a_known_field_is_found_and_the_plaque_keeps_its_contrast(method, slices):
    image, field, plaque = scene(slices)
    found = field_of(image, method, plaque)
    assert np.log(found / field).std() < 0.3 * np.log(field).std()
    corrected = image / found
    assert corrected[plaque].mean() / np.median(corrected[~plaque]) == pytest.approx(1.3, abs=0.04)


@pytest.mark.parametrize("filler", [0, np.nan, np.inf, -1])
def test_a_masked_background_takes_no_part(method, filler):
    image, field, plaque = scene()
    image[:, :, :20] = image[0] = filler
    found = field_of(image, method, plaque)
    assert np.isfinite(found).all()
    assert np.log(found / field)[1:, :, 20:].std() < 0.3 * np.log(field).std()


def test_a_signed_map_is_refused_and_a_blank_image_is_left_alone(method):
    image, _, _ = scene()
    with pytest.raises(PlaqueError, match=f'negative values, so bias = "{method}"'):
        field_of(image - image.mean(), method)
    for level in (0, 5):
        np.testing.assert_allclose(field_of(np.full_like(image, level), method), 1, atol=1e-4)


def test_the_stored_axis_order_and_the_units_do_not_matter(method):
    image, _, _ = scene()
    grid, order = Grid.axial(image.shape, SPACING), ((0, 2, 1), (True, False, True))
    plain = correct_bias(Volume(image, grid), method).field
    turned = correct_bias(stored_as(Volume(image / 1000, grid), *order), method).field
    np.testing.assert_allclose(turned.data, stored_as(plain, *order).data, rtol=2e-3)


@pytest.mark.real_data
def test_shading_added_to_a_real_brain_is_taken_out(method, real_data):
    brain = read_volume(real_data / "brain-raw" / "study1_T2W.nii.gz")
    ramp = np.exp(np.linspace(-0.4, 0.4, brain.grid.shape[2], dtype=np.float32))
    plain, shaded = (
        correct_bias(Volume(data, brain.grid), method).field.data
        for data in (brain.data, brain.data * ramp)
    )
    head = brain.data > brain.data.mean()
    added = np.log(np.broadcast_to(ramp, head.shape)[head])
    assert (np.log(shaded / plain)[head] - added).std() < 0.5 * added.std()

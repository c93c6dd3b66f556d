from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage
from skimage.registration import phase_cross_correlation

from napari_plaque.core.errors import Cancelled, PlaqueError
from napari_plaque.core.progress import Progress
from napari_plaque.core.resample import find_missing, resample, resample_labels
from napari_plaque.core.tissues import LUMEN, WALL
from napari_plaque.phantom.neck import Scanner, simulate_neck
from napari_plaque.phantom.plaque import CALCIFICATION, CORE, FIBROUS, HEMORRHAGE, LOOSE_MATRIX

STILL = Scanner(noise=0, coil_falloff=1, motion_mm=0, through_plane_mm=0)


def small(seed=3, **options):
    defaults = {"pixels": 96, "sides": ("left",), "contrasts": ("T1",)}
    return simulate_neck(seed, **defaults | options)


def index_of(neck, side):
    return tuple(
        neck.vessel.grid.map_patient_to_indices(neck.lumen_points[side]).round().astype(int)
    )


@pytest.fixture(scope="module")
def whole():
    return simulate_neck(3)


def test_the_default_scan_has_lius_geometry(whole):
    grid = whole.vessel.grid
    assert grid.shape == (10, 512, 512)
    assert grid.spacing.tolist() == [2, 0.3125, 0.3125]
    assert list(whole.images) == ["T1", "T2", "PD", "TOF", "CET1", "MPRAGE"]
    assert all(
        part.grid.matches(grid) for part in (*whole.images.values(), whole.truth, whole.bias)
    )
    assert whole.vessel.data.dtype == whole.truth.data.dtype == np.uint8
    assert np.array_equal(whole.truth.data > 0, whole.vessel.data == WALL)


def test_the_neck_is_surrounded_by_rayleigh_noise_and_no_padding(whole):
    image = whole.images["PD"].data
    assert image.dtype == np.int16
    for air in (image[:, :20], image[:, -20:], image[..., :20], image[..., -20:]):
        expected = Scanner().gain * Scanner().noise * np.sqrt(np.pi / 2)
        assert air.mean() == pytest.approx(expected, rel=0.02)
    assert not find_missing(image.astype(float)).any()


def test_each_side_has_one_artery_that_divides(whole):
    assert whole.lumen_points["right"][0] < -15 < 15 < whole.lumen_points["left"][0]
    lumens, count = ndimage.label(whole.vessel.data == LUMEN, np.ones((3, 3, 3)))
    assert count == 2
    assert {lumens[index_of(whole, side)] for side in ("right", "left")} == {1, 2}
    assert [ndimage.label(lumens[index])[1] for index in (0, -1)] == [2, 4]


def test_blood_is_black_except_in_time_of_flight(whole):
    shifts = whole.shifts_mm["left"]
    for name, image in whole.images.items():
        aligned = resample(image, image.grid, shifts[name]) / whole.bias.data / Scanner().gain
        blood = aligned[index_of(whole, "left")]
        assert blood > 2 if name == "TOF" else blood < 0.6


@pytest.mark.parametrize("side", ["right", "left"])
def test_each_artery_lies_where_its_shifts_say(side):
    options = {"slices": 3, "pixels": 256, "contrasts": ("T1", "T2"), "sides": ("right", "left")}
    still = simulate_neck(5, scanner=STILL, **options)
    moved = simulate_neck(5, scanner=replace(STILL, motion_mm=2), **options)
    assert np.array_equal(moved.images["T1"].data, still.images["T1"].data)
    assert not moved.shifts_mm[side]["T1"].any()
    assert not np.allclose(moved.shifts_mm["left"]["T2"], moved.shifts_mm["right"]["T2"], atol=0.3)
    _, row, column = index_of(still, side)
    window = np.s_[:, row - 40 : row + 40, column - 40 : column + 40]
    before, after = (neck.images["T2"].data[window].astype(float) for neck in (still, moved))
    taper = np.outer(np.hanning(80), np.hanning(80))
    for first, second, shift in zip(before, after, moved.shifts_mm[side]["T2"], strict=True):
        edges = (taper * ndimage.gaussian_laplace(image, 1) for image in (second, first))
        found = phase_cross_correlation(*edges, upsample_factor=20, normalization=None)[0]
        assert found * STILL.pixel_mm == pytest.approx(shift, abs=0.06)


def test_the_bias_is_the_profile_in_every_contrast():
    options = {"slices": 2, "contrasts": ("T1", "CET1")}
    flat = small(scanner=replace(STILL, motion_mm=2), **options)
    shaded = small(scanner=replace(STILL, motion_mm=2, coil_falloff=1.8), **options)
    assert np.allclose(flat.bias.data, 1)
    for name, image in flat.images.items():
        ratio = shaded.images[name].data / image.data / shaded.bias.data
        assert np.percentile(np.abs(ratio - 1), 95) < 0.02
    slope = np.hypot(*np.gradient(np.log(shaded.bias.data[0]), STILL.pixel_mm))[48, 48]
    assert np.exp(15 * slope) == pytest.approx(1.8, abs=0.2)


def test_the_truth_marks_what_the_images_show():
    neck = small(scanner=STILL, contrasts=("T2", "CET1", "MPRAGE"))

    def mean(contrast, tissue):
        return neck.images[contrast].data[neck.truth.data == tissue].mean()

    assert mean("T2", CALCIFICATION) < mean("T2", FIBROUS) < mean("T2", LOOSE_MATRIX)
    assert mean("CET1", CORE) < mean("CET1", FIBROUS)
    assert mean("MPRAGE", HEMORRHAGE) > 1.5 * mean("MPRAGE", FIBROUS)


def test_a_cut_out_shows_the_same_subject(whole):
    part = small(pixels=160, contrasts=("tof",), scanner=Scanner(noise=0.2, fat_signal=1.5))
    assert list(part.shifts_mm) == list(part.lumen_points) == ["left"]
    assert np.array_equal(resample_labels(whole.truth, part.truth.grid), part.truth.data)
    assert np.allclose(resample(whole.bias, part.bias.grid), part.bias.data, rtol=1e-4)
    assert np.array_equal(part.shifts_mm["left"]["TOF"], whole.shifts_mm["left"]["TOF"])
    assert ndimage.center_of_mass(part.vessel.data)[1:] == pytest.approx((80, 80), abs=12)


@pytest.mark.parametrize("seed", range(3))
def test_another_scanner_sees_the_same_anatomy(seed):
    scanner = Scanner.random(seed)
    assert scanner == Scanner.random(seed) != Scanner.random(seed + 1)
    usual, other = small(slices=9), small(slices=1, scanner=scanner)
    labels = resample_labels(usual.truth, other.truth.grid)
    assert np.mean((labels == other.truth.data)[labels > 0]) > 0.8
    assert other.vessel.data[index_of(other, "left")] == LUMEN


def test_the_seed_alone_decides_an_image():
    alone, among = small(contrasts=("T2",)), small(contrasts=("PD", "T2"))
    assert np.abs(alone.images["T2"].data - among.images["T2"].data).max() <= 1
    assert np.array_equal(alone.images["T2"].data, small(contrasts=("T2",)).images["T2"].data)
    assert not np.array_equal(alone.truth.data, small(4).truth.data)


def test_hemorrhage_can_be_labeled_as_core():
    apart, merged = small(), small(hemorrhage=False)
    bleeding = apart.truth.data == HEMORRHAGE
    assert bleeding.any()
    assert np.array_equal(merged.truth.data, np.where(bleeding, CORE, apart.truth.data))
    assert np.array_equal(merged.images["T1"].data, apart.images["T1"].data)


def test_progress_rises_and_can_cancel():
    seen = []
    small(progress=Progress(lambda fraction, text: seen.append(fraction)))
    assert np.diff(seen).min() > -1e-9
    assert seen[-1] == 1
    with pytest.raises(Cancelled):
        small(progress=Progress(is_cancelled=lambda: True))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"contrasts": ("T1", "FLAIR")}, "FLAIR"),
        ({"contrasts": ()}, "contrasts"),
        ({"sides": ("top",)}, "top"),
        ({"sides": ()}, "sides"),
        ({"slices": 0}, "0 slices"),
        ({"pixels": 100_000}, "100000 pixels"),
        ({"seed": -1}, "seed"),
    ],
)
def test_impossible_requests_are_refused(options, cause):
    with pytest.raises(PlaqueError, match=cause):
        small(**options)

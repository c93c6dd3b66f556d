"""Listing and reading exports that are built here, so that the answer is known."""

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st

from napari_plaque.core.errors import Cancelled, PlaqueError
from napari_plaque.core.grid import Grid
from napari_plaque.core.orientation import reorder
from napari_plaque.core.progress import Progress
from napari_plaque.core.volume import Volume
from napari_plaque.io.dicom.pixels import read_series, read_thumbnail
from napari_plaque.io.dicom.series import list_series
from tests.dicom_builder import as_enhanced, save, slice_datasets, write_series
from tests.geometry import AXIS_ORDERS, oblique_grid, rotation, stored_as

BOTH_KINDS = pytest.mark.parametrize("enhanced", [False, True], ids=["classic", "enhanced"])


def noise(grid=None, seed=0, low=0):
    grid = grid or oblique_grid((4, 20, 24))
    return Volume(np.random.default_rng(seed).integers(low, 2000, grid.shape, np.int16), grid)


def store(folder, datasets, enhanced):
    return save(folder, [as_enhanced(datasets)] if enhanced else datasets)


def assert_holds(series, expected):
    volume = reorder(read_series(series), expected.grid.directions)
    assert volume.grid.matches(expected.grid)
    np.testing.assert_array_equal(volume.data, expected.data)


def assert_refused(series, *words):
    assert series.grid is None
    assert all(word in series.problem for word in words), series.problem
    with pytest.raises(PlaqueError) as caught:
        read_series(series)
    assert str(caught.value) == series.problem


@given(st.sampled_from(AXIS_ORDERS), st.booleans(), st.tuples(*[st.integers(-90, 90)] * 3))
def test_any_orientation_comes_back_in_place(tmp_path_factory, axes, enhanced, angles):
    folder = tmp_path_factory.mktemp("export")
    volume = noise(oblique_grid((3, 4, 5)).moved(rotation(angles)), low=-2000)
    write_series(folder, stored_as(volume, *axes), enhanced=enhanced)
    (series,) = list_series(folder)
    assert_holds(series, volume)


@BOTH_KINDS
def test_simpleitk_reads_the_same(tmp_path, enhanced):
    files = write_series(tmp_path, noise(), enhanced=enhanced)
    image = sitk.ReadImage(str(files[0]) if enhanced else [str(file) for file in files])
    volume = read_series(*list_series(tmp_path))
    np.testing.assert_array_equal(volume.data, sitk.GetArrayFromImage(image))
    corner = image.TransformIndexToPhysicalPoint((23, 19, 3))
    np.testing.assert_allclose(volume.grid.map_indices_to_patient((3, 19, 23)), corner, atol=1e-4)


@BOTH_KINDS
def test_a_gap_is_named_and_never_evened_out(tmp_path, enhanced):
    datasets = slice_datasets(noise(Grid.axial((5, 4, 4), (2, 1, 1))), 5, "T1")
    del datasets[2]
    store(tmp_path, datasets, enhanced)
    assert_refused(*list_series(tmp_path), "series 5 has", "gap of 4 mm", "z = 2 and 6 mm")


def test_rounded_positions_are_no_gap(tmp_path):
    datasets = slice_datasets(noise(oblique_grid((12, 4, 4), (0.625, 1, 1))))
    for dataset in datasets:
        dataset.ImagePositionPatient = [f"{x:.2f}" for x in dataset.ImagePositionPatient]
    save(tmp_path, datasets)
    assert list_series(tmp_path)[0].grid.spacing[0] == pytest.approx(0.625, abs=0.002)


@pytest.mark.parametrize(
    ("first", "second", "enhanced"),
    [
        (first, second, enhanced)
        for first, second in [
            ({"EchoTime": 10}, {"EchoTime": 80}),
            ({"EchoTime": 30}, {"EchoTime": 31}),
            ({"TemporalPositionIdentifier": 1}, {"TemporalPositionIdentifier": 2}),
            ({"DiffusionBValue": 0}, {"DiffusionBValue": 500}),
            ({}, {"ImageType": ["ORIGINAL", "PRIMARY", "P"]}),
        ]
        for enhanced in (False, True)
    ]
    + [({"AcquisitionTime": "101500"}, {"AcquisitionTime": "101600"}, False)],
)
def test_volumes_under_one_uid_are_separate(tmp_path, first, second, enhanced):
    a, b = noise(seed=1), noise(seed=2)
    store(tmp_path, slice_datasets(a, 5, **first) + slice_datasets(b, 5, **second), enhanced)
    listed = list_series(tmp_path)
    assert [series.key for series in listed] == ["5.1", "5.2"]
    assert_holds(listed[0], a)
    assert_holds(listed[1], b)


@BOTH_KINDS
def test_three_planes_under_one_uid_are_a_localizer(tmp_path, enhanced):
    grid = Grid.axial((3, 8, 8), (5, 1, 1))
    planes = [noise(grid.moved(rotation(turn))) for turn in [(0, 0, 0), (90, 0, 0), (0, 90, 0)]]
    store(tmp_path, [one for plane in planes for one in slice_datasets(plane)], enhanced)
    for series, plane in zip(list_series(tmp_path), planes, strict=True):
        assert series.is_localizer
        assert_holds(series, plane)


def test_timing_that_varies_by_slice_does_not_split(tmp_path):
    datasets = slice_datasets(noise())
    for index, dataset in enumerate(datasets):
        dataset.update({"AcquisitionNumber": index % 2, "EchoTime": 9 + index / 10})
        dataset.update({"InversionTime": 300 + index, "RepetitionTime": 800 + 40 * index})
    save(tmp_path, datasets)
    (series,) = list_series(tmp_path)
    assert_holds(series, noise())


def test_unmarked_repeats_with_a_lost_slice_are_not_mixed(tmp_path):
    save(tmp_path, slice_datasets(noise(seed=1))[1:] + slice_datasets(noise(seed=2)))
    assert_refused(*list_series(tmp_path), "more pictures at some slice positions")


@BOTH_KINDS
def test_equal_tissue_has_equal_value_whatever_the_slope(tmp_path, enhanced):
    grid = oblique_grid((4, 5, 6))
    datasets = slice_datasets(Volume(np.full(grid.shape, 600.0), grid), slopes=[1, 0.5, 2, 3])
    for dataset in datasets[1:]:
        dataset.RescaleIntercept = -100
    store(tmp_path, datasets, enhanced)
    data = read_series(*list_series(tmp_path)).data
    assert [np.unique(picture).tolist() for picture in data] == [[600], [500], [500], [500]]


@BOTH_KINDS
def test_a_circle_on_oblong_pixels_stays_a_circle(tmp_path, enhanced):
    y, x = np.meshgrid(0.3 * np.arange(-40, 40), 0.6 * np.arange(-25, 25), indexing="ij")
    disc = Volume(
        (np.hypot(x - 0.3, y - 0.15) < 9)[None].astype(np.uint8), Grid.axial((1, 80, 50), (2, 1, 1))
    )
    write_series(tmp_path, disc, enhanced=enhanced, PixelSpacing=[0.3, 0.6])
    volume = read_series(*list_series(tmp_path))
    assert volume.data.sum() * volume.grid.pixel_area == pytest.approx(np.pi * 81, rel=0.01)
    points = volume.grid.map_indices_to_patient(np.argwhere(volume.data))
    np.testing.assert_allclose(np.ptp(points, axis=0), (18, 18, 0), atol=1.3)
    assert volume.grid.spacing[0] == pytest.approx(2)


@BOTH_KINDS
def test_gantry_tilt_stays_in_the_affine(tmp_path, enhanced):
    affine = Grid.axial((4, 6, 6), (2, 1, 1)).moved(rotation((20, 0, 0))).affine.copy()
    affine[:3, 0] = (0, 0, 2)
    volume = noise(Grid((4, 6, 6), affine))
    write_series(tmp_path, volume, enhanced=enhanced)
    assert_holds(*list_series(tmp_path), volume)


@pytest.mark.parametrize(
    ("attributes", "cause"),
    [
        ({"ImageType": ["ORIGINAL", "PRIMARY", "M", "MOSAIC"]}, "mosaic"),
        ({"ImagePositionPatient": None}, "position"),
        ({"PixelSpacing": [0, 0]}, "pixel size"),
        ({"ImageOrientationPatient": [0] * 6}, "direction"),
        ({"PhotometricInterpretation": "PALETTE COLOR"}, "color"),
    ],
)
def test_what_cannot_be_placed_is_refused(tmp_path, attributes, cause):
    write_series(tmp_path, noise(), **attributes)
    assert_refused(*list_series(tmp_path), cause)


@pytest.mark.parametrize("axes", [axes for axes in AXIS_ORDERS if axes[0][0] == 0][::3])
def test_the_thumbnail_is_upright_and_in_proportion(tmp_path, axes):
    data = np.zeros((3, 20, 20), np.int16)
    data[1, :10, 10:] = 700  # In front, on the patient's left.
    write_series(tmp_path, stored_as(Volume(data, Grid.axial(data.shape, (3, 0.5, 1))), *axes))
    expected = np.zeros((48, 96), np.uint8)
    expected[:24, 48:] = 255
    np.testing.assert_array_equal(read_thumbnail(*list_series(tmp_path)), expected, strict=True)


def test_listing_and_reading_can_be_cancelled(tmp_path):
    write_series(tmp_path, noise())
    stopped = Progress(is_cancelled=lambda: True)
    with pytest.raises(Cancelled):
        list_series(tmp_path, stopped)
    with pytest.raises(Cancelled):
        read_series(*list_series(tmp_path), stopped)


def stacks(volume, parts, **attributes):
    datasets = slice_datasets(volume, 5, "t1_tse", **attributes)
    for number, part in enumerate(parts, 1):
        for dataset in datasets[part]:
            dataset.StackID = str(number)
    return [dataset for part in parts for dataset in datasets[part]]


@BOTH_KINDS
@pytest.mark.parametrize(
    "parts", [np.s_[8:, :4, 4:8], np.s_[::2, 1::2], np.s_[:11, 11:]], ids=["abut", "mesh", "11+1"]
)
def test_stacks_that_line_up_are_one_volume_for_each_echo(tmp_path, enhanced, parts):
    first, second = (noise(oblique_grid((12, 6, 8)), seed) for seed in (1, 2))
    datasets = stacks(first, parts, EchoTime=10) + stacks(second, parts, EchoTime=50)
    store(tmp_path, datasets, enhanced)
    for series, expected in zip(list_series(tmp_path), (first, second), strict=True):
        assert_holds(series, expected)


def test_stacks_with_a_gap_between_them_stay_apart(tmp_path):
    save(tmp_path, stacks(noise(oblique_grid((12, 6, 8))), np.s_[:4, 6:]))
    assert [series.shape[0] for series in list_series(tmp_path)] == [4, 6]


def test_a_lone_slice_with_no_thickness_is_given_none(tmp_path):
    for name, thickness in (("a", None), ("b", 2)):
        write_series(tmp_path / name, noise(oblique_grid((1, 4, 4))), SliceThickness=thickness)
        assert list_series(tmp_path / name)[0].grid.has_thickness == bool(thickness)

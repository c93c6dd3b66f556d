from functools import cache

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from threadpoolctl import threadpool_limits

from napari_plaque.core.errors import Cancelled
from napari_plaque.core.grid import Grid, map_points
from napari_plaque.core.progress import Progress
from napari_plaque.core.volume import Volume
from napari_plaque.io.volumes import read_volume
from napari_plaque.phantom.neck import simulate_neck
from napari_plaque.register.rigid import find_rigid_motion
from tests.geometry import AXIS_ORDERS, patient_points, rotation, stored_as

PIXEL_MM = 0.6
STILL = np.eye(4)
TILT = rotation((10, -7, 15))
MOTION = rotation((4, -3, 5), (4.0, -5.0, 3.0))
T1, T2 = (1.0, 3.0, 2.0, 4.0), (4.0, 1.0, 3.5, 2.0)


def centered(shape, spacing, tilt=TILT):
    origin = -(np.subtract(shape, 1) * spacing)[::-1] / 2
    return Grid.axial(shape, spacing, origin).moved(tilt)


CROP = centered((12, 100, 80), (2.0, 0.5, 0.6))
WIDE = centered((16, 110, 110), (2.5, 0.7, 0.7), rotation((4, 0, 0)))


@cache
def anatomy(seed):
    field = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(64,) * 3), 2.5)
    return field / field.std()


def scan(grid, signals, motion=STILL, seed=0, tubes=False):
    """Four tissues with soft borders, under a coil, with noise; the patient moved by `motion`."""
    places = patient_points(grid)
    points = map_points(np.linalg.inv(motion), places)
    if tubes:
        points[..., 2] = 0
    field = ndimage.map_coordinates(anatomy(seed), np.moveaxis(points / 1.5 + 32, -1, 0), order=1)
    image = np.interp(field, [-0.9, -0.5, -0.2, 0.2, 0.5, 0.9], np.repeat(signals, 2)[1:-1])
    coil = np.exp(places[..., 0] / 40)
    noise = np.random.default_rng(int(signals[0])).normal(0, 0.15, grid.shape)
    return Volume(image * coil + noise, grid)


def miss(fit, motion, grid=CROP):
    points = grid.map_indices_to_patient(grid.corners)
    return np.linalg.norm(map_points(fit.fixed_to_moving - motion, points), axis=1).max()


@pytest.fixture(scope="module")
def pair():
    return scan(CROP, T1), scan(WIDE, T2, MOTION)


@settings(max_examples=6)
@given(st.tuples(*[st.floats(-4.6, 4.6)] * 6))
def test_recovers_a_known_motion(parameters):
    motion = rotation(parameters[:3], parameters[3:])
    fit = find_rigid_motion(scan(CROP, T1), scan(WIDE, T2, motion))
    assert miss(fit, motion) < PIXEL_MM
    assert not fit.doubtful
    turn = fit.fixed_to_moving[:3, :3]
    np.testing.assert_allclose(turn @ turn.T, np.eye(3), atol=1e-9)


def test_either_scan_may_be_the_smaller(pair):
    fit = find_rigid_motion(*pair[::-1])
    assert miss(fit, np.linalg.inv(MOTION)) < PIXEL_MM
    assert not fit.doubtful


def test_a_sagittal_scan_far_from_the_origin(pair):
    far = rotation((0, 0, 0), (300, -200, 900))
    sagittal = scan(centered((60, 60, 60), (1.2, 1.0, 1.0), rotation((0, 90, 0))), T2, MOTION)
    fixed, moving = (Volume(image.data, image.grid.moved(far)) for image in (pair[0], sagittal))
    assert (
        miss(find_rigid_motion(fixed, moving), far @ MOTION @ np.linalg.inv(far), fixed.grid)
        < PIXEL_MM
    )


@pytest.mark.parametrize("storage", AXIS_ORDERS[13::16])
def test_axis_order_changes_nothing(pair, storage):
    stored = find_rigid_motion(*(stored_as(image, *storage) for image in pair))
    assert miss(stored, find_rigid_motion(*pair).fixed_to_moving) < 1e-3


def test_thread_count_changes_nothing(pair):
    fits = []
    for threads in (1, 2):
        with threadpool_limits(threads):
            fits.append(find_rigid_motion(*pair).fixed_to_moving)
    np.testing.assert_allclose(*fits, atol=1e-4)


@pytest.mark.parametrize("scale", [1e-20, -1.0, 1e20])
def test_gaps_padding_and_any_units(pair, scale):
    fixed, moving = ((image.data - 2.5) * scale for image in pair)
    fixed[np.random.default_rng(0).random(fixed.shape) < 0.02] = np.nan
    fixed[0] = fixed[:, :20] = moving[:, :, :35] = moving[-3:] = 0
    moving[:2] = np.nan
    fit = find_rigid_motion(Volume(fixed, CROP), Volume(moving, WIDE))
    assert miss(fit, MOTION) < PIXEL_MM
    assert not fit.doubtful


@pytest.mark.parametrize("slices", [1, 3])
def test_thin_stacks_move_only_in_their_plane(slices):
    grid = centered((slices, 100, 100), (2.0, 0.5, 0.5))
    in_plane = TILT @ rotation((0, 0, 6), (5, -4, 0)) @ TILT.T
    fit = find_rigid_motion(scan(grid, T1), scan(grid, T2, in_plane))
    assert miss(fit, in_plane, grid) < 0.2
    assert not fit.doubtful
    normal = grid.directions[:, 0]
    np.testing.assert_allclose(normal @ fit.fixed_to_moving[:3], [*normal, 0], atol=1e-9)


@pytest.mark.parametrize("slices", [1, 3])
def test_a_thin_stack_is_found_in_a_thick_one(pair, slices):
    thin = scan(centered((slices, 100, 100), (2.0, 0.5, 0.5)), T1)
    corners = thin.grid.map_indices_to_patient(thin.grid.corners)
    backward = np.linalg.inv(find_rigid_motion(pair[1], thin).fixed_to_moving)
    for found in (find_rigid_motion(thin, pair[1]).fixed_to_moving, backward):
        off = map_points(found - MOTION, corners) @ thin.grid.directions
        # One slice shows its tilt only as slowly changing anatomy. The best score itself lies 1°
        # off, 0.7 mm at the corners, however long the fit runs; so a pixel holds within the plane.
        assert np.linalg.norm(off[:, 1:] if slices == 1 else off, axis=1).max() < PIXEL_MM
        assert np.linalg.norm(off, axis=1).max() < thin.grid.spacing[0] / 2


def test_straight_tubes_do_not_slide():
    motion = rotation((0, 0, 4), (3, 2, 0))
    fit = find_rigid_motion(scan(CROP, T1, tubes=True), scan(WIDE, T2, motion, tubes=True))
    assert miss(fit, motion) < PIXEL_MM


def test_other_anatomy_is_doubtful(pair):
    assert find_rigid_motion(pair[0], scan(WIDE, T2, seed=1)).doubtful


def test_too_large_a_motion_is_doubtful(pair):
    assert find_rigid_motion(pair[0], scan(WIDE, T2, rotation((0, 0, 20)))).doubtful
    assert find_rigid_motion(pair[0], scan(WIDE, T2, rotation((0, 0, 0), (25, 0, 0)))).doubtful


def test_poor_overlap_is_doubtful(pair):
    beside = CROP.crop(np.s_[0:12, 95:195, 0:80])
    mostly_missing = scan(CROP, T2)
    mostly_missing.data[:, 20:] = np.nan
    assert find_rigid_motion(pair[0], mostly_missing).doubtful
    assert find_rigid_motion(pair[0], scan(beside, T2)).doubtful


@pytest.mark.parametrize(
    "other",
    [
        Volume(np.zeros(CROP.shape), CROP),
        Volume(np.full(CROP.shape, np.nan), CROP),
        Volume(np.arange(6).reshape(1, 2, 3), centered((1, 2, 3), (1.0, 1.0, 1.0))),
        Volume(np.arange(9).reshape(1, 1, 9), centered((1, 1, 9), (1.0, 1.0, 1.0))),
        Volume(np.ones(CROP.shape), CROP.moved(rotation((0, 0, 0), (0, 0, 500)))),
    ],
)
def test_nothing_to_compare_gives_a_doubtful_identity(pair, other):
    for fit in (find_rigid_motion(pair[0], other), find_rigid_motion(other, pair[0])):
        assert fit.doubtful
        assert miss(fit, STILL) == 0


def test_progress_rises_and_can_cancel(pair):
    seen = []
    find_rigid_motion(*pair, Progress(lambda fraction, text: seen.append(fraction)))
    assert np.diff(seen).min() > -1e-9
    assert seen[-1] == 1
    seen.clear()
    with pytest.raises(Cancelled):
        find_rigid_motion(*pair, Progress(lambda f, _: seen.append(f), lambda: len(seen) > 30))


def test_a_simulated_artery():
    neck = simulate_neck(5, pixels=192, contrasts=["T1", "TOF"], sides=["left"])
    crop = neck.images["T1"].crop(np.s_[0:10, 16:176, 16:176])
    fit = find_rigid_motion(crop, neck.images["TOF"])
    point = neck.vessel.grid.map_indices_to_patient(np.argwhere(neck.vessel.data).mean(0))
    shift = map_points(fit.fixed_to_moving, point) - point
    np.testing.assert_allclose(shift[1::-1], neck.shifts_mm["left"]["TOF"].mean(0), atol=0.2)
    assert not fit.doubtful


@pytest.mark.real_data
@pytest.mark.parametrize("name", ["T1W", "T2W"])
def test_a_real_head_agrees_with_its_authors(real_data, name):
    flair = read_volume(real_data / "brain-raw/study1_FLAIR.nii.gz")
    fit = find_rigid_motion(flair, read_volume(real_data / f"brain-raw/study1_{name}.nii.gz"))
    authors = sitk.ReadTransform(real_data / f"brain-raw/study1_{name}_intrastudy_to_FLAIR.txt")
    head = flair.grid.map_indices_to_patient(np.argwhere(flair.data > flair.data.mean())[::1000])
    target = [authors.TransformPoint(point) for point in head.tolist()]
    assert np.linalg.norm(map_points(fit.fixed_to_moving, head) - target, axis=1).mean() < 0.7
    assert not fit.doubtful

import numpy as np
import pytest
from scipy import ndimage

from napari_plaque.register.engine import (
    Channel,
    Pairs,
    Raster,
    Transform,
    fit_deformable,
    refine_linear,
    scales_between,
    search_pose,
)
from napari_plaque.register.engine.content import without_padding
from tests.register.scenes import bend, distance, inside, pose, restained, section


def error(found, truth, image):
    return distance(found.map_points(inside(image)), truth.map_points(inside(image))).mean()


def signed(mask):
    return ndimage.distance_transform_edt(~mask) - ndimage.distance_transform_edt(mask)


@pytest.mark.parametrize("seed", range(4))
def test_search_finds_any_turn_side_and_scale(seed):
    rng, image = np.random.default_rng(seed), section(seed)
    truth = pose(rng.uniform(0, 360), rng.uniform(0.75, 1.35), seed % 2)
    channel = Channel(Raster(image), Raster(restained(image, truth)))
    found = search_pose([channel], scales_between(0.7, 1.4))
    assert error(found.best.fixed_to_moving, truth, image) < 0.7
    assert found.ambiguity < 0.6


def test_a_symmetric_section_is_ambiguous():
    image = Raster(section(1) + section(1)[:, ::-1])
    assert search_pose([Channel(image, image)]).ambiguity > 0.9
    assert not search_pose([Channel(image, image)], mirror=False).best.fixed_to_moving.mirrored


def test_rigid_stays_rigid():
    image, truth = section(2), pose(40)
    channel = Channel(Raster(image), Raster(restained(image, truth)))
    found = refine_linear([channel], pose(44, new_center=147), "rigid")
    np.testing.assert_allclose(np.linalg.svd(found.matrix[:2, :2])[1], 1)
    assert error(found, truth, image) < 0.2


@pytest.mark.parametrize("metric", ["correlation", "mutual-information"])
def test_a_bend_is_recovered(metric):
    image, truth = section(3), bend(3).then(pose(70))
    channel = Channel(Raster(image), Raster(restained(image, truth)), metric)
    assert error(pose(70), truth, image) > 2.5
    assert error(fit_deformable([channel], pose(70)), truth, image) < 0.7


def test_distance_maps_alone_match_outlines_in_other_units():
    image, truth = section(4), bend(4).then(pose(200, 1.2))
    ours, theirs = image > 0, restained(image, truth) < 170
    channel = Channel(Raster(signed(ours) * 0.1, 0.1), Raster(signed(theirs)), "distance")
    start = search_pose([channel], [12]).best.fixed_to_moving
    rim = np.argwhere(np.abs(signed(ours)) == 1)[:, ::-1] * 0.1
    landed = fit_deformable([channel], start).map_points(rim)
    assert np.abs(ndimage.map_coordinates(signed(theirs), landed.T[::-1], order=1)).mean() < 1.5


def test_a_landmark_pulls_its_place_and_leaves_the_far_side():
    image = Raster(section(5))
    channels = [Channel(image, image)]
    first = fit_deformable(channels, Transform.identity())
    second = fit_deformable(channels, first, Pairs([[70, 70]], [[74, 67]]))
    assert distance(second.map_points([70, 70]), (74, 67)) < 1
    assert distance(second.map_points([135, 135]), (135, 135)) < 0.3


def test_crossed_landmarks_do_not_fold():
    image = Raster(section(5))
    crossed = Pairs([[80, 100], [120, 100]], [[120, 100], [80, 100]], weight=100)
    fit = fit_deformable([Channel(image, image)], Transform.identity(), crossed)
    assert 0.1 < fit.jacobian_range(image)[0] < 0.6


def test_padding_is_missing_but_a_background_is_not():
    image = section(6)
    assert np.isfinite(without_padding(image)).all()
    padded = without_padding(np.pad(image + 1, 30))
    assert np.isnan(padded[:30]).all()
    assert np.isfinite(padded[35:-35, 35:-35]).all()

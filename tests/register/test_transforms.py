import json

import numpy as np
import pytest
import SimpleITK as sitk

from napari_plaque.core.errors import PlaqueError
from napari_plaque.register.engine import (
    Pairs,
    Raster,
    Transform,
    fit_landmarks,
    warp_image,
    warp_labels,
    write_itk_transform,
)
from tests.geometry import rotation
from tests.register.scenes import bend, pose, section

POINTS = np.random.default_rng(0).uniform(-20, 220, (40, 2))
CHAIN = pose(10, new_center=100).then(bend(1)).then(pose(130, 1.2, mirror=True))


def test_points_go_there_and_back():
    np.testing.assert_allclose(
        CHAIN.inverse().map_points(CHAIN.map_points(POINTS)), POINTS, 0, 1e-4
    )
    assert np.isnan(CHAIN.map_points([np.nan, 1])).all()


def test_jacobian_is_one_for_a_matrix_and_shows_a_fold():
    over = Raster(np.zeros((200, 200)))
    assert pose(30, 2, mirror=True).jacobian_range(over) == pytest.approx((1, 1), abs=1e-3)
    assert bend(1, amount=80).jacobian_range(over)[0] < 0


def test_json_keeps_the_transform():
    saved = json.loads(json.dumps(CHAIN.to_dict()))
    np.testing.assert_allclose(
        Transform.from_dict(saved).map_points(POINTS), CHAIN.map_points(POINTS)
    )
    with pytest.raises(PlaqueError, match="newer"):
        Transform.from_dict(saved | {"version": 99})
    with pytest.raises(PlaqueError, match="damaged"):
        Transform.from_dict(saved | {"steps": [{"matrix": [[0] * 3] * 3}]})


@pytest.mark.parametrize("case", ["linear", "2d", "lifted", "3d"])
def test_simpleitk_maps_points_alike(tmp_path, case):
    solid = bend(2, ndim=3).then(Transform.linear(rotation((10, 20, 30), (1, 2, 3))))
    transform = {"linear": pose(20), "3d": solid}.get(case, CHAIN)
    points = np.c_[POINTS, POINTS[::-1, 0] / 4] if case in ("lifted", "3d") else POINTS
    write_itk_transform(transform, tmp_path / "t.tfm", in_3d=case == "lifted")
    loaded = sitk.ReadTransform(str(tmp_path / "t.tfm"))
    expected = points.copy()
    expected[:, : transform.ndim] = transform.map_points(points[:, : transform.ndim])
    np.testing.assert_allclose(
        [loaded.TransformPoint(p) for p in points.tolist()], expected, 0, 1e-6
    )


def test_simpleitk_warps_anisotropic_pixels_alike(tmp_path):
    moving, onto = Raster(section(1), (1.5, 1.2), (3, -2)), Raster(np.zeros((150, 220)), (0.8, 1.1))
    write_itk_transform(CHAIN, tmp_path / "t.tfm")
    images = [sitk.GetImageFromArray(each.data) for each in (moving, onto)]
    for image, raster in zip(images, (moving, onto), strict=True):
        image.SetSpacing(raster.spacing.tolist())
        image.SetOrigin(raster.origin.tolist())
    theirs = sitk.Resample(*images, sitk.ReadTransform(str(tmp_path / "t.tfm")))
    ours = warp_image(moving, CHAIN, onto, fill=0)
    assert ours.max() > 0.5
    np.testing.assert_allclose(ours, sitk.GetArrayFromImage(theirs), 0, 0.03)


def test_a_fine_image_is_averaged_and_the_uncovered_is_missing():
    stripes = Raster(np.tile([0.0, 1.0], (80, 40)))
    warped = warp_image(stripes, Transform.identity(), Raster(np.zeros((10, 20)), 8, 4))
    np.testing.assert_allclose(warped[:, :10], 0.5)
    assert np.isnan(warped[:, 10:]).all()


def test_labels_stay_labels():
    labels = Raster(np.tile(np.uint8([1, 4]), (20, 10)))
    shift = Transform.linear([[1, 0, 0.5], [0, 1, 2], [0, 0, 1]])
    assert set(np.unique(warp_labels(labels, shift, labels))) == {0, 1, 4}


@pytest.mark.parametrize("mirror", [False, True])
@pytest.mark.parametrize(("model", "scale"), [("rigid", 1), ("similarity", 3), ("affine", 0.4)])
def test_landmarks_give_the_true_matrix(model, scale, mirror):
    truth = pose(250, scale, mirror)
    fit = fit_landmarks(Pairs(POINTS[:5], truth.map_points(POINTS[:5])), model)
    np.testing.assert_allclose(fit.fixed_to_moving.matrix, truth.matrix, atol=1e-8)


def test_the_left_out_error_is_a_wrong_landmarks_whole_miss():
    partners = POINTS[:6].copy()
    partners[2] += (3, 4)
    fit = fit_landmarks(Pairs(POINTS[:6], partners), "affine")
    assert fit.left_out_errors[2] == pytest.approx(5)
    assert fit.errors[2] < 5


@pytest.mark.parametrize(
    ("points", "model", "words"),
    [
        ([[0, 0]], "rigid", "needs 2"),
        ([[0, 0], [1, 1]], "affine", "needs 3"),
        ([[0, 0], [1, 1], [5, 5]], "affine", "one line"),
        ([[2, 2], [2, 2]], "similarity", "one spot"),
        ([[2, 2], [np.nan, 2]], "rigid", "not a number"),
    ],
)
def test_useless_landmarks_are_refused(points, model, words):
    with pytest.raises(PlaqueError, match=words):
        fit_landmarks(Pairs(points, points), model)

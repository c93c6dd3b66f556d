import csv
import subprocess
import sys

import cv2
import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage

from benchmarks.sections import PAIRS, read, turned
from napari_plaque.cli import registering as commands
from napari_plaque.core.errors import Cancelled, PlaqueError
from napari_plaque.core.grid import Grid, map_points
from napari_plaque.core.progress import Progress
from napari_plaque.core.volume import Volume
from napari_plaque.io.landmarks import read_landmarks, write_points
from napari_plaque.io.slides.pictures import Picture, open_picture
from napari_plaque.io.volumes import read_volume, write_volume
from napari_plaque.study.registering import images as registration_images
from napari_plaque.study.registering.files import register_files
from napari_plaque.study.registering.registration import register_images
from tests.geometry import oblique_grid, patient_points, rotation, stored_as
from tests.register.scenes import bend, distance, inside, pose, restained, section

FIXED, TRUTH = section(7), bend(7).then(pose(115, 1.1, mirror=True))
MOVING, HERE = restained(FIXED, TRUTH), inside(FIXED)
THERE = TRUTH.map_points(HERE)


@pytest.fixture
def files(tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), (FIXED * 255).astype(np.uint8))
    cv2.imwrite(str(tmp_path / "b.png"), np.dstack([MOVING, MOVING // 2, MOVING]))
    write_points(HERE, None, tmp_path / "here.csv")
    write_points(THERE, None, tmp_path / "there.csv")
    return tmp_path / "a.png", tmp_path / "b.png", tmp_path / "out"


def test_the_command_writes_everything(files, tmp_path):
    fixed, moving, out = files
    options = "--transform", "deformable", "--out", out, "--points", tmp_path / "here.csv"
    line = [sys.executable, "-m", "napari_plaque", "register", fixed, moving, *options]
    assert "mirror image" in subprocess.run(line, check=True, capture_output=True, text=True).stdout
    found = read_landmarks(out / "points.csv").points
    assert distance(found, THERE).mean() < 0.7
    itk = sitk.ReadTransform(str(out / "fixed_to_moving.tfm"))
    np.testing.assert_allclose(itk.TransformPoint(HERE[9].tolist()), found[9])
    red = np.asarray(open_picture(out / "registered.ome.tif").levels[0])[..., 0]
    assert np.corrcoef(red.ravel(), np.sqrt(FIXED).ravel())[0, 1] < -0.98
    (row,) = csv.DictReader((out / "quality.csv").read_text().splitlines())
    assert (row["flagged"], row["mirrored"]) == ("FALSE", "TRUE")
    assert cv2.imread(str(out / "overlay.png")).std() > 20


def test_a_slide_is_fitted_on_a_small_level_but_points_are_in_its_largest(monkeypatch):
    monkeypatch.setattr(registration_images, "FITTING_SIDE", 120)
    large = cv2.resize(MOVING, (1200, 600))
    slide = Picture([large, MOVING], (0.05, 0.025), False)
    result = register_images(Picture([FIXED], (0.1, 0.1), False), slide)
    found = (result.map_fixed_to_moving(HERE) + 0.5) / (4, 2) - 0.5
    assert distance(found, THERE).mean() < 1.2
    assert result.quality.scale == pytest.approx(1.1, abs=0.05)


def test_an_oblique_slice_against_a_picture():
    grid = oblique_grid((1, 200, 200), (2, 0.1, 0.1))
    result = register_images(Volume(FIXED[None], grid), MOVING)
    patient = grid.map_indices_to_patient(np.c_[np.zeros(len(HERE)), HERE[:, ::-1]])
    assert distance(result.map_fixed_to_moving(patient), THERE).mean() < 0.7
    assert distance(result.map_moving_to_fixed(THERE), patient).mean() < 0.07
    assert distance(result.fixed_to_moving.map_points(patient)[:, :2], THERE).mean() < 0.7
    assert result.registered().grid.matches(grid)


@pytest.mark.parametrize("kind", ["rigid", "affine", "deformable"])
def test_volumes_of_other_contrast_and_axis_order(kind, tmp_path):
    texture = ndimage.gaussian_filter(np.random.default_rng(1).normal(size=(70, 70, 70)), 2)
    motion = rotation((2, -3, 4), (1.5, -2, 1))
    if kind != "rigid":
        motion = motion @ np.diag([1.05, 0.97, 1, 1])

    def truth(points):
        return map_points(motion, points + (kind == "deformable") * np.sin(points[..., ::-1] / 9))

    def scan(points):
        return ndimage.map_coordinates(texture, np.moveaxis(points, -1, 0) + 35, order=1)

    ours = Grid.axial((20, 44, 44), (1.6, 0.8, 0.8), (-17, -17, -15)).moved(rotation((9, 5, 20)))
    theirs = Grid.axial((52, 52, 52), (1, 1, 1), (-26, -26, -26))
    moving = stored_as(Volume(5 - scan(patient_points(theirs)), theirs), (1, 2, 0), (1, 0, 0))
    fixed = Volume(5 + scan(truth(patient_points(ours))), ours)
    points = patient_points(ours)[3:-3:3, 6:-6:6, 6:-6:6].reshape(-1, 3)
    paths = [tmp_path / name for name in ("a.nii", "b.nrrd", "out", "p.csv")]
    write_volume(fixed, paths[0])
    write_volume(moving, paths[1])
    write_points(points, None, paths[3])
    quality = register_files(*paths[:3], kind, paths[3]).quality
    assert not quality.doubtful and not quality.mirrored
    found = read_landmarks(paths[2] / "points.csv").points
    assert distance(found, truth(points)).mean() < 0.25
    itk = sitk.ReadTransform(str(paths[2] / "fixed_to_moving.tfm"))
    np.testing.assert_allclose(itk.TransformPoint(points[5].tolist()), found[5], atol=1e-4)
    registered = read_volume(paths[2] / "registered.nii.gz")
    assert np.nanmean(np.abs(10 - registered.data - fixed.data)) < 0.2 * fixed.data.std()


def test_the_default_is_rigid_for_two_scans_and_deformable_for_pictures(files, tmp_path):
    texture = ndimage.gaussian_filter(np.random.default_rng(1).normal(size=(12, 48, 48)), 1.5)
    scan = Volume(5 + texture, Grid.axial(texture.shape, (2, 1, 1)))
    write_volume(scan, tmp_path / "scan.nii")
    assert register_images(scan, scan).kind == "rigid"
    for pair, kind in (([tmp_path / "scan.nii"] * 2, "rigid"), (files[:2], "deformable")):
        commands.register(*pair, tmp_path / kind)
        assert f"\n{kind}," in (tmp_path / kind / "quality.csv").read_text()


def test_landmarks_settle_an_ambiguous_pair():
    image = FIXED + FIXED[:, ::-1]
    first = register_images(image, image)
    assert "another pose fits about as well" in first.quality.doubts
    here = np.array([[60.0, 70], [130, 80], [90, 140]])
    for there, mirrored in ((here, False), (here * (-1, 1) + (199, 0), True)):
        quality = first.with_landmarks((here, there)).quality
        assert (quality.doubtful, quality.mirrored) == (False, mirrored)
        assert quality.landmark_error < 0.2


def test_landmark_files_guide_the_fit(files, tmp_path):
    result = register_files(*files, landmarks=[tmp_path / "here.csv", tmp_path / "there.csv"])
    assert result.quality.landmark_error < 0.2 < 2 < result.quality.left_out_landmark_error
    with pytest.raises(PlaqueError, match="do not pair up"):
        register_files(*files, landmarks=[tmp_path / "here.csv"])


@pytest.mark.parametrize("seed", range(2))
def test_unrelated_pictures_are_flagged(seed):
    assert register_images(section(seed), section(seed + 20)).quality.doubtful


@pytest.mark.parametrize(
    ("moving", "words"),
    [
        (np.ones((50, 50)), "blank"),
        (np.full((50, 50), np.nan), "blank"),
        (np.eye(5), "too small"),
        (np.ones((30, 30, 30)), "gray or RGB"),
        (Volume(np.ones((4, 30, 30)), Grid.axial((4, 30, 30), (1, 1, 1))), "4 slices"),
    ],
)
def test_bad_images_are_refused(moving, words):
    with pytest.raises(PlaqueError, match=words):
        register_images(FIXED, moving)


def test_bad_points_are_refused_and_inputs_kept(files, tmp_path):
    write_points([[1, 2, 3]], None, tmp_path / "points.csv")
    with pytest.raises(PlaqueError, match=r"points\.csv.*x,y in pixels"):
        register_files(*files, points=tmp_path / "points.csv")
    with pytest.raises(PlaqueError, match="is an input"):
        register_files(*files[:2], tmp_path, points=tmp_path / "points.csv")
    assert not files[2].exists()


def test_cancel():
    seen = []
    progress = Progress(lambda done, _: seen.append(done), lambda: max(seen, default=0) > 0.5)
    with pytest.raises(Cancelled):
        register_images(FIXED, MOVING, progress=progress)


@pytest.mark.real_data
@pytest.mark.parametrize(("name", "limit"), [("lung", 7.0), ("kidney", 3.1)])
def test_real_stains_turned_and_mirrored(real_data, name, limit):
    stems = [real_data / "sections" / name / stem for stem in ("he", PAIRS[name])]
    here, there = (read_landmarks(stem.with_suffix(".csv")).points[:69] for stem in stems)
    fixed, moving = (read(stem.with_suffix(".jpg")) for stem in stems)
    moving, there = turned(moving, there, 143, mirror=True)
    result = register_images(fixed, moving)
    assert result.quality.mirrored and not result.quality.doubtful
    assert np.median(distance(result.map_fixed_to_moving(here), there)) < limit

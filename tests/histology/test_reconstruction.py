import shutil

import numpy as np
import pytest
import SimpleITK as sitk
from PIL import Image
from scipy.spatial.transform import Rotation
from typer import Exit

from napari_plaque.cli import histology as commands
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.grid import Grid
from napari_plaque.core.volume import Volume
from napari_plaque.histology.find_vessel import find_vessel, stain_density
from napari_plaque.histology.microct import reduce_scan, standardize
from napari_plaque.io.landmarks import read_landmarks, write_points
from napari_plaque.io.volumes import read_labels, read_volume, write_volume
from napari_plaque.phantom.neck import simulate_neck
from napari_plaque.store.case import Case
from napari_plaque.study.histology.cut_numbers import cut_positions
from napari_plaque.study.histology.files import read_microct
from napari_plaque.study.histology.reconstruction import is_reconstructed, locate, reconstruct
from napari_plaque.study.histology.results import truth_sections
from napari_plaque.study.histology.session import HistologySession
from napari_plaque.study.simulation import write_neck, write_specimen
from tests.histology.scoring import error_mm


def test_sections_and_microct_are_found_without_landmarks(case, specimen):
    session = HistologySession(case)
    for row, section in zip(session.rows(), specimen.sections, strict=True):
        assert not row.flagged
        assert error_mm(case, section) < 0.35
        assert 0.05 < row.quality.shrinkage < 0.25
    assert np.allclose(session.found.microct_to_mri, specimen.microct_to_mri, atol=0.1)


def test_truth_is_one_sheet_for_each_section(case, specimen):
    truth = read_labels(case.results / "truth.nii.gz").volume.data
    known = truth > 0
    assert (specimen.vessel.data[known] == 2).all()
    assert known.sum(axis=0).max() == len(specimen.sections)
    assert np.mean(truth[known] == specimen.truth.data[known]) > 0.9


def test_each_truth_voxel_knows_its_section(case, specimen):
    truth = read_labels(case.results / "truth.nii.gz").volume
    numbers, names = truth_sections(case, truth)
    assert np.array_equal(numbers > 0, truth.data > 0)
    for section in specimen.sections:
        own = np.argwhere(numbers == 1 + names.index(section.name))
        exact = section.locate(section.interior()).mean(axis=0)
        assert abs(truth.grid.map_indices_to_patient(own)[:, 2].mean() - exact[2]) < 0.3


def test_saved_transform_agrees_in_simpleitk(case, specimen):
    section = specimen.sections[1]
    saved = sitk.ReadTransform(case.results / "transforms" / f"mri_to_section_{section.name}.tfm")
    pixels = section.interior(10)
    found = np.array([saved.TransformPoint(at) for at in locate(case, section.name, pixels)])
    assert np.allclose(found, np.c_[pixels * section.pixel_mm, np.zeros(10)], atol=1e-3)


def test_oblique_flipped_scan_with_bare_pictures_and_a_blank_one(case, specimen):
    moved = np.eye(4)
    moved[:3, :3] = Rotation.from_euler("xy", (70, 25), degrees=True).as_matrix() * (1, 1, -1)
    moved[:3, 3] = 30, -20, 100
    for name, volume in {**specimen.images, "vessel": specimen.vessel}.items():
        write_volume(Volume(volume.data, volume.grid.moved(moved)), case.folder / f"{name}.nii.gz")
    (case.folder / "microct.nii.gz").unlink()
    shutil.rmtree(case.folder / "histology")
    (case.folder / "histology").mkdir()
    for section in specimen.sections:
        Image.fromarray(section.picture).save(case.folder / "histology" / f"{section.name}.png")
    Image.new("RGB", (90, 90), "white").save(case.folder / "histology" / "09.png")
    *rows, blank = reconstruct(case)
    assert "no tissue" in blank.doubts[0]
    assert all(row.quality.pixel_size_estimated and row.quality.outlines_found for row in rows)
    assert np.median([error_mm(case, section, moved) for section in specimen.sections]) < 0.5
    # Nobody has outlined a tissue, so nothing may pass for fibrous.
    assert not read_volume(case.results / "truth.nii.gz").data.any()


def test_photographs_and_landmarks_are_used(specimen, tmp_path):
    write_specimen(specimen, tmp_path, landmarks=True)
    session = HistologySession(Case(tmp_path))
    session.reconstruct()
    assert session.inputs.photographed(session.inputs.section("01", session.edits)).stacked
    assert all(
        row.quality.left_out_error_mm < 0.5 for row in session.rows() if row.quality.landmarks
    )
    assert max(error_mm(tmp_path, section) for section in specimen.sections) < 0.35


def test_a_lone_section_lies_on_the_chosen_slice(case, specimen):
    first = specimen.sections[0]
    for path in (case.folder / "histology").iterdir():
        if path.stem != first.name:
            path.unlink()
    grid = specimen.vessel.grid
    index = round(grid.map_patient_to_indices(first.locate(first.interior()))[:, 0].mean())
    with pytest.raises(PlaqueError, match="slice 999 has no wall"):
        reconstruct(case, on_slice=999)
    reconstruct(case, on_slice=index)
    found = grid.map_patient_to_indices(locate(case, first.name, first.interior()))
    assert np.allclose(found[:, 0], index, atol=1e-3)
    assert error_mm(case, first) < 0.8


def test_a_section_is_placed_on_one_artery_of_a_neck(tmp_path):
    neck = simulate_neck(3, slices=4, pixels=256, contrasts=("T1", "T2"))
    write_neck(neck, tmp_path)
    labels = neck.truth.data[2, :, 128:]
    stained = np.array([240, 70, 150, 180, 110, 130], np.uint8)[labels]
    (tmp_path / "histology").mkdir()
    Image.fromarray(np.rot90(np.kron(stained, np.ones((6, 6), np.uint8)))).save(
        tmp_path / "histology" / "a.png"
    )
    with pytest.raises(PlaqueError, match="which artery"):
        reconstruct(tmp_path, on_slice=2)
    reconstruct(tmp_path, artery="left")
    rows, columns = np.nonzero(labels)
    pixels = np.column_stack([6 * rows + 2.5, 6 * (127 - columns) + 2.5])
    exact = neck.truth.grid.map_indices_to_patient(np.c_[0 * rows + 2, rows, columns + 128])
    assert np.median(np.linalg.norm(locate(tmp_path, "a", pixels) - exact, axis=1)) < 0.5


def test_commands(case, specimen, tmp_path, capsys):
    commands.reconstruct(case.folder)
    assert "up to date" in capsys.readouterr().out
    section = specimen.sections[0]
    write_points(section.interior(5), None, tmp_path / "in.csv")
    commands.locate(case.folder, section.name, tmp_path / "in.csv", tmp_path / "out.csv")
    found = read_landmarks(tmp_path / "out.csv").points
    assert np.abs(found - section.locate(section.interior(5))).max() < 0.6
    (case.folder / "histology" / "01.geojson").unlink()
    assert not is_reconstructed(case)
    with pytest.raises(PlaqueError, match="has changed"):
        locate(case, "01", [0, 0])
    shutil.rmtree(case.folder / "histology")
    with pytest.raises(Exit):
        commands.reconstruct(case.folder)
    assert "has no sections" in capsys.readouterr().err


def test_positions():
    assert cut_positions(["a", "b"], 2, {}) == {"a": 0, "b": 2}
    assert cut_positions(["1", "2", "3"], 1, {"1": 0, "3": 5}) == {"1": 0, "2": 2.5, "3": 5}
    with pytest.raises(PlaqueError, match='"7"'):
        cut_positions(["1"], 1, {"7": 0})


def test_finder_bridges_a_tear_and_ignores_dust():
    y, x = np.mgrid[-100:100, -100:100]
    outer, lumen = np.hypot(x, y) < 70, np.hypot(x - 15, y) < 35
    stained = (outer & ~lumen & ~((x > 0) & (abs(y) < 4))) | (np.hypot(x - 85, y - 85) < 5)
    for picture in (np.where(stained, 90, 240), np.where(stained, 200, 5)):
        found = find_vessel(stain_density(picture)).labels
        assert np.mean(found == outer * 2 - lumen) > 0.98


def test_reduction_keeps_places(tmp_path):
    grid = Grid.axial((13, 14, 25), (0.03, 0.02, 0.01), (1, 2, 3))
    ramp = grid.map_indices_to_patient(np.moveaxis(np.indices(grid.shape), 0, -1)) @ (1, 2, 3)
    write_volume(Volume(ramp.astype(np.float32), grid), tmp_path / "microct.nii")
    for small in (reduce_scan(ramp, grid), read_microct(tmp_path / "microct.nii")):
        places = small.grid.map_indices_to_patient(np.moveaxis(np.indices(small.grid.shape), 0, -1))
        assert small.grid.shape == (6, 4, 4)
        assert np.allclose(small.data, places @ (1, 2, 3), atol=1e-4)


def test_standard_scale_ignores_gray_values(specimen):
    scan = Volume(specimen.microct.data.astype(float), specimen.microct.grid)
    other = Volume(scan.data * 37 - 1000, scan.grid)
    assert np.allclose(standardize(scan).data, standardize(other).data, atol=0.02)
    noise = np.random.default_rng(0).normal(size=scan.data.shape)
    with pytest.raises(PlaqueError, match="does not stand out"):
        standardize(Volume(noise, scan.grid))


@pytest.mark.real_data
def test_real_section_of_unknown_pixel_size(real_data, tmp_path):
    (row,) = reconstruct(Case(real_data / "carotid-slice", tmp_path))
    assert row.quality.wall_dice > 0.9
    assert row.quality.pixel_size_estimated
    # The section is nearly symmetric, so its side is left to the reader.
    assert row.doubts == ("another turn or mirror image fits almost as well",)

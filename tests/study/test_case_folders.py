import numpy as np
import pytest
import SimpleITK as sitk

from napari_plaque import Case, PlaqueError, Volume, find_cases, read_volume, segment, write_volume
from napari_plaque.core.grid import map_points
from napari_plaque.core.orientation import reorder
from napari_plaque.io.volumes import write_labels
from napari_plaque.store.settings_file import read_settings, update_settings
from tests.dicom_builder import write_series
from tests.geometry import rotation, stored_as
from tests.small_study import small_model, small_neck

FORMS = {
    "flipped": (["t1w.nii", "T2_TSE.NRRD", "3D-TOF.mha", "Vessel.nii.gz"], (0, 1, 2), (1, 0, 1)),
    "slices last": (["T1.nrrd", "t2.ome.tif", "tof.nii.gz", "VESSEL.mha"], (2, 1, 0), (0, 1, 0)),
    "dicom": (["T1 pre", "t2w", "TOF", "vessel.seg.nrrd"], (0, 2, 1), (0, 0, 1)),
}


@pytest.mark.parametrize("form", ["flipped", "slices last", "dicom"])
def test_one_exam_gives_the_same_labels_however_it_is_stored(tmp_path, form):
    neck, tilt = small_neck(3), rotation((8, -5, 12), (3, -20, 40))
    # Whole numbers, which DICOM can hold exactly.
    arrays = [(v.data / v.data.max() * 1000).astype(np.int16) for v in neck.images.values()]
    volumes = [Volume(data, neck.vessel.grid.moved(tilt)) for data in (*arrays, neck.vessel.data)]
    names, order, flips = FORMS[form]
    for plain, name, volume in zip([*neck.images, "vessel"], names, volumes, strict=True):
        write_volume(volume, tmp_path / "plain" / f"{plain}.nii.gz")
        stored, path = stored_as(volume, order, flips), tmp_path / "other" / name
        if name.endswith(".seg.nrrd"):
            swapped = Volume(np.array([0, 2, 1], np.uint8)[stored.data], stored.grid)
            write_labels(swapped, path, {1: "Vessel wall", 2: "Lumen"}, {})
        elif "." in name:
            write_volume(stored, path)
        else:
            write_series(path, stored)
    plain, other = (segment(tmp_path / name, small_model()).tissue for name in ("plain", "other"))
    assert other.grid.matches(read_volume(tmp_path / "other" / names[0]).grid)
    assert len(np.unique(plain.data)) > 2
    np.testing.assert_array_equal(reorder(other, plain.grid.directions).data, plain.data)


def test_a_case_overrides_its_study_and_finds_its_model(tmp_path):
    (tmp_path / "a").mkdir()
    (tmp_path / "study.toml").write_text(
        'model = "m.plaque"\nvisit = 1\n[preprocess]\nbias = "n4"\nalign = "none"'
    )
    (tmp_path / "a/Case.TOML").write_bytes(
        b'\xef\xbb\xbf[Preprocess]\r\nAlign =\xc2\xa0"Rigid"\r\n'
    )
    (case,) = find_cases(tmp_path, tmp_path / "out")
    assert (case.settings.steps.align, case.settings.steps.bias) == ("rigid", "n4")
    assert case.settings.model == str(tmp_path / "m.plaque")
    assert (case.subject, case.settings.visit, case.results) == ("a", "1", tmp_path / "out/a")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (b'refrence = "T1"', "use reference"),
        (b"[preprocess]\nregion_mm = 4,5", "decimal point"),
        ('visit = "é"'.encode("cp1252"), "UTF-8"),
        (b"#" * 2**21, "over 1 MB"),
    ],
    ids=["misspelled", "comma", "encoding", "huge"],
)
def test_bad_settings_are_refused_by_name(tmp_path, text, words):
    (path := tmp_path / "case.toml").write_bytes(text)
    with pytest.raises(PlaqueError, match=rf"case\.toml.*{words}"):
        read_settings(path)


def test_updating_settings_keeps_comments_and_other_keys(tmp_path):
    (path := tmp_path / "study.toml").write_text('# ours\n[Series]\nT1 = "a"\nT2 = "b"\n')
    update_settings(path, {"visit": "x", "series": {"T1": "c"}})
    assert (read_settings(path).series, read_settings(path).visit) == ({"T1": "c", "T2": "b"}, "x")
    update_settings(path, {"series": {"PD": "b"}}, replacing={"series"})
    assert read_settings(path).series == {"PD": "b"} and "# ours" in path.read_text()


def test_two_files_for_one_contrast_are_refused(tmp_path):
    for name in ("T1.nii", "t1w.nrrd", "._T2.nii"):
        (tmp_path / name).touch()
    with pytest.raises(PlaqueError, match=r"T1\.nii and t1w\.nrrd"):
        Case(tmp_path).image_files()


@pytest.mark.real_data
def test_rigid_alignment_of_a_real_case_agrees_with_its_authors(real_data, tmp_path):
    from napari_plaque.pipeline.edits import NO_EDITS
    from napari_plaque.pipeline.segmenter import Pipeline

    source = real_data / "brain-raw"
    for name in ("FLAIR", "T1W", "T2W"):
        (tmp_path / f"{name}.nii.gz").symlink_to(source / f"study1_{name}.nii.gz")
    (tmp_path / "case.toml").write_text(
        'reference = "FLAIR"\ncontrasts = ["FLAIR", "T1", "T2"]\n[preprocess]\nalign = "rigid"'
    )
    grid = read_volume(tmp_path / "FLAIR.nii.gz").grid
    middle = grid.map_indices_to_patient(np.array(grid.shape) / 2)
    offsets = grid.map_indices_to_patient(np.moveaxis(np.indices(grid.shape), 0, -1)) - middle
    radius = np.hypot(offsets[..., 0] - 15, offsets[..., 1])
    tube = np.select([radius < 3, radius < 6], [1, 2]) * (np.abs(offsets[..., 2]) < 15)
    write_volume(Volume(tube.astype(np.uint8), grid), tmp_path / "vessel.nii.gz")
    exam = Case(tmp_path).load()
    (prepared,) = Pipeline(exam).prepare_for(None, NO_EDITS)
    points = (offsets + middle)[tube > 0][::20]
    for name in ("T1", "T2"):
        authors = sitk.ReadTransform(str(source / f"study1_{name}W_intrastudy_to_FLAIR.txt"))
        expected = np.array([authors.TransformPoint(point) for point in points.tolist()])
        found = map_points(prepared.alignments[name].reference_to_image, points)
        before, after = (np.linalg.norm(p - expected, axis=1).mean() for p in (points, found))
        print(f"{name}: {before:.2f} mm before, {after:.2f} mm after")
        assert after < 1

import gzip
import shutil

import numpy as np
import pytest

from napari_plaque import Cancelled, Case, PlaqueError, Progress, Volume, read_volume
from napari_plaque.study.exchange.import_plan import plan_import
from napari_plaque.study.exchange.importing import import_case
from tests.dicom_builder import PATIENT, save, write_series
from tests.geometry import oblique_grid, rotation
from tests.io.test_dicom import noise, stacks
from tests.small_study import run_command, small_neck

GRID = oblique_grid((3, 8, 10))
PLAIN = ("t1_tse", "t2_tse", "t1_tse post gd")


def export(folder, descriptions=PLAIN, **attributes):
    """Every voxel holds its series' number."""
    for number, text in enumerate(descriptions, 1):
        volume = Volume(np.full(GRID.shape, number, np.uint16), GRID)
        write_series(folder / f"SE{number}", volume, number, text, **attributes)
    return folder


def series_in(case):
    return {name: read_volume(path).data.max() for name, path in Case(case).image_files().items()}


def test_an_export_becomes_a_case_with_no_trace_of_the_patient(tmp_path, capsys):
    source = export(tmp_path / "in", ["t1_tse Quillfeather", "t2 PX770412 20190304", PLAIN[2]])
    case = tmp_path / "study/s01"
    assert run_command("import", source, case, "--visit", "baseline") == 0
    assert series_in(case) == {"T1": 1, "T2": 2, "CET1": 3}
    assert read_volume(case / "T1.nii.gz").grid.matches(GRID)
    assert Case(case).settings.visit == "baseline"
    assert [run_command("info", path) for path in (source, case, case.parent)] == [0, 0, 0]
    files = [path for path in case.parent.rglob("*") if path.is_file()]
    written = [(gzip.decompress if f.suffix == ".gz" else bytes)(f.read_bytes()) for f in files]
    everything = b"".join([*written, "".join(capsys.readouterr()).encode()]).lower()
    for word in "^".join(PATIENT.values()).lower().split("^"):
        assert word.encode() not in everything


def test_a_pseudonym_follows_the_patient_within_one_study_only(tmp_path):
    def subject(case, **attributes):
        source = export(tmp_path / "in" / case, PLAIN[:1], **attributes)
        return import_case(plan_import(source), tmp_path / case).case.subject

    first = subject("a/1")
    assert subject("a/2", StudyDate="20210101", PatientName="QUILLFEATHER^Z") == first
    assert len({first, subject("a/3", PatientID="PX770413"), subject("b/1")}) == 3
    assert subject("a/4", PatientID="ANON", PatientName="Anonymous", PatientBirthDate=None) == "4"


def test_corrections_are_remembered_for_the_study(tmp_path):
    first = export(tmp_path / "1", ["wall a", "wall b", "t2_tse"])
    assert (
        run_command("import", first, tmp_path / "s/1", "--map", "t1w=2", "Wall=1", "T2=none") == 0
    )
    assert series_in(tmp_path / "s/1") == {"T1": 2, "Wall": 1}
    second = export(tmp_path / "2", ["wall b", "other", "wall a"], PatientID="77")
    assert run_command("import", second, tmp_path / "s/2") == 0
    assert series_in(tmp_path / "s/2") == {"T1": 1, "Wall": 3}


def test_a_doubtful_cet1_waits_for_one_confirmation_per_study(tmp_path, capsys):
    source = export(tmp_path / "in", ["t1_tse", "t2_tse", "t1_tse"])
    assert run_command("import", source, tmp_path / "s/1") == 2
    assert "--map CET1=3" in capsys.readouterr().err and not (tmp_path / "s").exists()
    assert run_command("import", source, tmp_path / "s/1", "--map", "CET1=3") == 0
    assert run_command("import", source, tmp_path / "s/2") == 0
    assert series_in(tmp_path / "s/2") == {"T1": 1, "T2": 2, "CET1": 3}


def test_a_t1_that_may_follow_gadolinium_is_doubted(tmp_path):
    assert list(plan_import(export(tmp_path / "a", ["t1"], ContrastBolusAgent="Gd")).doubts) == [
        "T1"
    ]
    assert not plan_import(export(tmp_path / "b", ContrastBolusAgent="Gd")).doubts
    # One exam's repeat for motion must not make every later exam's CET1 its T1.
    twice = export(tmp_path / "c", ["t1", "t1"])
    import_case(plan_import(twice).choose("T1", "2"), tmp_path / "s/1")
    assert list(plan_import(twice, tmp_path / "s").doubts) == ["T1"]


def test_images_are_never_overwritten_or_mixed_with_another_patients(tmp_path, capsys):
    source, case = export(tmp_path / "in"), tmp_path / "s/1"
    assert run_command("import", source, case, "--map", "T2=none") == 0
    assert run_command("import", source, case, "--map", "T1=2") == 2
    assert "never overwritten" in capsys.readouterr().err
    other = export(tmp_path / "other", ["t2_tse"], PatientID="B2")
    assert run_command("import", other, case) == 2
    assert "another patient" in capsys.readouterr().err
    assert run_command("import", source, case, "--map", "T1=none,CET1=none") == 0
    assert series_in(case) == {"T1": 1, "T2": 2, "CET1": 3}
    shutil.move(other, source)
    assert run_command("import", source, tmp_path / "s/2") == 2
    assert run_command("import", source, tmp_path / "s/2", "--map", "T1=1.1", "T2=1.2") == 2
    assert "different patients" in capsys.readouterr().err


@pytest.mark.parametrize("pairs", ["T1", "T1=9", "../T1=1", "vessel=1", "T1=1,T2=1", "T1=1,t1w=2"])
def test_bad_choices_write_nothing(tmp_path, pairs):
    assert run_command("import", export(tmp_path / "in"), tmp_path / "s/1", "--map", pairs) == 2
    assert [path.name for path in tmp_path.iterdir()] == ["in"]


def test_a_cancelled_import_leaves_no_half_case(tmp_path):
    case = tmp_path / "s/1"
    progress = Progress(is_cancelled=(case / "T2.nii.gz").exists)
    with pytest.raises(Cancelled):
        import_case(plan_import(export(tmp_path / "in")), case, progress=progress)
    assert not case.exists()


def test_folders_named_for_patients_are_not_listed_as_cases(tmp_path, capsys):
    write_series(tmp_path / "Quillfeather/T1", Volume(np.ones(GRID.shape, np.uint16), GRID))
    assert run_command("info", tmp_path) == 0
    assert (out := capsys.readouterr().out).startswith("DICOM") and "Quill" not in out


@pytest.mark.parametrize(("name", "count"), [("s01", 0), ("quillfeather_z", 1), ("PX770412", 1)])
def test_a_case_named_for_its_patient_is_pointed_out(tmp_path, name, count):
    plan = plan_import(export(tmp_path / "in", PLAIN[:1]))
    notes = import_case(plan, tmp_path / "study" / name).notes
    assert sum("rename the folder" in note for note in notes) == count


def test_a_zipped_export_is_listed_and_imported(tmp_path, capsys):
    archive = shutil.make_archive(tmp_path / "export", "zip", export(tmp_path / "in"))
    assert run_command("info", archive) == 0 and "3 series" in capsys.readouterr().out
    assert run_command("import", archive, tmp_path / "s/1") == 0
    assert series_in(tmp_path / "s/1") == {"T1": 1, "T2": 2, "CET1": 3}


def test_a_part_of_a_series_is_left_out_only_when_asked(tmp_path, capsys):
    save(tmp_path / "in", stacks(noise(oblique_grid((12, 6, 8))), np.s_[:4, 6:]))
    assert run_command("import", tmp_path / "in", tmp_path / "s/1") == 2
    assert "only a part" in capsys.readouterr().err
    assert run_command("import", tmp_path / "in", tmp_path / "s/1", "--map", "T1=5.2") == 0
    assert "left out: 5.1" in capsys.readouterr().out


@pytest.mark.parametrize("later", [{"StudyDate": "20210304"}, {"StudyInstanceUID": "1.2.3"}])
def test_another_exam_never_joins_a_case(tmp_path, capsys, later):
    source, case = tmp_path / "in", tmp_path / "s/1"
    assert run_command("import", export(source / "a", ["t1_tse"]), case) == 0
    assert run_command("import", export(source / "b", ["other", "t2_tse"], **later), case) == 2
    assert "another exam" in capsys.readouterr().err
    assert run_command("import", source, tmp_path / "s/2", "--map", "T1=1.1", "T2=2") == 2
    assert "different exams" in capsys.readouterr().err
    assert series_in(case) == {"T1": 1}


@pytest.mark.parametrize(("shift", "is_added"), [((2, -3, 3), False), ((10, 5, 80), True)])
def test_a_series_in_another_frame_of_reference_is_aligned_in_3d(tmp_path, shift, is_added):
    images, case = small_neck(3).images, tmp_path / "s/1"
    true = images["T1"].grid
    write_series(tmp_path / "in/1", images["T1"], 1, "t1_tse")
    # The simulated T2 has a motion of its own, so the T1 in another contrast stands in.
    moved = Volume(
        np.sqrt(images["T1"].data.max() - images["T1"].data), true.moved(rotation((0, 0, 3), shift))
    )
    write_series(tmp_path / "in/2", moved, 2, "t2_tse", FrameOfReferenceUID="1.2.3")
    if is_added:
        import_case(plan_import(tmp_path / "in/1"), case)
    (note,) = import_case(plan_import(tmp_path / ("in/2" if is_added else "in")), case).notes
    assert "aligned in 3D, by" in note
    wall = np.argwhere(small_neck(3).vessel.data)
    found = read_volume(case / "T2.nii.gz").grid.map_indices_to_patient(wall)
    assert np.linalg.norm(found - true.map_indices_to_patient(wall), axis=1).max() < 0.3


def test_what_a_released_study_remembers_brings_back_no_fault(tmp_path):
    save(tmp_path / "in/5", stacks(noise(oblique_grid((12, 6, 8))), np.s_[:4, 4:8, 8:]))
    export(tmp_path / "in", ["t2_dixon_F", "t2_dixon_W"])
    (tmp_path / "study.toml").write_text('[series]\nPD = "t1 tse, volume 1"\nT2 = "t2 dixon f"')
    plan = plan_import(tmp_path / "in", tmp_path)
    assert plan.chosen["PD"].shape[0] == 12 and "fat image" in plan.doubts["T2"]


@pytest.mark.parametrize(
    ("wanted", "other", "contrast"),
    [("W_ND", "F_ND", "T1"), ("in_DIS2D", "opp_DIS2D", "T1"), ("W post gd", "F post gd", "CET1")],
)
def test_a_dixon_image_is_known_under_a_further_ending(tmp_path, wanted, other, contrast):
    plan = plan_import(export(tmp_path, [f"t1_tse_{wanted}", f"t1_tse_{other}"]))
    assert {name: one.key for name, one in plan.chosen.items()} == {contrast: "1"}
    assert all(one.kind for one in plan.series) and not plan.doubts


def test_a_zip_file_within_a_zip_file_is_to_be_unpacked(tmp_path, capsys):
    shutil.make_archive(tmp_path / "mail/in", "zip", export(tmp_path / "in"))
    assert run_command("info", shutil.make_archive(tmp_path / "all", "zip", tmp_path / "mail")) == 2
    assert "Unpack it first" in capsys.readouterr().err


@pytest.mark.parametrize("other", [{"StudyDate": "20210304"}, {"PatientID": "B7"}])
def test_dicom_folders_of_two_exams_make_no_case(tmp_path, other):
    write_series(tmp_path / "T1", noise(GRID), 1)
    write_series(tmp_path / "T2", noise(GRID), 2)
    assert all(image.grid.matches(GRID) for image in Case(tmp_path).load().images.values())
    write_series(tmp_path / "PD", noise(GRID), 3, **other)
    with pytest.raises(PlaqueError, match="PD belong to different patients or exams"):
        Case(tmp_path).load()


def test_a_dicom_folder_in_another_frame_of_reference_is_aligned_in_3d(tmp_path):
    t1 = small_neck(3).images["T1"]
    moved = Volume(np.sqrt(t1.data.max() - t1.data), t1.grid.moved(rotation((0, 0, 3), (9, 5, 80))))
    write_series(tmp_path / "T1", t1, 1)
    write_series(tmp_path / "T2", moved, 2, FrameOfReferenceUID="1.2.3")
    wall = np.argwhere(small_neck(3).vessel.data)
    for image in Case(tmp_path).load().images.values():
        errors = image.grid.map_indices_to_patient(wall) - t1.grid.map_indices_to_patient(wall)
        assert np.linalg.norm(errors, axis=1).max() < 0.3


def test_a_rescale_on_later_slices_only_is_kept(tmp_path):
    volume = Volume(np.arange(240, dtype=np.float32).reshape(GRID.shape) // 80 / 2 + 7, GRID)
    write_series(tmp_path, volume, slopes=[1, 0.5, 0.25])
    np.testing.assert_array_equal(read_volume(tmp_path).data, volume.data, strict=True)

"""Many patients at once, and what a study may know of them."""

import gzip
import shutil
from pathlib import Path

import pytest

import napari_plaque as plaque
from napari_plaque import Case, PlaqueError, find_cases, import_case, import_study, plan_import
from napari_plaque.store.settings_file import read_settings
from tests.cli.test_importing import export, series_in
from tests.small_study import run_command

NAMES = {"王小东": "王^小东", "Mueller Joerg": "Müller^Jörg", "Sorensen": "Sørensen^Åse"}
RELEASED_KEY = f"napari-plaque pseudonym key 1\n{'5a' * 32}\n"
# What version 0.1 made of the usual patient with that key.
RELEASED_SUBJECT = "p-3185a75a9d46"


def everything_in(study):
    files = [path for path in study.rglob("*") if path.is_file()]
    texts = [(gzip.decompress if f.suffix == ".gz" else bytes)(f.read_bytes()) for f in files]
    return b" ".join([*texts, *(bytes(f.relative_to(study)) for f in files)]).decode(
        errors="ignore"
    )


def add(tmp_path, case, **attributes):
    source = export(tmp_path / "in" / case, ["t1_tse"], **attributes)
    return import_case(plan_import(source, tmp_path / "s"), tmp_path / "s" / case)


def test_each_exam_becomes_a_case_and_a_rerun_does_the_rest(tmp_path, capsys):
    exports, study = tmp_path / "exports", tmp_path / "study"
    for number, (text, name) in enumerate(NAMES.items()):
        patient = {"PatientName": name, "PatientID": f"PX88{number}"}
        export(exports / text, [f"t1_tse {text}", "t2_tse"], **patient)
    broken = exports / "Sorensen/SE1/IM00001"
    whole = broken.read_bytes()
    broken.write_bytes(whole[:150])
    (exports / "lost.zip").write_bytes(b"PK")
    assert run_command("import", exports, study, "--all") == 2
    out, err = capsys.readouterr()
    assert out.endswith("4 exams: 2 done, 2 failed.\n")
    assert "item 2 " in err and "IM00001" in err and "zip file" in err
    assert [series_in(case.folder) for case in find_cases(study)] == [{"T1": 1, "T2": 2}] * 2

    broken.write_bytes(whole)
    (exports / "lost.zip").unlink()
    (study / "s01").rename(study / "renamed")
    earlier = export(tmp_path / "x", ["t2_tse"], PatientID="PX880", StudyDate="20170304")
    shutil.make_archive(exports / "王小东 2017", "zip", earlier)
    assert run_command("import", exports, study, "--all") == 0
    out += capsys.readouterr().out
    assert out.endswith("4 exams: 2 done, 2 up to date.\n")
    visits = {}
    for case in find_cases(study):
        visits.setdefault(case.subject, {})[case.settings.visit] = case.settings.day
    (twice,) = (days for days in visits.values() if len(days) == 2)
    assert twice["visit 2"] - twice["visit 1"] == 730
    # All three were scanned on one day.
    assert len({max(days.values()) for days in visits.values()}) == 3
    said = everything_in(study) + out + err
    assert not [word for word in (*NAMES, "ller", "PX88", "20190304", "tse") if word in said]


def test_an_unforeseen_error_costs_one_exam_and_leaves_no_half_case(tmp_path, monkeypatch):
    def write(volume, path, progress):
        if path.name == "T2.nii.gz":
            raise KeyError("Quillfeather")
        plaque.write_volume(volume, path)

    monkeypatch.setattr("napari_plaque.study.exchange.importing.write_volume", write)
    export(tmp_path / "in/1", ["t1_tse", "t2_tse"])
    export(tmp_path / "in/2", ["t1_tse"], PatientID="2")
    exams = import_study(tmp_path / "in", tmp_path / "s")
    assert sorted(exam.status for exam in exams) == ["done", "failed"] and "Quill" not in str(exams)
    assert sorted(path.name for path in (tmp_path / "s").iterdir()) == ["s01", "study.toml"]


def test_a_doubt_stops_its_exam_until_one_is_confirmed(tmp_path):
    for name in "12":
        export(tmp_path / "in" / name, ["t1_tse", "t1_tse"], PatientID=name)
    exams = import_study(tmp_path / "in", tmp_path / "s")
    assert ["gadolinium" in exam.message and not exam.case for exam in exams] == [True, True]
    import_case(plan_import(tmp_path / "in/1").choose("CET1", "2"), tmp_path / "s/first")
    exams = import_study(str(tmp_path / "in"), str(tmp_path / "s"))
    assert {exam.case.name: exam.status for exam in exams} == {"first": "up to date", "s01": "done"}
    with pytest.raises(PlaqueError, match="outside it"):
        import_study(tmp_path / "in", tmp_path / "in/study")


@pytest.mark.parametrize(
    ("name", "number", "born"),
    [
        ("", "", "00010101"),
        ("Anonymous", "ANON", "19000101"),
        ("Some^Body", "0000", "19500101"),
        ("", "", "18581117"),
        ("Name^Removed", "", "19510623"),
    ],
)
def test_patients_whom_nothing_tells_apart_are_not_one_subject(tmp_path, name, number, born):
    patient = {"PatientName": name, "PatientID": number, "PatientBirthDate": born}
    for exam in "12":
        export(tmp_path / "in" / exam, ["t1_tse"], StudyInstanceUID=f"1.{exam}", **patient)
    assert [exam.case.subject for exam in import_study(tmp_path / "in", tmp_path / "s")] == [
        "s01",
        "s02",
    ]


@pytest.mark.parametrize(("text", "name"), NAMES.items())
def test_a_remembered_series_keeps_no_text(tmp_path, text, name):
    source = export(tmp_path / "in", [f"wall {text}", "t1_tse"], PatientName=name)
    import_case(plan_import(source).choose("T1", "1"), tmp_path / "s/1")
    assert plan_import(source, tmp_path / "s").chosen["T1"].key == "1"
    stored = everything_in(tmp_path / "s").casefold()
    assert not [word for word in ("wall", *text.casefold().split()) if word in stored]


def test_a_released_study_keeps_its_pseudonyms_and_series_and_loses_its_secrets(tmp_path):
    study, source = tmp_path / "s", export(tmp_path / "in/a", ["t1_tse", "wall Zenobia 王小东"])
    import_case(plan_import(source), tmp_path / "other/s01")
    shutil.copytree(tmp_path / "other/s01", study / "s01")
    (study / "s01/case.toml").write_text(f'format = 1\nsubject = "{RELEASED_SUBJECT}"\n')
    (study / "study.toml").write_text('# Mine\nformat = 1\n[series]\nT1 = "wall 王小东"\n', "utf-8")
    (study / ".pseudonym-key").write_text(RELEASED_KEY)
    later = export(tmp_path / "in/b", ["t1_tse", "wall 王小东"], StudyDate="20210304")
    case, (note,) = import_case(plan_import(later, study), study / "s02")
    assert (case.subject, series_in(case.folder)) == (RELEASED_SUBJECT, {"T1": 2})
    assert "moved out" in note and plaque.export_key(study).read_text() == RELEASED_KEY
    stored = everything_in(study)
    assert "# Mine" in stored and "5a5a" not in stored and "王" not in stored
    assert plan_import(later, study).chosen["T1"].key == "2"
    assert [exam.status for exam in import_study(tmp_path / "in", study)] == ["up to date"] * 2
    # Its case.toml names no exam, but its voxels do.
    assert not import_case(plan_import(source).corrected(["T1=none", "PD=2"]), study / "s01").notes
    assert Case(study / "s01").settings.day == case.settings.day - 731


def test_the_key_is_handed_over_on_purpose_and_never_replaced(tmp_path, monkeypatch, capsys):
    study, copy, subject = tmp_path / "s", tmp_path / "copy.key", add(tmp_path, "1").case.subject
    assert run_command("key", study, "--to", study / "key") == 2
    assert run_command("key", study, "--to", copy) == 0
    assert copy.read_text().split()[-1] not in everything_in(study)
    assert run_command("key", study, "--new") == 2
    monkeypatch.setenv("PLAQUE_KEY_DIR", str(tmp_path / "colleague"))
    before = everything_in(study)
    with pytest.raises(PlaqueError, match=r"key .* is missing"):
        add(tmp_path, "2")
    (tmp_path / "wrong.key").write_text(RELEASED_KEY)
    assert run_command("key", study, "--from", tmp_path / "wrong.key") == 2
    assert "another study" in capsys.readouterr().err and everything_in(study) == before
    assert run_command("key", study, "--from", copy) == 0
    assert add(tmp_path, "3", StudyDate="20200101").case.subject == subject

    # As a released study that was copied without its hidden files.
    (study / "study.toml").unlink()
    with pytest.raises(PlaqueError, match=r"key .* is missing"):
        add(tmp_path, "4")
    assert run_command("key", study, "--new") == 0
    assert add(tmp_path, "5").case.subject not in (subject, "5")
    assert read_settings(study / "study.toml").key_name


def test_work_on_a_released_study_moves_its_secrets_out(tmp_path, capsys):
    source, study = export(tmp_path / "in", ["t1_tse", "wall 王小东"]), tmp_path / "s"
    shutil.copytree(Path(__file__).parents[1] / "stored/format-1/case", study / "s01")
    (study / "study.toml").write_text('format = 1\n[series]\nT1 = "wall 王小东"\n', "utf-8")
    (study / ".pseudonym-key").write_text(RELEASED_KEY)
    assert run_command("measure", study) == 0
    assert "moved out" in capsys.readouterr().out and not (study / ".pseudonym-key").exists()
    assert "王" not in (study / "study.toml").read_text("utf-8")
    assert plaque.export_key(study).read_text() == RELEASED_KEY
    assert plan_import(source, study).chosen["T1"].key == "2"

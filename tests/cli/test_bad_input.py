"""Slips at the command line end in one short message and status 2, and change no input."""

import errno
import gzip
import json
import os
import shutil
from dataclasses import replace
from pathlib import Path
from unicodedata import normalize

import numpy as np
import pytest

from napari_plaque.core.label_names import match_tissue
from napari_plaque.io.volumes import read_labels, write_volume
from napari_plaque.study.case import find_cases
from tests.small_study import run_command, stored_labels, write_study

T1 = "st/s1/T1.nii.gz"
RECORD = Path("st/s1/results/provenance.json")
AT = "--at 45 45 1"


@pytest.fixture(scope="module")
def segmented(tmp_path_factory):
    folder = write_study(tmp_path_factory.mktemp("bad") / "st", 2).parent
    assert run_command("segment", folder / "st") == 0
    (folder / "st/s2/edits").mkdir()
    (folder / "folder.nii").mkdir()
    (folder / "file.txt").write_text("hello")
    return folder


@pytest.fixture(autouse=True)
def here(segmented, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(segmented, tmp_path / "Étude à deux"))


def inputs():
    files = (path for path in Path("st").rglob("*") if path.is_file())
    return {path: path.read_bytes() for path in files if "results" not in path.parts}


@pytest.fixture
def refusal(capsys):
    def run(line):
        before = inputs()
        capsys.readouterr()
        assert run_command(*line.split()) == 2
        assert inputs() == before
        message = capsys.readouterr().err
        assert len(message) < 600
        assert "Unexpected" not in message
        assert "s1: s1:" not in message
        return message

    return run


@pytest.fixture
def success(capsys):
    def run(line):
        capsys.readouterr()
        assert run_command(*line.split()) == 0
        return capsys.readouterr().out

    return run


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (f"segment {T1}", "T1.nii.gz is a file"),
        ("segment st/s1 --out file.txt", "file.txt is a file, not a folder"),
        (f"convert {T1} file.txt/a.nii", "file.txt is a file, not a folder"),
        (f"convert {T1} folder.nii", "folder"),
        (f"register {T1} {T1} --out r --points folder.nii", "folder.nii"),
        (f"segment st/s1 --model {T1}", "not a plaque model"),
        (f"measure st/s1 --labels {T1}", "Choose a label image"),
        (f"convert {T1} {T1}", "is an input"),
        (f"convert {T1} st/s1/vessel.nii.gz", "vessel.nii.gz belongs to a case"),
        (f"correct-bias {T1} st/s1/T2.nii.gz", "T2.nii.gz belongs to a case"),
        (f"correct-bias {T1} a.nii --field a.nii", "a.nii is named for two outputs"),
        (f"correct-bias {T1} st/a.nii --field a.txt", "Cannot write a.txt"),
        (f"trace st/s1 {AT} --out st/s1", "s1 holds a case's own files"),
        (f"trace st/s1 {AT} --out st/s2", "s2 holds a case's own files"),
        (f"trace st/s2 {AT} --out st/s2/edits", "edits holds a case's own files"),
        ("reconstruct st/s1 --out st/s1", "s1 holds a case's own files"),
        ("segment st --out st", "st holds a case's own files"),
        ("export st/s1 --to st/s2/edits", "edits holds a case's own files"),
        ("export st/s1 --to st/s2/results", "results holds a case's own files"),
        pytest.param(f"info {'x' * 300}", "Check", id="long name"),
    ],
)
def test_wrong_paths(refusal, line, words):
    assert words in refusal(line)


@pytest.mark.parametrize("command", ["segment --force", "measure"])
@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("T1.nii.gz", "", "T1.nii.gz is cut short"),
        ("t1w.nrrd", "", "T1.nii.gz and t1w.nrrd"),
        ("case.toml", "referense = 'T2'", "use reference"),
        ("case.toml", "format = 2\nlater = 1", "case.toml was written by a newer"),
        ("edits/corrections.nii.gz", "x", "corrections.nii.gz is cut short"),
        ("edits/notes.json", '{"format": 3}', "notes.json was saved by a newer"),
        ("edits/notes.json", '{"format": 1, "clicks": [[NaN, 0, 0]]}', "notes.json is damaged"),
        pytest.param("edits/notes.json", "[" * 10**5, "notes.json is damaged", id="deep"),
        ("results/provenance.json", '{"format": 2}', "provenance.json was written by a newer"),
    ],
)
def test_wrong_files_in_a_case(refusal, command, name, content, words):
    (path := Path("st/s1", name)).parent.mkdir(exist_ok=True)
    path.write_text(content)
    assert words in refusal(f"{command} st/s1")


def test_settings_that_notepad_has_renamed_are_not_passed_over(refusal):
    Path("st/s1/case.toml").rename("st/s1/case.toml.txt")
    assert "Rename it to case.toml" in refusal("segment st/s1")


def test_swapped_lumen_and_wall_are_refused_with_settings_that_mend_them(refusal, success):
    expected = stored_labels(Path("st/s1/results")).data
    mask = read_labels(path := Path("st/s1/vessel.nii.gz")).volume
    write_volume(replace(mask, data=np.array([0, 2, 1], np.uint8)[mask.data]), path)
    cause, _, settings = refusal("segment st/s1").partition("\n")
    assert "swapped" in cause
    Path("st/s1/case.toml").write_text(settings)
    success("segment st/s1")
    assert np.array_equal(stored_labels(Path("st/s1/results")).data, expected)


@pytest.mark.parametrize(
    "damage", [{"flags": 3}, {"flags": [{"a": 1}]}, {"model": {"a": 1}}, {"model_file": 7}]
)
def test_a_damaged_record_counts_as_none(success, damage):
    record = json.loads(RECORD.read_text())
    RECORD.write_text(json.dumps(record | {"segment": record["segment"] | damage}))
    assert "stale" in success("info st/s1")
    assert "of unknown origin" in success("measure st/s1")
    assert "up to date" not in success("segment st/s1")


def test_a_result_that_was_cut_short_is_made_again(success):
    whole = (path := Path("st/s1/results/confidence.nii.gz")).read_bytes()
    assert "up to date" in success("segment st/s1")
    path.write_bytes(whole[:200])
    success("segment st/s1")
    assert gzip.decompress(path.read_bytes()) == gzip.decompress(whole)


def test_one_cases_tracing_never_serves_another(refusal, success):
    for case in ("s1", "s2"):
        Path("st", case, "vessel.nii.gz").unlink()
    success(f"trace st/s1 {AT} --out out")
    assert "vessel.nii.gz was traced on other images" in refusal("segment st/s2 --out out")
    assert "not this case's tracing" in refusal(f"trace st/s2 {AT} --out out")
    success("trace st/s1 --out out")
    success("segment st/s1 --out out")


def test_tracing_keeps_a_mask_that_it_did_not_make(refusal):
    Path("st/masks").mkdir()
    shutil.copy("st/s2/vessel.nii.gz", "st/masks")
    assert "is not this case's tracing" in refusal(f"trace st/s1 {AT} --out st/masks")


def test_outputs_within_a_study_are_no_cases(success):
    success(f"trace st/s1 {AT} --out st/traced")
    success("export st/s1 --to st/exported")
    assert [case.name for case in find_cases("st")] == ["s1", "s2"]


def test_accents_match_however_they_are_stored():
    Path("st/s1/T2.nii.gz").rename(normalize("NFD", "st/s1/Pondéré.nii.gz"))
    Path("st/s1/case.toml").write_text('contrasts = ["T1", "Pondéré"]', encoding="utf-8")
    assert list(find_cases("st/s1")[0].image_files()) == ["T1", "Pondéré"]
    assert match_tissue(normalize("NFD", "Hémorragie"), {1: "fibreux", 2: "hémorragie"}) == 2


def deny(monkeypatch, method, *names):
    """File modes bind neither root nor Windows, so the refusal is staged."""
    real = getattr(Path, method)

    def guarded(path, *arguments, **options):
        if path.name in names:
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))
        return real(path, *arguments, **options)

    monkeypatch.setattr(Path, method, guarded)


@pytest.mark.parametrize("line", ["segment st/s1 --force", "measure st/s1", f"trace st/s1 {AT}"])
def test_read_only_data_is_pointed_to_out(refusal, success, monkeypatch, line):
    deny(monkeypatch, "mkdir", "results", "edits")
    assert "use --out DIR" in refusal(line)
    success(f"{line} --out elsewhere")


def test_the_folder_above_a_case_may_be_closed(success, monkeypatch):
    deny(monkeypatch, "iterdir", "st")
    monkeypatch.setattr(os, "access", lambda path, mode: Path(path).name != "st")
    assert "gaussian" in success("segment st/s1 --force")


def test_a_closed_file_is_listed_with_its_case(success, monkeypatch):
    deny(monkeypatch, "open", "T2.nii.gz")
    assert success("info st").count("cannot be read: You may not read") == 2


def test_a_closed_folder_stops_no_other_case(refusal, monkeypatch):
    Path("st/lost+found").mkdir()
    shutil.rmtree("st/s2/results")
    deny(monkeypatch, "iterdir", "s1", "lost+found")
    message = refusal("segment st")
    assert "You may not read" in message
    assert "These cases failed: s1." in message
    assert Path("st/s2/results/tissue.nii.gz").is_file()


@pytest.mark.parametrize("line", ["segment st/s1 --force", f"correct-bias {T1} a.nii"])
def test_running_out_of_memory_is_said_plainly(refusal, monkeypatch, line):
    def exhausted(*arguments):
        raise MemoryError

    monkeypatch.setattr("napari_plaque.study.segmenting.Pipeline", exhausted)
    monkeypatch.setattr("napari_plaque.study.whole_images.correct_bias", exhausted)
    assert "not enough free memory" in refusal(line)

"""No command replaces a file that it did not write."""

import pytest

from napari_plaque import read_volume, write_volume
from tests.io.oracles import assert_same, noise
from tests.small_study import run_command, write_study


def test_convert_replaces_only_its_own_file(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    first, second = noise(), noise(seed=1)
    write_volume(first, "T1.nii.gz")
    write_volume(second, "T2.nii.gz")
    assert run_command("convert", "T2.nii.gz", "T1.nii.gz") == 2
    assert "--overwrite" in capsys.readouterr().err
    assert_same(read_volume("T1.nii.gz"), first)
    for source in ("T1.nii.gz", "T2.nii.gz"):
        assert run_command("convert", source, "copy.nrrd") == 0
    assert run_command("correct-bias", "T1.nii.gz", "copy.nrrd") == 2
    write_volume(first, "copy.nrrd")
    assert run_command("convert", "T2.nii.gz", "copy.nrrd") == 2
    assert run_command("convert", "T2.nii.gz", "copy.nrrd", "--overwrite") == 0
    assert_same(read_volume("copy.nrrd"), second)
    statuses = [run_command("convert", f"{name}.nii.gz", "PD.nii") for name in ("T1", "T1", "T2")]
    assert statuses == [0, 0, 2]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = write_study(tmp_path_factory.mktemp("study"), 1)
    assert run_command("segment", folder) == 0
    return folder


@pytest.mark.parametrize(
    ("words", "name"),
    [
        ("correct-bias s1/T1.nii.gz OUT/a.nii --field OUT/b.nii", "b.nii"),
        ("train . --model OUT/notes.txt", "notes.txt"),
        ("segment s1 --out OUT", "tissue.nii.gz"),
        ("segment . --out OUT", "s1/alignment.csv"),
        ("trace s1 --at 9 9 1 --out OUT", "vessel.nii.gz"),
        ("measure . --out OUT", "cases.csv"),
        ("report s1 --out OUT/index.html", "index.html"),
        ("export s1 --to OUT", "tissue.seg.nrrd"),
        ("agree s1 s1/truth.nii.gz --out OUT", "agreement.csv"),
        ("register s1/T1.nii.gz s1/T2.nii.gz --out OUT", "quality.csv"),
        ("demo --no-viewer --out OUT", "screenshot.png"),
        ("phantom OUT", "s01/T1.nii.gz"),
    ],
)
def test_a_persons_file_is_kept(study, tmp_path, monkeypatch, capsys, words, name):
    monkeypatch.chdir(study)
    (own := tmp_path / name).parent.mkdir(exist_ok=True)
    own.write_text("mine")
    assert run_command(*(word.replace("OUT", str(tmp_path)) for word in words.split())) == 2
    assert str(tmp_path) in capsys.readouterr().err
    assert own.read_text() == "mine"
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == [own]

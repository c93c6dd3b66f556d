"""A study from bare images to its report, with nobody attending."""

import csv
import shutil
from dataclasses import replace

import numpy as np
import pytest

import napari_plaque as plaque
from napari_plaque.phantom.neck import Scanner, simulate_neck
from napari_plaque.session.case_session import CaseSession
from napari_plaque.session.review import doubtful_slices
from tests.small_study import run_command


def table(path):
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


@pytest.fixture(scope="module")
def bare_study(tmp_path_factory):
    """A dark-blood scan, a bright-blood scan, and one that shows no vessel."""
    folder = tmp_path_factory.mktemp("bare")
    scanner = Scanner(pixel_mm=0.5, slice_mm=3)
    images = simulate_neck(
        520, slices=5, pixels=170, contrasts=["T1", "TOF"], scanner=scanner
    ).images
    noise = np.random.default_rng(0).rayleigh(100, images["T1"].data.shape)
    plaque.write_volume(images["T1"], folder / "dark/T1.nii.gz")
    plaque.write_volume(images["TOF"], folder / "bright/TOF.nii.gz")
    plaque.write_volume(replace(images["T1"], data=noise), folder / "noise/T1.nii.gz")
    return folder


@pytest.fixture
def study(bare_study, tmp_path):
    return shutil.copytree(bare_study, tmp_path / "study")


def statuses(outcomes):
    return {each.case.name: str(each.status) for each in outcomes}


def test_a_run_ends_with_tables_a_report_and_slices_to_check_and_resumes(study):
    outcomes = plaque.run(study, "starter")
    assert statuses(outcomes) == {"bright": "done", "dark": "done", "noise": "failed"}
    assert "Give a point inside each lumen" in outcomes[2].reason
    assert not (study / "noise/edits").exists()
    rows = {(row["case"], row["side"]): row for row in table(study / "results/arteries.csv")}
    for side in ("left", "right"):
        dark, bright = rows["dark", side], rows["bright", side]
        assert float(dark["wall_volume_mm3"]) > 100 and dark["model"]
        assert bright["wall_volume_mm3"] == bright["model"] == ""
        lumens = [float(row["lumen_volume_mm3"]) for row in (dark, bright)]
        assert lumens[0] == pytest.approx(lumens[1], rel=0.15)
    assert "noise" in (study / "results/report.html").read_text("utf-8")

    listed = [row for row in table(study / "results/review.csv") if row["case"] == "dark"]
    session = CaseSession(plaque.Case(study / "dark"))
    session.adopt(session.run(classify=True)[0])
    assert [(row["artery"], int(row["slice"])) for row in listed] == doubtful_slices(session)
    assert len(listed) == 10

    again = statuses(plaque.run(study, "starter"))
    assert again == {"bright": "up to date", "dark": "up to date", "noise": "failed"}


def test_with_no_model_the_wall_alone_is_measured_and_out_leaves_the_case_alone(
    study, tmp_path, capsys
):
    assert not run_command("run", study / "dark", "--out", tmp_path / "out")
    assert "wall only" in capsys.readouterr().out
    assert [path.name for path in (study / "dark").iterdir()] == ["T1.nii.gz"]
    assert [row["side"] for row in table(tmp_path / "out/arteries.csv")] == ["right", "left"]
    assert (tmp_path / "out/report.html").is_file()


def test_tracing_a_study_leaves_the_outlines_that_it_has(study, capsys):
    shutil.rmtree(study / "noise")
    plaque.trace(study / "dark")
    assert not run_command("trace", study)
    said = capsys.readouterr().out
    assert "dark: up to date" in said
    assert said.count("artery ") == 2

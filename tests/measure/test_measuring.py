import csv
import shutil
from dataclasses import replace

import numpy as np
import pytest
from pytest import approx
from typer.testing import CliRunner

from napari_plaque import Grid, Volume, write_volume
from napari_plaque.cli import app
from napari_plaque.core.errors import PlaqueError
from napari_plaque.pipeline.measuring.measurer import Measurer
from napari_plaque.session.case_session import CaseSession
from napari_plaque.session.review import session_source
from napari_plaque.store.case import Case
from napari_plaque.study.measuring.cases import measure_case, measure_study
from napari_plaque.study.segmenting import segment
from tests.measure.shapes import Scene

PLAIN = '[preprocess]\nalign = "none"\nbias = "none"\n'


def table(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def plaque(slices=4):
    scene = Scene(slices, pixel=(0.4, 0.4)).ring(7, 3)
    scene.tissue[scene.sector(4, 6, 90)] = 2
    return scene


def edit(folder, change):
    case = Case(folder)
    exam, store = case.load(), case.edit_store()
    edits = store.load(exam)
    store.save(change(edits, edits.arteries(exam)[0]), exam)


@pytest.fixture
def segmented(tmp_path):
    scene = plaque()
    folder = scene.save(tmp_path / "s", PLAIN)
    edit(folder, lambda edits, _: replace(edits, corrections=scene.tissue * (scene.index == 0)))
    segment(folder)
    return scene, folder


def test_a_mask_alone_gives_the_wall(tmp_path):
    plaque().save(tmp_path, names=["vessel"])
    measure_case(tmp_path)
    row = table(tmp_path / "results/slices.csv")[0]
    assert float(row["max_thickness_mm"]) == approx(4, abs=0.4)
    assert (row["fibrous_area_mm2"], row["status"]) == ("", "wall only")
    assert "no tissue labels" in row["empty_because"]
    explained = table(tmp_path / "results/columns.csv")
    assert [each["column"] for each in explained if each["table"] == "slices.csv"] == list(row)


def test_the_viewer_and_the_command_agree(segmented):
    _, folder = segmented
    session = CaseSession(Case(folder))
    live = Measurer(session.exam).measure(
        session.edits, session.arteries, session.labels(), session_source(session), "s"
    )
    stored = measure_case(folder)
    assert (live.slices, live.arteries) == (stored.slices, stored.arteries)
    assert [row["status"] for row in stored.slices] == ["corrected", *["automatic"] * 3]
    assert stored.arteries[0]["flags"] is None


def test_later_corrections_count_and_are_flagged(segmented):
    scene, folder = segmented
    painted = ((scene.index == 2) & scene.sector(3, 7, 90, 180)).astype(np.uint8) * 3
    edit(folder, lambda edits, _: replace(edits, corrections=edits.corrections + painted))
    row = measure_case(folder).slices[2]
    assert row["calcification_area_mm2"] == approx(10 * np.pi, rel=0.03)
    assert "before the last change of edits" in row["flags"]
    assert measure_case(folder, "truth").slices[2]["calcification_area_mm2"] == 0


def test_labels_of_another_mask_are_refused(segmented):
    scene, folder = segmented
    scene.ring(6, 3).save(folder, PLAIN, ["vessel"])
    with pytest.raises(PlaqueError, match=r"before vessel changed.*segment"):
        measure_case(folder)


def test_a_study_skips_what_is_current_and_drops_what_is_not(tmp_path):
    study = tmp_path / "study"
    for name in ("=1+1", "Müller", "bad", "out"):
        plaque().save(study / name)

    def run():
        return [str(each.status) for each in measure_study(study, "truth.nii.gz")]

    assert run() == ["done"] * 4
    assert run() == ["up to date"] * 4
    (study / "bad/vessel.nii.gz").write_bytes(b"broken")
    edit(
        study / "out", lambda edits, _: replace(edits, notes=edits.notes.changed(excluded="=moved"))
    )
    (study / "Müller/results/slices.csv").unlink()
    assert run() == ["up to date", "done", "failed", "done"]
    assert [row["case"] for row in table(study / "results/arteries.csv")] == ["'=1+1", "Müller"]
    assert len(table(study / "results/slices.csv")) == 8
    cases = table(study / "results/cases.csv")
    assert [row["outcome"] for row in cases] == ["measured", "measured", "failed", "excluded"]
    assert cases[3]["reason"] == "'=moved" and str(tmp_path) not in cases[2]["reason"]
    result = CliRunner().invoke(
        app, ["measure", str(study), "--labels", "truth", "--out", str(tmp_path / "o")]
    )
    assert result.exit_code == 2 and "failed: bad" in result.output
    assert table(tmp_path / "o/slices.csv") == table(study / "results/slices.csv")
    with pytest.raises(PlaqueError, match="every case"):
        list(measure_study(study, study / "out/truth.nii.gz"))


def test_visits_are_compared_where_both_cover(tmp_path):
    visits = {"a": ("month 6", 12, 1.0, 7, 5.5), "b": ("baseline", 8, 2.0, 2, 5.0)}
    for name, (visit, slices, step, last_common, radius) in visits.items():
        scene = Scene(slices, pixel=(0.25, 0.25), step=step).fork(last_common)
        scene.vessel[scene.disc(radius) & (scene.vessel == 0) & (scene.index <= last_common)] = 2
        scene.save(tmp_path / name, f'subject = "s"\nvisit = "{visit}"')
    list(measure_study(tmp_path))
    assert all("sides" in row["empty_because"] for row in table(tmp_path / "results/visits.csv"))
    for name in visits:
        edit(
            tmp_path / name,
            lambda edits, a: replace(edits, notes=edits.notes.with_artery(a, side="left")),
        )
    list(measure_study(tmp_path))
    first, second = table(tmp_path / "results/visits.csv")
    assert (first["visit"], second["first_case"]) == ("baseline", "b")
    # Both cover the common carotid from -5 to 0.5 mm, and its branches from 1 to 4.5 mm.
    assert float(second["common_length_mm"]) == 9
    assert float(second["wall_change_mm3"]) == approx(np.pi * (5.5**2 - 25) * 5.5, rel=0.03)
    assert float(second["lumen_change_mm3"]) == approx(0, abs=0.01)


@pytest.mark.real_data
def test_real_bifurcation(real_data, tmp_path):
    shutil.copy(real_data / "bifurcation-wall.nii.gz", tmp_path / "vessel.nii.gz")
    measures = measure_case(tmp_path)
    assert measures.arteries[0]["bifurcation_slice"] in range(41, 46)
    for branch, low, high in (("common", 25, 65), ("internal", 13, 45), ("external", 6, 15)):
        areas = [row["lumen_area_mm2"] for row in measures.slices if row["branch"] == branch]
        assert len(areas) > 35 and low < min(areas) and max(areas) < high
    assert all(0.5 < row["mean_thickness_mm"] < 2 for row in measures.slices)


@pytest.mark.real_data
def test_real_slice(real_data, tmp_path):
    (row,) = measure_case(real_data / "carotid-slice", out=tmp_path).slices
    # Wall area over the ring's mean circumference is an independent mean thickness.
    radii = np.sqrt(np.array([row["lumen_area_mm2"], row["vessel_area_mm2"]]) / np.pi)
    assert row["mean_thickness_mm"] == approx(np.ptp(radii), rel=0.15)


def test_one_hole_in_a_solid_mask_gives_no_lumen_volume(tmp_path):
    mask = np.zeros((5, 60, 60), dtype=np.uint8)
    mask[:, 10:50, 10:50] = 2
    mask[2, 22:38, 22:38] = 0
    grid = Grid.axial(mask.shape, (2, 0.3, 0.3))
    for name in ("T1", "vessel"):
        write_volume(Volume(mask, grid), tmp_path / f"{name}.nii.gz")
    (row,) = measure_case(tmp_path).arteries
    assert row["lumen_volume_mm3"] is row["nwi"] is None
    assert "most slices have no lumen" in " ".join(map(str, row.values()))
    assert row["wall_volume_mm3"] == approx((mask == 2).sum() * 2 * 0.09)

"""Tracing within a case: what it keeps, what guides it, and the command."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from typer.testing import CliRunner

from napari_plaque import measure_case
from napari_plaque.cli import app
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.grid import Grid
from napari_plaque.core.volume import Volume
from napari_plaque.io.volumes import read_labels, write_volume
from napari_plaque.phantom.neck import Scanner, simulate_neck
from napari_plaque.pipeline.edits import Edits
from napari_plaque.pipeline.exam import Exam
from napari_plaque.pipeline.tracing import interpolate, retrace, with_tracing
from napari_plaque.session.case_session import CaseSession
from napari_plaque.session.editing import approve_outline, paint_vessel
from napari_plaque.store.case import Case
from napari_plaque.study.tracing import trace
from napari_plaque.vessel.tracing.masks import nest
from tests.geometry import rotation, stored_as
from tests.vessel.tracing_scenes import clicked, dice


@pytest.fixture(scope="module")
def neck():
    scanner = Scanner(pixel_mm=0.5, slice_mm=3)
    return simulate_neck(510, slices=5, pixels=170, contrasts=["T1", "TOF"], scanner=scanner)


@pytest.fixture
def case(neck, tmp_path):
    for name, image in neck.images.items():
        write_volume(image, tmp_path / "s01" / f"{name}.nii.gz")
    return tmp_path / "s01"


def voxel(neck, side):
    return neck.vessel.grid.map_patient_to_indices(neck.lumen_points[side]).round().astype(int)


def at(neck, side):
    return "--at", *voxel(neck, side)[::-1]


def run(*words):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False).output


def tubes(*centers, blank=()):
    """Walls end at 4 mm, inside a sheath with an edge just as clear at 5.5 mm."""
    grid = Grid.axial((7, 80, 110), (2, 0.4, 0.4))
    _, y, x = np.indices(grid.shape) * 0.4
    away = np.min([np.hypot(y - 16, x - center) for center in centers], axis=0)
    data = np.select([away < 2.5, away < 4, away < 5.5], [0.1, 1.4, 1.0], 0.6)
    data[list(blank)] = 0.6
    data += np.random.default_rng(0).normal(0, 0.04, grid.shape)
    return Exam({"T1": Volume(data, grid)}), away


def corrected(exam, edits, labels, slices):
    vessel, notes = edits.vessel.copy(), edits.notes
    for index in slices:
        vessel[index] = labels[index]
        notes = notes.with_slice(edits.arteries(exam)[0], index, traced=False, unsure=False)
    return replace(edits, vessel=vessel, notes=notes)


def drawn(away, outer_mm):
    return np.select([away < 2.5, away < outer_mm], [1, 2]).astype(np.uint8)


def test_a_click_in_a_close_neighbor_adds_it_and_leaves_the_first_alone():
    exam, _ = tubes(28, 16)
    first = clicked(exam, (3, 40, 70))
    both = clicked(exam, (3, 40, 40), first)
    np.testing.assert_array_equal(both.vessel[first.vessel > 0], first.vessel[first.vessel > 0])
    assert {each.name: round(each.anchor[0]) for each in both.arteries(exam)} == {"1": 28, "2": 16}
    again = clicked(exam, (1, 42, 71), both)
    assert dice(again.vessel == 2, both.vessel == 2) > 0.95


def test_a_click_beyond_a_break_extends_the_artery():
    exam, _ = tubes(22, blank=[2, 3, 4])
    first = clicked(exam, (0, 40, 55))
    assert 1 in first.unsure_slices(first.arteries(exam)[0])
    (artery,) = clicked(exam, (6, 40, 55), first).arteries(exam)
    assert artery.slices == [0, 1, 5, 6]


@pytest.mark.parametrize("outer_mm", [4, 5.5])
def test_a_fixed_slice_is_kept_and_guides_its_neighbors(outer_mm):
    exam, away = tubes(22)
    wanted = drawn(away, outer_mm)
    edits = corrected(exam, clicked(exam, (3, 40, 55)), wanted, [3])
    found = with_tracing(exam, edits, retrace(exam, edits, edits.arteries(exam)[0])).vessel
    np.testing.assert_array_equal(found[3], wanted[3])
    assert min(dice(found[index] == 2, wanted[index] == 2) for index in (1, 2, 4, 5)) > 0.9


@pytest.mark.parametrize("parts", [(1, 2), (1,), (2,)], ids=["both", "lumen", "wall"])
def test_one_drawn_slice_is_enough_to_trace_from(parts):
    exam, away = tubes(22)
    vessel = drawn(away, 4) * np.isin(drawn(away, 4), parts)
    vessel[1:] = 0
    edits = Edits(vessel=vessel)
    found = with_tracing(exam, edits, retrace(exam, edits, edits.arteries(exam)[0])).vessel
    np.testing.assert_array_equal(found[0], vessel[0])
    assert dice(found[1:] == 1, away[1:] < 2.5) > 0.93


def test_interpolation_replaces_only_what_lies_between_fixed_slices():
    exam, away = tubes(22)
    traced, wanted = clicked(exam, (3, 40, 55)), drawn(away, 7)
    for refused in (lambda *given: retrace(exam, *given), interpolate):
        with pytest.raises(PlaqueError, match="orrect"):
            refused(traced, traced.arteries(exam)[0])
    edits = corrected(exam, traced, wanted, [1, 4])
    found = with_tracing(exam, edits, interpolate(edits, edits.arteries(exam)[0])).vessel
    np.testing.assert_array_equal(found[1:5], wanted[1:5])
    np.testing.assert_array_equal(found[[0, 5, 6]], traced.vessel[[0, 5, 6]])


def test_reviewed_slices_and_the_cases_own_mask_are_never_traced_over():
    exam, away = tubes(22)
    own = drawn(away, 7)
    with pytest.raises(PlaqueError, match="leaves it alone"):
        clicked(replace(exam, vessel=Volume(own, exam.grid)), (3, 40, 55))
    reviewed = np.zeros_like(own)
    reviewed[2] = own[2] == 2
    edits = replace(clicked(exam, (3, 40, 55)), vessel=own, reviewed=reviewed)
    np.testing.assert_array_equal(clicked(exam, (5, 40, 55), edits).vessel[2], own[2])


def test_segment_works_on_what_trace_wrote(neck, case):
    said = run("trace", *at(neck, "left"), case, *at(neck, "right"))
    assert "artery 1 (right): slices 0-4" in said
    assert "artery 2 (left): slices 0-4" in said
    assert "wins" not in said
    vessel = read_labels(case / "results/vessel.nii.gz").volume
    assert vessel.grid.matches(neck.vessel.grid)
    assert dice(vessel.data == 1, neck.vessel.data == 1) > 0.9
    run("segment", case, "--model", "starter")
    tissue = read_labels(case / "results/tissue.nii.gz").volume
    np.testing.assert_array_equal(tissue.data > 0, vessel.data == 2)


def test_points_and_names_outlast_runs_and_deleted_results(neck, case):
    run("trace", case, *at(neck, "left"))
    said = run("trace", case, *at(neck, "right"))
    assert "artery 1 (left)" in said
    shutil.rmtree(case / "results")
    assert run("trace", case) == said
    exam = Case(case).load()
    edits = Case(case).edit_store().load(exam)
    assert all(edits.notes.on_slice(artery, 2).traced for artery in edits.arteries(exam))
    assert "artery 1" not in run("trace", case, "--fresh", *at(neck, "right"))


def test_it_says_when_the_cases_own_mask_wins_and_out_leaves_the_case_alone(neck, case, tmp_path):
    write_volume(neck.vessel, case / "vessel.nii.gz")
    before = sorted(case.rglob("*"))
    said = run("trace", case, *at(neck, "left"), "--out", tmp_path / "out")
    assert f"{case / 'vessel.nii.gz'} wins" in said
    assert sorted(case.rglob("*")) == before
    assert len(json.loads((tmp_path / "out/provenance.json").read_text())["trace"]["clicks"]) == 1


def test_a_click_in_dark_bone_is_refused(case):
    with pytest.raises(PlaqueError, match="No lumen was found"):
        trace(case, [(85, 130, 1)])
    with pytest.raises(PlaqueError, match="as a list"):
        trace(case, (85, 130, 1))


def test_with_no_point_both_carotids_are_found_and_named(neck, case):
    said = run("trace", case)
    for name, side in (("1", "right"), ("2", "left")):
        assert f"artery {name} ({side}): slices 0-4" in said
    assert said.count("it divides after slice") == 2
    vessel = read_labels(case / "results/vessel.nii.gz").volume
    assert dice(vessel.data == 1, neck.vessel.data == 1) > 0.9


def test_an_outline_stays_when_another_is_added_or_the_results_are_rebuilt(neck, case, monkeypatch):
    first = read_labels(trace(case, [voxel(neck, "left")[::-1]]).file).volume.data
    # As another version of the tracer would, this one now draws otherwise.
    monkeypatch.setattr(
        "napari_plaque.vessel.tracing.outline.nest", lambda lumen, _: nest(lumen, lumen)
    )
    shutil.rmtree(case / "results")
    np.testing.assert_array_equal(read_labels(trace(case).file).volume.data, first)
    both = read_labels(trace(case, [voxel(neck, "right")[::-1]]).file).volume.data
    np.testing.assert_array_equal(both[:, :, 85:], first[:, :, 85:])
    assert both[:, :, :85].any()
    anew = read_labels(trace(case, [voxel(neck, "left")[::-1]], fresh=True).file).volume.data
    assert (anew == 2).sum() < (first == 2).sum()


@pytest.mark.parametrize("elsewhere", [False, True], ids=["in the case", "with out"])
def test_bright_blood_alone_gives_a_lumen_and_no_wall_measure(neck, case, tmp_path, elsewhere):
    (case / "T1.nii.gz").unlink()
    out = tmp_path / "out" if elsewhere else None
    trace(case, [voxel(neck, "left")[::-1]], out=out)
    (row,) = measure_case(case, out=out).arteries
    assert row["lumen_volume_mm3"] > 100
    assert row["wall_volume_mm3"] is row["max_thickness_mm"] is None
    # A mask that the lab brings has a wall of its own.
    write_volume(neck.vessel, case / "vessel.nii.gz")
    assert all(row["wall_volume_mm3"] > 100 for row in measure_case(case, out=out).arteries)


def test_a_guessed_wall_counts_once_it_is_drawn_or_approved(neck, case):
    (case / "T1.nii.gz").unlink()
    trace(case, [voxel(neck, "left")[::-1]])
    session = CaseSession(Case(case))
    (artery,) = session.arteries
    for index, old, new in ((0, 1, 2), (1, 2, 0)):
        row, column = np.argwhere(session.mask[index] == old)[:1].T
        paint_vessel(session, (np.array([index]), row, column), np.array([new], dtype=np.uint8))
    approve_outline(session, artery, [2])
    # Slice 0 had only its lumen corrected.
    assert session.edits.unseen_slices(artery) == [0, 3, 4]


def test_flipped_oblique_storage_gives_the_same_outline(neck, case):
    index, row, column = voxel(neck, "left")
    plain = read_labels(trace(case, [(column, row, index)]).file).volume
    storage, turn = ((2, 0, 1), (True, True, False)), rotation((9, -7, 12))
    for name, image in neck.images.items():
        turned = stored_as(Volume(image.data, image.grid.moved(turn)), *storage)
        write_volume(turned, case / f"{name}.nii.gz")
    found = read_labels(trace(case, [(row, 169 - column, 4 - index)], fresh=True).file).volume
    expected = stored_as(plain, *storage).data
    assert min(dice(found.data == label, expected == label) for label in (1, 2)) > 0.97


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("--at", 5, 5), "needs three numbers"),
        (("--at", 5, "x", 1), "needs three numbers"),
        (("--at", 5, -5, 1), "point 5 -5 1 lies outside T1"),
        (("--at", 5, "nan", 1), "lies outside T1"),
        (("--at", 20, 130, 1), "s01: point 20 130 1: No lumen"),
    ],
)
def test_bad_points_are_explained_and_write_nothing(case, words, message):
    ended = CliRunner().invoke(app, list(map(str, ("trace", case, *words))))
    assert ended.exit_code
    assert message in f"{ended.output} {ended.exception}"
    assert {path.name for path in case.iterdir()} == {"T1.nii.gz", "TOF.nii.gz"}

import re
from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.volume import Volume
from napari_plaque.phantom.artery import Artery, vessel_mask
from napari_plaque.pipeline.edits import Edits
from napari_plaque.pipeline.exam import Exam
from napari_plaque.pipeline.measuring.label_source import LabelSource
from napari_plaque.pipeline.measuring.measurer import Measurer
from tests.measure.shapes import Scene


def coarse(slices=3, **options):
    return Scene(slices, pixel=(0.2, 0.2), **options)


def test_two_lumens_share_their_wall_without_loss():
    scene = coarse(8).fork()
    measures = scene.measure()
    rows = {row["branch"]: row for row in measures.slices if row["slice"] == 5}
    assert rows["internal"]["lumen_area_mm2"] == approx(np.pi * 2.5**2, rel=0.02)
    assert rows["external"]["lumen_area_mm2"] == approx(np.pi * 2**2, rel=0.02)
    assert rows["internal"]["max_thickness_mm"] == approx(1.5, abs=0.2)
    assert rows["internal"]["from_bifurcation_mm"] == 4
    assert measures.arteries[0]["wall_volume_mm3"] == approx((scene.vessel == 2).sum() * 0.08)


def test_reader_overrules_the_course():
    notes = {"bifurcation": 2, "internal": (0, -3.2, 10)}
    rows = {(r["slice"], r["branch"]): r for r in coarse(8).fork().measure(notes).slices}
    assert rows[2, "common"]["slices_from_bifurcation"] == 0
    assert rows[7, "internal"]["lumen_area_mm2"] == approx(4 * np.pi, rel=0.02)


def test_a_branch_that_ends_is_no_bifurcation():
    scene = coarse(10).fork(last_common=-1)
    scene.vessel[(scene.index > 3) & ~scene.disc(4, y=3.5)] = 0
    measures = scene.measure()
    assert measures.arteries[0]["bifurcation_slice"] is None
    assert [row["branch"] for row in measures.slices if row["slice"] > 3] == ["internal"] * 6


def test_a_pocket_on_one_slice_is_no_branch():
    scene = coarse(5).ring(7, 3)
    scene.vessel[scene.disc(0.8, x=5) & (scene.index == 2)] = 1
    rows = scene.measure().slices
    assert [row["branch"] for row in rows] == ["unknown"] * 5
    assert "2 vessels measured as one" in rows[2]["flags"]


def test_stenosis_and_remodeling():
    scene = Scene(5)
    lesion = scene.index == 1
    scene.draw(scene.disc(np.where(lesion, 5, 4)), scene.disc(np.where(lesion, 1.2, 3)))
    row = scene.measure({"reference": 4}).arteries[0]
    assert [row["nascet_percent"], row["area_stenosis_percent"]] == approx([60, 84], abs=1.5)
    assert row["remodeling_index"] == approx(25 / 16, rel=0.01)
    for notes, reason in (
        ({}, "no reference"),
        ({"reference": 0}, "distal"),
        ({"reference": 9}, "not measured"),
    ):
        row = scene.measure(notes).arteries[0]
        assert row["nascet_percent"] is None and reason in row["empty_because"]
    scene.vessel[1][scene.vessel[1] > 0] = 2
    row = scene.measure({"reference": 4}).arteries[0]
    assert row["nascet_percent"] is None and "occluded" in row["empty_because"]


@pytest.mark.parametrize("void", [0, 0.7])
def test_no_lumen_leaves_thickness_empty(void):
    scene = coarse().ring(10, 0)
    scene.vessel[scene.disc(void, x=4)] = 0
    row = scene.measure().slices[0]
    assert row["wall_area_mm2"] == approx(100 * np.pi, rel=0.01)
    assert [row[name] for name in ("lumen_area_mm2", "nwi", "max_thickness_mm")] == [None] * 3
    assert "no lumen" in row["empty_because"]


@pytest.mark.parametrize("gap", [0, 1.0])
def test_the_hole_of_a_wall_is_its_lumen(gap):
    scene = coarse().ring(4, 3)
    scene.vessel[(scene.vessel == 1) | ((np.abs(scene.y) < gap / 2) & (scene.x > 0))] = 0
    row = scene.measure().slices[0]
    assert row["lumen_area_mm2"] == approx(9 * np.pi, rel=0.02)
    assert row["max_thickness_mm"] == approx(1, abs=0.2)
    assert ("does not close" in row["flags"]) == bool(gap)


def test_a_cut_wall_has_no_values_but_a_tight_crop_has():
    scene = coarse(size=14.0)
    shift = np.where(scene.index == 2, 3.5, 0)
    measures = scene.draw(scene.disc(5, x=shift), scene.disc(3, x=shift)).measure()
    assert measures.slices[2]["wall_area_mm2"] is None
    assert measures.arteries[0]["length_mm"] == 4
    assert "slice 2: the image's edge" in measures.arteries[0]["flags"]
    tight = coarse(size=10.0).ring(4.95, 3).measure().slices[0]
    assert tight["max_thickness_mm"] == approx(1.95, abs=0.2)


def test_excluded_and_skipped_slices_stay_out():
    scene = coarse(7).ring()
    scene.vessel[2] = 0
    measures = scene.measure(slices={5: {"excluded": "motion"}})
    row, area = measures.arteries[0], measures.slices[0]["wall_area_mm2"]
    assert [each["slice"] for each in measures.slices] == [0, 1, 3, 4, 6]
    assert [row["wall_volume_mm3"], row["bridged_wall_volume_mm3"]] == approx(
        [area * 10, area * 12]
    )
    assert row["excluded_slices"] == "slice 5" and "lack slice 2" in row["flags"]


def test_artifact_and_unlabelled_wall_are_no_tissue():
    scene = coarse().ring()
    scene.tissue[scene.sector(3, 5, 180)] = 255
    scene.tissue[2] = 0
    measures = scene.measure()
    first, _, last = measures.slices
    assert first["fibrous_percent"] == 100
    assert first["artifact_area_mm2"] == approx(8 * np.pi, rel=0.03)
    assert last["fibrous_area_mm2"] is None and last["aha_type"] is None
    assert "slice 2: no tissue labels" in measures.arteries[0]["flags"]


@pytest.mark.parametrize(
    ("outer", "label", "aha", "rads"),
    [
        (4, 1, "I-II", 1),
        (5, 1, "III", 2),
        (7, 1, "VIII", 3),
        (5, 2, "IV-V", 2),
        (7, 3, "VII", 3),
        (5, 5, "VI", 4),
    ],
)
def test_suggested_grades(outer, label, aha, rads):
    scene = coarse().ring(outer, 3)
    scene.tissue[scene.sector(3.4, outer, 60)] = label
    measures = scene.measure()
    assert (measures.slices[0]["aha_type"], measures.arteries[0]["plaque_rads"]) == (aha, rads)


def test_reader_overrules_and_completes_grades():
    scene = coarse().ring()
    assert (
        "ulcer, rupture, thrombus not assessed" in scene.measure().arteries[0]["plaque_rads_rule"]
    )
    for notes, grade in (
        ({"ulcer": "present"}, 3),
        ({"thrombus": "present"}, 4),
        ({"ulcer": "absent"}, 2),
    ):
        assert scene.measure(notes).arteries[0]["plaque_rads"] == grade
    measures = scene.measure({"plaque_rads": 1}, {1: {"aha_type": "VI"}})
    assert [row["aha_type"] for row in measures.slices] == ["III", "VI", "III"]
    row = measures.arteries[0]
    assert (row["plaque_rads"], row["plaque_rads_by"], row["plaque_rads_suggested"]) == (
        1,
        "reader",
        2,
    )


def test_mprage_threshold_goes_with_its_reference():
    scene = coarse().ring(7, 3)
    image = np.full(scene.grid.shape, 100, np.float32)
    image[scene.sector(4, 6, 90)], image[scene.sector(4, 6, 90, 180)] = 230, 180

    def row(notes=None, image=image, **measure):
        steps = {"align": "none", "bias": "none"}
        return scene.measure(
            notes, images={"MPRAGE": image}, preprocess=steps, measure=measure
        ).slices[0]

    assert row()["mprage_hemorrhage_area_mm2"] == approx(5 * np.pi, rel=0.02)
    assert "labels lack" in row()["flags"]
    marked = row({"muscle": (9, 9, 2)}, mprage_reference="muscle")
    assert marked["mprage_hemorrhage_area_mm2"] == approx(10 * np.pi, rel=0.02)
    assert "no muscle" in row(mprage_reference="muscle")["empty_because"]
    assert row(image=image - 101)["mprage_hemorrhage_area_mm2"] is None


def test_refresh_after_strokes_equals_a_fresh_start():
    scene = coarse(8).fork()
    volume = Volume(scene.vessel, scene.grid)
    exam, edits, labels = Exam({"T1": volume}, volume), Edits(), scene.tissue
    kept, random = Measurer(exam), np.random.default_rng(1)
    for stroke in range(8):
        brush = scene.disc(1.5, *random.uniform(-5, 5, 2)) & (scene.index == random.integers(8))
        if stroke % 2:
            edits = replace(edits, vessel=np.where(brush, np.uint8(2), edits.mask(exam)))
        labels = np.where(brush, np.uint8(2), labels)
        now, fresh = (
            m.measure(edits, edits.arteries(exam), labels) for m in (kept, Measurer(exam))
        )
        assert (now.slices, now.arteries) == (fresh.slices, fresh.arteries)
    assert list(now.slices[0]) == [column.name for column in kept.slice_columns]
    assert list(now.arteries[0]) == [column.name for column in kept.artery_columns]
    row = kept.measure(edits, edits.arteries(exam), labels, LabelSource("m", (1, 2))).arteries[0]
    assert row["hemorrhage_volume_mm3"] is None and "not know hemorrhage" in row["empty_because"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"core": ["necrotic cor"]}, "no tissue"),
        ({"tissues": {1: "wall", 2: "fat"}}, "Rename"),
        ({"tissues": {2: "a", 3: "b"}}, "hold 1"),
    ],
)
def test_settings_that_do_not_fit_are_refused(settings, message):
    with pytest.raises(PlaqueError, match=message):
        coarse().ring().measure(**settings)


def test_a_hurried_refresh_says_what_it_skipped():
    scene = coarse().ring()
    vessel, image = Volume(scene.vessel, scene.grid), Volume(100.0 + scene.vessel, scene.grid)
    exam = Exam({"MPRAGE": image}, vessel)
    measurer, arteries = Measurer(exam), Edits().arteries(exam)
    runs = [measurer.measure(Edits(), arteries, None, hurried=h) for h in (True, False, True)]
    assert [run.is_complete for run in runs] == [False, True, True]
    assert [run.slices[0]["mprage_hemorrhage_area_mm2"] for run in runs] == [None, 0, 0]


def test_each_branch_keeps_its_own_wall_beside_a_plaque():
    scene = coarse(size=30.0)
    outer = scene.disc(6.5, x=2, y=4) | scene.disc(3, y=-3.6)
    scene.draw(outer, scene.disc(2, y=2.5) | scene.disc(2, y=-3.6))
    scene.tissue[scene.disc(1, x=4.5, y=0)] = 2
    (measures,) = scene.measure({"internal": (0, 4, 0)}).by_artery
    rows = {row["branch"]: row for row in measures.slices}
    assert rows["external"]["max_thickness_mm"] == approx(1, abs=0.15)
    assert (rows["external"]["aha_type"], rows["external"]["total_core_area_mm2"]) == ("I-II", 0)
    assert rows["internal"]["max_thickness_mm"] == approx(7, abs=0.15)
    for caliper in measures.calipers():
        line = np.linspace(*caliper.ends, 12)[2:-2].round().astype(int)
        assert (scene.vessel[tuple(line.T)] == 2).all()


@pytest.mark.parametrize("pixel", [0.3, 0.45, 0.6, 0.7])
def test_a_healthy_bifurcation_is_normal(pixel):
    for seed in range(3):
        healthy = replace(Artery.random(np.random.default_rng(seed)), plaque_mm=0, wall_mm=1.05)
        scene = Scene(10, (pixel, pixel), size=30.0)
        scene.vessel = vessel_mask(healthy.labels(scene.z - 9, scene.y, scene.x))
        row = scene.measure().arteries[0]
        assert row["bifurcation_slice"] is not None and row["plaque_rads"] == 1


def test_a_predicted_deposit_in_a_thin_wall_is_graded_once_it_is_reviewed():
    scene = coarse().ring(4, 3)
    scene.tissue[scene.sector(3, 4, 40)] = 3
    volume = Volume(scene.vessel, scene.grid)
    exam, source = Exam({"T1": volume}, volume), LabelSource("a model", (1, 2, 3, 4, 5))
    guessed, approved = (
        Measurer(exam).measure(edits, edits.arteries(exam), scene.tissue, source).arteries[0]
        for edits in (Edits(), Edits(reviewed=scene.tissue))
    )
    assert guessed["plaque_rads"] == 1 and "once it is reviewed" in guessed["flags"]
    assert approved["plaque_rads"] == 2 and "1 mm2" in approved["plaque_rads_rule"]


@pytest.mark.parametrize(("reference", "reason"), [(5, "distal"), (7, "stenosis"), (9, None)])
def test_nascet_needs_a_normal_reference_beyond_the_narrowest_slice(reference, reason):
    scene = coarse(10)
    lumen = np.select([scene.index == 7, scene.index == 3], [0.78, 2.8], 3)
    scene.draw(scene.disc(np.where(scene.index == 3, 7, 4)), scene.disc(lumen))
    row = scene.measure({"reference": reference}).arteries[0]
    assert row["nascet_percent"] == (None if reason else approx(74, abs=2))
    assert not reason or reason in row["empty_because"]


def test_an_occlusion_has_no_lumen_area_but_the_tip_of_a_wall_is_none():
    scene = coarse(8).ring()
    scene.vessel[7] *= scene.sector(3, 5, 90)[7]
    assert scene.measure().arteries[0]["min_lumen_area_mm2"] == approx(9 * np.pi, rel=0.02)
    scene.vessel[2:5][scene.vessel[2:5] == 1] = 2
    row = scene.measure().arteries[0]
    assert (row["min_lumen_area_mm2"], row["min_lumen_width_mm"], row["max_nwi"]) == (0, 0, 1)
    assert "occlusion on slices 2-4" in row["flags"]


@pytest.mark.parametrize("finding", ["ulcer", "rupture", "thrombus"])
def test_a_finding_makes_its_plaque_type_vi(finding):
    scene = coarse(5)
    scene.draw(scene.disc(np.array([4, 5, 6, 4, 5])[scene.index]), scene.disc(3))
    rows = scene.measure({finding: "present"}).slices
    assert [row["aha_type"] for row in rows] == ["I-II", "VI", "VI", "I-II", "III"]
    assert finding in rows[1]["aha_rule"] and "1 mm2" in rows[0]["aha_rule"]


def test_hemorrhage_is_checked_against_mprage_and_the_wall():
    steps = {"align": "none", "bias": "none"}
    scene = coarse().ring(7, 3)
    scene.tissue[scene.sector(4, 6, 90)] = 5
    for toward, is_flagged in ((0, False), (180, True)):
        image = 100 + 150.0 * scene.sector(4, 6, 90, toward)
        row = scene.measure(images={"MPRAGE": image}, preprocess=steps).arteries[0]
        assert ("MPRAGE does not show" in (row["flags"] or "")) == is_flagged
    scene.ring(4.3, 3).tissue[:] = 0
    row = scene.measure(images={"MPRAGE": 100 + 150.0 * scene.sector(3, 4.3, 90)}, preprocess=steps)
    assert "hemorrhage in a wall under 1.5 mm" in row.arteries[0]["flags"]


def test_each_muscle_has_its_own_threshold():
    scene = coarse().ring(7, 3)
    image = 100 - 20.0 * (scene.vessel > 0) + 50 * scene.sector(4, 6, 90)
    settings = {"preprocess": {"bias": "none"}, "measure": {"mprage_reference": "muscle"}}
    for kind, area in (("sternocleidomastoid", 5 * np.pi), ("adjacent", 0), (None, 0)):
        notes = {"muscle": (9, 9, 2), "muscle_kind": kind}
        measures = scene.measure(notes, images={"MPRAGE": image}, **settings)
        assert measures.slices[0]["mprage_hemorrhage_area_mm2"] == approx(area, rel=0.02)
        assert ("taken as adjacent" in (measures.arteries[0]["flags"] or "")) == (kind is None)


def test_a_wall_that_no_contrast_shows_leaves_the_lumen_alone():
    scene = coarse(4)
    scene.draw(scene.disc(6), scene.disc(np.where(scene.index == 1, 1.5, 3)))
    unseen = {"traced": True, "wall_unseen": True}
    measures = scene.measure({"reference": 3}, dict.fromkeys(range(4), unseen))
    row = measures.arteries[0]
    assert row["lumen_volume_mm3"] == approx((scene.vessel == 1).sum() * 0.08)
    assert row["nascet_percent"] == approx(50, abs=2) and row["status"] == "lumen only"
    for each in (row, *measures.slices):
        of_wall = "wall_|thickness|nwi|vessel_|fibrous|remodeling|(aha_type|plaque_rads)$"
        assert all(value is None for name, value in each.items() if re.search(of_wall, name))
        assert "no contrast shows the outer wall" in each["empty_because"]
    row = scene.measure(slices={1: unseen, 2: {"traced": True}}).arteries[0]
    assert row["wall_volume_mm3"] == row["bridged_wall_volume_mm3"] == approx(162 * np.pi, rel=0.01)
    assert "slice 1: no contrast shows" in row["flags"]


@pytest.mark.parametrize(
    ("right", "left"), [((0, 1), (0, 2)), ((0, 2), (0, 1)), ((1, 2), (2, 1)), ((0, 1), (1, 2))]
)
def test_the_labels_of_each_artery_are_judged_on_their_own(right, left):
    scene = coarse(size=30.0)
    for x, (lumen, wall) in ((-8, right), (8, left)):
        scene.vessel[scene.disc(5, x)], scene.vessel[scene.disc(3, x)] = wall, lumen
    for row in scene.measure().slices:
        areas = [row["lumen_area_mm2"], row["wall_area_mm2"]]
        assert areas == approx([9 * np.pi, 16 * np.pi], rel=0.02)


def test_filled_vessels_that_are_numbered_by_side_are_refused():
    scene = coarse(size=30.0)
    scene.vessel[scene.disc(5, -8)], scene.vessel[scene.disc(5, 8)] = 1, 2
    with pytest.raises(PlaqueError, match=r"name the arteries.*\[labels\]"):
        scene.measure()

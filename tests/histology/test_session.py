import json

import numpy as np
import pytest
import shapely
import tifffile
from PIL import Image

from napari_plaque.cli import histology as commands
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.interpolation import sample_volume
from napari_plaque.core.tissues import VESSEL_PARTS
from napari_plaque.io.outlines import read_outlines, write_outlines
from napari_plaque.store.edit_store import ChangedElsewhere
from napari_plaque.study.examples import load_examples
from napari_plaque.study.histology import views
from napari_plaque.study.histology.reconstruction import (
    Sections,
    is_reconstructed,
    reconstruct,
    truth_notes,
)
from napari_plaque.study.histology.session import HistologySession
from napari_plaque.study.measuring.inputs import load_measure_inputs
from napari_plaque.study.scoring.agreement import agree


@pytest.fixture
def session(case):
    return HistologySession(case)


def test_a_landmark_pulls_the_fit_and_is_undone(session, specimen):
    pixel = specimen.sections[0].interior(3)[1]
    before = session.placement("01")
    wanted = before.to_mri(pixel) + 0.4 * before.plane_to_patient[:3, 0]
    session.add_pair("01", pixel, wanted)
    assert not session.rows()[0].trusted
    session.refit("01")
    assert np.linalg.norm(session.placement("01").to_mri(pixel) - wanted) < 0.15
    assert len(HistologySession(session.case).edits.of("01").pairs) == 1
    session.undo()
    assert np.allclose(session.placement("01").to_mri(pixel), before.to_mri(pixel))
    assert not HistologySession(session.case).edits.of("01").pairs
    session.redo()
    assert session.rows()[0].quality.landmarks == 1


def test_a_flagged_section_enters_the_truth_only_as_accepted(session):
    whole = np.count_nonzero(session.truth().data)
    fit = session.found.fits["01"].model_copy(update={"doubts": ("a doubt",)})
    session.found = session.found.model_copy(update={"fits": session.found.fits | {"01": fit}})
    assert np.count_nonzero(session.truth().data) < whole
    session.accept("01")
    assert np.count_nonzero(session.truth().data) == whole
    session.change("01", mirrored=not fit.quality.mirrored)
    session.refit("01")
    row = session.rows()[0]
    assert row.quality.mirrored != fit.quality.mirrored
    assert not row.accepted


def test_a_wrong_flip_is_flagged_until_accepted_and_a_right_one_is_not(session):
    is_mirrored = session.rows()[1].quality.mirrored
    session.change("02", mirrored=is_mirrored)
    session.refit("02")
    assert session.rows()[1].trusted
    session.change("02", mirrored=not is_mirrored)
    session.refit("02")
    assert "without your flip" in session.rows()[1].doubts[0]
    row = reconstruct(session.case)[1]
    assert "without your flip" in "".join(row.doubts) and not row.trusted
    session = HistologySession(session.case)
    session.accept("02")
    assert session.rows()[1].trusted


def test_a_lumen_on_the_wrong_side_is_flagged_and_a_right_one_is_not(session, specimen):
    wall, lumen = (specimen.sections[1].outlines[name] for name in ("wall", "lumen"))
    ring = shapely.get_coordinates(lumen.convex_hull)
    session.add_outline("02", "lumen", shapely.get_coordinates(lumen.simplify(1)))
    session.refit("02")
    assert session.rows()[1].trusted
    session.undo()
    session.add_outline("02", "lumen", 2 * shapely.get_coordinates(wall.centroid) - ring)
    session.refit("02")
    assert "without your flip" in session.rows()[1].doubts[0]


def test_the_command_makes_no_truth_of_a_drawn_lumen_and_names_lone_landmarks(case, specimen):
    (case.folder / "histology" / "02.geojson").unlink()
    (case.folder / "histology" / "01.csv").write_text("x,y,name\n50,60,notch\n")
    session = HistologySession(case)
    ring = shapely.get_coordinates(specimen.sections[1].outlines["lumen"].simplify(1))
    session.add_outline("02", "lumen", ring)
    session.add_outline("02", "artifact", ring[0] + 5 * np.array([[0, 0], [0, 1], [1, 1]]))
    assert reconstruct(case)[1].trusted
    bare, lone = truth_notes(case)[:2]
    assert bare == "Sections without outlines give no truth: 02."
    assert "without a partner were not used: 01 (notch)" in lone


def test_order_and_exclusion_call_for_a_new_stack(session):
    assert not session.needs_reconstruction
    names = [row.name for row in session.rows()][::-1]
    session.reorder(names)
    assert [row.name for row in session.rows()] == names
    assert session.needs_reconstruction
    session.undo()
    session.change("01", excluded=True)
    assert session.needs_reconstruction
    assert not session.rows()[0].trusted


def test_another_window_is_not_overwritten(session):
    HistologySession(session.case).change("01", excluded=True)
    with pytest.raises(ChangedElsewhere):
        session.change("01", mirrored=True)
    assert not session.can_undo
    assert HistologySession(session.case).edits.of("01").excluded


@pytest.mark.parametrize(("text", "cause"), [("{", "damaged"), ('{"format": 9}', "newer")])
def test_unreadable_edits_are_refused(case, text, cause):
    (case.folder / "edits").mkdir(exist_ok=True)
    (case.folder / "edits" / "histology.json").write_text(text)
    with pytest.raises(PlaqueError, match=cause):
        HistologySession(case)


def test_outlines_travel_both_ways(session, specimen, tmp_path):
    square = specimen.sections[0].interior(3)[1] + 8 * np.array(
        [[1, 1], [1, -1], [-1, -1], [-1, 1]]
    )
    with pytest.raises(PlaqueError, match="not known"):
        session.add_outline("01", "something", square)
    session.add_outline("01", "hemorrhage", square)
    session.refit("01")
    assert (session.truth().data == 5).any()
    name, ring = views.outlines_in_mri(session, "01")[-1]
    assert name == "hemorrhage"
    assert np.allclose(session.placement("01").to_section(ring).min(axis=0), square.min(axis=0))
    views.export_labels(session, "01", specimen.vessel, VESSEL_PARTS, tmp_path / "out.geojson")
    lumen, drawn = (
        read_outlines(tmp_path / "out.geojson")[0],
        specimen.sections[0].outlines["lumen"],
    )
    assert (lumen.shape & drawn).area / (lumen.shape | drawn).area > 0.85


def test_reslicing_lands_on_the_slide(session, specimen):
    section = specimen.sections[0]
    images = views.resliced(session, "01")
    assert set(images) == {"GRE", "T1", "T2", "PD", views.MICROCT}
    onto = images["GRE"]
    points = session.placement("01").points_at(onto)
    labels = onto.like(sample_volume(specimen.truth, points, labels=True))
    x, y = np.rint((section.interior() - labels.origin) / labels.spacing).astype(int).T
    columns, rows = section.interior().astype(int).T
    assert np.mean(labels.data[y, x] == section.labels[rows, columns]) > 0.85
    assert views.overlay_picture(session, "01").shape[2] == 3


@pytest.mark.parametrize("was_released", [False, True])
def test_a_photograph_keeps_its_rotation_once_it_is_clicked_on(case, was_released):
    (folder := case.folder / "histology").joinpath("01.geojson").unlink()
    picture, exif = Image.fromarray(tifffile.imread(folder / "01.tif")), Image.Exif()
    (folder / "01.tif").unlink()
    exif[274] = 3
    picture.save(folder / "01.jpg", exif=exif)
    HistologySession(case).add_pair("01", (5, 6), (1, 2, 3))
    if was_released:
        HistologySession(case).change("01", upright=False)
    slide = HistologySession(case).inputs.slides["01"]
    assert slide.upright == slide.picture.is_turned == (not was_released)


def test_a_section_with_only_lumen_and_wall_gives_truth_once_it_is_complete(case):
    whole = HistologySession(case).truth().data
    for name in ("02", "04"):
        path = case.folder / "histology" / f"{name}.geojson"
        write_outlines([x for x in read_outlines(path) if x.name in ("lumen", "wall")], path, {})
    session = HistologySession(case)
    begun = session.truth().data
    assert np.array_equal(begun[begun > 0], whole[begun > 0])
    assert (begun > 0).sum(axis=0).max() == 3
    session.mark_complete("02")
    assert not session.awaiting_refit
    assert (HistologySession(case).truth().data > 0).sum(axis=0).max() == 4
    session.save_results()
    assert "only lumen and wall outlined give no truth: 04." in truth_notes(case)[0]


def rename(case, old, new, suffixes=(".tif", ".geojson")):
    for suffix in suffixes:
        (case.folder / "histology" / (old + suffix)).rename(
            case.folder / "histology" / (new + suffix)
        )


def test_edits_follow_a_renamed_slide(session, case):
    session.add_pair("04", (50, 60), (1, 2, 3))
    session.add_outline("04", "hemorrhage", [(40, 40), (60, 40), (50, 60)])
    session.change("03", mirrored=True)
    third, fourth = session.edits.of("03"), session.edits.of("04")
    rename(case, "04", "cut 4")
    assert HistologySession(case).edits.of("cut 4") == fourth
    # The third is thrown away, and the fourth takes its number.
    (case.folder / "histology" / "03.tif").rename(case.folder.parent / "03.tif")
    (case.folder / "histology" / "03.geojson").unlink()
    rename(case, "cut 4", "03")
    renumbered = HistologySession(case)
    assert renumbered.edits.of("03") == fourth
    renumbered.mark_complete("01")
    renumbered.save_results()
    assert "No picture goes with the edits of 03 (removed)" in truth_notes(case)[-1]
    (case.folder.parent / "03.tif").rename(case.folder / "histology" / "02b.tif")
    assert HistologySession(case).edits.of("02b") == third


def test_files_and_released_edits_follow_a_slide_that_gains_or_loses_zeros(case):
    (case.folder / "edits").mkdir(exist_ok=True)
    stored = {"format": 1, "sections": {"02": {"complete": True}}}
    (case.folder / "edits" / "histology.json").write_text(json.dumps(stored))
    for name in ("02", "77"):
        (case.folder / "histology" / f"{name}.csv").write_text("x,y,name\n50,60,notch\n")
    rename(case, "02", "002", [".tif"])
    commands.reconstruct(case.folder, complete=["04"])
    assert is_reconstructed(case)
    session = HistologySession(case)
    assert session.edits.of("002").complete and session.edits.of("04").complete
    assert list(session.inputs.slides["002"].landmarks()) == ["notch"]
    assert session.inputs.section("002", session.edits).tissues
    assert "No picture goes with 77.csv" in truth_notes(case)[-1]


def test_the_sections_print_briefly_and_convert_to_pandas(session):
    sections = Sections(session.rows())
    table = sections.to_dataframe()
    assert len(repr(sections)) < 80 and table["name"].tolist() == [row.name for row in sections]
    assert table["pixel_mm"].tolist() == [row.quality.pixel_mm for row in sections]


def test_a_stale_truth_is_not_learned_from_and_is_flagged_when_measured(session):
    case = session.case
    (case.folder / "truth.nii.gz").unlink(missing_ok=True)
    assert next(load_examples([case])).truth.data.any()
    session.change("01", excluded=True)
    with pytest.raises(PlaqueError, match=r"truth.nii.gz is stale.*reconstruct"):
        next(load_examples([case]))
    assert "stale" in load_measure_inputs(case, "truth", {}).source.warning
    truth = case.results / "truth.nii.gz"
    assert "first set is stale" in agree(truth, truth).notes[0]

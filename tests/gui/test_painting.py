import threading

import numpy as np
import pytest
import SimpleITK as sitk

import napari_plaque as plaque
from napari_plaque.pipeline.segmenter import Pipeline
from tests.geometry import rotation
from tests.gui.necks import deepest, in_wall, small_neck, write_case
from tests.hands import CONTROL, SHIFT, pause


@pytest.fixture
def segmented(hands, tmp_path):
    hands.open(write_case(tmp_path / "case"))
    hands.press(hands.bench.next.button)
    assert hands.desk.view.step == "Review"
    return hands


def shown(hands, place):
    return hands.layer("tissue").data[hands.desk.slice, place[0], place[1]]


def paint(hands, label, place, **where):
    hands.press(hands.page.tissues.buttons[label])
    hands.drag([place, place + np.array([0, 1])], **where)


def test_a_stroke_on_an_oblique_case_lands_at_its_place_in_the_patient(hands, tmp_path):
    tilt = rotation((10, -8, 20), (5, -30, 12))
    folder = write_case(tmp_path / "é case", move=tilt, order=((2, 0, 1), (True, False, True)))
    hands.open(folder)
    hands.press(hands.bench.next.button)
    hands.go_to_slice(4)
    place = in_wall(hands)
    paint(hands, 255, place)
    assert hands.workspace.autosave.flush()

    # The viewer shows the untilted neck, its slices counted as the file has them.
    original = small_neck().vessel
    index = next(
        at for at in range(6) if np.array_equal(original.data[at], hands.layer("vessel").data[4])
    )
    point = original.grid.moved(tilt).map_indices_to_patient([index, *place])
    for name in ("edits/corrections.nii.gz", "results/tissue.nii.gz"):
        saved = sitk.ReadImage(folder / name)
        assert saved[saved.TransformPhysicalPointToIndex(point.tolist())] == 255
        marked = np.argwhere(sitk.GetArrayFromImage(saved) == 255)[:, ::-1].tolist()
        points = np.array([saved.TransformIndexToPhysicalPoint(each) for each in marked])
        assert np.linalg.norm(points - point, axis=1).max() < 1.2


def test_one_button_gives_maps_labels_and_contours_like_the_command(segmented, tmp_path):
    hands = segmented
    expected = plaque.segment(hands.reading.case.folder, out=tmp_path / "out")
    assert np.array_equal(hands.layer("tissue").data, expected.tissue.data)
    assert len(hands.layer("tissue contours").data) > 0
    hands.step("Classify")
    hands.pick(hands.page.map, "calcification")
    wall = hands.reading.mask == 2
    assert hands.layer("probability").visible
    assert np.allclose(hands.layer("probability").data[wall], expected.probability(3).data[wall])
    hands.pick(hands.page.map, "confidence")
    assert np.array_equal(hands.layer("confidence picture").data[..., 3] > 0, wall)


def test_segmenting_again_keeps_the_layers_and_the_paint(segmented):
    hands, place = segmented, in_wall(segmented)
    paint(hands, 255, place)
    layers = [*hands.viewer.layers]
    hands.step("Classify")
    hands.press(hands.page.segment)
    assert [*hands.viewer.layers] == layers
    assert shown(hands, place) == 255


@pytest.mark.parametrize("tool", ["Brush", "Fill"])
def test_paint_that_confirms_the_prediction_is_a_correction(segmented, tool):
    hands, place = segmented, in_wall(segmented)
    label = shown(hands, place)
    hands.press(hands.page.tissues.buttons[label])
    hands.press(hands.page.tools.buttons[tool])
    hands.click(place)
    corrections = hands.reading.edits.corrections
    assert corrections[hands.desk.slice, place[0], place[1]] == label
    assert set(np.unique(corrections)) == {0, label}


def test_naparis_polygon_tool_corrects_and_stays_inside_the_wall(segmented):
    hands, place = segmented, in_wall(segmented)
    hands.press(hands.page.tissues.buttons[3])
    hands.key("3")
    for corner in ((-14, -14), (-14, 14), (14, 14), (14, -14)):
        hands.click(place + corner)
    hands.key("Return")
    assert shown(hands, place) == 3
    assert not hands.reading.edits.corrections[hands.reading.mask != 2].any()
    assert not hands.layer("tissue").data[hands.reading.mask != 2].any()


def test_one_undo_takes_back_a_stroke_and_its_refit(segmented):
    hands = segmented
    before = hands.layer("tissue").data.copy()
    paint(hands, 3, in_wall(hands))
    after = hands.layer("tissue").data.copy()
    assert (after != before)[hands.reading.edits.corrections == 0].any()
    hands.key("Z", CONTROL)
    assert np.array_equal(hands.layer("tissue").data, before)
    hands.key("Z", CONTROL | SHIFT)
    assert np.array_equal(hands.layer("tissue").data, after)


def test_corrections_can_be_shown_alone_and_erased(segmented):
    hands, place = segmented, in_wall(segmented)
    before = hands.layer("tissue").data.copy()
    paint(hands, 255, place)
    hands.press(hands.page.corrections)
    assert np.array_equal(hands.layer("tissue").data, hands.reading.edits.corrections)
    hands.press(hands.page.tools.buttons["Erase"])
    hands.layer("tissue").brush_size = 12
    hands.click(place)
    hands.press(hands.page.corrections)
    assert np.array_equal(hands.layer("tissue").data, before)


def test_a_stroke_made_while_a_refit_runs_is_kept(segmented, monkeypatch):
    hands, first = segmented, in_wall(segmented)
    wall = hands.reading.mask[hands.desk.slice] == 2
    wall[first[0] - 5 : first[0] + 6, first[1] - 5 : first[1] + 6] = False
    second, go_on, segment = deepest(wall), threading.Event(), Pipeline.segment

    def slow(*arguments):
        assert go_on.wait(20)
        return segment(*arguments)

    monkeypatch.setattr(Pipeline, "segment", slow)
    hands.press(hands.page.tissues.buttons[3])
    hands.drag([first], settle=False)
    pause(20)
    hands.layer("tissue").selected_label = 255
    hands.drag([second, second], release=False)
    # The first stroke's result arrives while the mouse is still down on the second.
    go_on.set()
    hands.workspace.wait()
    assert shown(hands, second) == 255
    hands.release(second)
    assert (shown(hands, first), shown(hands, second)) == (3, 255)
    assert set(np.unique(hands.reading.edits.corrections)) == {0, 3, 255}


def test_side_by_side_shows_every_contrast_and_paints_in_any_panel(segmented):
    hands = segmented
    visible = [layer for layer in hands.viewer.layers if layer.visible]
    hands.key("G")
    hands.key("Left")
    place = in_wall(hands)
    paint(hands, 255, place, panel=2)
    assert shown(hands, place) == 255
    tiles, mosaic = hands.workspace.scene.panels.tiles, hands.desk.mosaic
    assert [label.text()[-2:] for label in hands.workspace.marks.panel_names] == ["T1", "T2", "OF"]
    for name, (top, left) in zip(("T1", "T2", "TOF"), mosaic.origins, strict=True):
        panel, box = np.s_[top:, left:], (hands.desk.slice, *mosaic.box)
        rows, columns = mosaic.size
        picture = tiles.image.data[panel][:rows, :columns]
        expected = np.nan_to_num(hands.desk.corrected[name][box])
        assert np.corrcoef(picture.ravel(), expected.ravel())[0, 1] > 0.999
        assert np.array_equal(
            tiles.labels.data[panel][:rows, :columns], hands.layer("tissue").data[box]
        )
    hands.key("O")
    assert len(tiles.outlines.data) > 30
    hands.key("O")
    hands.key("G")
    assert [layer for layer in hands.viewer.layers if layer.visible] == visible
    assert hands.viewer.layers.selection.active.mode == "paint"


def test_a_reviewed_slice_is_locked_and_keeps_its_labels(segmented):
    hands, index = segmented, segmented.desk.slice
    approved = hands.layer("tissue").data[index].copy()
    hands.key("Y")
    paint(hands, 255, in_wall(hands))
    assert "locked" in hands.desk.message
    hands.key("N")
    assert hands.desk.slice != index
    hands.layer("tissue").brush_size = 10
    paint(hands, 3, in_wall(hands))
    assert np.array_equal(hands.layer("tissue").data[index], approved)


def test_without_live_update_results_show_as_stale(segmented):
    hands = segmented
    before = hands.layer("tissue").data.copy()
    hands.press(hands.page.live)
    paint(hands, 3, in_wall(hands))
    unpainted = hands.reading.edits.corrections == 0
    assert np.array_equal(hands.layer("tissue").data[unpainted], before[unpainted])
    assert "stale" in hands.bench.next.text.text()
    hands.press(hands.bench.next.button)
    assert "stale" not in hands.bench.next.text.text()


def test_a_nudge_moves_the_picture_its_way_and_is_kept(segmented):
    hands, (row, column) = segmented, in_wall(segmented)
    hands.key("C")
    box = (hands.desk.slice, slice(row - 8, row + 8))
    before = hands.layer("T2").data[box].copy()
    hands.step("Prepare")
    hands.press(hands.page.nudging)
    index = hands.desk.slice
    for _ in range(4):
        hands.key("Right")
    assert hands.desk.slice == index

    def best_shift():
        now = hands.layer("T2").data[box][:, column - 8 : column + 8].ravel()
        shifted = (before[:, column - 8 - by : column + 8 - by].ravel() for by in range(-3, 4))
        return np.argmax([np.corrcoef(now, each)[0, 1] for each in shifted]) - 3

    assert best_shift() == 2
    hands.workspace.reopen()
    hands.settle()
    assert best_shift() == 2


def test_the_probe_reads_intensities_and_probabilities(segmented):
    hands = segmented
    hands.hover(in_wall(hands))
    pause(150)
    text = hands.bench.probe.text.text()
    assert all(word in text for word in ("T1", "TOF", "fibrous", "%"))

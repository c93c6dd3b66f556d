import threading

import numpy as np
import pytest
import SimpleITK as sitk
from app_model.types import SimpleKeyBinding
from app_model.types._constants import OperatingSystem

import napari_plaque as plaque
from napari_plaque.gui.state import actions
from napari_plaque.pipeline.segmenter import Pipeline
from tests.geometry import rotation
from tests.gui.necks import deepest, in_wall, small_neck, write_blank_case, write_case
from tests.gui.user import CONTROL, SHIFT, pause


@pytest.fixture
def segmented(user, tmp_path):
    user.open(write_case(tmp_path / "case"))
    user.press(user.workbench.next.button)
    assert user.state.view.step == "Review"
    return user


def shown(user, place):
    return user.layer("tissue").data[user.state.slice, place[0], place[1]]


def paint(user, label, place, **where):
    user.press(user.page.tissues.buttons[label])
    user.drag([place, place + np.array([0, 1])], **where)


def test_a_stroke_on_an_oblique_case_lands_at_its_place_in_the_patient(user, tmp_path):
    tilt = rotation((10, -8, 20), (5, -30, 12))
    folder = write_case(tmp_path / "é case", move=tilt, order=((2, 0, 1), (True, False, True)))
    user.open(folder)
    user.press(user.workbench.next.button)
    user.go_to_slice(4)
    place = in_wall(user)
    paint(user, 255, place)
    assert user.workspace.autosave.flush()

    # The viewer shows the untilted neck, its slices counted as the file has them.
    original = small_neck().vessel
    index = next(
        at for at in range(6) if np.array_equal(original.data[at], user.layer("vessel").data[4])
    )
    point = original.grid.moved(tilt).map_indices_to_patient([index, *place])
    for name in ("edits/corrections.nii.gz", "results/tissue.nii.gz"):
        saved = sitk.ReadImage(folder / name)
        assert saved[saved.TransformPhysicalPointToIndex(point.tolist())] == 255
        marked = np.argwhere(sitk.GetArrayFromImage(saved) == 255)[:, ::-1].tolist()
        points = np.array([saved.TransformIndexToPhysicalPoint(each) for each in marked])
        assert np.linalg.norm(points - point, axis=1).max() < 1.2


def test_one_button_gives_maps_labels_and_contours_like_the_command(segmented, tmp_path):
    user = segmented
    expected = plaque.segment(user.session.case.folder, out=tmp_path / "out")
    assert np.array_equal(user.layer("tissue").data, expected.tissue.data)
    assert len(user.layer("tissue contours").data) > 0
    user.step("Classify")
    user.pick(user.page.map, "calcification")
    wall = user.session.mask == 2
    assert user.layer("probability").visible
    assert np.allclose(user.layer("probability").data[wall], expected.probability(3).data[wall])
    user.pick(user.page.map, "confidence")
    assert np.array_equal(user.layer("confidence picture").data[..., 3] > 0, wall)


def test_segmenting_again_keeps_the_layers_and_the_paint(segmented):
    user, place = segmented, in_wall(segmented)
    paint(user, 255, place)
    layers = [*user.viewer.layers]
    user.step("Classify")
    user.press(user.page.segment)
    assert [*user.viewer.layers] == layers
    assert shown(user, place) == 255


@pytest.mark.parametrize("tool", ["Brush", "Fill"])
def test_paint_that_confirms_the_prediction_is_a_correction(segmented, tool):
    user, place = segmented, in_wall(segmented)
    label = shown(user, place)
    user.press(user.page.tissues.buttons[label])
    user.press(user.page.tools.buttons[tool])
    user.click(place)
    corrections = user.session.edits.corrections
    assert corrections[user.state.slice, place[0], place[1]] == label
    assert set(np.unique(corrections)) == {0, label}


def test_naparis_polygon_tool_corrects_and_stays_inside_the_wall(segmented):
    user, place = segmented, in_wall(segmented)
    user.press(user.page.tissues.buttons[3])
    user.key("3")
    for corner in ((-14, -14), (-14, 14), (14, 14), (14, -14)):
        user.click(place + corner)
    user.key("Return")
    assert shown(user, place) == 3
    assert not user.session.edits.corrections[user.session.mask != 2].any()
    assert not user.layer("tissue").data[user.session.mask != 2].any()


def test_one_undo_takes_back_a_stroke_and_its_refit(segmented):
    user = segmented
    before = user.layer("tissue").data.copy()
    paint(user, 3, in_wall(user))
    after = user.layer("tissue").data.copy()
    assert (after != before)[user.session.edits.corrections == 0].any()
    user.key("Z", CONTROL)
    assert np.array_equal(user.layer("tissue").data, before)
    user.key("Z", CONTROL | SHIFT)
    assert np.array_equal(user.layer("tissue").data, after)


def test_corrections_can_be_shown_alone_and_erased(segmented):
    user, place = segmented, in_wall(segmented)
    before = user.layer("tissue").data.copy()
    paint(user, 255, place)
    user.press(user.page.corrections)
    assert np.array_equal(user.layer("tissue").data, user.session.edits.corrections)
    user.press(user.page.tools.buttons["Erase"])
    user.layer("tissue").brush_size = 12
    user.click(place)
    user.press(user.page.corrections)
    assert np.array_equal(user.layer("tissue").data, before)


def test_a_stroke_made_while_a_refit_runs_is_kept(segmented, monkeypatch):
    user, first = segmented, in_wall(segmented)
    wall = user.session.mask[user.state.slice] == 2
    wall[first[0] - 5 : first[0] + 6, first[1] - 5 : first[1] + 6] = False
    second, go_on, segment = deepest(wall), threading.Event(), Pipeline.segment

    def slow(*arguments):
        assert go_on.wait(20)
        return segment(*arguments)

    monkeypatch.setattr(Pipeline, "segment", slow)
    user.press(user.page.tissues.buttons[3])
    user.drag([first], settle=False)
    pause(20)
    user.layer("tissue").selected_label = 255
    user.drag([second, second], release=False)
    # The first stroke's result arrives while the mouse is still down on the second.
    go_on.set()
    user.workspace.wait()
    assert shown(user, second) == 255
    user.release(second)
    assert (shown(user, first), shown(user, second)) == (3, 255)
    assert set(np.unique(user.session.edits.corrections)) == {0, 3, 255}


def test_side_by_side_shows_every_contrast_and_paints_in_any_panel(segmented):
    user = segmented
    visible = [layer for layer in user.viewer.layers if layer.visible]
    user.key("G")
    user.key("Left")
    place = in_wall(user)
    paint(user, 255, place, panel=2)
    assert shown(user, place) == 255
    tiles, mosaic = user.workspace.case_view.panels.tiles, user.state.mosaic
    assert [label.text()[-2:] for label in user.workspace.captions.panel_names] == [
        "T1",
        "T2",
        "OF",
    ]
    for name, (top, left) in zip(("T1", "T2", "TOF"), mosaic.origins, strict=True):
        panel, box = np.s_[top:, left:], (user.state.slice, *mosaic.box)
        rows, columns = mosaic.size
        picture = tiles.image.data[panel][:rows, :columns]
        expected = np.nan_to_num(user.state.corrected[name][box])
        assert np.corrcoef(picture.ravel(), expected.ravel())[0, 1] > 0.999
        assert np.array_equal(
            tiles.labels.data[panel][:rows, :columns], user.layer("tissue").data[box]
        )
    user.key("O")
    assert len(tiles.outlines.data) > 30
    user.key("O")
    user.key("G")
    assert [layer for layer in user.viewer.layers if layer.visible] == visible
    assert user.viewer.layers.selection.active.mode == "paint"


def test_a_reviewed_slice_is_locked_and_keeps_its_labels(segmented):
    user, index = segmented, segmented.state.slice
    approved = user.layer("tissue").data[index].copy()
    user.key("Y")
    paint(user, 255, in_wall(user))
    assert "locked" in user.state.message
    user.key("N")
    assert user.state.slice != index
    user.layer("tissue").brush_size = 10
    paint(user, 3, in_wall(user))
    assert np.array_equal(user.layer("tissue").data[index], approved)


def test_without_live_update_results_show_as_stale(segmented):
    user = segmented
    before = user.layer("tissue").data.copy()
    user.press(user.page.live)
    paint(user, 3, in_wall(user))
    unpainted = user.session.edits.corrections == 0
    assert np.array_equal(user.layer("tissue").data[unpainted], before[unpainted])
    assert "stale" in user.workbench.next.text.text()
    user.press(user.workbench.next.button)
    assert "stale" not in user.workbench.next.text.text()


def test_a_nudge_moves_the_picture_its_way_and_is_kept(segmented):
    user, (row, column) = segmented, in_wall(segmented)
    user.key("C")
    box = (user.state.slice, slice(row - 8, row + 8))
    before = user.layer("T2").data[box].copy()
    user.step("Prepare")
    user.press(user.page.nudging)
    index = user.state.slice
    for _ in range(4):
        user.key("Right")
    assert user.state.slice == index

    def best_shift():
        now = user.layer("T2").data[box][:, column - 8 : column + 8].ravel()
        shifted = (before[:, column - 8 - by : column + 8 - by].ravel() for by in range(-3, 4))
        return np.argmax([np.corrcoef(now, each)[0, 1] for each in shifted]) - 3

    assert best_shift() == 2
    user.workspace.reopen()
    user.settle()
    assert best_shift() == 2


def test_the_probe_reads_intensities_and_probabilities(segmented):
    user = segmented
    user.hover(in_wall(user))
    pause(150)
    text = user.workbench.probe.text.text()
    assert all(word in text for word in ("T1", "TOF", "fibrous", "%"))


def test_side_by_side_keeps_the_chosen_tissue_and_gives_way_to_3d(segmented):
    user = segmented
    user.press(user.page.tissues.buttons[5])
    user.key("G")
    user.click(in_wall(user))
    assert user.state.view.tissue == 5 and user.session.edits.corrections.max() == 5
    user.viewer.mouse_over_canvas = True
    user.viewer.dims.ndisplay = 3
    user.settle()
    user.viewer.dims.ndisplay = 2
    assert user.state.mosaic is None and user.layer("tissue").visible


def test_the_brush_is_put_down_with_its_step_and_its_case(segmented, tmp_path):
    user = segmented
    user.press(user.page.tissues.buttons[3])
    user.step("Measure")
    user.click(in_wall(user))
    assert user.session.edits.corrections is None
    user.step("Vessel")
    user.press(user.page.tools.buttons["Brush"])
    user.open(write_blank_case(tmp_path / "untraced"))
    assert user.layer("vessel").mode == "pan_zoom" and user.state.view.armed == "trace"


def test_rolled_axes_keep_the_cases_own_slices_and_draw_leads_back(segmented):
    user, dims = segmented, segmented.viewer.dims
    for _ in range(2):
        user.key("G")
    dims.order = (1, 0, 2)
    assert dims.nsteps[1] == user.session.mask.shape[1]
    user.press(user.page.tissues.buttons[3])
    user.press(user.page.tools.buttons["Draw"])
    assert dims.displayed == (1, 2)
    user.drag(in_wall(user) + np.array([(-3, -3), (-3, 3), (3, 3), (3, -3)]))
    edits = user.session.edits
    assert edits.corrections.max() == 3
    dims.order = (1, 0, 2)
    user.layer("tissue contours").add_polygons(np.array([(0, 60, 50), (3, 60, 50), (3, 60, 70)]))
    user.settle()
    dims.order = (0, 1, 2)
    assert user.session.edits is edits and "Contours lie in the slices" in user.state.message


def test_undo_is_on_the_command_key_of_a_mac(monkeypatch):
    monkeypatch.setattr(OperatingSystem, "is_mac", True)
    keys = [SimpleKeyBinding.from_int(key) for key in (actions.UNDO, actions.REDO)]
    assert [(key.meta, key.ctrl, key.shift) for key in keys] == [(1, 0, 0), (1, 0, 1)]

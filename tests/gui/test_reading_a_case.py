import numpy as np
import pytest

from napari_plaque.classify import context
from napari_plaque.gui.layers.captions import side_letters
from napari_plaque.gui.widgets import dialogs
from napari_plaque.io.volumes import read_volume, write_volume
from napari_plaque.store.case import Case
from napari_plaque.store.recovery import recovered_work
from tests.geometry import AXIS_ORDERS
from tests.gui.necks import deepest, in_wall, small_neck, write_case
from tests.gui.user import pause


def paint(user, label, place):
    user.press(user.workbench.pages["Review"].tissues.buttons[label])
    user.click(place)


def test_from_raw_images_to_a_reviewed_saved_and_reopened_case(user, tmp_path):
    neck = small_neck()
    folder = write_case(tmp_path / "case", vessel=False, model="")
    user.open(folder)
    lumen, true_lumen = user.layer("vessel").data == 1, neck.vessel.data == 1
    assert 2 * (lumen & true_lumen).sum() / (lumen.sum() + true_lumen.sum()) > 0.85

    user.step("Review")
    user.go_to_slice(int((neck.truth.data > 1).sum(axis=(1, 2)).argmax()))
    truth = (neck.truth.data * (user.session.mask == 2))[user.state.slice]
    for label in (1, np.bincount(truth[truth > 1]).argmax()):
        paint(user, label, deepest(truth == label))
    assert np.array_equal(user.layer("tissue").data > 0, user.session.mask == 2)
    for _ in user.state.artery.slices:
        user.key("Y")
        user.key("N")
    assert user.workbench.steps["Review"].text() == "Review ✓"
    user.key("C")
    user.key("O")
    labels, index = user.layer("tissue").data.copy(), user.state.slice
    camera = user.viewer.scene.camera
    zoom, center = camera.zoom, camera.center

    # Nothing asks for a save.
    while not user.workspace.autosave.is_idle:
        pause(20)
    assert np.array_equal(read_volume(folder / "edits/reviewed.nii.gz").data, labels)
    user.viewer.layers.clear()
    user.open(folder)
    assert np.array_equal(user.layer("tissue").data, labels)
    assert (user.state.slice, user.state.view.contrast, user.state.view.outline) == (
        index,
        "T2",
        True,
    )
    assert camera.zoom == pytest.approx(zoom) and camera.center[1:] == pytest.approx(center[1:])
    assert user.workbench.next.text.text() == "All slices are reviewed."


@pytest.mark.parametrize("order", AXIS_ORDERS[5::16])
def test_the_patients_left_is_marked_where_it_shows(user, tmp_path, order):
    neck = small_neck(12, ("right", "left"), 256)
    user.open(write_case(tmp_path / "case", neck, order=order))
    assert side_letters(user.viewer) == ("R", "L")
    columns = {each.side: each.centers[:, 1].mean() for each in user.session.arteries}
    assert columns["left"] > columns["right"]
    user.key("A")
    assert user.state.artery.side == "left"
    assert "(left)" in user.workspace.captions.caption.text()
    user.viewer.scene.camera.orientation2d = ("down", "left")
    assert user.workspace.captions.sides[0].text() == "L"
    user.viewer.scene.camera.orientation2d = ("down", "right")


def test_a_study_learns_from_reviewed_slices_and_moves_on(user, tmp_path, monkeypatch, qtbot):
    for seed in (11, 13):
        (write_case(tmp_path / f"case {seed}", small_neck(seed)) / "case.toml").unlink()
    (tmp_path / "study.toml").write_text('model = "starter"\n')
    user.open(tmp_path)
    user.press(user.workbench.next.button)
    user.key("Y")
    user.key("N")
    user.key("Y")
    user.key("N")
    monkeypatch.setattr(dialogs, "ask_reason", lambda *_: "motion")
    user.page.excluded["slice"].click()
    excluded = user.state.slice
    user.step("Classify")
    monkeypatch.setattr(context, "STEPS", 80)
    monkeypatch.setattr(context, "CALIBRATION_VOXELS", 2000)
    user.press(user.page.train)
    assert user.session.model.card.trained_on.subjects == 80
    assert "2 slices of 1" in user.state.message and "stays" in user.state.message
    (tmp_path / "model-1.plaque").unlink()
    (tmp_path / "study.toml").write_text("")
    user.state.use_model(None)
    user.press(user.page.train)
    assert user.session.model.card.trained_on.slices == 2
    user.press(user.workbench.next_case)
    assert user.session.case.name == "case 13"
    assert user.session.model.source == tmp_path / "model-1.plaque"
    notes = Case(tmp_path / "case 11").edit_store().read_notes()
    assert notes.arteries["1"].slices[excluded].excluded == "motion"
    user.step("Open")
    cases = user.page.cases
    states = ["2 of 5 slices reviewed", "to segment"]
    qtbot.waitUntil(lambda: [cases.topLevelItem(at).text(1) for at in range(2)] == states)


def test_a_save_from_elsewhere_is_not_overwritten_and_no_work_is_lost(user, tmp_path):
    folder = write_case(tmp_path / "case")
    user.open(folder)
    user.press(user.workbench.next.button)
    theirs = small_neck().truth
    write_volume(theirs, folder / "edits/corrections.nii.gz")
    paint(user, 255, in_wall(user))
    mine = user.session.edits.corrections
    assert not user.workspace.autosave.flush()
    user.settle()
    assert "Another window" in user.workbench.warning.text.text()
    assert np.array_equal(read_volume(folder / "edits/corrections.nii.gz").data, theirs.data)
    (rescued,) = recovered_work()
    assert np.array_equal(read_volume(rescued / "edits/corrections.nii.gz").data, mine)
    user.workspace.save_as(tmp_path / "mine")
    user.settle()
    assert user.session.case.name == "mine" and not user.workbench.warning.isVisible()
    assert np.array_equal(user.session.edits.corrections, mine)


def test_changed_inputs_show_as_stale(user, tmp_path):
    folder = write_case(tmp_path / "case")
    user.open(folder)
    user.press(user.workbench.next.button)
    user.workspace.autosave.flush()
    write_volume(small_neck().images["T1"], folder / "T2.nii.gz")
    while not user.workbench.warning.isVisible():
        pause(50)
    user.press(user.workbench.warning.button)
    assert user.workbench.next.text.text() == "Results are stale: inputs changed."


def test_a_bad_case_leaves_the_open_one_alone(user, tmp_path):
    user.open(write_case(tmp_path / "good"))
    (write_case(tmp_path / "bad") / "T2.nii.gz").write_bytes(b"cut short")
    user.open(tmp_path / "bad")
    assert "T2.nii.gz" in user.workbench.job_bar.message.text()
    assert user.session.case.name == "good"


def test_unknown_label_numbers_are_asked_about(user, tmp_path, monkeypatch):
    folder, vessel = write_case(tmp_path / "case"), small_neck().vessel
    write_volume(type(vessel)(vessel.data * 5, vessel.grid), folder / "vessel.nii.gz")
    answers = {"vessel 5": "lumen", "vessel 10": "wall"}
    monkeypatch.setattr(
        dialogs, "ask_meanings", lambda _, names, __: {n: answers[n] for n in names}
    )
    user.open(folder)
    assert np.array_equal(user.session.mask, vessel.data)

import numpy as np
import pytest

from napari_plaque.gui.layers.captions import side_letters
from napari_plaque.gui.widgets import dialogs as questions
from napari_plaque.io.volumes import read_volume, write_volume
from napari_plaque.store.case import Case
from napari_plaque.store.recovery import recovered_work
from tests.geometry import AXIS_ORDERS
from tests.gui.necks import deepest, in_wall, small_neck, write_case
from tests.hands import pause


def paint(hands, label, place):
    hands.press(hands.bench.pages["Review"].tissues.buttons[label])
    hands.click(place)


def test_from_raw_images_to_a_reviewed_saved_and_reopened_case(hands, tmp_path):
    neck = small_neck()
    folder = write_case(tmp_path / "case", vessel=False, model="")
    hands.open(folder)
    hands.click(deepest(neck.vessel.data[hands.desk.slice] == 1))
    lumen, true_lumen = hands.layer("vessel").data == 1, neck.vessel.data == 1
    assert 2 * (lumen & true_lumen).sum() / (lumen.sum() + true_lumen.sum()) > 0.85

    hands.step("Review")
    hands.go_to_slice(int((neck.truth.data > 1).sum(axis=(1, 2)).argmax()))
    truth = (neck.truth.data * (hands.reading.mask == 2))[hands.desk.slice]
    for label in (1, np.bincount(truth[truth > 1]).argmax()):
        paint(hands, label, deepest(truth == label))
    assert np.array_equal(hands.layer("tissue").data > 0, hands.reading.mask == 2)
    for _ in hands.desk.artery.slices:
        hands.key("Y")
        hands.key("N")
    assert hands.bench.steps["Review"].text() == "Review ✓"
    hands.key("C")
    hands.key("O")
    labels, index = hands.layer("tissue").data.copy(), hands.desk.slice
    camera = hands.viewer.scene.camera
    zoom, center = camera.zoom, camera.center

    # Nothing asks for a save.
    while not hands.workspace.autosave.is_idle:
        pause(20)
    assert np.array_equal(read_volume(folder / "edits/reviewed.nii.gz").data, labels)
    hands.viewer.layers.clear()
    hands.open(folder)
    assert np.array_equal(hands.layer("tissue").data, labels)
    assert (hands.desk.slice, hands.desk.view.contrast, hands.desk.view.outline) == (
        index,
        "T2",
        True,
    )
    assert camera.zoom == pytest.approx(zoom) and camera.center[1:] == pytest.approx(center[1:])
    assert hands.bench.next.text.text() == "All slices are reviewed."


@pytest.mark.parametrize("order", AXIS_ORDERS[5::16])
def test_the_patients_left_is_marked_where_it_shows(hands, tmp_path, order):
    neck = small_neck(12, ("right", "left"), 256)
    hands.open(write_case(tmp_path / "case", neck, order=order))
    assert side_letters(hands.viewer) == ("R", "L")
    columns = {each.side: each.centers[:, 1].mean() for each in hands.reading.arteries}
    assert columns["left"] > columns["right"]
    hands.key("A")
    assert hands.desk.artery.side == "left"
    assert "(left)" in hands.workspace.marks.caption.text()
    hands.viewer.scene.camera.orientation2d = ("down", "left")
    assert hands.workspace.marks.sides[0].text() == "L"
    hands.viewer.scene.camera.orientation2d = ("down", "right")


def test_a_study_learns_from_reviewed_slices_and_moves_on(hands, tmp_path, monkeypatch, qtbot):
    for seed in (11, 13):
        (write_case(tmp_path / f"case {seed}", small_neck(seed)) / "case.toml").unlink()
    (tmp_path / "study.toml").write_text('model = "starter"\n')
    hands.open(tmp_path)
    hands.press(hands.bench.next.button)
    hands.key("Y")
    hands.key("N")
    hands.key("Y")
    hands.key("N")
    monkeypatch.setattr(questions, "ask_reason", lambda *_: "motion")
    hands.page.excluded["slice"].click()
    excluded = hands.desk.slice
    hands.step("Classify")
    hands.press(hands.page.train)
    assert hands.reading.model.card.trained_on.slices == 2
    hands.press(hands.bench.next_case)
    assert hands.reading.case.name == "case 13"
    assert hands.reading.model.source == tmp_path / "model-1.plaque"
    notes = Case(tmp_path / "case 11").edit_store().read_notes()
    assert notes.arteries["1"].slices[excluded].excluded == "motion"
    hands.step("Open")
    cases = hands.page.cases
    states = ["2 of 5 slices reviewed", "to segment"]
    qtbot.waitUntil(lambda: [cases.topLevelItem(at).text(1) for at in range(2)] == states)


def test_a_save_from_elsewhere_is_not_overwritten_and_no_work_is_lost(hands, tmp_path):
    folder = write_case(tmp_path / "case")
    hands.open(folder)
    hands.press(hands.bench.next.button)
    theirs = small_neck().truth
    write_volume(theirs, folder / "edits/corrections.nii.gz")
    paint(hands, 255, in_wall(hands))
    mine = hands.reading.edits.corrections
    assert not hands.workspace.autosave.flush()
    hands.settle()
    assert "Another window" in hands.bench.warning.text.text()
    assert np.array_equal(read_volume(folder / "edits/corrections.nii.gz").data, theirs.data)
    (rescued,) = recovered_work()
    assert np.array_equal(read_volume(rescued / "edits/corrections.nii.gz").data, mine)
    hands.workspace.save_as(tmp_path / "mine")
    hands.settle()
    assert hands.reading.case.name == "mine" and not hands.bench.warning.isVisible()
    assert np.array_equal(hands.reading.edits.corrections, mine)


def test_changed_inputs_show_as_stale(hands, tmp_path):
    folder = write_case(tmp_path / "case")
    hands.open(folder)
    hands.press(hands.bench.next.button)
    hands.workspace.autosave.flush()
    write_volume(small_neck().images["T1"], folder / "T2.nii.gz")
    while not hands.bench.warning.isVisible():
        pause(50)
    hands.press(hands.bench.warning.button)
    assert hands.bench.next.text.text() == "Results are stale: inputs changed."


def test_a_bad_case_leaves_the_open_one_alone(hands, tmp_path):
    hands.open(write_case(tmp_path / "good"))
    (write_case(tmp_path / "bad") / "T2.nii.gz").write_bytes(b"cut short")
    hands.open(tmp_path / "bad")
    assert "T2.nii.gz" in hands.bench.job_bar.message.text()
    assert hands.reading.case.name == "good"


def test_unknown_label_numbers_are_asked_about(hands, tmp_path, monkeypatch):
    folder, vessel = write_case(tmp_path / "case"), small_neck().vessel
    write_volume(type(vessel)(vessel.data * 5, vessel.grid), folder / "vessel.nii.gz")
    answers = {"vessel 5": "lumen", "vessel 10": "wall"}
    monkeypatch.setattr(
        questions, "ask_meanings", lambda _, names, __: {n: answers[n] for n in names}
    )
    hands.open(folder)
    assert np.array_equal(hands.reading.mask, vessel.data)

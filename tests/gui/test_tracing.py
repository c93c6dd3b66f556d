"""Tracing in the window: with no click, on bright blood, and for a whole study."""

import shutil

import numpy as np
import pytest

from napari_plaque.gui.widgets.workbench import outputs
from tests.gui.necks import deepest, small_neck, write_blank_case, write_case
from tests.gui.user import pause


def artery_row(user):
    user.step("Measure")
    pause(50)
    user.page.live.jobs.wait()
    return user.page.live.shown.row


def test_opening_a_case_traces_both_carotids_in_one_step_to_undo(user, tmp_path):
    user.open(write_case(tmp_path / "case", small_neck(12, ("right", "left"), 256), vessel=False))
    assert [each.side for each in user.session.arteries] == ["right", "left"]
    assert "(right)" in user.state.message and "(left)" in user.state.message
    user.press(user.page.tools.undo)
    assert not user.session.arteries
    user.press(user.page.search)
    assert len(user.session.arteries) == 2
    user.open(write_blank_case(tmp_path / "blank"))
    assert "Click in its lumen" in user.state.message and user.state.view.armed == "trace"
    assert not (tmp_path / "blank/edits/vessel.nii.gz").exists()


def test_a_wall_that_no_contrast_shows_is_measured_once_approved(user, tmp_path):
    folder = write_case(tmp_path / "case", vessel=False, model="")
    for name in ("T1", "T2"):
        (folder / f"{name}.nii.gz").unlink()
    user.open(folder)
    assert "No contrast shows the outer wall on slices 0-5" in user.page.status.text()
    assert artery_row(user)["wall_volume_mm3"] is None
    user.step("Vessel")
    user.go_to_slice(0)
    user.press(user.page.approve)
    assert "on slices 1-5" in user.page.status.text()
    user.press(user.page.approve_all)
    assert artery_row(user)["wall_volume_mm3"] > 100


def test_one_button_runs_a_study_and_its_doubtful_slices_lead_into_it(user, tmp_path, monkeypatch):
    monkeypatch.setattr(outputs, "open_outside", lambda path: None)
    for name, seed in (("s1", 11), ("s2", 13)):
        write_case(tmp_path / "study" / name, small_neck(seed), vessel=False)
    user.open(tmp_path / "study")
    user.step("Measure")
    user.page.folds["study"].expand()
    user.pick(user.page.study.jobs, "1")
    user.press(user.page.study.run)
    assert "2 cases: 2 done" in user.state.message
    assert (tmp_path / "study/results/report.html").is_file()
    assert not user.session.changed_on_disk()

    user.step("Open")
    user.page.to_check.expand()
    table = user.page.doubts
    table.lookups.wait()
    row, (_, doubt) = next(each for each in enumerate(table.rows) if each[1][0].name == "s2")
    table.cellClicked.emit(row, 0)
    user.settle()
    assert (user.session.case.name, user.state.slice) == ("s2", doubt.slice)
    assert user.session.has_result


@pytest.mark.real_data
def test_a_real_neck_goes_from_raw_image_to_painted_and_measured(user, tmp_path, real_data):
    (tmp_path / "neck").mkdir()
    shutil.copyfile(real_data / "necks/dark-t2/T2.nii.gz", tmp_path / "neck/T2.nii.gz")
    user.open(tmp_path / "neck")
    assert [each.side for each in user.session.arteries] == ["right", "left"]
    user.step("Classify")
    user.pick(user.page.model, "Starter")
    user.press(user.workbench.next.button)
    assert np.array_equal(user.layer("tissue").data > 0, user.session.mask == 2)
    user.go_to_slice(6)
    place = deepest(user.state.artery.labels_in(user.session.exam.grid.window)[6] == 2)
    user.press(user.page.tissues.buttons[3])
    user.click(place)
    assert user.layer("tissue").data[6, *place] == 3
    row = artery_row(user)
    assert row["calcification_volume_mm3"] > 0 and 0.5 < row["mean_thickness_mm"] < 1.6

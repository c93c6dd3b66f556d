"""What the screen has to tell a reader who has only the screen."""

import numpy as np

from napari_plaque.gui.widgets import dialogs
from napari_plaque.io.volumes import write_volume
from tests.gui.necks import deepest, in_wall, small_neck, write_case
from tests.gui.user import pause


def in_view(user, artery):
    return user.canvas.rect().contains(user._pixel(artery.center(user.state.slice)).toPoint())


def test_the_view_goes_to_where_the_next_click_belongs(user, tmp_path):
    neck = small_neck(12, ("right", "left"), 256)
    user.open(write_case(tmp_path / "case", neck))
    right, left = user.session.arteries
    assert in_view(user, right) and not in_view(user, left)
    user.step("Vessel")
    user.press(user.page.remove)
    assert in_view(user, left) and not in_view(user, right)
    user.key("G")
    user.press(user.page.trace)
    assert in_view(user, right) and "click in the lumen" in user.workbench.next.text.text()
    user.click(deepest((neck.vessel.data[user.state.slice] == 1) & (np.arange(256) < 128)))
    assert user.state.artery.side == "right" and len(user.session.arteries) == 2


def test_a_model_stays_in_its_study_and_the_brush_stays_in_hand(user, tmp_path):
    user.open(write_case(tmp_path / "first"))
    assert user.session.model
    (write_case(tmp_path / "second") / "case.toml").unlink()
    user.open(tmp_path / "second")
    assert user.session.model is None

    user.press(user.workbench.next.button)
    user.key("G")
    assert user.page.tools.buttons["Brush"].isChecked()
    assert len(user.workspace.case_view.panels.tiles.outlines.data), "the wall shows where to paint"
    user.click(in_wall(user))
    user.key("G")
    assert user.page.tools.buttons["Brush"].isChecked()
    assert max(user.layer("vessel contours").edge_width) < 1
    painted = user.state.slice
    user.go_to_slice((painted + 1) % 6)
    user.press(user.page.tools.undo)
    assert user.state.message == f"Undone: paint on slice {painted}."


def test_a_masked_image_keeps_its_gray_scale_when_corrected(user, tmp_path):
    neck, folder = small_neck(), write_case(tmp_path / "case", model="")
    wall = neck.vessel.data == 2
    for name, image in neck.images.items():
        write_volume(type(image)(image.data * wall, image.grid), folder / f"{name}.nii.gz")
    steps = 'align = "none"\nbias = "none"\nnormalize = "zscore"\n'
    (folder / "case.toml").write_text(f'protocol = "ex-vivo"\n[preprocess]\n{steps}')
    user.open(folder)
    user.key("R")
    wall = user.session.mask == 2
    assert np.allclose(user.state.corrected["T2"][wall], user.state.raw["T2"][wall], rtol=0.02)


def test_the_caption_names_the_artery_in_view(user, tmp_path):
    user.open(write_case(tmp_path / "case", small_neck(12, ("right", "left"), 256)))
    right, left = user.session.arteries
    user.step("Vessel")
    user.press(user.page.remove)
    for button in ("undo", "redo", "undo"):
        user.press(getattr(user.page.tools, button))
        assert (
            in_view(user, left) and f"artery {left.name}" in user.workspace.captions.caption.text()
        )
    center = user.layer("vessel").data_to_world((user.state.slice, *right.center(user.state.slice)))
    user.viewer.scene.camera.center = tuple(center)
    pause(400)
    assert in_view(user, right) and "(right)" in user.workspace.captions.caption.text()


def test_a_hidden_fine_volume_leaves_the_slider_to_the_case(user, tmp_path):
    fine = user.viewer.add_image(np.zeros((60, 8, 8)), scale=(0.5,) * 3, units=("mm",) * 3)
    fine.visible = False
    user.open(write_case(tmp_path / "case"))
    assert user.viewer.dims.nsteps[0] == 6
    for index in (0, 5):
        user.go_to_slice(index)
    fine.visible = True
    assert user.viewer.dims.nsteps[0] >= 60


def test_an_image_that_is_not_recognized_is_given_a_role(user, tmp_path, monkeypatch):
    folder = write_case(tmp_path / "case")
    (folder / "T2.nii.gz").rename(folder / "scan 7.nii.gz")
    user.open(folder)
    assert "T2" not in user.state.raw and "scan 7.nii.gz" in user.state.message

    def answer(parent, title, text, fields):
        fields["scan 7.nii.gz"].value = "T2"
        return True

    monkeypatch.setattr(dialogs, "ask", answer)
    user.step("Open")
    user.press(user.page.roles)
    assert np.array_equal(user.layer("T2").data, small_neck().images["T2"].data)
    assert not user.state.unused_images

    (bare := tmp_path / "bare").mkdir()
    (folder / "scan 7.nii.gz").rename(bare / "scan 7.nii.gz")
    user.workspace.open(bare)
    user.settle()
    assert user.session.case.folder == bare and [*user.state.raw] == ["T2"]

import time
from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from napari_plaque.core.grid import Grid
from napari_plaque.core.settings import Settings
from napari_plaque.core.volume import Volume
from napari_plaque.gui.widgets import dialogs
from napari_plaque.gui.widgets.docks import show_dock
from napari_plaque.io.volumes import read_volume, write_volume
from napari_plaque.session.from_volumes import case_from_volumes
from napari_plaque.store.case import Case
from napari_plaque.store.recovery import recovered_work
from napari_plaque.study.segmenting import segment_exam
from napari_plaque.study.whole_images import WHOLE_IMAGE_SMOOTHNESS_MM, correct_bias
from tests.gui.necks import deepest, small_neck, write_case


def run(user, tool):
    user.press(tool.run_button.native)
    assert not user.state.is_error, user.state.message


@pytest.mark.parametrize("kind", ["scaled", "flat", "no scale"])
def test_classify_on_arrays_equals_the_command_and_keeps_paint(user, tmp_path, monkeypatch, kind):
    neck, viewer, asked = small_neck(), user.viewer, []
    spacing = tuple(neck.vessel.grid.spacing)
    part, scale = (3, spacing[1:]) if kind == "flat" else (slice(None), spacing)
    monkeypatch.setattr(dialogs, "ask_voxel_size", lambda *a, **_: asked.append(a) or spacing)
    place = {} if kind == "no scale" else {"scale": scale}
    for name, volume in {**neck.images, "vessel": neck.vessel}.items():
        data = volume.data[part].copy()
        (viewer.add_labels if name == "vessel" else viewer.add_image)(data, name=name, **place)
        data = data.reshape(-1, *data.shape[-2:])
        grid = Grid.axial(data.shape, (1, *scale)[-3:], anatomical=False)
        write_volume(Volume(data, grid), tmp_path / f"{name}.nii.gz")
    expected = segment_exam(Case(tmp_path).load(), "starter")

    tool = show_dock(viewer, "Classify")
    tool.model.value = "starter"
    run(user, tool)
    tissue, count = user.layer("tissue"), len(viewer.layers)
    assert np.array_equal(tissue.data, expected.tissue.data) and tissue.data.any()
    assert len(asked) == (kind == "no scale")

    spot = (len(tissue.data) // 2, *deepest(user.session.mask[len(tissue.data) // 2] == 2))
    tissue.paint(spot, 255)
    user.settle()
    run(user, tool)
    assert user.layer("tissue") is tissue and tissue.data[spot] == 255
    if kind == "scaled":
        # Changed images make a new copy, which takes over the work.
        viewer.layers["T2"].data[..., :4] += 1
        run(user, tool)
        assert user.layer("tissue").data[spot] == 255
    user.workspace.autosave.flush()
    assert len(viewer.layers) == count and recovered_work() == [user.session.case.folder]


def test_open_layers_become_a_case(user, tmp_path, monkeypatch):
    folder = write_case(tmp_path / "files", order=((0, 2, 1), (False, True, False)))
    user.open(sorted(folder.glob("*.nii.gz")))
    monkeypatch.setattr(dialogs, "ask", lambda *_: True)
    monkeypatch.setattr(dialogs, "ask_new_path", lambda *_: tmp_path / "mine")
    user.step("Open")
    user.press(user.page.layers)
    copy = user.session.case.folder
    assert user.state.artery and user.session.exam.grid.anatomical and not recovered_work()
    user.step("Open")
    user.press(user.page.save_as)
    assert user.session.case.name == "mine" and not copy.exists()
    for name in ("T2.nii.gz", "vessel.nii.gz"):
        saved, original = read_volume(tmp_path / "mine" / name), read_volume(folder / name)
        assert np.array_equal(saved.data, original.data) and saved.grid.matches(original.grid)


def test_only_copies_are_cleared_away():
    neck = small_neck()

    def copy(vessel=None):
        images = {"T1": neck.images["T1"]}
        return case_from_volumes(images, vessel, None, Settings(), is_kept_elsewhere=not vessel)

    untouched, painted, drawn, drawn_again = copy(), copy(), copy(neck.vessel), copy(neck.vessel)
    write_volume(neck.truth, painted.folder / "edits/corrections.nii.gz")
    assert {*recovered_work()} == {painted.folder, drawn_again.folder} and drawn.folder.exists()
    later = time.time() + 8 * 24 * 3600
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(time, "time", lambda: later)
        copy(replace(neck.vessel, data=neck.vessel.data // 2 * 2))
    assert not untouched.folder.exists() and not drawn.folder.exists()
    assert painted.folder.exists() and drawn_again.folder.exists()


@pytest.mark.parametrize("part", [slice(None), 3])
def test_bias_correction_updates_in_place(user, part):
    t1, viewer = small_neck().images["T1"], user.viewer
    data = t1.data[part]
    layer = viewer.add_image(data, name="T1", scale=t1.grid.spacing[-data.ndim :])
    tool = show_dock(viewer, "Correct bias")
    tool.smoothness.value = WHOLE_IMAGE_SMOOTHNESS_MM["coil"]
    run(user, tool)
    result = viewer.layers[-1]
    stack = data.reshape(-1, *data.shape[-2:])
    volume = Volume(stack, Grid.axial(stack.shape, (1, *layer.scale)[-3:]))
    expected, _ = correct_bias(volume, "coil", WHOLE_IMAGE_SMOOTHNESS_MM["coil"])
    assert np.allclose(result.data, expected.data.reshape(data.shape))
    before, layer.name, result.name = result.data, "renamed", "mine"
    tool.smoothness.value *= 3
    run(user, tool)
    assert [*viewer.layers] == [layer, result] and not np.allclose(result.data, before)


@pytest.mark.parametrize(("part", "method"), [(slice(None), "shift"), (3, "rigid")])
def test_registration_updates_in_place(user, part, method):
    t1, viewer = small_neck().images["T1"], user.viewer
    data = t1.data[part].astype(np.float32)
    moved = ndimage.shift(data, (0, 2, -3)[-data.ndim :], mode="nearest")
    for name, voxels in (("fixed", data), ("moving", moved)):
        viewer.add_image(voxels, name=name, scale=t1.grid.spacing[-data.ndim :])
    tool = show_dock(viewer, "Register")
    tool.method.value = method
    run(user, tool)
    result = viewer.layers[-1]
    run(user, tool)
    assert len(viewer.layers) == 3 and viewer.layers[-1] is result
    assert np.allclose(result.scale, viewer.layers[0].scale)
    left, before = (np.abs(each - data)[..., 9:-9, 9:-9].mean() for each in (result.data, moved))
    assert left < 0.3 * before


def test_a_second_registration_shows_its_own_fixed_layer(user):
    t1, viewer = small_neck().images["T1"], user.viewer
    layers = [viewer.add_image(t1.data, name=name, scale=t1.grid.spacing) for name in "abcd"]
    tool = show_dock(viewer, "Register")
    tool.method.value = "shift"
    for pair in (layers[:2], layers[2:]):
        tool.fixed.value, tool.moving.value = pair
        run(user, tool)
    assert [layer.name for layer in viewer.layers if layer.visible][-2:] == ["c", "d aligned"]

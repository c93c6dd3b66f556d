"""Whatever the user does to the window, also while a job runs, loses nothing."""

import gc
import threading
import weakref

import napari
import numpy as np
import pytest

from napari_plaque.io.volumes import read_volume
from napari_plaque.pipeline.segmenter import Pipeline
from tests.gui.necks import in_wall, small_neck, write_case
from tests.gui.user import User, pause


@pytest.fixture
def gate(monkeypatch):
    """While it is cleared, a segmentation keeps running, and can be cancelled."""
    gate, segment = threading.Event(), Pipeline.segment
    gate.set()

    def held(pipeline, model, edits, progress):
        while not gate.wait(0.01):
            progress.report(0.5)
        return segment(pipeline, model, edits, progress)

    monkeypatch.setattr(Pipeline, "segment", held)
    yield gate
    gate.set()


def paint_and_hold(user, gate, folder):
    user.open(write_case(folder))
    user.press(user.workbench.next.button)
    user.press(user.page.tissues.buttons[255])
    voxel = (user.state.slice, *in_wall(user))
    gate.clear()
    user.drag([voxel[1:]], settle=False)
    pause(50)
    assert user.state.jobs.is_busy
    return voxel


def test_layers_and_axes_can_be_changed_while_a_job_runs(user, gate, tmp_path):
    viewer, layers = user.viewer, user.viewer.layers
    voxel = paint_and_hold(user, gate, tmp_path / "case")
    user.key("G", settle=False)
    layers["T2"].name = "renamed"
    layers.reverse()
    for name in ("tissue", "tissue contours", "T1", "probability", "side by side"):
        layers.remove(name)
    viewer.dims.roll()
    viewer.dims.ndisplay = 3
    gate.set()
    user.settle()
    viewer.dims.ndisplay = 2
    viewer.dims.order = (0, 1, 2)
    user.step("Classify")
    user.press(user.page.segment)
    assert not user.state.is_error
    assert layers["tissue"].data[voxel] == 255 and layers["tissue"].visible
    assert layers["T1"].visible and layers.index("T1") < layers.index("tissue")


def test_painting_across_the_slices_lands_where_it_is_aimed(user, tmp_path):
    user.open(write_case(tmp_path / "case"))
    user.press(user.workbench.next.button)
    voxel = (user.state.slice, *in_wall(user))
    user.viewer.dims.order = (1, 0, 2)
    user.viewer.dims.set_point(1, user.layer("tissue").data_to_world(voxel)[1])
    user.layer("tissue").paint(voxel, 255)
    user.settle()
    user.viewer.dims.order = (0, 1, 2)
    painted = np.argwhere(user.session.edits.corrections)
    assert [*voxel] in painted.tolist() and set(painted[:, 1]) == {voxel[1]}


def test_cancel_stops_the_job_and_keeps_the_stroke(user, gate, tmp_path, qtbot):
    voxel = paint_and_hold(user, gate, tmp_path / "case")
    qtbot.waitUntil(user.workbench.job_bar.cancel.isVisible)
    user.press(user.workbench.job_bar.cancel)
    assert user.layer("tissue").data[voxel] == 255
    assert "stale" in user.workbench.next.text.text()


def test_switching_case_while_a_job_runs_mixes_nothing_up_and_frees_the_old(user, gate, tmp_path):
    voxel = paint_and_hold(user, gate, tmp_path / "first")
    old, callbacks = weakref.ref(user.session), len(user.viewer.dims.events.point.callbacks)
    other = small_neck(12, ("right", "left"), 256)
    user.open(write_case(tmp_path / "second", other))
    gate.set()
    assert read_volume(tmp_path / "first/edits/corrections.nii.gz").data[voxel] == 255
    assert np.array_equal(user.layer("vessel").data, other.vessel.data)
    assert np.array_equal(user.layer("T1").data, other.images["T1"].data)
    assert not user.layer("tissue").data.any() and not (tmp_path / "second/edits").exists()
    user.press(user.workbench.next.button)
    gc.collect()
    assert old() is None and len(user.viewer.dims.events.point.callbacks) == callbacks


def test_an_unexpected_error_in_a_job_is_shown_and_ends_it(user, tmp_path, monkeypatch):
    user.open(write_case(tmp_path / "case"))

    def fail(*_):
        raise RuntimeError("no such filter")

    monkeypatch.setattr(Pipeline, "segment", fail)
    user.press(user.workbench.next.button)
    assert "no such filter" in user.workbench.job_bar.message.text()


def test_closing_the_window_while_a_job_runs_saves_the_last_stroke(qtbot, gate, tmp_path):
    user = User(napari.Viewer())
    voxel = paint_and_hold(user, gate, tmp_path / "case")
    assert user.workspace.window.close()
    assert read_volume(tmp_path / "case/edits/corrections.nii.gz").data[voxel] == 255
    assert not user.state.jobs.is_busy
    user.viewer.close()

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
from tests.hands import Hands, pause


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


def paint_and_hold(hands, gate, folder):
    hands.open(write_case(folder))
    hands.press(hands.bench.next.button)
    hands.press(hands.page.tissues.buttons[255])
    voxel = (hands.desk.slice, *in_wall(hands))
    gate.clear()
    hands.drag([voxel[1:]], settle=False)
    pause(50)
    assert hands.desk.jobs.is_busy
    return voxel


def test_layers_and_axes_can_be_changed_while_a_job_runs(hands, gate, tmp_path):
    viewer, layers = hands.viewer, hands.viewer.layers
    voxel = paint_and_hold(hands, gate, tmp_path / "case")
    hands.key("G", settle=False)
    layers["T2"].name = "renamed"
    layers.reverse()
    for name in ("tissue", "tissue contours", "T1", "probability", "side by side"):
        layers.remove(name)
    viewer.dims.roll()
    viewer.dims.ndisplay = 3
    gate.set()
    hands.settle()
    viewer.dims.ndisplay = 2
    viewer.dims.order = (0, 1, 2)
    hands.step("Classify")
    hands.press(hands.page.segment)
    assert not hands.desk.is_complaint
    assert layers["tissue"].data[voxel] == 255 and layers["tissue"].visible
    assert layers["T1"].visible and layers.index("T1") < layers.index("tissue")


def test_painting_across_the_slices_lands_where_it_is_aimed(hands, tmp_path):
    hands.open(write_case(tmp_path / "case"))
    hands.press(hands.bench.next.button)
    voxel = (hands.desk.slice, *in_wall(hands))
    hands.viewer.dims.order = (1, 0, 2)
    hands.viewer.dims.set_point(1, hands.layer("tissue").data_to_world(voxel)[1])
    hands.layer("tissue").paint(voxel, 255)
    hands.settle()
    hands.viewer.dims.order = (0, 1, 2)
    painted = np.argwhere(hands.reading.edits.corrections)
    assert [*voxel] in painted.tolist() and set(painted[:, 1]) == {voxel[1]}


def test_cancel_stops_the_job_and_keeps_the_stroke(hands, gate, tmp_path, qtbot):
    voxel = paint_and_hold(hands, gate, tmp_path / "case")
    qtbot.waitUntil(hands.bench.job_bar.cancel.isVisible)
    hands.press(hands.bench.job_bar.cancel)
    assert hands.layer("tissue").data[voxel] == 255
    assert "stale" in hands.bench.next.text.text()


def test_switching_case_while_a_job_runs_mixes_nothing_up_and_frees_the_old(hands, gate, tmp_path):
    voxel = paint_and_hold(hands, gate, tmp_path / "first")
    old, callbacks = weakref.ref(hands.reading), len(hands.viewer.dims.events.point.callbacks)
    other = small_neck(12, ("right", "left"), 256)
    hands.open(write_case(tmp_path / "second", other))
    gate.set()
    assert read_volume(tmp_path / "first/edits/corrections.nii.gz").data[voxel] == 255
    assert np.array_equal(hands.layer("vessel").data, other.vessel.data)
    assert np.array_equal(hands.layer("T1").data, other.images["T1"].data)
    assert not hands.layer("tissue").data.any() and not (tmp_path / "second/edits").exists()
    hands.press(hands.bench.next.button)
    gc.collect()
    assert old() is None and len(hands.viewer.dims.events.point.callbacks) == callbacks


def test_an_unexpected_error_in_a_job_is_shown_and_ends_it(hands, tmp_path, monkeypatch):
    hands.open(write_case(tmp_path / "case"))

    def fail(*_):
        raise RuntimeError("no such filter")

    monkeypatch.setattr(Pipeline, "segment", fail)
    hands.press(hands.bench.next.button)
    assert "no such filter" in hands.bench.job_bar.message.text()


def test_closing_the_window_while_a_job_runs_saves_the_last_stroke(qtbot, gate, tmp_path):
    hands = Hands(napari.Viewer())
    voxel = paint_and_hold(hands, gate, tmp_path / "case")
    assert hands.workspace.window.close()
    assert read_volume(tmp_path / "case/edits/corrections.nii.gz").data[voxel] == 255
    assert not hands.desk.jobs.is_busy
    hands.viewer.close()

"""How quickly the real window answers, on simulated cases. It needs a display, or xvfb-run."""

import gc
import os
import statistics
import tempfile
import time
from pathlib import Path

import napari
import numpy as np
import psutil
from qtpy.QtCore import QEventLoop, Qt, QTimer
from qtpy.QtWidgets import QApplication

from benchmarks.harness import Row, Timing
from napari_plaque.phantom.neck import simulate_neck
from napari_plaque.pipeline.segmenter import Pipeline
from napari_plaque.store.settings_file import update_settings
from napari_plaque.study.simulation import simulate_study, write_neck
from tests.gui.user import User, pause

NECK = "simulated, 2 arteries, 5 × 512² × 10"
SPECIMEN = "simulated specimen, 4 contrasts"


class Watch:
    """Times an action until the picture is drawn, and the longest that the window stood still."""

    def __init__(self, user):
        self.user, self.beats = user, []
        self.random = np.random.default_rng(0)
        self.timer = QTimer()
        self.timer.setTimerType(Qt.TimerType.PreciseTimer)
        self.timer.timeout.connect(lambda: self.beats.append(time.perf_counter()))

    def once(self, action, until=None):
        self.beats = [time.perf_counter()]
        self.timer.start(5)
        action()
        QApplication.processEvents()
        while not (until or self.is_idle)():
            assert time.perf_counter() < self.beats[0] + 60
            QApplication.processEvents(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)
        QApplication.processEvents()
        self.beats.append(time.perf_counter())
        self.timer.stop()
        return self.beats[-1] - self.beats[0], np.diff(self.beats).max()

    def is_idle(self):
        return not self.user.state.jobs.is_busy

    def row(self, job, size, runs):
        seconds, stalls = zip(*runs, strict=True)
        timing = Timing(statistics.median(seconds), psutil.Process().memory_info().rss / 2**20)
        return Row(job, "widget", size, timing, f"longest stall {max(stalls) * 1000:.0f} ms")


def strokes(watch, count, until=None):
    user, random = watch.user, watch.random
    wall = np.argwhere(
        user.state.artery.labels_in(user.session.exam.grid.window)[user.state.slice] == 2
    )
    user.settle()
    for number in range(count):
        place = random.choice(wall)
        user.press(user.page.tissues.buttons[1 + number % 3])
        user.drag([place, place + 1], release=False)
        yield watch.once(lambda end=place + 1: user.release(end, settle=False), until and until())
        user.settle()


def steps(watch):
    for key in ("Left", "Right") * 5:
        yield watch.once(lambda key=key: watch.user.key(key, settle=False))


def in_vivo(watch, folder):
    user = watch.user
    write_neck(simulate_neck(7001, contrasts=("T1", "T2", "PD", "TOF", "CET1")), folder)
    update_settings(folder / "case.toml", {"model": "starter"})
    yield watch.row("Open the first case", NECK, [watch.once(lambda: user.workspace.open(folder))])
    yield watch.row("Segment", NECK, [watch.once(user.state.segment)])
    yield watch.row("Stroke to refreshed picture", NECK, strokes(watch, 10))
    yield watch.row("Step a slice, one panel", NECK, steps(watch))
    yield watch.row("Go side by side", NECK, [watch.once(lambda: user.key("G", settle=False))])
    yield watch.row("Step a slice, five panels", NECK, steps(watch))
    yield watch.row("Stroke, five panels", NECK, strokes(watch, 10))
    yield watch.row("Back to one panel", NECK, [watch.once(lambda: user.key("G", settle=False))])
    yield watch.row("Switch case", NECK, [watch.once(user.workspace.reopen) for _ in range(3)])


def ex_vivo(watch, folder):
    user = watch.user
    (case,) = simulate_study(folder, 1, 71, protocol="ex-vivo")
    user.open(case)
    user.step("Review")
    list(strokes(watch, 2))

    def shown():
        before = user.session.edits
        seen = []

        def is_shown():
            if user.session.edits is not before and not any(
                user.session.labels() is x for x in seen
            ):
                seen.append(user.session.labels())
            # First the stroke itself shows, then what follows from it.
            return len(seen) > 1 or (seen and watch.is_idle())

        return is_shown

    yield watch.row("Stroke to refreshed slice", SPECIMEN, strokes(watch, 6, shown))
    waits = []
    for delay in (100, 400, 800):
        user.state.session.pipeline = Pipeline(user.session.exam)
        user.state.segment()
        pause(delay)
        waits.append(watch.once(user.state.jobs.cancel))
    yield watch.row("Cancel (worst of 3)", SPECIMEN, [max(waits)])


def many_cases(watch, folder):
    user, viewer = watch.user, watch.user.viewer
    write_neck(simulate_neck(7002, pixels=256, contrasts=("T1", "T2", "TOF")), folder)
    update_settings(folder / "case.toml", {"model": "starter"})
    events = (
        viewer.layers.events.inserted,
        viewer.dims.events.point,
        viewer.scene.camera.events.zoom,
    )
    states = []
    for _ in range(55):
        user.workspace.open(folder)
        user.settle()
        user.state.segment()
        user.settle()
        gc.collect()
        callbacks = sum(len(event.callbacks) for event in events) + len(viewer.mouse_drag_callbacks)
        states.append((psutil.Process().memory_info().rss / 2**20, callbacks))
    memory, callbacks = np.subtract(states[-1], states[4])
    growth = f"grew by {memory:.0f} MB and {callbacks:.0f} callbacks"
    yield Row("Open and segment 50 cases", "widget", "simulated, 3 × 256² × 10", None, growth)


def run():
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["PLAQUE_RECOVERY_DIR"] = f"{scratch}/recovery"
        viewer = napari.Viewer()
        viewer.window.resize(1366, 768)
        pause(500)
        start = time.perf_counter()
        watch = Watch(User(viewer))
        QApplication.processEvents()
        yield Row("Open the Workbench", "widget", "", Timing(time.perf_counter() - start, 0))
        for part in (in_vivo, ex_vivo, many_cases):
            yield from part(watch, Path(scratch, part.__name__))
        viewer.close()

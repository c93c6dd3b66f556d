"""Measures: accuracy on analytic shapes, the refresh after a stroke, and whole studies.

The widget's rows need a display, such as that of xvfb-run.
"""

import shutil
import time
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import SimpleITK as sitk

from benchmarks.harness import Row, Timing, command, timed
from napari_plaque.phantom.neck import simulate_neck
from napari_plaque.pipeline.edits import Edits
from napari_plaque.pipeline.exam import Exam
from napari_plaque.pipeline.measuring.measurer import Measurer
from napari_plaque.store.models import load_model
from napari_plaque.study.simulation import write_neck
from tests.measure.shapes import Scene

RINGS = 30


def run():
    for pixel in ((0.1, 0.1), (0.31, 0.31), (0.3, 0.6)):
        yield rings(pixel)
    for slices in (10, 32):
        yield from strokes(slices)
    yield from studies()
    yield from strokes_in_viewer()


def rings(pixel):
    """Eccentric rings with a round core, whose true values follow from their radii."""
    random = np.random.default_rng(7)
    scenes, truths = [], []
    for _ in range(RINGS):
        scene = Scene(1, pixel)
        outer, lumen, offset, cap = random.uniform((6, 2, 1, 0.6), (8, 3, 2.5, 1.2))
        way, (x, y) = np.exp(2j * np.pi * random.random()), random.uniform(-1, 1, 2)
        at, core = x + 1j * y + way * offset, x + 1j * y + way * (offset - lumen - cap - 1.2)
        scene.draw(scene.disc(outer, x, y), scene.disc(lumen, at.real, at.imag))
        scene.tissue[scene.disc(1.2, core.real, core.imag)] = 2
        arc = 2 * np.degrees(np.arcsin(1.2 / (lumen + cap + 1.2)))
        scenes.append(scene)
        truths.append((np.pi * (outer**2 - lumen**2), outer - lumen + offset, cap, arc))
    names = ("wall_area_mm2", "max_thickness_mm", "min_cap_mm", "lipid_arc_deg")
    ours = timed(lambda: [scene.measure().slices[0] for scene in scenes])
    theirs = timed(lambda: [thickest_by_distance_map(scene) for scene in scenes])
    truths = np.array(truths)
    errors = np.abs([[row[name] for name in names] for row in ours.value] - truths)
    _, thickness, cap, arc = errors.max(axis=0)
    accuracy = (
        f"worst: area {(errors[:, 0] / truths[:, 0]).max():.1%}, thickness {thickness:.2f} mm, "
        f"cap {cap:.2f} mm, arc {arc:.0f}°"
    )
    peer = f"worst: thickness {np.abs(theirs.value - truths[:, 1]).max():.2f} mm"
    size = f"{RINGS} analytic rings, {pixel[0]} × {pixel[1]} mm"
    name = "SimpleITK distance map (thickness only)"
    return Row("all measures", "Python", size, ours, accuracy, name, theirs, peer)


def thickest_by_distance_map(scene):
    lumen = sitk.GetImageFromArray((scene.vessel[0] == 1).astype(np.uint8))
    lumen.SetSpacing(scene.grid.spacing[:0:-1].tolist())
    distances = sitk.SignedMaurerDistanceMap(lumen, squaredDistance=False, useImageSpacing=True)
    return sitk.GetArrayViewFromImage(distances)[scene.vessel[0] == 2].max()


def strokes(slices):
    neck = simulate_neck(4242, slices=slices, contrasts=("T1", "MPRAGE"))
    exam, edits = Exam(neck.images, neck.vessel), Edits()
    arteries, labels = edits.arteries(exam), exam.on_grid(neck.truth, "The truth").copy()
    measurer = Measurer(exam)
    size = f"simulated neck, 2 arteries, {slices} slices"
    yield Row("measure", "Python", size, timed(lambda: measurer.measure(edits, arteries, labels)))
    wall = np.argwhere(exam.input_mask == 2)
    places = iter(np.random.default_rng(0).permutation(wall))

    def paint_tissue():
        index, row, column = next(places)
        labels[index, row - 2 : row + 3, column - 2 : column + 3] = 2
        return measurer.measure(edits, arteries, labels)

    yield Row("measures after a tissue stroke", "Python", size, timed(paint_tissue, 21))
    masks, mask = [], exam.input_mask
    for _ in range(7):
        index, row, column = next(places)
        mask = mask.copy()
        mask[index, row - 2 : row + 3, column - 2 : column + 3] = 2
        changed = replace(edits, vessel=mask)
        masks.append((changed, changed.arteries(exam)))
    for hurried, job in ((True, "but for MPRAGE"), (False, "MPRAGE aligned again")):
        calls = (partial(measurer.measure, *each, labels, hurried=hurried) for each in masks)
        after = timed(lambda calls=calls: next(calls)(), len(masks))
        yield Row(f"measures after a vessel stroke, {job}", "Python", size, after)


def strokes_in_viewer():
    """From the mouse's release until table, plot and map are repainted with the stroke in them."""
    import napari
    from qtpy.QtCore import QEventLoop
    from qtpy.QtWidgets import QApplication

    from napari_plaque.gui.state.navigation import go_to
    from napari_plaque.gui.widgets.docks import show_dock
    from tests.gui.user import User

    viewer = napari.Viewer()
    viewer.window.resize(1366, 768)
    user, dock = User(viewer), show_dock(viewer, "Measures")
    random = np.random.default_rng(0)

    def stroke():
        go_to(user.state, int(random.choice(user.state.artery.slices)))
        dock.live.jobs.wait()
        user.press(user.page.tissues.buttons[int(random.integers(1, 4))])
        wall = user.state.artery.wall[user.state.slice - user.state.artery.window[0].start]
        place = random.choice(np.argwhere(wall)) + [at.start for at in user.state.artery.window[1:]]
        user.drag([place, place + 1], release=False)
        before, loop = dock.table.rows, QEventLoop()
        dock.live.changed.connect(loop.quit)
        start, spent = time.perf_counter(), time.process_time()
        user.release(place + 1, settle=False)
        while dock.table.rows is before:
            loop.exec()
        QApplication.sendPostedEvents()
        seconds = time.perf_counter() - start, time.process_time() - spent
        user.settle()
        return seconds

    with TemporaryDirectory() as folder:
        for slices in (10, 32):
            case = Path(folder, str(slices))
            write_neck(simulate_neck(4242, slices=slices), case)
            user.open(case)
            user.state.use_model(load_model("starter"))
            user.state.segment()
            user.settle()
            size = f"simulated neck, 2 arteries, {slices} slices, live update, 1366 × 768"
            seconds, spent = np.transpose([stroke() for _ in range(11)])
            more = f"slowest {seconds.max() * 1000:.0f} ms; CPU {np.median(spent) * 1000:.0f} ms"
            timing = Timing(float(np.median(seconds)), 0)
            yield Row("stroke to refreshed measures", "widget", size, timing, more)
        viewer.close()


def studies():
    with TemporaryDirectory() as folder:
        scene = Scene(10, (0.31, 0.31), size=40.0).fork()
        scene.tissue[scene.sector(3.8, 4.8, 90) & (scene.vessel == 2)] = 2
        case, numbers = scene.save(Path(folder, "case")), count()
        for cases in (30, 300):
            study = Path(folder, f"study{cases}")
            for _ in range(cases):
                shutil.copytree(case, study / f"s{next(numbers):04}")
            size, out = f"{cases} analytic cases of 10 slices", Path(folder, "report.html")
            measure = partial(command, "measure", study, "--labels", "truth")
            yield Row("measure", "command", size, timed(measure))
            yield Row("measure, up to date", "command", size, timed(measure))
            arguments = ("report", study, "--labels", "truth", "--out", out, "--details", 10)
            timing = timed(partial(command, *arguments))
            megabytes = f"{out.stat().st_size / 2**20:.1f} MB"
            yield Row("report, 10 cases in full", "command", size, timing, megabytes)

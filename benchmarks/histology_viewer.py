"""How quickly the Histology widget answers. It needs a display, or xvfb-run."""

import os
import tempfile
from pathlib import Path

import cv2
import napari
import numpy as np
from qtpy.QtTest import QTest
from shapely.affinity import affine_transform

from benchmarks.viewer import Watch
from napari_plaque.io.outlines import Outline, write_outlines
from napari_plaque.io.slides.pictures import Picture, write_picture
from napari_plaque.study.histology.files import list_slides
from napari_plaque.study.samples import SPECIMEN_NAME, copy_sample
from tests.gui.sections import SectionUser, exact_points

SECTION = "04"


def enlarge(slide, zoom):
    """The same section as a pyramid with `zoom` times the pixels each way."""
    small, size = np.asarray(slide.picture.levels[0]), slide.picture.pixel_mm
    levels = [cv2.resize(small, None, fx=each, fy=each) for each in (zoom, zoom // 4)]
    matrix = (zoom, 0, 0, zoom, (zoom - 1) / 2, (zoom - 1) / 2)
    outlines = [Outline(x.name, affine_transform(x.shape, matrix)) for x in slide.outlines()]
    picture = Picture(levels, (size[0] / zoom, size[1] / zoom), True)
    write_picture(picture, slide.path.with_suffix(".ome.tif"))
    write_outlines(outlines, slide.path.with_suffix(".geojson"), {})
    slide.path.unlink()


def landmarks(watch, zoom):
    user = watch.user
    for point in exact_points(SECTION, 5):
        user.add_pair((point[:2] + 0.5) * zoom - 0.5, point[2:], settle=False)
        # The second click has just been released.
        before = user.display.view
        yield watch.once(lambda: None, lambda before=before: user.display.view is not before)
        user.settle()


def specimen(watch, folder, zoom):
    user, case = watch.user, copy_sample(folder, SPECIMEN_NAME)
    slide = list_slides(case)[SECTION]
    size = f"simulated, 8 sections, one of {slide.picture.levels[0].shape[0] * zoom}² pixels"
    if zoom > 1:
        enlarge(slide, zoom)
    user.open(folder)

    def row(job, *actions):
        runs = [(watch.once(action), user.settle())[0] for action in actions]
        return watch.row(job, size, runs)

    yield row("Reconstruct and show a section", user.widget.reconstruct.click)
    user.click_cell(2, 0)
    yield row("Step a section", *[user.bar.forward.click, user.bar.back.click] * 3)
    user.press(user.bar.forward)
    user.press(user.tools.landmarks)
    yield watch.row("Landmark to refreshed overlay", size, landmarks(watch, zoom))
    yield row("Switch between MRI and section", *[user.bar.mri.click, user.bar.section.click] * 2)


def run():
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["PLAQUE_RECOVERY_DIR"] = f"{scratch}/recovery"
        viewer = napari.Viewer()
        viewer.window.resize(1366, 768)
        QTest.qWait(500)
        watch = Watch(SectionUser(viewer))
        for zoom in (1, 24):
            yield from specimen(watch, Path(scratch, f"specimen {zoom}"), zoom)
        viewer.close()

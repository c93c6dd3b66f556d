import csv
import shutil

import numpy as np
import pytest
import shapely
from qtpy.QtCore import QPointF, Qt
from qtpy.QtGui import QColor

from napari_plaque.gui.layers.geometry import OWN
from napari_plaque.gui.widgets import dialogs
from napari_plaque.gui.widgets.docks import show_dock
from napari_plaque.gui.widgets.histology.widget import EXCLUDE, FLIP, NAME
from napari_plaque.io.outlines import Outline, read_outlines, write_outlines
from napari_plaque.io.slides.pictures import Picture, write_picture
from napari_plaque.store.case import Case
from napari_plaque.study.histology.reconstruction import is_reconstructed
from napari_plaque.study.samples import SPECIMEN_NAME, copy_sample
from tests.gui.necks import small_neck, write_case
from tests.gui.sections import SectionUser, error_mm, exact_points
from tests.gui.user import CONTROL

TURN = np.linspace(0, 2 * np.pi, 14, endpoint=False)
CIRCLE = np.column_stack([np.cos(TURN), np.sin(TURN)])


@pytest.fixture
def sections(user):
    return SectionUser(user.viewer)


def in_truth(case):
    with (case.results / "sections.csv").open(encoding="utf-8-sig") as file:
        return [row["section"] for row in csv.DictReader(file) if row["in_truth"].lower() == "true"]


def is_gray(user, pixel, in_mri=False):
    """Whether the screen shows the MRI there. The stain is pink."""
    x, y = user.display.slide.to_screen(pixel)
    spot = QPointF(x + in_mri * user.canvas.width() // 2, y).toPoint()
    return QColor(user.canvas.grab().toImage().pixel(spot)).hsvSaturation() < 10


def is_ticked(table, at, column):
    """Whether the screen shows a tick, which napari's style sheet can hide."""
    cell = table.viewport().grab(table.visualItemRect(table.item(at, column))).toImage()
    across = (QColor(cell.pixel(x, cell.height() // 2)) for x in range(cell.width()))
    return any(color.hsvSaturation() > 150 for color in across)


def test_a_spoilt_section_is_repaired_by_landmarks_and_trained_on(sections, tmp_path):
    user, widget, tools, viewer = sections, sections.widget, sections.tools, sections.viewer
    case = copy_sample(tmp_path / "plaque é 1", SPECIMEN_NAME)
    user.open(case.folder)
    slider, layers, center = viewer.dims.range[0], list(viewer.layers), viewer.scene.camera.center
    assert user.status(2) == "not placed" and not tools.train.isEnabled()
    user.press(widget.reconstruct)
    assert is_reconstructed(Case(case.folder)) and "03" in in_truth(case)
    user.click_cell(1, NAME)
    user.key("Right")
    assert user.display.view.name == "03" and error_mm(user.sections, "03") < 0.25
    assert [layer.name for layer in viewer.layers if layer.visible] == ["section 03"]
    assert viewer.dims.range[0] == slider and not user.workspace.captions.caption.isVisible()
    assert "necrotic" in widget.legend.text() and "hemorrhage" not in widget.legend.text()
    assert is_ticked(widget.table, 2, FLIP) and not is_ticked(widget.table, 1, FLIP)
    user.key("Y")
    assert user.session.edits.reviewed is None

    points = exact_points("03", 5)
    left, right = points[points[:, 0].argmin(), :2], points[points[:, 0].argmax(), :2]
    user.key("O")
    user.pick(user.bar.mode, "Swipe")
    assert not is_gray(user, left) and is_gray(user, right)
    user.key("G")
    assert not is_gray(user, right) and is_gray(user, right, in_mri=True)

    # A lumen drawn on the wrong side turns the section round.
    shapes = {each.name: each.shape for each in user.sections.inputs.slides["03"].outlines()}
    wall, lumen = (np.array(shapes[name].centroid.coords[0]) for name in ("wall", "lumen"))
    user.pick(tools.label, "lumen")
    user.on_slide(2 * wall - lumen + CIRCLE * np.sqrt(shapes["lumen"].area / np.pi))
    assert error_mm(user.sections, "03") > 1
    user.press(tools.landmarks)
    for point in points:
        user.add_pair(point[:2], point[2:])
    assert np.abs(user.sections.edits.of("03").pairs - points)[:, :2].max() < 1.5
    assert (repaired := error_mm(user.sections, "03")) < 0.4
    assert "flagged" in user.status(2) and "03" not in in_truth(case)
    assert user.display.row.doubts[0] in widget.verdict.toPlainText()
    user.press(tools.accept)
    assert user.status(2) == "accepted" and "03" in in_truth(case)
    user.key("Z", CONTROL)
    user.press(tools.undo)
    assert len(user.display.overlay.pairs) == 4 and "03" not in in_truth(case)
    user.press(tools.redo)
    assert error_mm(user.sections, "03") == repaired
    user.right_click(points[0, :2])
    user.press(tools.draw)
    user.right_click(2 * wall - lumen)
    assert user.status(2) == "good" and error_mm(user.sections, "03") < 0.25

    user.press(tools.complete)
    assert user.sections.edits.of("03").complete and tools.complete.isChecked()

    # The case is left before anything has caught up with the last edit.
    widget.table.item(4, EXCLUDE).setCheckState(Qt.CheckState.Checked)
    user.workspace.reopen()
    user.settle()
    assert list(viewer.layers) == layers and user.workspace.captions.caption.isVisible()
    assert viewer.scene.camera.center[1:] == pytest.approx(center[1:])
    assert len(user.sections.edits.of("03").pairs) == 4 and error_mm(user.sections, "03") < 0.25
    assert "05" not in in_truth(case) and tools.train.toolTip() == "Reconstruct first."
    user.click_cell(4, EXCLUDE)
    tools.more.expand(animate=False)
    user.settle()
    user.press(tools.later)
    assert [widget.table.item(at, NAME).text() for at in (4, 5)] == ["06", "05"]
    assert user.status(4) == "changed" and not {"05", "06"} & {*in_truth(case)}
    user.press(tools.undo)
    user.press(tools.truth)
    assert OWN in viewer.layers["histology truth"].metadata and not widget.notes.isVisible()
    truth = user.session.exam.on_grid(Case(case.folder).read_truth(), "truth")
    assert (
        np.array_equal(viewer.layers["histology truth"].data, truth)
        and truth[user.state.slice].any()
    )
    assert viewer.dims.range[0] == slider
    user.press(tools.train)
    assert user.session.model.source.parent == case.folder
    assert (user.session.labels() == truth)[truth > 0].mean() > 0.8


def test_one_slide_goes_on_a_slice_of_a_neck(sections, tmp_path, monkeypatch):
    user, widget, tools, viewer = sections, sections.widget, sections.tools, sections.viewer
    folder, neck = write_case(tmp_path / "neck"), small_neck()
    user.open(folder)
    assert "has no sections" in widget.summary.text()
    # A large slide with the shape of the wall on slice 2.
    rows, columns = np.nonzero(user.session.mask[2])
    cut = np.pad(
        user.session.mask[2, rows.min() : rows.max() + 1, columns.min() : columns.max() + 1], 3
    )
    zoom = 2600 // max(cut.shape)
    colors = np.array([(245, 245, 245), (245, 245, 245), (200, 90, 140)], dtype=np.uint8)
    slide = colors[cut.repeat(zoom, 0).repeat(zoom, 1)]
    write_picture(Picture([slide, slide[::2, ::2]], None, True), folder / "histology" / "a.ome.tif")
    spot = (np.argwhere(cut == 2)[(cut == 2).sum() // 2][::-1] + 0.5) * zoom
    mush = Outline("mush", shapely.Point(spot).buffer(2 * zoom))
    write_outlines([mush], folder / "histology" / "a.geojson", {})
    monkeypatch.setattr(dialogs, "ask_meanings", lambda _, names, __: {names[0]: "hemorrhage"})
    user.press(widget.retry)
    user.settle()
    assert Case(folder).settings.labels == {"mush": "hemorrhage"}
    user.go_to_slice(2)
    user.press(tools.on_slice)
    layer, placement = user.display.slide.layer, user.sections.placement("a")
    assert layer.data[0].shape == slide.shape and not isinstance(layer.data[0], np.ndarray)
    assert neck.vessel.grid.map_patient_to_indices(placement.to_mri([spot]))[0, 0] == pytest.approx(
        2, abs=0.01
    )
    if tools.accept.isEnabled():
        user.press(tools.accept)
    truth = Case(folder).read_truth().data
    assert set(np.nonzero(truth)[0]) == {2} and (truth == 5).any()
    assert widget.notes.isVisible() and "no micro-CT" in widget.notes.toPlainText()

    tools.more.expand(animate=False)
    for path in (folder / "histology" / "a.geojson", tmp_path / "back.geojson"):
        monkeypatch.setattr(dialogs, "ask_new_path", lambda *_, path=path: path)
        user.press(tools.export_vessel)
    assert [each.name for each in read_outlines(folder / "histology" / "a.geojson")] == ["mush"]
    back = {each.name: each.shape for each in read_outlines(tmp_path / "back.geojson")}
    middle = (np.argwhere(cut == 1).mean(axis=0)[::-1] + 0.5) * zoom
    assert np.linalg.norm(back["lumen"].centroid.coords[0] - middle) < zoom

    for leave in (
        lambda: viewer.layers.remove("section a"),
        viewer.dims.roll,
        lambda: show_dock(viewer, "Workbench"),
    ):
        user.press(user.bar.section)
        assert not user.layer("T1").visible
        leave()
        user.settle()
        assert "section a" not in viewer.layers and not user.display.overlay.isVisible()
        assert user.layer(user.state.view.contrast).visible


@pytest.mark.real_data
def test_a_real_section_shows_over_its_slice(sections, real_data, tmp_path):
    folder = shutil.copytree(
        real_data / "carotid-slice", tmp_path / "real", copy_function=shutil.copyfile
    )
    folder.chmod(0o755)
    sections.open(folder)
    sections.press(sections.widget.reconstruct)
    for contrast in ("R2S", "QSM"):
        sections.pick(sections.bar.backdrop, contrast)
        view = sections.display.view
        assert view.backdrop_name == contrast and view.backdrop.data.std() > 10
    assert sections.display.row.quality.wall_dice > 0.9
    # Mending the lumen says nothing about tissue, so it must not make a truth.
    view = sections.display.view
    lumen = shapely.Polygon(min(view.mask_outlines, key=len))
    sections.press(sections.tools.draw)
    sections.on_slide(shapely.get_coordinates(lumen.simplify(lumen.length / 200)))
    if sections.tools.accept.isEnabled():
        sections.press(sections.tools.accept)
    assert (
        len(sections.state.histology.sections.edits.of("00").outlines) == 1
        and sections.display.row.trusted
    )
    assert not Case(folder).read_truth().data.any() and not sections.tools.train.isEnabled()

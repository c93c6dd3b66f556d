import csv
import io

import numpy as np
import pytest
from qtpy.QtCore import QPoint
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication

from napari_plaque.gui.widgets.docks import show_dock
from napari_plaque.gui.widgets.workbench import outputs
from napari_plaque.study import segmenting
from napari_plaque.study.measuring.cases import measure_case
from tests.geometry import rotation
from tests.gui.necks import deepest, small_neck, write_case
from tests.gui.user import CONTROL, LEFT, NO_KEY
from tests.measure.shapes import Scene
from tests.small_study import run_command


@pytest.fixture
def opened(monkeypatch):
    paths = []
    monkeypatch.setattr(outputs, "open_outside", paths.append)
    return paths


def start(user, path, segment=True):
    user.open(path)
    if segment:
        user.press(user.workbench.next.button)
    user.step("Measure")
    user.press(user.page.table)
    dock = show_dock(user.viewer, "Measures")
    QTest.qWait(200)
    calm(user)
    return dock


def calm(user):
    user.settle()
    user.workbench.pages["Measure"].live.jobs.wait()
    user.settle()


def read_rows(text, delimiter=","):
    return list(csv.DictReader(io.StringIO(text), delimiter=delimiter))


def names(user):
    return [layer.name for layer in user.viewer.layers]


def test_the_numbers_follow_the_brush_and_equal_the_commands(user, tmp_path, opened):
    tilt = rotation((10, -8, 20), (5, -30, 12))
    folder = write_case(tmp_path / "=1+1", move=tilt, order=((2, 0, 1), (True, False, True)))
    dock = start(user, folder)
    assert "simulated" in dock.title.text()
    user.step("Review")
    assert dock.isVisible() and user.page.isVisible()

    def marked_as_artifact():
        rows = dock.table.rows
        return sum(row["artifact_area_mm2"] for row in rows if row["slice"] == user.state.slice)

    assert marked_as_artifact() == 0
    user.press(user.page.tissues.buttons[255])
    user.click(deepest(user.session.mask[user.state.slice] == 2))
    calm(user)
    painted = np.count_nonzero(user.layer("tissue").data == 255)
    area = painted * user.session.exam.grid.spacing[1:].prod()
    assert painted and marked_as_artifact() == pytest.approx(area, abs=1e-3)
    assert user.viewer.layers.selection.active is user.layer("tissue")

    user.step("Measure")
    for control in ("tables", "report", "export"):
        user.press(getattr(user.page.outputs, control))
        assert not user.state.is_error, user.state.message
    assert opened == [folder / "results" / "report.html"] and opened[0].is_file()
    assert (folder / "results" / "export" / "contours.geojson").is_file()
    written = (folder / "results" / "slices.csv").read_text("utf-8-sig")
    assert not run_command("measure", folder, "--force")
    assert (folder / "results" / "slices.csv").read_text("utf-8-sig") == written
    user.press(dock.copy)
    copied = read_rows(QApplication.clipboard().text(), "\t")
    assert copied == read_rows(written) and copied[0]["case"] == "'=1+1"
    (artery,) = measure_case(folder).arteries
    assert dock.live.shown.row == artery
    volume = user.page.summary.values["wall_volume_mm3"].text()
    assert volume == f"{artery['wall_volume_mm3']:.0f} mm³"

    cell = dock.table.visualRect(dock.table.model().index(top := dock.table.rowAt(1), 0))
    QTest.mouseClick(dock.table.viewport(), LEFT, NO_KEY, cell.center())
    assert user.state.slice == dock.table.rows[top]["slice"]
    assert dock.table.item(top, 0).text() == f"{dock.table.rows[top]['lumen_area_mm2']:.1f}"
    for chart, index in ((dock.plot, 4), (dock.map, 1)):
        if not chart.isVisible():
            user.press(dock.unrolled)
        QTest.mouseClick(chart, LEFT, NO_KEY, QPoint(round(chart.x_of(index)), 40))
        assert user.state.slice == dock.table.marked == index

    user.settle()
    lines = user.page.calipers.overlay.layer
    start_mm, end_mm = (lines.data_to_world(end) for end in lines.data[0])
    thickest = next(iter(dock.live.rows_here.values()))["max_thickness_mm"]
    assert np.linalg.norm(np.subtract(start_mm, end_mm)) == pytest.approx(thickest, abs=0.01)
    assert f"{thickest:.2f} mm" in lines.text.values[1]
    assert np.allclose(lines.translate, user.layer("tissue").translate)


def test_the_readers_grades_and_references_are_saved_and_undone(user, tmp_path):
    folder = Scene(10, (0.31, 0.31), size=40.0).fork().save(tmp_path / "fork")
    live = start(user, folder, segment=False).live
    grading, references = user.page.grading, user.page.references
    suggested = live.shown.row["plaque_rads"]
    assert grading.plaque_rads.currentText() == f"{suggested} (suggested)"
    grading.more.expand()
    user.page.folds["references"].expand()
    user.pick(grading.findings["thrombus"], "present")
    calm(user)
    assert "thrombus found by the reader" in grading.rules["plaque_rads"].text()
    user.pick(grading.plaque_rads, "1 (yours)")
    index = next(row["slice"] for row in live.shown.slices if row["branch"] == "external")
    user.go_to_slice(index)
    table = show_dock(user.viewer, "Measures").table
    first = next(at for at, row in enumerate(table.rows) if row["slice"] == index)
    assert table.viewport().rect().contains(table.visualItemRect(table.item(first, 0)).center())
    user.pick(grading.aha["external_aha_type"], "VIII (yours)")
    user.press(references.here["reference"])
    calm(user)
    assert user.workspace.autosave.flush()
    measures = measure_case(folder)
    (row,) = measures.arteries
    assert (row["plaque_rads"], row["plaque_rads_suggested"]) == (1, 4)
    assert row["reference_slice"] == index
    graded = [(s["slice"], s["branch"]) for s in measures.slices if s["aha_by"] == "reader"]
    assert graded == [(index, "external")]

    assert "MPRAGE" in references.muscle.toolTip() and not references.muscle.isEnabled()
    external = live.rows_here["external"]["lumen_area_mm2"]
    user.press(references.swap)
    calm(user)
    assert live.rows_here["internal"]["lumen_area_mm2"] == external
    for _ in range(5):
        user.key("Z", CONTROL)
    calm(user)
    assert grading.plaque_rads.currentText() == f"{suggested} (suggested)"
    assert user.workspace.autosave.flush()
    assert "plaque_rads" not in (folder / "edits" / "notes.json").read_text()


def test_drawings_leave_the_view_as_it_was_and_go_with_the_case(user, tmp_path):
    start(user, write_case(tmp_path / "one"))
    viewer, page = user.viewer, user.page

    def view():
        visible = [layer.name for layer in viewer.layers if layer.visible]
        camera, active = viewer.scene.camera, viewer.layers.selection.active
        return visible, viewer.dims.range[0], user.state.slice, camera.orientation, active

    before = view()
    assert "wall and cap" in before[0]
    user.press(page.in_3d)
    assert viewer.dims.ndisplay == 3 and {"3D lumen", "3D wall"} <= {*names(user)}
    user.press(page.in_3d)
    assert viewer.dims.ndisplay == 2 and view() == before
    user.press(page.in_3d)
    user.key("G")
    assert viewer.dims.ndisplay == 2 and not any("3D" in name for name in names(user))
    assert user.state.mosaic and not page.calipers.overlay.layer.visible
    user.key("G")
    assert view() == before

    user.press(page.in_3d)
    old = page.calipers.overlay.layer
    user.open(write_case(tmp_path / "two", move=rotation((0, 0, 0), (0, 0, 7.3))))
    calm(user)
    assert viewer.dims.ndisplay == 2 and not any("3D" in name for name in names(user))
    assert old not in viewer.layers and user.layer("T1").visible
    assert viewer.dims.nsteps[0] == 6
    viewer.layers.remove(page.calipers.overlay.layer)
    user.step("Measure")
    assert "wall and cap" not in names(user) and not page.lines.isChecked()
    user.press(page.lines)
    assert "wall and cap" in names(user)
    viewer.layers.clear()
    user.settle()
    assert not viewer.layers and page.calipers.is_on


def test_a_batch_names_the_bad_case_and_leaves_the_open_one_to_the_window(
    user, tmp_path, opened, monkeypatch, qtbot
):
    for name in ("a", "b", "c"):
        write_case(tmp_path / name, small_neck(), vessel=name != "b")
    start(user, tmp_path, segment=False)
    study = user.page.study
    user.page.folds["study"].expand()
    user.pick(study.jobs, "1")

    def cancelled(case, model, progress):
        user.state.jobs.cancel()
        progress.report(0)

    with monkeypatch.context() as patch:
        patch.setattr(segmenting, "segment", cancelled)
        user.press(study.segment)
    assert study.outcome.text().startswith("Stopped: 1 done")
    labels = tmp_path / "a" / "results" / "tissue.nii.gz"
    stamp = labels.stat().st_mtime_ns

    study.jobs.setCurrentIndex(min(1, study.jobs.count() - 1))
    with qtbot.waitSignal(user.state.study_changed):
        user.press(study.segment)
    assert study.outcome.text() == "3 cases: 1 done, 1 up to date, 1 failed."
    assert "failed: b." in user.state.message and "vessel mask" in study.failures.toPlainText()
    assert labels.stat().st_mtime_ns == stamp

    user.pick(study.jobs, "1")
    user.pick(user.page.grading.plaque_rads, "1 (yours)")
    user.press(study.measure)
    first, second = read_rows((tmp_path / "results" / "arteries.csv").read_text("utf-8-sig"))
    assert (first["case"], first["plaque_rads_by"], second["case"]) == ("a", "reader", "c")
    assert first["total_core_volume_mm3"] == second["total_core_volume_mm3"] != ""
    user.press(study.report)
    assert opened == [tmp_path / "results" / "report.html"] and opened[0].is_file()

import csv
import threading

import numpy as np
import pytest
from qtpy.QtCore import Qt
from qtpy.QtTest import QTest
from typer.testing import CliRunner

from napari_plaque.cli import app
from napari_plaque.gui.layers.geometry import volume_of
from napari_plaque.gui.widgets import dialogs
from napari_plaque.gui.widgets.docks import show_dock
from napari_plaque.gui.widgets.evaluate import gallery
from napari_plaque.io.volumes import read_volume, write_volume
from napari_plaque.study.features import feature_volumes
from tests.evaluate.rings import SETTINGS, ring, write_rings
from tests.geometry import stored_as
from tests.gui.user import LEFT


@pytest.fixture
def study(user, tmp_path):
    folder = write_rings(tmp_path / "rings", range(3), f"simulated = true\n{SETTINGS}")
    user.open(folder)
    return folder


@pytest.fixture
def dock(user, study):
    widget = show_dock(user.viewer, "Evaluate")
    yield widget
    user.settle()
    user.viewer.window.remove_dock_widget(widget)


@pytest.fixture
def answer(monkeypatch):
    def answer(path):
        for name in ("ask_file", "ask_folder", "ask_new_path"):
            monkeypatch.setattr(dialogs, name, lambda *_: path)
        return path

    return answer


def command(*words):
    result = CliRunner().invoke(app, [str(word) for word in words])
    assert result.exit_code == 0, result.output


def tables_in(folder):
    return {path.name: path.read_bytes() for path in folder.glob("*.csv")}


def cells(table):
    model = table.model()
    columns = range(model.columnCount())
    return [[model.index(at, each).data() for each in columns] for at in range(model.rowCount())]


def test_scores_equal_the_commands(user, dock, study, answer, tmp_path, monkeypatch):
    tab, results = dock.scoring, dock.scoring.results
    user.press(tab.methods["context"])
    assert tab.run.toolTip() == "Tick a method."
    user.press(tab.methods["lda"])
    user.press(tab.advanced.toggleButton())
    user.press(tab.options.groups["laplacian"])
    user.press(tab.subsets)
    tab.options.sample.value = 50
    QTest.mouseClick(tab.run, LEFT)
    assert not tab.run.isEnabled()
    user.state.jobs.cancel()
    user.settle()
    assert results.findings is None
    user.press(tab.run)

    options = "--method lda --subsets --sample 0.5 --features original,smoothed,gradient,distances"
    command("evaluate", study, *options.split(), "--no-figures", "--out", tmp_path / "command")
    with (tmp_path / "command" / "scores.csv").open(encoding="utf-8-sig") as file:
        rows = [row for row in csv.DictReader(file) if row["method"] == "lda"]
    assert [line[:2] for line in cells(results.table)] == [
        [row["tissue"], f"{float(row['dice']):.2f}"] for row in rows
    ]
    assert "95% interval" in results.table.model().index(0, 1).data(Qt.ItemDataRole.ToolTipRole)
    assert results.about.text().startswith("Simulated data")

    threads, render = [], gallery._render
    monkeypatch.setattr(
        gallery, "_render", lambda draw: threads.append(threading.current_thread()) or render(draw)
    )
    user.press(results.figures)
    assert results.gallery.picture.image.width() > 1000
    assert threads and threading.main_thread() not in threads
    results.gallery.close()
    out = answer(tmp_path / "viewer")
    user.press(results.write)
    assert tables_in(out) == tables_in(tmp_path / "command")
    assert {path.stem for path in out.glob("*.png")} == set(results.findings.drawers)

    answer(study)
    user.pick(tab.test.box, "Choose a folder")
    user.press(tab.run)
    assert user.state.is_error and "both" in user.state.message


def test_training_and_features(user, dock, study, answer, tmp_path):
    tab = dock.training
    dock.tabs.setCurrentIndex(1)
    user.pick(tab.method, "qda")
    tab.options.erosion.value = 0.9
    path = answer(tmp_path / "viewer.plaque")
    user.press(tab.run)
    command("train", study, "--method", "qda", "--erosion-mm", 0.9, "--model", tmp_path / "other")
    assert path.read_bytes() == (tmp_path / "other").read_bytes()
    assert user.session.model is None
    user.press(tab.use)
    assert user.session.segmentation.model.source == path

    count = len(user.viewer.layers)
    user.pick(tab.features.group, "smoothed")
    layer = tab.features.overlay.layer
    user.pick(tab.features.name, "T2 smoothed 0.3")
    user.pick(tab.features.group, "gradient")
    name, (prepared,) = "T2 gradient 0.3 mm", user.session.prepared
    assert (layer.name, len(user.viewer.layers)) == (f"feature: {name}", count + 1)
    expected = feature_volumes(prepared, [name])[name].data
    np.testing.assert_array_equal(layer.data[prepared.artery.window], expected)
    np.testing.assert_allclose(layer.extent.world, user.layer("tissue").extent.world)
    user.viewer.layers.remove(layer)
    assert tab.features.group.currentText() == "None"
    user.pick(tab.features.group, "distances")
    layer = tab.features.overlay.layer
    user.workspace.open_case(user.state.cases[1])
    user.settle()
    assert layer not in user.viewer.layers and tab.features.group.currentText() == "None"


def test_agreement_of_layers_files_and_studies(user, dock, study, answer, tmp_path):
    tab, layers = dock.agreement, user.viewer.layers
    dock.tabs.setCurrentIndex(2)
    first, second = ring(0)["truth"], ring(5)["truth"]
    second.data[:, :12] = 0
    files = tmp_path / "a_labels.nii.gz", tmp_path / "b_labels.nii.gz"
    write_volume(first, files[0])
    write_volume(stored_as(second, (0, 2, 1), (False, True, False)), files[1])
    for path in files:
        user.open(path)
    command("agree", *files, "--no-figures", "--out", tmp_path / "command")
    expected = read_volume(tmp_path / "command" / "disagreement.nii.gz")
    assert set(np.unique(expected.data)) == {0, 1, 2}

    user.pick(tab.first.box, "a_labels")
    user.pick(tab.second.box, "b_labels")
    layers["b_labels"].name = "renamed"
    user.press(tab.run)
    shown = tab.overlay.layer
    np.testing.assert_array_equal(volume_of(shown, layers).data, expected.data)
    assert list(shown.features["name"]) == ["other tissue", "first only", "second only"]
    by_layers = cells(tab.results.table)
    with (tmp_path / "command" / "agreement.csv").open(encoding="utf-8-sig") as file:
        assert by_layers == [
            [row["tissue"], *(f"{float(row[name]):.2f}" for name in ("dice", "kappa"))]
            for row in csv.DictReader(file)
        ]
    layers.remove("renamed")
    assert not tab.run.isEnabled()
    answer(files[1])
    user.pick(tab.second.box, "A file")
    user.press(tab.run)
    assert cells(tab.results.table) == by_layers and tab.overlay.layer is shown

    others = write_rings(tmp_path / "others", (7, 8, 9))
    for side, folder in ((tab.first, study), (tab.second, others)):
        answer(folder)
        user.pick(side.box, "A case or a study")
    user.press(tab.run)
    out = answer(tmp_path / "viewer")
    user.press(tab.results.write)
    command("agree", study, others, "--no-figures", "--out", tmp_path / "studies")
    assert tables_in(out) == tables_in(tmp_path / "studies")
    user.pick(tab.case, "s2")
    user.press(tab.locate)
    assert user.session.case.name == "s2"
    expected = read_volume(out / "disagreement_s2.nii.gz")
    np.testing.assert_array_equal(volume_of(tab.overlay.layer, layers).data, expected.data)

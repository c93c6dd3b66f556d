import csv
import threading

import numpy as np
import pytest
from qtpy.QtCore import Qt
from qtpy.QtTest import QTest
from typer.testing import CliRunner

from napari_plaque.cli import app
from napari_plaque.gui.layers.geometry import volume_of
from napari_plaque.gui.widgets import dialogs as questions
from napari_plaque.gui.widgets.docks import show_dock
from napari_plaque.gui.widgets.evaluate import gallery
from napari_plaque.io.volumes import read_volume, write_volume
from napari_plaque.study.features import feature_volumes
from tests.evaluate.rings import SETTINGS, ring, write_rings
from tests.geometry import stored_as
from tests.hands import LEFT


@pytest.fixture
def study(hands, tmp_path):
    folder = write_rings(tmp_path / "rings", range(3), f"simulated = true\n{SETTINGS}")
    hands.open(folder)
    return folder


@pytest.fixture
def dock(hands, study):
    widget = show_dock(hands.viewer, "Evaluate")
    yield widget
    hands.settle()
    hands.viewer.window.remove_dock_widget(widget)


@pytest.fixture
def answer(monkeypatch):
    def answer(path):
        for name in ("ask_file", "ask_folder", "ask_new_path"):
            monkeypatch.setattr(questions, name, lambda *_: path)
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


def test_scores_equal_the_commands(hands, dock, study, answer, tmp_path, monkeypatch):
    tab, results = dock.scoring, dock.scoring.results
    hands.press(tab.methods["context"])
    assert tab.run.toolTip() == "Tick a method."
    hands.press(tab.methods["lda"])
    hands.press(tab.advanced.toggleButton())
    hands.press(tab.options.groups["laplacian"])
    hands.press(tab.subsets)
    tab.options.sample.setValue(50)
    QTest.mouseClick(tab.run, LEFT)
    assert not tab.run.isEnabled()
    hands.desk.jobs.cancel()
    hands.settle()
    assert results.findings is None
    hands.press(tab.run)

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
    hands.press(results.figures)
    assert results.gallery.picture.image.width() > 1000
    assert threads and threading.main_thread() not in threads
    results.gallery.close()
    out = answer(tmp_path / "viewer")
    hands.press(results.write)
    assert tables_in(out) == tables_in(tmp_path / "command")
    assert {path.stem for path in out.glob("*.png")} == set(results.findings.drawers)

    answer(study)
    hands.pick(tab.test.box, "Choose a folder")
    hands.press(tab.run)
    assert hands.desk.is_complaint and "both" in hands.desk.message


def test_training_and_features(hands, dock, study, answer, tmp_path):
    tab = dock.training
    dock.tabs.setCurrentIndex(1)
    hands.pick(tab.method, "qda")
    tab.options.erosion.setValue(0.9)
    path = answer(tmp_path / "viewer.plaque")
    hands.press(tab.run)
    command("train", study, "--method", "qda", "--erosion-mm", 0.9, "--model", tmp_path / "other")
    assert path.read_bytes() == (tmp_path / "other").read_bytes()
    assert hands.reading.model is None
    hands.press(tab.use)
    assert hands.reading.segmentation.model.source == path

    count = len(hands.viewer.layers)
    hands.pick(tab.features.group, "smoothed")
    layer = tab.features.overlay.layer
    hands.pick(tab.features.name, "T2 smoothed 0.3")
    hands.pick(tab.features.group, "gradient")
    name, (prepared,) = "T2 gradient 0.3 mm", hands.reading.prepared
    assert (layer.name, len(hands.viewer.layers)) == (f"feature: {name}", count + 1)
    expected = feature_volumes(prepared, [name])[name].data
    np.testing.assert_array_equal(layer.data[prepared.artery.window], expected)
    np.testing.assert_allclose(layer.extent.world, hands.layer("tissue").extent.world)
    hands.viewer.layers.remove(layer)
    assert tab.features.group.currentText() == "None"
    hands.pick(tab.features.group, "distances")
    layer = tab.features.overlay.layer
    hands.workspace.open_case(hands.desk.cases[1])
    hands.settle()
    assert layer not in hands.viewer.layers and tab.features.group.currentText() == "None"


def test_agreement_of_layers_files_and_studies(hands, dock, study, answer, tmp_path):
    tab, layers = dock.agreement, hands.viewer.layers
    dock.tabs.setCurrentIndex(2)
    first, second = ring(0)["truth"], ring(5)["truth"]
    second.data[:, :12] = 0
    files = tmp_path / "a_labels.nii.gz", tmp_path / "b_labels.nii.gz"
    write_volume(first, files[0])
    write_volume(stored_as(second, (0, 2, 1), (False, True, False)), files[1])
    for path in files:
        hands.open(path)
    command("agree", *files, "--no-figures", "--out", tmp_path / "command")
    expected = read_volume(tmp_path / "command" / "disagreement.nii.gz")
    assert set(np.unique(expected.data)) == {0, 1, 2}

    hands.pick(tab.first.box, "a_labels")
    hands.pick(tab.second.box, "b_labels")
    layers["b_labels"].name = "renamed"
    hands.press(tab.run)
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
    hands.pick(tab.second.box, "A file")
    hands.press(tab.run)
    assert cells(tab.results.table) == by_layers and tab.overlay.layer is shown

    others = write_rings(tmp_path / "others", (7, 8, 9))
    for side, folder in ((tab.first, study), (tab.second, others)):
        answer(folder)
        hands.pick(side.box, "A case or a study")
    hands.press(tab.run)
    out = answer(tmp_path / "viewer")
    hands.press(tab.results.write)
    command("agree", study, others, "--no-figures", "--out", tmp_path / "studies")
    assert tables_in(out) == tables_in(tmp_path / "studies")
    hands.pick(tab.case, "s2")
    hands.press(tab.locate)
    assert hands.reading.case.name == "s2"
    expected = read_volume(out / "disagreement_s2.nii.gz")
    np.testing.assert_array_equal(volume_of(tab.overlay.layer, layers).data, expected.data)

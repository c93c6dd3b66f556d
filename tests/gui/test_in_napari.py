"""The plugin as napari's own menus offer it, and as a guest among other work."""

import csv
import gc
import subprocess
import sys
from pathlib import Path

import napari
import numpy as np
import pytest
import SimpleITK as sitk
import tifffile
from npe2 import PluginManifest, plugin_manager
from PIL import Image
from pydicom.examples import mr
from pydicom.fileset import FileSet
from qtpy.QtWidgets import QFileDialog
from typer.testing import CliRunner

from napari_plaque.cli import app
from napari_plaque.core.grid import Grid
from napari_plaque.core.volume import Volume
from napari_plaque.gui.files import reader
from napari_plaque.gui.widgets.workbench.widget import Workbench
from napari_plaque.io.suffixes import FORMATS
from napari_plaque.io.volumes import read_volume, write_volume
from tests.geometry import rotation
from tests.gui.necks import in_wall, write_case
from tests.gui.user import User, choose_in_menu, pause

CONTRIBUTIONS = PluginManifest.from_distribution("napari-plaque").contributions
MENUS = {"file": "file_menu", "layers": "layers_menu"}


def docks(viewer, kind):
    return [each for each in viewer.window.dock_widgets.values() if type(each) is kind]


def claims(name):
    return any(
        x.plugin_name == "napari-plaque" for x in plugin_manager.iter_compatible_readers(name)
    )


def shifted_scan(user, path):
    grid = Grid.axial((4, 30, 30), (2, 0.5, 0.5)).moved(rotation((0, 0, 0), (40, -25, 90)))
    write_volume(Volume(np.ones(grid.shape, np.int16), grid), path)
    user.open(path)
    return grid, user.viewer.layers[-1]


def test_every_widget_opens_from_each_of_its_menus_once_and_as_a_tab(user):
    window = user.viewer.window
    for widget in CONTRIBUTIONS.widgets:
        kind = widget.get_callable()
        menus = [
            getattr(window, MENUS[place.split("/")[1]])
            for place, items in CONTRIBUTIONS.menus.items()
            if widget.command in [item.command for item in items]
        ]
        for menu in (window.plugins_menu, *menus):
            if kind is not Workbench:
                for old in docks(user.viewer, kind):
                    window.remove_dock_widget(getattr(old, "native", old))
                choose_in_menu(menu, f"{widget.display_name} (Plaque)")
            else:
                for _ in range(2):
                    choose_in_menu(menu, "Workbench (Plaque)")
            user.settle()
            (shown,) = docks(user.viewer, kind)
            assert getattr(shown, "native", shown).isVisible(), widget.display_name
    tabs = user.workspace.window.tabifiedDockWidgets(user.workbench.parentWidget())
    assert len(tabs) == len(CONTRIBUTIONS.widgets) - 2, "all but Measures share the column"
    for other in [*window.dock_widgets.values()]:
        if other is not user.workbench:
            window.remove_dock_widget(getattr(other, "native", other))


def test_a_dock_that_a_script_adds_replaces_the_open_one(user):
    _, added = user.viewer.window.add_plugin_dock_widget("napari-plaque", "Workbench")
    user.settle()
    assert docks(user.viewer, Workbench) == [added]
    choose_in_menu(user.viewer.window.plugins_menu, "Workbench (Plaque)")
    user.settle()
    assert len(docks(user.viewer, Workbench)) == 1


@pytest.mark.parametrize("sample", CONTRIBUTIONS.sample_data, ids=lambda each: each.key)
def test_a_sample_opens_from_the_file_menu_and_from_python(user, sample):
    choose_in_menu(user.viewer.window.file_menu, "Open Sample", sample.display_name)
    names = [layer.name for layer in user.viewer.layers]
    (image,) = user.viewer.open_sample("napari-plaque", sample.key)
    user.settle()
    assert user.session.case.name == sample.key and docks(user.viewer, Workbench)
    assert [layer.name for layer in user.viewer.layers] == names
    assert names[: len(user.state.raw)] == [*user.state.raw]
    assert image is user.layer(user.state.view.contrast) and image.visible
    user.key("C")
    assert not image.visible


def test_demo_shows_the_segmented_sample(tmp_path, qapp):
    result = CliRunner().invoke(app, ["demo", "--screenshot", "--out", str(tmp_path)])
    assert result.exit_code == 0, result.output
    picture = np.asarray(Image.open(tmp_path / "screenshot.png").convert("HSV"))
    middle = picture[:, picture.shape[1] // 3 : -picture.shape[1] // 3]
    assert ((middle[..., 1] > 60) & (middle[..., 2] > 90)).mean() > 0.005, "tissue shows in color"


def test_every_writer_saves_from_the_file_menu(user, tmp_path, monkeypatch):
    grid, image = shifted_scan(user, tmp_path / "scan.nii.gz")
    made = {"image": image}
    for kind in ("labels", "points", "shapes"):
        made[kind] = user.new_layer(kind, image)
    made["points"].add([1, 2, 3])
    made["shapes"].add_polygons([[1, 2, 2], [1, 2, 9], [1, 9, 9]])
    for writer in CONTRIBUTIONS.writers:
        kind = writer.layer_types[0]
        path = tmp_path / f"{kind}{writer.filename_extensions[0]}"

        def answer(*_, filter, options, path=path, title=writer.display_name):
            return str(path), next(each for each in filter.split(";;") if title in each)

        monkeypatch.setattr(QFileDialog, "getSaveFileName", answer)
        user.viewer.layers.selection.active = made[kind]
        choose_in_menu(user.viewer.window.file_menu, "Save Selected Layers")
        assert path.is_file()
    for kind in ("image", "labels"):
        assert sitk.ReadImage(tmp_path / f"{kind}.nii.gz").GetOrigin() == tuple(grid.affine[:3, 3])


def test_naparis_own_saving_is_as_without_the_plugin(user, tmp_path):
    viewer, stack = user.viewer, np.arange(250, dtype=np.uint16).reshape(2, 5, 5, 5)
    points = viewer.add_points([[1, 2]], features={"size": [7]}, name="points")
    viewer.add_image(stack, name="image")
    viewer.add_labels(np.full((5, 5, 5), 300, np.uint32), name="labels")
    viewer.add_shapes([[[0, 0], [3, 3]]], shape_type="line", name="shapes")
    points.save(str(tmp_path / "a.csv"))
    with (tmp_path / "a.csv").open() as file:
        (row,) = csv.DictReader(file)
    assert [*row] == ["index", "axis-0", "axis-1", "size"] and float(row["size"]) == 7
    viewer.layers.save(str(tmp_path / "all"))
    names = {path.name for path in (tmp_path / "all").iterdir()}
    assert names == {"points.csv", "image.tif", "labels.tif", "shapes.csv"}
    for name in ("image", "labels"):
        (path,) = viewer.layers[name].save(str(tmp_path / "a.ome.tif"))
        assert np.array_equal(tifffile.imread(path), viewer.layers[name].data)


def test_the_reader_is_offered_its_own_files_and_no_others(window, tmp_path):
    scanners = "DICOMDIR dicomdir IM1 I10 7 IM_0001 image12 1.2.840.5.7 MR.1.3.12.110725 visu_pars"
    for name in (*scanners.split(), *(f"a{suffix}" for suffix in FORMATS)):
        assert claims(str(tmp_path / name)), name
    for name in ("a.h5", "a.hdf5", "a.nd2", "a.mp4", "a.jp2", "a.h264", "a.npy", "README"):
        assert not claims(str(tmp_path / name)), name
    (tmp_path / "a.zarr").mkdir()
    (tmp_path / "plate").mkdir()
    for name in ("plate/zarr.json", "core.1"):
        (tmp_path / name).write_text("{}")
    for name in ("a.zarr", "plate", "core.1"):
        assert reader.get_reader(str(tmp_path / name)) is None


@pytest.mark.parametrize("name", ["DICOMDIR", "IM1", "1.2.840.5.7"])
def test_dicom_without_an_extension_opens_when_dropped(user, tmp_path, name):

    if name == "DICOMDIR":
        files = FileSet()
        files.add(mr)
        files.write(tmp_path)
        files._stage["t"].cleanup()
    else:
        mr.save_as(tmp_path / name)
    (layer,) = user.viewer.open(tmp_path / name, plugin=None)
    assert np.array_equal(np.sort(layer.data, None), np.sort(mr.pixel_array, None))


def test_shapes_convert_to_labels_on_a_scan_off_the_origin(user, tmp_path):
    grid, image = shifted_scan(user, tmp_path / "scan.nii.gz")
    shapes = user.new_layer("shapes", image)
    shapes.add_polygons([[3, 20, 20], [3, 20, 28], [3, 28, 28], [3, 28, 20]])
    user.convert_to_labels(shapes)
    user.viewer.layers[-1].save(str(tmp_path / "labels.nii.gz"))
    labels = read_volume(tmp_path / "labels.nii.gz")
    assert labels.grid.matches(grid) and labels.data[3, 21:28, 21:28].all()
    assert labels.data.sum() <= 81


def test_an_open_case_leaves_the_process_and_other_keys_as_they_were(user, tmp_path):
    viewer, pressed = user.viewer, []
    before = sys.getswitchinterval(), gc.get_freeze_count() > 0, gc.isenabled()
    for key in ("G", "Up"):
        viewer.bind_key(key, lambda _, key=key: pressed.append(key))
    user.open(write_case(tmp_path / "case"))
    viewer.bind_key("J", lambda _: pressed.append("J"))
    for armed in ("nudge", None):
        user.state.set_view(armed=armed)
    user.key("G")
    assert user.state.mosaic and not pressed
    viewer.layers.clear()
    user.settle()
    user.workspace.autosave.flush()
    assert sorted(map(str, viewer.keymap)) == ["G", "J", "Up"]
    viewer.keymap.clear()
    assert (sys.getswitchinterval(), gc.get_freeze_count() > 0, gc.isenabled()) == before
    assert before[0] == pytest.approx(0.005)


def test_a_window_that_is_not_closed_after_all_works_on(qtbot, tmp_path, monkeypatch):
    user = User(napari.Viewer())
    user.open(write_case(tmp_path / "case"))
    with monkeypatch.context() as patch:
        patch.setattr(type(user.workspace.window), "closeEvent", lambda _, event: event.ignore())
        assert not user.workspace.window.close()
    user.press(user.workbench.next.button)
    user.press(user.page.tissues.buttons[255])
    user.drag([in_wall(user)], settle=False)
    user.viewer.close()
    pause(300)
    assert read_volume(tmp_path / "case/edits/corrections.nii.gz").data.any()


SCRIPT = """
import sys, napari
viewer = napari.Viewer()
for name in sys.argv[2:]:
    viewer.window.add_plugin_dock_widget("napari-plaque", name)
viewer.open(sys.argv[1], plugin="napari-plaque")
viewer.layers["vessel"].paint((2, 5, 5), 2)
"""


def test_a_script_may_end_with_every_widget_open(tmp_path):
    names = [each.display_name for each in CONTRIBUTIONS.widgets]
    command = [sys.executable, "-c", SCRIPT, write_case(tmp_path / "case"), *names]
    ended = subprocess.run(command, capture_output=True, text=True, check=False)
    assert ended.returncode == 0 and "Traceback" not in ended.stderr, ended.stderr
    assert read_volume(Path(tmp_path, "case/edits/vessel.nii.gz")).data[2, 5, 5] == 2

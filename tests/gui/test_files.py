import json

import numpy as np
import pytest
import shapely
import SimpleITK as sitk
import tifffile

from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.grid import Grid
from napari_plaque.core.volume import Volume
from napari_plaque.gui.files import reader
from napari_plaque.gui.layers.captions import side_letters
from napari_plaque.gui.widgets import dialogs
from napari_plaque.io.landmarks import read_landmarks, write_points
from napari_plaque.io.outlines import Outline, read_outlines, write_outlines
from napari_plaque.io.slides.pictures import Picture, write_picture
from napari_plaque.io.volumes import read_labels, read_volume, write_labels, write_volume
from napari_plaque.store.models import sample_data
from napari_plaque.store.recovery import recovered_work
from napari_plaque.study.exchange.exporting import export_segmentation
from tests.geometry import oblique_grid, rotation, stored_as
from tests.gui.necks import write_case

FLIPPED = ((2, 0, 1), (True, False, True))
RING = shapely.box(4, 6, 16, 18) - shapely.box(6, 8, 9, 11) - shapely.box(11, 13, 14, 16)


def numbered(path, order=FLIPPED):
    """Every voxel has a value of its own, which shows where it went."""
    grid = oblique_grid()
    values = np.arange(np.prod(grid.shape), dtype=np.int16).reshape(grid.shape)
    write_volume(stored_as(Volume(values, grid), *order), path)
    return sitk.ReadImage(path)


def save(layer, path):
    assert layer.save(str(path), plugin="napari-plaque") == [str(path)]
    return path


def assert_overlays(path, original):
    saved = sitk.ReadImage(path)
    assert saved.GetSize() == original.GetSize()
    for part in ("GetOrigin", "GetSpacing", "GetDirection"):
        assert np.allclose(getattr(saved, part)(), getattr(original, part)(), atol=1e-4)
    return sitk.GetArrayFromImage(saved)


def test_what_is_made_on_an_oblique_flipped_image_overlays_its_file(user, tmp_path):
    original = numbered(tmp_path / "scan.nii.gz")
    values = sitk.GetArrayFromImage(original)
    user.open((tmp_path / "scan.nii.gz").rename(tmp_path / "Scan.NII.GZ"))
    (image,) = user.viewer.layers
    assert image.name == "Scan" and side_letters(user.viewer) == ("R", "L")
    for name in ("a.nii.gz", "a.nrrd", "a.mha"):
        assert np.array_equal(assert_overlays(save(image, tmp_path / name), original), values)
    tiff = read_volume(save(image, tmp_path / "a.ome.tif"))
    assert tiff.grid.matches(read_volume(tmp_path / "a.nrrd").grid)

    labels, points, shapes = (user.new_layer(k, image) for k in ("Labels", "Points", "Shapes"))
    value = image.data[2, 5, 7]
    labels.data[2, 5, 7] = 3
    points.add([2, 5, 7])
    shapes.add_rectangles([[2, 4.5, 6.5], [2, 4.5, 7.5], [2, 5.5, 7.5], [2, 5.5, 6.5]])
    (outline,) = read_outlines(save(shapes, tmp_path / "a.geojson"))
    x, y = np.round(outline.shape.centroid.coords[0]).astype(int)
    assert values[y, outline.slice, x] == value
    user.open(tmp_path / "a.geojson")
    assert np.allclose(user.viewer.layers[-1].data[0].mean(axis=0), (2, 5, 7))

    # The geometry outlives the image, and another scan does not replace it.
    user.viewer.layers.remove(image)
    user.open(write_case(tmp_path / "case"))
    for name in ("b.nii.gz", "b.seg.nrrd"):
        painted = assert_overlays(save(labels, tmp_path / name), original)
        assert np.array_equal(painted, 3 * (values == value))
    for name in ("p.csv", "p.mrk.json"):
        (point,) = read_landmarks(save(points, tmp_path / name)).points
        assert original[original.TransformPhysicalPointToIndex(point.tolist())] == value


def test_tilted_labels_and_landmarks_lie_on_the_image_and_save_unchanged(user, tmp_path):
    original = numbered(tmp_path / "scan.nrrd")
    grid = oblique_grid().moved(rotation((3, 0, 8)))
    data = np.random.default_rng(0).integers(0, 3, grid.shape, np.uint8)
    write_labels(Volume(data, grid), tmp_path / "x.nrrd", {1: "LRNC", 2: "cap"}, {})
    write_points([original.TransformIndexToPhysicalPoint((3, 4, 5))], ["a"], tmp_path / "p.csv")
    user.open([tmp_path / name for name in ("scan.nrrd", "x.nrrd", "p.csv")])
    image, labels, points = user.viewer.layers
    assert image.data[tuple(points.data[0].round().astype(int))] == original[3, 4, 5]
    saved, names = read_labels(save(labels, tmp_path / "y.seg.nrrd"))
    assert np.array_equal(saved.data, data) and saved.grid.matches(grid)
    assert names == {1: "LRNC", 2: "cap"}
    color = sitk.ReadImage(tmp_path / "y.seg.nrrd").GetMetaData("Segment0_Color")
    assert np.allclose(np.array(color.split(), float), labels.get_color(1)[:3], atol=0.01)

    write_volume(
        Volume(data, Grid.axial(data.shape, (2, 1, 1), anatomical=False)), tmp_path / "n.nii"
    )
    user.open(tmp_path / "n.nii")
    assert side_letters(user.viewer) == ("", "")


def test_annotations_find_their_own_picture(user, tmp_path, monkeypatch):
    for name, size in (("01", 0.004), ("02", 0.01)):
        picture = Picture([np.full((30, 40, 3), 200, np.uint8)], (size, size), True)
        write_picture(picture, tmp_path / f"{name}.ome.tif")
        write_outlines([Outline("my <b>own</b>", RING)], tmp_path / f"{name}.geojson", {})
    user.open(sorted(tmp_path.iterdir()))
    layers = user.viewer.layers
    assert [each.name for each in layers] == ["01", "01 outlines", "02", "02 outlines"]
    for name in ("01", "02"):
        shapes = layers[f"{name} outlines"]
        assert np.allclose(shapes.scale, layers[name].scale)
        (outline,) = read_outlines(save(shapes, tmp_path / "again.geojson"))
        assert outline.name == "my <b>own</b>"
        assert (outline.shape ^ RING).area < 1e-6

    drawn = user.new_layer("Points", layers["01"])
    drawn.add([7, 9])
    assert np.allclose(read_landmarks(save(drawn, tmp_path / "p.csv")).points, [[9, 7]])

    (tmp_path / "pairs.csv").write_text('"Pt-0","true","1","2","3","4"\n')
    monkeypatch.setattr(dialogs, "ask", lambda *_: True)
    user.open(tmp_path / "pairs.csv")
    for side, picture, place in (("fixed", "01", [4, 3]), ("moving", "02", [2, 1])):
        assert np.allclose(layers[f"pairs {side}"].data, [place])
        assert np.allclose(layers[f"pairs {side}"].scale, layers[picture].scale)


def test_qupaths_bounds_offset_is_applied_and_taken_off(user, tmp_path):
    regions = "".join(
        f'<image><pixels sizeX="{side}" sizeY="{side}"/>'
        f'<view offsetX="{x}" offsetY="{y}" sizeX="{side}" sizeY="{side}"/></image>'
        for x, y, side in ((13, 12, 30), (10, 10, 2))
    )
    xml = f'<scn xmlns="scn"><collection sizeX="99" sizeY="99">{regions}</collection></scn>'
    slide = np.zeros((30, 30), np.uint8)
    tifffile.imwrite(tmp_path / "a.tif", slide, description=xml, metadata=None)
    write_outlines([Outline("wall", shapely.box(4, 6, 16, 18))], tmp_path / "a.geojson", {})
    user.open(tmp_path / "a.geojson")
    shapes = user.viewer.layers["a outlines"]
    assert np.allclose(shapes.data[0].min(axis=0), (6 - 2, 4 - 3))
    (again,) = read_outlines(save(shapes, tmp_path / "b.geojson"))
    assert np.allclose(again.shape.bounds, (4, 6, 16, 18))


def test_an_unknown_size_is_asked_for(user, tmp_path, monkeypatch):
    (folder := tmp_path / "slices").mkdir()
    for number in range(3):
        sitk.WriteImage(sitk.Image(8, 6, sitk.sitkUInt8) + number, folder / f"s{number}.png")
    monkeypatch.setattr(dialogs, "ask_voxel_size", lambda *_, **__: None)
    user.open([folder, folder / "s1.png"])
    (picture,) = user.viewer.layers
    with pytest.raises(PlaqueError, match="how large"):
        save(picture, tmp_path / "flat.nii")
    monkeypatch.setattr(dialogs, "ask_voxel_size", lambda *_, **__: (0.3, 0.02, 0.02))
    saved = sitk.ReadImage(save(picture, tmp_path / "flat.nii"))
    assert np.allclose(saved.GetSpacing()[:2], 0.02)
    user.open(folder)
    stack = user.viewer.layers["slices"]
    assert np.allclose(stack.scale, (0.3, 0.02, 0.02)) and not isinstance(stack.data, np.ndarray)


def test_a_contour_layer_saves_what_export_writes(user, tmp_path):
    user.open(write_case(tmp_path / "case", order=FLIPPED))
    user.state.segment()
    user.settle()
    *_, exported = export_segmentation(user.session.segmentation, tmp_path / "export")
    saved = [
        outline
        for role in ("vessel contours", "tissue contours")
        for outline in read_outlines(save(user.layer(role), tmp_path / "saved.geojson"))
    ]
    assert saved == read_outlines(exported) and len({each.slice for each in saved}) == 6
    assert json.loads((tmp_path / "saved.geojson").read_text())["type"] == "FeatureCollection"
    with pytest.raises(PlaqueError, match="belongs to the open case"):
        save(user.layer("T1"), tmp_path / "case/T1.nii.gz")


@pytest.mark.parametrize("kind", ["file", "plain", "picture"])
def test_unsaved_paint_comes_back_where_it_was(user, tmp_path, kind):
    viewer = user.viewer
    # Each test has a recovery folder of its own.
    user.workspace.autosave._folder = None
    if kind == "file":
        numbered(tmp_path / "scan.nii.gz")
        user.open(tmp_path / "scan.nii.gz")
    elif kind == "plain":
        viewer.add_image(np.zeros((20, 24, 6)), scale=(0.5, 0.5, 3), translate=(1, 2, 3))
    else:
        viewer.add_image(np.zeros((20, 24)))
    labels = user.new_layer("Labels", viewer.layers[0])
    labels.paint((3,) * labels.ndim, 2)
    user.workspace.autosave.flush()
    viewer.layers.clear()
    user.step("Open")
    assert user.page.recovery.isVisible() and len(recovered_work()) == 1
    user.page.recovery.expand(animate=False)
    user.settle()
    user.press(user.page.recover)
    assert not user.state.is_error, user.state.message
    (back,) = viewer.layers
    assert np.array_equal(back.data, labels.data) and back.data.any()
    assert np.allclose([back.scale, back.translate], [labels.scale, labels.translate], atol=1e-4)
    assert (str(back.units[0]) == "pixel") == (kind == "picture")


@pytest.mark.parametrize("name", ["simulated-neck", "simulated-specimen"])
def test_a_sample_is_copied_whole(name):
    def files(folder):
        return {path.relative_to(folder) for path in folder.rglob("*")}

    assert files(reader.own_sample(name)) == files(sample_data() / name)
    assert not recovered_work()

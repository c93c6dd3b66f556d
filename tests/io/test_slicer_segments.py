import json

import nrrd
import numpy as np
import pytest
import SimpleITK as sitk

from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.volume import Volume
from napari_plaque.io.volumes import read_labels, write_labels, write_volume
from tests.geometry import oblique_grid
from tests.io.oracles import assert_same, from_itk, noise


def layered(path, layers, **keys):
    header = {
        "space": "left-posterior-superior",
        "kinds": ["list", "domain", "domain", "domain"],
        "space directions": np.vstack([[np.nan] * 3, np.diag([0.5, 0.5, 2])]),
        "space origin": [5, 10, 4],
        "Segmentation_ReferenceImageExtentOffset": "10 20 2",
    }
    nrrd.write(str(path), np.uint8(layers).reshape(len(layers), -1, 1, 1), header | keys)
    return path


def test_names_and_colors_as_slicer_reads_them(tmp_path):
    labels = Volume(noise().data % 3 * 2, oblique_grid())
    names = {2: "cœur nécrotique: lipid", 5: "two\nlines"}
    write_labels(labels, path := tmp_path / "a.seg.nrrd", names, {2: "#ff0033"})
    back = read_labels(path)
    assert_same(back.volume, labels)
    assert_same(from_itk(path), labels)
    assert back.names == {2: names[2], 4: "label 4", 5: "two lines"}
    field = sitk.ReadImage(path).GetMetaData
    assert (field("Segment0_Name"), field("Segment0_Color")) == (names[2], "1.0 0.0 0.2")
    assert (field("Segment1_LabelValue"), field("Segment1_Extent")) == ("4", "0 23 0 19 0 5")


def test_no_header_text_is_carried_over(tmp_path):
    source = layered(tmp_path / "a.nrrd", [[0, 1]], content="Jane Roe", patient="Jane Roe")
    write_volume(read_labels(source).volume, tmp_path / "b.nrrd")
    assert b"Roe" not in (tmp_path / "b.nrrd").read_bytes()


def test_cropped_layers_merge_and_the_smaller_segment_wins(tmp_path):
    layers = [[0, 1, 0, 0, 0], [1, 1, 1, 1, 0]]
    path = layered(tmp_path / "a.seg.nrrd", layers, Segment0_Name="core", Segment1_Name="wall")
    labels, names = read_labels(path)
    assert labels.data.ravel().tolist() == [2, 1, 2, 2, 0]
    assert names == {1: "core", 2: "wall"}
    assert labels.grid.map_indices_to_patient([0, 0, 0]).tolist() == [5, 10, 4]


@pytest.mark.parametrize("form", ["json", "xml"])
@pytest.mark.parametrize("layers", [1, 2])
def test_mitk_names(tmp_path, form, layers):
    groups = [{2: "calcification", 3: 'nécrotic "core"', 4: "Label 4"}, {5: "cap"}][:layers]
    data = np.uint16([[0, 2, 3, 4, 3], [0, 0, 0, 0, 5]])[:layers].T.reshape(1, 1, 5, layers)
    image = sitk.GetImageFromArray(data if layers > 1 else data[..., 0], isVector=layers > 1)
    if form == "json":
        listed = [{"labels": [{"name": n, "value": v} for v, n in one.items()]} for one in groups]
        image.SetMetaData("org.mitk.multilabel.segmentation.labelgroups", json.dumps(listed))
    for layer, group in enumerate(groups if form == "xml" else ()):
        for index, (value, name) in enumerate({0: "Exterior", **group}.items()):
            image.SetMetaData(
                f"org.mitk.label_{layer:03}_{index:05}",
                '<?xml version="1.0" encoding="UTF-8"?>\n<Label>\n'
                f"<property key='name'>\n<string value='{name}'/>\n</property>\n"
                f'<property key="value"><unsigned value="{value}"/></property></Label>\n',
            )
    sitk.WriteImage(image, tmp_path / "a.nrrd")
    labels, names = read_labels(str(tmp_path / "a.nrrd"))
    assert labels.data.ravel().tolist() == [0, 2, 3, 4, 5 if layers > 1 else 3]
    assert names == {v: n for group in groups for v, n in group.items() if v != 4}


def test_segment_that_would_vanish_is_named(tmp_path):
    names = {"Segment0_Name": "plaque", "Segment1_Name": "core", "Segment2_Name": "cap"}
    with pytest.raises(PlaqueError, match='cover all of "plaque"'):
        read_labels(layered(tmp_path / "a.seg.nrrd", [[1, 1], [1, 0], [0, 1]], **names))

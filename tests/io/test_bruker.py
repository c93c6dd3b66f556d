import numpy as np
import pytest

from napari_plaque.core.errors import PlaqueError
from napari_plaque.io.volumes import list_volumes, read_volume, volume_files
from tests.geometry import rotation
from tests.io.oracles import from_itk

TURN = rotation((10, -7, 15))[:3, :3].T
FRAMES = np.arange(6 * 4 * 5).reshape(6, 4, 5)


def array(values):
    sizes = ", ".join(map(str, np.shape(values)))
    return f"( {sizes} )\n{' '.join(map(str, np.ravel(values)))}"


def scan(study, number=5, depths=(0, 2, 4), **changes):
    """Two echoes of three slices; the echo runs fastest."""
    fields = {
        "Version": 1,
        "CoreFrameCount": 6,
        "CoreDim": 2,
        "CoreSize": array([5, 4]),
        "CoreDimDesc": array(["spatial"] * 2),
        "CoreExtent": array([1.5, 2.4]),
        "CoreFrameThickness": array([1.5]),
        "CoreUnits": "( 2, 65 )\n<mm> <mm>",
        "CoreOrientation": array([TURN.ravel()] * len(depths)),
        "CorePosition": array(np.outer(depths, TURN[2]) + np.array([3, -4, 5])),
        "CoreDataOffs": array([10] * 6),
        "CoreDataSlope": array([1, 2, 3, 4, 5, 6]),
        "CoreWordType": "_16BIT_SGN_INT",
        "CoreByteOrder": "bigEndian",
        "FGOrderDescDim": 2,
        "FGOrderDesc": "( 2 )\n(2, <FG_ECHO>, <>, 0, 1) (3,\n<FG_SLICE>, <>, 1, 2)",
    } | changes
    folder = study / str(number) / "pdata" / "1"
    folder.mkdir(parents=True)
    records = [f"##$Visu{name}={text}\n$$ @vis= note\n" for name, text in fields.items() if text]
    head = "##TITLE=Parameter List\n##JCAMPDX=4.24\n##DATATYPE=Parameter Values\n##ORIGIN=Bruker\n"
    (folder / "visu_pars").write_text(f"{head}##OWNER=lab\n$$ a\n$$ b\n{''.join(records)}##END=\n")
    (folder / "2dseq").write_bytes(FRAMES.astype(">i2").tobytes())
    return folder / "2dseq"


def test_echoes_with_a_slope_for_each_frame(tmp_path):
    file = scan(tmp_path, CoreDataOffs="( 6 )\n@5*(10) 10")
    volume = read_volume(file, "5.2")
    np.testing.assert_array_equal(volume.data, FRAMES[1::2] * np.c_[[2, 4, 6]][..., None] + 10)
    assert volume.grid.spacing == pytest.approx((2, 0.6, 0.3))
    assert volume.grid.directions == pytest.approx(TURN[::-1].T)
    assert volume.grid.map_indices_to_patient([0, -0.5, -0.5]) == pytest.approx([3, -4, 5])
    assert not volume.grid.anatomical
    assert volume_files(file) == [file, file.with_name("visu_pars")]


@pytest.mark.parametrize("order", ["disk_normal_slice_order", "disk_reverse_slice_order"])
def test_slab_matches_itk(tmp_path, order):
    file = scan(
        tmp_path,
        depths=[0],
        CoreFrameCount=1,
        CoreDim=3,
        CoreSize=array([5, 4, 6]),
        CoreDimDesc=array(["spatial"] * 3),
        CoreExtent=array([2.0, 1.6, 2.4]),
        CoreDataOffs=array([0]),
        CoreDataSlope=array([0.5]),
        CoreDiskSliceOrder=order,
        FGOrderDescDim=None,
        FGOrderDesc=None,
    )
    volume, expected = read_volume(file), from_itk(file)
    np.testing.assert_array_equal(volume.data, expected.data)
    # ITK's origin is no reference here: on an oblique scan, it adds half a voxel along other axes.
    assert volume.grid.affine[:3, :3] == pytest.approx(expected.grid.affine[:3, :3])
    assert volume.grid.map_indices_to_patient([-0.5] * 3) == pytest.approx([3, -4, 5])


def test_study_lists_every_scan_and_names_those_it_cannot_read(tmp_path):
    scan(tmp_path, 2)
    scan(tmp_path, 10, depths=(0, 2, 6))
    scan(tmp_path, 11, CoreDimDesc="spectroscopic")
    scan(tmp_path, 12).write_bytes(bytes(100))
    keys = [entry.key for entry in list_volumes(tmp_path)]
    assert keys == ["2.1", "2.2", "10.1", "10.2", "11", "12.1", "12.2"]
    assert [entry.description for entry in list_volumes(tmp_path / "2")] == ["echo 1", "echo 2"]
    for key, cause in [("10.1", "unevenly spaced"), ("11", "spectrum"), ("12.1", "cut short")]:
        with pytest.raises(PlaqueError, match=f"2dseq .*{cause}"):
            read_volume(tmp_path, key)


def test_localizer_is_split_by_orientation(tmp_path):
    planes = [np.roll(np.eye(3), turn, axis=0).ravel() for turn in range(3)]
    entries = list_volumes(scan(tmp_path, CoreOrientation=array(planes)))
    assert [entry.grid.spacing.round(3).tolist() for entry in entries] == [[1.5, 0.6, 0.3]] * 6

"""SEG files as highdicom writes them, and RTSTRUCT files whose contours are known."""

import highdicom as hd
import numpy as np
import pydicom
import pytest
import shapely
from pydicom import Dataset, FileMetaDataset, uid
from pydicom.sr.codedict import codes

from napari_plaque import Case, PlaqueError, Volume, read_volume, write_volume
from napari_plaque.core.resample import resample_labels
from napari_plaque.io.volumes import read_labels
from tests.dicom_builder import save, slice_datasets
from tests.geometry import oblique_grid
from tests.small_study import run_command

GRID = oblique_grid((7, 21, 19))
IMAGE = Volume(np.ones(GRID.shape, np.uint16), GRID)
SOURCES = slice_datasets(IMAGE, StudyID="1", StudyTime="09", AccessionNumber="", PatientSex="")
VESSEL = np.zeros(GRID.shape, np.uint8)
# Every other slice, so that the files alone do not tell how thick one is.
VESSEL[1:6:2, 3:15, 2:12] = 2
VESSEL[1:6:2, 6:10, 4:9] = 1


def item(**values):
    dataset = Dataset()
    dataset.update(values)
    return dataset


def seg(kind):
    tissue = codes.SCT.Tissue
    return hd.seg.Segmentation(
        SOURCES,
        np.array([0, 2, 1], np.uint8)[VESSEL],
        kind,
        [
            hd.seg.SegmentDescription(n, name, tissue, tissue, "MANUAL")
            for n, name in [(1, "Wall"), (2, "Lumen")]
        ],
        *(hd.UID(), 9, hd.UID(), 1, "a", "b", "1", "1"),
    )


def rtstruct(kind):
    def box(index, top, bottom, left, right):
        corners = [(top, left), (top, right), (bottom, right), (bottom, left)]
        points = GRID.map_indices_to_patient([(index, y - 0.5, x - 0.5) for y, x in corners])
        data = [f"{value:.2f}" for value in points.ravel()]
        return item(ContourGeometricType="CLOSED_PLANAR", NumberOfContourPoints=4, ContourData=data)

    outer, inner = ([box(k, *at) for k in (1, 3, 5)] for at in ((3, 15, 2, 12), (6, 10, 4, 9)))
    point = item(ContourGeometricType="POINT", NumberOfContourPoints=1, ContourData=[0, 0, 0])
    rois = {
        300: ("Wall", outer + inner * (kind == "ring")),
        2: ("Iso", [point]),
        7: ("Lumen", inner),
    }
    series = item(RTReferencedSeriesSequence=[item(SeriesInstanceUID=SOURCES[0].SeriesInstanceUID)])
    dataset = item(
        SOPClassUID=uid.RTStructureSetStorage,
        SOPInstanceUID="1.2.3",
        Modality="RTSTRUCT",
        StudyInstanceUID=SOURCES[0].StudyInstanceUID,
        ReferencedFrameOfReferenceSequence=[item(RTReferencedStudySequence=[series])],
        StructureSetROISequence=[item(ROINumber=n, ROIName=roi[0]) for n, roi in rois.items()],
        ROIContourSequence=[
            item(ReferencedROINumber=n, ContourSequence=roi[1]) for n, roi in rois.items()
        ],
    )
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
    return dataset


MASKS = pytest.mark.parametrize(
    ("make", "kind"),
    [
        (seg, "BINARY"),
        (seg, "FRACTIONAL"),
        (seg, "LABELMAP"),
        (rtstruct, "ring"),
        (rtstruct, "filled"),
    ],
)


@MASKS
def test_it_serves_as_a_cases_mask(tmp_path, make, kind):
    write_volume(IMAGE, tmp_path / "T1.nii.gz")
    make(kind).save_as(tmp_path / "vessel.dcm", enforce_file_format=True)
    np.testing.assert_array_equal(
        Case(tmp_path).load().as_stored(Case(tmp_path).load().input_mask).data, VESSEL
    )


@MASKS
def test_beside_its_series_it_converts_with_its_names(tmp_path, make, kind):
    save(tmp_path / "image", SOURCES)
    (file,) = save(tmp_path / "mask", [make(kind)])
    assert run_command("convert", file, tmp_path / "a.seg.nrrd") == 0
    for source in (file.parent, tmp_path / "a.seg.nrrd"):
        volume, names = read_labels(source)
        assert names == {1: "Wall", 2: "Lumen"}
        np.testing.assert_array_equal(resample_labels(volume, GRID), np.array([0, 2, 1])[VESSEL])


def test_contours_without_their_image_keep_their_place(tmp_path):
    (file,) = save(tmp_path, [dataset := rtstruct("ring")])
    placed = resample_labels(read_labels(file).volume, GRID)
    np.testing.assert_array_equal(placed[1:6:2], np.array([0, 2, 1])[VESSEL[1:6:2]])
    bare = item(**{element.keyword: element.value for element in dataset})
    bare.save_as(tmp_path / "no preamble.dcm", implicit_vr=True)
    assert read_labels(tmp_path / "no preamble.dcm").names == {1: "Wall", 2: "Lumen"}
    del dataset.ROIContourSequence[::2]
    with pytest.raises(PlaqueError, match="no closed contour"):
        read_labels(*save(tmp_path, [dataset]))


@pytest.mark.real_data
def test_a_real_rtstruct_fills_what_shapely_does(real_data):
    folder = real_data / "formats/dicom-masks/rtstruct"
    volume, names = read_labels(folder / "mask")
    assert names == {1: "GTV_Mass", 2: "GTV_Edema"}
    assert volume.grid.matches(read_volume(folder / "image").grid)
    expected = np.zeros(volume.grid.shape, bool)
    for contour in (
        pydicom.dcmread(*(folder / "mask").iterdir()).ROIContourSequence[0].ContourSequence
    ):
        ring = volume.grid.map_patient_to_indices(np.reshape(contour.ContourData, (-1, 3)))
        inside = shapely.contains_xy(shapely.Polygon(ring[:, 1:]), *np.indices(expected.shape[1:]))
        expected[round(ring[0, 0])] ^= inside
    np.testing.assert_array_equal(volume.data == 1, expected)


@pytest.mark.real_data
def test_a_real_fractional_seg_lies_where_highdicom_puts_its_frames(real_data):
    (file,) = (real_data / "formats/dicom-masks/seg/mask").iterdir()
    volume, names = read_labels(file)
    frames = hd.imread(file).get_volume()
    expected = Volume(frames.array > 127, type(GRID)(frames.shape, frames.affine))
    assert names == {1: "Breast"} and volume.data.sum() == 82527
    np.testing.assert_array_equal(resample_labels(volume, expected.grid), expected.data)

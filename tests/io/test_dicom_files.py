"""Exports as they arrive: nested, copied, damaged and compressed."""

import shutil
import tracemalloc

import imagecodecs
import numpy as np
import pytest
from pydicom import Dataset, FileMetaDataset, uid
from pydicom.encaps import encapsulate
from pydicom.fileset import FileSet

from napari_plaque.core.errors import PlaqueError
from napari_plaque.io.dicom.header import is_dicom
from napari_plaque.io.dicom.pixels import read_series, stream_series
from napari_plaque.io.dicom.series import list_series
from tests.dicom_builder import save, slice_datasets, write_series
from tests.geometry import oblique_grid
from tests.io.test_dicom import assert_holds, assert_refused, noise


def test_a_messy_export(tmp_path):
    a, b = noise(seed=1), noise(seed=2)
    extras = {"StudyTime": "0900", "StudyID": "1", "AccessionNumber": ""}
    disc = FileSet()
    for dataset in slice_datasets(b, 12, **extras) + slice_datasets(a, 3, **extras)[::-1]:
        disc.add(dataset)
    disc.write(tmp_path)
    disc._stage["t"].cleanup()  # pydicom leaves its staging folder to warn at collection.
    shutil.copytree(tmp_path / "PT000000", tmp_path / "copy of it")
    report = Dataset()
    report.file_meta = FileMetaDataset()
    report.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    report.update({"SOPClassUID": uid.BasicTextSRStorage, "SOPInstanceUID": "1.2.3"})
    save(tmp_path / "reports", [report])
    junk = tmp_path / "viewer"
    junk.mkdir()
    for name, content in {"a.dcm": b"text", "empty": b"", "2dseq": b"\x08\0\0\0" * 99}.items():
        (junk / name).write_bytes(content)

    for source in (tmp_path, tmp_path / "DICOMDIR"):
        assert is_dicom(source)
        listed = list_series(source)
        assert [series.key for series in listed] == ["3", "12"]
        assert_holds(listed[0], a)
        assert_holds(listed[1], b)
    assert list_series(listed[0].files[0])[0].shape == (1, 20, 24)
    assert not is_dicom(junk)
    assert not is_dicom(tmp_path / "absent")
    with pytest.raises(PlaqueError, match="viewer holds no DICOM image"):
        list_series(junk)


def test_two_patients_with_one_series_number(tmp_path):
    write_series(tmp_path, noise(), 5)
    write_series(tmp_path, noise(), 5, PatientID="OTHER77")
    a, b = list_series(tmp_path)
    assert (a.key, b.key) == ("5.1", "5.2")
    assert a.patient != b.patient
    assert a.exam != b.exam


@pytest.mark.parametrize("kept", [0, 60, 140, 400, 420, 700, -500, -1])
@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.RLELossless])
def test_a_truncated_last_file_is_named(tmp_path, kept, syntax):
    last = save(tmp_path, [encoded(one, syntax) for one in slice_datasets(noise())])[-1]
    last.write_bytes(last.read_bytes()[: kept if kept >= 0 else kept - 8])
    assert_refused(*list_series(tmp_path), "cut short", last.name)


def test_a_whole_copy_replaces_a_truncated_file(tmp_path):
    file = write_series(tmp_path, noise())[1]
    (tmp_path / "A").write_bytes(file.read_bytes()[:-100])
    assert_holds(*list_series(tmp_path), noise())


def test_a_damaged_file_among_several_series_is_listed_by_itself(tmp_path):
    write_series(tmp_path, noise(), 1)
    file = write_series(tmp_path, noise(), 2)[0]
    (tmp_path / "IM99").write_bytes(file.read_bytes()[:150])
    listed = list_series(tmp_path)
    assert_refused(listed[0], "IM99")
    assert len({(series.patient, series.exam) for series in listed}) == 1


def encoded(dataset, syntax):
    picture = dataset.pixel_array
    bits = picture.view(np.uint16) & (2**dataset.BitsStored - 1)
    if syntax == uid.RLELossless:
        dataset.compress(syntax)
    elif syntax.is_compressed:
        if syntax == uid.JPEGLosslessSV1:
            data = imagecodecs.jpeg8_encode(bits, lossless=True, bitspersample=dataset.BitsStored)
        elif syntax == uid.JPEGLSLossless:
            data = imagecodecs.jpegls_encode(picture.view(np.uint16))
        else:
            data = imagecodecs.jpeg2k_encode(picture, codecformat="j2k", reversible=True)
        dataset.PixelData = encapsulate([bytes(data)])
        dataset["PixelData"].VR = "OB"
    elif not syntax.is_little_endian:
        dataset.PixelData = picture.byteswap().tobytes()
    dataset.file_meta.TransferSyntaxUID = syntax
    return dataset


@pytest.mark.parametrize("bits", [12, 16])
@pytest.mark.parametrize("low", [0, -2000])
@pytest.mark.parametrize(
    "syntax",
    [
        uid.ImplicitVRLittleEndian,
        uid.ExplicitVRBigEndian,
        uid.DeflatedExplicitVRLittleEndian,
        uid.RLELossless,
        uid.JPEGLosslessSV1,
        uid.JPEGLSLossless,
        uid.JPEG2000Lossless,
    ],
    ids=lambda syntax: syntax.keyword,
)
def test_every_encoding_gives_the_same_voxels(tmp_path, syntax, low, bits):
    volume = noise(oblique_grid((2, 20, 24)), low=low)
    stated = {"BitsStored": bits, "HighBit": bits - 1, "PixelRepresentation": int(low < 0)}
    save(tmp_path, [encoded(one, syntax) for one in slice_datasets(volume, **stated)])
    assert_holds(*list_series(tmp_path), volume)


def test_half_a_jpeg_is_not_filled_in(tmp_path):
    datasets = [encoded(one, uid.JPEGLosslessSV1) for one in slice_datasets(noise())]
    datasets[2].PixelData = encapsulate([datasets[2].PixelData[20:400]])
    save(tmp_path, datasets)
    with pytest.raises(PlaqueError, match="IM00002"):
        read_series(*list_series(tmp_path))


def test_files_without_a_preamble(tmp_path):
    for index, dataset in enumerate(slice_datasets(noise())):
        del dataset.file_meta
        dataset.save_as(tmp_path / str(index), implicit_vr=True)
    assert is_dicom(tmp_path / "0")
    assert_holds(*list_series(tmp_path), noise())


@pytest.mark.parametrize("enhanced", [False, True])
def test_a_zipped_export_reads_like_its_folder(tmp_path, enhanced):
    for number in (1, 2):
        write_series(tmp_path / f"in/Zoë/SE{number}", noise(seed=number), number, enhanced=enhanced)
    save(
        tmp_path / "in/3", [encoded(one, uid.JPEGLSLossless) for one in slice_datasets(noise(), 3)]
    )
    (tmp_path / "in/__MACOSX").mkdir()
    (tmp_path / "in/__MACOSX/._IM00000").write_bytes(b"")
    shutil.make_archive(tmp_path / "zips/export", "zip", tmp_path / "in")
    archive = (tmp_path / "zips/export.zip").rename(tmp_path / "zips/export.ZIP")
    for source in (archive, archive.parent):
        assert is_dicom(source)
        for series, seed in zip(list_series(source), (1, 2, 0), strict=True):
            assert_holds(series, noise(seed=seed))
            assert series.files == (archive,)
    archive.write_bytes(archive.read_bytes()[:-200])
    assert_refused(*list_series(archive), "zip file that is damaged")


def test_a_file_of_many_frames_is_never_in_memory_whole(tmp_path):
    volume = noise(oblique_grid((40, 256, 256)))
    write_series(tmp_path, volume, enhanced=True)
    (series,) = list_series(tmp_path)
    tracemalloc.start()
    sums = [int(picture.sum()) for picture in stream_series(series)]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert sorted(sums) == sorted(volume.data.sum(axis=(1, 2)))
    assert peak < volume.data.nbytes / 4

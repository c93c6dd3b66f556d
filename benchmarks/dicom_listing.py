"""List a simulated export of 3,000 DICOM files, against SimpleITK and plain pydicom."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import SimpleITK as sitk
from pydicom import Dataset, dcmread, uid
from pydicom.datadict import DicomDictionary

from benchmarks.harness import Row, command, timed
from napari_plaque.core.volume import Volume
from napari_plaque.io.dicom.header import _KEYWORDS, read_headers
from napari_plaque.io.dicom.series import list_series
from tests.dicom_builder import slice_datasets
from tests.geometry import oblique_grid

SERIES, SLICES = 20, 150
ROUNDS = 2


def vendor_header(rng):
    """About 100 more elements, a sequence and 95 kB of private blocks, as Siemens writes."""
    extra = Dataset()
    harmless = [
        (tag, vr)
        for tag, (vr, count, *_) in DicomDictionary.items()
        if 0x00181000 <= tag < 0x00189000 and vr in ("DS", "LO") and count == "1"
    ]
    for tag, vr in harmless[:60]:
        extra.add_new(tag, vr, "1.5")
    for group in (0x0019, 0x0051):
        block = extra.private_block(group, "SIEMENS MR HEADER", create=True)
        for offset in range(0x60, 0x74):
            block.add_new(offset, "SH", "value")
    block = extra.private_block(0x0029, "SIEMENS CSA HEADER", create=True)
    block.add_new(0x10, "OB", rng.bytes(10_000))
    block.add_new(0x20, "OB", rng.bytes(85_000))
    extra.ReferencedImageSequence = [Dataset() for _ in range(3)]
    for item in extra.ReferencedImageSequence:
        item.ReferencedSOPClassUID = uid.MRImageStorage
        item.ReferencedSOPInstanceUID = uid.generate_uid()
    return extra


def write_exports(flat, nested):
    rng = np.random.default_rng(0)
    extra = vendor_header(rng)
    grid = oblique_grid((SLICES, 128, 128))
    volume = Volume(rng.integers(0, 4096, grid.shape, np.uint16), grid)
    flat.mkdir()
    for number in range(1, SERIES + 1):
        (nested / str(number)).mkdir(parents=True)
        timing = {"EchoTime": 10, "RepetitionTime": 800, "AcquisitionDate": "20190304"}
        for index, dataset in enumerate(slice_datasets(volume, number, "t1_tse", **timing)):
            dataset.update(extra)
            dataset.AcquisitionTime = f"09{number:02}00.{index:04}"
            path = flat / f"IM{number:02}{index:04}"
            dataset.save_as(path, enforce_file_format=True)
            (nested / str(number) / path.name).hardlink_to(path)


def ours(export):
    return [series.files for series in list_series(export) if series.grid]


def simpleitk(export):
    reader = sitk.ImageSeriesReader
    folders = [str(path) for path in export.iterdir() if path.is_dir()] or [str(export)]
    return [
        reader.GetGDCMSeriesFileNames(folder, series)
        for folder in folders
        for series in reader.GetGDCMSeriesIDs(folder)
    ]


def our_headers(files):
    return list(read_headers(files))


def pydicom_headers(files):
    read = partial(dcmread, stop_before_pixels=True, specific_tags=list(_KEYWORDS))
    return [[element.value for element in read(file)] for file in files]


def whole(listed):
    return f"{sum(len(files) == SLICES for files in listed)} of {SERIES} series whole"


def run():
    with TemporaryDirectory() as scratch:
        exports = {"one folder": Path(scratch, "flat"), "folder per series": Path(scratch, "tree")}
        write_exports(*exports.values())
        for layout, export in exports.items():
            size = f"{SERIES * SLICES:,} simulated files, {layout}"
            own, other = (timed(partial(lister, export), ROUNDS) for lister in (ours, simpleitk))
            yield Row(
                "List DICOM",
                "Python",
                size,
                own,
                whole(own.value),
                "SimpleITK",
                other,
                whole(other.value),
            )
        files = sorted(exports["one folder"].iterdir())
        own, other = (
            timed(partial(read, files), ROUNDS) for read in (our_headers, pydicom_headers)
        )
        yield Row("Read DICOM headers", "Python", size, own, "", "pydicom's dcmread", other, "")
        yield Row("List DICOM", "command", size, timed(partial(command, "info", export), ROUNDS))

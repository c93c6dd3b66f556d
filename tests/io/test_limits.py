"""Files that are too large, or would grow too large, are refused before they fill the memory."""

import json
import os
import tracemalloc
import zlib
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import pytest
from PIL import Image
from pydicom import uid

from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.grid import Grid
from napari_plaque.core.volume import Volume
from napari_plaque.io.outlines import read_outlines
from napari_plaque.io.volumes import read_volume
from napari_plaque.store.edit_store import EditStore
from napari_plaque.store.models import load_model
from napari_plaque.store.provenance import read_record
from tests.dicom_builder import save, slice_datasets
from tests.io.test_bruker import scan

LARGE = 60 * 10**6


def refused_lightly(words, read, *arguments):
    tracemalloc.start()
    try:
        with pytest.raises(PlaqueError, match=words):
            read(*arguments)
        assert tracemalloc.get_traced_memory()[1] < LARGE / 2
    finally:
        tracemalloc.stop()


def enlarged(path, start=b""):
    path.write_bytes(start)
    os.truncate(path, LARGE)
    return path


def test_notes_and_provenance(tmp_path):
    enlarged(tmp_path / "notes.json")
    refused_lightly("notes.json is damaged", EditStore(tmp_path).read_notes)
    enlarged(tmp_path / "provenance.json")
    assert read_record(tmp_path) == {}


def test_text_voxels_are_read_no_further_than_the_header_says(tmp_path):
    header = b"NRRD0004\ntype: uchar\ndimension: 2\nsizes: 2 2\nspacings: 1 1\nencoding: ascii\n\n"
    refused_lightly("damaged", read_volume, enlarged(tmp_path / "a.nrrd", header))


def test_bruker_parameters(tmp_path):
    runs = scan(tmp_path / "a", CoreDataOffs="( 6 )\n" + "@999999*(10) " * 50)
    refused_lightly("damaged", read_volume, runs, "5.1")
    frames = scan(tmp_path / "b", depths=(0,), CoreFrameCount=9_000_000, FGOrderDesc="")
    refused_lightly("over the limit of 200,000", read_volume, frames)
    enlarged(frames.with_name("visu_pars"))
    refused_lightly("limit for such a file is 50 MB", read_volume, frames)


def test_skyscan_log(tmp_path):
    for number in range(3):
        Image.new("L", (4, 4)).save(tmp_path / f"a_rec{number}.png")
    enlarged(tmp_path / "a_rec.log")
    refused_lightly("limit for such a file is 10 MB", read_volume, tmp_path)


def test_deflated_dicom(tmp_path, monkeypatch):
    monkeypatch.setattr("napari_plaque.io.dicom.header.MAX_INFLATED_BYTES", 10**6)
    (dataset,) = slice_datasets(Volume(np.ones((1, 2, 2), "u2"), Grid.axial((1, 2, 2), (1, 1, 1))))
    dataset.file_meta.TransferSyntaxUID = uid.DeflatedExplicitVRLittleEndian
    (file,) = save(tmp_path, [dataset])
    assert read_volume(tmp_path).data.sum() == 4
    content = file.read_bytes()
    start = 144 + int.from_bytes(content[140:144], "little")
    body = zlib.decompress(content[start:], -15) + bytes(LARGE)
    file.write_bytes(content[:start] + zlib.compress(body, 1, -15))
    refused_lightly("cannot be read", read_volume, tmp_path)


def test_model(tmp_path, monkeypatch):
    monkeypatch.setattr("napari_plaque.classify.model.MAX_MODEL_BYTES", 2**20)
    with ZipFile(tmp_path / "a.plaque", "w", ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("model.json", bytes(LARGE))
    refused_lightly("expands to more than", load_model, tmp_path / "a.plaque")


def test_an_outline_with_a_million_crossings(tmp_path):
    ring = np.random.default_rng(0).uniform(0, 1000, (3000, 2)).tolist()
    (file := tmp_path / "a.json").write_text(json.dumps({"type": "Polygon", "coordinates": [ring]}))
    refused_lightly("a.json.*tangle", read_outlines, file)

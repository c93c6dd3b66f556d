"""Small valid files, damaged at random: each is read, or refused by name, and nothing is printed.

PLAQUE_MUTATIONS sets how many damaged copies of each file are tried.
"""

import json
import os
import random
import re
import warnings
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest
from PIL import Image
from roifile import ImagejRoi

from napari_plaque.core.errors import PlaqueError, about
from napari_plaque.core.volume import Volume
from napari_plaque.io.label_tables import read_label_table
from napari_plaque.io.landmarks import read_landmarks, write_points
from napari_plaque.io.outlines import read_outlines
from napari_plaque.io.volumes import read_labels, read_volume, write_volume
from napari_plaque.register.engine import Transform
from napari_plaque.store.edit_store import EditStore
from napari_plaque.store.models import load_model
from napari_plaque.store.settings_file import read_settings
from napari_plaque.study.exchange.describing import describe
from tests.dicom_builder import write_series
from tests.geometry import oblique_grid
from tests.io.test_bruker import scan
from tests.io.test_outlines import HOLE, OUTER, feature, imagescope, region
from tests.small_study import small_model

ROUNDS = int(os.environ.get("PLAQUE_MUTATIONS", 30))
VOLUME = Volume(np.arange(24, dtype=np.uint8).reshape(2, 3, 4) % 3, oblique_grid((2, 3, 4)))
WORDS = [b"0", b"-1", b"NaN", b"1e308", b"1e-300", b"99999999999", b"null", b"[]", b'""', b""]
BYTES = [b"\0\0\0\0", b"\xff\xff\xff\xff", b"\xff\xff\x7f\x7f", b"\0\0\x80\x7f", b"\xff\x7f", b"\n"]
SPLINE = {"coefficients": np.zeros((2, 4, 4)).tolist(), "origin": [0, 0], "spacing": [9, 9]}
NOTES = {"anchor": [1, 2, 3], "slices": {"1": {"shifts": {"T2": [0.5, 0, 0]}, "grade": 3}}}
TEXTS = {
    "a.geojson": json.dumps([feature("Polygon", [OUTER, HOLE], {"name": "NC"}, plane={"z": 1})]),
    "a.xml": imagescope(("NC", region(HOLE, negative=1) + region(OUTER) + region(HOLE[::2], 2))),
    "a.csv": "name;x;y\nA;1,5;2\nB;3;4,25\n",
    "pairs.csv": '"Pt-0","true","1.5","2","3","4"\n"Pt-1","true","5","6","7","8"\n',
    "a.fcsv": "# CoordinateSystem = RAS\n# columns = id,x,y,z,label\n1,1.5,2,3,A\n",
    "a.ctbl": "0 none 0 0 0 0\n1 fibrous 1 2 3 255\n2 core 4 5 6 255\n",
    "case.toml": 'model = "~/a"\n[tissues]\n1 = "a"\n2 = "b"\n[preprocess]\nregion_mm = 40\n',
    "notes.json": json.dumps({"format": 1, "clicks": [[1, 2, 3]], "arteries": {"a": NOTES}}),
    "transform.json": json.dumps(
        {"version": 1, "steps": [{"matrix": np.eye(3).tolist()}, SPLINE | {"inverted": False}]}
    ),
}
LOG = """[Reconstruction]
Result Image Width (pixels)=4
Result Image Height (pixels)=3
Pixel Size (um)=17.5
Section to Section Step=1
"""


def mutated(content, chance):
    at = chance.randrange(len(content))
    match chance.randrange(6):
        case 0:
            return content[:at]
        case 1:
            return content[:at] + chance.randbytes(1) + content[at + 1 :]
        case 2:
            piece, at = chance.choice(BYTES), at // 2 * 2
            return content[:at] + piece + content[at + len(piece) :]
        case 3:
            return content[:at] + content[chance.randrange(len(content)) :]
    word = chance.choice(list(re.finditer(rb"[\d.]+|[A-Za-z_]+|\0", content)))
    return content[: word.start()] + chance.choice(WORDS) + content[word.end() :]


def survive(file, read):
    original, refused = file.read_bytes(), 0
    read()
    for seed in range(ROUNDS):
        file.write_bytes(mutated(original, random.Random(seed)))
        try:
            # Raised as errors, warnings would pass for a refusal; users would see them printed.
            with warnings.catch_warnings(record=True) as printed:
                warnings.filterwarnings("always", module="(?!pydicom)")
                read()
        except PlaqueError as error:
            refused += 1
            assert len(str(error)) < 700
            assert "Quillfeather" not in str(error)
        except Exception as error:
            error.add_note(f"Seed {seed}: {file.read_bytes()[:600]!r}")
            raise
        assert not printed, f"Seed {seed}: {printed[0]}"
    assert refused


def open_volume(path):
    describe(path)
    volume = read_volume(path)
    assert np.isfinite(volume.grid.spacing).all()
    assert 0 < volume.grid.pixel_area < np.inf


@pytest.fixture(autouse=True)
def nothing_is_printed(capfd):
    yield
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz", "a.mha", "a.nrrd", "a.ome.tif"])
def test_volumes(tmp_path, name):
    write_volume(VOLUME, file := tmp_path / name)
    survive(file, lambda: open_volume(file))


def test_slicer_segments(tmp_path):
    write_volume(VOLUME, file := tmp_path / "a.seg.nrrd")
    survive(file, lambda: read_labels(file))


@pytest.mark.parametrize("enhanced", [False, True])
def test_dicom(tmp_path, enhanced):
    files = write_series(tmp_path, VOLUME, 1, "T1", enhanced=enhanced, EchoTime=9, slopes=[1, 2])
    survive(files[0], lambda: open_volume(tmp_path))


def test_bruker(tmp_path):
    file = scan(tmp_path, CoreDataOffs="( 6 )\n@5*(10) 10")
    survive(file.with_name("visu_pars"), lambda: (describe(file), read_volume(file, "5.2")))


def test_skyscan_log(tmp_path):
    for number in range(3):
        Image.fromarray(VOLUME.data[0]).save(tmp_path / f"a_rec{number:04}.png")
    (file := tmp_path / "a_rec.log").write_text(LOG)
    survive(file, lambda: open_volume(tmp_path))


def read_transform(path):
    try:
        saved = json.loads(path.read_bytes())
    except ValueError:
        return
    with about(path.name):
        assert np.isfinite(Transform.from_dict(saved).map_points([1, 2])).all()


def read_notes(path):
    assert not re.search("NaN|Infinity", json.dumps(EditStore(path.parent).read_notes().decisive))


READERS = {
    "a.geojson": read_outlines,
    "a.xml": read_outlines,
    "a.ctbl": read_label_table,
    "case.toml": read_settings,
    "notes.json": read_notes,
    "transform.json": read_transform,
}


@pytest.mark.parametrize("name", TEXTS)
def test_text_files(tmp_path, name):
    (file := tmp_path / name).write_text(TEXTS[name])
    survive(file, lambda: READERS.get(name, read_landmarks)(file))


def test_slicer_markups(tmp_path):
    write_points([[1, 2, 3]], ["A"], file := tmp_path / "a.mrk.json")
    survive(file, lambda: describe(file))


def test_imagej_roi(tmp_path):
    ImagejRoi.frompoints(np.array(OUTER) + 0.5).tofile(file := tmp_path / "a.roi")
    survive(file, lambda: describe(file))


def test_a_model_is_read_unchanged_or_refused(tmp_path):
    def read():
        assert load_model(model).sha256 == small_model().sha256

    small_model().save(model := tmp_path / "a.plaque")
    survive(model, read)


def test_model_card(tmp_path):
    def pack_and_read():
        with ZipFile(model, "w") as archive:
            for member in members:
                archive.write(member, member.name)
        describe(model)

    small_model().save(model := tmp_path / "a.plaque")
    with ZipFile(model) as archive:
        members = [Path(archive.extract(name, tmp_path)) for name in archive.namelist()]
    survive(tmp_path / "model.json", pack_and_read)

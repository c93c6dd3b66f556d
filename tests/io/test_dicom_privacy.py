"""Nothing that names the patient leaves the DICOM reader."""

import logging
import re
import traceback
import warnings
from dataclasses import fields

import numpy as np
import pytest

from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.volume import Volume
from napari_plaque.io.dicom.contrasts import signature
from napari_plaque.io.dicom.pixels import read_series
from napari_plaque.io.dicom.series import list_series
from napari_plaque.io.volumes import list_volumes
from napari_plaque.study.exchange.import_plan import plan_import
from tests.dicom_builder import write_series
from tests.geometry import oblique_grid
from tests.small_study import run_command

SECRETS = ("quillfeather", "zenobia", "770412", "1951", "2019")
VOLUME = Volume(np.ones((3, 20, 24), np.int16), oblique_grid((3, 20, 24)))


def assert_clean(text):
    assert not [secret for secret in SECRETS if secret in text.casefold()], text


def test_fields_and_signature_are_clean(tmp_path):
    description = "T1 QUILLFEATHER_Zenobia PX770412 23.06.1951 2019-03-04"
    write_series(tmp_path / "Quillfeather", VOLUME, 5, description, AcquisitionTime="0915")
    (series,) = list_series(tmp_path)
    shown = [f.name for f in fields(series) if f.name not in ("slices", "patient", "exam")]
    assert_clean(repr(series) + repr([getattr(series, name) for name in shown]))
    assert_clean(repr(series.slices))
    assert signature(series, [series]) == "t1"


def test_messages_name_a_file_without_naming_the_patient(tmp_path):
    file = write_series(tmp_path / "Zenobia", VOLUME)[-1]
    file = file.rename(file.with_name("QUILLFEATHER.MR.0005.0003.2019.03.04.IMA"))
    (before,) = list_series(tmp_path)
    file.write_bytes(file.read_bytes()[:-50])
    for series in (before, *list_series(tmp_path)):
        with pytest.raises(PlaqueError, match=r"MR\.0005\.0003") as caught:
            read_series(series)
        assert_clean("".join(traceback.format_exception(caught.value)))


def test_pydicom_quotes_no_malformed_value(tmp_path, caplog):
    stated = {"SOPInstanceUID": "1.2.3.4.5.67", "SpecificCharacterSet": "ISO_IR 100"}
    for file in write_series(tmp_path, VOLUME, **stated):
        content = file.read_bytes().replace(b"1.2.3.4.5.67", b"Quillfeather")
        file.write_bytes(content.replace(b"ISO_IR 100", b"Zenobia 19"))
    with caplog.at_level(logging.DEBUG, "pydicom"), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert read_series(*list_series(tmp_path)).grid.matches(VOLUME.grid)
    assert not caught
    assert not caplog.text


def test_pydicom_is_heard_again_afterwards(tmp_path):
    write_series(tmp_path, VOLUME)
    before = list(warnings.filters), logging.getLogger("pydicom").level
    read_series(*list_series(tmp_path))
    assert (warnings.filters, logging.getLogger("pydicom").level) == before


@pytest.mark.parametrize("name", ["王小东_7", "MUELLER_JOERG.MR.7", "Sorensen 7.dcm"])
def test_a_file_named_for_the_patient_in_any_spelling_shows_only_its_number(tmp_path, name):
    file = write_series(tmp_path, VOLUME, 3, name)[-1].rename(tmp_path / name)
    file.write_bytes(file.read_bytes()[:-50])
    (series,) = list_series(tmp_path)
    assert re.search(r"^DICOM series 3 has .*read: [*_. MR]+7(\.dcm)?\. Copy", series.problem)


@pytest.mark.parametrize(
    ("name", "typed"),
    [
        ("王^小东", "王小东"),
        ("王^小东", "Wang Xiao Dong"),
        ("Müller^Jörg", "Mueller Joerg"),
        ("MUELLER^JOERG", "Mu\u0308llerJörg"),
        ("Sørensen^Åse", "Soerensen_Aase"),
        ("Иванов^Сергей", "Ivanoff Sergei"),
        ("Li^Na", "LiNa"),
        ("O'Brien^Katherine", "OBrien Catherine"),
    ],
)
def test_no_spelling_of_the_name_is_printed(tmp_path, capsys, name, typed):
    write_series(tmp_path / "in", VOLUME, 5, f"t1_tse wall {typed}", PatientName=name)
    assert run_command("info", tmp_path / "in") == 0
    assert run_command("import", tmp_path / "in", tmp_path / "study/s01") == 0
    assert len(re.findall(r"t1_tse wall [*_ ]+ 24 × 20", capsys.readouterr().out)) == 2
    assert re.fullmatch(r"t1_tse wall [*_ ]+", list_volumes(tmp_path / "in")[0].description)


def test_hiding_a_name_never_makes_a_t1_of_an_enhanced_scan(tmp_path):
    for name in ("Post", "Prost"):
        write_series(tmp_path / name, VOLUME, 5, "t1_tse post", PatientName=name)
    assert "after gadolinium" in plan_import(tmp_path / "Post").doubts["T1"]
    assert list(plan_import(tmp_path / "Prost").chosen) == ["CET1"]

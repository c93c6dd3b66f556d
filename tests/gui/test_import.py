import shutil

import numpy as np
import pytest

from napari_plaque import export_key, import_study
from napari_plaque.core.volume import Volume
from napari_plaque.gui.files import reader
from napari_plaque.gui.widgets import dialogs
from napari_plaque.gui.widgets.docks import show_dock
from napari_plaque.io.volumes import read_volume
from tests.dicom_builder import write_series
from tests.geometry import oblique_grid

SECRETS = ("quillfeather", "zenobia", "px770412", "20190304")


def scan(seed):
    grid = oblique_grid()
    return Volume(np.random.default_rng(seed).integers(1, 900, grid.shape, np.uint16), grid)


def write_export(folder, **patient):
    """Two T1 scans that nothing tells apart, a T2, and a PD that lacks a slice."""
    folder = folder / "Quillfeather_Zenobia_20190304"
    for number, (name, text) in enumerate(
        [("a", "t1_tse"), ("TOF", "t2_tse Quillfeather"), ("c", "t1_tse"), ("d", "pd_tse")], 1
    ):
        files = write_series(folder / name, scan(number), number, text, **patient)
    files[2].unlink()
    return folder


def test_from_a_dropped_export_to_an_open_case(user, tmp_path, monkeypatch):
    study = tmp_path / "study"
    monkeypatch.setattr(dialogs, "ask_folder", lambda *_: study)
    user.open(write_export(tmp_path))
    assert not user.viewer.layers
    widget = show_dock(user.viewer, "Import")
    widget.thumbnails.jobs.wait()
    t1, t2, cet1, pd = widget.rows
    assert [row.contrast.currentText() for row in (t1, t2, cet1)] == ["T1", "T2", "CET1"]
    assert not any(row.picture.icon().isNull() for row in (t1, t2, cet1))
    assert "gap" in pd.problem.text() and not pd.contrast.isVisible()
    assert not widget.go.isEnabled() and "Confirm" in widget.go.toolTip()
    shown = " ".join([widget.name.value, *(row.title.text() for row in widget.rows)]).lower()
    assert not any(secret in shown for secret in SECRETS)

    user.press(cet1.confirm)
    user.pick(t2.contrast, "not used")
    user.pick(t2.contrast, "PD")
    user.press(widget.go)
    assert user.session.case.folder == study / "s01" and user.workbench.isVisible()
    assert [*user.session.exam.images] == ["T1", "PD", "CET1"]
    stored = read_volume(study / "s01/CET1.nii.gz")
    assert np.array_equal(stored.data, scan(3).data) and stored.grid.matches(scan(3).grid)

    # The next patient needs no answer.
    user.open(write_export(tmp_path / "next", PatientID="PX9"))
    assert widget.name.value == "s02" and widget.rows[1].contrast.currentText() == "PD"
    for name, cause in (("s01", "never overwritten"), ("../s03", "letters")):
        widget.name.value = name
        user.press(widget.go)
        assert cause in user.state.message and "--map" not in user.state.message
    widget.name.value = "s02"
    user.press(widget.go)
    assert [case.name for case in user.state.cases] == ["s01", "s02"]
    assert user.session.case.name == "s02"


def test_a_series_opens_as_one_layer_that_names_no_patient(user, tmp_path):
    export = write_export(tmp_path)
    folder = (export / "TOF").rename(export / "Zenobia PX770412")
    files = [path.rename(path.with_suffix(".DCM")) for path in sorted(folder.iterdir())]
    for dropped in ([folder], files):
        user.viewer.layers.clear()
        user.open(dropped)
        (layer,) = user.viewer.layers
        assert np.array_equal(layer.data, scan(2).data)
        assert np.allclose(layer.scale, (2, 0.6, 0.3))
        assert not any(word in f"{layer.name} {layer.metadata}".lower() for word in SECRETS)
    ((data, _, _),) = reader.read([str(path) for path in (export / "a").iterdir()])
    assert data.shape == scan(1).grid.shape


def test_many_patients_at_once_with_a_key_that_was_handed_over(user, tmp_path, monkeypatch):
    study, exports = tmp_path / "study", tmp_path / "exports"
    for name in ("1", "2", "3"):
        files = write_series(exports / name, scan(1), 1, "t1_tse", PatientID=name)
    files[2].unlink()
    import_study(exports / "1", study)
    export_key(study, tmp_path / "study.key")
    monkeypatch.setenv("PLAQUE_KEY_DIR", str(tmp_path / "colleague"))
    user.open(shutil.make_archive(tmp_path / "all", "zip", exports))
    widget = show_dock(user.viewer, "Import")
    widget.study_folder.value = study
    assert widget.all.text() == "Import all 2 exams" and widget.name.value == "s02"
    user.press(widget.all)
    assert "key" in user.state.message and "missing" in user.state.message
    widget.key_file.value = tmp_path / "study.key"
    user.settle()
    user.press(widget.all)
    assert user.state.message == "3 exams: 1 done, 1 up to date, 1 failed."
    assert [case.name for case in user.state.cases] == ["s01", "s02"]


@pytest.mark.real_data
def test_real_echoes_are_listed_with_pictures(user, real_data):
    widget = show_dock(user.viewer, "Import")
    widget.open_folder(real_data / "formats/dicom/qa_siemens_multiecho/In")
    user.settle()
    widget.thumbnails.jobs.wait()
    assert len(widget.rows) > 1
    assert not any(row.picture.icon().isNull() for row in widget.rows)
    user.press(widget.rows[0].picture)
    assert len(user.viewer.layers) == 1

import numpy as np
import pytest

from napari_plaque import Case, train
from napari_plaque.classify import context
from napari_plaque.pipeline.edits import Edits
from napari_plaque.study.study_model import train_study_model
from tests.evaluate.rings import SETTINGS, ring, write_rings


@pytest.fixture(autouse=True)
def short_training(monkeypatch):
    monkeypatch.setattr(context, "STEPS", 80)
    monkeypatch.setattr(context, "CALIBRATION_VOXELS", 2000)


def reviewed_study(folder, labels, model):
    study = write_rings(folder, [9], f'model = "site.plaque"\n{SETTINGS}')
    model.save(study / "site.plaque")
    case = Case(study / "s0")
    case.edit_store().save(Edits(reviewed=labels), case.load())
    return study


def test_a_few_slices_replace_a_model_only_if_they_do_better(tmp_path):
    good, truth = train(write_rings(tmp_path / "site", range(4)), "lda"), ring(9)["truth"].data
    slip = truth.copy()
    slip[1, :14][slip[1, :14] == 1] = 5
    study = reviewed_study(tmp_path / "slip", slip, good)
    found = train_study_model(study, True, None)
    assert not found.is_adopted and "site.plaque" in (study / "study.toml").read_text()
    assert "4 slices of 1 subject" in found.message and "4 subjects" in found.message

    other_meaning = np.array([0, 1, 4, 2, 3], np.uint8)[truth]
    study = reviewed_study(tmp_path / "better", other_meaning, good)
    assert train_study_model(study, True, good).is_adopted
    assert "model-1.plaque" in (study / "study.toml").read_text()

    study = reviewed_study(tmp_path / "one", truth * (np.arange(4) == 0)[:, None, None], good)
    assert "too little" in train_study_model(study, True, good).message


def test_simulated_cases_never_enter_unsaid(tmp_path):
    study = write_rings(tmp_path, range(3))
    (study / "s0/case.toml").write_text("simulated = true")
    assert train(study, "gaussian").summary.endswith("3 subjects, 1 of them simulated")
    found = train_study_model(study, False, None)
    assert found.model.summary.endswith("on 2 subjects") and "left out" in found.message

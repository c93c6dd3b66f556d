import io
import json
import zipfile
from functools import cache

import numpy as np
import pytest

from napari_plaque.classify import model as model_module
from napari_plaque.classify.methods import METHODS
from napari_plaque.core.errors import PlaqueError
from napari_plaque.store.models import load_model, starter_file
from tests.classify import walls

trained = cache(walls.trained)


def rewritten(path, change):
    with zipfile.ZipFile(starter_file()) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in (members | change(members)).items():
            if content is not None:
                archive.writestr(name, content)
    return path


def card_with(**values):
    return lambda members: {"model.json": json.dumps(json.loads(members["model.json"]) | values)}


def array_as(name, change):
    def changed(members):
        np.save(buffer := io.BytesIO(), change(np.load(io.BytesIO(members[f"{name}.npy"]))))
        return {f"{name}.npy": buffer.getvalue()}

    return changed


@pytest.mark.parametrize("method", METHODS)
def test_a_saved_model_predicts_the_same(method, tmp_path):
    model, wall = trained(method), walls.wall_of(*walls.ring(20)[:2])
    model.save(tmp_path / "a.plaque")
    loaded = load_model(tmp_path / "a.plaque")
    np.testing.assert_array_equal(loaded.probabilities(wall), model.probabilities(wall))
    assert loaded.sha256 == model.sha256
    loaded.save(tmp_path / "b.plaque")
    assert (tmp_path / "a.plaque").read_bytes() == (tmp_path / "b.plaque").read_bytes()


@pytest.mark.parametrize("change", [card_with(format=3), card_with(method="future")])
def test_a_newer_model_asks_for_an_update(change, tmp_path):
    with pytest.raises(PlaqueError, match=r"m\.plaque was made by a newer"):
        load_model(rewritten(tmp_path / "m.plaque", change))


@pytest.mark.parametrize(
    "change",
    [
        card_with(contrasts=["T1"]),
        card_with(tissues={"1": "fibrous"}),
        card_with(method="mepps"),
        card_with(format="one"),
        lambda members: {"model.json": "[]"},
        lambda members: {"model.json": None},
        lambda members: {"partial_inner.npy": None},
        lambda members: {"usual_means.npy": None},
        lambda members: {"inner.npy": members["inner.npy"][:200]},
        array_as("outer", lambda array: array[:, :2]),
        array_as("area_offsets", lambda array: array[:2]),
        array_as("bias", lambda array: array * np.nan),
        array_as("bias", lambda array: array.astype(object)),
        array_as("bias", lambda array: array.astype(str)),
        array_as("scale", lambda array: array * 0),
    ],
)
def test_a_model_whose_parts_do_not_fit_is_refused(change, tmp_path):
    with pytest.raises(PlaqueError, match=r"m\.plaque is damaged"):
        load_model(rewritten(tmp_path / "m.plaque", change))


@pytest.mark.parametrize("share", [0, 0.01, 0.5, 0.999])
def test_a_file_cut_short_is_refused(share, tmp_path):
    content = starter_file().read_bytes()
    (tmp_path / "m.plaque").write_bytes(content[: int(share * len(content))])
    with pytest.raises(PlaqueError, match="damaged"):
        load_model(tmp_path / "m.plaque")


def test_a_file_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(model_module, "MAX_MODEL_BYTES", 2**20)
    path = rewritten(tmp_path / "m.plaque", lambda members: {"big.npy": bytes(2**21)})
    with pytest.raises(PlaqueError, match="more than 1 MB"):
        load_model(path)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(PlaqueError, match=r"no model file .*none\.plaque"):
        load_model(tmp_path / "none.plaque")


def test_the_starter_is_small_and_says_that_it_is_simulated():
    assert starter_file().stat().st_size < 500_000
    assert load_model("starter").summary == "context, trained on 80 simulated subjects"

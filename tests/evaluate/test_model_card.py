import hashlib
import json
import zipfile

from napari_plaque.store.models import load_model
from napari_plaque.study.training import TrainingOptions, train
from tests.evaluate.rings import write_rings


def test_the_card_records_the_options_and_older_cards_stay_as_they_are(tmp_path):
    options = TrainingOptions(["Distances", "original"], 0.5, 0.25)
    train(write_rings(tmp_path / "study", [0]), "lda", options=options).save(tmp_path / "new")
    data = load_model(tmp_path / "new").card.trained_on
    assert (data.features, data.erosion_mm, data.sample) == (("original", "distances"), 0.5, 0.25)

    with zipfile.ZipFile(tmp_path / "new") as new, zipfile.ZipFile(tmp_path / "old", "w") as old:
        card = json.loads(new.read("model.json"))
        for name in ("features", "erosion_mm", "sample"):
            del card["trained_on"][name]
        text = json.dumps(card, separators=(",", ":")).encode()
        for name in new.namelist():
            old.writestr(name, text if name == "model.json" else new.read(name))
    older = load_model(tmp_path / "old")
    arrays = b"".join(older.parameters[name].tobytes() for name in sorted(older.parameters))
    assert older.card.trained_on.erosion_mm is None
    assert older.sha256 == hashlib.sha256(text + arrays).hexdigest()

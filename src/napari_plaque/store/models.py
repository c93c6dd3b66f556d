"""Finding the file of a model."""

from importlib.resources import files
from pathlib import Path

from napari_plaque.classify.model import Model, read_model
from napari_plaque.store.settings_file import STARTER


def sample_data() -> Path:
    return Path(str(files("napari_plaque_resources") / "sample_data"))


def starter_file() -> Path:
    return sample_data() / "starter.plaque"


def load_model(source: Model | str | Path) -> Model:
    """A model from its file, or the one trained on simulated data if `source` is "starter"."""
    if isinstance(source, Model):
        return source
    return read_model(starter_file() if str(source).lower() == STARTER else Path(source).absolute())

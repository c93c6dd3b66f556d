"""The model that a study grows from its own reviewed slices."""

from itertools import count
from pathlib import Path

from napari_plaque.classify.model import Model
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.store.folders import find_file, is_case
from napari_plaque.store.models import load_model
from napari_plaque.store.settings_file import update_settings
from napari_plaque.study.training import train


def train_study_model(folder: Path, reviewed_only: bool, progress: Progress = SILENT) -> Model:
    """Train, and make the model the study's. Earlier ones stay, as results may rest on them."""
    model = train(folder, reviewed_only=reviewed_only, progress=progress)
    model.save(path := free_model_path(folder))
    if not is_case(folder):
        settings = find_file(folder, "study.toml") or folder / "study.toml"
        update_settings(settings, {"model": path.name})
    return load_model(path)


def free_model_path(folder: Path) -> Path:
    paths = (folder / f"model-{number}.plaque" for number in count(1))
    return next(path for path in paths if not path.exists())

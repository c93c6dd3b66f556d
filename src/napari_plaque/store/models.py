"""Finding a model, and remembering which one a case uses."""

import os
from dataclasses import replace
from functools import lru_cache
from importlib.resources import files
from pathlib import Path
from typing import TypeAlias

from napari_plaque.classify.model import Model, read_model
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.files import PathLike, digest_files, read_json, write_text
from napari_plaque.store.case import Case
from napari_plaque.store.edit_store import MODEL_NAME, ModelChoice
from napari_plaque.store.provenance import read_record
from napari_plaque.store.settings_file import STARTER

ModelLike: TypeAlias = Model | PathLike
_UNSAVED_NAME = "unsaved.plaque"
_KEPT_BYTES = 2**26


def sample_data() -> Path:
    return Path(str(files("napari_plaque_resources") / "sample_data"))


def starter_file() -> Path:
    return sample_data() / "starter.plaque"


def load_model(source: ModelLike) -> Model:
    """Read a model.

    Args:
        source: A .plaque file, or "starter" for the model trained on simulated data.
    """
    if isinstance(source, Model):
        return source
    path = model_path(source)
    try:
        is_small = path.stat().st_size < _KEPT_BYTES
        digest = digest_files([path]) if is_small else None
    except OSError:
        digest = None
    return _read_once(path, digest) if digest else read_model(path)


@lru_cache(maxsize=2)
def _read_once(path: Path, digest: str) -> Model:
    """Every case of a study asks for the same model."""
    return read_model(path)


def model_for_workers(model: ModelLike | None) -> ModelLike | None:
    """Checked, and named by its file where it was given as one, since a model can be large."""
    if not model or isinstance(model, Model):
        return model
    source = load_model(model).source
    return STARTER if source == starter_file() else source


def model_path(source: PathLike, start: Path = Path()) -> Path:
    return starter_file() if str(source).lower() == STARTER else (start / source).absolute()


def model_reference(case: Case, model: Model | None) -> str | None:
    """How to find the model again from the case, also after the study has been moved."""
    if model is None or model.source is None:
        return None
    if model.source == starter_file():
        return STARTER
    same_drive = model.source.anchor == case.folder.anchor
    path = os.path.relpath(model.source, case.folder.resolve()) if same_drive else model.source
    return Path(path).as_posix()


def model_file(case: Case) -> Path | None:
    """The model in use, whether or not its file is still there.

    It is the one that was chosen last, until the settings come to name another.
    """
    named = case.settings.model
    choice = next(filter(None, map(_read_choice, _choice_files(case))), None)
    if named and (choice is None or choice.instead_of != _digest(named)):
        return model_path(named)
    if choice:
        reference = choice.file
    else:
        # Format 1 knew the model only from its results.
        last = read_record(case.results).get("segment", {})
        reference = last.get("model") and (last.get("model_file") or _UNSAVED_NAME)
    return model_path(reference, case.folder.resolve()).resolve() if reference else None


def choose_model(case: Case, given: ModelLike | None = None) -> Model | None:
    """The one given, else the one in use."""
    if given:
        return load_model(given)
    if (path := model_file(case)) is None:
        return None
    if path == starter_file().resolve():
        return load_model(STARTER)
    if not path.is_file():
        raise PlaqueError(f"There is no model file {path} any more. Choose a model.")
    return load_model(path)


def remember_model(case: Case, model: Model | None) -> None:
    """Make it the one in use. None stands for learning from paint alone."""
    case.check_present()
    path, named = _choice_files(case)[0], case.settings.model
    if model and model.source is None:
        model.save(copy := path.with_name(_UNSAVED_NAME))
        model = replace(model, source=copy)
    is_default = is_file_of(model, model_path(named)) if named else model is None
    is_first = not any(map(Path.exists, _choice_files(case)))
    if is_default and is_first and is_file_of(model, model_file(case)):
        return
    choice = ModelChoice(file=model_reference(case, model), instead_of=named and _digest(named))
    if choice != _read_choice(path):
        write_text(path, choice.model_dump_json(indent=1))


def is_file_of(model: Model | None, path: Path | None) -> bool:
    source = model and model.source
    return (source and source.resolve()) == (path and path.resolve())


def _choice_files(case: Case) -> list[Path]:
    return [folder / MODEL_NAME for folder in (case.out, case.edits) if folder]


def _read_choice(path: Path) -> ModelChoice | None:
    if not path.is_file():
        return None
    try:
        return ModelChoice.model_validate(read_json(path))
    except (OSError, ValueError) as error:
        raise PlaqueError(
            f"{path} is damaged, or from a newer napari-plaque. Update, or delete it and choose "
            "the model again."
        ) from error


def _digest(named: str) -> str:
    try:
        return digest_files([model_path(named)])
    except OSError:
        return "missing"

"""What a result was made from, and whether that has changed since."""

import hashlib
import json
import os
import platform
from collections.abc import Mapping
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import scipy

from napari_plaque.classify.model import Model
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.files import write_text
from napari_plaque.pipeline.edits import EDIT_VOLUMES, Edits
from napari_plaque.store.case import TISSUE_FILE, Case
from napari_plaque.store.models import load_model, starter_file
from napari_plaque.store.provenance import RECORD_NAME, read_record, spell_record
from napari_plaque.store.settings_file import STARTER

_SETTINGS_THAT_COUNT = {"protocol", "reference", "contrasts", "tissues", "labels", "preprocess"}


def read_step(case: Case, step: str) -> dict[str, Any]:
    """What provenance.json says of one command."""
    return dict(read_record(case.results).get(step, {}))


def write_step(case: Case, step: str, facts: Mapping[str, Any]) -> None:
    record = read_record(case.results) | {"versions": _versions(), step: facts}
    write_text(case.results / RECORD_NAME, spell_record(record))


def describe_sources(
    case: Case, inputs: Mapping[str, str], edits: Edits, model: Model | None
) -> dict[str, Any]:
    """Everything that decides a segmentation. Subject, visit and file names stay out."""
    settings = case.settings.model_dump(mode="json", include=_SETTINGS_THAT_COUNT)
    settings["reference"] = case.settings.reference_contrast
    settings["learn_from_corrections"] = case.settings.learn_from_corrections
    steps = model.card.preprocess if model else case.settings.steps
    settings["preprocess"] = steps.model_dump() | case.settings.written().get("preprocess", {})
    return {
        "inputs": dict(inputs),
        "edits": _edit_digests(edits),
        "settings": settings,
        "model": model and {"sha256": model.sha256, **model.card.model_dump(mode="json")},
    }


def changes_since_run(case: Case, sources: Mapping[str, Any]) -> list[str]:
    """Which of inputs, edits, settings and model differ from those of the stored results.

    "results" means that one of their files has been deleted, cut short or replaced.
    """
    last = read_step(case, "segment")
    if not last.get("complete"):
        return list(sources)
    changed = [name for name, value in sources.items() if last.get(name) != value]
    sizes = result_sizes(case, files := last.get("files", []))
    is_whole = list(sizes) == files and last.get("sizes", sizes) == sizes
    return changed if is_whole else [*changed, "results"]


def result_sizes(case: Case, names: list[str]) -> dict[str, int]:
    return {name: path.stat().st_size for name in names if (path := case.results / name).is_file()}


def stale_reasons(case: Case, model: Model | str | Path | None = None) -> list[str]:
    """As `changes_since_run`, without decoding an image. `model` replaces the case's own."""
    if not (case.results / TISSUE_FILE).is_file():
        return ["results"]
    chosen = choose_model(case, model)
    try:
        _, edits = case.load_labelled()
    except PlaqueError:
        return ["inputs"]
    inputs = case.input_digests(chosen.card.contrasts if chosen else ())
    return changes_since_run(case, describe_sources(case, inputs, edits, chosen))


def model_reference(case: Case, model: Model | None) -> str | None:
    """How to find the model again from the case, also after the study has been moved."""
    if model is None or model.source is None:
        return None
    if model.source == starter_file():
        return STARTER
    same_drive = model.source.anchor == case.folder.anchor
    path = os.path.relpath(model.source, case.folder.resolve()) if same_drive else model.source
    return Path(path).as_posix()


def choose_model(case: Case, given: Model | str | Path | None = None) -> Model | None:
    """The one given, else the one in the settings, else that of the last run."""
    if chosen := given or case.settings.model:
        return load_model(chosen)
    return last_model(case)


def last_model(case: Case) -> Model | None:
    """The one that made the stored results, if one did."""
    last = read_step(case, "segment")
    if not last.get("model"):
        return None
    file = last.get("model_file")
    if file == STARTER:
        return load_model(STARTER)
    if not file or not (path := (case.folder / file).resolve()).is_file():
        raise PlaqueError(
            f"The model of the last run ({file or 'never saved'}) cannot be found. Choose a model."
        )
    return load_model(path)


@cache
def _versions() -> dict[str, str]:
    return {
        "napari-plaque": version("napari-plaque"),
        "numpy": np.__version__,
        "scipy": scipy.__version__,
        "python": platform.python_version(),
    }


def _edit_digests(edits: Edits) -> dict[str, str]:
    volumes = {name: getattr(edits, name) for name in EDIT_VOLUMES}
    contents = {
        name: np.ascontiguousarray(labels).data
        for name, labels in volumes.items()
        if labels is not None
    }
    if decisive := edits.notes.decisive:
        contents["notes"] = memoryview(json.dumps(decisive, sort_keys=True).encode())
    return {name: hashlib.sha256(content).hexdigest() for name, content in contents.items()}

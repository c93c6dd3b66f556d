"""provenance.json as a file: what each command has said of its last run."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict

from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.files import read_json

RECORD_NAME = "provenance.json"
PROVENANCE_FORMAT = 1


class _Part(BaseModel):
    model_config = ConfigDict(defer_build=True)


class _Step(_Part):
    files: list[str] = []
    sizes: dict[str, int] = {}


class _Flag(_Part, extra="forbid"):
    kind: str
    message: str
    contrast: str
    artery: str | None = None
    slices: list[int] = []


class _Training(_Part):
    subjects: int
    simulated: bool
    voxels: dict[int, int]


class _Model(_Part):
    sha256: str
    method: str
    contrasts: list[str]
    preprocess: dict[str, Any]
    trained_on: _Training


class _Settings(_Part):
    preprocess: dict[str, Any]


class _Segment(_Step):
    inputs: dict[str, str]
    settings: _Settings
    model: _Model | None
    model_file: str | None = None
    flags: list[_Flag] = []


class _Trace(_Part):
    clicks: list[tuple[float, float, float]]
    images: list[str] = []


# The fields that later commands rely on.
_SHAPES: dict[str, type[_Part]] = {"segment": _Segment, "trace": _Trace}


def read_record(results: Path) -> dict[str, Any]:
    """The steps that are whole. Results can be rebuilt, so damage is no error."""
    path = results / RECORD_NAME
    try:
        record = dict(read_json(path))
        if record["format"] > PROVENANCE_FORMAT:
            raise PlaqueError(
                f"{path} was written by a newer napari-plaque. Update, or delete {results} and "
                "make the results again."
            )
    except (OSError, ValueError, LookupError, TypeError):
        return {}
    whole = {}
    for step, facts in record.items():
        with suppress(ValueError):
            _SHAPES.get(step, _Step).model_validate(facts)
            whole[step] = facts
    return whole


def spell_record(record: dict[str, Any]) -> str:
    return json.dumps({"format": PROVENANCE_FORMAT} | record, indent=2) + "\n"

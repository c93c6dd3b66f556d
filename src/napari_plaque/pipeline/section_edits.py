"""edits/histology.json: what a person has decided and drawn on the sections."""

import hashlib
import json
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.files import write_text
from napari_plaque.core.settings import describe_invalid
from napari_plaque.store.edit_store import ChangedElsewhere, EditStore

EDITS_FORMAT = 1
EDITS_NAME = "histology.json"


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class DrawnOutline(_Frozen):
    """`name` is lumen, wall, artifact or a tissue; `points` are x, y in pixels."""

    name: str
    points: tuple[tuple[float, float], ...] = Field(min_length=3)


class SectionEdits(_Frozen):
    """A pair is a pixel's x, y and its patient x, y, z. `accepted` holds patient points of the
    fit that was approved, so that the approval lapses if a later fit lies elsewhere."""

    position_mm: float | None = None
    mirrored: bool | None = None
    excluded: bool = False
    on_slice: int | None = Field(None, ge=0)
    artery: str | None = None
    pairs: tuple[tuple[float, float, float, float, float], ...] = ()
    outlines: tuple[DrawnOutline, ...] = ()
    accepted: tuple[tuple[float, float, float, float, float], ...] = ()

    @property
    def fingerprint(self) -> str:
        """Changes with whatever decides the fit."""
        return hashlib.sha256(self.model_dump_json(exclude={"accepted"}).encode()).hexdigest()


class HistologyEdits(_Frozen):
    sections: dict[str, SectionEdits] = {}

    def of(self, name: str) -> SectionEdits:
        return self.sections.get(name, SectionEdits())

    def changed(self, name: str, **values: Any) -> "HistologyEdits":
        try:
            section = SectionEdits.model_validate(dict(self.of(name)) | values)
        except ValidationError as error:
            raise PlaqueError(f"Section {name}: {describe_invalid(error)}.") from None
        return HistologyEdits(sections=self.sections | {name: section})


class HistologyStore:
    def __init__(self, store: EditStore) -> None:
        self._store = store
        self.path: Path = store.folder / EDITS_NAME
        self._seen = b""

    def load(self) -> HistologyEdits:
        try:
            self._seen = self._on_disk()
            if not self.path.is_file():
                return HistologyEdits()
            values = json.loads(self._seen)
            if values.pop("format") > EDITS_FORMAT:
                raise PlaqueError(f"{self.path} was saved by a newer napari-plaque. Update it.")
            return HistologyEdits.model_validate(values)
        except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
            raise PlaqueError(
                f"{self.path} is damaged. Restore it from a backup, or move it away to go on "
                "without its landmarks, outlines and choices."
            ) from error

    def save(self, edits: HistologyEdits) -> None:
        """Unless someone else has saved since the last load or save."""
        text = json.dumps({"format": EDITS_FORMAT} | edits.model_dump(exclude_defaults=True))
        with self._store.locked():
            if self._on_disk() != self._seen:
                raise ChangedElsewhere(
                    f"Another window or program has changed {self.path} since this one opened "
                    "it, so nothing was overwritten."
                )
            write_text(self.path, text)
            self._seen = text.encode()

    def _on_disk(self) -> bytes:
        return self.path.read_bytes() if self.path.is_file() else b""

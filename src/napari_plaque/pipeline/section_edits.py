"""edits/histology.json: what a person has decided and drawn on the sections."""

import hashlib
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.settings import describe_invalid


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class DrawnOutline(_Frozen):
    """`name` is lumen, wall, artifact or a tissue; `points` are x, y in pixels."""

    name: str
    points: tuple[tuple[float, float], ...] = Field(min_length=3)


class SectionEdits(_Frozen):
    """A pair is a pixel's x, y and its patient x, y, z. `accepted` holds patient points of the
    fit that was approved, so that the approval lapses if a later fit lies elsewhere. `complete`
    says that the unmarked wall has no other tissue. `picture` is the digest of the picture.
    `upright` says that the pixels count in the picture after its EXIF rotation."""

    position_mm: float | None = None
    mirrored: bool | None = None
    excluded: bool = False
    on_slice: int | None = None
    artery: str | None = None
    pairs: tuple[tuple[float, float, float, float, float], ...] = ()
    outlines: tuple[DrawnOutline, ...] = ()
    accepted: tuple[tuple[float, float, float, float, float], ...] = ()
    complete: bool = False
    picture: str | None = None
    upright: bool = False

    @property
    def has_pixels(self) -> bool:
        return bool(self.pairs or self.outlines or self.accepted)

    @property
    def fingerprint(self) -> str:
        """Changes with whatever decides the fit."""
        text = self.model_dump_json(exclude={"accepted", "complete", "picture", "upright"})
        return hashlib.sha256(text.encode()).hexdigest()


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

"""Where the sections of a case were placed, and under which edits."""

from typing import Any, NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict

from napari_plaque.histology.placement import Placement
from napari_plaque.histology.quality import Quality
from napari_plaque.histology.section_fit import Advice, Fit
from napari_plaque.pipeline.section_edits import HistologyEdits, SectionEdits
from napari_plaque.register.engine import Transform

RESULTS_FORMAT = 1


# An approval holds while the fit stays this close to the one that was seen.
SAME_FIT_MM = 0.1


class StoredFit(BaseModel):
    """`edits` is the fingerprint of the section's edits when it was fitted."""

    model_config = ConfigDict(frozen=True)

    plane_to_patient: list[list[float]]
    plane_to_section: dict[str, Any]
    box: list[list[float]]
    quality: Quality
    advice: Advice
    edits: str
    doubts: tuple[str, ...] = ()

    @classmethod
    def of(cls, fit: Fit, edits: SectionEdits, doubts: tuple[str, ...]) -> "StoredFit":
        return cls(
            plane_to_patient=fit.placement.plane_to_patient.tolist(),
            plane_to_section=fit.placement.plane_to_section.to_dict(),
            box=fit.placement.box.tolist(),
            quality=fit.quality,
            advice=fit.advice,
            edits=edits.fingerprint,
            doubts=doubts,
        )

    @property
    def placement(self) -> Placement:
        to_section = Transform.from_dict(self.plane_to_section)
        return Placement(np.array(self.plane_to_patient), to_section, np.array(self.box))

    def is_accepted(self, edits: SectionEdits) -> bool:
        seen = np.reshape(edits.accepted, (-1, 5))
        return bool(len(seen)) and bool(
            np.linalg.norm(self.placement.to_mri(seen[:, :2]) - seen[:, 2:], axis=1).mean()
            < SAME_FIT_MM
        )


class Reconstruction(BaseModel):
    """`failures` say why a section has no fit. `stacked` are the edits that placed the stack."""

    model_config = ConfigDict(frozen=True)

    format: int = RESULTS_FORMAT
    sources: dict[str, Any] = {}
    stacked: dict[str, Any] = {}
    fits: dict[str, StoredFit] = {}
    failures: dict[str, str] = {}
    stretch: float | None = None
    lost_before: dict[str, int] = {}
    mask_excess_mm: float = 0.0
    microct_to_mri: list[list[float]] | None = None
    microct_distance_mm: float | None = None
    in_truth: tuple[str, ...] = ()


class SectionRow(NamedTuple):
    """`mirrored` is the user's word, or None; `quality.mirrored` is what the fit has."""

    name: str
    position_mm: float
    on_slice: int | None
    mirrored: bool | None
    excluded: bool
    accepted: bool
    doubts: tuple[str, ...]
    quality: Quality | None

    @property
    def flagged(self) -> bool:
        return bool(self.doubts)

    @property
    def trusted(self) -> bool:
        """Whether it may enter the truth."""
        return bool(self.quality) and not self.excluded and (self.accepted or not self.flagged)


def stack_choices(edits: HistologyEdits) -> dict[str, Any]:
    """The edits that move the whole stack, rather than one section on its plane."""
    keys = {"position_mm", "excluded", "on_slice", "artery"}
    found = {
        name: x.model_dump(include=keys, exclude_defaults=True)
        for name, x in edits.sections.items()
    }
    return {name: values for name, values in found.items() if values}

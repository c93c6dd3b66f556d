"""How a case is being looked at. It is kept beside the edits, and losing it loses no work."""

from contextlib import suppress
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict

from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.files import write_text
from napari_plaque.core.tissues import LUMEN

Step = Literal["Open", "Vessel", "Prepare", "Classify", "Review", "Measure"]
_NAME = "view.json"
_PASSING = {"armed", "marking_fluid", "showing"}


class Place(BaseModel):
    """`center` is in the viewer's millimeters."""

    slice: int
    center: tuple[float, float, float]
    zoom: float
    windows: dict[str, tuple[float, float]]


class View(BaseModel):
    """`map` is "picture", "bias", a tissue's label or nothing.

    `armed` says what a click or an arrow key does. `showing` says what takes up the canvas.
    """

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    format: Literal[1] = 1
    step: Step = "Open"
    artery: str | None = None
    contrast: str = ""
    tissue: int = 0
    vessel_part: int = LUMEN
    marking_fluid: bool = False
    side_by_side: bool = False
    outline: bool = False
    corrected: bool = True
    corrections_only: bool = False
    live: bool = True
    map: str = ""
    armed: Literal["trace", "muscle", "nudge"] | None = None
    showing: Literal["case", "section", "surfaces"] = "case"
    place: Place | None = None

    @property
    def awaits_click(self) -> bool:
        return self.armed in ("trace", "muscle")


def read_view(edits_folder: Path) -> View | None:
    try:
        return View.model_validate_json((edits_folder / _NAME).read_bytes())
    except (OSError, ValueError):
        return None


def write_view(view: View, edits_folder: Path) -> None:
    """A case that was only looked at gets no edits folder."""
    if edits_folder.is_dir():
        with suppress(PlaqueError):
            write_text(edits_folder / _NAME, view.model_dump_json(exclude=_PASSING))

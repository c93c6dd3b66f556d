"""The images of one visit and the masks that came with them, from a folder or from memory."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from napari_plaque.core.arrays import Array, LabelArray
from napari_plaque.core.contrasts import contrast_key, contrast_name
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.grid import Grid
from napari_plaque.core.orientation import reorder, upright
from napari_plaque.core.resample import resample_labels
from napari_plaque.core.settings import Settings
from napari_plaque.core.volume import Volume
from napari_plaque.vessel.labels import settle_labels


@dataclass(frozen=True, eq=False)
class Exam:
    """The images of one visit, in memory.

    Args:
        images: Volumes by contrast, each on its own grid.
        vessel: 1 for lumen and 2 for wall.
        settings: As in case.toml.
        name: What the tables call the case.
    """

    images: Mapping[str, Volume]
    vessel: Volume | None = None
    settings: Settings = field(default_factory=Settings)
    name: str = ""

    def __post_init__(self) -> None:
        if not self.images:
            raise PlaqueError("There is no image to work on. Add at least one contrast.")
        if not all(isinstance(x, Volume | None) for x in (*self.images.values(), self.vessel)):
            raise PlaqueError("Give Volumes, as from read_volume(path) or Volume(array, grid).")
        if len({contrast_key(name) for name in self.images}) < len(self.images):
            raise PlaqueError(f"Two of {', '.join(self.images)} are the same contrast. Drop one.")
        named = {contrast_name(name): image for name, image in self.images.items()}
        object.__setattr__(self, "images", named)

    def __repr__(self) -> str:
        mask = " with a vessel mask" * bool(self.vessel)
        return f"<Exam of {', '.join(self.images)}{mask} on {self.stored_grid}>"

    def find(self, contrast: str) -> str | None:
        """This exam's name for a contrast, if it has it."""
        key = contrast_key(contrast)
        return next((name for name in self.images if contrast_key(name) == key), None)

    @cached_property
    def reference(self) -> str:
        """The contrast that the settings name; without it, the one the mask was drawn on."""
        if named := self.find(self.settings.reference_contrast):
            return named
        for name, image in self.images.items():
            mask = self.vessel and reorder(self.vessel, image.grid.directions)
            if mask and mask.grid.matches(image.grid):
                return name
        return next(iter(self.images))

    @property
    def stored_grid(self) -> Grid:
        """The reference as its file has it. Results are given on this grid."""
        return self.images[self.reference].grid

    @cached_property
    def grid(self) -> Grid:
        """The reference, upright. Work and display happen on this grid."""
        return upright(self.stored_grid)

    @property
    def upright_reference(self) -> Volume:
        return reorder(self.images[self.reference], self.grid.directions)

    @cached_property
    def input_mask(self) -> LabelArray:
        if self.vessel is None:
            return np.zeros(self.grid.shape, dtype=np.uint8)
        return settle_labels(self.on_grid(self.vessel, "The vessel mask"), self.grid.spacing)

    def on_grid(self, labels: Volume, what: str) -> LabelArray:
        placed = np.ascontiguousarray(resample_labels(labels, self.grid), dtype=np.uint8)
        if not placed.any() and labels.data.any():
            raise PlaqueError(
                f"{what} lies outside the {self.reference} image. Check that it belongs to this "
                "scan, and that it was saved with the scan's position."
            )
        return placed

    def as_stored(self, data: Array) -> Volume:
        """An array on `grid`, in the axis order of the reference's file."""
        return reorder(Volume(data, self.grid), self.stored_grid.directions)

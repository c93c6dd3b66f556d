"""An array that knows where it lies."""

from dataclasses import dataclass

from napari_plaque.core.arrays import Array, Window
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.grid import Grid


@dataclass(frozen=True, eq=False)
class Volume:
    """An array that knows where it lies.

    Args:
        data: Voxels in (slice, row, column) order. NaN means that the value is missing.
        grid: Their place in the patient.
    """

    data: Array
    grid: Grid

    def __post_init__(self) -> None:
        if self.data.shape != self.grid.shape:
            raise PlaqueError(
                f"An array of shape {self.data.shape} cannot lie on a grid of {self.grid.shape}."
            )

    def __repr__(self) -> str:
        return f"<Volume of {self.data.dtype} on {self.grid}>"

    def crop(self, window: Window) -> "Volume":
        return Volume(self.data[window], self.grid.crop(window))

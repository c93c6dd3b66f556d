"""An exam's measures, as rows and as things to draw."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from napari_plaque.core.arrays import Floats
from napari_plaque.core.tables import HasTables
from napari_plaque.measure.slices import MeasuredSlice
from napari_plaque.measure.values import Row
from napari_plaque.pipeline.measuring.label_source import LabelSource
from napari_plaque.vessel.arteries import Artery

UNROLLED_DEGREES = np.arange(2.5, 360, 5)
CALIPER_COLORS = {"thickest wall": "#ffffff", "thinnest cap": "#ff2d55"}


class Caliper(NamedTuple):
    """`ends` are two (slice, row, column) points on the upright grid, the first on the lumen."""

    kind: Literal["thickest wall", "thinnest cap"]
    slice: int
    branch: str
    length_mm: float
    ends: Floats


@dataclass(frozen=True, eq=False)
class ArteryMeasures:
    """`row` is its line of arteries.csv and `slices` are its lines of slices.csv."""

    artery: Artery
    row: Row
    slices: list[Row]
    shapes: Sequence[MeasuredSlice]

    def __repr__(self) -> str:
        return f"<ArteryMeasures of {self.artery.title}>"

    def calipers(self) -> Iterator[Caliper]:
        """The thickest wall and the thinnest cap of each branch on each slice."""
        for each in self.shapes:
            if gaps := each.wall.thickness:
                line = gaps.line(gaps.lengths.argmax())
                yield Caliper("thickest wall", *_placed(each, "max_thickness_mm", line))
            if each.cap is not None:
                yield Caliper("thinnest cap", *_placed(each, "min_cap_mm", each.cap))

    def unrolled_thickness(self) -> Floats:
        """Millimeters along the common and internal carotid; NaN where not measured.

        One row for each slice of `artery.window`, and one column for each of `UNROLLED_DEGREES`,
        which run clockwise from the top of the slice as it is shown.
        """
        unrolled = np.full((len(self.artery.labels), len(UNROLLED_DEGREES)), np.nan)
        for each in self.shapes:
            if each.is_main:
                row = each.index - self.artery.window[0].start
                unrolled[row] = each.wall.around(UNROLLED_DEGREES)
        return unrolled


@dataclass(frozen=True, eq=False)
class Measures(HasTables):
    """`excluded` is why the reader left the whole case out; it then has no rows."""

    by_artery: list[ArteryMeasures]
    source: LabelSource
    excluded: str | None = None
    is_complete: bool = True

    def __repr__(self) -> str:
        excluded = "" if self.excluded is None else f"; excluded: {self.excluded}"
        return f"<Measures with the tables {self._spell_tables()}{excluded}>"

    @property
    def tables(self) -> dict[str, list[Row]]:
        return {"arteries": self.arteries, "slices": self.slices}

    @property
    def slices(self) -> list[Row]:
        return [row for each in self.by_artery for row in each.slices]

    @property
    def arteries(self) -> list[Row]:
        return [each.row for each in self.by_artery]


def _placed(each: MeasuredSlice, column: str, line: Floats) -> tuple[int, str, float, Floats]:
    ends = np.insert(each.wall.section.geometry.to_pixels(line), 0, each.index, axis=1)
    return each.index, each.branch, each.values[column], ends

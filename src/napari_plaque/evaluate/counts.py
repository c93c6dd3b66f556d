"""Counts of labels against truth, from which every table follows."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from napari_plaque.core.arrays import Array, Floats

Row: TypeAlias = dict[str, Any]
Table: TypeAlias = list[Row]

RESAMPLES = 1000


class Place(NamedTuple):
    """One artery on one slice, which Liu calls a location, or one histology section.

    A section's `slice` is its middle one, and its `pixel_mm2` a voxel's area in its own plane.
    """

    subject: str
    case: str
    artery: str
    slice: int
    pixel_mm2: float
    slice_mm: float
    section: str | None = None
    has_volume: bool = True


@dataclass(frozen=True, eq=False)
class ConfusionCounts:
    """`confusions` are voxels by (place, true tissue, found tissue).

    `ranks` hold, for each subject, the `rank_counts` of each tissue.
    """

    tissues: Sequence[str]
    places: Sequence[Place]
    confusions: Array
    ranks: Mapping[str, Array] = field(default_factory=dict)

    @cached_property
    def subjects(self) -> list[str]:
        return sorted({place.subject for place in self.places})

    @cached_property
    def owners(self) -> Array:
        """Each place's subject, as an index."""
        return np.searchsorted(self.subjects, [place.subject for place in self.places])

    @cached_property
    def areas(self) -> Floats:
        """Square millimeters by (true or found, place, tissue)."""
        counts = np.stack([self.confusions.sum(axis=2), self.confusions.sum(axis=1)])
        return np.asarray(counts * np.array([place.pixel_mm2 for place in self.places])[:, None])

    @cached_property
    def volumes(self) -> Floats:
        """Cubic millimeters by (true or found, subject, tissue)."""
        depth = np.array([place.slice_mm for place in self.places])[:, None]
        return np.stack([self.by_subject(areas * depth) for areas in self.areas])

    @cached_property
    def present(self) -> list[int]:
        """The tissues that are in the truth or were found."""
        return [int(index) for index in np.flatnonzero(self.areas.any(axis=(0, 1)))]

    @cached_property
    def resampled(self) -> Floats:
        """The pooled confusion of each of `draw_subjects`."""
        return np.tensordot(draw_subjects(len(self.subjects)), self.by_subject(self.confusions), 1)

    def by_subject(self, values: Array) -> Floats:
        totals = np.zeros((len(self.subjects), *values.shape[1:]))
        np.add.at(totals, self.owners, values)
        return totals

    def confusion_rows(self, sides: Sequence[str] = ("true", "predicted")) -> Iterator[Row]:
        pooled = self.confusions.sum(axis=0)
        for true in self.present:
            for found in self.present:
                yield {
                    sides[0]: self.tissues[true],
                    sides[1]: self.tissues[found],
                    "voxels": round(pooled[true, found]),
                    "percent": 100 * pooled[true, found] / pooled.sum(),
                }

    def merged(self, groups: Mapping[str, Sequence[int]]) -> "ConfusionCounts":
        """Each group of tissues counts as one."""
        members = np.array([np.isin(range(len(self.tissues)), part) for part in groups.values()])
        confusions = members @ self.confusions @ members.T
        return replace(self, tissues=list(groups), confusions=confusions, ranks={})


def join_counts(parts: Sequence[ConfusionCounts]) -> ConfusionCounts:
    ranks: dict[str, Array] = {}
    for part in parts:
        for subject, counts in part.ranks.items():
            ranks[subject] = ranks.get(subject, 0) + counts
    places = [place for part in parts for place in part.places]
    return ConfusionCounts(
        parts[0].tissues, places, np.concatenate([p.confusions for p in parts]), ranks
    )


def draw_subjects(count: int) -> Floats:
    """How often each subject is in each resample. The first row is the study itself.

    The draws are always the same, so that two methods are compared on the same resamples.
    """
    draws = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), RESAMPLES)
    return np.vstack([np.ones(count), draws]) if count > 1 else np.ones((1, 1))


def with_interval(name: str, values: Floats) -> Row:
    """A score over `draw_subjects`, as the study's value and a 95% percentile interval."""
    defined = values[1:][np.isfinite(values[1:])]
    low, high = np.percentile(defined, [2.5, 97.5]) if defined.size else (np.nan, np.nan)
    return {name: float(values[0]), f"{name}_low": float(low), f"{name}_high": float(high)}


def mean_and_sd(values: Floats) -> tuple[float, float]:
    return float(values.mean()), float(values.std(ddof=1)) if len(values) > 1 else np.nan


def paired_p(first: Floats, second: Floats) -> float:
    """Two-sided paired t-test; NaN where the differences do not vary."""
    from scipy.stats import ttest_rel  # slow to import

    varies = mean_and_sd(first - second)[1] > 1e-12
    return float(ttest_rel(first, second).pvalue) if varies else np.nan

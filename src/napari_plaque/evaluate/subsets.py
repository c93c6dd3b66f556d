"""Liu's ranking of every subset of the contrasts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from napari_plaque.classify.wall import Wall
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.core.tissues import slug
from napari_plaque.evaluate.counts import ConfusionCounts, Table, draw_subjects, with_interval
from napari_plaque.evaluate.scores import area_r2
from napari_plaque.vessel.morphology import Morphology

MAX_CONTRASTS = 7
ENHANCED = "CET1"


def list_subsets(contrasts: Sequence[str]) -> list[tuple[str, ...]]:
    if len(contrasts) > MAX_CONTRASTS:
        raise PlaqueError(
            f"Subsets are ranked for up to {MAX_CONTRASTS} contrasts, not {len(contrasts)}. "
            "List fewer under `contrasts` in study.toml."
        )
    sizes = range(len(contrasts), 0, -1)
    return [subset for size in sizes for subset in combinations(contrasts, size)]


@dataclass(frozen=True, eq=False, kw_only=True)
class _Partial(Wall):
    whole: Wall

    @property
    def morphology(self) -> Morphology:
        return self.whole.morphology


def with_only(wall: Wall, contrasts: Sequence[str], subset: Sequence[str]) -> Wall:
    """The wall as if the other contrasts had not been scanned."""
    images = wall.images.copy()
    images[[name not in subset for name in contrasts]] = np.nan
    resampled = wall.resampled and with_only(wall.resampled, contrasts, subset)
    return _Partial(images, wall.vessel, wall.spacing, resampled, wall.start, whole=wall)


def rank_subsets(
    all_counts: Mapping[tuple[str, ...], ConfusionCounts], progress: Progress = SILENT
) -> Table:
    """By the sum of the tissues' area R². A tissue that is never found adds 0."""
    rows: Table = []
    for (subset, counted), _ in progress.each(all_counts.items()):
        true, found = counted.areas
        r2 = area_r2(true, found, draw_subjects(len(counted.subjects))[:, counted.owners])
        held = np.flatnonzero(true.any(axis=0)).tolist()
        rows.append(
            {"contrasts": " + ".join(subset), "count": len(subset), "subset": subset}
            | {f"{slug(counted.tissues[index])}_area_r2": r2[0, index] for index in held}
            | with_interval("summed_r2", np.nansum(r2, axis=1))
        )
    rows.sort(key=lambda row: -row["summed_r2"])
    plain = [row for row in rows if ENHANCED not in row["subset"]]
    for suffix, ranked in (("", rows), ("_without_cet1", plain)):
        for row in rows:
            row |= {f"rank{suffix}": None, f"best_of_count{suffix}": False}
        for rank, row in enumerate(ranked, start=1):
            best = next(other for other in ranked if other["count"] == row["count"])
            row |= {f"rank{suffix}": rank, f"best_of_count{suffix}": row is best}
    for row in rows:
        subset = row.pop("subset")
        # Liu's Fig. 8: how often each contrast has appeared down to this rank.
        above = rows[row["rank"] - 2] if row["rank"] > 1 else {}
        for name in max(all_counts, key=len):
            row[f"appearances_{name}"] = above.get(f"appearances_{name}", 0) + (name in subset)
    return rows

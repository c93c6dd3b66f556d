"""Agreement between two sets of labels, such as two readers' or a scan's and its rescan's."""

from dataclasses import dataclass

import numpy as np

from napari_plaque.core.arrays import LabelArray
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.grid import Grid
from napari_plaque.core.orientation import reorder, upright
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.core.resample import resample_labels
from napari_plaque.core.settings import subject_key
from napari_plaque.core.tables import HasTables
from napari_plaque.core.tissues import ARTIFACT, Tissues
from napari_plaque.core.volume import Volume
from napari_plaque.evaluate.agreement import UNLABELLED, tabulate_agreement
from napari_plaque.evaluate.counts import ConfusionCounts, Table, join_counts
from napari_plaque.evaluate.places import Sections, find_places
from napari_plaque.evaluate.scores import classes_of, count_confusions
from napari_plaque.measure.slice_geometry import SliceGeometry
from napari_plaque.pipeline.models import same_tissues
from napari_plaque.pipeline.segmentation import Segmentation
from napari_plaque.study.examples import sections_of
from napari_plaque.study.scoring.agreement_inputs import Pair, Source, as_source, read_pairs

DISAGREEMENTS: Tissues = {1: "other tissue", 2: "first only", 3: "second only"}


@dataclass(frozen=True, eq=False)
class Agreement(HasTables):
    """`disagreements` hold the labels of `DISAGREEMENTS`, by case, on the first set's grid."""

    tables: dict[str, Table]
    disagreements: dict[str, Volume]
    tissues: Tissues
    simulated: bool
    notes: list[str]

    def __repr__(self) -> str:
        return f"<Agreement with the tables {self._spell_tables()}>"


def agree(
    first: Source | Segmentation | Volume,
    second: Source | Segmentation | Volume,
    *,
    overlap: bool = False,
    progress: Progress = SILENT,
) -> Agreement:
    """Compare two sets of labels on the slices that both label. Nothing is written.

    Args:
        first: A label file, a `Volume`, a `Segmentation`, a case or a study.
        second: Likewise. The cases of two studies are paired by name.
        overlap: Compare only the voxels that both label.
        progress: Hears how far the work is, and can cancel it.
    """
    notes: list[str] = []
    all_counts, volumes, disagreements = [], [], {}
    facts = {"simulated": False, "stale": False}
    tissues: Tissues = {}
    spellings: dict[str, str] = {}
    for pair in read_pairs(as_source(first), as_source(second), notes, progress):
        if not same_tissues(tissues := tissues or pair.settings.tissues, pair.settings.tissues):
            raise PlaqueError(f"{pair.case} has other [tissues]. Set them once in study.toml.")
        pair = pair._replace(subject=spellings.setdefault(subject_key(pair.subject), pair.subject))
        facts["simulated"] |= pair.settings.simulated
        for which, side in (("first", pair.first), ("second", pair.second)):
            if side.stale:
                notes.append(f"{pair.case}: the {which} set is {side.stale}.")
                facts["stale"] = True
        stored = pair.first.volume.grid
        grid = upright(stored)
        one = reorder(pair.first.volume, grid.directions).data
        other = resample_labels(pair.second.volume, grid)
        compared = (one != ARTIFACT) & (other != ARTIFACT) & ((one > 0) | (other > 0))
        sections = None
        for labels, side in ((one, pair.first), (other, pair.second)):
            if sheets := sections_of(Volume(labels, grid), side.reconstructed):
                sections = sections or sheets
            compared &= (labels > 0) | (not (overlap or side.partial or sheets))
        labelled = [(labels > 0).any(axis=(1, 2)) for labels in (one, other)]
        compared[~(labelled[0] & labelled[1])] = False
        if sections:
            notes.append(f"{pair.case}: each section gives one pair of areas, and no volume.")
        elif lone := np.count_nonzero(labelled[0] ^ labelled[1]):
            notes.append(f"{pair.case}: slices that only one set labels are left out ({lone}).")
        counted = _count(pair, grid, one * compared, other * compared, sections)
        totals = counted.volumes.sum(axis=1)[:, :-1]
        if not reorder(pair.second.volume, grid.directions).grid.matches(grid):
            notes.append(f"{pair.case}: the grids differ, so voxels are matched by position.")
            if not (overlap or pair.first.partial or pair.second.partial):
                totals = np.array([_whole_volumes(each.volume, tissues) for each in pair[2:4]])
        if totals.any() and not sections and grid.has_thickness:
            volumes.append((pair.subject, pair.case, totals))
        all_counts.append(counted)
        kinds = np.select([one == other, other == 0, one == 0], [0, 2, 3], 1) * compared
        disagreements[pair.case] = reorder(Volume(kinds.astype(np.uint8), grid), stored.directions)
    if not volumes and not any(each.places for each in all_counts):
        raise PlaqueError("The two sets label nothing in common. Check that they show one scan.")
    tables = tabulate_agreement(join_counts(all_counts), volumes)
    tables = {name: [row | facts for row in rows] for name, rows in tables.items()}
    return Agreement(tables, disagreements, tissues, facts["simulated"], notes)


def _count(
    pair: Pair, grid: Grid, one: LabelArray, other: LabelArray, sections: Sections | None
) -> ConfusionCounts:
    tissues = pair.settings.tissues
    order, where = [*tissues, 0], np.nonzero(one | other)
    owner = pair.subject, pair.case, ""
    places, indices = find_places(np.transpose(where), grid, owner, sections)
    classes = classes_of(one[where], order), classes_of(other[where], order)
    counts = count_confusions(indices, *classes, (len(places), len(order)))
    return ConfusionCounts([*tissues.values(), UNLABELLED], places, counts)


def _whole_volumes(labels: Volume, tissues: Tissues) -> list[float]:
    voxel = labels.grid.pixel_area * SliceGeometry(labels.grid).slice_distance
    return [float(np.count_nonzero(labels.data == label)) * voxel for label in tissues]

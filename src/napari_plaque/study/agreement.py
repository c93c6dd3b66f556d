"""Agreement between two sets of labels, such as two readers' or a scan's and its rescan's."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from napari_plaque.core.arrays import LabelArray
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.orientation import reorder
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.core.resample import resample_labels
from napari_plaque.core.settings import Settings
from napari_plaque.core.tissues import ARTIFACT, Tissues
from napari_plaque.core.volume import Volume
from napari_plaque.evaluate.agreement import UNLABELLED, tabulate_agreement
from napari_plaque.evaluate.scores import classes_of, count_confusions
from napari_plaque.evaluate.tally import Place, Table, Tally, join_tallies
from napari_plaque.io.volumes import read_labels, volume_name
from napari_plaque.study.case import TISSUE_FILE, Case, find_cases, is_case
from napari_plaque.study.models import same_tissues
from napari_plaque.study.numbering import renumber

DISAGREEMENTS: Tissues = {1: "other tissue", 2: "first only", 3: "second only"}
# In these files 0 means "not known", and elsewhere "not wall".
_PARTIAL = ("truth", "corrections", "reviewed")


class Labels(NamedTuple):
    """`partial` says that 0 means "not known"."""

    volume: Volume
    partial: bool = False


class Pair(NamedTuple):
    subject: str
    case: str
    first: Labels
    second: Labels
    settings: Settings


@dataclass(frozen=True, eq=False)
class Agreement:
    """`disagreements` hold the labels of `DISAGREEMENTS`, by case, on the first set's grid."""

    tables: dict[str, Table]
    disagreements: dict[str, Volume]
    tissues: Tissues
    simulated: bool
    notes: list[str]


def agree(
    first: str | Path, second: str | Path, *, overlap: bool = False, progress: Progress = SILENT
) -> Agreement:
    """Compare two label files, two cases, or two studies whose cases have the same names.

    With `overlap`, only voxels that both label are compared. Nothing is written.
    """
    notes: list[str] = []
    return agree_on(_read_pairs(Path(first), Path(second), notes, progress), overlap, notes)


def agree_on(
    pairs: Iterator[Pair], overlap: bool = False, notes: list[str] | None = None
) -> Agreement:
    """Compare labels in memory. Slices on which one set has no label are left out."""
    notes = [] if notes is None else notes
    tallies, volumes, disagreements, simulated = [], [], {}, False
    tissues: Tissues = {}
    for pair in pairs:
        if not same_tissues(tissues := tissues or pair.settings.tissues, pair.settings.tissues):
            raise PlaqueError(f"{pair.case} has other [tissues]. Set them once in study.toml.")
        simulated |= pair.settings.simulated
        grid = pair.first.volume.grid
        one, other = pair.first.volume.data, resample_labels(pair.second.volume, grid)
        compared = (one != ARTIFACT) & (other != ARTIFACT) & ((one > 0) | (other > 0))
        for labels, side in ((one, pair.first), (other, pair.second)):
            compared &= (labels > 0) | (not (overlap or side.partial))
        labelled = [(labels > 0).any(axis=(1, 2)) for labels in (one, other)]
        compared[~(labelled[0] & labelled[1])] = False
        if lone := np.count_nonzero(labelled[0] ^ labelled[1]):
            notes.append(f"{pair.case}: slices that only one set labels are left out ({lone}).")
        tally = _tally(pair, one * compared, other * compared)
        totals = tally.volumes.sum(axis=1)[:, :-1]
        if not reorder(pair.second.volume, grid.directions).grid.matches(grid):
            notes.append(f"{pair.case}: the grids differ, so voxels are matched by position.")
            if not (overlap or pair.first.partial or pair.second.partial):
                totals = np.array([_whole_volumes(each.volume, tissues) for each in pair[2:4]])
        if totals.any():
            volumes.append((pair.subject, pair.case, totals))
        tallies.append(tally)
        kinds = np.select([one == other, other == 0, one == 0], [0, 2, 3], 1) * compared
        disagreements[pair.case] = Volume(kinds.astype(np.uint8), grid)
    if not volumes:
        raise PlaqueError("The two sets label nothing in common. Check that they show one scan.")
    tables = tabulate_agreement(join_tallies(tallies), volumes)
    tables = {name: [row | {"simulated": simulated} for row in t] for name, t in tables.items()}
    return Agreement(tables, disagreements, tissues, simulated, notes)


def _tally(pair: Pair, one: LabelArray, other: LabelArray) -> Tally:
    tissues, grid = pair.settings.tissues, pair.first.volume.grid
    order, where = [*tissues, 0], np.nonzero(one | other)
    numbers, slices = np.unique(where[0], return_inverse=True)
    classes = classes_of(one[where], order), classes_of(other[where], order)
    size = grid.pixel_area, float(grid.spacing[0])
    return Tally(
        [*tissues.values(), UNLABELLED],
        [Place(pair.subject, pair.case, "", number, *size) for number in numbers.tolist()],
        count_confusions(slices, *classes, (len(numbers), len(order))),
    )


def _whole_volumes(labels: Volume, tissues: Tissues) -> list[float]:
    voxel = labels.grid.pixel_area * float(labels.grid.spacing[0])
    return [float(np.count_nonzero(labels.data == label)) * voxel for label in tissues]


def _read_pairs(first: Path, second: Path, notes: list[str], progress: Progress) -> Iterator[Pair]:
    ones, others = _label_files(first), _label_files(second)
    if len(ones) == len(others) == 1 and not (_is_study(first) or _is_study(second)):
        others = dict(zip(ones, others.values(), strict=True))
    if not (shared := [name for name in ones if name in others]):
        raise PlaqueError(
            f"{first} and {second} have no labelled case in common. Give two label files, two "
            "cases, or two studies whose cases have the same names."
        )
    if alone := sorted(ones.keys() ^ others.keys()):
        notes.append(f"Labelled in one study only, and left out: {', '.join(alone)}.")
    for name, _ in progress.each(shared):
        (path, case), (other_path, other_case) = ones[name], others[name]
        known = [each.settings for each in (case, other_case) if each] or [Settings()]
        if not same_tissues(known[0].tissues, known[-1].tissues):
            raise PlaqueError(f"{path} and {other_path} differ in [tissues]. List the same ones.")
        settings = known[0].model_copy(update={"simulated": any(s.simulated for s in known)})
        labels = _read(path, case, settings), _read(other_path, other_case, settings)
        yield Pair(case.subject if case else name, name, *labels, settings)


def _is_study(path: Path) -> bool:
    return path.is_dir() and not is_case(path)


def _label_files(path: Path) -> dict[str, tuple[Path, Case | None]]:
    """A case's labels are its results, or else its truth."""
    if not path.exists():
        raise PlaqueError(f"There is no {path}. Give a label file, a case or a study.")
    if not path.is_dir():
        folder = path.absolute().parent
        folder = folder.parent if folder.name.lower() in ("results", "edits") else folder
        case = Case(folder) if is_case(folder) else None
        return {case.name if case else "labels": (path, case)}
    found: dict[str, tuple[Path, Case | None]] = {}
    for case in find_cases(path):
        result = case.results / TISSUE_FILE
        labels = result if result.is_file() else case.label_file("truth")
        if labels and case.edit_store().read_notes().excluded is None:
            found[case.name] = labels, case
    return found


def _read(path: Path, case: Case | None, settings: Settings) -> Labels:
    name = (volume_name(path) or "").lower()
    is_input = case is not None and path.absolute().parent == case.folder
    chosen = case.settings.labels if case and is_input else {}
    volume = renumber(read_labels(path), "truth", settings.tissues, chosen, str(path))
    return Labels(volume, name in _PARTIAL)

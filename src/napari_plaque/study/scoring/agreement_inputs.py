"""Finding and pairing the labels that an agreement compares."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np

from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.files import PathLike
from napari_plaque.core.progress import Progress
from napari_plaque.core.resample import resample_labels
from napari_plaque.core.settings import Settings, subject_key
from napari_plaque.core.tissues import ARTIFACT, VESSEL_PARTS
from napari_plaque.core.volume import Volume
from napari_plaque.core.windows import grow
from napari_plaque.io.volumes import NamedLabels, read_labels, volume_name
from napari_plaque.pipeline.models import same_tissues
from napari_plaque.pipeline.segmentation import Segmentation
from napari_plaque.store.case import TISSUE_FILE, Case, named_path
from napari_plaque.store.folders import is_case
from napari_plaque.store.label_numbers import renumber
from napari_plaque.study.case import find_cases
from napari_plaque.study.examples import made_by
from napari_plaque.study.measuring.inputs import load_measured_exam, stale_warning
from napari_plaque.vessel.arteries import BESIDE_MM

NO_CASE = "labels"
# Under these names 0 means "not known", and elsewhere "not wall".
_PARTIAL = ("truth", "corrections", "reviewed")


class Labels(NamedTuple):
    """`partial` says that 0 means "not known". `stale` says why they are not up to date."""

    volume: Volume
    partial: bool = False
    reconstructed: Case | None = None
    stale: str | None = None


class Pair(NamedTuple):
    subject: str
    case: str
    first: Labels
    second: Labels
    settings: Settings


@dataclass(frozen=True, eq=False)
class Unsaved:
    """Labels in memory, which count as a file of this name among the case's results."""

    name: str
    labels: NamedLabels
    case: Case | None = None
    stale: str | None = None

    def __str__(self) -> str:
        return f'"{self.name}"'


Source: TypeAlias = PathLike | Unsaved
_Found: TypeAlias = tuple[Path | Unsaved, Case | None]


def read_pairs(
    first: Source, second: Source, notes: list[str], progress: Progress
) -> Iterator[Pair]:
    ones, others = _find_labels(first), _find_labels(second)
    spellings = {subject_key(name): name for name in ones}
    others = {n if n in ones else spellings.get(subject_key(n), n): at for n, at in others.items()}
    if len(ones) == len(others) == 1 and not (_is_study(first) or _is_study(second)):
        others = dict(zip(ones, others.values(), strict=True))
    if not (shared := [name for name in ones if name in others]):
        raise PlaqueError(
            f"{first} and {second} have no labelled case in common. Give two label files, two "
            "cases, or two studies whose cases have the same names."
        )
    if alone := sorted(ones.keys() ^ others.keys()):
        notes.append(f"Labelled on one side only, and left out: {', '.join(alone)}.")
    for name, _ in progress.each(shared):
        yield (pair := _pair(name, ones[name], others[name]))
    for side, source, found in (("first", first, ones), ("second", second, others)):
        if not isinstance(source, Unsaved) and Path(source).is_dir():
            kinds = {"results" if _name(found[name][0]) == "tissue" else "truth" for name in shared}
            taken, folder = " or else the ".join(sorted(kinds)), Path(source).absolute().name
            notes.append(f"The {side} set is the {taken} of {folder}.")
    is_loose = not any(case for _, case in (*ones.values(), *others.values()))
    if is_loose and pair.settings.tissues != VESSEL_PARTS:
        notes.append("The labels belong to no case, so numbers stand for the default tissues.")


def _pair(name: str, one: _Found, other: _Found) -> Pair:
    cases = [case for _, case in (one, other) if case]
    known = [case.settings for case in cases] or [Settings()]
    if not same_tissues(known[0].tissues, known[-1].tissues):
        raise PlaqueError(f"{one[0]} and {other[0]} differ in [tissues]. List the same ones.")
    names = {_name(one[0]), _name(other[0])}
    if (is_vessel := "vessel" in names) and names & {"tissue", *_PARTIAL}:
        raise PlaqueError(
            f"Of {one[0]} and {other[0]}, one is a vessel mask and one holds tissue. "
            "Choose two of a kind."
        )
    settings = known[0].model_copy(
        update={
            "simulated": any(each.simulated for each in known),
            "tissues": VESSEL_PARTS if is_vessel else known[0].tissues,
        }
    )
    first, second = (_read(*each, settings, is_vessel) for each in (one, other))
    return Pair(one[1].subject if one[1] else name, name, first, second, settings)


def _is_study(source: Source) -> bool:
    return not isinstance(source, Unsaved) and Path(source).is_dir() and not is_case(Path(source))


def _find_labels(source: Source) -> dict[str, _Found]:
    """A case's labels are its results, or else its truth."""
    if isinstance(source, Unsaved):
        return {source.case.name if source.case else NO_CASE: (source, source.case)}
    if not (path := Path(source)).exists():
        raise PlaqueError(f"There is no {path}. Give a label file, a case or a study.")
    if not path.is_dir():
        folder = named_path(path).parent
        folder = folder.parent if folder.name.lower() in ("results", "edits") else folder
        case = Case(folder) if is_case(folder) else None
        return {case.name if case else NO_CASE: (path, case)}
    found: dict[str, _Found] = {}
    for case in find_cases(source):
        result = case.results / TISSUE_FILE
        labels = result if result.is_file() else case.label_file("truth")
        if labels and case.edit_store().read_notes().excluded is None:
            found[case.name] = labels, case
    return found


def _name(source: Path | Unsaved) -> str:
    return (source.name if isinstance(source, Unsaved) else volume_name(source) or "").lower()


def _read(source: Path | Unsaved, case: Case | None, settings: Settings, is_vessel: bool) -> Labels:
    path = source if isinstance(source, Path) else None
    is_input = case and isinstance(source, Path) and source.absolute().parent == case.folder
    chosen = case.settings.labels if case and is_input else {}
    read = case.read_mask if case else read_labels
    labels = source.labels if isinstance(source, Unsaved) else read(source)
    role = "vessel" if is_vessel else "truth"
    volume = renumber(labels, role, settings.tissues, chosen, str(source))
    if case:
        volume = _without_excluded(volume, case)
    stale = source.stale if isinstance(source, Unsaved) else None
    if case and path:
        stale = stale_warning(case, path)
    return Labels(volume, _name(source) in _PARTIAL, made_by(case, path), stale)


def _without_excluded(labels: Volume, case: Case) -> Volume:
    """An excluded slice counts as artifact, also just beside its artery, where sets may differ."""
    store = case.edit_store()
    if not any(is_excluded for *_, is_excluded in store.read_notes().decisive):
        return labels
    exam = load_measured_exam(case)
    edits, left_out = store.load(exam), np.zeros(exam.grid.shape, dtype=np.uint8)
    for artery in edits.arteries(exam):
        _, rows, columns = grow(artery.window, BESIDE_MM / exam.grid.spacing, exam.grid.shape)
        left_out[edits.excluded_slices(artery), rows, columns] = ARTIFACT
    placed = resample_labels(Volume(left_out, exam.grid), labels.grid)
    return Volume(np.maximum(labels.data, placed), labels.grid)


def as_source(labels: Source | Segmentation | Volume) -> Source:
    if isinstance(labels, Segmentation):
        names = {**labels.exam.settings.tissues, ARTIFACT: "artifact"}
        return Unsaved("tissue", NamedLabels(labels.tissue, names))
    return Unsaved("labels", NamedLabels(labels, {})) if isinstance(labels, Volume) else labels

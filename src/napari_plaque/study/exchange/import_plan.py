"""Which series of a DICOM export becomes which contrast: proposed, then corrected by the user."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from napari_plaque.core.contrasts import contrast_key, contrast_name
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.io.dicom.contrasts import find_doubts, propose_contrasts, signature
from napari_plaque.io.dicom.pseudonyms import series_hash
from napari_plaque.io.dicom.series import Series, list_series
from napari_plaque.store.folders import find_file
from napari_plaque.store.pseudonym_keys import find_key
from napari_plaque.store.settings_file import read_settings, update_settings

LEAVE_OUT = "none"
_NOT_CONTRASTS = {"vessel", "truth", "edits", "results", "histology", "blockface", "microct"}


@dataclass(frozen=True)
class ImportPlan:
    """`doubts` says, by contrast, why the user has to confirm it. `confirmed` are their choices."""

    series: Sequence[Series]
    chosen: Mapping[str, Series]
    doubts: Mapping[str, str]
    confirmed: frozenset[str] = frozenset()

    @property
    def exams(self) -> list[tuple[str, str]]:
        """Each patient's exams, as marks that are good for comparing only."""
        return list(dict.fromkeys((one.patient, one.exam) for one in self.series if one.grid))

    def choose(self, contrast: str, key: str | None) -> "ImportPlan":
        """Give a contrast the series with this key, or leave it out. That settles its doubt."""
        name = _checked_name(contrast)
        series = None if key is None or key.strip().lower() == LEAVE_OUT else self._find(key)
        chosen = {
            other: one
            for other, one in self.chosen.items()
            if contrast_key(other) != contrast_key(name) and one is not series
        }
        doubts = {other: doubt for other, doubt in self.doubts.items() if other in chosen}
        if series is not None:
            chosen[name] = series
        return replace(self, chosen=chosen, doubts=doubts, confirmed=self.confirmed | {name})

    def corrected(self, pairs: Sequence[str]) -> "ImportPlan":
        """Apply choices written as "T1=5" or "T2=none"."""
        plan, seen = self, set[str]()
        for pair in (part for text in pairs for part in text.split(",") if part.strip()):
            contrast, _, key = (word.strip() for word in pair.partition("="))
            if not contrast or not key:
                raise PlaqueError(f'"{pair}" names no contrast and series. Write it like T1=5.')
            marks = {contrast_key(contrast), f"={key.lower()}"} - {f"={LEAVE_OUT}"}
            if marks & seen:
                raise PlaqueError(f'"{pair}" repeats a contrast or a series. Name each once.')
            plan, seen = plan.choose(contrast, key), seen | marks
        return plan

    def check(self) -> None:
        """Raise unless it can be imported as it stands."""
        if not self.chosen:
            mixed = len(self.exams) > 1
            cause = "The folder mixes patients or exams" if mixed else "No contrast is recognized"
            raise PlaqueError(
                f"{cause}. Choose the series, like --map T1=5 --map T2=7."
                + " Or make a case of each exam, with --all." * mixed
            )
        if len({one.patient for one in self.chosen.values()}) > 1:
            raise PlaqueError("These series belong to different patients. Choose those of one.")
        if len({one.exam for one in self.chosen.values()}) > 1:
            raise PlaqueError("These series belong to different exams. Each visit is a case.")
        if self.doubts:
            options = " ".join(f"--map {name}={self.chosen[name].key}" for name in self.doubts)
            raise PlaqueError(
                f"{' '.join(self.doubts.values())} Nothing was imported. Confirm with {options}, "
                f"or give another series, or {LEAVE_OUT}."
            )

    def _find(self, key: str) -> Series:
        by_key = {one.key: one for one in self.series}
        if (series := by_key.get(key.strip())) is None:
            raise PlaqueError(f"There is no series {key}. Choose one of {', '.join(by_key)}.")
        if series.problem:
            raise PlaqueError(series.problem)
        return series


def plan_import(
    source: str | Path, study: str | Path | None = None, progress: Progress = SILENT
) -> ImportPlan:
    """List the series of an export, and propose which is which contrast.

    Args:
        source: The folder or zip file of one exam.
        study: The study whose remembered choices win over a guess.
        progress: Told how far the listing is, and asked whether to stop.
    """
    return propose(list_series(Path(source), progress), study)


def propose(series: Sequence[Series], study: str | Path | None = None) -> ImportPlan:
    if len((blank := ImportPlan(series, {}, {})).exams) > 1:
        return blank
    table = read_settings(find_file(Path(study), "study.toml") if study else None).series
    key = find_key(Path(study)) if study and table else None
    entries = {}
    for one in series if table else ():
        text, stacks = signature(one, series), len({frame.stack for frame in one.slices})
        # Version 0.1 wrote the text itself, and took each stack for a volume.
        for entry in (text, *(f"{text}, volume {n + 1}" for n in range(stacks) if stacks > 1)):
            entries[entry] = entries[series_hash(entry, key) if key else entry] = text
    remembered = {_checked_name(name): entries.get(entry, entry) for name, entry in table.items()}
    chosen = propose_contrasts(series, remembered)
    return ImportPlan(series, chosen, find_doubts(series, chosen, remembered))


def remember_series(plan: ImportPlan, path: Path, key: bytes) -> None:
    """A guess never replaces what the study knows; the user's choice does."""
    written = read_settings(path if path.exists() else None).series
    known = {name: series_hash(entry, key) for name, entry in written.items()}
    learned = {
        name: series_hash(signature(one, [at for at in plan.series if at.exam == one.exam]), key)
        for name, one in plan.chosen.items()
        if name in plan.confirmed or name not in known
    }
    # One series cannot stand for two contrasts.
    merged = {name: text for name, text in known.items() if text not in learned.values()} | learned
    if merged != written:
        update_settings(path, {"series": merged}, replacing={"series"})


def _checked_name(contrast: str) -> str:
    name = contrast_name(contrast)
    if not re.fullmatch(r"\w[\w +-]{0,59}", name) or contrast_key(name) in _NOT_CONTRASTS:
        raise PlaqueError(
            f'"{contrast}" cannot name a contrast and its file. Use a name like T1 or T2star.'
        )
    return name

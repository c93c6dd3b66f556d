"""Make a case from the chosen series of a DICOM export."""

from pathlib import Path
from typing import Any, NamedTuple

from napari_plaque.core.contrasts import KNOWN_CONTRASTS
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.files import writing
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.io.dicom.contrasts import signature
from napari_plaque.io.dicom.pixels import read_series
from napari_plaque.io.dicom.pseudonyms import names_patient
from napari_plaque.io.volumes import write_volume
from napari_plaque.store.case import Case, named_path
from napari_plaque.store.folders import find_file, find_volume
from napari_plaque.store.settings_file import read_settings, update_settings
from napari_plaque.study.exchange.import_plan import LEAVE_OUT, ImportPlan
from napari_plaque.study.exchange.subjects import KEY_NAME, has_lost_key, is_pseudonym, subject_of


class Imported(NamedTuple):
    """`notes` are sentences for the user."""

    case: Case
    notes: list[str]


def import_case(
    plan: ImportPlan,
    folder: str | Path,
    *,
    visit: str | None = None,
    remember: bool = True,
    progress: Progress = SILENT,
) -> Imported:
    """Write the images into a new case, or add them to one. The folder above it is the study."""
    plan.check()
    folder = named_path(folder)
    if folder.parent.is_file():
        raise PlaqueError(f"{folder.parent} is a file. Name a case, such as study/s01.")
    if folder.is_file() or find_file(folder, "study.toml") or (folder / KEY_NAME).exists():
        raise PlaqueError(f"{folder} is a file or a study. Name a case, such as study/s01.")
    if present := [name for name in plan.chosen if find_volume(folder, name)]:
        raise PlaqueError(
            f"{folder} already has {', '.join(present)}, and images are never overwritten. "
            f"Choose a new case folder, or leave those out, like --map {present[0]}={LEAVE_OUT}."
        )
    values, notes = _case_settings(plan, folder)
    if visit:
        values["visit"] = visit
    is_new = not folder.exists()
    paths = {name: folder / f"{name}.nii.gz" for name in plan.chosen}
    try:
        for name, part in progress.each(paths):
            volume = read_series(plan.chosen[name], part.part(0, 0.7))
            write_volume(volume, paths[name], part.part(0.7, 1, f"Writing {name}"))
        case = Case(folder)
        if remember:
            _remember(plan, case.study_file)
        update_settings(case.settings_file, values)
    except BaseException:
        # Half a case would be segmented as a whole one, and would block a second try.
        with writing(folder):
            for path in paths.values():
                path.unlink(missing_ok=True)
            if is_new and folder.is_dir():
                folder.rmdir()
        raise
    return Imported(case, notes)


def _case_settings(plan: ImportPlan, folder: Path) -> tuple[dict[str, Any], list[str]]:
    own = read_settings(find_file(folder, "case.toml"))
    shared = read_settings(find_file(folder.parent, "study.toml"))
    values: dict[str, Any] = {"format": 1}
    notes = []
    if has_lost_key(folder.parent):
        notes.append(
            f"The study's hidden file {KEY_NAME} was missing, so a new one was made. If this "
            "patient is in the study already, copy their `subject` into case.toml."
        )
    series = next(iter(plan.chosen.values()))
    # Not refused: in data that were made anonymous, the ID is the study's own code.
    if names_patient(folder.name, series):
        notes.append(
            "The case's name holds the patient's name, ID or a date from the headers, and tables "
            "and reports show it. Unless it is a study code, rename the folder."
        )
    subject = subject_of(series, folder.parent)
    if is_pseudonym(own.subject) and own.subject != subject:
        raise PlaqueError(f"{folder} holds another patient's images. Choose a new case folder.")
    if subject and not own.subject:
        values["subject"] = subject
    elif not own.subject:
        notes.append(
            "The headers do not tell patients apart, so the subject is the folder's name. "
            "Give the visits of one patient the same `subject` in case.toml."
        )
    listed = own.contrasts or shared.contrasts
    if not shared.contrasts and set(plan.chosen) - set(listed or KNOWN_CONTRASTS):
        present = listed or [name for name in KNOWN_CONTRASTS if find_volume(folder, name)]
        values["contrasts"] = list(dict.fromkeys([*present, *plan.chosen]))
    elif listed and (unused := [name for name in plan.chosen if name not in listed]):
        notes.append(f"To use {', '.join(unused)}, add to `contrasts` in the settings.")
    return values, notes


def _remember(plan: ImportPlan, path: Path) -> None:
    """A guess never replaces what the study knows; the user's choice does."""
    known = read_settings(path if path.exists() else None).series
    learned = {
        name: signature(series, [one for one in plan.series if one.exam == series.exam])
        for name, series in plan.chosen.items()
        if name in plan.confirmed or name not in known
    }
    # One series cannot stand for two contrasts.
    merged = {name: text for name, text in known.items() if text not in learned.values()} | learned
    if merged != known:
        update_settings(path, {"format": 1, "series": merged}, replacing={"series"})

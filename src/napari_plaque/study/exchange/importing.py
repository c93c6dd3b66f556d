"""Make a case from the chosen series of a DICOM export."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from napari_plaque.core.contrasts import KNOWN_CONTRASTS
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.files import writing
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.core.settings import Settings
from napari_plaque.io.dicom.contrasts import other_parts
from napari_plaque.io.dicom.pixels import read_series
from napari_plaque.io.dicom.privacy import HIDDEN, hide_spellings
from napari_plaque.io.dicom.pseudonyms import exam_hash, frame_hash, pseudonym, shifted_day
from napari_plaque.io.dicom.series import Series
from napari_plaque.io.volumes import list_volumes, read_volume, write_volume
from napari_plaque.store.case import Case, named_path
from napari_plaque.store.folders import children, find_file, find_volume, is_case
from napari_plaque.store.pseudonym_keys import RELEASED_KEY, is_pseudonym, study_key, subjects_of
from napari_plaque.store.settings_file import read_settings, update_settings
from napari_plaque.study.exchange.import_plan import LEAVE_OUT, ImportPlan, remember_series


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
    """Write the images of one exam into a new case, or add them to its case.

    Args:
        plan: What `plan_import` has proposed, with your corrections.
        folder: The case. The folder above it is the study.
        visit: The visit's name, such as "baseline".
        remember: Whether the study proposes the same series for its next exam.
        progress: Told how far the import is, and asked whether to stop.
    """
    plan.check()
    folder = named_path(folder)
    if folder.parent.is_file():
        raise PlaqueError(f"{folder.parent} is a file. Name a case, such as study/s01.")
    if folder.is_file() or find_file(folder, "study.toml") or (folder / RELEASED_KEY).exists():
        raise PlaqueError(f"{folder} is a file or a study. Name a case, such as study/s01.")
    if present := [name for name in plan.chosen if find_volume(folder, name)]:
        raise PlaqueError(
            f"{folder} already has {', '.join(present)}, and images are never overwritten. "
            f"Choose a new case folder, or choose {LEAVE_OUT} for those contrasts."
        )
    key, notes = study_key(folder.parent)
    own = read_settings(find_file(folder, "case.toml"))
    shared = read_settings(find_file(folder.parent, "study.toml"))
    settings = shared.overridden_by(own)
    values = {"format": settings.format, **_identity(plan, folder, own, key, notes)}
    values |= _contrast_list(plan, folder, own, shared, notes) | {"visit": visit or None}
    is_new = not folder.exists()
    paths = {name: folder / f"{name}.nii.gz" for name in plan.chosen}
    try:
        values["frame"] = _write_images(plan, paths, settings, key, notes, progress)
        case = Case(folder)
        if remember:
            remember_series(plan, case.study_file, key)
        update_settings(case.settings_file, {k: v for k, v in values.items() if v is not None})
    except BaseException:
        # Half a case would be segmented as a whole one, and would block a second try.
        with writing(folder):
            for path in paths.values():
                path.unlink(missing_ok=True)
            if is_new and folder.is_dir():
                folder.rmdir()
        raise
    return Imported(case, [*notes, *_left_out(plan)])


def next_case_name(study: Path | None) -> str:
    """s01, or one past the highest such name in the study."""
    names = [path.name.lower() for path in children(study)] if study else []
    numbers = [int(name[1:]) for name in names if re.fullmatch(r"s[0-9]{1,6}", name)]
    return f"s{max(numbers, default=0) + 1:02}"


def check_study(study: Path, source: Path) -> None:
    if study.resolve().is_relative_to(source.resolve()):
        raise PlaqueError("The export is never changed. Choose a study folder outside it.")
    if study.is_file() or is_case(study):
        raise PlaqueError(f"{study} is a file or a case. Choose the folder that holds the cases.")


def case_target(source: Path, study: Path, name: str) -> Path:
    """Nothing here is taken from the export, which names the patient."""
    check_study(study, source)
    if not re.fullmatch(r"\w([\w .+-]{0,78}\w)?", name.strip()):
        raise PlaqueError("Name the case with letters, digits and hyphens, such as s01.")
    return study / name.strip()


def series_held(folder: Path, listed: Sequence[Series]) -> Series | None:
    """One of these whose voxels the case holds. That tells the exam where case.toml does not."""
    for path in _images_of(folder).values():
        with suppress(PlaqueError):
            grid = list_volumes(path)[0].grid
            for one in listed:
                is_in_place = grid and one.grid and one.grid.matches(grid)
                if is_in_place and np.array_equal(read_series(one).data, read_volume(path).data):
                    return one
    return None


def _images_of(folder: Path) -> dict[str, Path]:
    with suppress(PlaqueError):
        return Case(folder).image_files()
    return {}


def _identity(
    plan: ImportPlan, folder: Path, own: Settings, key: bytes, notes: list[str]
) -> dict[str, Any]:
    header = next(iter(plan.chosen.values())).header
    # Not refused: in data that were made anonymous, the ID is the study's own code.
    if folder.name[0] != "." and HIDDEN in hide_spellings(folder.name, header):
        notes.append(
            "The case's name holds the patient's name, ID or a date from the headers, and tables "
            "and reports show it. Unless it is a study code, rename the folder."
        )
    subject = pseudonym(header, key) or pseudonym(header, key, subjects_of(folder.parent))
    if is_pseudonym(own.subject) and own.subject != subject:
        raise PlaqueError(f"{folder} holds another patient's images. Choose a new case folder.")
    held = None if own.exam else series_held(folder, plan.series)
    exam = own.exam or (held and exam_hash(held.header, key))
    if exam and exam != exam_hash(header, key):
        raise PlaqueError(
            f"{folder} holds images of another exam. Each visit is a case: choose a new folder."
        )
    # By the pseudonym, so that visits stay comparable whatever the user calls the subject.
    patient, subject = subject or own.subject, own.subject or subject
    if not subject:
        notes.append(
            "The headers do not tell patients apart, so the subject is the folder's name. "
            "Give the visits of one patient the same `subject` in case.toml."
        )
    if not exam and _images_of(folder):
        notes.append("The case does not say which exam it holds. Check that this is the same one.")
        return {"subject": subject}
    day = shifted_day(header, key, patient) if patient and own.day is None else own.day
    return {"subject": subject, "day": day, "exam": exam_hash(header, key)}


def _contrast_list(
    plan: ImportPlan, folder: Path, own: Settings, shared: Settings, notes: list[str]
) -> dict[str, Any]:
    listed = own.contrasts or shared.contrasts
    if not shared.contrasts and set(plan.chosen) - set(listed or KNOWN_CONTRASTS):
        present = listed or [name for name in KNOWN_CONTRASTS if find_volume(folder, name)]
        return {"contrasts": list(dict.fromkeys([*present, *plan.chosen]))}
    if listed and (unused := [name for name in plan.chosen if name not in listed]):
        notes.append(f"To use {', '.join(unused)}, add to `contrasts` in the settings.")
    return {}


def _write_images(
    plan: ImportPlan,
    paths: dict[str, Path],
    settings: Settings,
    key: bytes,
    notes: list[str],
    progress: Progress,
) -> str | None:
    """Write all in the frame of reference of the case's first image, and return its hash."""

    def by_rank(images: dict[str, Path]) -> list[str]:
        return sorted(images, key=lambda name: name != settings.reference_contrast)

    folder = next(iter(paths.values())).parent
    present = _images_of(folder)
    first = by_rank(present or paths)[0]
    known = series_held(folder, plan.series) if present and not settings.frame else None
    known = known if present else plan.chosen[first]
    frame = frame_hash(known.header, key) if known else settings.frame
    for name, part in progress.each(by_rank(paths)):
        volume = read_series(plan.chosen[name], part.part(0, 0.5))
        if frame_hash(plan.chosen[name].header, key) != frame:
            from napari_plaque.register.frames_of_reference import into_frame_of

            reference = read_volume((present | paths)[first])
            outcome = "and could not be aligned in 3D. Check that the two overlay"
            if placed := into_frame_of(reference, volume, part.part(0.5, 0.8, f"Aligning {name}")):
                moved = np.linalg.norm(placed.grid.center - volume.grid.center)
                volume, outcome = placed, f"so it was aligned in 3D, by {moved:.1f} mm"
            notes.append(f"{name} has another frame of reference than {first}, {outcome}.")
        write_volume(volume, paths[name], part.part(0.8, 1, f"Writing {name}"))
    return frame


def _left_out(plan: ImportPlan) -> Iterator[str]:
    for name, series in plan.chosen.items():
        rest = [one for one in other_parts(series, plan.series) if one not in plan.chosen.values()]
        if rest:
            keys = ", ".join(f"{one.key} ({one.kind})" if one.kind else one.key for one in rest)
            yield f"{name} is series {series.key}. The rest of that series was left out: {keys}."

"""What a file or folder holds, in lines for a person. No voxels are loaded to describe an image."""

import json
from collections import Counter
from pathlib import Path

from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.io.entries import check_exists, spell_shape
from napari_plaque.io.label_tables import LABEL_TABLE_SUFFIXES, read_label_table
from napari_plaque.io.suffixes import PICTURE_SUFFIXES, suffix_of
from napari_plaque.io.volumes import is_dicom_source, list_volumes, volume_name
from napari_plaque.io.volumes.segments import read_segments
from napari_plaque.store.case import Case, named_path
from napari_plaque.store.folders import children
from napari_plaque.store.settings_file import STARTER
from napari_plaque.study.case import NoCases, find_cases
from napari_plaque.study.exchange.listings import (
    series_table,
    spell_entry,
    spell_numbers,
    spell_steps,
)


def describe(source: str | Path, progress: Progress = SILENT) -> list[str]:
    """For a volume, DICOM folder, slide, stack, outline or landmark file, model, case or study."""
    path = Path(source)
    if path.suffix.lower() == ".plaque" or (str(source).lower() == STARTER and not path.exists()):
        return _describe_model(source)
    check_exists(path)
    if cases := _cases_in(path):
        from napari_plaque.study.exchange.describing_cases import describe_case, describe_study

        is_one = cases[0].folder == named_path(path)
        return describe_case(cases[0]) if is_one else describe_study(cases, progress)
    if path.suffix.lower() in LABEL_TABLE_SUFFIXES:
        return _describe_label_table(path)
    if path.is_file() and not suffix_of(path):
        from napari_plaque.study.exchange.marks import is_marks_file

        if is_marks_file(path):
            return _describe_marks(path)
    if suffix_of(path) in PICTURE_SUFFIXES:
        from napari_plaque.io.slides.pictures import is_picture

        if is_picture(path):
            return _describe_picture(path)
    if is_dicom_source(path):
        from napari_plaque.study.exchange.import_plan import plan_import

        plan = plan_import(path, progress=progress)
        return [f"DICOM: {len(plan.series)} series", *series_table(plan), *plan.doubts.values()]
    return _describe_volumes(path, progress)


def _cases_in(path: Path) -> list[Case]:
    """None for a bare export, whose folders may be named after contrasts, and after patients."""
    try:
        cases = find_cases(path) if path.is_dir() else []
    except NoCases:
        return []
    is_export = all(
        not any(map(Path.exists, case.settings_files))
        and not any(file.is_file() and volume_name(file) for file in children(case.folder))
        for case in cases
    )
    return [] if cases and is_export and is_dicom_source(path) else cases


def _describe_volumes(path: Path, progress: Progress) -> list[str]:
    entries = list_volumes(path, progress)
    if len(entries) > 1:
        lines = [f"{len(entries)} volumes; choose one with --series"]
        lines += [f"  {one.key}: {spell_entry(one)}  {one.description}".rstrip() for one in entries]
    elif entries[0].problem:
        raise PlaqueError(entries[0].problem)
    else:
        lines = [f"Volume: {spell_entry(entries[0])}"]
        if (grid := entries[0].grid) and grid.anatomical:
            origin = spell_numbers(grid.affine[:3, 3], ", ")
            lines.append(f"First voxel at {origin} mm (LPS)")
    if segments := read_segments(path):
        names = ", ".join(each.name or str(each.value) for each in segments)
        return [f"Labels: {spell_entry(entries[0])}", f"Segments: {names}"]
    return lines


def _describe_picture(path: Path) -> list[str]:
    from napari_plaque.io.slides.pictures import open_picture

    picture = open_picture(path)
    size = "pixel size unknown"
    if picture.pixel_mm:
        size = f"{spell_numbers([1000 * mm for mm in picture.pixel_mm[::-1]])} µm each"
    shapes = [spell_shape(level.shape[:2]) for level in picture.levels]
    lines = [f"Picture: {shapes[0]} pixels, {size}, {'color' if picture.rgb else 'gray'}"]
    return lines + [f"Smaller levels: {', '.join(shapes[1:])}"] * (len(shapes) > 1)


def _describe_label_table(path: Path) -> list[str]:
    lines = [
        f"{label} = {json.dumps(name, ensure_ascii=False)}"
        for label, name in read_label_table(path).items()
    ]
    return [
        "Label names. To use this numbering, put these lines in study.toml:",
        "[labels]",
        *lines,
    ]


def _describe_marks(path: Path) -> list[str]:
    from napari_plaque.study.exchange.marks import read_marks

    outlines, landmarks, notes = read_marks(path)
    lines = []
    if outlines or landmarks is None:
        counts = Counter(each.name or "(no class)" for each in outlines)
        lines += [f"Outlines: {len(outlines)}", *(f"  {name}: {n}" for name, n in counts.items())]
    if landmarks:
        count, axes = landmarks.points.shape
        paired = ", each with a partner in a moving image" * (landmarks.partners is not None)
        lines.append(f"Points: {count}, in {'pixels' if axes == 2 else 'patient mm (LPS)'}{paired}")
    return lines + notes


def _describe_model(source: str | Path) -> list[str]:
    from napari_plaque.store.models import load_model

    model = load_model(source)
    card, data = model.card, model.card.trained_on
    return [
        f"Model: {model.summary}; {data.cases} cases, {data.slices} slices",
        f"Protocol: {card.protocol}",
        f"Contrasts: {', '.join(card.contrasts)}",
        f"Preprocessing: {spell_steps(card.preprocess)}",
        "Tissues:",
        *(f"  {n} {name}: {data.voxels.get(n, 0):,} voxels" for n, name in card.tissues.items()),
        f"SHA-256: {model.sha256}",
    ]

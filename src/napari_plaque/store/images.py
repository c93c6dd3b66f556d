"""A case's images as one exam. DICOM folders among them are checked as by `import`."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from napari_plaque.core.contrasts import contrast_name
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.progress import Progress
from napari_plaque.core.settings import Settings
from napari_plaque.core.volume import Volume
from napari_plaque.io.entries import choose_entry
from napari_plaque.io.volumes import list_volumes, read_entry
from napari_plaque.pipeline.exam import Exam


def read_exam(
    files: Mapping[str, Path], vessel: Volume | None, settings: Settings, progress: Progress
) -> Exam:
    """Another exam is refused, and a series in another frame of reference is aligned in 3D."""
    entries = {
        name: choose_entry(files[name], list_volumes(files[name], part), None)
        for name, part in progress.part(0, 0.2).each(files)
    }
    exams = {entry.exam: files[name] for name, entry in entries.items() if entry.exam}
    if len(exams) > 1:
        first, other, *_ = exams.values()
        raise PlaqueError(
            f"{first} and {other.name} belong to different patients or exams. Each visit is a "
            "case: move one away. If only an anonymizer has set them apart, convert them to NIfTI."
        )
    images = {
        name: read_entry(files[name], entries[name], part.part(0, 1, f"Reading {name}"))
        for name, part in progress.part(0.2, 1).each(files)
    }
    exam = Exam(images, vessel, settings)
    frames = {contrast_name(name): entry.frame for name, entry in entries.items() if entry.frame}
    if len(set(frames.values())) < 2:
        return exam
    from napari_plaque.register.frames_of_reference import into_frame_of

    placed = dict(exam.images)
    for name, frame in frames.items():
        if frame != frames.get(exam.reference):
            part = progress.part(1, 1, f"Aligning {name}")
            placed[name] = into_frame_of(placed[exam.reference], placed[name], part) or placed[name]
    return replace(exam, images=placed)

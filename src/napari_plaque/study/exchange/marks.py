"""Files of outlines or landmarks, some of whose formats can hold either."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from napari_plaque.core.errors import PlaqueError
from napari_plaque.io.landmarks import LANDMARK_SUFFIXES, Landmarks, read_landmarks
from napari_plaque.io.outlines import OUTLINE_SUFFIXES, Outline, read_outlines


class Marks(NamedTuple):
    """`notes` say what the file holds that is neither."""

    outlines: list[Outline]
    landmarks: Landmarks | None
    notes: list[str]


def is_marks_file(path: Path) -> bool:
    if path.suffix.lower() == ".zip":
        from napari_plaque.io.dicom.header import is_dicom

        return path.is_file() and not is_dicom(path)
    return path.is_file() and path.suffix.lower() in (*OUTLINE_SUFFIXES, *LANDMARK_SUFFIXES)


def read_marks(path: Path) -> Marks:
    suffix = path.suffix.lower()
    if suffix not in OUTLINE_SUFFIXES or path.name.lower().endswith(".mrk.json"):
        return _only_points(read_landmarks(path))
    landmarks = None
    if suffix in LANDMARK_SUFFIXES:
        with suppress(PlaqueError):
            landmarks = read_landmarks(path)
    if landmarks and suffix == ".json":
        return _only_points(landmarks)
    notes: list[str] = []
    outlines = read_outlines(path, on_left_out=notes.append)
    if landmarks and not outlines:
        return _only_points(landmarks)
    return Marks(outlines, landmarks, notes)


def _only_points(landmarks: Landmarks) -> Marks:
    left_out = ", ".join(landmarks.left_out)
    return Marks([], landmarks, [f"Left out: {left_out}."] if left_out else [])

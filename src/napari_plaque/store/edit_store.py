"""The edits/ folder of a case."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from filelock import FileLock, Timeout

from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.files import digest_files, read_json, write_text, writing
from napari_plaque.io.volumes import read_labels, volume_files, write_volume
from napari_plaque.pipeline.edits import EDIT_VOLUMES, NO_EDITS, NOTES_FORMAT, Edits, Notes
from napari_plaque.pipeline.exam import Exam
from napari_plaque.pipeline.section_edits import HistologyEdits
from napari_plaque.store.folders import find_volume

NOTES_NAME = "notes.json"
_LOCK_SECONDS = 10


class ChangedElsewhere(PlaqueError):
    """Another window or program has saved this case since it was opened here."""


class EditStore:
    """Each file is replaced whole and stands on its own, so any mix of old and new ones opens."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._saved = NO_EDITS
        self._seen: dict[str, str] = {}

    def digests(self) -> dict[str, str]:
        paths = {name: find_volume(self.folder, name) for name in EDIT_VOLUMES}
        found = {name: digest_files(volume_files(path)) for name, path in paths.items() if path}
        if (self.folder / NOTES_NAME).is_file():
            found["notes"] = digest_files([self.folder / NOTES_NAME])
        return found

    def load(self, exam: Exam) -> Edits:
        # The notes say whether this version can read the rest.
        self.read_notes()
        # Taken before the load: a save that lands during it then shows up as a conflict.
        self._seen = self.digests()
        volumes = {
            name: exam.on_grid(read_labels(path).volume, str(path))
            for name in EDIT_VOLUMES
            if (path := find_volume(self.folder, name))
        }
        self._saved = Edits(**volumes, notes=self.read_notes())
        return self._saved

    def read_notes(self) -> Notes:
        path = self.folder / NOTES_NAME
        if not path.is_file():
            return Notes()
        try:
            values = read_json(path)
            if values["format"] > NOTES_FORMAT:
                raise PlaqueError(f"{path} was saved by a newer napari-plaque. Update to open it.")
            notes = Notes.model_validate(values)
            json.dumps(notes.model_dump(), allow_nan=False)
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise PlaqueError(
                f"{path} is damaged. Restore it from a backup, or move it away to open the case "
                "without its shifts, grades and exclusions."
            ) from error
        return notes

    def save(self, edits: Edits, exam: Exam) -> None:
        """Write what differs from the last load or save, unless someone else has saved since."""
        with self.locked():
            if self.digests() != self._seen:
                raise ChangedElsewhere(
                    f"Another window or program has changed {self.folder} since this one opened "
                    "it, so nothing was overwritten."
                )
            try:
                self._write_changes(edits, exam)
            finally:
                self._seen = self.digests()

    def _write_changes(self, edits: Edits, exam: Exam) -> None:
        # The notes go first, since they carry the format's version.
        if edits.notes != self._saved.notes or "notes" not in self._seen:
            text = edits.notes.model_dump(mode="json", exclude_defaults=True)
            write_text(
                self.folder / NOTES_NAME, json.dumps({"format": NOTES_FORMAT} | text, indent=1)
            )
            self._saved = replace(self._saved, notes=edits.notes)
        for name in EDIT_VOLUMES:
            labels = getattr(edits, name)
            if labels is not getattr(self._saved, name):
                path = find_volume(self.folder, name) or self.folder / f"{name}.nii.gz"
                if labels is None:
                    path.unlink(missing_ok=True)
                else:
                    write_volume(exam.as_stored(labels), path)
                self._saved = replace(self._saved, **{name: labels})

    @contextmanager
    def locked(self) -> Iterator[None]:
        with writing(self.folder):
            self.folder.mkdir(parents=True, exist_ok=True)
            try:
                with FileLock(self.folder / ".lock", timeout=_LOCK_SECONDS):
                    yield
            except Timeout as error:
                raise PlaqueError(f"Another program is still saving to {self.folder}.") from error


EDITS_FORMAT = 1


EDITS_NAME = "histology.json"


class HistologyStore:
    def __init__(self, store: EditStore) -> None:
        self._store = store
        self.path: Path = store.folder / EDITS_NAME
        self._seen = b""

    def load(self) -> HistologyEdits:
        try:
            self._seen = self._on_disk()
            if not self.path.is_file():
                return HistologyEdits()
            values = json.loads(self._seen)
            if values.pop("format") > EDITS_FORMAT:
                raise PlaqueError(f"{self.path} was saved by a newer napari-plaque. Update it.")
            return HistologyEdits.model_validate(values)
        except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
            raise PlaqueError(
                f"{self.path} is damaged. Restore it from a backup, or move it away to go on "
                "without its landmarks, outlines and choices."
            ) from error

    def save(self, edits: HistologyEdits) -> None:
        """Unless someone else has saved since the last load or save."""
        text = json.dumps({"format": EDITS_FORMAT} | edits.model_dump(exclude_defaults=True))
        with self._store.locked():
            if self._on_disk() != self._seen:
                raise ChangedElsewhere(
                    f"Another window or program has changed {self.path} since this one opened "
                    "it, so nothing was overwritten."
                )
            write_text(self.path, text)
            self._seen = text.encode()

    def _on_disk(self) -> bytes:
        return self.path.read_bytes() if self.path.is_file() else b""

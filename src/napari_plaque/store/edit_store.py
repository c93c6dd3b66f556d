"""A folder of edits: one reader's work on a case, for MRI and histology alike."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, TypeVar

from filelock import FileLock, Timeout
from pydantic import BaseModel

from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.files import atomic_write, digest_files, read_json, write_text, writing
from napari_plaque.core.grid import Grid
from napari_plaque.core.orientation import upright
from napari_plaque.io.volumes import list_volumes, read_labels, volume_files, write_volume
from napari_plaque.pipeline.edits import EDIT_VOLUMES, NO_EDITS, Edits, Notes
from napari_plaque.pipeline.exam import Exam
from napari_plaque.pipeline.section_edits import HistologyEdits
from napari_plaque.pipeline.slice_numbers import renumber_notes, renumber_sections
from napari_plaque.store.folders import find_volume
from napari_plaque.store.provenance import read_record

EDITS_FORMAT = 2
MODEL_NAME = "model.json"
_TRACED_NAME = "traced.json"
_LOCK_SECONDS = 10
_HOLDS = {
    "notes": "shifts, grades and exclusions",
    "histology": "landmarks, outlines and choices",
}
_KINDS: dict[str, Any] = {"notes": Notes, "histology": HistologyEdits}
Record = TypeVar("Record", Notes, HistologyEdits)


class ChangedElsewhere(PlaqueError):
    """Another window or program has saved this case since it was opened here."""


class ModelChoice(BaseModel, defer_build=True):
    """`instead_of` is the digest of the model that the settings named when `file` was chosen."""

    format: Literal[2] = 2
    file: str | None
    instead_of: str | None


class EditStore:
    """Each file is replaced whole and stands on its own, so any mix of old and new ones opens.

    `results` are those made from these edits. `own_mask` is a mask of the case that wins over an
    outline which was only traced.
    """

    def __init__(
        self, folder: Path, results: Path | None = None, own_mask: Path | None = None
    ) -> None:
        self.folder = folder
        self._results, self._own_mask = results or folder, own_mask
        self._saved = NO_EDITS
        self._seen: dict[str, str] = {}
        self._stored_notes = Notes()

    def files(self) -> dict[str, Path]:
        """Those that exist, by the field of `Edits` that each holds."""
        paths = {name: find_volume(self.folder, name) for name in EDIT_VOLUMES}
        paths |= {name: self._record_file(name) for name in _HOLDS}
        return {name: path for name, path in paths.items() if path and path.exists()}

    def digests(self) -> dict[str, str]:
        return {
            name: digest_files([path] if name in _HOLDS else volume_files(path))
            for name, path in self.files().items()
        }

    def last_seen(self) -> tuple[dict[str, str], Notes]:
        """The digests and stored notes of the last load or save; without any, the present ones."""
        if self._saved is NO_EDITS:
            return self.digests(), self.read_notes()
        return self._seen, self._stored_notes

    def drawn_vessel(self) -> Path | None:
        """The file of the outline, unless it is still as `save_tracing` wrote it."""
        path = find_volume(self.folder, "vessel")
        with suppress(OSError, ValueError, LookupError, TypeError):
            if path and read_json(self.folder / _TRACED_NAME)["sha256"] == digest_files([path]):
                return None
        return path

    def vessel_file(self) -> Path | None:
        """The outline here, if it is the one in use."""
        return self.drawn_vessel() if self._own_mask else find_volume(self.folder, "vessel")

    def read_notes(self) -> Notes:
        """As stored: the slice numbers may be those of an earlier reference."""
        return self._read("notes", Notes)[0]

    def read_histology(self) -> HistologyEdits:
        return self._read("histology", HistologyEdits)[0]

    def load(self, exam: Exam) -> Edits:
        # The notes say whether this version can read the rest.
        self._stored_notes = self.read_notes()
        # Taken before the load: a save that lands during it then shows up as a conflict.
        self._seen = self.digests()
        paths = self.files() | {"vessel": self.vessel_file()}
        volumes = {
            name: exam.on_grid(read_labels(path).volume, str(path))
            for name in EDIT_VOLUMES
            if (path := paths.get(name))
        }
        notes = self._load("notes", Notes, renumber_notes, exam)
        if "vessel" not in volumes and (said := self._tracer_notes()) is not None:
            notes = notes.with_tracer_notes(said.arteries)
        self._saved = Edits(
            **volumes,
            notes=notes,
            histology=self._load("histology", HistologyEdits, renumber_sections, exam),
        )
        return self._saved

    def save(self, edits: Edits, exam: Exam) -> None:
        """Write what differs from the last load or save, unless someone else has saved since.

        Work on the sections does not get in the way of work on the MRI.
        """
        changes = edits.changes_from(self._saved)
        names = ["histology"] * ("histology" in changes)
        if changes != {"histology"}:
            # The notes go first, since they carry the format's version.
            names += ["notes", *EDIT_VOLUMES]
        with self._changing(*names):
            for name in names:
                if name in changes or (name == "notes" and name not in self._seen):
                    self._write(name, getattr(edits, name), exam)

    def save_tracing(self, source: Path) -> None:
        """Keep a traced outline, unless a person has drawn one. It stays until they change it."""
        with self._changing("vessel"):
            if self.drawn_vessel() is None:
                with atomic_write(self.folder / "vessel.nii.gz") as draft:
                    draft.write_bytes(source.read_bytes())
                mark = {"format": EDITS_FORMAT, "sha256": digest_files([source])}
                write_text(self.folder / _TRACED_NAME, json.dumps(mark))

    def in_format_1(self) -> list[str]:
        """What `migrate` has yet to do."""
        files, last = self.files(), read_record(self._results).get("segment", {})
        has_model = "version" not in last and last.get("model_file")
        return [
            *["vessel"] * ("vessel" not in files and (self._results / "vessel.nii.gz").is_file()),
            *["model"] * bool(has_model and not (self.folder / MODEL_NAME).exists()),
            *(n for n, kind in _KINDS.items() if n in files and self._read(n, kind)[1] is None),
        ]

    def migrate(self, exam: Exam) -> None:
        """After `load`: take into the edits what format 1 left to the results."""
        for name in self.in_format_1():
            if name == "vessel":
                self.save_tracing(self._results / "vessel.nii.gz")
            elif name == "model":
                file = read_record(self._results)["segment"]["model_file"]
                choice = ModelChoice(file=file, instead_of=None)
                write_text(self.folder / MODEL_NAME, choice.model_dump_json())
            else:
                with self._changing(name):
                    self._write(name, getattr(self._saved, name), exam)

    def _tracer_notes(self) -> Notes | None:
        """Those of a mask that lies outside the edits; None where the stored notes hold."""
        if self._own_mask and self._own_mask.parent != self._results:
            return Notes()
        said = read_record(self._results).get("trace", {}).get("notes")
        return None if said is None else Notes(arteries=said)

    def _record_file(self, name: str) -> Path:
        return self.folder / f"{name}.json"

    def _read(self, name: str, kind: type[Record]) -> tuple[Record, Grid | None]:
        """The record, and the grid whose slices it counts."""
        path = self._record_file(name)
        if not path.is_file():
            return kind(), None
        try:
            values = dict(read_json(path))
            if values.pop("format") > EDITS_FORMAT:
                raise PlaqueError(f"{path} was saved by a newer napari-plaque. Update to open it.")
            grid = values.pop("grid", None)
            record = kind.model_validate(values)
            json.dumps(record.model_dump(), allow_nan=False)
            return record, grid and Grid(grid["shape"], grid["affine"])
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise PlaqueError(
                f"{path} is damaged. Restore it from a backup, or move it away to open the case "
                f"without its {_HOLDS[name]}."
            ) from error

    def _load(
        self,
        name: str,
        kind: type[Record],
        renumber: Callable[[Record, Grid, Grid], Record],
        exam: Exam,
    ) -> Record:
        record, grid = self._read(name, kind)
        if record == kind():
            return record
        return renumber(record, grid or self._format_1_grid() or exam.grid, exam.grid)

    def _format_1_grid(self) -> Grid | None:
        """Format 1 did not name the grid of its slice numbers, but wrote its volumes on it."""
        for path in (
            self._results / "confidence.nii.gz",
            *(self.folder / f"{name}.nii.gz" for name in reversed(EDIT_VOLUMES)),
            self._results / "vessel.nii.gz",
            self._results / "truth.nii.gz",
        ):
            with suppress(PlaqueError):
                if path.is_file() and (grid := list_volumes(path)[0].grid):
                    return upright(grid)
        return None

    def _write(self, name: str, value: Any, exam: Exam) -> None:
        if isinstance(value, BaseModel):
            grid = {"shape": exam.grid.shape, "affine": exam.grid.affine.tolist()}
            values = value.model_dump(mode="json", exclude_defaults=True)
            text = json.dumps({"format": EDITS_FORMAT, **values, "grid": grid})
            write_text(self._record_file(name), text)
            if isinstance(value, Notes):
                self._stored_notes = value
        else:
            path = find_volume(self.folder, name) or self.folder / f"{name}.nii.gz"
            if value is None:
                path.unlink(missing_ok=True)
            else:
                write_volume(exam.as_stored(value), path)
        self._saved = replace(self._saved, **{name: value})

    @contextmanager
    def _changing(self, *names: str) -> Iterator[None]:
        """Lock the folder, and refuse if one of these files is not as it was last seen."""
        with writing(self.folder):
            self.folder.mkdir(parents=True, exist_ok=True)
            try:
                lock = FileLock(self.folder / ".lock").acquire(timeout=_LOCK_SECONDS)
            except Timeout as error:
                raise PlaqueError(f"Another program is still saving to {self.folder}.") from error
            with lock:
                found = self.digests()
                if any(found.get(name) != self._seen.get(name) for name in names):
                    raise ChangedElsewhere(
                        f"Another window or program has changed {self.folder} since this one "
                        "opened it, so nothing was overwritten."
                    )
                try:
                    yield
                finally:
                    others = {name: at for name, at in self._seen.items() if name not in names}
                    self._seen = others | {n: at for n, at in self.digests().items() if n in names}

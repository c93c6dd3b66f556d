"""A case folder: which of its files is what, and reading them."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TypeAlias

from napari_plaque.core.contrasts import KNOWN_CONTRASTS, contrast_key
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.files import PathLike, digest_files
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.core.settings import Settings
from napari_plaque.core.tissues import VESSEL_PARTS, Tissues
from napari_plaque.core.volume import Volume
from napari_plaque.io.volumes import (
    NamedLabels,
    read_labels,
    read_volume,
    volume_files,
)
from napari_plaque.pipeline.edits import Edits
from napari_plaque.pipeline.exam import Exam
from napari_plaque.store.edit_store import EditStore
from napari_plaque.store.folders import find_file, find_images, find_volume, protect_folder
from napari_plaque.store.images import read_exam
from napari_plaque.store.label_numbers import renumber
from napari_plaque.store.provenance import read_record
from napari_plaque.store.settings_file import read_settings

TISSUE_FILE = "tissue.nii.gz"
CONFIDENCE_FILE = "confidence.nii.gz"
_STUDY_FILE_SPELLINGS = [
    f"{stem}.{suffix}"
    for stem in ("study", "Study", "STUDY")
    for suffix in ("toml", "Toml", "TOML")
]


@dataclass(frozen=True, init=False)
class Case:
    """The folder of one visit. It serves wherever a path does.

    Args:
        folder: Holds one image for each contrast.
        out: Takes the place of results/, for data that may not be written to.
        reader: Gives a further reader edits/ and results/ of their own, under readers/NAME.
    """

    folder: Path
    out: Path | None
    reader: str | None

    def __init__(
        self, folder: "CaseLike", out: PathLike | None = None, reader: str | None = None
    ) -> None:
        if isinstance(folder, Case):
            out, reader = out or folder.out, reader or folder.reader
        if not isinstance(folder, str | os.PathLike):
            raise PlaqueError(f"This {type(folder).__name__} is no case. Give a case's folder.")
        if Path(folder).is_file():
            raise PlaqueError(f"{Path(folder)} is a file. Give the folder of a case or a study.")
        if not Path(folder).is_dir():
            raise PlaqueError(f"There is no folder {Path(folder)}. Give a case or a study folder.")
        if reader is not None and not re.fullmatch(r"\w([\w .-]*\w)?", reader):
            raise PlaqueError(f'"{reader}" cannot name a reader. Use letters and digits.')
        object.__setattr__(self, "folder", named_path(folder))
        object.__setattr__(self, "out", named_path(out) if out else None)
        object.__setattr__(self, "reader", reader)
        if self.out:
            protect_folder(self.out, self.folder)

    def __fspath__(self) -> str:
        return str(self.folder)

    def __repr__(self) -> str:
        given = {"out": self.out, "reader": self.reader}
        rest = "".join(f", {name}={str(value)!r}" for name, value in given.items() if value)
        return f"Case({str(self.folder)!r}{rest})"

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def subject(self) -> str:
        return self.settings.subject or self.name

    @property
    def results(self) -> Path:
        return self.out or self._work_folder / "results"

    @property
    def edits(self) -> Path:
        return find_file(self._work_folder, "edits") or self._work_folder / "edits"

    @property
    def _work_folder(self) -> Path:
        return self.folder / "readers" / self.reader if self.reader else self.folder

    @property
    def settings_file(self) -> Path:
        return find_file(self.folder, "case.toml") or self.folder / "case.toml"

    @property
    def study_file(self) -> Path:
        if own := find_file(self.folder, "study.toml"):
            return own
        # Listing the study would make each case cost more, the more cases there are.
        paths = [self.folder.parent / name for name in _STUDY_FILE_SPELLINGS]
        first, *others = [*filter(os.path.exists, paths)] or paths[:1]
        if rivals := [path for path in others if not path.samefile(first)]:
            raise PlaqueError(
                f"{first.parent} has more than one study.toml: {first.name} and {rivals[0].name}. "
                "Move away all but one."
            )
        return first

    @property
    def settings_files(self) -> tuple[Path, Path]:
        """The study's and the case's own, whether or not they exist."""
        return self.study_file, self.settings_file

    @cached_property
    def settings(self) -> Settings:
        for path in self.settings_files:
            # Notepad adds the ending, and Windows hides it.
            if not path.exists() and (typed := path.with_suffix(".toml.txt")).exists():
                raise PlaqueError(f"{typed} would be ignored. Rename it to {path.name}.")
        study, own = (
            read_settings(path if path.exists() else None) for path in self.settings_files
        )
        return study.overridden_by(own)

    def edit_store(self) -> EditStore:
        own = find_volume(self.folder, "vessel") or (self.out and find_volume(self.out, "vessel"))
        return EditStore(self.edits, self.results, own)

    def open_edits(self, exam: Exam) -> tuple[EditStore, Edits]:
        """The edits, for work that writes to the case. An older format is brought up to date."""
        store = self.edit_store()
        edits = store.load(exam)
        if not self.out:
            # Where the case cannot be written to, the older format goes on serving.
            with suppress(PlaqueError):
                store.migrate(exam)
        return store, edits

    def check_present(self) -> None:
        """Writing to a case that has gone would make a new folder under its old name."""
        if not self.folder.is_dir():
            raise PlaqueError(f"{self.folder} has been renamed, moved or deleted.")

    def mask_file(self) -> Path | None:
        """The vessel mask that is in use."""
        return self.edit_store().vessel_file() or self.label_file("vessel")

    def image_files(self, also: Iterable[str] = (), *, optional: bool = False) -> dict[str, Path]:
        """The contrasts that are present. `also` are looked for where the settings list none."""
        settings = self.settings
        listed = settings.contrasts or (*KNOWN_CONTRASTS, *also)
        wanted = listed
        if settings.reference or not settings.contrasts:
            wanted = (settings.reference_contrast, *listed)
        files = find_images(self.folder, wanted, others=not settings.contrasts)
        if not files and not optional:
            raise PlaqueError(
                f"{self.folder} has none of the images {', '.join(dict.fromkeys(wanted))}. Name "
                "each file after its contrast, or give it one under [images] in case.toml."
            )
        if files and settings.reference:
            self._check_reference(settings.reference, (*listed, *files))
        return files

    def read_mask(self, path: Path) -> NamedLabels:
        """Labels that were drawn on one of this case's images, most likely on the reference."""
        images = {} if path.parent == self.results else self.image_files(optional=True)
        reference = contrast_key(self.settings.reference_contrast)
        names = sorted(images, key=lambda name: contrast_key(name) != reference)
        return read_labels(path, drawn_on=[images[name] for name in names])

    def label_file(self, role: str) -> Path | None:
        """The vessel mask or the truth: the case's own, else the one a command has made."""
        return find_volume(self.folder, role) or find_volume(self.results, role)

    def load(self, progress: Progress = SILENT, also: Iterable[str] = ()) -> Exam:
        exam = read_exam(self.image_files(also), self.read_vessel(), self.settings, progress)
        return replace(exam, name=self.name)

    def load_outlined(self, stand_in: Path | None = None) -> tuple[Exam, Edits]:
        """The mask and the edits. `stand_in`, or else the mask, takes the place of the images."""
        if (path := stand_in or self.mask_file()) is None:
            raise PlaqueError(f"{self.folder} has no vessel outline. Trace it first.")
        volume = read_volume(path) if stand_in else self.read_mask(path).volume
        exam = Exam({"stand-in": volume}, self.read_vessel(), self.settings)
        return exam, self.edit_store().load(exam)

    def read_vessel(self) -> Volume | None:
        return self._read_labels("vessel", VESSEL_PARTS)

    def read_truth(self) -> Volume | None:
        return self._read_labels("truth", self.settings.tissues)

    def input_digests(self, also: Iterable[str] = ()) -> dict[str, str]:
        files = {**self.image_files(also), "vessel": self.label_file("vessel")}
        return {name: digest_volume(path) for name, path in files.items() if path}

    def image_digests(self) -> list[str]:
        return [digest_volume(path) for path in self.image_files().values()]

    def is_traced_elsewhere(self) -> bool:
        """Whether `out` holds the tracing of other images, as when two cases were given one."""
        images = self.out and read_record(self.out).get("trace", {}).get("images")
        return bool(images and set(images).isdisjoint(self.image_digests()))

    def _read_labels(self, role: str, tissues: Tissues) -> Volume | None:
        if (path := self.label_file(role)) is None:
            return None
        if role == "vessel" and path.parent == self.out and self.is_traced_elsewhere():
            raise PlaqueError(
                f"{path} was traced on other images. Give each case a folder of its own with "
                "--out, or delete the file and trace again."
            )
        chosen = {} if path.parent == self.results else self.settings.labels
        return renumber(self.read_mask(path), role, tissues, chosen, str(path))

    def _check_reference(self, reference: str, listed: Iterable[str]) -> None:
        """A study's reference may be missing from one case; a name found nowhere is a slip."""
        if contrast_key(reference) not in map(contrast_key, listed):
            raise PlaqueError(
                f'{self.folder} has no image for reference = "{reference}". Correct the setting.'
            )


CaseLike: TypeAlias = Case | PathLike


def digest_volume(path: Path) -> str:
    return digest_files(volume_files(path))


def named_path(path: PathLike) -> Path:
    """Absolute and ending in a real name, without following a link out of its study."""
    absolute = Path(path).absolute()
    return absolute.resolve() if ".." in absolute.parts else absolute

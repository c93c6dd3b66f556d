"""A home for work that has no case folder, or whose folder cannot be written to.

A folder that holds nothing but copies of what is kept elsewhere is spare, and carries a list of its
files. Any change to them voids the list, and the folder counts as work.
"""

import json
import os
import re
import shutil
import time
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

from platformdirs import user_data_path

from napari_plaque.classify.model import Model
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.files import digest_files, write_text, writing
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.core.volume import Volume
from napari_plaque.io.volumes import write_volume
from napari_plaque.pipeline.edits import Edits
from napari_plaque.pipeline.exam import Exam
from napari_plaque.store.case import Case
from napari_plaque.store.folders import children
from napari_plaque.store.models import starter_file
from napari_plaque.store.settings_file import STARTER, update_settings

# Another window may have a spare copy open, so it is not deleted at once.
SPARE_DAYS = 7
_MARK = ".spare.json"
_FORMAT = 1
_RESERVED = {"vessel", "truth", "fluid", "microct", "histology", "blockface", "edits", "results"}


def recovery_root() -> Path:
    chosen = os.environ.get("PLAQUE_RECOVERY_DIR")
    return Path(chosen).absolute() if chosen else user_data_path("napari-plaque") / "recovery"


def new_recovery_folder() -> Path:
    return recovery_root() / f"unsaved {time.strftime('%Y-%m-%d %H.%M')} {uuid4().hex[:4]}"


def is_recovered(folder: Path) -> bool:
    return folder.parent == recovery_root()


def recovered_work() -> list[Path]:
    """Newest first. Mere copies of what is kept elsewhere are not work."""
    folders = [each for each in _folders() if children(each) and not is_spare(each)]
    return sorted(folders, key=last_used, reverse=True)


def tidy_up(newest: Path) -> None:
    """Keep one of equal copies, and delete spare ones that have long been unused."""
    for folder in _folders():
        # Whatever cannot be checked stays.
        with suppress(OSError, PlaqueError):
            if folder == newest:
                continue
            if not is_spare(folder):
                if is_same_copy(folder, newest) and not is_spare(newest):
                    mark_spare(folder)
            elif time.time() - last_used(folder) > SPARE_DAYS * 24 * 3600:
                discard(folder)


def discard(folder: Path) -> None:
    """Delete a recovery folder, and never any other."""
    if is_recovered(folder):
        with writing(folder):
            shutil.rmtree(folder)


def _folders() -> list[Path]:
    return [path for path in children(recovery_root()) if path.is_dir()]


def file_name(name: str) -> str:
    """A layer's name as every system takes it for a file.

    >>> file_name("T2* [1]: a/b")
    'T2star 1 a b'
    """
    return " ".join(re.sub(r"[^\w-]", " ", name.replace("*", "star")).split()) or "layer"


def save_as_case(
    folder: Path,
    exam: Exam,
    edits: Edits,
    model: Model | None = None,
    truth: Volume | None = None,
    progress: Progress = SILENT,
) -> Case:
    """Write an exam and the work on it as a new case folder."""
    if children(folder):
        raise PlaqueError(f"{folder} is not empty. Choose a new folder for the case.")
    for name in exam.images:
        if name.lower() in _RESERVED or set(name) & set('\\/:*?"<>|'):
            raise PlaqueError(f'"{name}" cannot be the name of a contrast. Give it another.')
    volumes = {**exam.images, "vessel": exam.vessel, "truth": truth}
    for name, part in progress.part(0, 1, "Saving the case").each(volumes):
        if volume := volumes[name]:
            write_volume(volume, folder / f"{name}.nii.gz", part)
    # The masks were renumbered as they were read.
    settings = {key: value for key, value in exam.settings.written().items() if key != "labels"}
    settings |= {"format": 1, "reference": exam.reference, "contrasts": list(exam.images)}
    if model and model.source:
        settings["model"] = STARTER if model.source == starter_file() else model.source.as_posix()
    update_settings(folder / "case.toml", settings)
    case = Case(folder)
    case.edit_store().save(edits, exam)
    return case


def mark_spare(folder: Path) -> None:
    write_text(folder / _MARK, _stamps(folder))


def is_spare(folder: Path) -> bool:
    with suppress(OSError, ValueError):
        return (folder / _MARK).read_text(encoding="utf-8") == _stamps(folder)
    return False


def is_same_copy(one: Path, other: Path) -> bool:
    with suppress(OSError):
        mine, theirs = _kept(one), _kept(other)
        return mine == theirs and all(
            digest_files([one / name]) == digest_files([other / name]) for name in mine
        )
    return False


def last_used(folder: Path) -> float:
    """Looking at a case saves its view, so that counts."""
    with suppress(OSError):
        return max(path.stat().st_mtime for path in (folder, *children(folder)))
    # It is being written or deleted just now.
    return time.time()


def _kept(folder: Path) -> list[str]:
    """All but the view, and results that a run makes again."""
    files = (path for path in folder.rglob("*") if path.is_file() and path.name[0] != ".")
    names = sorted(path.relative_to(folder).as_posix() for path in files)
    return [name for name in names if name != "edits/view.json" and not name.startswith("results/")]


def _stamps(folder: Path) -> str:
    stats = {name: (folder / name).stat() for name in _kept(folder)}
    files = {name: (stat.st_size, stat.st_mtime_ns) for name, stat in stats.items()}
    return json.dumps({"format": _FORMAT, "files": files})

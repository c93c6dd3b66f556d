"""Recovery folders that hold nothing but copies of what is kept elsewhere.

Such a folder carries a list of its files. Any change to them voids the list, and it counts as work.
"""

import json
import time
from contextlib import suppress
from pathlib import Path

from napari_plaque.core.files import digest_files, write_text
from napari_plaque.store.folders import children

_MARK = ".spare.json"
_FORMAT = 1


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

"""Outside a case's results, a command replaces only the files that it wrote itself."""

import hashlib
import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from platformdirs import user_state_path

from napari_plaque.core.errors import PlaqueError
from napari_plaque.store.folders import has_role, is_in_use


@contextmanager
def replacing(
    command: str,
    outputs: Iterable[Path | None],
    inputs: Collection[Path] = (),
    *,
    overwrite: bool = False,
) -> Iterator[None]:
    """Refuse an output that exists, unless this command wrote it and nobody has changed it since.

    Not even `overwrite` replaces an input, or an image, mask or edit of a case that is in use.
    """
    paths = [path.parent.resolve() / path.name for path in outputs if path]
    if len(set(paths)) < len(paths):
        raise PlaqueError(f"{paths[-1]} is named for two outputs. Give each its own name.")
    before = {path: _stamp(path) for path in paths}
    for path in filter(before.get, paths):
        if any(path.samefile(source) for source in inputs if source.exists()):
            raise PlaqueError(f"{path} is an input, which is never changed. Choose another name.")
        if is_in_use(path):
            raise PlaqueError(
                f"{path} belongs to a case, and is never overwritten. "
                "Choose another name, or delete it first."
            )
        if not (overwrite or _receipt(command, path, inputs).exists()):
            raise PlaqueError(
                f"{path} exists, and is not as an earlier run of this command left it. "
                "Choose another name, delete it, or add --overwrite."
            )
    try:
        yield
    finally:
        for path in paths:
            if _stamp(path) not in (None, before[path]):
                # Without its receipt, the file is only better protected.
                with suppress(OSError):
                    receipt = _receipt(command, path, inputs)
                    receipt.parent.mkdir(parents=True, exist_ok=True)
                    receipt.touch()


def _stamp(path: Path) -> tuple[int, int, int] | None:
    if not os.path.isfile(path):  # noqa: PTH113  Path.is_file raises for a closed folder.
        return None
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns


def _receipt(command: str, path: Path, inputs: Collection[Path]) -> Path:
    """An empty file, whose name stands for this version of the output and tells nothing else."""
    # `convert` may have made a case's T1, and a slip of the hand must not put the T2 there.
    sources = [source.resolve() for source in inputs] if has_role(path) else []
    digest = hashlib.sha256(repr((command, path, _stamp(path), sources)).encode())
    return user_state_path("napari-plaque") / "written" / digest.hexdigest()[:32]

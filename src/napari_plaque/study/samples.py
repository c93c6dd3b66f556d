"""The simulated cases that ship with the package."""

import shutil
from pathlib import Path

from napari_plaque.core.files import PathLike, writing
from napari_plaque.store.case import Case
from napari_plaque.store.folders import children
from napari_plaque.store.models import sample_data

SAMPLE_NAME = "simulated-neck"
SPECIMEN_NAME = "simulated-specimen"


def sample_case(name: str = SAMPLE_NAME) -> Case:
    return Case(sample_data() / name)


def copy_sample(folder: PathLike, name: str = SAMPLE_NAME) -> Case:
    """A sample case in a folder of its own, to paint on. Files already there are kept.

    Args:
        folder: Where to put it.
        name: "simulated-neck" or "simulated-specimen".
    """
    folder = Path(folder)
    with writing(folder):
        source = sample_data() / name
        for path in (*children(source), *children(source / "histology")):
            copy = folder / path.relative_to(source)
            if path.is_file() and not copy.exists():
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(path, copy)
    return Case(folder)

"""The simulated case that ships with the package."""

import shutil
from pathlib import Path

from napari_plaque.core.files import writing
from napari_plaque.study.case import Case
from napari_plaque.study.folders import children
from napari_plaque.study.models import sample_data

SAMPLE_NAME = "simulated-neck"


def sample_case(out: Path | None = None) -> Case:
    return Case(sample_data() / SAMPLE_NAME, out)


def copy_sample(folder: str | Path) -> Case:
    """The sample case in a folder of its own, to paint on. Files already there are kept."""
    folder = Path(folder)
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        for path in children(sample_case().folder):
            if path.is_file() and not (folder / path.name).exists():
                shutil.copyfile(path, folder / path.name)
    return Case(folder)

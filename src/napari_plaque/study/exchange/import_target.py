"""Where an imported case goes. Nothing here is taken from the export, which names the patient."""

import re
from pathlib import Path

from napari_plaque.core.errors import PlaqueError
from napari_plaque.store.folders import children, find_volume, is_case
from napari_plaque.study.exchange.import_plan import ImportPlan


def next_case_name(study: Path | None) -> str:
    """s01, or one past the highest such name in the study."""
    names = [path.name.lower() for path in children(study)] if study else []
    numbers = [int(name[1:]) for name in names if re.fullmatch(r"s[0-9]{1,4}", name)]
    return f"s{max(numbers, default=0) + 1:02}"


def case_target(plan: ImportPlan, source: Path, study: Path, name: str) -> Path:
    name = name.strip()
    if not re.fullmatch(r"\w([\w .+-]{0,78}\w)?", name):
        raise PlaqueError("Name the case with letters, digits and hyphens, such as s01.")
    folder = study / name
    if folder.resolve().is_relative_to(source.resolve()):
        raise PlaqueError("The export is never changed. Choose a study folder outside it.")
    if is_case(study):
        raise PlaqueError(f"{study} is a case. Choose the folder that holds the cases.")
    if present := [contrast for contrast in plan.chosen if find_volume(folder, contrast)]:
        raise PlaqueError(
            f"{name} already has {', '.join(present)}, and images are never overwritten. "
            "Give the case another name, or leave those out."
        )
    return folder

"""Geometry and series in words, for the shell and for a table in a window."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from napari_plaque.core.grid import Grid
from napari_plaque.core.settings import Preprocess
from napari_plaque.io.entries import Entry, spell_shape

if TYPE_CHECKING:
    from napari_plaque.io.dicom.series import Series
    from napari_plaque.study.exchange.import_plan import ImportPlan

SERIES_COLUMNS = ("Series", "Contrast", "Description", "Voxels", "mm", "Plane", "TR/TE", "Notes")


def spell_numbers(numbers: ArrayLike, separator: str = " × ") -> str:
    return separator.join(f"{number + 0.0:.4g}" for number in np.ravel(numbers))


def spell_plane(grid: Grid) -> str:
    """How the array's slices lie in the patient.

    >>> spell_plane(Grid.axial((2, 4, 4), (2, 1, 1)))
    'axial'
    """
    if not grid.anatomical:
        return "left and right unknown"
    normal = np.abs(np.cross(*grid.directions.T[1:]))
    tilt = round(float(np.degrees(np.arccos(normal.max() / np.linalg.norm(normal)))))
    plane = ("sagittal", "coronal", "axial")[normal.argmax()]
    return f"{plane}, tilted {tilt}°" if tilt else plane


def spell_entry(entry: Entry) -> str:
    voxels = f"{spell_shape(entry.shape)} voxels"
    if entry.problem or entry.grid is None:
        return f"{voxels}; {entry.problem or 'voxel size unknown'}"
    return f"{voxels} of {spell_numbers(entry.grid.spacing[::-1])} mm, {spell_plane(entry.grid)}"


def spell_steps(steps: Preprocess) -> str:
    return ", ".join(f"{name} = {value}" for name, value in steps)


def series_row(series: "Series", plan: "ImportPlan") -> tuple[str, ...]:
    """The cells under `SERIES_COLUMNS`. A doubtful contrast ends in a question mark."""
    names = [name + "?" * (name in plan.doubts) for name, s in plan.chosen.items() if s is series]
    exams, grid = plan.exams, series.grid
    notes = ["localizer"] * series.is_localizer + ["derived"] * series.is_derived
    notes += [series.kind] * bool(series.kind)
    notes += ["names a contrast agent"] * series.has_contrast_agent
    if grid and len(exams) > 1:
        patients = list(dict.fromkeys(patient for patient, _ in exams))
        exam = exams.index((series.patient, series.exam)) + 1
        notes.append(f"patient {patients.index(series.patient) + 1}, exam {exam}")
    if series.problem:
        notes.append(series.problem.removeprefix(f"{series.title} "))
    times = [time for time in (series.repetition_time, series.echo_time) if time]
    return (
        series.key,
        " ".join(names),
        series.shown_description,
        spell_shape(series.shape),
        spell_numbers(grid.spacing[::-1].round(2)) if grid else "",
        spell_plane(grid) if grid else "",
        "/".join(f"{round(time, 1):g}" for time in times) if len(times) == 2 else "",
        ", ".join(notes),
    )


def series_table(plan: "ImportPlan") -> list[str]:
    return as_table([SERIES_COLUMNS, *(series_row(one, plan) for one in plan.series)])


def as_table(rows: Sequence[Sequence[str]]) -> list[str]:
    """Indented lines with their columns aligned.

    >>> as_table([("a", "b"), ("long", "")])
    ['  a     b', '  long']
    """
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(["", *map(str.ljust, row, widths)]).rstrip() for row in rows]

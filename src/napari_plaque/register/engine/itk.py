"""ITK's text format for transforms, which SimpleITK and 3D Slicer load."""

from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from napari_plaque.core.arrays import Floats
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.files import write_text
from napari_plaque.register.engine.spline import Spline
from napari_plaque.register.engine.transform import Transform


def write_itk_transform(fixed_to_moving: Transform, path: Path, in_3d: bool = False) -> None:
    """Write a .tfm file. 3D Slicer needs `in_3d` for a 2D transform, which leaves z as it is."""
    transform = lifted(fixed_to_moving) if in_3d else fixed_to_moving
    # ITK applies the last one first.
    entries = [
        _spline(step, path) if isinstance(step, Spline) else _affine(step)
        for step in transform.steps[::-1]
    ]
    if len(entries) > 1:
        entries.insert(0, ("CompositeTransform", ""))
    lines = [
        f"#Transform {index}\nTransform: {kind}_double_{transform.ndim}_{transform.ndim}\n{numbers}"
        for index, (kind, numbers) in enumerate(entries)
    ]
    write_text(path, "#Insight Transform File V1.0\n" + "".join(lines))


def lifted(transform: Transform) -> Transform:
    """A 2D transform as a 3D one that acts alike on every plane of constant z."""
    if transform.ndim == 3:
        return transform
    steps: list[Floats | Spline] = []
    for step in transform.steps:
        if isinstance(step, Spline):
            values = np.concatenate([step.coefficients, 0 * step.coefficients[:1]])[:, None]
            depth = float(np.max(step.spacing * step.counts))
            origin, spacing = np.append(step.origin, 0), np.append(step.spacing, depth)
            steps.append(Spline(values, origin, spacing, step.inverted))
        else:
            matrix = np.eye(4)
            matrix[np.ix_([0, 1, 3], [0, 1, 3])] = step
            steps.append(matrix)
    return Transform(tuple(steps))


def _affine(matrix: Floats) -> tuple[str, str]:
    values = np.r_[matrix[:-1, :-1].ravel(), matrix[:-1, -1]]
    return "AffineTransform", _numbers(values, np.zeros(len(matrix) - 1))


def _spline(spline: Spline, path: Path) -> tuple[str, str]:
    if spline.inverted:
        raise PlaqueError(f"Cannot write {path}: ITK has no inverse spline. Save the other way.")
    # Outside its knots ITK moves nothing, so the outer ones are repeated over the content's margin.
    margins = [2 if count == 1 else 3 + count // 2 for count in spline.counts]
    values = np.pad(spline.coefficients, [(0, 0), *((m, m) for m in margins[::-1])], mode="edge")
    origin = spline.origin - spline.spacing * margins
    grid = np.r_[values.shape[:0:-1], origin, spline.spacing, np.eye(len(origin)).ravel()]
    return "BSplineTransform", _numbers(values, grid)


def _numbers(parameters: ArrayLike, fixed: ArrayLike) -> str:
    first, second = (
        " ".join(f"{value:.12g}" for value in np.ravel(part).tolist())
        for part in (parameters, fixed)
    )
    return f"Parameters: {first}\nFixedParameters: {second}\n"

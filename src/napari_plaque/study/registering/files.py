"""Register two files, and write what came of it."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, Literal

import cv2
import numpy as np

from napari_plaque.core.arrays import Array
from napari_plaque.core.errors import PlaqueError, about
from napari_plaque.core.files import atomic_write, write_text
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.core.volume import Volume
from napari_plaque.io.landmarks import read_landmarks, write_points
from napari_plaque.io.slides.pictures import write_picture
from napari_plaque.io.tables import write_table
from napari_plaque.io.volumes import write_volume
from napari_plaque.register.engine import Raster, warp_image, write_itk_transform
from napari_plaque.store.overwriting import replacing
from napari_plaque.study.registering.images import Side, read_image
from napari_plaque.study.registering.registration import (
    Kind,
    LandmarkPairs,
    Registration,
    register_images,
)

OUTPUTS = (
    "registered.ome.tif",
    "registered.nii.gz",
    "fixed_to_moving.json",
    "fixed_to_moving.tfm",
    "fixed_to_moving_3d.tfm",
    "overlay.png",
    "quality.csv",
)
_PANEL_PIXELS = 700
_SQUARES = 8


def register_files(
    fixed: Path,
    moving: Path,
    out: Path,
    transform: Kind | Literal["auto"] = "auto",
    points: Path | None = None,
    landmarks: Sequence[Path] = (),
    *,
    overwrite: bool = False,
    progress: Progress = SILENT,
    **options: Any,
) -> Registration:
    """`landmarks` is one file of pairs, or the fixed image's points and then the moving one's.

    `options` go to `register_images`.
    """
    given = [path for path in (fixed, moving, points, *landmarks) if path and path.exists()]
    outputs = [out / name for name in (*OUTPUTS, *["points.csv"] * bool(points))]
    with replacing("register", outputs, given, overwrite=overwrite):
        pairs = _read_pairs(landmarks)
        parts = progress.part(0, 0.1, "Reading").each((fixed, moving))
        ours, theirs = (read_image(path, part) for path, part in parts)
        wanted = read_landmarks(points) if points else None
        if points and wanted:
            with about(points.name):
                side = Side.of(ours, fixed.name)
                side.to_engine(wanted.points, 2 if side.is_flat else 3)
        names, fitting = (str(fixed), str(moving)), progress.part(0.1, 0.7)
        result = register_images(
            ours, theirs, transform, pairs, names=names, progress=fitting, **options
        )
        save_registration(result, out, progress.part(0.7, 1, "Writing"))
        if wanted:
            write_points(
                result.map_fixed_to_moving(wanted.points), wanted.names, out / "points.csv"
            )
    return result


def _read_pairs(paths: Sequence[Path]) -> LandmarkPairs | None:
    files = [read_landmarks(path) for path in paths]
    if len(files) == 1 and files[0].partners is not None:
        return files[0].points, files[0].partners
    if len(files) == 2 and len(files[0].points) == len(files[1].points):
        first, second = files
        # Where both files use the same names, these say who belongs to whom.
        if len(set(first.names)) == len(first.names) and set(first.names) == set(second.names):
            return first.points, second.points[[second.names.index(name) for name in first.names]]
        return first.points, second.points
    if files:
        counts = " and ".join(
            f"{path} has {len(file.points)} points" for path, file in zip(paths, files, strict=True)
        )
        raise PlaqueError(
            f"The landmarks do not pair up: {counts}. Give one BigWarp file, or two files of "
            "equal length, the fixed image's first."
        )
    return None


def save_registration(result: Registration, out: Path, progress: Progress = SILENT) -> None:
    """The registered image, the transform, an overlay and the quality figures."""
    image = result.registered(progress.part(0, 0.5))
    if isinstance(image, Volume):
        write_volume(image, out / "registered.nii.gz", progress.part(0.5, 0.9))
    else:
        write_picture(image, out / "registered.ome.tif", progress.part(0.5, 0.9))
    transform = result.fixed_to_moving
    units = {
        f"{name}_units": "mm" if side.in_mm else "pixels"
        for name, side in (("fixed", result.fixed), ("moving", result.moving))
    }
    write_text(out / "fixed_to_moving.json", json.dumps(units | transform.to_dict()))
    write_itk_transform(transform, out / "fixed_to_moving.tfm")
    if transform.ndim == 2:
        write_itk_transform(transform, out / "fixed_to_moving_3d.tfm", in_3d=True)
    with atomic_write(out / "overlay.png") as draft:
        draft.write_bytes(cv2.imencode(".png", overlay(result)[..., ::-1])[1].tobytes())
    figures: dict[str, object] = {"transform": result.kind, "flagged": result.quality.doubtful}
    figures |= asdict(result.quality) | {"doubts": "; ".join(result.quality.doubts)} | units
    write_table(out / "quality.csv", list(figures), [list(figures.values())])


def overlay(result: Registration) -> Array:
    """RGB: a checkerboard, beside fixed in green and moving in magenta. A volume's middle slice."""
    box = result.channel.fixed_levels.content.box.copy()
    box[:, 2:] = box[:, 2:].mean(axis=0)
    fixed = result.channel.fixed.crop(box)
    spacing = fixed.spacing.copy()
    spacing[:2] = (fixed.size * fixed.spacing)[:2].max() / _PANEL_PIXELS
    onto: Raster = fixed.resized(spacing)
    warped = warp_image(result.channel.moving, result.fit, onto)
    ours, theirs = (_bytes(data.reshape(onto.shape[-2:])) for data in (onto.data, warped))
    rows, columns = (np.arange(count) * _SQUARES // _PANEL_PIXELS for count in ours.shape)
    board = np.where((rows[:, None] + columns) % 2, theirs, ours)
    return np.hstack([np.dstack([board] * 3), np.dstack([theirs, ours, theirs])])


def _bytes(data: Array) -> Array:
    few = data[::3, ::3]
    low, high = np.percentile(few[np.isfinite(few)], (1, 99)) if np.isfinite(few).any() else (0, 1)
    scaled = (data.astype(np.float32) - low) * (255 / ((high - low) or 1))
    return np.asarray(np.nan_to_num(scaled, nan=128).clip(0, 255), dtype=np.uint8)

"""The sections, photographs, landmarks and micro-CT of a case folder."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from pathlib import Path

import numpy as np
from shapely.affinity import affine_transform

from napari_plaque.core.arrays import Floats
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.files import comparable_name
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.core.tissues import VESSEL_COLORS, VESSEL_PARTS, Tissues, tissue_colors
from napari_plaque.core.volume import Volume
from napari_plaque.histology.microct import reduce_scan
from napari_plaque.io.landmarks import read_landmarks
from napari_plaque.io.outlines import Outline, find_outlines, read_outlines
from napari_plaque.io.qupath import bounds_offset
from napari_plaque.io.slides.pictures import Picture, open_picture
from napari_plaque.io.suffixes import PICTURE_SUFFIXES, suffix_of
from napari_plaque.io.volumes import UnknownPixelSize, stream_volume
from napari_plaque.pipeline.section_edits import HistologyEdits
from napari_plaque.register.engine import Raster
from napari_plaque.store.case import Case
from napari_plaque.store.folders import children, find_file
from napari_plaque.study.histology.cut_numbers import cutting_order

FOLDERS = ("histology", "blockface", "landmarks")
_OVERVIEW_PIXELS = 1200
_NEAR_CORNER = 0.02
_TILE = 4096
_PIECES, _PIECE_BYTES = 256, 8192
_POINT_SUFFIXES = (".csv", ".tsv", ".fcsv", ".mrk.json")


@dataclass(frozen=True)
class Slide:
    """A picture with the outlines and landmarks that share its name.

    `upright` holds an EXIF rotation as it was when a person first clicked on the picture.
    """

    name: str
    path: Path
    upright: bool | None = None

    @cached_property
    def picture(self) -> Picture:
        return open_picture(self.path, upright=self.upright)

    @cached_property
    def offset(self) -> tuple[float, float]:
        return bounds_offset(self.path)

    @cached_property
    def digest(self) -> str:
        """Of pieces from all through the file, as a slide may hold gigabytes."""
        size = self.path.stat().st_size
        digest = hashlib.sha256(str(size).encode())
        with self.path.open("rb") as file:
            for start in range(0, size, max(_PIECE_BYTES, size // _PIECES)):
                file.seek(start)
                digest.update(file.read(_PIECE_BYTES))
        return digest.hexdigest()

    @property
    def outline_file(self) -> Path | None:
        return find_outlines(self.path)

    def outlines(self) -> list[Outline] | None:
        if (path := self.outline_file) is None:
            return None
        outlines, turn = read_outlines(path, offset=self.offset), self.picture.exif_turn
        if turn is None or open_picture(self.path).is_turned == self.picture.is_turned:
            return outlines
        turn = turn if self.picture.is_turned else np.linalg.inv(turn)
        numbers = [*turn[:2, :2].flat, *turn[:2, 2]]
        return [replace(each, shape=affine_transform(each.shape, numbers)) for each in outlines]

    def landmarks(self) -> dict[str, Floats]:
        found = _named_points(self.path.parent, self.name, 2)
        if not found:
            return found
        # Neither ImageJ nor BigWarp saves the unit, which is that of the picture's scale.
        shares = np.array([*found.values()]) / self.picture.levels[0].shape[1::-1]
        if not _NEAR_CORNER < shares.max() < 1 + _NEAR_CORNER:
            raise PlaqueError(
                f"The landmarks of {self.path} lie outside it or all in its corner, so they are "
                "not in pixels. Remove the picture's scale in the program, and save them again."
            )
        if self.picture.exif_turn is not None:
            # Points say nothing of how they were seen, unless outlines from there do.
            is_told = (
                self.outline_file and open_picture(self.path).is_turned == self.picture.is_turned
            )
            if not is_told:
                raise PlaqueError(
                    f"{self.path} has an EXIF rotation, which some programs apply and others do "
                    "not, so its landmarks could lie in two places. Replace it with a copy saved "
                    "from the program in which you placed them."
                )
        return found

    def overview(self, progress: Progress = SILENT) -> Raster:
        """Read tile by tile, from the smallest level that is large enough."""
        levels = self.picture.levels
        level = next((x for x in levels[::-1] if max(x.shape) >= _OVERVIEW_PIXELS), levels[0])
        size = np.array(level.shape[1::-1])
        step = max(1, min(size.max() // _OVERVIEW_PIXELS, size.min()))
        columns, rows = (size // step).tolist()
        dtype = np.uint8 if level.dtype == np.uint8 else np.float32
        small = np.zeros((rows, columns, *level.shape[2:]), dtype)
        side = max(1, _TILE // step)
        for (top, left), _ in progress.each(
            list(product(range(0, rows, side), range(0, columns, side)))
        ):
            tile = small[top : top + side, left : left + side]
            high, wide = tile.shape[:2]
            part = level[top * step : (top + high) * step, left * step : (left + wide) * step]
            tile[:] = Raster(np.asarray(part)).resized(step).data
        spacing = step * np.array(levels[0].shape[1::-1]) / size
        return Raster(small, spacing, spacing / 2 - 0.5)


def list_slides(case: Case, kind: str = "histology") -> dict[str, Slide]:
    """In cutting order, in which 9 comes before 10."""
    slides: dict[str, Slide] = {}
    for path in sorted(children(folder_of(case, kind)), key=lambda path: cutting_order(path.name)):
        if (suffix := suffix_of(path)) in PICTURE_SUFFIXES:
            name = path.name[: -len(suffix)]
            if comparable_name(name) in slides:
                raise PlaqueError(f"{path.parent} has two pictures of {name}. Move one away.")
            slides[comparable_name(name)] = Slide(name, path)
    return {slide.name: slide for slide in slides.values()}


def follow_slides(edits: HistologyEdits, slides: Mapping[str, Slide]) -> HistologyEdits:
    """Each section's edits under the name that its picture has now.

    Edits go to the same picture or, failing that, to the same name. Those with neither are kept.
    """
    if all(
        x in slides and y.picture in (None, slides[x].digest) for x, y in edits.sections.items()
    ):
        return edits
    left, placed = dict(edits.sections), {}
    for by_picture, by_name in ((True, True), (True, False), (False, True)):
        for (old, chosen), (new, slide) in product(list(left.items()), slides.items()):
            if old not in left or new in placed or (by_picture and chosen.picture != slide.digest):
                continue
            if not by_name or comparable_name(old) == comparable_name(new):
                placed[new] = left.pop(old)
    for old, chosen in left.items():
        name = old
        while name in placed:
            name += " (removed)"
        placed[name] = chosen
    return HistologyEdits(sections=placed)


def refuse_stray_outlines(case: Case, slides: Iterable[Slide]) -> None:
    """Outlines under a wrong name would be left out without a word."""
    claimed = {slide.outline_file for slide in slides}
    for path in children(folder_of(case, "histology")):
        if path.suffix.lower() in (".geojson", ".roi") and path not in claimed:
            raise PlaqueError(
                f"{path} holds outlines, but no section has that name. Add the picture, "
                "name the file as its picture is named, or move it away."
            )


def stray_landmarks(case: Case, slides: Iterable[str]) -> list[str]:
    """The names of the point files that belong to no section."""
    folder = folder_of(case, "histology")
    claimed = {_beside(folder, name, _POINT_SUFFIXES) for name in slides}
    files = (path for path in children(folder) if path.name.lower().endswith(_POINT_SUFFIXES))
    return sorted(path.name for path in files if path not in claimed)


def folder_of(case: Case, kind: str) -> Path:
    return find_file(case.folder, kind) or case.folder / kind


def volume_landmarks(case: Case, name: str) -> dict[str, Floats]:
    """`name` is mri or microct."""
    return _named_points(folder_of(case, "landmarks"), name, 3)


def read_microct(path: Path, progress: Progress = SILENT) -> Volume:
    """Reduced as it is read, so that it is never in memory whole."""
    try:
        grid, slices = stream_volume(path, progress.part(0, 0.1))
    except UnknownPixelSize:
        raise PlaqueError(
            f"{path} does not say how large its voxels are. Put the scanner's log file beside the "
            "slices, or save the scan with its voxel size."
        ) from None
    return reduce_scan(slices, grid, progress.part(0.1, 1))


def outline_colors(tissues: Tissues) -> dict[str, str]:
    colors = {tissues[label]: color for label, color in tissue_colors(tissues).items()}
    return {VESSEL_PARTS[label]: color for label, color in VESSEL_COLORS.items()} | colors


def _named_points(folder: Path, name: str, ndim: int) -> dict[str, Floats]:
    if (path := _beside(folder, name, _POINT_SUFFIXES)) is None:
        return {}
    found = read_landmarks(path)
    if found.points.shape[1] != ndim:
        wanted = "x,y in pixels" if ndim == 2 else "x,y,z in mm"
        raise PlaqueError(f"{path} should hold {wanted}. Save the landmarks of the right image.")
    if len(set(found.names) - {""}) < len(found.names):
        raise PlaqueError(
            f"{path} needs a column `name` with a different name for each point: "
            "landmarks are matched between files by their names."
        )
    return dict(zip(found.names, found.points, strict=True))


def _beside(folder: Path, name: str, suffixes: Iterable[str]) -> Path | None:
    wanted = {comparable_name(name + suffix) for suffix in suffixes}
    found = [path for path in children(folder) if comparable_name(path.name) in wanted]
    if len(found) > 1:
        raise PlaqueError(f"{found[0]} and {found[1].name} serve one purpose. Move one away.")
    return found[0] if found else None

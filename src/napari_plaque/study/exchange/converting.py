"""Write a volume, a picture, outlines or landmarks in another format."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.core.tissues import tissue_colors
from napari_plaque.io.entries import check_exists
from napari_plaque.io.landmarks import write_points
from napari_plaque.io.outlines import write_outlines
from napari_plaque.io.suffixes import FORMATS, OME_SUFFIXES, suffix_of
from napari_plaque.io.volumes import (
    UnknownPixelSize,
    check_spacing,
    check_writable,
    read_labels,
    read_volume,
    write_labels,
    write_volume,
)
from napari_plaque.io.volumes.segments import read_segments
from napari_plaque.store.overwriting import replacing
from napari_plaque.study.exchange.marks import is_marks_file, read_marks


def convert(
    source: str | Path,
    out: str | Path,
    series: str | None = None,
    *,
    spacing: Sequence[float] | None = None,
    overwrite: bool = False,
    progress: Progress = SILENT,
) -> list[str]:
    """Write `out` in the format that its name says, and return notes on what it could not keep.

    `spacing` (mm between slices, rows and columns) stands in where the source gives no size.
    `overwrite` lets it replace a file that it did not write itself.
    """
    source, out = Path(source), Path(out)
    check_exists(source)
    with replacing("convert", [out], [source], overwrite=overwrite):
        if is_marks_file(source):
            return _convert_marks(source, out)
        return _convert_image(source, out, series, spacing, progress)


def _convert_image(
    source: Path, out: Path, series: str | None, spacing: Sequence[float] | None, progress: Progress
) -> list[str]:
    check_writable(out)
    if suffix_of(out) in OME_SUFFIXES and series is None:
        from napari_plaque.io.slides.pictures import is_picture, open_picture, write_picture

        if is_picture(source):
            picture = open_picture(source)
            if spacing and not picture.pixel_mm:
                check_spacing(source, spacing)
                picture = replace(picture, pixel_mm=(spacing[1], spacing[2]))
            write_picture(picture, out, progress)
            return []
    try:
        return _convert_volume(source, out, series, spacing, progress)
    except UnknownPixelSize as error:
        raise UnknownPixelSize(f"{error} Use --spacing COLUMN ROW SLICE.") from None


def _convert_volume(
    source: Path, out: Path, series: str | None, spacing: Sequence[float] | None, progress: Progress
) -> list[str]:
    if not (read_segments(source) or suffix_of(source).startswith(".seg.")):
        volume = read_volume(source, series, progress.part(0, 0.5), spacing=spacing)
        write_volume(volume, out, progress.part(0.5, 1))
        return []
    volume, names = read_labels(source, series, progress.part(0, 0.5), spacing=spacing)
    write_labels(volume, out, names, tissue_colors(names), progress.part(0.5, 1))
    if not names or FORMATS[suffix_of(out)] == "volumes.nrrd":
        return []
    listed = ", ".join(f"{label} {name}" for label, name in names.items())
    return [f"This format keeps no names. The labels are: {listed}."]


def _convert_marks(source: Path, out: Path) -> list[str]:
    outlines, landmarks, notes = read_marks(source)
    if out.suffix.lower() == ".geojson" and outlines:
        names = dict(enumerate(dict.fromkeys(each.name for each in outlines)))
        write_outlines(
            outlines, out, {names[n]: color for n, color in tissue_colors(names).items()}
        )
        return notes
    if landmarks is None or out.suffix.lower() == ".geojson":
        if not outlines and landmarks is None:
            raise PlaqueError(" ".join([f"{source} holds no outline to convert.", *notes]))
        kind, suffix = ("outlines", ".geojson") if outlines else ("points", ".csv")
        raise PlaqueError(f"{source} holds {kind}. End the new file's name in {suffix}.")
    write_points(landmarks.points, landmarks.names, out, partners=landmarks.partners)
    return ["Its outlines were left out; convert it to .geojson for those."] if outlines else notes

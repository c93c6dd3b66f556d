"""The volumes in a DICOM export, listed from the headers alone."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.grid import Grid
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.io.dicom import kinds
from napari_plaque.io.dicom.folders import read_headers, walk_files
from napari_plaque.io.dicom.frames import Frame, frames_of, number
from napari_plaque.io.dicom.header import Header, is_dicom_file
from napari_plaque.io.dicom.privacy import opaque, scrubber, silence_pydicom
from napari_plaque.io.dicom.stacks import grid_of, group_by, split_volumes


class Slice(NamedTuple):
    """Where the pixels of one slice are stored. `name` is the path as a message may show it."""

    path: Path
    name: str
    frame: int
    slope: float
    intercept: float


@dataclass(frozen=True, eq=False)
class Series:
    """One volume. Times are in ms. Only the paths in `files` and `slices` can name a patient."""

    # The series number, or "5.1", "5.2" where one number stands for several volumes.
    key: str
    description: str
    modality: str
    shape: tuple[int, int, int]
    grid: Grid | None = field(repr=False)
    # A whole message on why it cannot be opened; there is no grid then.
    problem: str | None
    is_localizer: bool
    is_derived: bool
    # magnitude, phase, real or imaginary
    component: str
    # "spin echo", "gradient echo", "echo planar" or ""
    sequence: str
    repetition_time: float | None
    echo_time: float | None
    inversion_time: float | None
    # What the header says. Many scanners say so of every series in an exam.
    has_contrast_agent: bool
    # Its place among the volumes under its series UID, from 1, and how many these are.
    part: tuple[int, int]
    # Its rank in time among the listed series; equal for those acquired together.
    order: int
    # To tell whether a folder mixes patients or exams. They differ from run to run.
    patient: str = field(repr=False)
    exam: str = field(repr=False)
    slices: tuple[Slice, ...] = field(repr=False)

    @property
    def files(self) -> tuple[Path, ...]:
        return tuple(dict.fromkeys(part.path for part in self.slices))

    @property
    def title(self) -> str:
        """How a message begins that is about this series."""
        return f"DICOM series {self.key}" + (f" ({self.description})" if self.description else "")


class _Found(NamedTuple):
    """A series before it has its key and its order, with what these are made from."""

    series: Series
    number: int
    acquired: str


def is_dicom(path: Path) -> bool:
    """Whether this is a DICOM file, or a folder with one anywhere below it."""
    silence_pydicom()
    return any(map(is_dicom_file, walk_files(path)))


def list_series(source: Path, progress: Progress = SILENT) -> list[Series]:
    """Every volume in a folder or a file, by series number. A DICOMDIR stands for its folder."""
    silence_pydicom()
    if not source.exists():
        raise PlaqueError(f"There is no file or folder {source}. Check its name.")
    if source.is_file() and source.name.upper() == "DICOMDIR":
        source = source.parent
    headers = read_headers(source, progress.part(0, 0.9))
    if not headers:
        raise PlaqueError(
            f"{source} holds no DICOM image. Choose the folder that the scanner exported, "
            "and unpack it first if it is a zip file."
        )
    scrub = scrubber_of(headers)
    depth = len(source.parts) - source.is_file()
    names = {header.path: scrub("/".join(header.path.parts[depth:])) for header in headers}
    found = []
    for members, _ in progress.part(0.9, 1, "Sorting slices").each(_group_files(headers)):
        found += _volumes_in(members, names, scrub)
    return _numbered(found)


def damaged(name: str) -> str:
    """The end of a message that begins with the title of a series."""
    return f"has a file that is cut short or cannot be read: {name}. Copy or export it again."


def scrubber_of(headers: list[Header]) -> Callable[[str], str]:
    def values(*keywords: str) -> set[str]:
        stated = {header.attributes.get(key, ()) for header in headers for key in keywords}
        return {part for value in stated for part in value}

    return scrubber(
        values("PatientName", "OtherPatientNames"),
        values("PatientID", "OtherPatientIDs", "AccessionNumber"),
        values("PatientBirthDate", "StudyDate", "SeriesDate", "AcquisitionDate"),
    )


def _group_files(headers: list[Header]) -> list[list[Header]]:
    """The files of each series, with the damaged ones of which there is no whole copy."""

    def identity(header: Header) -> tuple[object, ...]:
        keywords = ("PatientID", "StudyInstanceUID", "SeriesInstanceUID", "SeriesNumber")
        return tuple(map(header.attributes.get, keywords))

    def copy_mark(header: Header) -> tuple[str, str]:
        return header.text("SOPInstanceUID"), header.text("InstanceNumber")

    whole = [header for header in headers if header.is_whole]
    groups = {identity(group[0]): group for group in group_by(whole, identity)}
    marks = set(map(copy_mark, whole))
    in_folder = {
        group[0].path.parent: set(map(identity, group))
        for group in group_by(whole, lambda header: header.path.parent)
    }
    for header in headers:
        if header.is_whole or (all(copy_mark(header)) and copy_mark(header) in marks):
            continue
        owner = identity(header)
        neighbors = in_folder.get(header.path.parent, set())
        # Cut off before it names its series, it belongs to the only one in its folder.
        if "Rows" not in header.attributes and len(neighbors) == 1:
            (owner,) = neighbors
        groups.setdefault(owner, []).append(header)
        # What it lost must not make it pass for another patient or exam.
        for keyword in ("PatientName", "PatientID", "StudyInstanceUID"):
            if whole and "Rows" not in header.attributes:
                header.attributes.setdefault(keyword, whole[0].attributes.get(keyword, ()))
    return list(groups.values())


def _volumes_in(
    members: list[Header], names: dict[Path, str], scrub: Callable[[str], str]
) -> list[_Found]:
    header = members[0]
    broken = [member for member in members if not member.is_whole]
    readable = [member for member in members if member.is_whole] or broken[:1]
    volumes = split_volumes(frame for member in readable for frame in frames_of(member))
    description = scrub(header.text("SeriesDescription") or header.text("ProtocolName"))
    found = []
    for part, frames in enumerate(volumes, start=1):
        first = frames[0]
        grid, problem = (None, damaged(names[broken[0].path])) if broken else _place(frames)
        series = Series(
            key="",
            description=description,
            modality=scrub(header.text("Modality")),
            shape=(len(frames), *first.size),
            grid=grid,
            problem=problem,
            is_localizer=kinds.is_localizer(first, description, volumes),
            is_derived=kinds.is_derived(first, description),
            component=first.component,
            sequence=kinds.sequence(header),
            repetition_time=first.repetition_time,
            echo_time=first.echo_time,
            inversion_time=first.inversion_time,
            has_contrast_agent=first.has_agent,
            part=(part, len(volumes)),
            order=0,
            patient=opaque(header.text("PatientID"), header.text("PatientName")),
            exam=opaque(header.text("StudyInstanceUID")),
            slices=tuple(
                Slice(f.path, names[f.path], f.index, f.slope, f.intercept) for f in frames
            ),
        )
        series_number = int(number(header.attributes, "SeriesNumber") or 0)
        found.append(_Found(series, series_number, min(frame.acquired for frame in frames)))
    return found


def _place(frames: list[Frame]) -> tuple[Grid | None, str | None]:
    try:
        return grid_of(frames), None
    except PlaqueError as error:
        return None, str(error)


def _numbered(found: list[_Found]) -> list[Series]:
    times = {one.acquired for one in found if one.series.grid and not one.series.is_derived}
    # Anonymizers may remove the times, or set them all to one value.
    has_clock = len(times) > 1 and "" not in times

    def moment(one: _Found) -> tuple[str, int]:
        return (one.acquired, 0) if has_clock else ("", one.number)

    ranks = {when: rank for rank, when in enumerate(sorted(set(map(moment, found))))}
    listed = []
    for sharing in group_by(sorted(found, key=lambda one: one.number), lambda one: one.number):
        for place, one in enumerate(sharing, start=1):
            key = f"{one.number}.{place}" if len(sharing) > 1 else str(one.number)
            series = replace(one.series, key=key, order=ranks[moment(one)])
            if series.problem:
                series = replace(series, problem=f"{series.title} {series.problem}")
            listed.append(series)
    return listed

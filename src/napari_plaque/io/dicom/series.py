"""The volumes in a DICOM export, listed from the headers alone."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.grid import Grid
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.io.dicom import image_types
from napari_plaque.io.dicom.files import on_disk
from napari_plaque.io.dicom.frames import Frame, frames_of, number
from napari_plaque.io.dicom.header import Header, list_files, read_headers
from napari_plaque.io.dicom.privacy import hide_patient, hide_spellings, opaque, shown_name
from napari_plaque.io.dicom.stacks import grid_of, group_by, split_volumes
from napari_plaque.io.entries import check_exists


@dataclass(frozen=True, eq=False)
class Series:
    """One volume. Times are in ms. Its description and paths can name a patient: store neither."""

    # The series number, or "5.1", "5.2" where one number stands for several volumes.
    key: str
    description: str = field(repr=False)
    modality: str
    shape: tuple[int, int, int]
    grid: Grid | None = field(repr=False)
    # A whole message on why it cannot be opened; there is no grid then.
    problem: str | None
    is_localizer: bool
    is_derived: bool
    is_reformatted: bool
    # Of a Dixon scan: "water", "fat", "in-phase" and so on; otherwise "".
    dixon: str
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
    slices: tuple[Frame, ...] = field(repr=False)

    @property
    def files(self) -> tuple[Path, ...]:
        return tuple(dict.fromkeys(on_disk(part.header.path) for part in self.slices))

    @property
    def header(self) -> Header:
        return self.slices[0].header

    @property
    def number(self) -> int:
        return int(number(self.header.attributes, "SeriesNumber") or 0)

    @property
    def shown_description(self) -> str:
        return hide_spellings(_description(self.header), self.header)

    @property
    def kind(self) -> str:
        """What sets it apart from a plain magnitude image, if anything does."""
        return self.dixon or ("" if self.component == "magnitude" else self.component)

    @property
    def title(self) -> str:
        """How a message begins that is about this series."""
        return f"DICOM series {self.key}"


def list_series(source: Path, progress: Progress = SILENT) -> list[Series]:
    """Every volume in a folder, a zip file or a file, by series number."""
    headers = list(_find_headers(source, progress.part(0, 0.9)))
    return _series_of(headers, progress.part(0.9, 1, "Sorting slices"))


def list_exams(source: Path, progress: Progress = SILENT) -> list[tuple[Header, list[Path]]]:
    """One header and all the files of each exam. A whole study's headers would fill the memory."""
    exams: dict[object, tuple[Header, list[Path]]] = {}
    in_folder: dict[Path, set[object]] = {}
    unnamed = []
    for header in _find_headers(source, progress):
        if header.is_whole or "Rows" in header.attributes:
            owner = (header.text("PatientID"), _exam(header))
            exams.setdefault(owner, (header, []))[1].append(header.path)
            in_folder.setdefault(header.path.parent, set()).add(owner)
        else:
            unnamed.append(header)
    # A file that is cut off before it names its exam may belong to any in its folder.
    for header in unnamed:
        for key in in_folder.get(header.path.parent, {header.path.parent}):
            exams.setdefault(key, (header, []))[1].append(header.path)
    return list(exams.values())


def series_in(files: list[Path], progress: Progress = SILENT) -> list[Series]:
    return _series_of(list(read_headers(files, progress)), SILENT)


def damaged(header: Header) -> str:
    """The end of a message that begins with the title of a series."""
    if on_disk(header.path) != header.path and "SOPClassUID" not in header.attributes:
        return "is in a zip file that is damaged or has a password. Unpack it first."
    name = shown_name(header)
    return f"has a file that is cut short or cannot be read: {name}. Copy or export it again."


def _find_headers(source: Path, progress: Progress) -> Iterable[Header]:
    check_exists(source)
    if source.is_file() and source.name.upper() == "DICOMDIR":
        source = source.parent
    header = None
    for header in read_headers(list_files(source, progress), progress):
        yield header
    if header is None:
        raise PlaqueError(
            f"{source} holds no DICOM image. Choose the folder or zip file that was exported. "
            "For contours, unpack them and choose their own file."
        )


def _series_of(headers: list[Header], progress: Progress) -> list[Series]:
    groups = progress.each(_group_files(headers))
    return _numbered([found for members, _ in groups for found in _volumes_in(members)])


def _description(header: Header) -> str:
    return header.text("SeriesDescription") or header.text("ProtocolName")


def _exam(header: Header) -> str:
    return opaque(header.text("StudyInstanceUID"), header.text("StudyDate"))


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
        for keyword in ("PatientName", "PatientID", "StudyInstanceUID", "StudyDate"):
            if whole and "Rows" not in header.attributes:
                header.attributes.setdefault(keyword, whole[0].attributes.get(keyword, ()))
    return list(groups.values())


def _volumes_in(members: list[Header]) -> Iterator[Series]:
    """Still without their keys and their order."""
    header = members[0]
    broken = [member for member in members if not member.is_whole]
    readable = [member for member in members if member.is_whole] or broken[:1]
    volumes = split_volumes(frame for member in readable for frame in frames_of(member))
    description = hide_patient(_description(header), header)
    for part, frames in enumerate(volumes, start=1):
        first = frames[0]
        grid, problem = (None, damaged(broken[0])) if broken else _place(frames)
        if header.text("Modality") == "SEG":
            grid, problem = None, "is a segmentation. Open its file by itself, unzipped, as labels."
        is_reformatted = image_types.is_reformatted(first, description)
        yield Series(
            key="",
            description=description,
            modality=header.text("Modality"),
            shape=(len(frames), *first.size),
            grid=grid,
            problem=problem,
            is_localizer=image_types.is_localizer(first, description, volumes),
            is_derived=is_reformatted or "DERIVED" in first.image_type,
            is_reformatted=is_reformatted,
            dixon=image_types.dixon_image(first, description),
            component=first.component,
            sequence=image_types.sequence(header),
            repetition_time=first.repetition_time,
            echo_time=first.echo_time,
            inversion_time=first.inversion_time,
            has_contrast_agent=first.has_agent,
            part=(part, len(volumes)),
            order=0,
            patient=opaque(header.text("PatientID"), header.text("PatientName")),
            exam=_exam(header),
            slices=tuple(frames),
        )


def _place(frames: list[Frame]) -> tuple[Grid | None, str | None]:
    try:
        return grid_of(frames), None
    except PlaqueError as error:
        return None, str(error)


def _numbered(found: list[Series]) -> list[Series]:
    began = {one: min(frame.acquired for frame in one.slices) for one in found}
    times = {began[one] for one in found if one.grid and not one.is_derived}
    # Anonymizers may remove the times, or set them all to one value.
    has_clock = len(times) > 1 and "" not in times
    moments = {one: (began[one], 0) if has_clock else ("", one.number) for one in found}
    ranks = {when: rank for rank, when in enumerate(sorted(set(moments.values())))}
    listed = []
    for sharing in group_by(sorted(found, key=lambda one: one.number), lambda one: one.number):
        for place, one in enumerate(sharing, start=1):
            key = f"{one.number}.{place}" if len(sharing) > 1 else str(one.number)
            series = replace(one, key=key, order=ranks[moments[one]])
            listed.append(replace(series, problem=one.problem and f"{series.title} {one.problem}"))
    return listed

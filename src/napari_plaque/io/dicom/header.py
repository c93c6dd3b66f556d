"""The few attributes of a file that a listing needs, read without touching its pixels."""

import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, nullcontext, suppress
from dataclasses import dataclass, field
from functools import lru_cache
from io import BufferedReader, BytesIO
from mmap import ACCESS_READ, mmap
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias, cast

from pydicom import uid
from pydicom.charset import convert_encodings
from pydicom.dataelem import DataElement, RawDataElement, convert_raw_data_element
from pydicom.dataset import Dataset
from pydicom.filereader import data_element_generator
from pydicom.multival import MultiValue
from pydicom.tag import BaseTag, Tag

from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.io.dicom.files import FileOpener, walk_files
from napari_plaque.io.dicom.privacy import quiet_pydicom

# By keyword, each value as the texts of its parts. An empty value is left out.
Attributes: TypeAlias = dict[str, tuple[str, ...]]
Element: TypeAlias = RawDataElement | DataElement


def _tags(keywords: str) -> dict[int, str]:
    return {int(Tag(keyword)): keyword for keyword in keywords.split()}


_GE_COMPONENT = 0x0043102F
_KEYWORDS = {_GE_COMPONENT: "GEComponent"} | _tags("""
    MediaStorageSOPClassUID TransferSyntaxUID SOPClassUID SOPInstanceUID SpecificCharacterSet
    PatientName PatientID AccessionNumber PatientBirthDate FrameOfReferenceUID
    StudyInstanceUID StudyDate SeriesDate AcquisitionDate AcquisitionTime SeriesTime
    AcquisitionDateTime FrameAcquisitionDateTime SeriesInstanceUID SeriesNumber SeriesDescription
    ProtocolName Modality Manufacturer ImageType FrameType ComplexImageComponent InstanceNumber
    AcquisitionNumber StackID TemporalPositionIdentifier TemporalPositionIndex EchoNumbers
    EchoTime EffectiveEchoTime RepetitionTime InversionTime InversionTimes DiffusionBValue
    ScanningSequence EchoPulseSequence ContrastBolusAgent ContrastBolusAgentAdministered
    ImagePositionPatient ImageOrientationPatient PixelSpacing SliceThickness SpacingBetweenSlices
    Rows Columns NumberOfFrames PhotometricInterpretation RescaleSlope RescaleIntercept
    StudyTime ReferencedSegmentNumber
""")
_GROUPS = _tags("SharedFunctionalGroupsSequence PerFrameFunctionalGroupsSequence")
_GROUP_PARTS = _tags("""
    PixelMeasuresSequence PlanePositionSequence PlaneOrientationSequence FrameContentSequence
    PixelValueTransformationSequence MRImageFrameTypeSequence CTImageFrameTypeSequence
    MREchoSequence MRTimingAndRelatedParametersSequence MRModifierSequence MRDiffusionSequence
    ContrastBolusUsageSequence SegmentIdentificationSequence
""")
_PIXELS = _tags("PixelData FloatPixelData DoubleFloatPixelData")
_WANTED = [*_KEYWORDS, *_GROUPS, *_PIXELS]
_CHARACTER_SET = int(Tag("SpecificCharacterSet"))
_UNDEFINED_LENGTH = 0xFFFFFFFF
PREAMBLE_BYTES = 132
MAX_INFLATED_BYTES = 500 * 10**6
_SKIPPED_ABOVE_BYTES = 256
# How a file begins that was saved without the preamble: group 2 or 8, and a low element.
_BARE_STARTS = {bytes([group, 0, element, 0]) for group in (2, 8) for element in range(0x17)}


@dataclass(repr=False, eq=False)
class Header:
    """It holds patient details, so it is never shown or stored."""

    path: Path
    attributes: Attributes = field(default_factory=dict)
    # Of an enhanced file: what each frame adds to `attributes`.
    frames: list[Attributes] = field(default_factory=list)
    is_whole: bool = False

    def text(self, keyword: str) -> str:
        return "\\".join(self.attributes.get(keyword, ()))


def is_dicom(source: Path) -> bool:
    """Whether this is a DICOM file, or a folder or zip file with one anywhere inside."""
    with closing(FileOpener()) as opener, quiet_pydicom():
        for path in walk_files(source, opener):
            with suppress(Exception), opener.open(path) as file:
                if file.read(PREAMBLE_BYTES)[128:] == b"DICM" or _read_header(path, opener):
                    return True
    return False


def list_files(source: Path, progress: Progress) -> list[Path]:
    paths = []
    with closing(FileOpener()) as opener:
        for path in walk_files(source, opener):
            progress.report(0, "Looking for DICOM files")
            paths.append(path)
    return paths


def read_headers(paths: Sequence[Path], progress: Progress = SILENT) -> Iterator[Header]:
    """A header for every image, whole or damaged. A file that cannot be read counts as damaged."""
    image_names, empty = set(), []
    with closing(FileOpener()) as opener, quiet_pydicom():
        for index, path in enumerate(paths):
            progress.report(index / len(paths), "Reading DICOM headers")
            try:
                header = _read_header(path, opener)
            except EOFError:
                empty.append(path)
                continue
            except Exception:  # A zip file that is damaged or locked raises errors of every kind.
                header = Header(path)
            if header is not None:
                image_names.add(_without_numbers(path))
                yield header
    # A failed copy leaves an all but empty file, which only its name tells from junk.
    yield from (Header(path) for path in empty if _without_numbers(path) in image_names)


def _without_numbers(path: Path) -> str:
    return str(path).removesuffix(path.name) + re.sub(r"\d+", "0", path.name)


def _read_header(path: Path, opener: FileOpener) -> Header | None:
    """None for a file that is no DICOM image: junk, a DICOMDIR, a report, a spectrum."""
    header = Header(path)
    with opener.open(path) as file:
        start = file.read(PREAMBLE_BYTES)
        if len(start) < PREAMBLE_BYTES:
            raise EOFError
        has_preamble = start[128:] == b"DICM"
        if not has_preamble and start[:4] not in _BARE_STARTS:
            return None
        # pydicom seeks and tells at every element; on a mapped file that costs no system call.
        can_map = isinstance(file, BufferedReader)
        with mmap(file.fileno(), 0, access=ACCESS_READ) if can_map else nullcontext(file) as stream:
            stream.seek(PREAMBLE_BYTES if has_preamble else 0)
            try:
                _fill(header, cast(BinaryIO, stream))
            except Exception:  # Damage raises errors of every kind, and they quote values.
                header.is_whole = False
    if header.is_whole:
        return header
    classes = header.text("SOPClassUID"), header.text("MediaStorageSOPClassUID")
    is_image = any("Image Storage" in uid.UID(stated).name for stated in classes)
    ends_too_early_to_tell = has_preamble and "TransferSyntaxUID" not in header.attributes
    return header if is_image or ends_too_early_to_tell else None


def _fill(header: Header, stream: BinaryIO) -> None:
    meta = data_element_generator(stream, False, True, lambda tag, vr, length: tag >> 16 != 2)
    _collect(meta, header.attributes)
    if header.text("MediaStorageSOPClassUID") == uid.MediaStorageDirectoryStorage:
        return
    syntax = header.text("TransferSyntaxUID")
    if syntax == uid.DeflatedExplicitVRLittleEndian:
        stream = BytesIO(
            zlib.decompressobj(-zlib.MAX_WBITS).decompress(stream.read(), MAX_INFLATED_BYTES)
        )
        if len(stream.getvalue()) == MAX_INFLATED_BYTES:
            raise ValueError("it unpacks to more than any image")
    _collect(_plain_elements(header, stream, syntax), header.attributes)


def _plain_elements(header: Header, stream: BinaryIO, syntax: str) -> Iterator[Element]:
    """Yield the wanted elements; put functional groups and the state of the pixels in `header`."""
    start = stream.tell()
    is_implicit = not stream.read(6)[4:].isalpha()
    stream.seek(start)
    for element in data_element_generator(
        stream,
        is_implicit,
        syntax != uid.ExplicitVRBigEndian,
        defer_size=_SKIPPED_ABOVE_BYTES,
        specific_tags=_WANTED,
    ):
        tag = int(element.tag)
        if tag in _PIXELS:
            # Skipping long pixel data has raised already if the file ends within them.
            raw = cast(RawDataElement, element)
            header.is_whole = (
                raw.length == _UNDEFINED_LENGTH or stream.tell() == raw.value_tell + raw.length
            )
            return
        if isinstance(element, RawDataElement) and element.value is None and element.length:
            stream.seek(element.value_tell)
            element = element._replace(value=stream.read(element.length))
        if tag not in _GROUPS:
            yield element
            continue
        items = Dataset({element.tag: element})[tag].value
        if _GROUPS[tag].startswith("PerFrame"):
            header.frames = [_flatten(item) for item in items]
        elif items:
            header.attributes |= _flatten(items[0])


def _flatten(groups: Dataset) -> Attributes:
    attributes: Attributes = {}
    for tag in _GROUP_PARTS:
        for item in groups[tag].value if tag in groups else ():
            _collect(item.elements(), attributes)
    return attributes


def _collect(elements: Iterable[Element], into: Attributes) -> None:
    charset: tuple[str, ...] = ()
    for element in elements:
        tag = int(element.tag)
        if tag in _KEYWORDS and isinstance(element, RawDataElement) and element.value:
            value = _decode(tag, element.VR, element.value, element.is_little_endian, charset)
            if any(value):
                into[_KEYWORDS[tag]] = value
            if tag == _CHARACTER_SET:
                charset = value


# Files of one series repeat nearly every value, and decoding is most of pydicom's time.
@lru_cache(maxsize=4096)
def _decode(
    tag: int, vr: str | None, data: bytes, is_little_endian: bool, charset: tuple[str, ...]
) -> tuple[str, ...]:
    if tag == _GE_COMPONENT:
        vr = "SS"
    elif vr in ("DS", "IS"):
        vr = "CS"  # Numbers stay text here, which is several times faster.
    raw = RawDataElement(BaseTag(tag), vr, len(data), data, 0, vr is None, is_little_endian)
    try:
        value: Any = convert_raw_data_element(raw, encoding=convert_encodings(list(charset))).value
    except Exception:  # One malformed value counts as absent; it does not spoil the file.
        return ()
    parts = value if isinstance(value, MultiValue | list) else [value]
    return tuple(str(part).strip() for part in parts)

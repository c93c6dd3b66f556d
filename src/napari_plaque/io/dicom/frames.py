"""One picture and what its header says of it, the same for classic and enhanced files."""

import math
from dataclasses import dataclass, field

from napari_plaque.io.dicom.header import Attributes, Header

_COMPONENTS = {
    "phase": {"P", "PHASE", "PHASE MAP", "VELOCITY"},
    "real": {"R", "REAL"},
    "imaginary": {"I", "IMAGINARY"},
}
_GE_COMPONENTS = {"1": "phase", "2": "real", "3": "imaginary"}


@dataclass(frozen=True)
class Frame:
    """Frames are equal if they come from copies of one file. Times are in ms."""

    header: Header = field(compare=False, repr=False)
    index: int
    instance: str = field(repr=False)
    instance_number: float
    # Date and time as digits, to sort by; empty if not known.
    acquired: str = field(repr=False)
    size: tuple[int, int]
    position: tuple[float, ...]
    orientation: tuple[float, ...]
    pixel_spacing: tuple[float, ...]
    slice_spacing: float | None
    slope: float
    intercept: float
    image_type: tuple[str, ...]
    component: str
    stack: float | None
    echo_number: float | None
    echo_time: float | None
    repetition_time: float | None
    inversion_time: float | None
    b_value: float | None
    time_point: float | None
    acquisition_number: float | None
    is_gray: bool
    has_agent: bool


def frames_of(header: Header) -> list[Frame]:
    if header.frames:
        every = [header.attributes | own for own in header.frames]
    elif (number(header.attributes, "NumberOfFrames") or 1) > 1:
        # Without functional groups only the first frame has a place, so the file has none.
        every = [header.attributes | {"ImagePositionPatient": ()}]
    else:
        every = [header.attributes]
    return [_frame(header, index, attributes) for index, attributes in enumerate(every)]


def number(attributes: Attributes, *keywords: str) -> float | None:
    """The value of the first of these attributes that holds a number."""
    for keyword in keywords:
        if keyword in attributes and (values := _numbers(attributes[keyword])):
            return values[0]
    return None


def _numbers(texts: tuple[str, ...]) -> tuple[float, ...]:
    try:
        # Software on a computer with a decimal comma has been known to write one.
        values = tuple([float(text.replace(",", ".")) for text in texts])
    except ValueError:
        return ()
    return values if math.isfinite(sum(values)) else ()


def _text(attributes: Attributes, *keywords: str) -> str:
    for keyword in keywords:
        if keyword in attributes:
            return attributes[keyword][0]
    return ""


def _frame(header: Header, index: int, values: Attributes) -> Frame:
    image_type = values.get("FrameType") or values.get("ImageType", ())
    return Frame(
        header=header,
        index=index,
        instance=_text(values, "SOPInstanceUID"),
        instance_number=number(values, "InstanceNumber") or 0,
        acquired=_acquired(values),
        size=(int(number(values, "Rows") or 0), int(number(values, "Columns") or 0)),
        position=_numbers(values.get("ImagePositionPatient", ())),
        orientation=_numbers(values.get("ImageOrientationPatient", ())),
        pixel_spacing=_numbers(values.get("PixelSpacing", ())),
        slice_spacing=number(values, "SpacingBetweenSlices") or number(values, "SliceThickness"),
        slope=number(values, "RescaleSlope") or 1.0,
        intercept=number(values, "RescaleIntercept") or 0.0,
        image_type=image_type,
        component=_component(values, image_type),
        stack=number(values, "StackID"),
        echo_number=number(values, "EchoNumbers"),
        echo_time=number(values, "EffectiveEchoTime", "EchoTime"),
        repetition_time=number(values, "RepetitionTime"),
        inversion_time=number(values, "InversionTimes", "InversionTime") or None,
        b_value=number(values, "DiffusionBValue"),
        time_point=number(values, "TemporalPositionIndex", "TemporalPositionIdentifier"),
        acquisition_number=number(values, "AcquisitionNumber"),
        is_gray=_text(values, "PhotometricInterpretation").startswith("MONOCHROME"),
        has_agent=_has_agent(values),
    )


def _acquired(values: Attributes) -> str:
    if stamp := _text(values, "FrameAcquisitionDateTime", "AcquisitionDateTime"):
        return stamp
    time = _text(values, "AcquisitionTime", "SeriesTime")
    return time and _text(values, "AcquisitionDate", "SeriesDate", "StudyDate") + time


def _component(values: Attributes, image_type: tuple[str, ...]) -> str:
    if "GEComponent" in values and _text(values, "Manufacturer").upper().startswith("GE"):
        return _GE_COMPONENTS.get(_text(values, "GEComponent"), "magnitude")
    words = image_type[2:] + values.get("ComplexImageComponent", ())
    for component, spellings in _COMPONENTS.items():
        if not spellings.isdisjoint(words):
            return component
    return "magnitude"


def _has_agent(values: Attributes) -> bool:
    agent = _text(values, "ContrastBolusAgentAdministered", "ContrastBolusAgent")
    return agent.upper() not in ("", "NO", "NONE", "N", "N/A", "0", "-")

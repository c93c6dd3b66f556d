"""What kind of scan a volume is, from the vendors' words for it."""

import re

from napari_plaque.io.dicom.frames import Frame
from napari_plaque.io.dicom.header import Header

_LOCALIZER = r"loc|locali[sz]er|[a-z]*scout|(smart)?survey|3 ?pl(ane)?|calibration|ref ?scan"
_DERIVED = r"mips?|minip|pjn|sub|subtraction|reformat|screen ?save"
_DERIVED_TYPES = {"DERIVED", "PROJECTION IMAGE", "MIP", "MAX_IP", "MPR", "REFORMATTED"}
_SEQUENCES = {
    "echo planar": {"EP"},
    "gradient echo": {"GR", "GRADIENT"},
    "spin echo": {"SE", "SPIN"},
}
# A localizer has up to this many slices in each of its planes.
_FEW_SLICES = 9


def mentions(description: str, pattern: str) -> bool:
    """Whether the lower-case pattern occurs as a word, whatever signs stand between words.

    >>> mentions("TOF_3D_MIP_SAG", "mip"), mentions("t1_mprage", "mp"), mentions("eT2W", "t2w?")
    (True, False, True)
    """
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", description)
    return any(
        re.search(rf"(?<![a-z])(?:{pattern})(?![a-z])", re.sub(r"[\s_-]+", " ", text.casefold()))
        for text in (description, spaced)
    )


def is_localizer(frame: Frame, description: str, volumes: list[list[Frame]]) -> bool:
    """`volumes` are all those under the frame's series UID."""
    if "LOCALIZER" in frame.image_type or mentions(description, _LOCALIZER):
        return True
    planes = {tuple(round(cosine) for cosine in volume[0].orientation) for volume in volumes}
    return len(planes) >= 3 and max(map(len, volumes)) <= _FEW_SLICES


def is_derived(frame: Frame, description: str) -> bool:
    return not _DERIVED_TYPES.isdisjoint(frame.image_type) or mentions(description, _DERIVED)


def sequence(header: Header) -> str:
    stated = {*header.attributes.get("ScanningSequence", ()), header.text("EchoPulseSequence")}
    return next((name for name, words in _SEQUENCES.items() if words & stated), "")

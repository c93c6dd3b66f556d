"""What kind of scan a volume is, from the vendors' words for it."""

import re

from napari_plaque.io.dicom.frames import Frame
from napari_plaque.io.dicom.header import Header

_LOCALIZER = r"loc|locali[sz]er|[a-z]*scout|(smart)?survey|3 ?pl(ane)?|calibration|ref ?scan"
_DERIVED = r"mips?|minip|pjn|sub|subtraction|reformat|screen ?save"
_DERIVED_TYPES = {"PROJECTION IMAGE", "MIP", "MAX_IP", "MPR", "REFORMATTED"}
# Each image of a Dixon scan, with the words for it in an image type and in a description.
_DIXON = {
    "fat fraction": ("FF FAT_FRACTION FAT_FRAC PDFF", r"(pd)?ff|fat ?frac(tion)?"),
    "map": ("WATER_FRACTION WF T2_STAR R2_STAR T2_STAR_MAP R2_STAR_MAP", r"wf|water ?fraction"),
    "fat": ("F FAT", r"f|fat(?! ?su?[ap])( only)?"),
    "opposed phase": ("OP OPP_PHASE OUT_PHASE OUT_OF_PHASE", r"(opp(osed)?|out( of)?)( ?phase)?"),
    "water": ("W WATER", r"(?<!t[12] )(?<!t[12])w|water( only)?"),
    "in-phase": ("IP IN_PHASE INPHASE", r"ip|in( ?phase)?"),
}
DIXON_WORDS = "|".join(words for _, words in _DIXON.values())
# What a scanner's filters, or a person, add after the word for a Dixon image.
_ENDINGS = (
    r"(?i)([ _-]+(nd|dis[23]d|s3d|dfc|mix|norm|fil(t(ered)?)?|rr|drb|orig|moco|repeat"
    r"|pre|post|gd|gad|km|ce|\+ ?c|tra|ax|cor|sag|left|right|\d+))+$"
)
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


def is_reformatted(frame: Frame, description: str) -> bool:
    """A projection, subtraction or reslicing. The images of a Dixon scan are derived otherwise."""
    return not _DERIVED_TYPES.isdisjoint(frame.image_type) or mentions(description, _DERIVED)


def dixon_image(frame: Frame, description: str) -> str:
    """Which image of a Dixon scan this is, if any."""
    for name, (types, _) in _DIXON.items():
        if set(types.split()).intersection(frame.image_type[2:]):
            return name
    description = re.sub(_ENDINGS, "", description)
    if mentions(description, r"m?dixon|ideal|flex"):
        description = re.sub(r"(?i)(?<![a-z])op$", "opp", description)
    elif found := re.search(r"^\w+(?=:)|[^\W_]+([ _-](phase|only|fraction))?$", description, re.I):
        # GE puts the word before a colon, and others at the end.
        description = "" if re.fullmatch(r"(?i)(t[12]|pd)[ _-]?w", description) else found[0]
    return next((name for name, (_, words) in _DIXON.items() if mentions(description, words)), "")


def sequence(header: Header) -> str:
    stated = {*header.attributes.get("ScanningSequence", ()), header.text("EchoPulseSequence")}
    return next((name for name, words in _SEQUENCES.items() if words & stated), "")

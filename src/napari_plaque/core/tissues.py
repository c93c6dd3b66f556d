"""Label values, tissue names and their colors."""

import re
from collections.abc import Mapping
from itertools import cycle
from typing import TypeAlias
from unicodedata import normalize

Tissues: TypeAlias = Mapping[int, str]

LUMEN = 1
WALL = 2
ARTIFACT = 255

DEFAULT_TISSUES: Tissues = {
    1: "fibrous",
    2: "necrotic core",
    3: "calcification",
    4: "loose matrix",
    5: "hemorrhage",
}
VESSEL_PARTS: Tissues = {LUMEN: "lumen", WALL: "wall"}

# Okabe and Ito's palette, which stays distinct under the common kinds of color blindness.
_PALETTE = ("#009e73", "#f0e442", "#56b4e9", "#cc79a7", "#d55e00", "#0072b2", "#e69f00")
ARTIFACT_COLOR = "#ffffff"
VESSEL_COLORS = {LUMEN: "#0072b2", WALL: "#e69f00"}


def tissue_colors(tissues: Tissues) -> dict[int, str]:
    """A color for each label, in the order of the list."""
    return dict(zip(sorted(tissues), cycle(_PALETTE)))


def slug(tissue: str) -> str:
    """A tissue as it appears in file and column names.

    >>> slug("Necrotic core"), slug("non-enhancing")
    ('necrotic_core', 'non_enhancing')
    """
    return re.sub(r"[\W_]+", "_", normalize("NFC", tissue).casefold()).strip("_")


def rgb(color: str) -> tuple[int, ...]:
    """The three bytes of a "#rrggbb" color."""
    return tuple(bytes.fromhex(color[1:]))

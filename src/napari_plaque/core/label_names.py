"""From the names and numbers that a lab gives its labels to our label values."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence

from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.tissues import (
    ARTIFACT,
    DEFAULT_TISSUES,
    VESSEL_COLORS,
    VESSEL_PARTS,
    Tissues,
    slug,
    tissue_colors,
)

IGNORE = "ignore"
_QUPATH_IGNORE = "Ignore*"

# Words that labs use for different things (core, cap, thrombus, plaque, media) are left out.
_SPELLINGS = {
    "fibrous": r"(fibrous|fibrotic)(tissue)?|fibrosis|fib|ft",
    "necrotic core": r"(lipid(rich)?)?necrotic(core)?|lipid(rich)?core|lipids?|necrosis|(lr)?nc",
    "calcification": r"calcifications?|calcified(tissue)?|calcium|calc|ca",
    "loose matrix": r"loose(fibrous)?matrix|lm",
    "hemorrhage": r"(intra)?(plaque)?ha?emorrhages?|iph",
    "lumen": r"(vessel|artery|arterial)?lum(ens?|ina)",
    "wall": r"(outer)?(vessel|artery|arterial)?walls?",
    "artifact": r"art[ie]facts?",
}


class UnknownNames(PlaqueError):
    """Label names that the user has to explain; `names` holds them as the file spells them."""

    def __init__(self, message: str, names: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.names = tuple(names)


def match_tissue(name: str, tissues: Tissues) -> int | None:
    """The label that a name means, or None if it could mean none or several.

    "artifact" is known to every list. A bare number means nothing: labs count differently.

    >>> from napari_plaque.core.tissues import DEFAULT_TISSUES
    >>> [match_tissue(name, DEFAULT_TISSUES) for name in ("LRNC", "Ca", "artefact", "cap")]
    [2, 3, 255, None]
    """
    known = {ARTIFACT: "artifact", **tissues}
    for key in (str.strip, _bare, _meaning):
        labels = [label for label, tissue in known.items() if key(tissue) == key(name)]
        if labels:
            return labels[0] if len(labels) == 1 else None
    return None


def tissue_label(tissue: int | str, tissues: Tissues) -> int:
    """The label of a tissue that a caller gives by name or by number."""
    label = match_tissue(tissue, tissues) if isinstance(tissue, str) else tissue
    if label is None or label not in tissues:
        listed = ", ".join(f"{number} {name}" for number, name in tissues.items())
        raise PlaqueError(f"There is no tissue {tissue!r}. Choose from {listed}.")
    return label


def map_names(
    names: Iterable[str], tissues: Tissues, chosen: Mapping[str, str], source: str = ""
) -> dict[str, int]:
    """A label for every name, 0 for those to ignore. `source` names the file in messages.

    `chosen` is the user's `[labels]` table, and outranks the usual spellings.
    """
    matches = {name: _label_of(name, tissues, chosen) for name in dict.fromkeys(names)}
    unknown = [name for name, label in matches.items() if label is None]
    if unknown:
        keys = [json.dumps(name, ensure_ascii=False) for name in unknown]
        lines = "\n".join(f'{key} = "..."' for key in keys)
        raise UnknownNames(
            f"{source or 'The file'} has labels whose meaning is not known. Add these lines to "
            f"case.toml or study.toml, each with one of: {_choices(tissues)}.\n[labels]\n{lines}",
            unknown,
        )
    return {name: label for name, label in matches.items() if label is not None}


def _label_of(name: str, tissues: Tissues, chosen: Mapping[str, str]) -> int | None:
    alike = {answer for key, answer in chosen.items() if _bare(key) == _bare(name)}
    answers = {chosen[name]} if name in chosen else alike
    if not answers:
        return 0 if name == _QUPATH_IGNORE else match_tissue(name, tissues)
    labels = {_answered_label(name, answer, tissues) for answer in answers}
    return labels.pop() if len(labels) == 1 else None


def _answered_label(name: str, answer: str, tissues: Tissues) -> int:
    label = 0 if _bare(answer) == IGNORE else match_tissue(answer, tissues)
    if label is None:
        raise PlaqueError(
            f'[labels] in case.toml or study.toml says that "{name}" is "{answer}", which does '
            f"not fit here. Write one of: {_choices(tissues)}."
        )
    return label


def _choices(tissues: Tissues) -> str:
    return ", ".join(dict.fromkeys([*tissues.values(), "artifact", IGNORE]))


def _bare(name: str) -> str:
    return slug(name).replace("_", "")


def _meaning(name: str) -> str:
    bare = _bare(name)
    return next((key for key, pattern in _SPELLINGS.items() if re.fullmatch(pattern, bare)), bare)


def name_colors(names: Mapping[int, str]) -> dict[int, str]:
    """A tissue or a part of the vessel has its usual color, whatever its number."""
    colors = tissue_colors(names)
    for known, usual in (
        (DEFAULT_TISSUES, tissue_colors(DEFAULT_TISSUES)),
        (VESSEL_PARTS, VESSEL_COLORS),
    ):
        for label, name in names.items():
            colors[label] = usual.get(match_tissue(name, known) or 0, colors[label])
    return colors


def colors_of_names(names: Iterable[str]) -> dict[str, str]:
    numbered = dict(enumerate(dict.fromkeys(names), start=1))
    return {numbered[label]: color for label, color in name_colors(numbered).items()}

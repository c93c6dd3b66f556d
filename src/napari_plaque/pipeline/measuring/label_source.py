"""Where tissue labels came from, as every row of measures has to say."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from napari_plaque.classify.model import spell_subjects
from napari_plaque.pipeline.flags import Flag


class LabelSource(NamedTuple):
    """`tissues` are those that the source can tell; None means all. `outdated_by` names what has
    changed since it made the labels. `is_given` marks labels from a file, such as the truth.
    """

    name: str | None
    tissues: Collection[int] | None = None
    simulated: bool = False
    flags: Sequence[Flag] = ()
    outdated_by: Sequence[str] = ()
    is_given: bool = False
    warning: str | None = None

    def flags_on(self, artery: str, index: int) -> list[str]:
        texts = [
            f"{flag.kind}: {flag.contrast}" if flag.contrast else flag.kind
            for flag in self.flags
            if flag.artery in (None, artery) and (not flag.slices or index in flag.slices)
        ]
        if self.outdated_by:
            texts.append(spell_stale(self.outdated_by))
        return [*texts, self.warning] if self.warning else texts


PAINTED = LabelSource("painted by the reader", ())
UNKNOWN_SOURCE = LabelSource("of unknown origin")


def model_source(
    model: Mapping[str, Any] | None, flags: Sequence[Flag], outdated_by: Sequence[str]
) -> LabelSource:
    if model is None:
        return LabelSource("learned from the painted tissue alone", (), False, flags, outdated_by)
    data = model["trained_on"]
    name = f"{model['method']} {model['sha256'][:8]}, trained on {spell_subjects(data)}"
    tissues = [int(label) for label in data["voxels"]]
    return LabelSource(name, tissues, data["simulated"], flags, outdated_by)


def is_stale(row: Mapping[str, Any]) -> bool:
    """Whether a row of measures is flagged as stale. What is derived from it must say so too."""
    return "stale: " in (row["flags"] or "")


def spell_stale(changes: Sequence[str]) -> str:
    return f"stale: segmented before the last change of {' and '.join(changes)}"

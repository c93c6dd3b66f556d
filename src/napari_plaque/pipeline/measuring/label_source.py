"""Where tissue labels came from, as every row of measures has to say."""

from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from napari_plaque.pipeline.flags import Flag
from napari_plaque.store.case import TISSUE_FILE, Case
from napari_plaque.store.freshness import read_step, result_sizes

if TYPE_CHECKING:
    from napari_plaque.session.case_session import CaseSession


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
            texts.append(f"segmented before the last change of {' and '.join(self.outdated_by)}")
        return [*texts, self.warning] if self.warning else texts


PAINTED = LabelSource("painted by the reader", ())
UNKNOWN_SOURCE = LabelSource("of unknown origin")


def stored_source(case: Case, outdated_by: Sequence[str] = ()) -> LabelSource:
    """What provenance.json says of the last `segment`."""
    last = read_step(case, "segment")
    # The viewer lays later edits into the file; any other change was made by someone else.
    written = last.get("sizes", {}).get(TISSUE_FILE)
    is_replaced = written and written != result_sizes(case, [TISSUE_FILE]).get(TISSUE_FILE)
    if not last or (is_replaced and "edits" not in outdated_by):
        return UNKNOWN_SOURCE
    flags = [Flag(**flag) for flag in last.get("flags", ())]
    return _source(last.get("model"), flags, outdated_by)


def session_source(reading: "CaseSession") -> LabelSource:
    """The source of `reading.labels()`."""
    if not reading.has_result:
        return PAINTED
    if (run := reading.segmentation) is None:
        return stored_source(reading.case, reading.outdated_by())
    model = {"sha256": run.model.sha256, **run.model.card.model_dump()} if run.model else None
    return _source(model, run.flags, reading.outdated_by())


def _source(
    model: Mapping[str, Any] | None, flags: Sequence[Flag], outdated_by: Sequence[str]
) -> LabelSource:
    if model is None:
        return LabelSource("learned from the painted tissue alone", (), False, flags, outdated_by)
    data = model["trained_on"]
    subjects = f"{data['subjects']}{' simulated' * data['simulated']}"
    name = (
        f"{model['method']} {model['sha256'][:8]}, "
        f"trained on {subjects} subject{'s' * (data['subjects'] != 1)}"
    )
    tissues = [int(label) for label in data["voxels"]]
    return LabelSource(name, tissues, data["simulated"], flags, outdated_by)

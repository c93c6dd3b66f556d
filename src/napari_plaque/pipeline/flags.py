"""What a reader should know before trusting a result."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Literal, NamedTuple
from weakref import WeakKeyDictionary

from napari_plaque.classify.model import Model
from napari_plaque.classify.model_grid import COARSER, known_resolution
from napari_plaque.classify.novelty import judge
from napari_plaque.core.settings import Preprocess
from napari_plaque.intensity.quality import has_bright_fat, has_void
from napari_plaque.pipeline.exam import Exam
from napari_plaque.pipeline.prepare import PreparedArtery


class Flag(NamedTuple):
    """`contrast` is empty if the flag concerns no single one."""

    kind: Literal[
        "missing contrast",
        "missing coverage",
        "doubtful alignment",
        "other reference",
        "mask does not fit",
        "unlike training",
        "coarser than training",
        "artifact: signal void",
        "artifact: bright fat",
    ]
    message: str
    contrast: str
    artery: str | None = None
    slices: Sequence[int] = ()


_JUDGED: WeakKeyDictionary[PreparedArtery, tuple[Model | None, list[Flag]]] = WeakKeyDictionary()


def find_flags(
    exam: Exam, arteries: Sequence[PreparedArtery], model: Model | None = None
) -> list[Flag]:
    flags = [
        Flag("missing contrast", f"{name} is missing; the other contrasts were used.", name)
        for name in arteries[0].contrasts
        if not exam.find(name)
    ]
    if not exam.find(wanted := exam.settings.reference_contrast):
        message = f"There is no {wanted}, so {exam.reference} serves as the reference."
        flags.append(Flag("other reference", message, wanted))
    for prepared in arteries:
        artery = prepared.artery
        if not prepared.mask_fits:
            message = f"The mask of {artery.title} follows no edge. Is it from this scan?"
            flags.append(Flag("mask does not fit", message, "", artery.name))
        for name in prepared.images:
            if slices := prepared.uncovered_slices(name):
                message = f"{name} does not cover {artery.title} on {spell_slices(slices)}."
                flags.append(Flag("missing coverage", message, name, artery.name, slices))
            if slices := prepared.doubtful_slices(name):
                message = f"{name} may be misaligned at {artery.title} on {spell_slices(slices)}."
                flags.append(Flag("doubtful alignment", message, name, artery.name, slices))
        # A stroke changes neither, and judging takes as long as a refit.
        if prepared not in _JUDGED or _JUDGED[prepared][0] is not model:
            found = _artifacts(exam, prepared, model.card.preprocess if model else None)
            if model:
                found += _too_coarse(exam, prepared, model) + _unlike_training(prepared, model)
            _JUDGED[prepared] = model, found
        flags += _JUDGED[prepared][1]
    return flags


def _artifacts(exam: Exam, prepared: PreparedArtery, steps: Preprocess | None) -> list[Flag]:
    """They are known by their level against the neck's."""
    if (exam.settings.protocol, (steps or exam.settings.steps).normalize) != ("in-vivo", "median"):
        return []
    flags, artery = [], prepared.artery
    if slices := prepared.slices_with(has_void):
        message = (
            f"A signal void, as from metal, crosses the wall of {artery.title} on "
            f"{spell_slices(slices)}. It passes for calcium: paint it as artifact."
        )
        flags.append(Flag("artifact: signal void", message, "", artery.name, slices))
    if slices := prepared.slices_with(has_bright_fat):
        message = (
            f"The fat around {artery.title} is not suppressed on {spell_slices(slices)}. "
            "This artifact spills into the wall: check the tissue."
        )
        flags.append(Flag("artifact: bright fat", message, "", artery.name, slices))
    return flags


def _too_coarse(exam: Exam, prepared: PreparedArtery, model: Model) -> list[Flag]:
    spacing, artery = exam.grid.spacing, prepared.artery
    found = max(prepared.resolution_mm, exam.settings.measure.resolution_mm or 0)
    known, trained = known_resolution(model, spacing), model.card.trained_on.spacing_mm
    if found > COARSER * known:
        cause = f"resolves about {found:.2g} mm, and the model knows {known:.2g} mm"
    elif trained and exam.grid.shape[0] > 1 and spacing[0] > COARSER**2 * trained[0]:
        cause = f"has slices of {spacing[0]:.2g} mm, and the model knows {trained[0]:.2g} mm"
    else:
        return []
    message = f"At {artery.title} the scan {cause}. So coarse a scan shrinks small deposits."
    return [Flag("coarser than training", message, "", artery.name)]


def _unlike_training(prepared: PreparedArtery, model: Model) -> list[Flag]:
    novelty, artery = judge(model.parameters, prepared.wall.working), prepared.artery
    names = [prepared.contrasts[index] for index in novelty.contrasts]
    odd = {f"{name} at {artery.title}": name for name in names}
    if novelty.mixture and not names:
        odd[f"The combination of contrasts at {artery.title}"] = ""
    if novelty.thickness:
        odd[f"The wall thickness of {artery.title}"] = ""
    advice = "is unlike what the model was trained on. Check the tissue, and correct or retrain."
    messages = {f"{what} {advice}": name for what, name in odd.items()}
    if novelty.swapped:
        one, other = (prepared.contrasts[index] for index in novelty.swapped)
        hint = f"{one} and {other} look swapped at {artery.title}. Check which image is which."
        messages = {hint: one} | messages
    return [Flag("unlike training", text, name, artery.name) for text, name in messages.items()]


def spell_slices(slices: Iterable[int]) -> str:
    """Runs of slice numbers in short.

    >>> spell_slices([0, 1, 2, 7]), spell_slices([4])
    ('slices 0-2, 7', 'slice 4')
    """
    numbers = sorted(slices)
    groups = groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])
    runs = [[number for _, number in group] for _, group in groups]
    spelled = (f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
    return f"slice{'s' * (len(numbers) != 1)} {', '.join(spelled)}"

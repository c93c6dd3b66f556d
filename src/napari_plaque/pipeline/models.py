"""What a model means for an exam: whether it fits, and what is recorded of it."""

from typing import Any

from napari_plaque.classify.model import Model
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.tissues import Tissues, slug
from napari_plaque.pipeline.exam import Exam


def check_fit(exam: Exam, model: Model) -> None:
    card, settings = model.card, exam.settings
    if settings.protocol != card.protocol:
        raise PlaqueError(
            f"The case is {settings.protocol} but the model is {card.protocol}. Choose another "
            "model, or correct `protocol` in case.toml."
        )
    if not same_tissues(settings.tissues, card.tissues):
        raise PlaqueError(
            f"The case's tissues ({spell_tissues(settings.tissues)}) are not the model's "
            f"({spell_tissues(card.tissues)}). Choose another model, or correct [tissues] in "
            "case.toml or study.toml."
        )
    if not any(map(exam.find, card.contrasts)):
        raise PlaqueError(
            f"The case has {', '.join(exam.images)} but the model was trained on "
            f"{', '.join(card.contrasts)}. Choose a model that shares a contrast with it."
        )
    for name, written in settings.preprocess.model_dump(exclude_unset=True).items():
        if written != (trained := getattr(card.preprocess, name)):
            raise PlaqueError(
                f"The case sets {name} = {written!r} but the model was trained with {trained!r}. "
                "Remove that line from [preprocess], or train a model with this setting."
            )


def same_tissues(first: Tissues, second: Tissues) -> bool:
    return first.keys() == second.keys() and all(slug(first[n]) == slug(second[n]) for n in first)


def spell_tissues(tissues: Tissues) -> str:
    return ", ".join(f"{label} {name}" for label, name in tissues.items())


def is_simulated(exam: Exam, model: Model | None) -> bool:
    """Whether the images, or those that the model learned from, are simulated."""
    return exam.settings.simulated or bool(model and model.card.trained_on.simulated)


def describe_model(model: Model | None) -> dict[str, Any] | None:
    return {"sha256": model.sha256, **model.card.model_dump(mode="json")} if model else None

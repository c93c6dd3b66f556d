"""Finding a model, and checking that a case fits it."""

from importlib.resources import files
from pathlib import Path

from napari_plaque.classify.model import Model, read_model
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.tissues import Tissues, slug
from napari_plaque.pipeline.exam import Exam
from napari_plaque.store.settings_file import STARTER


def sample_data() -> Path:
    return Path(str(files("napari_plaque_resources") / "sample_data"))


def starter_file() -> Path:
    return sample_data() / "starter.plaque"


def load_model(source: Model | str | Path) -> Model:
    """A model from its file, or the one trained on simulated data if `source` is "starter"."""
    if isinstance(source, Model):
        return source
    return read_model(starter_file() if str(source).lower() == STARTER else Path(source).absolute())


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

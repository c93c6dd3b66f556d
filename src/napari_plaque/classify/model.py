"""A trained classifier, and the one file that holds it."""

import hashlib
import io
import json
import tokenize
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, SerializerFunctionWrapHandler, model_serializer

from napari_plaque.classify.contours import compete, softmax
from napari_plaque.classify.method import AREA_OFFSETS, Parameters
from napari_plaque.classify.methods import METHODS
from napari_plaque.classify.novelty import judge
from napari_plaque.classify.wall import Wall
from napari_plaque.core.arrays import Floats, Mask
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.files import PathLike, atomic_write
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.core.settings import Preprocess, Protocol
from napari_plaque.core.tissues import WALL

MODEL_FORMAT = 2
MAX_MODEL_BYTES = 512 * 2**20
_CARD_NAME = "model.json"
_Length = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class TrainingData(BaseModel):
    """What a model learned from. It holds no name, since a folder may be named for a patient.

    `features` are the groups of lda and qda. `spacing_mm` is the size of the voxels, and
    `resolution_mm` the coarsest that an image resolved. `simulated_subjects` counts those among
    real ones. Older models lack the optional fields.
    """

    model_config = ConfigDict(frozen=True)

    subjects: int
    cases: int
    slices: int = Field(gt=0)
    voxels: dict[int, int] = Field(min_length=2)
    simulated: bool
    sha256: str
    erosion_mm: float | None = None
    sample: float | None = None
    features: tuple[str, ...] | None = None
    spacing_mm: tuple[_Length, _Length, _Length] | None = None
    resolution_mm: _Length | None = None
    simulated_subjects: int | None = None

    @model_serializer(mode="wrap")
    def _recorded_only(self, serialize: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """An older model keeps its hash, and so its results stay current."""
        return {name: value for name, value in serialize(self).items() if value is not None}


class ModelCard(BaseModel):
    """Everything about a model but its arrays."""

    model_config = ConfigDict(frozen=True)

    format: int = MODEL_FORMAT
    method: str
    protocol: Protocol
    contrasts: tuple[str, ...] = Field(min_length=1)
    tissues: dict[int, str]
    preprocess: Preprocess
    trained_on: TrainingData


@dataclass(frozen=True, eq=False)
class Model:
    """A trained classifier, from `train` or `load_model`. `save` writes it to a file.

    Args:
        card: Its method, contrasts, tissues and training data.
        parameters: Its arrays.
        source: The file that it was loaded from, if any.
    """

    card: ModelCard
    parameters: Parameters
    source: Path | None = None

    def __repr__(self) -> str:
        return f"<Model {self.summary}, from {', '.join(self.card.contrasts)}>"

    @property
    def labels(self) -> list[int]:
        """The tissues that its training data held, in the order of its probabilities."""
        return sorted(self.card.trained_on.voxels)

    @property
    def summary(self) -> str:
        return f"{self.card.method}, trained on {spell_subjects(self.card.trained_on.model_dump())}"

    @cached_property
    def sha256(self) -> str:
        digest = hashlib.sha256(self.card.model_dump_json().encode())
        for name in sorted(self.parameters):
            digest.update(np.ascontiguousarray(self.parameters[name]).data)
        return digest.hexdigest()

    def probabilities(self, wall: Wall, progress: Progress = SILENT) -> Floats:
        """One row per wall voxel, one column per entry of `labels`. `memberships` picks one."""
        method = METHODS[self.card.method]
        pieces = (features for _, features in method.pieces(wall, progress))
        scores = (method.score(self.parameters, features).T for features in pieces)
        return np.hstack([softmax(each.astype(np.float32, order="C"), axis=0) for each in scores]).T

    def memberships(
        self, probabilities: Floats, wall: Mask, spacing: Floats, labels: Sequence[int] = ()
    ) -> Floats:
        """What the competing contours make of the probabilities: the largest one is the label.

        The likeliest tissue alone would shrink small deposits, which a model may allow for.
        `labels` name the columns, if teaching has added a tissue to the model's own.
        """
        if AREA_OFFSETS in self.parameters:
            offsets = dict(zip(self.labels, self.parameters[AREA_OFFSETS], strict=True))
            weights = np.exp([offsets.get(label, 0) for label in labels or self.labels])
            probabilities = probabilities * weights.astype(np.float32)
        iterations = METHODS[self.card.method].contour_iterations
        return compete(probabilities, wall, spacing, iterations=iterations)

    def save(self, path: PathLike) -> None:
        check_model_path(Path(path))
        members = {_CARD_NAME: self.card.model_dump_json(indent=2).encode()}
        for name, array in self.parameters.items():
            np.save(buffer := io.BytesIO(), array, allow_pickle=False)
            members[f"{name}.npy"] = buffer.getvalue()
        with atomic_write(Path(path)) as draft, zipfile.ZipFile(draft, "w") as archive:
            for name, content in members.items():
                # A bare ZipInfo carries no date, so equal models are equal files.
                archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)


def spell_subjects(data: Mapping[str, Any]) -> str:
    """From the fields of `TrainingData`.

    >>> spell_subjects({"subjects": 5, "simulated": True, "simulated_subjects": 2})
    '5 subjects, 2 of them simulated'
    """
    count, some = data["subjects"], data.get("simulated_subjects")
    if some:
        return f"{count} subjects, {some} of them simulated"
    return f"{count}{' simulated' * data['simulated']} subject{'s' * (count != 1)}"


def check_model_path(path: Path) -> None:
    """A model may replace a model, and no other file."""
    if path.suffix.lower() == ".plaque" or not path.exists() or path.stat().st_size == 0:
        return
    with suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        if _CARD_NAME in archive.namelist():
            return
    raise PlaqueError(f"{path} exists and is no model. Choose a name like site.plaque.")


def read_model(path: Path) -> Model:
    if not path.is_file():
        raise PlaqueError(f'There is no model file {path}. Check the path, or use "starter".')
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_MODEL_BYTES:
                raise PlaqueError(
                    f"{path} expands to more than {MAX_MODEL_BYTES >> 20} MB, which no model does."
                )
            card = _read_card(archive.read(_CARD_NAME), path)
            parameters = {
                name.removesuffix(".npy"): np.load(io.BytesIO(archive.read(name)))
                for name in archive.namelist()
                if name != _CARD_NAME
            }
        with np.errstate(divide="raise", over="raise", invalid="raise"):
            return _tried(Model(card, parameters, path))
    except (
        OSError,
        EOFError,
        ArithmeticError,
        MemoryError,
        ValueError,
        TypeError,
        LookupError,
        RuntimeError,
        SyntaxError,
        tokenize.TokenError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        raise PlaqueError(
            f"{path} is damaged or is not a plaque model. Copy it again, or train a new one."
        ) from error


def _read_card(text: bytes, path: Path) -> ModelCard:
    values = json.loads(text)
    if values["format"] > MODEL_FORMAT or values["method"] not in METHODS:
        raise PlaqueError(f"{path} was made by a newer napari-plaque. Update to use it.")
    return ModelCard.model_validate(values)


def _tried(model: Model) -> Model:
    """Classifying one voxel shows whether the arrays fit the card."""
    voxel = Wall(
        np.ones((len(model.card.contrasts), 1, 1, 1), dtype=np.float32),
        np.full((1, 1, 1), WALL, dtype=np.uint8),
        np.ones(3),
    )
    found = model.probabilities(voxel)
    model.memberships(found, voxel.mask, voxel.spacing)
    judge(model.parameters, voxel)
    is_finite = all(np.isfinite(array).all() for array in model.parameters.values())
    known = set(model.labels) <= set(model.card.tissues)
    if found.shape != (1, len(model.labels)) or not is_finite or not known:
        raise ValueError("the arrays do not fit the card")
    return model

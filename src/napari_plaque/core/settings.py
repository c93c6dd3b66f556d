"""What case.toml and study.toml may say."""

from collections.abc import Mapping
from difflib import get_close_matches
from typing import Annotated, Any, Literal, Self
from unicodedata import normalize

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    field_validator,
    model_validator,
)

from napari_plaque.core.contrasts import contrast_key, contrast_name
from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.tissues import ARTIFACT, DEFAULT_TISSUES, slug

_Word = BeforeValidator(
    lambda value: slug(value).replace("_", "-") if type(value) is str else value
)
Contrast = Annotated[str, Field(min_length=1), AfterValidator(contrast_name)]
Protocol = Annotated[Literal["in-vivo", "ex-vivo"], _Word]
AlignMethod = Literal["shift", "edges", "rigid", "none"]
BiasMethod = Literal["coil", "n4", "none"]
NormalizeMethod = Literal["median", "fluid", "zscore", "none"]

# Carotid protocols acquire about this finely, and scanners then interpolate to smaller pixels.
IN_VIVO_RESOLUTION_MM = 0.63
_EX_VIVO_PREPROCESS = {"align": "none", "bias": "n4", "normalize": "fluid", "n4_smoothness_mm": 8}


class Table(BaseModel):
    """A table whose keys match without regard to case; an unknown key is an error."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        coerce_numbers_to_str=True,
        str_strip_whitespace=True,
        allow_inf_nan=False,
    )

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, values: Any) -> Any:
        if not isinstance(values, Mapping):
            return values
        known: dict[str, Any] = {}
        for key, value in values.items():
            if slug(key) not in cls.model_fields:
                choices = get_close_matches(slug(key), cls.model_fields) or cls.model_fields
                raise ValueError(f'"{key}" is not a setting here; use {" or ".join(choices)}')
            if slug(key) in known:
                raise ValueError(f'"{key}" is set twice')
            known[slug(key)] = value
        return known


class Preprocess(Table):
    """The [preprocess] table of case.toml.

    Args:
        align: "shift", "edges", "rigid" or "none".
        bias: "coil", "n4" or "none".
        normalize: "median", "fluid", "zscore" or "none".
        region_mm: The side of the square around the artery.
        n4_smoothness_mm: Larger makes the n4 field stiffer.
        coil_smoothness_mm: Larger makes the coil field stiffer.
    """

    align: Annotated[AlignMethod, _Word] = "shift"
    bias: Annotated[BiasMethod, _Word] = "coil"
    normalize: Annotated[NormalizeMethod, _Word] = "median"
    region_mm: float = Field(40.0, ge=1, le=500)
    n4_smoothness_mm: float = Field(40.0, ge=1, le=1000)
    coil_smoothness_mm: float = Field(8.0, ge=1, le=1000)


class Histology(Table):
    section_spacing_mm: float = Field(1.0, gt=0)
    positions_mm: dict[str, float] = {}


class Measure(Table):
    """Each reference for the MPRAGE threshold has its own ratio, so the two cannot be mixed up."""

    resolution_mm: float | None = Field(None, gt=0, le=10)
    plaque_mm: float = Field(1.5, gt=0, lt=3)
    least_area_mm2: float = Field(1.0, gt=0)
    mprage_reference: Annotated[Literal["median", "muscle"], _Word] = "median"
    mprage_median_ratio: float = Field(2.2, gt=1)
    mprage_muscle_ratio: float = Field(1.6, gt=1)
    mprage_sternocleidomastoid_ratio: float = Field(1.0, gt=0)


class Settings(Table):
    """The keys of case.toml, as written. `reference_contrast` and `steps` fill in the defaults.

    Args:
        format: The version of the file's layout.
        protocol: "in-vivo" or "ex-vivo".
        subject: Equal for the visits of one person.
        visit: Any name, such as "baseline".
        day: Written by `import`, to order the visits.
        exam: Written by `import`, to know the exam again.
        frame: Written by `import`, to know the frame of reference again.
        key_name: Which pseudonym key the study uses.
        simulated: Marks results as coming from simulated images.
        model: A model file, or "starter".
        learn_from_corrections: Whether paint also teaches the model for this case.
        reference: The contrast that the others are aligned to.
        contrasts: The images to use.
        core: The tissues that count as core in the measures.
        tissues: Names by label.
        labels: What a lab's own label names and numbers mean.
        series: The DICOM series of each contrast, as `import` remembers it.
        images: The file of each contrast or mask whose name does not say.
        preprocess: A `Preprocess`.
        histology: The spacing of the sections.
        measure: The thresholds of the measures.
    """

    format: Literal[1] = 1
    protocol: Protocol = "in-vivo"
    subject: str | None = None
    visit: str | None = None
    day: int | None = None
    # Written by `import`: hashes of the exam and its frame of reference, and the study's key.
    exam: str | None = None
    frame: str | None = None
    key_name: str | None = Field(None, pattern="^[0-9a-f]{16}$")
    simulated: bool = False
    model: str | None = None
    learn_from_corrections: bool = True
    reference: Contrast | None = None
    contrasts: tuple[Contrast, ...] | None = Field(None, min_length=1)
    core: tuple[str, ...] = ("necrotic core", "hemorrhage")
    tissues: dict[Annotated[int, Field(ge=1, lt=ARTIFACT)], str] = dict(DEFAULT_TISSUES)
    labels: dict[str, str] = {}
    series: dict[Contrast, str] = {}
    # A file's name may tell whose it is, so this table is never copied into results.
    images: dict[str, str] = Field({}, exclude=True)
    preprocess: Preprocess = Preprocess()
    histology: Histology = Histology()
    measure: Measure = Measure()

    @field_validator("tissues")
    @classmethod
    def _distinct_tissues(cls, tissues: dict[int, str]) -> dict[int, str]:
        if not 2 <= len({slug(name) for name in tissues.values()} - {""}) == len(tissues):
            raise ValueError("list two tissues or more, each with a name of its own")
        return dict(sorted(tissues.items()))

    @model_validator(mode="after")
    def _distinct_contrasts(self) -> Self:
        keys = [contrast_key(name) for name in self.contrasts or ()]
        if len(set(keys)) < len(keys):
            raise ValueError("contrasts names one contrast twice")
        return self

    @property
    def reference_contrast(self) -> str:
        return self.reference or ("GRE" if self.protocol == "ex-vivo" else "T1")

    @property
    def remainder(self) -> int | None:
        """The label of fibrous tissue, which is whatever wall the other tissues leave."""
        return next((n for n, name in self.tissues.items() if slug(name) == "fibrous"), None)

    @property
    def steps(self) -> Preprocess:
        defaults = _EX_VIVO_PREPROCESS if self.protocol == "ex-vivo" else {}
        return Preprocess.model_validate(defaults | self.preprocess.model_dump(exclude_unset=True))

    def written(self) -> dict[str, Any]:
        """Only what a file or a caller has set."""
        return self.model_dump(mode="json", exclude_unset=True, exclude_none=True)

    def overridden_by(self, other: "Settings") -> "Settings":
        """A case's settings over its study's. A list of tissues is replaced, not merged."""
        mine, theirs = self.written(), other.written()
        merged = {"preprocess", "histology", "measure", "labels", "series"}
        for table in mine.keys() & theirs.keys() & merged:
            theirs[table] = mine[table] | theirs[table]
        return Settings.model_validate(mine | theirs)


def subject_key(name: str) -> str:
    """Names that differ only in case or in their Unicode form are one subject.

    >>> subject_key("Zo\\u00eb") == subject_key("ZOE\\u0308")
    True
    """
    return normalize("NFKC", normalize("NFKC", name).casefold()).strip()


def parse_settings(values: Mapping[str, Any], source: str = "The settings") -> Settings:
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        raise PlaqueError(f"{source}: {describe_invalid(error)}.") from None


def describe_invalid(error: ValidationError) -> str:
    """The first fault that pydantic found, in a user's words."""
    fault = error.errors()[0]
    place = ".".join(str(part) for part in fault["loc"] if part != "[key]")
    if fault["type"] == "value_error":
        cause = str(fault["ctx"]["error"])
    else:
        cause = fault["msg"].replace("Input should", f"{fault['input']!r} should")
    return f"{place}: {cause}" if place else cause

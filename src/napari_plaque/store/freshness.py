"""What each result was made from, and the one answer to whether it is up to date."""

import hashlib
import json
import platform
from collections.abc import Iterable, Mapping
from functools import cache
from importlib.metadata import version
from typing import Any

from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.files import digest_files, write_text
from napari_plaque.pipeline.edits import EDIT_VOLUMES
from napari_plaque.pipeline.models import describe_model
from napari_plaque.store.case import TISSUE_FILE, Case
from napari_plaque.store.edit_store import EditStore
from napari_plaque.store.models import choose_model
from napari_plaque.store.provenance import RECORD_NAME, read_record, spell_record

# Raise it when a change between two releases alters any result.
METHODS_REVISION = 2
_SEGMENT_SETTINGS = {"protocol", "contrasts", "tissues", "labels", "learn_from_corrections"}


def read_step(case: Case, step: str) -> dict[str, Any]:
    """What provenance.json says of one command."""
    return dict(read_record(case.results).get(step, {}))


def write_step(case: Case, step: str, facts: Mapping[str, Any]) -> None:
    case.check_present()
    record = read_record(case.results) | {"versions": _versions(), step: facts}
    write_text(case.results / RECORD_NAME, spell_record(record))


def finish_step(case: Case, step: str, facts: Mapping[str, Any], files: Iterable[str]) -> None:
    """Record that these files of results/ are whole. `facts` include the step's sources."""
    write_step(case, step, {**facts, **_describe_files(case, list(files)), "complete": True})


def changes_since(case: Case, step: str, sources: Mapping[str, Any]) -> list[str]:
    """Which sources differ from those of a step's stored results; none if those are up to date.

    "results" means that the step did not finish, or that one of its files has been deleted, cut
    short or replaced.
    """
    last = read_step(case, step)
    if not last.get("complete"):
        return ["results"]
    changes = [name for name, value in sources.items() if last.get(name) != value]
    if "version" in changes:
        # Another version describes the edits in another way.
        changes = [name for name in changes if name != "edits"]
    files = _describe_files(case, last.get("files", []))
    is_whole = all(last.get(name, value) == value for name, value in files.items())
    return changes if is_whole else [*changes, "results"]


def describe_sources(**sources: Any) -> dict[str, Any]:
    """A step's inputs, edits, settings and model, with the version of the methods."""
    return sources | {"version": f"{_versions()['napari-plaque']}, revision {METHODS_REVISION}"}


def segment_sources(
    case: Case, inputs: Mapping[str, str], edits: Mapping[str, str], model: Mapping[str, Any] | None
) -> dict[str, Any]:
    """Everything that decides a segmentation. Subject, visit and file names stay out."""
    settings = case.settings.model_dump(mode="json", include=_SEGMENT_SETTINGS)
    settings["reference"] = case.settings.reference_contrast
    steps = model.get("preprocess", {}) if model else case.settings.steps.model_dump()
    settings["preprocess"] = steps | case.settings.written().get("preprocess", {})
    return describe_sources(inputs=dict(inputs), edits=dict(edits), settings=settings, model=model)


def decisive_edits(store: EditStore) -> dict[str, str]:
    """Digests of those edits that decide a segmentation, as the store last read or wrote them."""
    digests, notes = store.last_seen()
    digests = {name: digest for name, digest in digests.items() if name in EDIT_VOLUMES}
    if decisive := notes.decisive:
        digests["notes"] = digest_text(json.dumps(decisive, sort_keys=True))
    return digests


def stale_reasons(case: Case, inputs: Mapping[str, str] | None = None) -> list[str]:
    """`changes_since` for the segmentation. `inputs` are the files' digests, if at hand."""
    if not (case.results / TISSUE_FILE).is_file():
        return ["results"]
    last = read_step(case, "segment").get("model") or {}
    try:
        model = describe_model(choose_model(case))
    except PlaqueError:
        model = last | {"sha256": "lost"}
    if inputs is None:
        inputs = case.input_digests(last.get("contrasts", ()))
    sources = segment_sources(case, inputs, decisive_edits(case.edit_store()), model)
    return changes_since(case, "segment", sources)


def digest_text(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()


def _describe_files(case: Case, names: list[str]) -> dict[str, Any]:
    """Volumes are known by their sizes, and tables, which people edit, by their contents."""
    paths = {name: path for name in names if (path := case.results / name).is_file()}
    return {
        "files": list(paths),
        "sizes": {name: path.stat().st_size for name, path in paths.items()},
        "tables": digest_files(path for path in paths.values() if path.suffix == ".csv"),
    }


@cache
def _versions() -> dict[str, str]:
    versions = {name: version(name) for name in ("napari-plaque", "numpy", "scipy")}
    return versions | {"python": platform.python_version()}

"""Finding the cases of a study."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

from napari_plaque.core.errors import PlaqueError, ReadOnly, about
from napari_plaque.core.files import PathLike
from napari_plaque.store.case import Case, CaseLike, named_path
from napari_plaque.store.folders import (
    children,
    find_file,
    find_volume,
    is_case,
    is_output,
    protect_results,
)

Cases: TypeAlias = CaseLike | Sequence[CaseLike]
# At the top of a drive, and closed to its users.
_SYSTEM_FOLDERS = ("lost+found", "System Volume Information", "$RECYCLE.BIN")


class NoCases(PlaqueError):
    """The folder is neither a case nor a study."""


@contextmanager
def about_case(case: Case) -> Iterator[None]:
    """As `about`, and say how to work on data that may not be written to."""
    try:
        with about(case.name):
            yield
    except ReadOnly as error:
        if case.out or str(case.results) not in str(error):
            raise
        raise ReadOnly(f"{error} For read-only data, use --out DIR.") from error


def _is_member(folder: Path, listed: Iterable[str]) -> bool:
    """A folder that cannot be opened counts, so that it fails by name and stops no other case."""
    try:
        has_listed = any(find_volume(folder, name) for name in listed)
        return has_listed or (is_case(folder) and not is_output(folder))
    except (PlaqueError, OSError):
        return folder.name not in _SYSTEM_FOLDERS


def find_cases(path: Cases, out: PathLike | None = None) -> list[Case]:
    """The cases of a study, or a list of the one case.

    Args:
        path: A study, a case, or a list of cases.
        out: Takes the place of results/. Those of several cases go to out/<case>.
    """
    if isinstance(path, Iterable) and not isinstance(path, str):
        if not (cases := [only_case(each) for each in path]):
            raise NoCases("The list of cases is empty.")
        if len({case.name for case in cases}) < len(cases):
            raise PlaqueError("Two cases in the list have the same name. Rename one folder.")
        return [_at(case, out and Path(out, case.name)) for case in cases]
    whole = _at(path, out)
    if is_case(whole.folder):
        return [whole]
    listed = whole.settings.contrasts or ()
    folders = [folder for folder in children(whole.folder) if _is_member(folder, listed)]
    cases = [_at(folder, whole.out and whole.out / folder.name, whole.reader) for folder in folders]
    if not cases and not any(find_volume(whole.folder, name) for name in listed):
        raise NoCases(
            f"{whole.folder} is neither a case nor a study. A case holds one image per contrast, "
            "named like T1.nii.gz, and a study holds cases. For DICOM, use `napari-plaque import`."
        )
    return cases or [whole]


def only_case(path: CaseLike, out: PathLike | None = None) -> Case:
    case, *_ = find_cases(path, out)
    if case.folder != named_path(path):
        raise PlaqueError(f"{Path(path)} is a study. Give one of its cases, such as {case.folder}.")
    return case


def find_study(path: Path) -> tuple[Case, Path | None, list[Case]]:
    """The case to open, its study and the study's cases. Only a study.toml ties a case to one."""
    cases = find_cases(path)
    first, parent = cases[0], cases[0].folder.parent
    if first.folder != named_path(path):
        return first, parent, cases
    if find_file(parent, "study.toml") and not is_case(parent):
        return first, parent, find_cases(parent)
    return first, None, cases


def as_case(case: CaseLike, out: PathLike | None = None) -> Case:
    """A `Case` is taken at its word, and its settings are read anew."""
    return _at(case, out) if isinstance(case, Case) else only_case(case, out)


def _at(folder: CaseLike, out: PathLike | None, reader: str | None = None) -> Case:
    case = Case(folder, out, reader)
    if out:
        protect_results(case.results)
    return case

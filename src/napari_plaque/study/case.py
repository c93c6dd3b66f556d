"""Finding the cases of a study."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from napari_plaque.core.errors import PlaqueError, ReadOnly, about
from napari_plaque.store.case import Case, named_path
from napari_plaque.store.folders import (
    children,
    find_file,
    find_volume,
    is_case,
    is_output,
    protect_results,
)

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


def find_cases(path: str | Path, out: str | Path | None = None) -> list[Case]:
    """The case at `path`, or the cases of the study there. A study's results go to out/<case>."""
    whole = Case(Path(path), None if out is None else Path(out))
    if whole.out:
        protect_results(whole.out)
    if is_case(whole.folder):
        return [whole]
    listed = whole.settings.contrasts or ()
    folders = [folder for folder in children(whole.folder) if _is_member(folder, listed)]
    cases = [Case(folder, whole.out and whole.out / folder.name) for folder in folders]
    for case in cases if whole.out else ():
        protect_results(case.results)
    if not cases and not any(find_volume(whole.folder, name) for name in listed):
        raise NoCases(
            f"{whole.folder} is neither a case nor a study. A case holds one image per contrast, "
            "named like T1.nii.gz, and a study holds cases. For DICOM, use `napari-plaque import`."
        )
    return cases or [whole]


def only_case(path: str | Path, out: str | Path | None = None) -> Case:
    case, *_ = find_cases(path, out)
    if case.folder != named_path(path):
        raise PlaqueError(f"{path} is a study. Give one of its cases, such as {case.folder}.")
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

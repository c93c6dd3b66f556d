"""What a case or a study has and lacks."""

from collections.abc import Sequence
from pathlib import Path

from napari_plaque.core.contrasts import KNOWN_CONTRASTS, contrast_key
from napari_plaque.core.errors import PlaqueError, explain
from napari_plaque.core.progress import Progress
from napari_plaque.io.volumes import list_volumes
from napari_plaque.session.review import case_state
from napari_plaque.store.case import Case
from napari_plaque.store.folders import children, find_file, find_volume
from napari_plaque.store.roles import images_without_role
from napari_plaque.study.exchange.listings import as_table, spell_entry, spell_steps


def describe_case(case: Case) -> list[str]:
    settings = case.settings
    visit = f", visit {settings.visit}" if settings.visit else ""
    simulated = ", simulated" * settings.simulated
    images = case.image_files()
    files = {
        **images,
        "vessel": case.mask_file(),
        "truth": case.label_file("truth"),
    }
    if settings.protocol == "ex-vivo":
        files["microct"] = find_volume(case.folder, "microct")
    rows = [
        (name, path.relative_to(case.folder).as_posix(), _geometry(path))
        for name, path in files.items()
        if path
    ]
    folders = {name: find_file(case.folder, name) for name in ("histology", "blockface", "edits")}
    rows += [
        (name, f"{path.name}/", f"files: {len(children(path))}")
        for name, path in folders.items()
        if path
    ]
    wanted = (settings.reference_contrast, *(settings.contrasts or KNOWN_CONTRASTS), *files)
    found = {contrast_key(name) for name, path in files.items() if path}
    lacks = [name for name in dict.fromkeys(wanted) if contrast_key(name) not in found]
    unused = [path.name for path in images_without_role(case)]
    return [
        f"Case {case.name}: {settings.protocol}, subject {case.subject}{visit}{simulated}",
        *as_table(rows),
        *[f"Lacks: {', '.join(lacks)}"] * bool(lacks),
        *[f"Not among the contrasts: {', '.join(unused)}"] * bool(unused),
        f"Preprocessing: {spell_steps(settings.steps)}",
        f"State: {case_state(case)}",
    ]


def describe_study(cases: Sequence[Case], progress: Progress) -> list[str]:
    rows = [("Case", "Subject", "Visit", "Contrasts", "Truth", "State")]
    for case, _ in progress.each(cases):
        try:
            contrasts = " ".join(case.image_files())
            truth = "yes" if case.label_file("truth") else "no"
            visit = case.settings.visit or ""
            rows.append((case.name, case.subject, visit, contrasts, truth, case_state(case)))
        except (PlaqueError, OSError) as error:
            cause = explain(error) if isinstance(error, OSError) else error
            rows.append((case.name, "", "", "", "", f"cannot be read: {cause}"))
    return [f"Study: {len(cases)} case{'s' * (len(cases) != 1)}", *as_table(rows)]


def _geometry(path: Path) -> str:
    try:
        entries = list_volumes(path)
    except PlaqueError as error:
        return str(error)
    return spell_entry(entries[0]) if len(entries) == 1 else f"{len(entries)} volumes; keep one"

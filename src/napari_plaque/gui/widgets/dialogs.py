"""The few things that only the user can know."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from magicgui.widgets import ComboBox, Dialog, FloatSpinBox, LineEdit, Widget
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QFileDialog, QLabel, QWidget

from napari_plaque.core.label_names import IGNORE, UnknownNames
from napari_plaque.core.tissues import VESSEL_PARTS
from napari_plaque.gui.widgets import ui
from napari_plaque.io.volumes import Entry
from napari_plaque.store.case import Case
from napari_plaque.store.roles import ROLES
from napari_plaque.store.settings_file import update_settings

UNUSED = "not used"


def ask(parent: QWidget | None, title: str, text: str, fields: Mapping[str, Widget]) -> bool:
    """Show a form, and say whether it was accepted. The fields then hold the answers."""
    for label, field in fields.items():
        field.label = label
    dialog = Dialog(widgets=[*fields.values()]).native
    dialog.setParent(parent, dialog.windowFlags())
    dialog.setWindowTitle(title)
    dialog.layout().insertWidget(0, message := ui.label(text))
    message.setMinimumWidth(380)
    for label in dialog.findChildren(QLabel):
        label.setTextFormat(Qt.TextFormat.PlainText)
    is_accepted = bool(dialog.exec())
    dialog.deleteLater()
    return is_accepted


def pick(options: Iterable[Any], value: Any, tip: str) -> ComboBox:
    choices = [(title, key) for key, title in ui.titled(options).items()]
    return ComboBox(value=value, choices=choices, tooltip=tip)


def ask_roles(parent: QWidget, names: Sequence[str]) -> dict[str, str]:
    """The role of each image that was given one."""
    tip = "Choose a role, or type the name of another contrast."
    fields = {name: pick((UNUSED, *ROLES), UNUSED, tip) for name in names}
    for field in fields.values():
        field.native.setEditable(True)
    text = "The names of these images do not say what they are. The files stay as they are."
    if not ask(parent, "Give images a role", text, fields):
        return {}
    roles = {name: field.native.currentText().strip() for name, field in fields.items()}
    return {name: role for name, role in roles.items() if role not in ("", UNUSED)}


def ask_meanings(parent: QWidget, names: tuple[str, ...], meanings: list[str]) -> dict[str, str]:
    """What each label name stands for; empty unless all were answered."""
    fields = {
        name: pick(("", *meanings, IGNORE), "", "What this label stands for.") for name in names
    }
    is_accepted = ask(parent, "Unknown labels", "Say what each of these labels means.", fields)
    answers = {name: field.value for name, field in fields.items()}
    return answers if is_accepted and all(answers.values()) else {}


def ask_labels(parent: QWidget, case: Case, error: UnknownNames) -> bool:
    """The answers about a vessel mask go into the case's settings."""
    answers = ask_meanings(parent, error.names, [*VESSEL_PARTS.values()])
    if answers:
        update_settings(case.settings_file, {"labels": answers})
    return bool(answers)


def ask_voxel_size(parent: QWidget | None, name: str, is_flat: bool) -> tuple[float, ...] | None:
    """Millimeters between slices, rows and columns."""
    fields = {"Pixel size": _length_box()} | ({} if is_flat else {"Slice distance": _length_box()})
    text = f"{name} does not say how large its {'pixels' if is_flat else 'voxels'} are."
    is_accepted = ask(parent, "Size not known", text, fields)
    sizes = [field.value for field in fields.values()]
    return (sizes[-1], sizes[0], sizes[0]) if is_accepted and all(sizes) else None


def ask_series(parent: QWidget, name: str, entries: Sequence[Entry]) -> str | None:

    titles = {
        entry.key: f"{entry.key}: {entry.description}, {' × '.join(map(str, entry.shape[::-1]))}"
        + " (cannot be read)" * bool(entry.problem)
        for entry in entries
    }
    series = pick(titles, entries[0].key, "The volume to open.")
    text = f"{name} holds several volumes. To make a case of a DICOM export, use Import instead."
    return series.value if ask(parent, "Choose a volume", text, {"Open": series}) else None


def _length_box() -> FloatSpinBox:
    box = FloatSpinBox(min=0, max=100, step=0.01)
    box.native.setDecimals(6)
    box.native.setSuffix(" mm")
    box.native.setSpecialValueText("not known")
    return box


def ask_text(parent: QWidget, title: str, text: str, label: str) -> str | None:
    field = LineEdit()
    return field.value.strip() if ask(parent, title, text, {label: field}) else None


def ask_reason(parent: QWidget, what: str) -> str | None:
    reason = ask_text(parent, "Exclude", f"Why is {what} left out?", "Reason")
    return "no reason given" if reason == "" else reason


def ask_folder(parent: QWidget, title: str) -> Path | None:
    chosen = QFileDialog.getExistingDirectory(parent, title)
    return Path(chosen) if chosen else None


def ask_file(parent: QWidget, title: str, kinds: str = "") -> Path | None:
    chosen, _ = QFileDialog.getOpenFileName(parent, title, "", kinds)
    return Path(chosen) if chosen else None


def ask_new_path(parent: QWidget, title: str, suggestion: str, kinds: str = "") -> Path | None:
    chosen, _ = QFileDialog.getSaveFileName(parent, title, suggestion, kinds)
    return Path(chosen) if chosen else None


def confirm(parent: QWidget, title: str, text: str) -> bool:
    return ask(parent, title, text, {})


def confirm_leaving(parent: QWidget, problem: str) -> bool:
    return confirm(parent, "Edits are not saved", f"{problem}\n\nClose this case all the same?")

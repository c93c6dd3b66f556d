"""The few things that only the user can know."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from qtpy.QtWidgets import (
    QDialog,
    QDialogButtonBox,
    QDoubleSpinBox,
    QFileDialog,
    QFormLayout,
    QInputDialog,
    QWidget,
)

from napari_plaque.core.label_names import IGNORE, UnknownNames
from napari_plaque.core.tissues import VESSEL_PARTS
from napari_plaque.gui.widgets.controls import choice, set_options, text_label
from napari_plaque.io.volumes import Entry
from napari_plaque.store.case import Case
from napari_plaque.store.settings_file import update_settings


def ask(parent: QWidget | None, title: str, text: str, fields: Mapping[str, QWidget]) -> bool:
    """Show a form, and say whether it was accepted. The fields then hold the answers."""
    dialog = QDialog(parent)
    dialog.setWindowTitle(title)
    dialog.setMinimumWidth(380)
    form = QFormLayout(dialog)
    form.addRow(text_label(text))
    for name, field in fields.items():
        label = text_label(name)
        label.setWordWrap(False)
        form.addRow(label, field)
    kinds = QDialogButtonBox.StandardButton
    buttons = QDialogButtonBox(kinds.Ok | kinds.Cancel)
    buttons.accepted.connect(dialog.accept)
    buttons.rejected.connect(dialog.reject)
    form.addRow(buttons)
    is_accepted = bool(dialog.exec())
    dialog.deleteLater()
    return is_accepted


def ask_meanings(parent: QWidget, names: tuple[str, ...], meanings: list[str]) -> dict[str, str]:
    """What each label name stands for; empty unless all were answered."""
    fields = {name: choice("What this label stands for.", lambda value: None) for name in names}
    for field in fields.values():
        set_options(field, {each: each for each in (*meanings, IGNORE)}, None)
    is_accepted = ask(parent, "Unknown labels", "Say what each of these labels means.", fields)
    answers = {name: field.currentData() for name, field in fields.items()}
    return answers if is_accepted and all(answers.values()) else {}


def ask_labels(parent: QWidget, case: Case, error: UnknownNames) -> bool:
    """The answers about a vessel mask go into the case's settings."""
    answers = ask_meanings(parent, error.names, [*VESSEL_PARTS.values()])
    if answers:
        update_settings(case.settings_file, {"labels": answers})
    return bool(answers)


def ask_voxel_size(parent: QWidget | None, name: str, is_flat: bool) -> tuple[float, ...] | None:
    """Millimeters between slices, rows and columns."""
    fields = {"Pixel size": length_box()} | ({} if is_flat else {"Slice distance": length_box()})
    text = f"{name} does not say how large its {'pixels' if is_flat else 'voxels'} are."
    is_accepted = ask(parent, "Size not known", text, fields)
    sizes = [field.value() for field in fields.values()]
    return (sizes[-1], sizes[0], sizes[0]) if is_accepted and all(sizes) else None


def ask_series(parent: QWidget, name: str, entries: Sequence[Entry]) -> str | None:
    series = choice("The volume to open.", lambda value: None)
    titles = {
        entry.key: f"{entry.key}: {entry.description}, {' × '.join(map(str, entry.shape[::-1]))}"
        + " (cannot be read)" * bool(entry.problem)
        for entry in entries
    }
    set_options(series, titles, entries[0].key)
    text = f"{name} holds several volumes. To make a case of a DICOM export, use Import instead."
    return series.currentData() if ask(parent, "Choose a volume", text, {"Open": series}) else None


def length_box() -> QDoubleSpinBox:
    box = QDoubleSpinBox()
    box.setDecimals(6)
    box.setRange(0, 100)
    box.setSingleStep(0.01)
    box.setSuffix(" mm")
    box.setSpecialValueText("not known")
    return box


def ask_reason(parent: QWidget, what: str) -> str | None:
    reason, is_accepted = QInputDialog.getText(parent, "Exclude", f"Why is {what} left out?")
    return (reason.strip() or "no reason given") if is_accepted else None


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

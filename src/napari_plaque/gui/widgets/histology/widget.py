"""The dock in which sections are placed, checked and repaired."""

from functools import partial
from html import escape
from typing import Any

import napari
from qtpy.QtCore import QSize, Qt
from qtpy.QtGui import QColor
from qtpy.QtWidgets import (
    QAbstractItemView,
    QDockWidget,
    QHeaderView,
    QLabel,
    QSizePolicy,
    QSlider,
    QWidget,
)

from napari_plaque.gui.files.reader import own_sample
from napari_plaque.gui.state.viewer_state import HistologyState
from napari_plaque.gui.widgets import dialogs, ui
from napari_plaque.gui.widgets.docks import Dock, JobBar
from napari_plaque.gui.widgets.histology import messages
from napari_plaque.gui.widgets.histology.display import SectionDisplay
from napari_plaque.gui.widgets.histology.editor import SectionEditor
from napari_plaque.gui.widgets.histology.overlay import MASK_COLOR
from napari_plaque.gui.widgets.histology.tools import Tools, load_sections, reconstruct_sections
from napari_plaque.gui.widgets.table import Cell, CellTable
from napari_plaque.gui.widgets.workbench.page import NO_VESSEL
from napari_plaque.study.histology.display import TRUTH, outline_palette
from napari_plaque.study.histology.session import HistologySession
from napari_plaque.study.samples import SPECIMEN_NAME

# Each mode's title, and what the slider sets in it.
_MODES = {
    "blend": ("Blend", "From all section to all MRI."),
    "checkerboard": ("Checkerboard", "The size of the squares."),
    "swipe": ("Swipe", "Where the MRI begins. You can also drag the line."),
    "flicker": ("Flicker", "How fast the two alternate."),
    "side by side": ("Side by side", ""),
    "section": ("Section alone", ""),
}
_HEADINGS = {
    "Section": "In cutting order. Double-click one to see it.",
    "mm": "Position along the block. Double-click to change it.",
    "Flip": "Whether it lies mirrored. Click to overrule the fit; a * marks your choice.",
    "Exclude": "Leave it out of the fit and the truth.",
    "Dice": "Overlap of its wall with the MRI's, which a wrong flip can leave high. "
    "Rest the mouse on a value for all figures.",
    "State": "A flagged section stays out of the truth until you repair or accept it.",
}
NAME, POSITION, FLIP, EXCLUDE, DICE, STATE = range(6)
_FIELDS = {POSITION: "position_mm", FLIP: "mirrored", EXCLUDE: "excluded"}
_FLAGGED = {"color": QColor("white"), "background": QColor("#7a2e2e")}


class Histology(Dock):
    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__(napari_viewer)
        workspace = self.workspace
        # The work outlasts this widget, which napari deletes when its dock is closed.
        editor = workspace.shared(SectionEditor)
        self.display = editor.display
        self._asked_for: HistologyState | None = None

        self.summary = ui.label()
        self.summary.setMinimumHeight(2 * self.fontMetrics().lineSpacing() + 4)
        self.reconstruct = ui.button(
            "Reconstruct",
            "Place every section and the micro-CT in the MRI, and write the truth.",
            partial(reconstruct_sections, self.display),
        )
        self.reconstruct.setFixedWidth(100)
        self.open = ui.button("Open a case…", "A case, or a study of cases.", self._open)
        self.sample = ui.button(
            "Try the sample",
            "A simulated specimen with sections and micro-CT.",
            lambda: workspace.open(own_sample(SPECIMEN_NAME)),
        )
        self.retry = ui.button(
            "Try again", "Read this case's sections again.", partial(load_sections, self.display)
        )
        self.view_bar, self.table = SectionViewBar(self.display), SectionTable(self.display)
        self.legend = Legend(self.display)
        self.verdict = ui.text_box("How the chosen section fits, and why it is flagged.", 4)
        self.notes = ui.text_box("What the truth lacks, and what was not used.", 4)
        self.tools, self.job_bar = Tools(editor), JobBar(self.state)
        # With room for a message, the buttons do not move from under the mouse when one comes.
        lines = 3 * self.fontMetrics().lineSpacing() + 14
        self.job_bar.setMinimumHeight(self.job_bar.sizeHint().height() + lines)
        self._opening = ui.row(self.open, self.sample, self.retry)
        self._work = ui.column(self.view_bar, self.legend, self.table, self.verdict, self.tools)
        self._filler = QWidget()
        for part in (self._work, self._filler):
            part.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)

        top = ui.row(self.summary, self.reconstruct)
        scroller = ui.scrolled(ui.column(top, self._opening, self._work, self._filler))
        ui.column(scroller, self.notes, self.job_bar, holder=self)
        for signal in (self.display.changed, self.state.changed, self.state.jobs.busy_changed):
            signal.connect(self.refresh_soon.request)
        self.refresh()

    def refresh(self) -> None:
        histology, chosen = self.state.histology, self.display.row
        case_view = self.workspace.case_view
        is_unread = histology.sections is None and histology is not self._asked_for
        # Once for each case. After a failure it is for the user to try again.
        if is_unread and self.display.is_visible and case_view and case_view.is_built:
            self._asked_for = histology
            load_sections(self.display)
        self.summary.setText(messages.summary(histology))
        is_open = histology.sections is not None
        self._opening.setVisible(not is_open)
        self._filler.setVisible(not is_open)
        self.retry.setVisible(self.state.session is not None)
        for part in (self._work, self.reconstruct):
            part.setVisible(is_open)
        notes = histology.notes if histology.in_mri else []
        ui.put(self.notes, "\n".join(f"⚠ {each}" for each in notes))
        self.notes.setVisible(bool(notes))
        busy = "Wait until the sections are read and placed." if histology.is_locked else None
        ui.require(self.retry, busy)
        ui.require(
            self.reconstruct,
            busy or (None if self.state.artery else f"{NO_VESSEL} It is in the Workbench."),
        )
        if chosen and self.display.is_visible:
            unplaced = None if chosen.quality else "This section has no place yet. Reconstruct."
            self.view_bar.refresh(unplaced)
            self.legend.refresh()
            self.table.refresh()
            ui.put(self.verdict, messages.verdict(histology, chosen))
            self.tools.refresh(unplaced)

    def settle(self) -> QDockWidget | None:
        # Behind another tab, a widget still counts as visible, but its dock knows better.
        if dock := super().settle():
            dock.visibilityChanged.connect(self._set_visible)
        self._set_visible(
            not self.visibleRegion().isEmpty() or not self.workspace.window.isVisible()
        )
        return dock

    def _set_visible(self, is_seen: bool) -> None:
        if not (self.workspace.is_closed or self.workspace.window.isMinimized()):
            self.display.set_visible(is_seen)
            self.refresh_soon.request()

    def _open(self) -> None:
        if folder := dialogs.ask_folder(self, "Choose a case or a study"):
            self.workspace.open(folder)


class SectionViewBar(QWidget):
    def __init__(self, display: SectionDisplay) -> None:
        super().__init__()
        self._display = display
        self.mri = ui.button(
            "MRI view",
            "The case's own slices, at the place of the chosen section.",
            partial(display.set, on_section=False),
            checkable=True,
        )
        self.section = ui.button(
            "Section view",
            "The chosen section, with the MRI cut along its plane.",
            partial(display.set, on_section=True),
            checkable=True,
        )
        self.back = ui.button("◀", "The section before (Left).", partial(display.step, -1))
        self.forward = ui.button("▶", "The next section (Right).", partial(display.step, 1))
        for control in (self.back, self.forward):
            control.setFixedWidth(36)
        self.backdrop = ui.choice(
            "What to compare the section with (C).", lambda x: self._set(backdrop=x)
        )
        self.mode = ui.choice("How to compare the two.", lambda mode: self._set(mode=mode))
        self.amount = QSlider(Qt.Orientation.Horizontal)
        self.amount.setRange(0, 100)
        self.amount.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        ui.keep_room(self.amount)
        self.amount.valueChanged.connect(self._slide)
        self.outlines = ui.button(
            "Outlines",
            "The section's outlines in their colors, and the MRI's wall in cyan (O).",
            lambda: self._set(outlines=not display.options.outlines),
            checkable=True,
        )
        self.grid = ui.button(
            "Grid",
            "Squares of 1 mm in the MRI, which show how the section is deformed.",
            lambda: self._set(grid=not display.options.grid),
            checkable=True,
        )
        ui.column(
            ui.row(self.mri, self.section, self.back, self.forward),
            ui.row(self.backdrop, self.mode),
            ui.row(self.amount, ui.row(self.outlines, self.grid)),
            holder=self,
        )

    def refresh(self, unplaced: str | None) -> None:
        display, options = self._display, self._display.options
        self.mri.setChecked(not options.on_section)
        self.section.setChecked(options.on_section)
        self.outlines.setChecked(options.outlines)
        self.grid.setChecked(options.grid)
        ui.set_options(self.backdrop, display.backdrops, options.backdrop)
        ui.set_options(
            self.mode, {mode: title for mode, (title, _) in _MODES.items()}, options.mode
        )
        for control in (self.backdrop, self.mode, self.grid):
            ui.require(control, unplaced)
        names = [each.name for each in display.histology.rows]
        ui.require(self.back, "This is the first section." if [options.name] == names[:1] else None)
        ui.require(
            self.forward, "This is the last section." if [options.name] == names[-1:] else None
        )
        self.amount.setToolTip(tip := _MODES[options.mode][1])
        self.amount.setVisible(bool(tip) and not unplaced)
        self.amount.blockSignals(True)
        self.amount.setValue(round(100 * options.amount))
        self.amount.blockSignals(False)

    def _set(self, **values: object) -> None:
        """Whoever changes the comparison wants to see it."""
        self._display.set(on_section=True, **values)

    def _slide(self, percent: int) -> None:
        self._set(amount=percent / 100)


class Legend(QLabel):
    """It keeps the room of two lines, so that the table stays where it is."""

    def __init__(self, display: SectionDisplay) -> None:
        super().__init__()
        self._display = display
        self.setTextFormat(Qt.TextFormat.RichText)
        self.setWordWrap(True)
        self.setMinimumSize(1, 2 * self.fontMetrics().lineSpacing() + 8)
        self.setToolTip("The colors of the outlines and of the truth.")

    def refresh(self) -> None:
        view, options = self._display.view, self._display.options
        histology = self._display.histology
        if histology.sections is None:
            return
        shown = {line.color for line in view.outlines} if view and options.outlines else set()
        is_segmented = histology.state.session and histology.state.session.has_result
        if histology.in_mri and (
            view.backdrop_name == TRUTH if view else options.truth or is_segmented
        ):
            shown |= histology.in_mri.colors
        colors = {name: x for name, x in outline_palette(histology.sections).items() if x in shown}
        if view and view.mask_outlines and options.outlines:
            colors["wall in the MRI"] = MASK_COLOR
        self.setText(
            "&nbsp; ".join(
                f'<font color="{color}">■</font>&nbsp;{escape(name).replace(" ", "&nbsp;")}'
                for name, color in colors.items()
            )
        )


class SectionTable(CellTable):
    def __init__(self, display: SectionDisplay) -> None:
        super().__init__()
        self._display, self._headings_shown = display, [Cell(*each) for each in _HEADINGS.items()]
        self.show_cells(self._headings_shown, 0, self._cells)
        self.top.setSectionResizeMode(NAME, QHeaderView.ResizeMode.Stretch)
        for at, width in enumerate((44, 38, 54, 38, 78), POSITION):
            self.top.resizeSection(at, width)
        self.setMinimumHeight(6 * self.row_height)
        self.setTextElideMode(Qt.TextElideMode.ElideLeft)
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.cellPressed.connect(lambda at: display.set(name=display.histology.rows[at].name))
        self.cellDoubleClicked.connect(self._look_at)
        self.edited.connect(self._edit)

    def sizeHint(self) -> QSize:
        """The table gives way, so that the buttons below it stay in sight."""
        return QSize(super().sizeHint().width(), self.minimumHeight())

    def refresh(self) -> None:
        rows, chosen = self._display.histology.rows, self._display.row
        self.show_cells(self._headings_shown, len(rows), self._cells)
        if chosen and self.currentRow() != rows.index(chosen):
            self.selectRow(rows.index(chosen))

    def _cells(self, at: int) -> list[Cell]:
        histology = self._display.histology
        if at >= len(histology.rows):
            return []
        row, is_free = histology.rows[at], not histology.is_locked
        quality, status = row.quality, messages.status(histology, row)
        style: dict[str, Any] = {"tip": messages.verdict(histology, row), "is_text": True}
        style |= _FLAGGED if status == "flagged" else {}

        def cell(value: object, **own: Any) -> Cell:
            return Cell(value, **style | own)

        is_flipped = bool(quality and quality.mirrored) if row.mirrored is None else row.mirrored
        place = round(row.position_mm, 3) if row.on_slice is None else f"sl. {row.on_slice}"
        return [
            cell(row.name),
            cell(place, editable=is_free and row.on_slice is None),
            cell("*" * (row.mirrored is not None), checked=is_flipped, editable=is_free),
            cell("", checked=row.excluded, editable=is_free),
            cell(f"{quality.wall_dice:.2f}" if quality else "", tip=messages.figures(row)),
            cell("⚠ " * (status == "flagged") + status),
        ]

    def _look_at(self, at: int, column: int) -> None:
        if column not in _FIELDS:
            self._display.set(on_section=True)

    def _edit(self, at: int, column: int, value: object) -> None:
        name = self._display.histology.rows[at].name
        self._display.set(name=name)
        self._display.histology.edit(HistologySession.change, name, **{_FIELDS[column]: value})

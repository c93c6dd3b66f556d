"""The controls that choose what the canvas shows, and what its colors mean."""

from functools import partial
from html import escape

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QLabel, QSlider, QWidget

from napari_plaque.gui.widgets.controls import (
    button,
    choice,
    column,
    keep_room,
    require,
    row,
    set_options,
)
from napari_plaque.gui.widgets.histology.display import SectionDisplay
from napari_plaque.gui.widgets.histology.overlay import MASK_COLOR
from napari_plaque.study.histology.display import TRUTH, outline_palette

# Each mode's title, and what the slider sets in it.
_MODES = {
    "blend": ("Blend", "From all section to all MRI."),
    "checkerboard": ("Checkerboard", "The size of the squares."),
    "swipe": ("Swipe", "Where the MRI begins. You can also drag the line."),
    "flicker": ("Flicker", "How fast the two alternate."),
    "side by side": ("Side by side", ""),
    "section": ("Section alone", ""),
}


class SectionViewBar(QWidget):
    def __init__(self, display: SectionDisplay) -> None:
        super().__init__()
        self._display = display
        self.mri = button(
            "MRI view",
            "The case's own slices, at the place of the chosen section.",
            partial(display.set, on_section=False),
            checkable=True,
        )
        self.section = button(
            "Section view",
            "The chosen section, with the MRI cut along its plane.",
            partial(display.set, on_section=True),
            checkable=True,
        )
        self.back = button("◀", "The section before (Left).", partial(display.step, -1))
        self.forward = button("▶", "The next section (Right).", partial(display.step, 1))
        for control in (self.back, self.forward):
            control.setFixedWidth(36)
        self.backdrop = choice(
            "What to compare the section with (C).", lambda x: self._set(backdrop=x)
        )
        self.mode = choice("How to compare the two.", lambda mode: self._set(mode=mode))
        self.amount = QSlider(Qt.Orientation.Horizontal)
        self.amount.setRange(0, 100)
        self.amount.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        keep_room(self.amount)
        self.amount.valueChanged.connect(self._slide)
        self.outlines = button(
            "Outlines",
            "The section's outlines in their colors, and the MRI's wall in cyan (O).",
            lambda: self._set(outlines=not display.options.outlines),
            checkable=True,
        )
        self.grid = button(
            "Grid",
            "Squares of 1 mm in the MRI, which show how the section is deformed.",
            lambda: self._set(grid=not display.options.grid),
            checkable=True,
        )
        column(
            row(self.mri, self.section, self.back, self.forward),
            row(self.backdrop, self.mode),
            row(self.amount, row(self.outlines, self.grid)),
            holder=self,
        )

    def refresh(self, unplaced: str | None) -> None:
        display, options = self._display, self._display.options
        self.mri.setChecked(not options.on_section)
        self.section.setChecked(options.on_section)
        self.outlines.setChecked(options.outlines)
        self.grid.setChecked(options.grid)
        set_options(self.backdrop, {name: name for name in display.backdrops}, options.backdrop)
        set_options(self.mode, {mode: title for mode, (title, _) in _MODES.items()}, options.mode)
        for control in (self.backdrop, self.mode, self.grid):
            require(control, unplaced)
        names = [each.name for each in display.histology.rows]
        require(self.back, "This is the first section." if [options.name] == names[:1] else None)
        require(self.forward, "This is the last section." if [options.name] == names[-1:] else None)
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
        view, options, histology = (
            self._display.view,
            self._display.options,
            self._display.histology,
        )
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

"""What the colors on the canvas mean."""

from html import escape

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QLabel

from napari_plaque.gui.widgets.histology.display import SectionDisplay
from napari_plaque.gui.widgets.histology.overlay import MASK_COLOR
from napari_plaque.study.histology.display import TRUTH, outline_palette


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

"""What the colors on the canvas mean."""

from html import escape

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QLabel

from napari_plaque.gui.widgets.histology.display import Screen
from napari_plaque.gui.widgets.histology.overlay import MASK_COLOR
from napari_plaque.study.histology.display import TRUTH, outline_palette


class Legend(QLabel):
    """It keeps the room of two lines, so that the table stays where it is."""

    def __init__(self, screen: Screen) -> None:
        super().__init__()
        self._screen = screen
        self.setTextFormat(Qt.TextFormat.RichText)
        self.setWordWrap(True)
        self.setMinimumSize(1, 2 * self.fontMetrics().lineSpacing() + 8)
        self.setToolTip("The colors of the outlines and of the truth.")

    def refresh(self) -> None:
        view, look, bench = self._screen.view, self._screen.look, self._screen.bench
        if bench.session is None:
            return
        shown = {line.color for line in view.outlines} if view and look.outlines else set()
        is_segmented = bench.desk.reading and bench.desk.reading.has_result
        if bench.in_mri and (view.backdrop_name == TRUTH if view else look.truth or is_segmented):
            shown |= bench.in_mri.colors
        colors = {name: x for name, x in outline_palette(bench.session).items() if x in shown}
        if view and view.mask_outlines and look.outlines:
            colors["wall in the MRI"] = MASK_COLOR
        self.setText(
            "&nbsp; ".join(
                f'<font color="{color}">■</font>&nbsp;{escape(name).replace(" ", "&nbsp;")}'
                for name, color in colors.items()
            )
        )

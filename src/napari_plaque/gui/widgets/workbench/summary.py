"""The main numbers of an artery."""

from collections.abc import Sequence

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QGridLayout, QLabel, QWidget

from napari_plaque.gui.widgets.controls import text_label
from napari_plaque.gui.widgets.measures import formatting
from napari_plaque.measure.columns import Column
from napari_plaque.measure.values import Row

_MAIN = {
    "wall_volume_mm3": "Wall",
    "lumen_volume_mm3": "Lumen",
    "total_core_volume_mm3": "Core",
    "nwi": "NWI",
    "max_thickness_mm": "Max wall",
    "min_cap_mm": "Min cap",
    "max_lipid_arc_deg": "Lipid arc",
    "nascet_percent": "NASCET",
}
_FITS_BELOW = 10_000


class Summary(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.values = {name: text_label() for name in _MAIN}
        layout = QGridLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setVerticalSpacing(1)
        layout.setHorizontalSpacing(2)
        for at, (name, title) in enumerate(_MAIN.items()):
            line, side = divmod(at, 2)
            self.values[name].setWordWrap(False)
            self.values[name].setAlignment(Qt.AlignmentFlag.AlignVCenter)
            self.values[name].setStyleSheet("font-weight: bold; padding: 0px;")
            layout.addWidget(QLabel(title), line, 2 * side)
            layout.addWidget(self.values[name], line, 2 * side + 1)
        layout.setColumnStretch(1, 6)
        layout.setColumnStretch(3, 7)

    def show_row(self, columns: Sequence[Column], row: Row | None) -> None:
        if row is None:
            for label in self.values.values():
                label.setText(formatting.EMPTY)
                label.setToolTip("")
            return
        for column in (each for each in columns if each.name in _MAIN):
            unit = "" if row[column.name] is None else f" {column.unit}".replace(" °", "°")
            mark = "⚠" * formatting.is_unresolved(row, column)
            number = formatting.spell(row, column)
            if unit == " mm³" and row[column.name] >= _FITS_BELOW:
                number, unit = f"{row[column.name] / 1000:.1f}", " cm³"
            self.values[column.name].setText(f"{number}{unit}{mark}".strip())
            self.values[column.name].setToolTip(formatting.explain(row, column))

"""Rows of scores as a table."""

import html
from collections.abc import Mapping
from math import isnan
from typing import Any

from qtpy.QtCore import QAbstractTableModel, Qt
from qtpy.QtWidgets import QAbstractItemView, QHeaderView, QTableView

from napari_plaque.evaluate.agreement import ICC_FORM
from napari_plaque.evaluate.counts import Table

_Role = Qt.ItemDataRole
_MEANINGS = {
    "dice": "Overlap: twice the shared voxels, over the sum of both sets.",
    "sensitivity": "The share of the tissue's voxels that were found.",
    "specificity": "The share of the other voxels that were not taken for it.",
    "ppv": "Positive predictive value: the share of the found voxels that are right.",
    "npv": "Negative predictive value: the share of the rejected voxels that are right.",
    "auc": "The area under the ROC curve.",
    "area_r2": "Pearson's r² of the true and the predicted area of each slice.",
    "accuracy": "The share of all voxels that are right.",
    "kappa": "Cohen's kappa: agreement beyond chance.",
    "minor_dice": "The mean Dice of all tissues but fibrous, or but the commonest.",
    "bias": "The mean of the second minus the first.",
    "lower_limit": "The bias minus 1.96 SD.",
    "upper_limit": "The bias plus 1.96 SD.",
    "icc": ICC_FORM,
}
_ROWS_TO_FIT = 30


class _Model(QAbstractTableModel):
    def __init__(self, decimals: int) -> None:
        super().__init__()
        self.rows: Table = []
        self.columns: list[tuple[str, str]] = []
        self._decimals = decimals

    def rowCount(self, parent: Any = None) -> int:
        return len(self.rows)

    def columnCount(self, parent: Any = None) -> int:
        return len(self.columns)

    def data(self, index: Any, role: int = _Role.DisplayRole) -> Any:
        row, (name, _) = self.rows[index.row()], self.columns[index.column()]
        if role == _Role.DisplayRole:
            return self._spell(row[name])
        if role == _Role.ToolTipRole:
            text = self._spell(row[name])
            if not isnan(low := row.get(f"{name}_low", float("nan"))):
                text += f" (95% interval {self._spell(low)} to {self._spell(row[f'{name}_high'])})"
            return f"<p>{html.escape(text)}</p>"
        is_aligned = role == _Role.TextAlignmentRole and not isinstance(row[name], str)
        return Qt.AlignmentFlag.AlignCenter if is_aligned else None

    def headerData(self, at: int, orientation: Qt.Orientation, role: int = 0) -> Any:
        if orientation != Qt.Orientation.Horizontal or at >= len(self.columns):
            return None
        name, heading = self.columns[at]
        if role == _Role.ToolTipRole:
            return _MEANINGS.get(name)
        return heading if role == _Role.DisplayRole else None

    def _spell(self, value: object) -> str:
        if value is None or (isinstance(value, float) and isnan(value)):
            return "–"
        return f"{value:z.{self._decimals}f}" if isinstance(value, float) else str(value)


class ScoreTable(QTableView):
    """A `compact` one is as high as its rows, and narrow enough for the dock."""

    def __init__(self, compact: bool) -> None:
        super().__init__()
        self.content, self._is_compact = _Model(2 if compact else 3), compact
        self.setModel(self.content)
        self.setSelectionMode(QAbstractItemView.SelectionMode.NoSelection)
        self.setHorizontalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setWordWrap(False)
        self.setStyleSheet("QHeaderView::section { padding: 1px 3px; }")
        top, side = self.horizontalHeader(), self.verticalHeader()
        assert top is not None and side is not None
        self._top, self._row_height = top, self.fontMetrics().height() + 4
        side.hide()
        side.setMinimumSectionSize(1)
        side.setDefaultSectionSize(self._row_height)
        top.setResizeContentsPrecision(_ROWS_TO_FIT)
        top.setMinimumSectionSize(20)

    def show_rows(self, rows: Table, headings: Mapping[str, str]) -> None:
        self.content.beginResetModel()
        self.content.rows, self.content.columns = rows, [*headings.items()]
        self.content.endResetModel()
        self._top.setSectionResizeMode(QHeaderView.ResizeMode.Interactive)
        self.resizeColumnsToContents()
        if self._is_compact:
            self._top.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
            self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
            self.setFixedHeight(self._top.sizeHint().height() + len(rows) * self._row_height + 6)

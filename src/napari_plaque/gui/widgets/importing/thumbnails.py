"""The pictures of listed series. They have a worker of their own, so nothing waits for them."""

from collections.abc import Sequence
from functools import partial

from qtpy.QtCore import QObject

from napari_plaque.core.arrays import Array
from napari_plaque.core.progress import Progress
from napari_plaque.gui.state.jobs import Jobs
from napari_plaque.gui.widgets.importing.series_row import SeriesRow
from napari_plaque.gui.workspace import Workspace
from napari_plaque.io.dicom.pixels import read_thumbnail
from napari_plaque.io.dicom.series import Series


class Thumbnails(QObject):
    def __init__(self, workspace: Workspace, parent: QObject) -> None:
        super().__init__(parent)
        # The workspace outlives the widget, and with it a picture that is still being read.
        self.jobs = Jobs(workspace)
        self.destroyed.connect(self.jobs.cancel)

    def fetch(self, rows: Sequence[SeriesRow]) -> None:
        self.jobs.cancel()
        for row in rows:
            if not row.series.problem:
                work, failed = partial(_read, row.series), partial(_fail, row)
                self.jobs.submit("Thumbnail", work, row.show_picture, failed=failed)


def _read(series: Series, progress: Progress) -> Array:
    return read_thumbnail(series)


def _fail(row: SeriesRow, error: Exception) -> None:
    row.show_problem(str(error))

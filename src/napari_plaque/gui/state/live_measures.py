"""The open case's measures, kept up to date for as long as something shows them."""

from functools import partial

from qtpy.QtCore import QEvent, QObject, Signal
from qtpy.QtWidgets import QWidget

from napari_plaque.core.progress import Progress
from napari_plaque.gui.state.jobs import Deferred, Jobs
from napari_plaque.gui.state.viewer_state import Update
from napari_plaque.gui.widgets.workbench.page import NO_CASE, NO_VESSEL
from napari_plaque.gui.workspace import Workspace
from napari_plaque.measure.values import Row
from napari_plaque.pipeline.measuring.measurer import Measurer
from napari_plaque.pipeline.measuring.measures import ArteryMeasures, Measures
from napari_plaque.session.case_session import CaseSession
from napari_plaque.session.review import session_source


class LiveMeasures(QObject):
    """It has a thread of its own, so the numbers do not wait for the classifier.

    `changed` follows new measures, and every change of the case, the view or the slice.
    """

    changed = Signal()

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.workspace, self.state = workspace, workspace.state
        self.measurer: Measurer | None = None
        self.measures: Measures | None = None
        self.jobs = Jobs(self)
        self._problem = ""
        self._session: CaseSession | None = None
        self._asked: tuple[object, ...] = ()
        self._is_completing = False
        self._watchers: set[int] = set()
        # A widget is also hidden as it is destroyed, when it must not be called.
        self._hidden = Deferred(self, self.changed.emit)
        self.jobs.failed_with.connect(self._give_up)

        self.state.changed.connect(self._notice)

    @property
    def is_watched(self) -> bool:
        return bool(self._watchers)

    @property
    def shown(self) -> ArteryMeasures | None:
        """Those of the artery that is being worked on."""
        artery, found = self.state.artery, self.measures.by_artery if self.measures else []
        return next((each for each in found if artery and each.artery.name == artery.name), None)

    @property
    def rows_here(self) -> dict[str, Row]:
        """The shown slice's rows, by branch."""
        rows = shown.slices if (shown := self.shown) else []
        return {row["branch"]: row for row in rows if row["slice"] == self.state.slice}

    @property
    def lacking(self) -> str | None:
        """Why there are no measures to show."""
        if self.state.session is None:
            return NO_CASE
        if self.state.artery is None:
            return NO_VESSEL
        if self.measures and self.measures.excluded is not None:
            return f"This case is excluded: {self.measures.excluded}"
        return None if self.shown else self._problem or "Measuring…"

    def serve(self, widget: QWidget) -> None:
        """Measure while this widget is visible."""
        widget.installEventFilter(self)

    def eventFilter(self, watched: QObject | None, event: QEvent | None) -> bool:
        kinds = (QEvent.Type.Show, QEvent.Type.Hide)
        if event and event.type() in kinds and not self.workspace.is_closed:
            self._watchers.discard(id(watched))
            if event.type() == QEvent.Type.Show:
                self._watchers.add(id(watched))
                self._follow()
            else:
                self._hidden.request()
        return False

    def _follow(self) -> None:
        session = self.state.session
        if session is not self._session:
            self.jobs.cancel()
            self._session, self._asked, self.measurer, self.measures = session, (), None, None
        if session and self.is_watched:
            inputs = (session.edits, session.segmentation, session.model, session.labels())
            if [*map(id, inputs)] != [*map(id, self._asked)]:
                self._asked = inputs
                self._measure(session, hurried=True)
        else:
            self.jobs.cancel()
            self._asked, self.measures = (), None
        self.changed.emit()

    def _measure(self, session: CaseSession, hurried: bool) -> None:
        if self._is_completing:
            self.jobs.cancel()
        self._is_completing, self._problem = not hurried, ""
        asked, measurer = self._asked, self.measurer
        given = (session.edits, session.arteries, session.labels(), session_source(session))

        def work(progress: Progress) -> tuple[Measurer, Measures]:
            own = measurer or Measurer(session.exam)
            return own, own.measure(*given, session.case.name, progress, hurried=hurried)

        self.jobs.submit("Measuring", work, partial(self._adopt, session, asked), key="measures")

    def _adopt(
        self, session: CaseSession, asked: tuple[object, ...], found: tuple[Measurer, Measures]
    ) -> None:
        self.measurer, self.measures = found
        self._is_completing = False
        if not self.measures.is_complete and asked is self._asked:
            self._measure(session, hurried=False)
        self.changed.emit()

    def _give_up(self, problem: str) -> None:
        self.measures, self._problem = None, problem
        self.changed.emit()

    def _notice(self, change: Update) -> None:
        if change & Update.CONTENT:
            self._follow()
        elif Update.SLICE in change:
            self.changed.emit()

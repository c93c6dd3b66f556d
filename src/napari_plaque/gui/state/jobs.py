"""Work that runs beside the window, one job after another."""

import logging
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeAlias, TypeVar

from qtpy.QtCore import QCoreApplication, QEventLoop, QObject, QTimer, Signal

from napari_plaque.core.errors import Cancelled, PlaqueError
from napari_plaque.core.progress import Progress
from napari_plaque.core.threads import SharedSetting

Value = TypeVar("Value")
# Work on the window's thread that is too long for one go yields wherever the window may redraw.
Steps: TypeAlias = Iterator[None]

_WAKE_UP_MS = 10
_SWITCH_SECONDS = 0.0005
_log = logging.getLogger(__name__)


class Deferred(QTimer):
    """Calls `action` once for many requests, and never from within the event that asks."""

    def __init__(
        self, parent: QObject | None, action: Callable[[], object], delay_ms: int = 0
    ) -> None:
        super().__init__(parent)
        self.setSingleShot(True)
        self.setInterval(delay_ms)
        self.timeout.connect(action)

    def request(self) -> None:
        """Unlike `start`, this does not put off a call that is already due."""
        if not self.isActive():
            self.start()


@dataclass(eq=False)
class _Job:
    title: str
    work: Callable[[Progress], Any]
    done: Callable[[Any], object]
    failed: Callable[[Exception], object]
    key: str | None
    cancelled: threading.Event = field(default_factory=threading.Event)


class Jobs(QObject):
    """`work` runs on a thread and must not touch a layer. The callbacks run on the window's."""

    busy_changed = Signal()
    failed_with = Signal(str)
    _worked = Signal(object, object, object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)

        self.fraction, self.text = 0.0, ""
        self._waiting: deque[_Job] = deque()
        self._running: _Job | None = None
        self._thread: threading.Thread | None = None
        self._steps: Steps = iter(())
        self._is_shut_down = False
        self._turn = Deferred(self, self._step, 1)
        self._worked.connect(self._deliver)

    @property
    def is_busy(self) -> bool:
        return self._running is not None

    @property
    def key(self) -> str | None:
        """That of the running job."""
        return self._running.key if self._running else None

    def has(self, key: str) -> bool:
        """Whether a job with this key waits, or runs and is not cancelled."""
        jobs = [*self._waiting, *filter(None, [self._running])]
        return any(job.key == key and not job.cancelled.is_set() for job in jobs)

    def submit(
        self,
        title: str,
        work: Callable[[Progress], Value],
        done: Callable[[Value], object] = lambda value: None,
        *,
        failed: Callable[[Exception], object] | None = None,
        key: str | None = None,
    ) -> None:
        """`done` may return `Steps`. A job takes the place of a waiting one with the same `key`."""
        self._waiting = deque(job for job in self._waiting if key is None or job.key != key)
        self._waiting.append(_Job(title, work, done, failed or self.show_error, key))
        if not (self.is_busy or self._is_shut_down):
            self._start_next()

    def call(self, title: str, work: Callable[[Progress], Value]) -> Value:
        """Run a job and return or raise as it does. The window stays alive meanwhile."""
        values: list[Value] = []
        errors: list[Exception] = [Cancelled()]
        self.submit(title, work, values.append, failed=errors.append)
        self.wait()
        if not values:
            raise errors[-1]
        return values[0]

    def cancel(self, key: str | None = None) -> None:
        """Drop what waits, and the result of what runs: all, or the jobs with this key."""
        self._waiting = deque(job for job in self._waiting if key not in (None, job.key))
        if self._running and key in (None, self._running.key):
            self._running.cancelled.set()

    def wait(self, take_input: bool = True) -> None:
        """Return when nothing is left to do. The window stays alive meanwhile."""
        # An event loop of its own would not run once the last window has closed.
        flags = QEventLoop.ProcessEventsFlag.WaitForMoreEvents
        if not take_input:
            flags |= QEventLoop.ProcessEventsFlag.ExcludeUserInputEvents
        wake_up = QTimer()
        wake_up.start(_WAKE_UP_MS)
        while self.is_busy:
            QCoreApplication.processEvents(flags)

    def shut_down(self) -> None:
        self.cancel()
        self._turn.stop()
        if self._thread:
            self._thread.join()
        self._running, self._steps, self._is_shut_down = None, iter(()), True

    def show_error(self, error: Exception) -> None:
        if isinstance(error, PlaqueError):
            self.failed_with.emit(str(error))
        elif isinstance(error, MemoryError):
            self.failed_with.emit("There is not enough memory for this. Close other programs.")
        else:
            _log.error("A job failed", exc_info=error)
            self.failed_with.emit(f"That failed unexpectedly ({error!r}). Your work is untouched.")

    def _start_next(self) -> None:
        self._running = job = self._waiting.popleft() if self._waiting else None
        if job:
            self.fraction, self.text = 0.0, job.title
            self._thread = threading.Thread(target=self._work, args=(job,), name=job.title)
            self._thread.start()
        self.busy_changed.emit()

    def _work(self, job: _Job) -> None:
        def listen(fraction: float, text: str) -> None:
            self.fraction, self.text = fraction, text or self.text

        try:
            with _yielding_to_window():
                value = job.work(Progress(listen, job.cancelled.is_set))
            self._worked.emit(job, value, None)
        except Exception as error:
            self._worked.emit(job, None, error)

    def _deliver(self, job: _Job, value: object, error: Exception | None) -> None:
        def steps() -> Steps:
            if job.cancelled.is_set() or isinstance(error, Cancelled):
                return
            more = job.failed(error) if error else job.done(value)
            if isinstance(more, Iterator):
                yield from more

        if job is self._running:
            self._steps = steps()
            self._step()

    def _step(self) -> None:
        try:
            for _ in self._steps:
                self._turn.start()
                return
        except Exception as error:
            self.show_error(error)
        self._start_next()


@SharedSetting
@contextmanager
def _yielding_to_window() -> Iterator[None]:
    """Short turns while a job works: the window waits for one after each NumPy or Qt call."""
    usual = sys.getswitchinterval()
    sys.setswitchinterval(min(usual, _SWITCH_SECONDS))
    try:
        yield
    finally:
        sys.setswitchinterval(usual)

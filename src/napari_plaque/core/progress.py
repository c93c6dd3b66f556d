"""Progress reports and cancellation, without knowing who listens."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from typing import TypeVar

from napari_plaque.core.errors import Cancelled

Item = TypeVar("Item")


@dataclass(frozen=True)
class Progress:
    """One stretch of a job's progress bar. Every report is also a chance to cancel.

    Args:
        listener: Called with the fraction done and a text.
        is_cancelled: Once it returns true, the job raises `Cancelled`.
        start: The fraction of the whole job at which this stretch begins.
        end: The fraction at which it ends.
    """

    listener: Callable[[float, str], None] = lambda fraction, text: None
    is_cancelled: Callable[[], bool] = lambda: False
    start: float = 0.0
    end: float = 1.0

    def report(self, fraction: float, text: str = "") -> None:
        """Say how much of this stretch is done; an empty text keeps the last one."""
        if self.is_cancelled():
            raise Cancelled
        self.listener(self._overall(fraction), text)

    def part(self, start: float, end: float, text: str = "") -> "Progress":
        """Begin a step that fills this stretch from `start` to `end`."""
        self.report(start, text)
        return replace(self, start=self._overall(start), end=self._overall(end))

    def each(self, items: Collection[Item]) -> Iterator[tuple[Item, "Progress"]]:
        """Give every item an equal part of this stretch."""
        for index, item in enumerate(items):
            yield item, self.part(index / len(items), (index + 1) / len(items))

    def _overall(self, fraction: float) -> float:
        return self.start + fraction * (self.end - self.start)


SILENT = Progress()

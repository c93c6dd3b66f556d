"""What every benchmark shares. A benchmark is a module whose `run()` yields rows."""

import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import psutil


class Timing(NamedTuple):
    """`peak_mb` is the most resident memory seen, in this process or in the ones it started."""

    seconds: float
    peak_mb: float
    value: Any = None


class Row(NamedTuple):
    """One line of the table. `front` is widget, command or Python."""

    job: str
    front: str
    size: str
    ours: Timing | None = None
    accuracy: str = ""
    peer: str = ""
    theirs: Timing | None = None
    peer_accuracy: str = ""


def timed(work: Callable[[], Any], repeats: int = 1) -> Timing:
    """The median time of `work`, and what it returned last."""
    finished, peaks = threading.Event(), [0, 0]
    me = psutil.Process()
    earlier = me.children(recursive=True)

    def watch():
        is_last = False
        while not is_last:
            is_last = finished.wait(0.1)
            with suppress(psutil.Error):
                started = [each for each in me.children(recursive=True) if each not in earlier]
                used = sum(each.memory_info().rss for each in started or [me])
                peaks[bool(started)] = max(peaks[bool(started)], used)

    watcher = threading.Thread(target=watch)
    watcher.start()
    seconds = []
    try:
        for _ in range(repeats):
            start = time.perf_counter()
            value = work()
            seconds.append(time.perf_counter() - start)
    finally:
        finished.set()
        watcher.join()
    return Timing(statistics.median(seconds), (peaks[True] or peaks[False]) / 2**20, value)


def command(*arguments: object) -> str:
    """Run `napari-plaque` in a new process, start-up included."""
    line = [sys.executable, "-m", "napari_plaque", *map(str, arguments)]
    return subprocess.run(line, check=True, capture_output=True, text=True).stdout

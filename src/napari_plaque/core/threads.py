"""Settings of the whole process that hold only while our work runs, on whichever threads."""

import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cache
from threading import Lock
from typing import Any

from threadpoolctl import ThreadpoolController


class SharedSetting:
    """Jobs that overlap share a setting, and the last one to end puts back what the first found."""

    def __init__(self, setting: Callable[[], AbstractContextManager[object]]) -> None:
        self._setting = setting
        self._lock, self._undo, self._users = Lock(), ExitStack(), 0

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if not self._users:
                self._undo.enter_context(self._setting())
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._undo.close()


@contextmanager
def silent_logger(name: str) -> Iterator[None]:
    logger = logging.getLogger(name)
    level = logger.level
    logger.setLevel(logging.CRITICAL + 1)
    try:
        yield
    finally:
        logger.setLevel(level)


@cache
def _controller() -> Any:
    # SciPy brings a BLAS of its own, and only libraries that are loaded can be found.
    import scipy.linalg  # noqa: F401

    return ThreadpoolController()


# Sums then round alike on any number of cores, and our small products run faster.
one_blas_thread = SharedSetting(lambda: _controller().limit(limits=1, user_api="blas"))

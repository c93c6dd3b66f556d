"""Keep BLAS to one thread while our work runs."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from threading import Lock
from typing import Any

from threadpoolctl import ThreadpoolController

_lock = Lock()
_limits = ExitStack()
_users = 0


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Sums then round alike on any number of cores, and our small products run faster.

    The limit belongs to the process, so jobs that overlap share it and the last one lifts it.
    """
    global _users
    with _lock:
        _limits.enter_context(_controller().limit(limits=1, user_api="blas"))
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _limits.close()


@cache
def _controller() -> Any:
    # SciPy brings a BLAS of its own, and only libraries that are loaded can be found.
    import scipy.linalg  # noqa: F401

    return ThreadpoolController()

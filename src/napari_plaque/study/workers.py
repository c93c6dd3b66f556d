"""Where a batch runs. `report` is called while waiting, and cancels by raising."""

import logging
import os
import re
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing
from typing import Any, TypeVar

from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.threads import silent_logger

Item = TypeVar("Item")
Result = TypeVar("Result")

_POLL_SECONDS = 0.1
_CONNECT_SECONDS = 30
# Workers whose parent was killed leave after this long.
_IDLE_SECONDS = 60
_THREAD_LIMITS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "OPENCV_FOR_THREADS_NUM",
    "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS",
)
_DIED = "Its worker died on every try, perhaps for lack of memory. Run fewer jobs at once."


def on_processes(
    work: Callable[[Item], Result],
    items: Sequence[Item],
    failure: Callable[[Item, str], Result],
    report: Callable[[], None],
    jobs: int,
) -> Generator[Result, None, None]:
    """Each process is a pool of its own, so its death costs only its item, which is tried again."""
    from joblib.externals import loky

    jobs = min(jobs, len(items))
    share = str(max(1, loky.cpu_count() // jobs))
    limits = {name: os.environ.get(name, share) for name in _THREAD_LIMITS}

    def new_pool() -> Any:
        return loky.ProcessPoolExecutor(1, timeout=_IDLE_SECONDS, env=limits)

    waiting = deque((item, False) for item in items)
    pools = [new_pool() for _ in range(jobs)]
    running: dict[Future[Result], tuple[int, Item, bool]] = {}
    try:
        while waiting or running:
            idle = set(range(jobs)) - {lane for lane, _, _ in running.values()}
            for lane in sorted(idle)[: len(waiting)]:
                item, is_retry = waiting.popleft()
                try:
                    future = pools[lane].submit(work, item)
                except loky.BrokenProcessPool:
                    pools[lane].shutdown()
                    pools[lane] = new_pool()
                    future = pools[lane].submit(work, item)
                running[future] = (lane, item, is_retry)
            for future in _next_finished(running, report):
                _, item, is_retry = running.pop(future)
                if not isinstance(future.exception(), loky.BrokenProcessPool):
                    yield _result(future, item, failure)
                elif is_retry:
                    yield failure(item, _DIED)
                else:
                    waiting.appendleft((item, True))
    finally:
        # A pool that is killed before it has passed its item on raises in its own thread.
        while not all(future.running() or future.done() for future in running):
            time.sleep(0.001)
        for pool in pools:
            pool.shutdown(kill_workers=bool(running))


def on_cluster(
    work: Callable[[Item], Result],
    items: Sequence[Item],
    failure: Callable[[Item, str], Result],
    report: Callable[[], None],
    address: str,
) -> Generator[Result, None, None]:
    """The scheduler itself gives a dead worker's items to the others."""
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise PlaqueError(
            'A scheduler needs Dask. Run: pip install "napari-plaque[cluster]"'
        ) from None
    if not address.startswith("tls://") and not re.search(
        r"(^|/)(127\.[\d.]+|localhost):", address
    ):
        logging.getLogger(__name__).warning(
            "Anyone who can reach %s can run code as you. The manual's page on batch runs shows "
            "how to start a cluster with a key.",
            address,
        )
    # Dask logs a traceback for every broken connection, which we put into one sentence.
    with silent_logger("distributed.client"):
        try:
            client: Any = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise PlaqueError(
                f"No Dask scheduler answers at {address}, or it does not accept your key. Check "
                "the address, and run this with the settings that the scheduler was started with."
            ) from error
        gone = PlaqueError(
            f"The Dask scheduler at {address} has stopped. The finished cases are kept: "
            "start it again, and run the same command to resume."
        )

        def watch() -> None:
            report()
            if client.status != "running":
                raise gone

        # Leaving cancels what is left.
        with closing(client):
            executor, running = client.get_executor(pure=False), {}
            for item in items:
                watch()
                running[executor.submit(work, item)] = item
            while running:
                for future in _next_finished(running, watch):
                    item = running.pop(future)
                    if future.cancelled():
                        raise gone
                    if isinstance(future.exception(), KilledWorker):
                        yield failure(item, _DIED)
                    else:
                        yield _result(future, item, failure)


def _next_finished(
    futures: Iterable[Future[Result]], report: Callable[[], None]
) -> set[Future[Result]]:
    while True:
        report()
        if finished := wait(futures, _POLL_SECONDS, FIRST_COMPLETED).done:
            return finished


def _result(future: Future[Result], item: Item, failure: Callable[[Item, str], Result]) -> Result:
    if error := future.exception():
        return failure(item, f"Its worker could not run it: {error!r}")
    return future.result()

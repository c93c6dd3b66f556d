"""Run one job on many cases: here, on local processes, or on a Dask cluster."""

from collections import Counter
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from enum import StrEnum
from functools import partial
from typing import Any, Generic, Protocol, TypeAlias, TypeVar

from napari_plaque.core.errors import Cancelled, PlaqueError, explain
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.core.tables import HasTables
from napari_plaque.core.threads import one_blas_thread
from napari_plaque.store.case import Case
from napari_plaque.study.case import about_case
from napari_plaque.study.workers import on_cluster, on_processes

Value = TypeVar("Value", covariant=True)


class Job(Protocol[Value]):
    """A module's function, or a `functools.partial` of one, with absolute paths only.

    What it returns comes back from another process, so it should be small.
    """

    def __call__(self, case: Case, /, *, progress: Progress) -> Value: ...


class Status(StrEnum):
    DONE = "done"
    UP_TO_DATE = "up to date"
    FAILED = "failed"


@dataclass(frozen=True)
class Outcome(Generic[Value]):
    """`value` is what the job returned, if it ran; `reason` is why it failed, naming the case."""

    case: Case
    status: Status
    value: Value | None = None
    reason: str = ""


class Outcomes(list[Outcome[Value]], HasTables):
    """What came of each case of a batch."""

    def __repr__(self) -> str:
        return f"<Outcomes: {self.summary}>"

    @property
    def summary(self) -> str:
        counts = Counter(each.status for each in self)
        return ", ".join(f"{counts[each]} {each}" for each in Status if counts[each]) or "none done"

    @property
    def tables(self) -> dict[str, list[dict[str, str]]]:
        rows = [{"case": x.case.name, "status": str(x.status), "reason": x.reason} for x in self]
        return {"cases": rows}


OnCase: TypeAlias = Callable[[Outcome[Any]], object]


def ignore(outcome: Outcome[Any]) -> None:
    """The `OnCase` of a caller who waits for the end."""


def run_cases(
    job: Job[Value], cases: Sequence[Case], on_case: OnCase = ignore, **options: Any
) -> Outcomes[Value]:
    """`run_batch` to its end. `on_case` hears each outcome as it comes."""
    outcomes: Outcomes[Value] = Outcomes()
    with closing(run_batch(job, cases, **options)) as batch:
        for outcome in batch:
            outcomes.append(outcome)
            on_case(outcome)
    return outcomes


def run_batch(
    job: Job[Value],
    cases: Sequence[Case],
    *,
    skip: Callable[[Case], bool] | None = None,
    jobs: int = 1,
    scheduler: str | None = None,
    progress: Progress = SILENT,
) -> Generator[Outcome[Value], None, None]:
    """Yield one outcome per case, in the order in which they finish.

    A case that fails does not stop the others. Cancelling, or closing the generator, stops the
    local processes.

    Args:
        job: Called as `job(case, progress=...)`.
        cases: As `find_cases` gives them.
        skip: Says whether a case is up to date. It runs where the job does.
        jobs: How many cases to work on at once, each in a process of its own.
        scheduler: The address of a Dask cluster to work on instead.
        progress: Hears how far the work is, and can cancel it.

    >>> def count_files(case, *, progress):
    ...     return len(list(case.folder.iterdir()))
    >>> cases = [Case(getfixture("tmp_path"))]
    >>> [(str(each.status), each.value) for each in run_batch(count_files, cases)]
    [('done', 0)]
    >>> [str(each.status) for each in run_batch(count_files, cases, skip=lambda case: True)]
    ['up to date']
    """
    if jobs < 1:
        raise PlaqueError(f"The number of jobs must be 1 or more, not {jobs}.")
    if scheduler and jobs > 1:
        raise PlaqueError("Give a number of jobs or a scheduler, not both.")
    attempt = partial(_attempt, job, skip)
    finished = 0

    def report() -> None:
        progress.report(finished / max(len(cases), 1), f"{finished} of {len(cases)} cases")

    outcomes: Generator[Outcome[Value], None, None]
    if scheduler:
        outcomes = on_cluster(attempt, cases, _failure, report, scheduler)
    elif min(jobs, len(cases)) > 1:
        outcomes = on_processes(attempt, cases, _failure, report, jobs)
    else:
        outcomes = (
            attempt(case, part.part(0, 1, case.name)) for case, part in progress.each(cases)
        )
    with closing(outcomes):
        for outcome in outcomes:
            finished += 1
            yield outcome
    progress.listener(progress.end, "")


@one_blas_thread()
def _attempt(
    job: Job[Value], skip: Callable[[Case], bool] | None, case: Case, progress: Progress = SILENT
) -> Outcome[Value]:
    try:
        with about_case(case):
            # A copy, so that a long list of cases does not keep what each has cached.
            fresh = Case(case)
            if skip and skip(fresh):
                return Outcome(case, Status.UP_TO_DATE)
            return Outcome(case, Status.DONE, job(fresh, progress=progress))
    except Cancelled:
        raise
    except PlaqueError as error:
        return Outcome(case, Status.FAILED, reason=str(error))
    except (OSError, MemoryError) as error:
        return _failure(case, explain(error))
    except Exception as error:
        return _failure(case, f"Unexpected {type(error).__name__}: {error}")


def _failure(case: Case, reason: str) -> Outcome[Value]:
    return Outcome(case, Status.FAILED, reason=f"{case.name}: {reason}")

"""Batches that run beside an open case, whose results belong to the window."""

from collections import Counter
from collections.abc import Generator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from napari_plaque.classify.model import Model
from napari_plaque.core.progress import SILENT, Progress
from napari_plaque.store.case import Case
from napari_plaque.study.batch import Outcome, Status, run_batch
from napari_plaque.study.segmenting import is_segmented, segment


def segment_cases(
    cases: Sequence[Case], model: Model, *, jobs: int = 1, progress: Progress = SILENT
) -> Generator[Outcome[None], None, None]:
    """Segment those of the cases that are not up to date."""
    sent = model.source or model
    job, skip = partial(_segment, model=sent), partial(is_segmented, model=sent)
    return run_batch(job, cases, skip=skip, jobs=jobs, progress=progress)


def collect(batch: Generator[Outcome[Any], None, None], outcomes: list[Outcome[Any]]) -> None:
    """Run a batch. `outcomes` grows meanwhile, and so also tells how far a cancelled one came."""
    with closing(batch):
        outcomes.extend(batch)


def sum_up(outcomes: Sequence[Outcome[Any]]) -> str:
    counts = Counter(each.status for each in outcomes)
    return ", ".join(f"{counts[each]} {each}" for each in Status if counts[each]) or "none done"


def _segment(case: Case, *, model: Model | Path, progress: Progress) -> None:
    segment(case, model, progress=progress)

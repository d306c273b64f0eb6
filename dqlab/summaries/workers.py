"""Running many small jobs, on threads where that pays."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pyarrow as pa

from dqlab.summaries.request import SummaryRequest

# Below this many rows a job, threads spend their time waiting for the interpreter's lock.
_ROWS_FOR_THREADS = 15_000
_MOST_THREADS = 8
_THREAD_NAME = "dqlab-worker"

Job = tuple[SummaryRequest, Callable[[], Any]]


def attempt(work: Callable[[], Any]) -> Any:
    """The result, or the exception, so that one failure does not stop the other jobs."""
    try:
        with np.errstate(all="ignore"):
            return work()
    except Exception as failure:
        return failure


def each(work: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    """The parts of one job. They get threads of their own only if the job has none."""

    def quietly(item: Any) -> Any:
        with np.errstate(all="ignore"):
            return work(item)

    if threading.current_thread().name.startswith(_THREAD_NAME):
        return list(map(quietly, items))
    with ThreadPoolExecutor(min(pa.cpu_count(), _MOST_THREADS), _THREAD_NAME) as pool:
        return list(pool.map(quietly, items))


def run(jobs: list[Job], rows_each: int) -> Sequence[Any]:
    """Empties `jobs`, so that the rows which a job holds are freed when it ends.

    Users' functions stay on the calling thread.
    """
    threads = min(pa.cpu_count(), _MOST_THREADS, len(jobs))
    if threads < 2 or rows_each < _ROWS_FOR_THREADS:
        jobs.reverse()
        return [attempt(jobs.pop()[1]) for _ in range(len(jobs))]
    pool = ThreadPoolExecutor(threads, _THREAD_NAME)
    try:
        started = [work if need.scanner.is_users else pool.submit(attempt, work) for need, work in jobs]
        jobs.clear()
        return [attempt(job) if callable(job) else job.result() for job in started]
    finally:
        pool.shutdown(cancel_futures=True)

"""Work on a thread of its own, so that the notebook stays usable."""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

_PAUSE = 0.2

log = logging.getLogger(__name__)


@dataclass
class Job:
    title: str
    share: float = 0.0
    words: str = ""
    cancel: threading.Event = field(default_factory=threading.Event)


class Worker:
    """One job at a time. Every callback runs with `lock` held, and none after `close`."""

    def __init__(self, on_end: Callable[[], None], on_progress: Callable[[], None] = lambda: None) -> None:
        self.lock = threading.RLock()
        self.job: Job | None = None
        self.failure: Exception | None = None
        self._on_end, self._on_progress = on_end, on_progress
        self._reported_at = 0.0
        self._is_closed = False

    def start(self, title: str, work: Callable[..., Any], keep: Callable[[Any], None]) -> None:
        """`work` is given `progress` and `cancel`, and `keep` is given what it returns."""
        if self.job is None and not self._is_closed:
            self.job, self.failure = Job(title), None
            threading.Thread(
                target=self._run, args=(self.job, work, keep), name="dqlab-tab", daemon=True
            ).start()

    def cancel(self) -> None:
        if self.job is not None:
            self.job.cancel.set()

    def close(self) -> None:
        # No join: the caller holds the lock that the thread ends under.
        self._is_closed = True
        self.cancel()

    def _run(self, job: Job, work: Callable[..., Any], keep: Callable[[Any], None]) -> None:
        result, failure = None, None
        try:
            result = work(progress=self._report, cancel=job.cancel)
        except Exception as error:
            failure = error
        except BaseException as error:  # A user's imputer may call sys.exit().
            failure = RuntimeError(f"The work ended with {error!r}.")
        with self.lock:
            self.job, self.failure = None, failure
            if self._is_closed:
                return
            try:
                if failure is None:
                    keep(result)
                self._on_end()
            except Exception:
                log.warning("The explorer could not be redrawn", exc_info=True)

    def _report(self, share: float, words: str) -> None:
        assert self.job is not None
        self.job.share, self.job.words = share, words
        # Waiting for a redraw of another tab would use up the job's time budget.
        if time.monotonic() - self._reported_at >= _PAUSE and self.lock.acquire(blocking=False):
            try:
                self._reported_at = time.monotonic()
                if not self._is_closed:
                    self._on_progress()
            finally:
                self.lock.release()

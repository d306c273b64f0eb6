"""Work on a thread of its own, so that the notebook stays usable."""

import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

_PAUSE = 0.2

log = logging.getLogger(__name__)


@dataclass
class BackgroundJob:
    title: str
    share: float = 0.0
    words: str = ""
    cancel: threading.Event = field(default_factory=threading.Event)
    result: Any = None
    failure: Exception | None = None

    def run(self, work: Callable[..., object]) -> None:
        try:
            self.result = work(progress=self._report, cancel=self.cancel)
        except Exception as error:
            self.failure = error
        except BaseException as error:  # A user's imputer may call sys.exit().
            self.failure = RuntimeError(f"The work ended with {error!r}.")

    def _report(self, share: float, words: str) -> None:
        self.share, self.words = share, words


class Worker:
    """One job at a time. Every callback runs with `lock` held, and none after `close`."""

    def __init__(self, on_end: Callable[[], None], on_progress: Callable[[], None] = lambda: None) -> None:
        self.lock = threading.RLock()
        self.job: BackgroundJob | None = None
        self.failure: Exception | None = None
        self._on_end, self._on_progress = on_end, on_progress
        self._is_closed = False

    def start(self, title: str, work: Callable[..., object], keep: Callable[[Any], None]) -> None:
        """`work` is given `progress` and `cancel`, and `keep` is given what it returns."""
        if self.job is None and not self._is_closed:
            self.job, self.failure = BackgroundJob(title), None
            _started(self._watch, self.job, work, keep)

    def cancel(self) -> None:
        if self.job is not None:
            self.job.cancel.set()

    def close(self) -> None:
        # No join: the caller holds the lock that the thread ends under.
        self._is_closed = True
        self.cancel()

    def _watch(self, job: BackgroundJob, work: Callable[..., object], keep: Callable[[Any], None]) -> None:
        # The job has a second thread, so that waiting for the lock never uses up its time budget.
        thread = _started(job.run, work)
        while thread.is_alive():
            self._call(self._on_progress)
            thread.join(_PAUSE)
        with self.lock:
            self.job, self.failure = None, job.failure
            if job.failure is None:
                self._call(lambda: keep(job.result))
            self._call(self._on_end)

    def _call(self, callback: Callable[[], None]) -> None:
        with self.lock:
            try:
                if not self._is_closed:
                    callback()
            except Exception:
                log.warning("The explorer could not be redrawn", exc_info=True)


def _started(target: Callable[..., None], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=target, args=arguments, name="dqlab-tab", daemon=True)
    thread.start()
    return thread

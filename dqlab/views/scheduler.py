"""The one scheduler of a live page. It draws one thing at a time, and gives long work a thread of its own."""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

from dqlab.common import errors
from dqlab.common.progress import ProgressOption, listening

SHORTEST_REST = 0.4
# Resting six times as long as a redraw took leaves nearly all of the interpreter to the user's code.
REST_PER_REDRAW = 6
PROGRESS_PAUSE = 0.2

Task = Callable[[], None]
Result = TypeVar("Result")

log = logging.getLogger(__name__)


def rest_after(seconds: float) -> float:
    return max(SHORTEST_REST, REST_PER_REDRAW * seconds)


class Scheduler:
    """Every task runs with `lock` held and is followed by `flush`, which tells the browser what it drew.

    Any thread may ask for a task, and never waits for it. There is a thread only while tasks are waiting.
    """

    def __init__(self, flush: Task = lambda: None) -> None:
        self.lock = threading.RLock()
        self.flush = flush
        self.is_closed = False
        self._due: dict[Task, float] = {}
        self._rested_at: dict[Task, float] = {}
        self._changed = threading.Condition()
        self._has_thread = False

    def run(self, task: Task) -> None:
        """On the caller's thread. Never raises."""
        with self.lock:
            for step in (task, self.flush):
                try:
                    if not self.is_closed:
                        step()
                except Exception:
                    log.warning("The view could not be redrawn", exc_info=True)

    def run_if_idle(self, task: Task) -> None:
        """On the caller's thread, unless that would have to wait for another task."""
        if not self.lock.acquire(blocking=False):
            return self.call(task)
        try:
            self.run(task)
        finally:
            self.lock.release()

    def call(self, task: Task, after: float = 0.0) -> None:
        """Once, `after` some seconds. A task that is already waiting keeps its time."""
        with self._changed:
            if self.is_closed or task in self._due:
                return
            self._due[task] = time.monotonic() + after
            self._changed.notify()
            if not self._has_thread:
                self._has_thread = True
                threading.Thread(target=self._serve, name="dqlab-scheduler", daemon=True).start()

    def redraw(self, task: Task, after: float = 0.0) -> None:
        """As `call`, but not before it has rested from its last run, however often it is asked for."""
        with self._changed:
            if not self.is_closed:
                self.call(task, max(after, self._rested_at.setdefault(task, 0.0) - time.monotonic()))

    def cancel(self, task: Task) -> None:
        with self._changed:
            self._due.pop(task, None)
            self._changed.notify()

    def close(self) -> None:
        with self._changed:
            self.is_closed = True
            self._due.clear()
            self._rested_at.clear()
            self._changed.notify()

    def _serve(self) -> None:
        while self._wait():
            with self.lock:
                self._run_next()

    def _wait(self) -> bool:
        """Until a task is due. False if there is none left."""
        with self._changed:
            while self._due and (left := min(self._due.values()) - time.monotonic()) > 0:
                self._changed.wait(left)
            self._has_thread = bool(self._due)
            return self._has_thread

    def _run_next(self) -> None:
        with self._changed:
            task = min(self._due, key=self._due.__getitem__, default=None)
            if task is None or self._due[task] > time.monotonic():
                return
            del self._due[task]
        began = time.thread_time()
        self.run(task)
        with self._changed:
            if task in self._rested_at:
                self._rested_at[task] = time.monotonic() + rest_after(time.thread_time() - began)
                if task in self._due:  # It was asked for again while it ran.
                    self._due[task] = max(self._due[task], self._rested_at[task])


@dataclass
class BackgroundJob:
    title: str
    share: float = 0.0
    words: str = ""
    cancel: threading.Event = field(default_factory=threading.Event)


class Worker:
    """One long job at a time. The callbacks are tasks of the scheduler, and none runs after `close`."""

    def __init__(self, scheduler: Scheduler, on_end: Task, on_progress: Task = lambda: None) -> None:
        self.job: BackgroundJob | None = None
        self.failure: Exception | None = None
        self._scheduler, self._on_end, self._on_progress = scheduler, on_end, on_progress
        self._is_closed = False

    def start(self, title: str, work: Callable[..., Result], keep: Callable[[Result], None]) -> None:
        """`work` is given `progress` and `cancel`, and `keep` is given what it returns."""
        if self.job is None and not self._is_closed:
            self.job, self.failure = BackgroundJob(title), None
            threading.Thread(
                target=self._run, args=(self.job, work, keep), name="dqlab-job", daemon=True
            ).start()

    def follow(self, title: str, call: Callable[[], Result], keep: Callable[[Result], None]) -> None:
        """As `start`, for a call that has no `progress` or `cancel`. Its steps report, and stop."""

        def work(progress: ProgressOption, cancel: threading.Event) -> Result:
            with listening(progress, cancel):
                return call()

        self.start(title, work, keep)

    def cancel(self) -> None:
        if self.job is not None:
            self.job.cancel.set()

    def abandon(self) -> None:
        """Cancels without waiting: the work stops unseen when it next can, and another job may start."""
        if self.job is not None:
            self.cancel()
            self.job, self.failure = None, errors.Stopped("It was cancelled.")

    def close(self) -> None:
        # No join: the caller holds the lock that the thread ends under.
        self._is_closed = True
        self.cancel()

    def _run(self, job: BackgroundJob, work: Callable[..., Result], keep: Callable[[Result], None]) -> None:
        def report(share: float, words: str) -> None:
            job.share, job.words = share, words
            self._scheduler.call(self._show_progress, PROGRESS_PAUSE)

        finish: Task
        try:
            finish = partial(keep, work(progress=report, cancel=job.cancel))
        except Exception as error:
            finish = partial(self._fail, error)
        except BaseException as error:  # A user's imputer may call sys.exit().
            finish = partial(self._fail, RuntimeError(f"The work ended with {error!r}."))
        self._scheduler.run(partial(self._end, job, finish))

    def _show_progress(self) -> None:
        if self.job is not None and not self._is_closed:
            self._on_progress()

    def _fail(self, error: Exception) -> None:
        self.failure = error

    def _end(self, job: BackgroundJob, finish: Task) -> None:
        if job is not self.job:
            return
        self.job = None
        self._scheduler.cancel(self._show_progress)
        if not self._is_closed:
            try:
                finish()
            except Exception as error:  # The result may no longer fit.
                self._fail(error)
            finally:
                self._on_end()

"""`follow`: appending batches and refreshing in the background."""

import asyncio
import collections
import concurrent.futures
import logging
import threading
import time
from collections.abc import Callable, Generator
from concurrent.futures import Future
from typing import Any, NamedTuple

import pandas as pd

from dqlab.common import display, errors
from dqlab.refresh import sources
from dqlab.refresh.tracker import Tracker
from dqlab.state.batch_ids import check_batch_id
from dqlab.summaries.windows import Width

log = logging.getLogger("dqlab")
RUNNING, PAUSED, STOPPED, FINISHED, FAILED = "running", "paused", "stopped", "finished", "failed"
_MOST_SET_ASIDE, _SHOWN, _PATIENCE = 100, 5, 2.0
_THREAD_NAME = "dqlab-stream"


class SetAside(NamedTuple):
    """`number` counts the source's batches from 0."""

    number: int
    reason: str
    batch: Any


def seconds_in(every: Any) -> float:
    width = Width.parse(every, "every")
    return min(width.shortest / 1e6, threading.TIMEOUT_MAX / 2)


def _refresh(tracker: Tracker) -> None:
    """A refresh that fails is no reason to lose the batches still to come."""
    try:
        if tracker.has_work:
            tracker.refresh()
    except Exception as cause:
        log.warning("A stream's refresh failed: %s: %s", type(cause).__name__, cause)


def _is_repeat(tracker: Tracker, batch_id: Any) -> bool:
    check_batch_id(batch_id)
    return batch_id in tracker.holder.current(thorough=False).batch_ids


class Stream(display.Result):
    """One thread appends and refreshes in turn. It asks for a batch only when the last one is in."""

    def __init__(self, tracker: Tracker, append: Callable[..., Any], batches: Any, every: Any) -> None:
        self._every, self._source = seconds_in(every), sources.source_of(batches)
        self._set_aside: collections.deque[SetAside] = collections.deque(maxlen=_MOST_SET_ASIDE)
        self._turn, self._wake, self._done = tracker.streams_turn, threading.Event(), Future[None]()
        self._is_paused = self._is_stopping = False
        self._ending = ""
        self.batches = self.refused = self._repeats = 0
        self.error: BaseException | None = None
        self._thread = threading.Thread(
            target=self._run, args=[tracker, append], name=_THREAD_NAME, daemon=True
        )
        with self._turn:
            tracker.streams = (*(stream for stream in tracker.streams if not stream._done.done()), self)
        self._thread.start()

    @property
    def status(self) -> str:
        """One of "running", "paused", "stopped", "finished" and "failed"."""
        return self._ending or (STOPPED if self._is_stopping else PAUSED if self._is_paused else RUNNING)

    @property
    def set_aside(self) -> tuple[SetAside, ...]:
        """The latest of the `refused` batches, each with its `number`, the `reason` and the `batch`."""
        return tuple(self._set_aside.copy())

    def pause(self) -> None:
        """Once this returns, no batch is appended until `resume`. Refreshes go on."""
        self._is_paused = True
        with self._turn:
            self._wake.set()

    def resume(self) -> None:
        self._is_paused = False
        self._wake.set()

    def stop(self) -> None:
        """Once this returns, no batch is appended. One that the source still gives is set aside."""
        self._is_stopping = True
        self.pause()
        if threading.current_thread().name != _THREAD_NAME:
            self._thread.join(_PATIENCE)

    def wait(self, timeout: float | None = None) -> bool:
        """Whether it has ended, after waiting up to `timeout` seconds."""
        loop = self._source.users_loop
        if loop is not None and loop is sources.running_loop() and not self._done.done():
            raise errors.BadValue(
                "Waiting would block the event loop that gives the batches. Use `await stream`."
            )
        return bool(concurrent.futures.wait([self._done], timeout).done)

    def __await__(self) -> Generator[Any, None, None]:
        return asyncio.shield(asyncio.wrap_future(self._done)).__await__()

    def _run(self, tracker: Tracker, append: Callable[..., Any]) -> None:
        ending = FAILED
        try:
            ending = self._consume(tracker, append)
        except BaseException as cause:
            self.error = cause
            log.warning("A stream has ended, as its source failed: %s: %s", type(cause).__name__, cause)
        try:
            self._source.close()
            if ending != STOPPED:
                _refresh(tracker)
        finally:
            self._ending = ending
            self._done.set_result(None)

    def _consume(self, tracker: Tracker, append: Callable[..., Any]) -> str:
        asked, due = None, time.monotonic() + self._every
        while not self._is_stopping:
            self._wake.clear()
            if asked is None and not self._is_paused:
                asked = self._source.pull()
                asked.add_done_callback(lambda _: self._wake.set())
            with self._turn:
                if is_taken := asked is not None and asked.done() and not self._is_paused:
                    if (batch := asked.result()) is sources.END:  # type: ignore[union-attr]
                        return FINISHED
                    asked = None
                    self._append(tracker, append, batch)
            if time.monotonic() >= due:
                _refresh(tracker)
                due = time.monotonic() + self._every
            elif not is_taken and not self._is_stopping:
                self._wake.wait(due - time.monotonic())
        if asked is not None:
            asked.add_done_callback(self._keep_late)
        return STOPPED

    def _append(self, tracker: Tracker, append: Callable[..., Any], batch: Any) -> None:
        batch_id, rows = batch if isinstance(batch, tuple) and len(batch) == 2 else (None, batch)
        try:
            is_repeat = _is_repeat(tracker, batch_id)
            append(rows, batch_id)
        except Exception as cause:
            self._refuse(batch, reason := errors.reason(cause))
            if self.refused <= _SHOWN:
                log.warning("A batch was set aside; see the stream's set_aside. %s", reason)
        else:
            self.batches += not is_repeat
            self._repeats += is_repeat

    def _keep_late(self, asked: Future) -> None:
        if asked.exception() is None and asked.result() is not sources.END:
            self._refuse(asked.result(), "It came after the stream was stopped.")

    def _refuse(self, batch: Any, reason: str) -> None:
        self._set_aside.append(SetAside(self.batches + self.refused + self._repeats, reason, batch))
        self.refused += 1

    def to_frame(self) -> pd.DataFrame:
        """The `number` and `reason` of each batch in `set_aside`."""
        return pd.DataFrame([one[:2] for one in self.set_aside], columns=["number", "reason"])

    def _heading(self) -> str:
        batches = display.count(self.batches, "batch")
        refused = f", {self.refused:,} set aside" * bool(self.refused)
        repeats = f", {self._repeats:,} ignored for a batch_id seen before" * bool(self._repeats)
        return f"Stream {self.status}: {batches} appended{refused}{repeats}"

    def _table(self) -> pd.DataFrame:
        return self.to_frame().tail(_SHOWN).astype(str).map(display.printable)

    def _notes(self) -> list[str]:
        return [f"Its source failed: {type(self.error).__name__}: {self.error}"] * (self.error is not None)

"""`follow`: appending batches and refreshing in the background."""

import collections
import concurrent.futures
import logging
import queue
import threading
import time
from collections.abc import AsyncIterable, Callable, Generator, Iterable, Iterator, Mapping
from concurrent.futures import Future
from typing import TYPE_CHECKING, NamedTuple

import pandas as pd

from dqlab.common import display, errors
from dqlab.common.types import DurationLike
from dqlab.refresh.tracker import Tracker
from dqlab.state.batch_ids import check_batch_id
from dqlab.summaries.windows import Width

if TYPE_CHECKING:
    from dqlab.refresh.async_source import AsyncSource

log = logging.getLogger("dqlab")
RUNNING, PAUSED, STOPPED, FINISHED, FAILED = "running", "paused", "stopped", "finished", "failed"
_MOST_SET_ASIDE, _SHOWN, _PATIENCE = 100, 5, 2.0
Append = Callable[..., object]
_THREAD_NAME, _END = "dqlab-stream", object()


class SetAside(NamedTuple):
    """`number` counts the source's batches from 0."""

    number: int
    reason: str
    batch: object


def _source_of(batches: object) -> "BatchSource | AsyncSource":
    if isinstance(batches, AsyncIterable):
        from dqlab.refresh.async_source import AsyncSource

        return AsyncSource(batches, _END)
    if hasattr(batches, "shape") and hasattr(batches, "columns"):
        raise errors.BadType("follow takes batches, not one frame. For one, use append, or give [frame].")
    if isinstance(batches, str | bytes | Mapping) or not isinstance(batches, Iterable):
        hint = " Call it first." if callable(batches) else ""
        raise errors.BadType(f"follow takes an iterable of frames, not {type(batches).__name__}.{hint}")
    return BatchSource(batches)


class BatchSource:
    """Its thread is a daemon, as an iterator that blocks cannot be interrupted."""

    runs_on_this_thread = False

    def __init__(self, batches: Iterable[object]) -> None:
        self._asked: queue.SimpleQueue[Future | None] = queue.SimpleQueue()
        threading.Thread(target=self._serve, args=[iter(batches)], name="dqlab-source", daemon=True).start()

    def _serve(self, batches: Iterator[object]) -> None:
        while (answer := self._asked.get()) is not None:
            try:
                answer.set_result(next(batches, _END))
            except BaseException as cause:
                answer.set_exception(cause)

    def pull(self) -> Future:
        self._asked.put(answer := Future[object]())
        return answer

    def close(self) -> None:
        self._asked.put(None)


def _refresh(tracker: Tracker) -> None:
    """A refresh that fails is no reason to lose the batches still to come."""
    try:
        if tracker.has_work:
            tracker.refresh()
    except Exception as cause:
        log.warning("A stream's refresh failed: %s: %s", type(cause).__name__, cause)


def _is_repeat(tracker: Tracker, batch_id: object) -> bool:
    check_batch_id(batch_id)
    return batch_id in tracker.holder.current(thorough=False).batch_ids


class Stream(display.Result):
    """Batches that are being appended in the background, as `DataQuality.follow` starts them.

    One thread appends and refreshes in turn. It asks for a batch only when the last one is in.

    Attributes
    ----------
    batches, refused
        How many batches were appended, and how many were set aside.
    error
        What the source raised, if it failed.

    Examples
    --------
    >>> stream = dqlab.DataQuality().follow([pd.DataFrame({"price": [2, 4]})])
    >>> stream.wait(), stream.status, stream.batches
    (True, 'finished', 1)
    """

    def __init__(self, tracker: Tracker, append: Append, batches: object, every: DurationLike) -> None:
        self._every = min(Width.parse(every, "every").shortest / 1e6, threading.TIMEOUT_MAX / 2)
        self._source = _source_of(batches)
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
        """Go on appending after `pause`."""
        self._is_paused = False
        self._wake.set()

    def stop(self) -> None:
        """Once this returns, no batch is appended. One that the source still gives is set aside."""
        self._is_stopping = True
        self.pause()
        if threading.current_thread().name != _THREAD_NAME:
            self._thread.join(_PATIENCE)

    def wait(self, timeout: float | None = None) -> bool:
        """Wait for the stream to end, and tell whether it has.

        Parameters
        ----------
        timeout
            The most seconds to wait. There is no limit by default.
        """
        if self._source.runs_on_this_thread and not self._done.done():
            raise errors.BadValue(
                "Waiting would block the event loop that gives the batches. Use `await stream`."
            )
        return bool(concurrent.futures.wait([self._done], timeout).done)

    def __await__(self) -> Generator[object, None, None]:
        import asyncio

        return asyncio.shield(asyncio.wrap_future(self._done)).__await__()

    def _run(self, tracker: Tracker, append: Append) -> None:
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

    def _consume(self, tracker: Tracker, append: Append) -> str:
        asked, due = None, time.monotonic() + self._every
        while not self._is_stopping:
            self._wake.clear()
            if asked is None and not self._is_paused:
                asked = self._source.pull()
                asked.add_done_callback(lambda _: self._wake.set())
            with self._turn:
                if is_taken := asked is not None and asked.done() and not self._is_paused:
                    if (batch := asked.result()) is _END:  # type: ignore[union-attr]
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

    def _append(self, tracker: Tracker, append: Append, batch: object) -> None:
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
        if asked.exception() is None and asked.result() is not _END:
            self._refuse(asked.result(), "It came after the stream was stopped.")

    def _refuse(self, batch: object, reason: str) -> None:
        self._set_aside.append(SetAside(self.batches + self.refused + self._repeats, reason, batch))
        self.refused += 1

    def to_frame(self) -> pd.DataFrame:
        """The `number` and `reason` of each batch in `set_aside`."""
        return pd.DataFrame([one[:2] for one in self.set_aside], columns=["number", "reason"])

    def _heading(self) -> str:
        batches = display.count(self.batches, "batch")
        refused = f", {self.refused:,} set aside" if self.refused else ""
        repeats = f", {self._repeats:,} ignored for a batch_id seen before" if self._repeats else ""
        return f"Stream {self.status}: {batches} appended{refused}{repeats}"

    def _table(self) -> pd.DataFrame:
        return self.to_frame().tail(_SHOWN).astype(str).map(display.printable)

    def _notes(self) -> list[str]:
        return [] if self.error is None else [f"Its source failed: {type(self.error).__name__}: {self.error}"]

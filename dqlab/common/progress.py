"""The progress of long work, shown as a bar or told to a function.

A call that has no `progress=` marks its loops with `steps` and `stage`. They act only within `listening`.
"""

import contextlib
import threading
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from contextvars import ContextVar
from typing import Self, TypeAlias, TypeVar

from dqlab.common import errors

ProgressOption: TypeAlias = bool | Callable[[float, str], object]
Item = TypeVar("Item")
_QUIET_SECONDS = 1  # Work that ends sooner shows no bar.


class ProgressBar:
    """`progress` is True for a bar, False for none, or a function of the share done and the work in hand."""

    def __init__(self, progress: ProgressOption = False) -> None:
        if not isinstance(progress, bool) and not callable(progress):
            raise errors.BadType(f"progress must be True, False or a function, not {progress!r}.")
        self._progress = progress
        self._start, self._done, self._bar = time.monotonic(), 0.0, None
        self.stage = (0.0, 1.0)  # The shares of the whole at which the current stage starts and ends.

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._start

    def report(self, share: float, words: str) -> None:
        """`share` is that of the current stage."""
        self._done = max(self._done, self.stage[0] + min(share, 1) * (self.stage[1] - self.stage[0]))
        if callable(self._progress):
            self._progress(self._done, words)
        elif self._progress and (self._bar is not None or self.elapsed > _QUIET_SECONDS):
            self._show(words)

    def _show(self, words: str) -> None:
        from tqdm.auto import tqdm

        # With disable=None there is no bar in a log file.
        bar = self._bar or tqdm(
            total=1, leave=False, disable=None, bar_format="{percentage:3.0f}%|{bar}| {desc}"
        )
        bar.set_description_str(words, refresh=False)
        bar.update(self._done - bar.n)
        self._bar = bar


class _Cancellation(BaseException):
    """Like KeyboardInterrupt, it is no Exception, so no guard or cache takes it for a failure."""


class _Listener(ProgressBar):
    def __init__(self, progress: ProgressOption, cancel: threading.Event) -> None:
        super().__init__(progress)
        self._cancel, self.words = cancel, ""

    def enter(self, outer: tuple[float, float], start: float, end: float) -> None:
        """Begins the stage between these shares of an outer one."""
        if self._cancel.is_set():
            raise _Cancellation
        low, high = outer
        self.stage = (low + start * (high - low), low + end * (high - low))
        self.report(0, self.words)

    def through(self, items: Collection[Item]) -> Iterator[Item]:
        outer = self.stage
        for at, item in enumerate(items):
            self.enter(outer, at / len(items), (at + 1) / len(items))
            yield item
        self.stage = outer


_listener: ContextVar[_Listener | None] = ContextVar("listener", default=None)


@contextlib.contextmanager
def listening(progress: ProgressOption, cancel: threading.Event) -> Iterator[None]:
    """The work of this thread reports its share, and raises `Stopped` at its next step once `cancel` is set.

    >>> with listening(print, threading.Event()), stage(0.5, 1, "adding"):
    ...     total = sum(steps([3, 4]))
    0.5 adding
    0.5 adding
    0.75 adding
    """
    with _Listener(progress, cancel) as listener:
        token = _listener.set(listener)
        try:
            yield
        except _Cancellation:
            raise errors.Stopped("It was cancelled.") from None
        finally:
            _listener.reset(token)


def steps(items: Collection[Item]) -> Iterable[Item]:
    """Each item is an equal part of the current stage. The work may be stopped before any of them."""
    listener = _listener.get()
    return items if listener is None else listener.through(items)


@contextlib.contextmanager
def stage(start: float, end: float, words: str = "") -> Iterator[None]:
    """The block is the part of the current stage between these shares, which are rough shares of its time."""
    if (listener := _listener.get()) is None:
        yield
        return
    outer, said = listener.stage, listener.words
    listener.words = words or said
    try:
        listener.enter(outer, start, end)
        yield
    finally:
        listener.stage, listener.words = outer, said

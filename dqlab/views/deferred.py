"""A reading too slow to draw at once, such as the score. It follows from a thread once the data rests."""

import copy
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Generic, TypeVar

from dqlab.views.component import Component
from dqlab.views.scheduler import Task, rest_after

if TYPE_CHECKING:
    from dqlab.quality import DataQuality

Value = TypeVar("Value")


class Deferred(Generic[Value]):
    """`read` is given a copy of the data, so its thread never reads a frame that a cell is editing.

    `subject` gives the data, or None while nobody looks. `on_end` is called when there is a `value`, or a
    `failure`, for the data as it is then.
    """

    def __init__(
        self,
        owner: Component,
        subject: Callable[[], "DataQuality | None"],
        read: Callable[["DataQuality"], Value],
        on_end: Task,
        shortest_rest: float,
        on_progress: Task = lambda: None,
    ) -> None:
        self.value: Value | None = None
        self.failure: Exception | None = None
        self._scheduler, self._worker = owner.scheduler, owner.worker(self._ended, on_progress)
        self._subject, self._read, self._on_end = subject, read, on_end
        self._rest = self._shortest_rest = shortest_rest
        self._wanted: tuple[DataQuality, int] | None = None
        self._started: tuple[DataQuality, int] | None = None

    def follow(self, dq: "DataQuality") -> bool:
        """Whether the data has changed. If so, the value is forgotten and the wait for it is called off."""
        if self._is_of(dq):
            return False
        self._wanted, self.value, self.failure = (dq, dq.revision), None, None
        self._scheduler.cancel(self._start)
        return True

    def ask(self) -> None:
        if self.value is None and self.failure is None:
            self._scheduler.call(self._start, self._rest)

    @property
    def share(self) -> float:
        return self._worker.job.share if self._worker.job else 0.0

    def cancel(self) -> None:
        """Stops the reading, until it is asked for again."""
        self._scheduler.cancel(self._start)
        self._worker.abandon()

    def _is_of(self, dq: "DataQuality") -> bool:
        return self._wanted is not None and self._wanted[0] is dq and self._wanted[1] == dq.revision

    def _start(self) -> None:
        dq = self._subject()
        if self.value is not None or self.failure is not None or dq is None or not self._is_of(dq):
            return  # The next drawing asks anew.
        if self._worker.job is not None or any(one.status == "running" for one in dq.streams):
            return self.ask()
        self._started, copied, began = self._wanted, copy.copy(dq), time.monotonic()

        def keep(value: Value) -> None:
            if self._started is self._wanted and self._is_of(dq):
                self.value, self._rest = value, self._shortest_rest
            else:  # It slowed the user's code for nothing, so the next one waits longer.
                self._rest = max(self._shortest_rest, rest_after(time.monotonic() - began))

        self._worker.follow("Reading the data", lambda: self._read(copied), keep)

    def _ended(self) -> None:
        if self._started is self._wanted:
            self.failure = self._worker.failure
        if self.value is not None or self.failure is not None:
            self._on_end()

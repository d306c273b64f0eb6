"""The time budget of a comparison: its clock, its progress, and running an imputer that may not come back."""

import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import replace
from typing import TypeVar

import numpy as np

from dqlab.common import arguments, errors
from dqlab.common.progress import ProgressBar, ProgressOption
from dqlab.imputation.task import Task

T = TypeVar("T")
_PATIENCE = 0.05


class OutOfTime(Exception):
    """An imputer was given up on."""


class Cancelled(Exception):
    """The user's `cancel` event was set."""


class TimeBudget(ProgressBar):
    """The seconds that a call may take, its progress, and the user's way to cancel it."""

    def __init__(
        self, budget: float, progress: ProgressOption = False, cancel: threading.Event | None = None
    ) -> None:
        self.budget = float(arguments.positive(budget, "budget", "seconds"))
        super().__init__(progress)
        if cancel is not None and not hasattr(cancel, "is_set"):
            raise errors.BadType(f"cancel is a threading.Event, not {cancel!r}.")
        self._cancel = cancel

    @property
    def left(self) -> float:
        return self.budget - self.elapsed

    def _check_cancel(self) -> None:
        if self._cancel is not None and self._cancel.is_set():
            raise Cancelled

    def run(self, work: Callable[[Task], T], task: Task, seconds: float = math.inf) -> T:
        """On a thread of its own, which is told to stop and left behind when time is up or the user stops."""
        own = replace(task, stop=threading.Event()).reusing(task)
        outcome: Future[T] = Future()

        def attempt() -> None:
            try:
                with np.errstate(all="ignore"):
                    outcome.set_result(work(own))
            except BaseException as failure:
                outcome.set_exception(failure)

        thread = threading.Thread(target=attempt, name="dqlab-imputer", daemon=True)
        end = time.monotonic() + seconds
        self._check_cancel()
        thread.start()
        try:
            while not outcome.done():
                self._check_cancel()
                if time.monotonic() > end:
                    raise OutOfTime
                thread.join(_PATIENCE)
        except BaseException:
            own.stop.set()
            raise
        task.reusing(own)
        return outcome.result()

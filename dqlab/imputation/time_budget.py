"""The time budget of a comparison: its clock, its progress, and running an imputer that may not come back."""

import math
import numbers
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from dqlab.common import errors
from dqlab.imputation.task import Task

T = TypeVar("T")
_PATIENCE = 0.05


class OutOfTime(Exception):
    """An imputer was given up on."""


class Cancelled(Exception):
    """The user's `cancel` event was set."""


class TimeBudget:
    """`progress` is True for a bar, False, or a function of the share done and the method in hand."""

    def __init__(self, budget: Any, progress: Any = False, cancel: Any = None) -> None:
        if (
            isinstance(budget, bool)
            or not isinstance(budget, numbers.Real)
            or not 0 < float(budget) < math.inf
        ):
            raise errors.BadValue(f"budget is a number of seconds above 0, not {budget!r}.")
        if not isinstance(progress, bool) and not callable(progress):
            raise errors.BadType(f"progress is True, False or a function, not {progress!r}.")
        if cancel is not None and not hasattr(cancel, "is_set"):
            raise errors.BadType(f"cancel is a threading.Event, not {cancel!r}.")
        self.budget, self._progress, self._cancel = float(budget), progress, cancel
        self._start, self._done, self._bar = time.monotonic(), 0.0, None
        self.stage = (0.0, 1.0)

    def __enter__(self) -> "TimeBudget":
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()

    @property
    def left(self) -> float:
        return self.budget - (time.monotonic() - self._start)

    def report(self, share: float, words: str) -> None:
        """`share` is that of the current stage."""
        self._done = max(self._done, self.stage[0] + min(share, 1) * (self.stage[1] - self.stage[0]))
        if callable(self._progress):
            self._progress(self._done, words)
        elif self._progress and (self._bar is not None or self.budget - self.left > 1):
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

    def _check_cancel(self) -> None:
        if self._cancel is not None and self._cancel.is_set():
            raise Cancelled

    def run(self, work: Callable[[Task], T], task: Task, seconds: float = math.inf) -> T:
        """On a thread of its own, which is told to stop and left behind when time is up or the user stops."""
        task = replace(task, stop=threading.Event())
        outcome: list[tuple[Any, BaseException | None]] = []

        def attempt() -> None:
            try:
                with np.errstate(all="ignore"):
                    outcome.append((work(task), None))
            except BaseException as failure:
                outcome.append((None, failure))

        thread, end = (
            threading.Thread(target=attempt, name="dqlab-imputer", daemon=True),
            time.monotonic() + seconds,
        )
        self._check_cancel()
        thread.start()
        try:
            while not outcome:
                self._check_cancel()
                if time.monotonic() > end:
                    raise OutOfTime
                thread.join(_PATIENCE)
        except BaseException:
            task.stop.set()
            raise
        [(result, failure)] = outcome
        if failure is not None:
            raise failure
        return result

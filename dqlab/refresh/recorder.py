"""The history recorder. Runs are written in the background, so that no call waits for a disk."""

import atexit
import collections
import contextlib
import functools
import multiprocessing.util
import os
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import pandas as pd

from dqlab.common import display, errors
from dqlab.common.files import home
from dqlab.refresh import database
from dqlab.refresh.runs import MetricRun, RunSubject

T = TypeVar("T")
_WAIT, _MOST_WAITING = 2.0, 20_000
# How long a lock is waited for: by the background thread, by a call for the history, and by any other call.
_PATIENT, _BRIEF, _HASTY = 10.0, 2.0, 0.05
_OFF = ("0", "off", "false", "no")
_SHOWN = 10


def recorder() -> "Recorder":
    """That of the home in use now."""
    is_off = os.environ.get("DQLAB_HISTORY", "").strip().lower() in _OFF
    return _recorder_for(os.environ.get("DQLAB_HOME"), is_off, os.getpid())


@functools.cache
def _recorder_for(_home: str | None, is_off: bool, _process: int) -> "Recorder":
    try:
        return Recorder(None if is_off else home().absolute() / "history.sqlite")
    except (RuntimeError, OSError):  # There is no home folder, or no working folder.
        return Recorder(None)


class Recorder:
    """With no path it keeps nothing. After a failure it warns once, and only a locked file is tried again."""

    def __init__(self, path: Path | None) -> None:
        self.path, self.problem = path, ""
        self._waiting: collections.deque[tuple[RunSubject, MetricRun]] = collections.deque(
            maxlen=_MOST_WAITING
        )
        self._is_usable, self._has_warned, self._process = path is not None, False, os.getpid()
        self._timer: threading.Timer | None = None
        self._writing, self._locked_until = threading.Lock(), 0.0
        atexit.register(self.close)
        if multiprocessing.parent_process():  # A forked worker ends without atexit.
            multiprocessing.util.Finalize(None, self.close, exitpriority=0)

    def record(self, subject: RunSubject, run: MetricRun) -> None:
        if self._is_usable:
            self._waiting.append((subject, run))
            self._write_soon()
        self._warn()

    def _write_soon(self) -> None:
        if self._timer is None and self._waiting:
            self._timer = timer = threading.Timer(_WAIT, self._write_in_the_background)
            timer.daemon, timer.name = True, "dqlab-history"
            with contextlib.suppress(RuntimeError):  # No thread starts while Python exits.
                timer.start()

    def _write_in_the_background(self) -> None:
        self.flush(_PATIENT)
        self._timer = None
        self._write_soon()  # What came during the write, or met a lock.

    def flush(self, patience: float) -> None:
        if not self._waiting or not self._writing.acquire(timeout=patience):
            return
        try:
            runs = [self._waiting.popleft() for _ in range(len(self._waiting))]
            if not self._attempt(lambda path: database.write(path, runs, patience)) and self._is_usable:
                self._waiting.extendleft(reversed(runs))
        finally:
            self._writing.release()

    def close(self) -> None:
        if os.getpid() == self._process:  # A fork has a copy of what is waiting.
            self._settle()

    def _settle(self) -> None:
        """Writes what is waiting, and waits for a write that is under way."""
        self.flush(_BRIEF)
        if self._writing.acquire(timeout=_BRIEF):
            self._writing.release()
        self._warn()

    def alike(self, subject: RunSubject) -> list[tuple[RunSubject, MetricRun]]:
        """Newest first. Another kernel that is writing just now is no problem."""
        own = [pair for pair in reversed(self._waiting.copy()) if pair[0].metric == subject.metric]
        own = [(s, run) for s, run in own if s.kinds == subject.kinds and run.source == "refresh"]
        # A lock is waited for once, and not by each of many metrics.
        patience = _HASTY if time.monotonic() >= self._locked_until else 0
        stored = self._attempt(lambda path: database.alike(path, subject, patience), minds_a_lock=False)
        if stored is None:
            self._locked_until = time.monotonic() + _WAIT
        self._warn()
        return [*own, *(stored or [])]

    def to_frame(self) -> pd.DataFrame:
        self._settle()
        found = self._attempt(lambda path: database.frame_of(database.everything(path, _BRIEF)))
        self._warn()
        return database.frame_of([]) if found is None else found

    def clear(self) -> None:
        self._waiting.clear()
        self._settle()
        self._attempt(lambda path: database.clear(path, _BRIEF))
        self._warn()

    def _attempt(self, use: Callable[[Path], T], *, minds_a_lock: bool = True) -> T | None:
        if self.path is None or not self._is_usable:
            return None
        try:
            return use(self.path)
        except (OSError, ValueError, TypeError) as cause:
            if not isinstance(cause, errors.FileLocked):
                self._is_usable = False
                self._waiting.clear()
            if minds_a_lock or not self._is_usable:
                said = (
                    cause if isinstance(cause, errors.Error) else errors.file_problem("use", self.path, cause)
                )
                self.problem = (
                    f"dqlab cannot use its history. {said} "
                    "Nothing else is affected. DQLAB_HOME moves the history, and DQLAB_HISTORY=off ends it."
                )
            return None

    def _warn(self) -> None:
        if self.problem and not self._has_warned:
            self._has_warned = True
            with contextlib.suppress(Warning):  # Not even a filter that makes it an error may fail the call.
                errors.warn(self.problem)


class History(display.Result):
    """The runs of metrics that every kernel of this user has recorded, as `DataQuality.history` gives them.

    Examples
    --------
    >>> dq = pd.DataFrame({"price": [2, 4]}).dq
    >>> _ = dq.metric("mean", "price")
    >>> dq.history.to_frame()["metric"].iloc[-1]
    'mean'
    """

    def __init__(self) -> None:
        self._recorder = recorder()

    @property
    def path(self) -> Path | None:
        """The SQLite file, or None if the history is off."""
        return self._recorder.path

    def to_frame(self) -> pd.DataFrame:
        """A row per run, oldest first."""
        return self._recorder.to_frame()

    def clear(self) -> None:
        """Deletes every run."""
        self._recorder.clear()

    def _heading(self) -> str:
        return "The history is off" if self.path is None else f"The latest runs in {self.path}"

    def _table(self) -> pd.DataFrame:
        shown = ["time", "metric", "columns", "rows", "wall_seconds", "moved", "status"]
        frame = self.to_frame().tail(_SHOWN)[shown]
        return frame.assign(time=frame["time"].dt.floor("s"), columns=frame["columns"].map(", ".join)).map(
            display.cell
        )

    def _notes(self) -> list[str]:
        return list(filter(None, [self._recorder.problem]))

"""The history of runs: its SQLite file, and a recorder that writes it in the background."""

import atexit
import collections
import contextlib
import functools
import json
import multiprocessing.util
import os
import platform
import sqlite3
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa

from dqlab.common import display, errors
from dqlab.common.files import home
from dqlab.common.sqlite import SqliteFormat
from dqlab.metrics import scoped
from dqlab.metrics.definition import BUILT_IN
from dqlab.metrics.measurement import NOT_EVALUATED, Measurement
from dqlab.metrics.request import MetricRequest
from dqlab.refresh.runs import Clock, MetricRun, RunSubject, bytes_in
from dqlab.state.state import State
from dqlab.summaries.by_cell import cell_need
from dqlab.summaries.column import COLUMN
from dqlab.summaries.request import Columns, SummaryRequest

VERSION, MOST_RUNS = 1, 50_000
_LOOKED_AT, _TOO_LARGE = 300, 1e15
_FIELDS = (*RunSubject._fields, *MetricRun._fields)
_LISTED = ", ".join(f'"{name}"' for name in _FIELDS)
_SCHEMA = (
    "CREATE TABLE environments (id INTEGER PRIMARY KEY, hardware, versions, UNIQUE (hardware, versions))",
    f"CREATE TABLE runs (id INTEGER PRIMARY KEY, environment INTEGER REFERENCES environments, {_LISTED})",
    "CREATE INDEX alike ON runs (metric, kinds, source)",
)
_FORMAT = SqliteFormat("history", 0, VERSION, _SCHEMA, "Delete it to start a new one.")
_THIS_ENVIRONMENT = "(SELECT id FROM environments WHERE hardware = ? AND versions = ?)"
_WAIT, _MOST_WAITING = 2.0, 20_000
# How long a lock is waited for: by the background thread, by a call for the history, and by any other call.
_PATIENT, _BRIEF, _HASTY = 10.0, 2.0, 0.05
_OFF = ("0", "off", "false", "no")
_SHOWN = 10


@functools.cache
def environment() -> tuple[str, str]:
    """The hardware and the library versions. They name no host and no user."""
    hardware = {"system": platform.system(), "machine": platform.machine(), "cores": os.cpu_count()}
    libraries = {module.__name__: module.__version__ for module in (sys.modules["dqlab"], pd, np, pa)}
    return json.dumps(hardware), json.dumps({"python": platform.python_version(), **libraries})


def _for_writing(path: Path, patience: float) -> contextlib.AbstractContextManager[sqlite3.Connection]:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not os.access(path.parent, os.W_OK):  # SQLite would only say that it cannot open the file.
        raise PermissionError("the folder cannot be written")
    # It names columns, so it starts private. SQLite gives its journal the same permissions.
    with contextlib.suppress(FileExistsError):
        path.touch(mode=0o600, exist_ok=False)
    return _FORMAT.open(path, patience, writes=True)


def write(path: Path, runs: Sequence[tuple[RunSubject, MetricRun]], patience: float) -> bool:
    """The oldest runs make room, and SQLite uses their pages again."""
    with _for_writing(path, patience) as db:
        db.execute("INSERT OR IGNORE INTO environments VALUES (NULL, ?, ?)", environment())
        [own] = db.execute(f"SELECT {_THIS_ENVIRONMENT}", environment()).fetchone()
        insert = f"INSERT INTO runs (environment, {_LISTED}) VALUES ({own}{', ?' * len(_FIELDS)})"
        db.executemany(insert, [subject + run for subject, run in runs])
        db.execute("DELETE FROM runs WHERE id <= (SELECT max(id) FROM runs) - ?", [MOST_RUNS])
    return True


def clear(path: Path, patience: float) -> None:
    with _for_writing(path, patience) as db:
        db.execute("PRAGMA secure_delete = ON")
        db.execute("DELETE FROM runs")


def alike(path: Path, subject: RunSubject, patience: float) -> list[tuple[RunSubject, MetricRun]]:
    """This environment's latest refreshes of a metric on such kinds of column, newest first."""
    query = (
        f"SELECT {_LISTED} FROM runs WHERE metric = ? AND kinds = ? AND source = 'refresh' "
        f"AND environment = {_THIS_ENVIRONMENT} ORDER BY id DESC LIMIT {_LOOKED_AT}"
    )
    if not path.exists():
        return []
    with _FORMAT.open(path, patience) as db:
        rows = db.execute(query, [subject.metric, subject.kinds, *environment()]).fetchall()
        return [(RunSubject(*row[: len(subject)]), _sound(MetricRun(*row[len(subject) :]))) for row in rows]


def _sound(run: MetricRun) -> MetricRun:
    """SQLite has no checksums, and the cost model would take in a damaged number."""
    sizes = run.rows, run.batches, run.scanned_rows, run.scanned_batches
    for number in (*sizes, run.wall_seconds, run.scan_seconds or 0):
        if not isinstance(number, int | float) or not 0 <= number < _TOO_LARGE:
            raise sqlite3.DatabaseError("a run in it is damaged")
    return run


def everything(path: Path, patience: float) -> list[tuple]:
    """Oldest first, as `frame_of` takes them."""
    query = (
        f"SELECT {_LISTED}, hardware, versions FROM runs "
        "JOIN environments ON environments.id = environment ORDER BY time, runs.id"
    )
    if not path.exists():
        return []
    with _FORMAT.open(path, patience) as db:
        return db.execute(query).fetchall()


def frame_of(rows: list[tuple]) -> pd.DataFrame:
    frame = pd.DataFrame(rows, columns=[*_FIELDS, "hardware", "versions"])
    for name in ("parameters", "columns", "kinds", "hardware", "versions"):
        frame[name] = pd.Series([json.loads(text) for text in frame[name]], dtype=object)
    frame["metric"] = frame["metric"].map(lambda name: json.loads(f'"{name}"'))
    frame.insert(0, "time", pd.to_datetime(frame.pop("time").astype(float), unit="s", utc=True))
    return frame.astype(
        {"saved_up": bool} | dict.fromkeys(("scan_seconds", "predicted_seconds", "moved"), float)
    )


T = TypeVar("T")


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
            if not self._attempt(lambda path: write(path, runs, patience)) and self._is_usable:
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
        stored = self._attempt(lambda path: alike(path, subject, patience), minds_a_lock=False)
        if stored is None:
            self._locked_until = time.monotonic() + _WAIT
        self._warn()
        return [*own, *(stored or [])]

    def to_frame(self) -> pd.DataFrame:
        self._settle()
        found = self._attempt(lambda path: frame_of(everything(path, _BRIEF)))
        self._warn()
        return frame_of([]) if found is None else found

    def clear(self) -> None:
        self._waiting.clear()
        self._settle()
        self._attempt(lambda path: clear(path, _BRIEF))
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


_CLOCK = Clock()


def of_metric(
    state: State,
    request: MetricRequest,
    options: Mapping[str, object],
    work: Callable[[], T],
    *,
    by_window: bool,
) -> T:
    need = request.need
    if need is not None and by_window:
        need = cell_need(state.layout, need.columns) if scoped.is_kept_by_cell(request) else None
    is_users = BUILT_IN.get(request.metric.name) is not request.metric
    subject = RunSubject.of(request.metric.name, options, request.columns, state.schema, is_users=is_users)
    return _recorded(state, subject, request.columns, need, work)


def of_profile(state: State, work: Callable[[], T]) -> T:
    subject = RunSubject.of("profile", {}, (), state.schema)
    return _recorded(state, subject, (), SummaryRequest(COLUMN, state.schema.keys[:1]), work)


def _recorded(
    state: State, subject: RunSubject, columns: Columns, need: SummaryRequest | None, work: Callable[[], T]
) -> T:
    """With no summary that merges, all rows count as read."""
    store, schema, status = state.store, state.schema, "error"
    held = schema.rows if store.has_rows else 0
    rows = store.unscanned(need)[0] if need and need.scanner.merges else held
    cpu, start = _CLOCK.cpu(), _CLOCK.timer()
    try:
        found = work()
        status = found.status if isinstance(found, Measurement) else "done"
        return found
    except errors.RowsUnavailable:
        status = NOT_EVALUATED
        raise
    finally:
        took = _CLOCK.timer() - start, _CLOCK.cpu() - cpu
        size = schema.rows, len(schema.keys), len(store.appended.kept)
        recorder().record(
            subject,
            MetricRun(_CLOCK.now(), "call", status, *size, *took, bytes_in(store, columns, rows), rows),
        )

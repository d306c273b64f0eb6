"""The history's SQLite file."""

import contextlib
import functools
import json
import os
import platform
import sqlite3
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from dqlab.common.sqlite import SqliteFormat
from dqlab.refresh.runs import MetricRun, RunSubject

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

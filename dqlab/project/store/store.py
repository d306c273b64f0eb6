"""The store as a whole: its runs, its reads, its locks and its retention."""

import contextlib
import datetime as dt
import json
import sqlite3
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager
from pathlib import Path

import numpy as np
import pandas as pd

from dqlab.common import errors, files
from dqlab.project.store import failures, frames, keys, schema
from dqlab.project.store.failures import FailureNotice
from dqlab.project.store.records import (
    ACCEPTED,
    OPEN,
    Backlog,
    CheckResult,
    Load,
    LoadStatus,
    ProjectRun,
    SourceVersion,
)
from dqlab.project.store.writer import TableWriter, checksum

FILE_NAME = "dqlab.db"
# Seconds to wait for another run that is judging the same table, or sending notices.
PATIENCE = 3600.0


class Store:
    """It holds no connection, so threads may share it. The file is made on first use."""

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()

    def start_run(self, time: pd.Timestamp, origin: str = "check") -> ProjectRun:
        with self._writing() as db:
            stored = schema.micros(time)
            number = db.execute("INSERT INTO runs (time, origin) VALUES (?, ?)", (stored, origin)).lastrowid
            return ProjectRun(number or 0, schema.time_of(stored), origin, None)

    def finish_run(self, run: ProjectRun, exit_status: int) -> None:
        with self._writing() as db:
            db.execute("UPDATE runs SET exit_status = ? WHERE id = ?", (exit_status, run.id))

    @contextlib.contextmanager
    def writing(self, table: str, patience: float = PATIENCE) -> Iterator[TableWriter]:
        """The one writer of a table. Look for new loads inside it, and no load is judged twice."""
        with self._locked(f"table {table}", patience):
            yield TableWriter(self.path, table)

    def runs(self, last: int | None = None, *, origin: str | None = None) -> list[ProjectRun]:
        """Oldest first."""
        clause, values = frames.where({"origin = ?": origin})
        select = f"SELECT id, time, origin, exit_status FROM runs {clause} ORDER BY id DESC LIMIT ?"
        with self._reading() as db:
            rows = db.execute(select, [*values, -1 if last is None else last]).fetchall()
        return [
            ProjectRun(number, schema.time_of(time), own, status) for number, time, own, status in rows[::-1]
        ]

    def tables(self) -> list[str]:
        with self._reading() as db:
            return [name for [name] in db.execute("SELECT DISTINCT table_name FROM loads ORDER BY 1")]

    def loads(
        self,
        table: str | None = None,
        *,
        batch: str | None = None,
        content: str | None = None,
        run: int | None = None,
        night: dt.date | None = None,
        statuses: Collection[LoadStatus] | None = None,
        last: int | None = None,
    ) -> list[Load]:
        """Those that match all that is given, or the `last` few of them, oldest first."""
        clause, values = frames.where(
            {
                "table_name = ?": table,
                "batch = ?": batch and schema.stored_name(batch),
                "content = ?": content,
                "run = ?": run,
                "night = ?": night and night.isoformat(),
                "status IN (SELECT value FROM json_each(?))": None
                if statuses is None
                else json.dumps([*statuses]),
            }
        )
        # With no statistics, SQLite may choose the index of a table's whole history.
        if run is not None:
            clause = f"INDEXED BY loads_by_run {clause}"
        elif night is not None:
            clause = f"INDEXED BY loads_by_night {clause}"
        elif statuses and set(statuses) <= set(OPEN):
            clause = f"INDEXED BY open_loads {clause} AND {schema.IS_OPEN}"
        elif table is not None and (batch is not None or content is not None):
            clause = f"INDEXED BY loads_by_{'content' if batch is None else 'batch'} {clause}"
        elif statuses and "replaced" not in statuses:
            clause = f"INDEXED BY current_loads {clause} AND status != 'replaced'"
        with self._reading() as db:
            limit = -1 if last is None else last
            return schema.select_loads(db, f"{clause} ORDER BY id DESC LIMIT ?", [*values, limit])[::-1]

    def load(self, number: int) -> Load:
        with self._reading() as db:
            if not (found := schema.select_loads(db, "WHERE id = ?", (number,))):
                raise errors.UnknownName(f"The store has no load {number}.")
            return found[0]

    def sources(self, table: str, among: Collection[str] | None = None) -> dict[str, SourceVersion]:
        """Every source that was ever seen, or those `among` some, in its latest version."""
        select = "SELECT source, signature, digest FROM sources WHERE table_name = ?"
        with self._reading() as db:
            if among is None:
                rows = db.execute(select, (table,)).fetchall()
            else:
                names = map(schema.stored_name, among)
                rows = [
                    row for name in names for row in db.execute(f"{select} AND source = ?", (table, name))
                ]
        return {schema.name_of(source): SourceVersion(*version) for source, *version in rows}

    def state(self, table: str) -> bytes | None:
        return self._content("states WHERE table_name = ?", table, f"the state of {table}")

    def summaries(self, table: str) -> dict[int, int]:
        """The ids of the summaries of accepted loads, oldest first, and how many loads each has merged."""
        with self._reading() as db:
            return schema.select_summaries(db, table)

    def summary(self, load: int) -> bytes | None:
        """An open load has one too, for its approval."""
        return self._content("summaries WHERE load = ?", load, f"the summary of load {load}")

    def key_holders(
        self,
        table: str,
        name: str,
        hashes: np.ndarray,
        *,
        statuses: Collection[LoadStatus] = ACCEPTED,
        ignoring: Collection[int] = (),
    ) -> np.ndarray:
        """For each hash, the id of a load that has this key and one of the `statuses`, or 0."""
        with self._reading() as db:
            return keys.holders(db, table, name, hashes, statuses, ignoring)

    def load_results(self, load: int) -> list[CheckResult]:
        """With their samples. There are none once retention has trimmed them."""
        with self._reading() as db:
            return schema.select_results(db, load)

    def results(
        self,
        table: str | None = None,
        *,
        run: int | None = None,
        fingerprint: str | None = None,
        since: dt.date | None = None,
        until: dt.date | None = None,
        last: int | None = None,
    ) -> pd.DataFrame:
        """A row for each result, oldest first. With a table and a `fingerprint`, it is that rule's trend."""
        conditions = {
            "loads.table_name = ?": table,
            "loads.run = ?": run,
            "fingerprint = ?": fingerprint,
            "night >= ?": since and since.isoformat(),
            "night <= ?": until and until.isoformat(),
        }
        with self._reading() as db:
            return frames.results(db, conditions, last)

    def nights(
        self, last: int | None = None, *, since: dt.date | None = None, until: dt.date | None = None
    ) -> pd.DataFrame:
        """A row for each table and night that has loads, with the worst. `last` counts such nights."""
        newest = "SELECT DISTINCT night FROM loads ORDER BY night DESC LIMIT ?"
        conditions = {
            f"night >= (SELECT min(night) FROM ({newest}))": last,
            "night >= ?": since and since.isoformat(),
            "night <= ?": until and until.isoformat(),
        }
        with self._reading() as db:
            return frames.nights(db, conditions)

    def dates(self) -> list[dt.date]:
        """The nights that have loads, oldest first."""
        with self._reading() as db, schema.decoding():
            rows = db.execute("SELECT DISTINCT night FROM loads ORDER BY night")
            return [dt.date.fromisoformat(night) for [night] in rows]

    def latest_verdicts(self) -> dict[str, LoadStatus]:
        """How each table's newest load that could be read was judged."""
        with self._reading() as db:
            rows = db.execute(
                """SELECT name, (
                    SELECT verdict FROM loads INDEXED BY loads_by_table
                    WHERE table_name = name AND verdict NOT IN ('error', 'missing') ORDER BY id DESC LIMIT 1
                ) FROM (SELECT DISTINCT table_name AS name FROM loads)"""
            )
            return {table: verdict for table, verdict in rows if verdict}

    def backlogs(self) -> dict[str, Backlog]:
        """Of each table that has open loads. The others of its loads are counted, and not read."""
        with self._reading() as db, schema.decoding():
            rows = db.execute(
                f"""SELECT table_name, count(*), min(night), coalesce(
                    max(iif(status = 'failed', id, NULL)), max(iif(status = 'missing', id, NULL)), max(id))
                FROM loads INDEXED BY open_loads WHERE {schema.IS_OPEN} GROUP BY table_name"""
            ).fetchall()
            return {
                table: Backlog(
                    count,
                    dt.date.fromisoformat(since),
                    schema.select_loads(db, "WHERE id = ?", (number,))[0],
                    next(iter(schema.select_results(db, number, only_worst=True)), None),
                )
                for table, count, since, number in rows
            }

    def revision(self) -> tuple[int | None, ...]:
        """It changes when a run starts or ends, and when a load is saved, approved or closed."""
        with self._reading() as db:
            found = db.execute(
                """SELECT (SELECT max(id) FROM runs), (SELECT count(exit_status) FROM runs),
                (SELECT max(id) FROM loads), (SELECT max(id) FROM notices)"""
            )
            return tuple(found.fetchone())

    def trim(self, before: pd.Timestamp) -> None:
        """Forget the runs and results from before a time, but for open loads and each table's newest.

        Loads, sources and keys stay, so an old file is never taken for a new one.
        """
        with self._writing() as db:
            cutoff = schema.micros(before)
            old = db.execute(
                f"""SELECT id FROM loads INDEXED BY loads_to_trim
                WHERE time < ? AND NOT is_trimmed AND status NOT IN {OPEN}
                AND id < (SELECT max(id) FROM loads AS own WHERE own.table_name = loads.table_name)""",
                (cutoff,),
            ).fetchall()
            db.executemany("DELETE FROM results WHERE load = ?", old)
            db.executemany("UPDATE notices SET message = '' WHERE load = ?", old)
            db.executemany("UPDATE loads SET is_trimmed = 1 WHERE id = ?", old)
            db.execute("DELETE FROM runs WHERE time < ? AND id < (SELECT max(id) FROM runs)", (cutoff,))

    def notifying(self, patience: float = PATIENCE) -> AbstractContextManager[None]:
        """The lock under which notices are read, sent and marked, so that two runs never send one twice."""
        return self._locked("notices", patience)

    def due_notices(self, destination: str) -> list[FailureNotice]:
        with self._writing() as db:
            return failures.due(db, destination)

    def mark_told(self, destination: str, notice: int) -> None:
        with self._writing() as db:
            failures.mark_told(db, destination, notice)

    def _reading(self) -> AbstractContextManager[sqlite3.Connection]:
        return schema.transaction(self.path)

    def _writing(self) -> AbstractContextManager[sqlite3.Connection]:
        return schema.transaction(self.path, writes=True)

    def _locked(self, subject: str, patience: float) -> AbstractContextManager[None]:
        real = self.path.resolve()
        lock = real.with_name(f".{real.name}.locks") / checksum(subject.encode(errors="backslashreplace"))
        return files.locked(lock, patience, f"Another run is still busy with the {subject} of {self.path}.")

    def _content(self, rows: str, key: str | int, noun: str) -> bytes | None:
        with self._reading() as db:
            if not (found := db.execute(f"SELECT checksum, content FROM {rows}", (key,)).fetchone()):
                return None
            if checksum(found[1]) != found[0]:
                raise sqlite3.DatabaseError(f"{noun} does not match its checksum")
            return bytes(found[1])

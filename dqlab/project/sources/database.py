"""Loads from a table in a database: the rows since the last run, or with no time column the whole table."""

import contextlib
import itertools
from collections.abc import Generator, Hashable, Iterator, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sqlglot import exp

from dqlab.common import errors
from dqlab.common.addresses import Address
from dqlab.engines.sql import columns, syntax, tuning
from dqlab.engines.sql.database import Database
from dqlab.engines.sql.rows import fingerprint
from dqlab.engines.sql.syntax import Sql, all_of, any_of, binary
from dqlab.engines.sql.table import DatabaseTable
from dqlab.io.databases.snapshots import SQLITE
from dqlab.project.details import Details
from dqlab.project.plan import TablePlan
from dqlab.project.sources.base import Arrival, LoadSource
from dqlab.project.sources.unseen import ROWS, STAMPS, Unseen, literal, row_hashes, with_own_types
from dqlab.project.store import ACCEPTED, OPEN, Load, SourceVersion, Store, TableWriter

# Late rows are looked for since the last load, then since so many before it, and only then in all rows.
_LOOKED_BACK = 8
_MAY_BE_INFINITE = (columns.DATE, columns.TIMESTAMP, columns.INSTANT, columns.FLOAT)


class _Cursor(NamedTuple):
    """`marks` has the newest stamp in `column` at each of the latest loads.

    The table had so many `rows`, and so many `recent` ones: from the first mark on, or with no stamp. Those
    show late rows even while old ones are deleted.
    """

    column: str
    rows: int = 0
    marks: list[str | float] = []  # noqa: RUF012 (never changed)
    recent: int = 0


class DatabaseSource(LoadSource):
    """All that it reads in a run is of one snapshot."""

    def __init__(self, plan: TablePlan, folder: Path, store: Store, writer: TableWriter) -> None:
        config, self._keys = plan.config, plan.own_keys
        assert config.connection is not None
        super().__init__(config)
        self._store, self._writer, self._name = store, writer, config.table or writer.table
        self._address = Address.fill(config.connection, "Its connection")
        try:
            self._database = Database(self._address.text, folder)
        except errors.Error as cause:
            raise errors.DatabaseProblem(self.hide(str(cause))) from None
        self._open = contextlib.ExitStack()
        self._open.enter_context(self._database)
        self._emptied: set[int] = set()

    @property
    def is_snapshot(self) -> bool:
        return self.config.snapshot or self.config.time is None

    @property
    def is_cut_by_runs(self) -> bool:
        return not self.is_snapshot

    @property
    def row_key(self) -> Sequence[Hashable]:
        return self._table.primary_key or next(iter(self._keys), ())

    def arrivals(self) -> Iterator[Arrival]:
        known = self._store.sources(self._writer.table).get(self._name, SourceVersion("", ""))
        version = SourceVersion(self._signature(), "")
        if version.signature and known.signature == version.signature:
            return
        if self.is_snapshot:
            version = version._replace(digest=self._checksum())
            if not version.digest or known.digest != version.digest:
                yield self._whole()
        else:
            change = yield from self._corrected()
            start = _Cursor(f"{self._name} {self.config.time}")
            saved = _Cursor(*self.cursor) if isinstance(self.cursor, list) else start
            saved = saved._replace(rows=saved.rows + change, recent=saved.recent + change)
            yield from self._new(saved if saved.column == start.column else start)
        self._writer.remember({self._name: version})

    def again(self, load: Load) -> Arrival | None:
        if self.is_snapshot:
            return self._whole()
        if (condition := Details.of(load).where) is None:
            return None
        return self._arrival(load.batch, condition, self._unseen(condition, [load.id]))

    def is_withdrawn(self, load: Load) -> bool:
        return load.id in self._emptied

    def hide(self, message: str) -> str:
        return f"{self._address.hide(message)}."

    def close(self) -> None:
        self._open.close()

    @cached_property
    def _table(self) -> DatabaseTable:
        self._open.enter_context(self._database.snapshot())
        return self._database[self._name]

    @cached_property
    def _names(self) -> list[str]:
        """`columns` would read all of a table of SQLite's, for their types."""
        return list(self._database.fetch(self._table.select(exp.Star()).limit(0)).column_names)

    @cached_property
    def _time(self) -> str:
        if (time := self.config.time) is None or time not in self._names:
            raise errors.unknown("column", time, self._names)
        return time

    def _signature(self) -> str:
        """A database that is a file has not changed if that has not. A reader too writes to "-shm"."""
        found = (file.stat() for file in self._database.files if file.exists() and file.name[-4:] != "-shm")
        sizes = " ".join(f"{one.st_size} {one.st_mtime_ns}" for one in found)
        return sizes and f"{sizes} {self.config.time} {self.is_snapshot}"

    def _checksum(self) -> str:
        """SQLite has no hash function."""
        if self._database.dialect == SQLITE:
            return ""
        return (
            f"{fingerprint(self._table)} {[(one.name, one.declared) for one in self._table.columns.values()]}"
        )

    def _is_large(self, rows: int) -> bool:
        return rows > self._most_rows

    @property
    def _most_rows(self) -> int:
        return min(tuning.MOST_FETCHED_ROWS, tuning.MOST_FETCHED_CELLS // len(self._names))

    def _whole(self) -> Arrival:
        table = self._table
        first = table.select_values().limit(self._most_rows)
        large = table if self._is_large(table.count()) else None
        return Arrival(self._name, lambda _: table.to_frame(first), table=large)

    def _corrected(self) -> Generator[Arrival, None, int]:
        """Only its rows can tell whether a failed load was corrected.

        Gives the rows that such loads gained or lost, which would pass for late ones or hide some.
        """
        change = 0
        for load in self._store.loads(self._writer.table, statuses=OPEN):
            if (arrival := self.again(load)) and arrival.keys[STAMPS].size:
                yield arrival
                [saved] = self._store.loads(self._writer.table, batch=load.batch, last=1)
                change += saved.rows - load.rows if saved.content and load.content else 0
            elif arrival:
                self._emptied.add(load.id)
                change -= load.rows
        return change

    def _new(self, cursor: _Cursor) -> Iterator[Arrival]:
        time, every = syntax.table_column(self._time), syntax.boolean(True)
        is_later = binary(time, ">", literal(cursor.marks[-1])) if cursor.marks else every
        rows, later, recent = self._counts(every, is_later, self._since(cursor.marks[:1]))
        if not (expected := max(rows - cursor.rows, recent - cursor.recent, later)):
            self.cursor = list(cursor._replace(rows=rows, recent=recent))
            return
        newest, marks = self._newest(), cursor.marks
        if newest is not None:
            mark = newest if isinstance(newest, int | float) else str(newest)
            marks = [*(one for one in marks if one != mark), mark][-_LOOKED_BACK:]
        until = syntax.boolean(False) if newest is None else binary(time, "<=", literal(newest))
        batch, fresh = f"up to {newest}", all_of([is_later, until])
        if cursor.marks and later < expected and self._is_large(later):
            # So that a few late rows do not make it fetch all the others.
            if (unseen := self._unseen(self._sql(fresh), [])).count:
                yield self._arrival(self._unused(batch), self._sql(fresh), unseen)
            expected, later = expected - later, 0
        tried = [fresh] if cursor.marks and later == expected else []
        untimed = syntax.is_null(time)
        for start in cursor.marks[-1:] + cursor.marks[:1]:
            since = all_of([binary(time, ">=", literal(start)), until])
            tried += [since, any_of([since, untimed])]
        # What SQL cannot name, as 'infinity', is only found with no bound at all.
        for condition in dict.fromkeys(map(self._sql, [*tried, until, any_of([until, untimed]), every])):
            if (unseen := self._unseen(condition, [])).count >= expected:
                break
        self.cursor = list(_Cursor(cursor.column, rows, marks, *self._counts(self._since(marks[:1]))))
        if unseen.count:
            yield self._arrival(self._unused(batch), condition, unseen)

    def _unused(self, batch: str) -> str:
        """A load would take the place of one with its name."""
        names = itertools.chain([batch], (f"{batch}, part {number}" for number in itertools.count(2)))
        return next(one for one in names if not self._store.loads(self._writer.table, batch=one, last=1))

    def _newest(self) -> object:
        """Not 'infinity', after which no row would be later."""
        table, time = self._table, syntax.table_column(self._time)
        if self._database.dialect != SQLITE and table.column(self._time).type in _MAY_BE_INFINITE:
            low, high = literal("-infinity"), literal("infinity")
            table = table.where(all_of([binary(time, ">", low), binary(time, "<", high)]))
        return self._database.records(table.select(exp.Max(this=time)))[0][0]

    def _since(self, marks: list[str | float]) -> Sql:
        time = syntax.table_column(self._time)
        return any_of([*(binary(time, ">=", literal(one)) for one in marks), syntax.is_null(time)])

    def _counts(self, *conditions: Sql) -> list[int]:
        return [
            one[0].as_py()
            for one in self._database.fetch(self._table.select(*map(syntax.count_where, conditions)))
        ]

    def _sql(self, condition: Sql) -> str:
        return self._database.sql(condition)

    def _unseen(self, condition: str, ignoring: list[int]) -> Unseen:
        return Unseen(self._table.where(condition), self._time, partial(self._unknown, ignoring))

    def _unknown(self, ignoring: list[int], name: str, hashes: np.ndarray) -> np.ndarray:
        table, statuses = self._writer.table, ACCEPTED + OPEN
        return self._store.key_holders(table, name, hashes, statuses=statuses, ignoring=ignoring) == 0

    def _arrival(self, batch: str, condition: str, unseen: Unseen) -> Arrival:
        if not (unseen.is_all and self._is_large(unseen.count)):
            frame, rows = unseen.read(self._keys)
            return Arrival(batch, lambda _: frame, where=condition, keys={STAMPS: unseen.stamps, ROWS: rows})
        table = with_own_types(self._table.where(condition))
        newest = exp.Ordered(this=syntax.table_column(self._time), desc=True, nulls_first=False)
        latest = table.select_values().order_by(newest).limit(self._most_rows)
        return Arrival(
            batch,
            lambda _: table.to_frame(latest)[::-1].reset_index(drop=True),
            where=condition,
            keys={STAMPS: unseen.stamps},
            table=table,
            hashers={ROWS: row_hashes},
        )

"""Loads from a table in a database: the rows since the last run, or with no time column the whole table."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from dqlab.common.addresses import Address
from dqlab.io.databases.connecting import connect
from dqlab.io.databases.reader import QuerySource
from dqlab.io.options import ReadOptions
from dqlab.io.reading import read
from dqlab.io.sources.stored import named
from dqlab.io.types.plan import ReadRequest
from dqlab.project.details import Details
from dqlab.project.plan import TablePlan, key_name
from dqlab.project.sources.base import Arrival, LoadSource
from dqlab.project.store import ACCEPTED, OPEN, Load, SourceVersion, Store, TableWriter
from dqlab.table.hashing import hash_rows, mix
from dqlab.validation.checks.key_hashes import joint_hashes
from dqlab.validation.data.context import ValidationContext

# The names of the hashes by which rows that came late are told from those that were seen.
_STAMPS, _ROWS = "stamps seen", "rows seen"
# Late rows are looked for since the last load, then since so many before it, and only then in all rows.
_LOOKED_BACK = 8


class _Cursor(NamedTuple):
    """The table's last size, and as SQL the newest stamp in `column` at each of the latest loads."""

    column: str
    rows: int
    marks: list[str]


class DatabaseSource(LoadSource):
    def __init__(self, plan: TablePlan, folder: Path, store: Store, writer: TableWriter) -> None:
        config, self._keys = plan.config, plan.own_keys
        assert config.connection is not None
        super().__init__(config)
        self._store, self._writer, self._name = store, writer, config.table or writer.table
        self._address = Address.fill(config.connection, "Its connection")
        self._database = connect(self._address.text, folder)
        self._table = ".".join(map(self._database.quoted, self._name.split(".")))
        self._label, self._time = config.time, config.time and self._database.quoted(config.time)
        self._emptied: set[int] = set()

    @property
    def is_snapshot(self) -> bool:
        return self.config.snapshot or self.config.time is None

    @property
    def is_cut_by_runs(self) -> bool:
        return not self.is_snapshot

    def arrivals(self) -> Iterator[Arrival]:
        version, known = SourceVersion(self._signature(), ""), self._store.sources(self._writer.table)
        if version.signature and known.get(self._name) == version:
            return
        if self.is_snapshot:
            yield self._whole()
        else:
            yield from self._corrected()
            start = _Cursor(f"{self._name} {self._label}", 0, [])
            saved = _Cursor(*self.cursor) if isinstance(self.cursor, list) else start
            yield from self._new(saved if saved.column == start.column else start)
        self._writer.remember({self._name: version})

    def again(self, load: Load) -> Arrival | None:
        if self.is_snapshot:
            return self._whole()
        if (condition := Details.of(load).where) is None:
            return None
        return self._arrival(load.batch, condition, *self._unseen(condition, [load.id]))

    def is_withdrawn(self, load: Load) -> bool:
        return load.id in self._emptied

    def hide(self, message: str) -> str:
        return f"{self._address.hide(message)}."

    def close(self) -> None:
        self._database.connection.close()

    def _signature(self) -> str:
        """A database that is a file has not changed if that has not. A reader too writes to "-shm"."""
        found = (file.stat() for file in self._database.files if file.exists() and file.name[-4:] != "-shm")
        sizes = " ".join(f"{one.st_size} {one.st_mtime_ns}" for one in found)
        return sizes and f"{sizes} {self._time}"

    def _whole(self) -> Arrival:
        return Arrival(self._name, lambda _: self._read("1 = 1"))

    def _corrected(self) -> Iterator[Arrival]:
        """Only its rows can tell whether a failed load was corrected."""
        for load in self._store.loads(self._writer.table, statuses=OPEN):
            if (arrival := self.again(load)) and len(arrival.keys[_ROWS]):
                yield arrival
            elif arrival:
                self._emptied.add(load.id)

    def _new(self, cursor: _Cursor) -> Iterator[Arrival]:
        time = self._time
        fresh = f"count(CASE WHEN {time} > {cursor.marks[-1]} THEN 1 END)" if cursor.marks else "count(*)"
        rows, newest, later = self._first_row(f"SELECT count(*), max({time}), {fresh} FROM {self._table}")
        assert isinstance(rows, int)
        assert isinstance(later, int)
        self.cursor = [cursor.column, rows, cursor.marks]
        if not (expected := max(rows - cursor.rows, later)):
            return
        until = f"{time} <= {_literal(newest)}"
        starts = [f"{time} > {mark}" for mark in cursor.marks[-1:] if later == expected]
        starts += [f"{time} >= {mark}" for mark in dict.fromkeys(cursor.marks[-1:] + cursor.marks[:1])]
        for condition in [*(f"{start} AND {until}" for start in starts), f"({until} OR {time} IS NULL)"]:
            frame, keys = self._unseen(condition, [])
            if len(frame) >= expected:
                break
        marks = cursor.marks if newest is None else list(dict.fromkeys([*cursor.marks, _literal(newest)]))
        self.cursor = [cursor.column, rows, marks[-_LOOKED_BACK:]]
        if len(frame):
            batch = f"up to {newest}" if later else f"up to {newest}, row {rows}"
            yield self._arrival(batch, condition, frame, keys)

    def _arrival(
        self, batch: str, condition: str, frame: pd.DataFrame, keys: dict[str, np.ndarray]
    ) -> Arrival:
        return Arrival(batch, lambda _: frame, where=condition, keys=keys)

    def _unseen(self, condition: str, ignoring: list[int]) -> tuple[pd.DataFrame, dict[str, np.ndarray]]:
        """The rows that no load has had. A row that was only edited is none: its stamp has no more rows."""
        frame = self._read(condition)
        context = ValidationContext.of(frame)
        stamps = hash_rows(context.table, (context.key(self._label),))
        hashes = {_STAMPS: _numbered(stamps), _ROWS: _numbered(hash_rows(context.table, context.table.keys))}

        def unknown(name: str, own: np.ndarray) -> np.ndarray:
            table, statuses = self._writer.table, ACCEPTED + OPEN
            return self._store.key_holders(table, name, own, statuses=statuses, ignoring=ignoring) == 0

        is_surplus, rows = (
            unknown(_STAMPS, hashes[_STAMPS]),
            np.flatnonzero(unknown(_ROWS, hashes[_ROWS]))[::-1],
        )
        # Where a stamp has edited rows beside its new ones, those with a new key and then the last are new.
        if key := next((key for key in self._keys if all(map(context.has, key))), None):
            rows = rows[
                np.argsort(~unknown(key_name(key), joint_hashes(context, key)[0][rows]), kind="stable")
            ]
        rows = np.sort(rows[np.isin(_numbered(stamps[rows]), _numbered(stamps[is_surplus]))])
        seen = {_STAMPS: hashes[_STAMPS][is_surplus], _ROWS: hashes[_ROWS][rows]}
        return frame.take(rows).reset_index(drop=True), seen

    def _read(self, condition: str) -> pd.DataFrame:
        return read(f"SELECT * FROM {self._table} WHERE {condition}", connection=self._database.connection)

    def _first_row(self, query: str) -> list[object]:
        with named(self._name):
            [raw] = QuerySource(query, self._database.connection).read(ReadRequest(ReadOptions(), 0))
        return [column[0].as_py() for column in raw.batch.columns]


def _numbered(hashes: np.ndarray) -> np.ndarray:
    """So that the second of two equal values is another than the first."""
    return mix(hashes) + pd.Series(hashes).groupby(hashes).cumcount().to_numpy(np.uint64)


def _literal(value: object) -> str:
    if value is None or isinstance(value, int | float):
        return "NULL" if value is None else repr(value)
    return "'{}'".format(str(value).replace("'", "''"))

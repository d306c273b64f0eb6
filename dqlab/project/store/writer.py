"""Changes to one table. Each is one transaction, so a killed process leaves all of it or none."""

import json
import sqlite3
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np
import xxhash

from dqlab.common import display, errors, secrets
from dqlab.project.store import failures, keys, schema
from dqlab.project.store.records import OPEN, CheckResult, Load, NewLoad, ProjectRun, SourceVersion
from dqlab.validation.results.outcome import WARNED

# For each key's name, the 64-bit hashes of a load's rows.
# Those of a large load come in parts.
KeyHashes: TypeAlias = Mapping[str, np.ndarray | Iterable[np.ndarray]]
_LONGEST_MESSAGE = 2000


class TableWriter:
    """From `Store.writing`, whose lock lets nobody else change the table between a read and a save."""

    def __init__(self, path: Path, table: str) -> None:
        self._path, self.table = path, table

    def save(
        self,
        run: ProjectRun,
        load: NewLoad,
        results: Sequence[CheckResult] = (),
        *,
        state: bytes | None = None,
        summary: bytes | None = None,
        keys: KeyHashes | None = None,
        replaces: Collection[int] = (),
    ) -> Load:
        """Commit a load with its own `summary` and `keys`, the table's `state`, and the notices that are due.

        It replaces the open loads of its batch, and those whose ids are in `replaces`. An error or a missing
        load that is already open in the same words is returned, and not saved again.
        """
        with schema.transaction(self._path, writes=True) as db:
            still_open = schema.select_loads(
                db,
                f"INDEXED BY open_loads WHERE table_name = ? AND batch = ? AND {schema.IS_OPEN}",
                (self.table, schema.stored_name(load.batch)),
            )
            replaced = {*replaces, *(one.id for one in still_open)}
            saved = next((one for one in still_open if _repeats(db, load, results, one)), None)
            earlier = None
            if saved is None:
                saved = self._insert(db, run, load, results)
                if saved.status in OPEN:
                    candidates = [*still_open, *(self._load(db, number) for number in sorted(replaces))]
                    earlier = next((one for one in candidates if one.status in OPEN), None)
                    failures.opened(db, saved, earlier)
            self._replace(db, replaced - {saved.id}, earlier)
            if load.source:
                self._remember(db, load.source, SourceVersion(load.signature, load.digest))
            if summary is not None:
                self._summarise(db, saved.id, 1, summary)
            self._learn(db, state, {saved.id: keys or {}})
            return saved

    def approve(
        self,
        load: int,
        *,
        state: bytes | None = None,
        summary: bytes | None = None,
        keys: KeyHashes | None = None,
        replaces: Collection[int] = (),
    ) -> Load:
        """Accept an open load. The summary and keys that it was saved with count from now on."""
        with schema.transaction(self._path, writes=True) as db:
            found = self._load(db, load)
            if found.status not in OPEN:
                raise errors.BadValue(
                    f"The load {found.batch!r} of {self.table} needs no approval: it is {found.status}."
                )
            failures.closed(db, found, "approved")
            db.execute("UPDATE loads SET status = 'approved' WHERE id = ?", (load,))
            self._replace(db, set(replaces) - {load})
            if summary is not None:
                self._summarise(db, load, 1, summary)
            self._learn(db, state, {load: keys or {}})
            return self._load(db, load)

    def merge_summaries(self, loads: Collection[int], merged: bytes) -> None:
        """Put one summary in the place of several of `Store.summaries`, under the last of their ids.

        It stays even if one of its loads is replaced later.
        """
        with schema.transaction(self._path, writes=True) as db:
            sizes = schema.select_summaries(db, self.table)
            if not loads or not sizes.keys() >= set(loads):
                raise errors.BadValue(f"Only summaries of accepted loads of {self.table} can be merged.")
            db.executemany("DELETE FROM summaries WHERE load = ?", ((load,) for load in loads))
            self._summarise(db, max(loads), sum(sizes[load] for load in set(loads)), merged)

    def close(self, loads: Collection[int], *, state: bytes | None = None) -> None:
        """Mark loads as replaced where no new one takes their place, as when a source can be read again."""
        with schema.transaction(self._path, writes=True) as db:
            self._replace(db, loads)
            self._learn(db, state, {})

    def remember(self, sources: Mapping[str, SourceVersion]) -> None:
        """Note versions that are no new load, such as a file that was only touched."""
        with schema.transaction(self._path, writes=True) as db:
            for source, version in sources.items():
                self._remember(db, source, version)

    def learn(self, *, state: bytes | None = None, keys: Mapping[int, KeyHashes] | None = None) -> None:
        """Save a state, or keys by the id of their load, with no new load, as after an edit of the rules."""
        with schema.transaction(self._path, writes=True) as db:
            self._learn(db, state, {self._load(db, load).id: own for load, own in (keys or {}).items()})

    def _load(self, db: sqlite3.Connection, number: int) -> Load:
        if not (found := schema.select_loads(db, "WHERE id = ? AND table_name = ?", (number, self.table))):
            raise errors.UnknownName(f"The store has no load {number} of {self.table}.")
        return found[0]

    def _replace(
        self, db: sqlite3.Connection, loads: Collection[int], carried_on: Load | None = None
    ) -> None:
        """The failure of the load `carried_on` has not cleared."""
        for load in (self._load(db, number) for number in sorted(loads)):
            if load.status in OPEN and load != carried_on:
                failures.closed(db, load, "cleared")
            db.execute("UPDATE loads SET status = 'replaced' WHERE id = ?", (load.id,))
            db.execute("DELETE FROM summaries WHERE load = ? AND size = 1", (load.id,))
            keys.release(db, load.id)

    def _insert(
        self, db: sqlite3.Connection, run: ProjectRun, load: NewLoad, results: Sequence[CheckResult]
    ) -> Load:
        row = {
            "table_name": self.table,
            "batch": schema.stored_name(load.batch),
            "run": run.id,
            "time": schema.micros(run.time),
            "night": f"{load.night.year:04}-{load.night:%m-%d}",
            "row_count": int(load.rows),
            "source": _stored_source(load.source),
            "signature": load.signature,
            "digest": load.digest,
            "content": load.content,
            "verdict": load.status,
            "status": load.status,
            "message": _message(load.message),
            "details": json.dumps(dict(load.details)),
            "warnings": sum(result.status == WARNED for result in results),
        }
        insert = f"INSERT INTO loads ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})"
        number = db.execute(insert, list(row.values())).lastrowid or 0
        for place, one in enumerate(results):
            reading = json.dumps([one.observed, one.low, one.high])
            sample = one.sample and json.dumps(one.sample._asdict())
            found = one.status, one.tested, one.failing, reading, _message(one.message), sample
            db.execute(
                "INSERT INTO results VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                (number, place, self._rule(db, one), *found),
            )
        return self._load(db, number)

    def _rule(self, db: sqlite3.Connection, result: CheckResult) -> int:
        key = self.table, result.fingerprint, _message(result.rule), result.severity
        select = "SELECT id FROM rules WHERE (table_name, fingerprint, name, severity) = (?, ?, ?, ?)"
        if found := db.execute(select, key).fetchone():
            return int(found[0])
        row = *key, result.kind, json.dumps(result.columns)
        return db.execute("INSERT INTO rules VALUES (NULL, ?, ?, ?, ?, ?, ?)", row).lastrowid or 0

    def _remember(self, db: sqlite3.Connection, source: str, version: SourceVersion) -> None:
        row = self.table, _stored_source(source), *version
        db.execute("INSERT OR REPLACE INTO sources VALUES (?, ?, ?, ?)", row)

    def _summarise(self, db: sqlite3.Connection, load: int, size: int, summary: bytes) -> None:
        row = load, self.table, size, checksum(summary), summary
        db.execute("INSERT OR REPLACE INTO summaries VALUES (?, ?, ?, ?, ?)", row)

    def _learn(self, db: sqlite3.Connection, state: bytes | None, hashes: Mapping[int, KeyHashes]) -> None:
        if state is not None:
            db.execute("INSERT OR REPLACE INTO states VALUES (?, ?, ?)", (self.table, checksum(state), state))
        for load, by_name in hashes.items():
            for name, own in by_name.items():
                for part in [own] if isinstance(own, np.ndarray) else own:
                    keys.add(db, self.table, name, load, part)


def checksum(content: bytes) -> str:
    return xxhash.xxh3_64_hexdigest(content)


def _repeats(db: sqlite3.Connection, new: NewLoad, results: Sequence[CheckResult], old: Load) -> bool:
    def said(load: NewLoad, found: Sequence[CheckResult]) -> list[object]:
        findings = [(one.fingerprint, one.status, _message(one.message)) for one in found]
        return [load.status, load.night, load.digest, load.content, _message(load.message), findings]

    return new.status != "failed" and said(new, results) == said(old, schema.select_results(db, old.id))


def _message(text: str) -> str:
    return display.printable(secrets.scrub(text[: 4 * _LONGEST_MESSAGE]))[:_LONGEST_MESSAGE]


def _stored_source(source: str) -> str | bytes:
    """A path stays as it is, since a folder such as `pass=1` only looks like a secret."""
    return schema.stored_name(secrets.scrub(source) if "://" in source else source)

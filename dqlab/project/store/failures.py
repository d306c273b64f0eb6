"""Failures, and the notices that are due for them: one when a failure opens, and one when it clears.

A failure has the id of the load that opened it. A correction that fails too carries it on.
"""

import json
import sqlite3
from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeAlias

from dqlab.project.store.records import OPEN, CheckResult, Load
from dqlab.project.store.schema import name_of, select_results
from dqlab.validation.results.outcome import ERROR, FAILED

Event: TypeAlias = Literal["error", "failed", "missing", "approved", "cleared"]


class FailureNotice(NamedTuple):
    """`rules` are the names of those that were broken, and `message` says what the first found."""

    id: int
    failure: int
    table: str
    batch: str
    event: Event
    rules: list[str]
    message: str


def _broken(results: Sequence[CheckResult]) -> list[CheckResult]:
    return [result for result in results if result.status in (FAILED, ERROR)]


def _add(db: sqlite3.Connection, failure: int, load: Load, event: str, message: str = "") -> None:
    broken = _broken(select_results(db, load.id))
    message = message or load.message or (broken[0].message if broken else "")
    db.execute(
        "INSERT INTO notices (failure, load, event, rules, message) VALUES (?, ?, ?, ?, ?)",
        (failure, load.id, event, json.dumps([one.rule for one in broken]), message if event in OPEN else ""),
    )


def _released(db: sqlite3.Connection, load: Load) -> int:
    [failure] = db.execute("SELECT failure FROM failures WHERE load = ?", (load.id,)).fetchone()
    db.execute("DELETE FROM failures WHERE load = ?", (load.id,))
    return int(failure)


def opened(db: sqlite3.Connection, load: Load, earlier: Load | None) -> None:
    """A load that takes the place of an `earlier` failed one is news only if it fails in a new way."""
    failure = _released(db, earlier) if earlier else load.id
    db.execute("INSERT INTO failures VALUES (?, ?)", (load.id, failure))
    if earlier and earlier.status == load.status:
        before, now = (
            {one.fingerprint for one in _broken(select_results(db, at.id))} for at in (earlier, load)
        )
        if now <= before:
            return
    _add(db, failure, load, load.status)


def closed(db: sqlite3.Connection, load: Load, event: Literal["approved", "cleared"]) -> None:
    _add(db, _released(db, load), load, event)


def due(db: sqlite3.Connection, destination: str) -> list[FailureNotice]:
    """Oldest first. A destination does not hear of the failures that were over before it was added."""
    db.execute(
        "INSERT OR IGNORE INTO destinations VALUES (?, (SELECT coalesce(max(id), 0) FROM notices), 0)",
        (destination,),
    )
    rows = db.execute(
        f"""SELECT notices.id, failure, table_name, batch, event, rules, notices.message
        FROM destinations CROSS JOIN notices CROSS JOIN loads ON loads.id = load
        WHERE name = ? AND notices.id > told_up_to AND NOT EXISTS (
            SELECT 1 FROM notices AS later
            WHERE later.failure = notices.failure AND later.id <= added_after AND later.event NOT IN {OPEN})
        ORDER BY notices.id""",
        (destination,),
    ).fetchall()
    if not rows:
        mark_told(db, destination, 0)
    return [
        FailureNotice(number, failure, table, name_of(batch), event, json.loads(rules), message)
        for number, failure, table, batch, event, rules, message in rows
    ]


def mark_told(db: sqlite3.Connection, destination: str, notice: int) -> None:
    db.execute(
        "UPDATE destinations SET told_up_to = max(?1, added_after) "
        "WHERE name = ?2 AND told_up_to < max(?1, added_after)",
        (notice, destination),
    )

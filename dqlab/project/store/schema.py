"""The store's format, and how its rows become records. Times are microseconds since 1970, in UTC."""

import contextlib
import datetime as dt
import json
import sqlite3
from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from dqlab.common.sqlite import SqliteFormat
from dqlab.project.store.records import ACCEPTED, OPEN, CheckResult, Load, StoredSample

# Seconds to wait for another writer's transaction, which may hold the keys of a very large load.
_PATIENCE = 600
IS_OPEN, IS_ACCEPTED = f"loads.status IN {OPEN}", f"loads.status IN {ACCEPTED}"

FORMAT = SqliteFormat(
    noun="store",
    application=int.from_bytes(b"dqps"),
    version=1,
    schema=(
        """CREATE TABLE runs (
            id INTEGER PRIMARY KEY AUTOINCREMENT, time INTEGER NOT NULL, origin TEXT NOT NULL,
            exit_status INTEGER)""",
        "CREATE INDEX runs_by_time ON runs (time)",
        """CREATE TABLE loads (
            id INTEGER PRIMARY KEY, table_name TEXT NOT NULL, batch TEXT NOT NULL, run INTEGER NOT NULL,
            time INTEGER NOT NULL, night TEXT NOT NULL, row_count INTEGER NOT NULL, source TEXT NOT NULL,
            signature TEXT NOT NULL, digest TEXT NOT NULL, verdict TEXT NOT NULL, status TEXT NOT NULL,
            message TEXT NOT NULL, details TEXT NOT NULL, content TEXT NOT NULL,
            warnings INTEGER NOT NULL, is_trimmed INTEGER NOT NULL DEFAULT 0)""",
        "CREATE INDEX loads_by_table ON loads (table_name)",
        "CREATE INDEX loads_by_batch ON loads (table_name, batch)",
        "CREATE INDEX loads_by_content ON loads (table_name, content)",
        "CREATE INDEX loads_by_night ON loads (night)",
        "CREATE INDEX loads_by_run ON loads (run)",
        "CREATE INDEX current_loads ON loads (table_name) WHERE status != 'replaced'",
        f"CREATE INDEX open_loads ON loads (table_name) WHERE status IN {OPEN}",
        f"CREATE INDEX loads_to_trim ON loads (time) WHERE NOT is_trimmed AND status NOT IN {OPEN}",
        """CREATE TABLE sources (
            table_name TEXT, source TEXT, signature TEXT NOT NULL, digest TEXT NOT NULL,
            PRIMARY KEY (table_name, source)) WITHOUT ROWID""",
        """CREATE TABLE rules (
            id INTEGER PRIMARY KEY, table_name TEXT NOT NULL, fingerprint TEXT NOT NULL, name TEXT NOT NULL,
            severity TEXT NOT NULL, kind TEXT NOT NULL, columns TEXT NOT NULL,
            UNIQUE (table_name, fingerprint, name, severity))""",
        """CREATE TABLE results (
            load INTEGER, place INTEGER, rule INTEGER NOT NULL, status TEXT NOT NULL, tested INTEGER NOT NULL,
            failing INTEGER NOT NULL, reading TEXT NOT NULL, message TEXT NOT NULL, sample TEXT,
            PRIMARY KEY (load, place)) WITHOUT ROWID""",
        "CREATE TABLE states (table_name TEXT PRIMARY KEY, checksum TEXT NOT NULL, content BLOB NOT NULL)",
        """CREATE TABLE summaries (
            load INTEGER PRIMARY KEY, table_name TEXT NOT NULL, size INTEGER NOT NULL, checksum TEXT NOT NULL,
            content BLOB NOT NULL)""",
        "CREATE INDEX summaries_by_table ON summaries (table_name)",
        """CREATE TABLE key_sets (
            id INTEGER PRIMARY KEY, table_name TEXT NOT NULL, name TEXT NOT NULL,
            size INTEGER NOT NULL DEFAULT 0, replaced INTEGER NOT NULL DEFAULT 0,
            UNIQUE (table_name, name))""",
        """CREATE TABLE key_counts (
            load INTEGER, key_set INTEGER, size INTEGER NOT NULL,
            PRIMARY KEY (load, key_set)) WITHOUT ROWID""",
        """CREATE TABLE keys (
            key_set INTEGER, hash INTEGER, load INTEGER, PRIMARY KEY (key_set, hash, load)) WITHOUT ROWID""",
        """CREATE TABLE notices (
            id INTEGER PRIMARY KEY AUTOINCREMENT, failure INTEGER NOT NULL, load INTEGER NOT NULL,
            event TEXT NOT NULL, rules TEXT NOT NULL, message TEXT NOT NULL)""",
        "CREATE INDEX notices_by_failure ON notices (failure)",
        "CREATE INDEX notices_by_load ON notices (load)",
        "CREATE TABLE failures (load INTEGER PRIMARY KEY, failure INTEGER NOT NULL)",
        """CREATE TABLE destinations (
            name TEXT PRIMARY KEY, added_after INTEGER NOT NULL,
            told_up_to INTEGER NOT NULL) WITHOUT ROWID""",
    ),
    repair="Restore it from a backup, or move it away and every load is judged again.",
)

LOAD_COLUMNS = (
    "id, table_name, batch, run, time, night, row_count, source, signature, digest, verdict, status, "
    "message, details, content"
)


def transaction(path: Path, *, writes: bool = False) -> contextlib.AbstractContextManager[sqlite3.Connection]:
    return FORMAT.open(path, _PATIENCE, writes=writes)


@contextlib.contextmanager
def decoding() -> Iterator[None]:
    """SQLite cannot see damage inside a value."""
    try:
        yield
    except (ValueError, TypeError) as cause:
        raise sqlite3.DatabaseError(f"a value cannot be read ({cause})") from cause


def stored_name(name: str) -> str | bytes:
    """A file's name may have bytes that are not UTF-8, which SQLite's text cannot hold."""
    try:
        name.encode()
    except UnicodeEncodeError:
        return name.encode(errors="surrogatepass")
    return name


def name_of(stored: str | bytes) -> str:
    return stored if isinstance(stored, str) else stored.decode(errors="surrogatepass")


def micros(time: pd.Timestamp) -> int:
    """A time with no zone is taken for UTC."""
    return int(time.as_unit("us").asm8.view("int64"))


def time_of(stored: int) -> pd.Timestamp:
    return pd.Timestamp(stored, unit="us", tz="UTC")


@decoding()
def select_loads(db: sqlite3.Connection, clauses: str, values: Sequence[object] = ()) -> list[Load]:
    return [
        Load(
            id=row[0],
            table=row[1],
            batch=name_of(row[2]),
            run=row[3],
            time=time_of(row[4]),
            night=dt.date.fromisoformat(row[5]),
            rows=row[6],
            source=name_of(row[7]),
            signature=row[8],
            digest=row[9],
            verdict=row[10],
            status=row[11],
            message=row[12],
            details=json.loads(row[13]),
            content=row[14],
        )
        for row in db.execute(f"SELECT {LOAD_COLUMNS} FROM loads {clauses}", values)
    ]


@decoding()
def select_results(db: sqlite3.Connection, load: int, *, only_worst: bool = False) -> list[CheckResult]:
    order = "status != 'failed', status != 'error', place LIMIT 1" if only_worst else "place"
    rows = db.execute(
        f"""SELECT fingerprint, name, kind, columns, severity, status, tested, failing, reading, message,
        sample FROM results JOIN rules ON rules.id = rule WHERE load = ? ORDER BY {order}""",
        (load,),
    )
    found = []
    for fingerprint, name, kind, columns, severity, status, tested, failing, reading, message, sample in rows:
        observed, low, high = json.loads(reading)
        rule = fingerprint, name, kind, json.loads(columns), severity
        sampled = sample and StoredSample(**json.loads(sample))
        found.append(CheckResult(*rule, status, tested, failing, observed, message, low, high, sampled))
    return found


def select_summaries(db: sqlite3.Connection, table: str) -> dict[int, int]:
    return dict(
        db.execute(
            f"""SELECT load, size FROM summaries CROSS JOIN loads ON loads.id = load
            WHERE summaries.table_name = ? AND (size > 1 OR {IS_ACCEPTED}) ORDER BY load""",
            (table,),
        )
    )

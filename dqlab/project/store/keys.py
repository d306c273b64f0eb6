"""The hashes of the keys of a table's loads, in an index, so that a lookup does not read the history."""

import json
import sqlite3
from collections.abc import Collection, Iterator

import numpy as np

from dqlab.table.hashing import in_number_order

# Hashes go to SQLite as JSON arrays of this length, which is far quicker than a call for each.
_CHUNK = 100_000


def _stored(hashes: np.ndarray) -> np.ndarray:
    """Running ids stay neighbours, so a load of them touches a few pages of the index, not one for each."""
    return in_number_order(np.asarray(hashes, dtype=np.uint64))


def _chunks(ordered: np.ndarray) -> Iterator[tuple[int, str]]:
    for start in range(0, len(ordered), _CHUNK):
        yield start, json.dumps(ordered[start : start + _CHUNK].tolist())


def _key_set(db: sqlite3.Connection, table: str, name: str) -> int | None:
    found = db.execute("SELECT id FROM key_sets WHERE table_name = ? AND name = ?", (table, name)).fetchone()
    return found[0] if found else None


def add(db: sqlite3.Connection, table: str, name: str, load: int, hashes: np.ndarray) -> None:
    """In sorted order, each page of the index is written once."""
    db.execute("INSERT OR IGNORE INTO key_sets (table_name, name) VALUES (?, ?)", (table, name))
    key_set, insert = (
        _key_set(db, table, name),
        "INSERT OR IGNORE INTO keys SELECT ?, value, ? FROM json_each(?)",
    )
    size = sum(
        db.execute(insert, (key_set, load, own)).rowcount for _, own in _chunks(np.sort(_stored(hashes)))
    )
    db.execute("UPDATE key_sets SET size = size + ? WHERE id = ?", (size, key_set))
    db.execute(
        "INSERT INTO key_counts VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET size = size + excluded.size",
        (load, key_set, size),
    )


def holders(
    db: sqlite3.Connection,
    table: str,
    name: str,
    hashes: np.ndarray,
    statuses: Collection[str],
    ignoring: Collection[int],
) -> np.ndarray:
    """For each hash, the id of a load that has it, or 0."""
    if (key_set := _key_set(db, table, name)) is None:
        return np.zeros(len(hashes), dtype=np.int64)
    distinct, places = np.unique(_stored(hashes), return_inverse=True)
    loads = np.zeros(len(distinct), dtype=np.int64)
    for start, chunk in _chunks(distinct):
        # CROSS JOIN fixes the order: from each wanted hash into the index.
        at, found = db.execute(
            """SELECT json_group_array(wanted.key), json_group_array(keys.load) FROM json_each(?) AS wanted
            CROSS JOIN keys ON keys.key_set = ? AND keys.hash = wanted.value
            CROSS JOIN loads ON loads.id = +keys.load
            WHERE status IN (SELECT value FROM json_each(?))
            AND loads.id NOT IN (SELECT value FROM json_each(?))""",
            (chunk, key_set, json.dumps(list(statuses)), json.dumps(list(ignoring))),
        ).fetchone()
        loads[start + np.array(json.loads(at), dtype=np.int64)] = json.loads(found)
    return loads[places]


def release(db: sqlite3.Connection, load: int) -> None:
    """For a replaced load. Deleting keys reads the whole set, so it waits until half of it can go."""
    for key_set, size in db.execute(
        "SELECT key_set, size FROM key_counts WHERE load = ?", (load,)
    ).fetchall():
        db.execute("UPDATE key_sets SET replaced = replaced + ? WHERE id = ?", (size, key_set))
        if db.execute("SELECT 1 FROM key_sets WHERE id = ? AND 2 * replaced >= size", (key_set,)).fetchone():
            is_replaced = "(SELECT status FROM loads WHERE id = load) = 'replaced'"
            db.execute(f"DELETE FROM keys WHERE key_set = ? AND {is_replaced}", (key_set,))
            db.execute("UPDATE key_sets SET size = size - replaced, replaced = 0 WHERE id = ?", (key_set,))
    db.execute("DELETE FROM key_counts WHERE load = ?", (load,))

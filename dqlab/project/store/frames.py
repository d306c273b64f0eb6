"""The store's longer reads, as frames: results, a rule's trend, and the tables by night."""

import json
import sqlite3
from collections.abc import Mapping, Sequence

import pandas as pd

from dqlab.common import display
from dqlab.project.store import schema
from dqlab.project.store.records import ACCEPTED, OPEN

_RESULTS = {
    "run": "loads.run",
    "time": "loads.time",
    "table": "loads.table_name",
    "batch": "batch",
    "rule": "name",
    "status": "results.status",
    "tested": "tested",
    "failing": "failing",
    "observed": "reading",
    "message": "results.message",
    "severity": "severity",
    "kind": "kind",
    "fingerprint": "fingerprint",
    "night": "night",
    "load": "loads.id",
    "load_status": "loads.status",
}
_WHOLE_NUMBERS = ("run", "tested", "failing", "load", "loads", "rows", "warnings", "corrected")
_WORST_FIRST = (*OPEN, *ACCEPTED, "replaced")
# Of a night, from its worst load. Only its notice tells that a replaced load had been approved.
# The load that ends a wait may be the next night's, so that is no correction.
_OUTCOME = f"""CASE
    WHEN status IN {(*OPEN, "approved")} THEN status
    WHEN verdict IN {OPEN} THEN iif(
        EXISTS (SELECT 1 FROM notices WHERE load = loads.id AND event = 'approved'), 'approved', verdict)
    WHEN sum(status = 'replaced' AND verdict IN ('failed', 'error')) THEN 'corrected'
    WHEN sum(verdict = 'missing') THEN 'missing'
    WHEN verdict = 'passed' AND warnings + sum(iif(status != 'replaced', warnings, 0)) THEN 'warned'
    ELSE verdict END"""


def where(conditions: Mapping[str, object]) -> tuple[str, list[object]]:
    """A clause of those conditions whose value is given, and the values."""
    given = {condition: value for condition, value in conditions.items() if value is not None}
    return " AND ".join(["WHERE 1", *given]), list(given.values())


@schema.decoding()
def results(db: sqlite3.Connection, conditions: Mapping[str, object], last: int | None) -> pd.DataFrame:
    clause, values = where(conditions)
    rows = db.execute(
        f"""SELECT {", ".join(_RESULTS.values())}
        FROM loads CROSS JOIN results ON results.load = loads.id CROSS JOIN rules ON rules.id = rule
        {clause} ORDER BY loads.id DESC, place DESC LIMIT ?""",
        [*values, -1 if last is None else last],
    ).fetchall()
    frame = _frame(rows[::-1], list(_RESULTS))
    readings = json.loads(f"[{','.join(frame['observed'].tolist())}]")
    observed, low, high = (pd.Series([one[at] for one in readings], dtype=object) for at in range(3))
    frame["observed"] = observed
    after = list(_RESULTS).index("observed") + 1
    frame.insert(after, "low", low)
    frame.insert(after + 1, "high", high)
    return frame


@schema.decoding()
def nights(db: sqlite3.Connection, conditions: Mapping[str, object]) -> pd.DataFrame:
    clause, values = where(conditions)
    rank = " ".join(f"WHEN '{status}' THEN {at}" for at, status in enumerate(_WORST_FIRST))
    # Beside a lone min(), SQLite takes the bare columns from the row that has it: the newest of the worst.
    rows = db.execute(
        f"""SELECT table_name, night, status, verdict, id, sum(status != 'replaced'),
        sum(iif(status != 'replaced', row_count, 0)), sum(iif(status != 'replaced', warnings, 0)),
        sum(status = 'replaced' AND verdict IN {OPEN}), {_OUTCOME},
        min((CASE status {rank} END << 48) - id)
        FROM loads {clause} GROUP BY night, table_name""",
        values,
    ).fetchall()
    names = ["table", "night", "status", "verdict", "load", "loads", "rows", "warnings", "corrected"]
    return _frame([row[:-1] for row in rows], [*names, "outcome"])


def _frame(rows: Sequence[Sequence[object]], names: Sequence[str]) -> pd.DataFrame:
    columns = {}
    for name, values in zip(names, zip(*rows, strict=True) if rows else [()] * len(names), strict=True):
        if name == "time":
            columns[name] = pd.Series(values, dtype="int64").astype("datetime64[us]").dt.tz_localize("UTC")
        elif name == "batch":
            shown = {
                one: display.printable(schema.name_of(one)) if isinstance(one, bytes) else one
                for one in set(values)
            }
            columns[name] = pd.Series([shown[one] for one in values], dtype=str)
        elif name == "night":
            columns[name] = pd.Series(values, dtype="datetime64[s]")
        else:
            columns[name] = pd.Series(values, dtype="int64" if name in _WHOLE_NUMBERS else str)
    return pd.DataFrame(columns)

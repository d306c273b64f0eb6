"""The rows in a JSON file of one object: as pandas writes a frame, by columns, or under one of its keys."""

from collections.abc import Iterable, Sequence
from typing import Any

from dqlab.common import display, errors
from dqlab.io.parts import Skipped

Record = dict[str, Any]
Found = tuple[list[Record], tuple[Skipped, ...]]
_USUAL_KEYS = ("data", "items", "records", "results", "rows", "value")


def rows_of(only: Record) -> Found:
    """An object that holds no table is a row."""
    return _by_labels(only) or _split(only) or _under_a_key(only) or _by_columns(only) or ([only], ())


def _by_labels(only: Record) -> Found | None:
    """pandas' "columns" and "index" forms. Whole numbers as labels, or else the types, tell which."""
    values = list(only.values())
    if set(map(type, values)) != {dict}:
        return None
    labels, by_columns, by_rows = list(values[0]), False, all(map(str.isdigit, only))
    if all(one.keys() == values[0].keys() for one in values):
        by_columns = all(map(str.isdigit, labels))
        if not (by_columns or by_rows) and min(len(values), len(labels)) > 1:
            across = all(_are_of_one_type(one.values()) for one in values)
            down = all(_are_of_one_type(one[label] for one in values) for label in labels)
            by_columns, by_rows = across and not down, down and not across
    if by_columns:
        return _labelled([{name: one[row] for name, one in only.items()} for row in labels], labels), ()
    return (_labelled(values, list(only)), ()) if by_rows else None


def _are_of_one_type(values: Iterable[object]) -> bool:
    return len({float if type(one) is int else type(one) for one in values if one is not None}) <= 1


def _split(only: Record) -> Found | None:
    names, rows, labels = only.get("columns"), only.get("data"), only.get("index")
    if not (
        type(names) is type(rows) is list and all(type(r) is list and len(r) == len(names) for r in rows)
    ):
        return None
    if len(set(names := list(map(str, names)))) < len(names):
        raise errors.BadValue('a name is repeated in its "columns". Rename one of them.')
    records, used = [dict(zip(names, row, strict=True)) for row in rows], ["columns", "data"]
    if type(labels) is list and len(labels) == len(rows):
        records, used = _labelled(records, labels), ["index", *used]
    return records, _beside(only, used)


def _labelled(records: list[Record], labels: Sequence[object]) -> list[Record]:
    """Labels other than 0, 1, 2, ... may be ids or times, and become the first column."""
    if all(str(label) == str(at) for at, label in enumerate(labels)):
        return records
    name = "level_0" if any("index" in record for record in records) else "index"
    return [{name: label, **record} for label, record in zip(labels, records, strict=True)]


def _under_a_key(only: Record, depth: int = 2) -> Found | None:
    """Web services also wrap their rows twice, as in {"data": {"items": [...]}}."""
    used = [k for k, v in only.items() if type(v) is list and v and all(type(row) is dict for row in v)]
    if len(used) != 1:
        # Only its name shows that an empty list is the table, or which of several is.
        named = [k for k in used or only if k.lower() in _USUAL_KEYS and (used or only[k] == [])]
        used = named if len(named) == 1 else used
    if len(used) == 1:
        return only[used[0]], _beside(only, used)
    if used or depth == 1:
        return None
    inner = {k: found for k, v in only.items() if type(v) is dict and (found := _under_a_key(v, depth - 1))}
    if len(inner) != 1:
        return None
    [(key, (records, skipped))] = inner.items()
    return records, _beside(only, [key]) + skipped


def _by_columns(only: Record) -> Found | None:
    values = list(only.values())
    if set(map(type, values)) != {list} or len(set(map(len, values))) != 1:
        return None
    if all(column and type(column[0]) is dict for column in values):  # several tables, and no columns
        return None
    return [dict(zip(only, row, strict=True)) for row in zip(*values, strict=True)], ()


def _beside(only: Record, used: list[str]) -> tuple[Skipped, ...]:
    reason = f"it stands beside the rows in {display.quoted(used[-1])}"
    return tuple(Skipped(f"key {display.quoted(key)}", reason, 0) for key in only if key not in used)

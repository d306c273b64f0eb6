"""The search for a text in any cell, as SQL that spells each value as the search in memory does."""

import re
from collections.abc import Mapping
from functools import cache, partial

import numpy as np
import pyarrow as pa

from dqlab.browsing.encoding import Encoding, may_spell
from dqlab.browsing.sql.selection import Selector
from dqlab.engines.sql import columns, syntax
from dqlab.engines.sql.columns import DatabaseColumn
from dqlab.engines.sql.syntax import Sql, template
from dqlab.engines.sql.table import DatabaseTable
from dqlab.io.databases.snapshots import DUCKDB, POSTGRES, SQLITE
from dqlab.table import kinds
from dqlab.table.convert import from_arrow
from dqlab.validation.sql import terms

_AS_TEXT = "CAST({x} AS TEXT)"
_DIGITS = {
    DUCKDB: r"regexp_replace(CAST(CAST({x} AS DOUBLE) AS TEXT), '\.0$', '')",
    POSTGRES: "CAST(CAST({x} AS DOUBLE PRECISION) AS TEXT)",
    SQLITE: "printf('%.15g', {x})",
}
# Beyond these sizes each writes an exponent in its own way. SQLite writes at most 15 digits.
_ODD_SIZE = "({x} <> 0 AND NOT abs({x}) BETWEEN 0.0001 AND 999999999)"
_ODD_DIGITS = f"({_ODD_SIZE} OR CAST({_DIGITS[SQLITE]} AS REAL) <> {{x}})"
_TIMES = {
    DUCKDB: "strftime(CAST({x} AS TIMESTAMP), '%Y-%m-%d %H:%M:%S.%f')",
    POSTGRES: "to_char(CAST({x} AS TIMESTAMP), 'YYYY-MM-DD HH24:MI:SS.US')",
    SQLITE: "{x}",
}


def containing(text: str, table: DatabaseTable, zones: Mapping[str, str]) -> Selector:
    """The rows with a value that SQL may spell otherwise are streamed, together with those that it finds."""
    dialect = table.database.dialect
    searched = [one for one in table.columns.values() if _may_hold(one, text)]
    streamed = Selector.streamed(partial(_marks, text), [one.name for one in searched])
    spelled = [
        _spelled(one, dialect, zones.get(one.name, "UTC")) for one in searched if one.type != columns.OTHER
    ]
    try:
        found = syntax.any_of(_contains(value, text, dialect) for value in spelled)
    except terms.Inexact:
        return streamed if searched else Selector(syntax.boolean(False))
    doubts = [doubt for one in searched if (doubt := _doubt(one, dialect)) is not None]
    odd = table.where(syntax.any_of(doubts)).select(syntax.integer(1)).limit(1)
    if doubts and table.database.records(odd):
        return streamed._replace(sql=syntax.any_of([found, *doubts]))
    return Selector(found)


def _may_hold(column: DatabaseColumn, text: str) -> bool:
    is_infinite = column.type in (columns.FLOAT, columns.DECIMAL) and may_spell(kinds.INFINITE, text)
    return column.family is None or is_infinite or may_spell(column.family, text)


def _spelled(column: DatabaseColumn, dialect: str, zone: str) -> Sql:
    value = column.value
    if column.type == columns.INSTANT and dialect != SQLITE:
        value = template("({x} AT TIME ZONE {zone})", dialect, x=value, zone=syntax.string(zone))
    if column.family in (kinds.TIMESTAMP, kinds.INSTANT):
        return template(f"replace({_TIMES[dialect]}, '.000000', '')", dialect, x=value)
    if column.type in (columns.FLOAT, columns.DECIMAL):
        return template(_DIGITS[dialect], dialect, x=value)
    return value if column.type == columns.TEXT else template(_AS_TEXT, dialect, x=value)


def _doubt(column: DatabaseColumn, dialect: str) -> Sql | None:
    if column.type == columns.OTHER:
        return syntax.not_(syntax.is_null(column.value))
    if column.type in (columns.FLOAT, columns.DECIMAL):
        return template(_ODD_DIGITS if dialect == SQLITE else _ODD_SIZE, dialect, x=column.value)
    return None


def _contains(value: Sql, text: str, dialect: str) -> Sql:
    """Each letter is listed in all its cases, since the databases know those of different alphabets."""
    special = "*?[" if dialect == SQLITE else ""
    parts = [
        f"[{cases}]"
        if len(cases := _cases().get(_folded(one), one)) > 1 or one in special
        else one
        if special or not one.isascii() or one.isspace()
        else re.escape(one)
        for one in text
    ]
    if dialect == SQLITE:
        return syntax.binary(value, "glob", terms.text(f"*{''.join(parts)}*"))
    return syntax.binary(value, "~", terms.text("".join(parts)))


def _folded(letter: str) -> str:
    return next((one for one in (letter.casefold(), letter.lower()) if len(one) == 1), letter)


@cache
def _cases() -> dict[str, str]:
    """Letters that have cases are all in the first two planes of Unicode."""
    found: dict[str, str] = {}
    for letter in map(chr, range(0x20000)):
        if letter.lower() != letter.upper():
            found[_folded(letter)] = found.get(_folded(letter), "") + letter
    return found


def _marks(text: str, batch: pa.RecordBatch) -> np.ndarray:
    encodings = (Encoding.of(from_arrow(values)) for values in batch.columns)
    return np.asarray(np.logical_or.reduce([one.containing(text)[one.codes] for one in encodings]))

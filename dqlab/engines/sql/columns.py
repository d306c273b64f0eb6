"""Each column as an SQL expression whose values compare, group and go missing as they do in memory."""

from collections import Counter
from dataclasses import dataclass, field
from functools import partial

from sqlglot import exp

from dqlab.common import errors
from dqlab.engines.sql import syntax
from dqlab.engines.sql.session import DatabaseSession
from dqlab.engines.sql.syntax import call, template
from dqlab.io.databases.driver_types import FIRST_DAY, LAST_DAY
from dqlab.io.databases.snapshots import DUCKDB, POSTGRES, SQLITE
from dqlab.table import kinds

INTEGER, FLOAT, DECIMAL, BOOLEAN, TEXT = "integer", "float", "decimal", "boolean", "text"
DATE, TIMESTAMP, INSTANT, OTHER = "date", "timestamp", "instant", "other"
_FAMILIES = {
    **dict.fromkeys((INTEGER, FLOAT, DECIMAL), kinds.NUMBER),
    **dict.fromkeys((DATE, TIMESTAMP), kinds.TIMESTAMP),
    BOOLEAN: kinds.BOOLEAN,
    TEXT: kinds.TEXT,
    INSTANT: kinds.INSTANT,
}


@dataclass(frozen=True)
class DatabaseColumn:
    """`declared` is the database's name for its type, and `type` says what `value` gives.

    With the type OTHER, as for arrays, JSON, intervals and mixed columns, SQL does not compare the values as
    dqlab does. `value` is then the column as it is stored.
    """

    name: str
    declared: str
    type: str
    _value: exp.Expression = field(repr=False)

    @property
    def value(self) -> exp.Expression:
        """NaN is NULL, and text compares by its bytes. SQLite's times are text with six decimals, in UTC."""
        return self._value.copy()

    @property
    def stored(self) -> exp.Column:
        """The column itself, which an index can serve."""
        return syntax.table_column(self.name)

    @property
    def family(self) -> str | None:
        """That of its values in memory, unless its type is OTHER."""
        return _FAMILIES.get(self.type)


def _finite(kind: str, time: str = "") -> str:
    """What Python's calendar cannot hold, such as 'infinity', is the day that the readers make of that."""
    return (
        f"(CASE WHEN {{x}} >= {kind} '10000-01-01' THEN {kind} '{LAST_DAY}{time}' "
        f"WHEN {{x}} < {kind} '0001-01-01' THEN {kind} '{FIRST_DAY}{time}' ELSE {{x}} END)"
    )


_TIMES = {
    "date": (DATE, _finite("DATE")),
    "timestamp": (TIMESTAMP, _finite("TIMESTAMP")),
    "timestamp without time zone": (TIMESTAMP, _finite("TIMESTAMP")),
    "timestamp with time zone": (INSTANT, _finite("TIMESTAMPTZ", " 00:00:00+00")),
}
_INTEGERS = ("tinyint", "smallint", "integer", "bigint", "hugeint")
_AS_TEXT = '(CAST({x} AS TEXT) COLLATE "C")'
_NO_NAN = "nullif({x}, 'NaN')"
# By the name of the declared type: the type of the value, and its SQL.
_VALUES = {
    DUCKDB: {
        **dict.fromkeys((*_INTEGERS, *(f"u{name}" for name in _INTEGERS[:-1])), (INTEGER, "{x}")),
        "float": (FLOAT, "nullif(CAST({x} AS DOUBLE), CAST('NaN' AS DOUBLE))"),
        "double": (FLOAT, "nullif({x}, CAST('NaN' AS DOUBLE))"),
        "decimal": (DECIMAL, "{x}"),
        "boolean": (BOOLEAN, "{x}"),
        **dict.fromkeys(("varchar", "uuid", "enum"), (TEXT, _AS_TEXT)),
        **_TIMES,
        **dict.fromkeys(("timestamp_s", "timestamp_ms"), _TIMES["timestamp"]),
    },
    POSTGRES: {
        **dict.fromkeys(_INTEGERS, (INTEGER, "{x}")),
        # psycopg reads the shortest digits of a real, and ADBC its bits.
        "real": (FLOAT, "nullif(CAST(CAST({x} AS TEXT) AS DOUBLE PRECISION), 'NaN')"),
        "real through ADBC": (FLOAT, "nullif(CAST({x} AS DOUBLE PRECISION), 'NaN')"),
        "double precision": (FLOAT, _NO_NAN),
        "numeric": (DECIMAL, _NO_NAN),
        "money": (DECIMAL, "CAST({x} AS NUMERIC)"),
        "boolean": (BOOLEAN, "{x}"),
        **dict.fromkeys(("text", "character varying", "name", "uuid", "enum", "citext"), (TEXT, _AS_TEXT)),
        # A cast would drop the padding.
        "character": (TEXT, '(textin(bpcharout({x})) COLLATE "C")'),
        **_TIMES,
    },
}

_DAY = "[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]"
# What a cell holds, as one bit. SQLite's own functions take 30 February, and round to milliseconds.
_WHOLE, _REAL, _EMPTY, _DATE, _TIME, _ZONED, _WORDS, _BYTES = (1 << bit for bit in range(8))
_ZONE = "(CASE WHEN {x} GLOB '*Z' THEN 'Z' WHEN {x} GLOB '*:*[+-]??:??' THEN substr({x}, -6) ELSE '' END)"
_CELL = f"""CASE typeof({{x}}) WHEN 'integer' THEN {_WHOLE} WHEN 'real' THEN {_REAL} WHEN 'blob' THEN {_BYTES}
    WHEN 'text' THEN CASE WHEN length({{x}}) = 0 THEN {_EMPTY}
        WHEN {{x}} NOT GLOB '{_DAY}*' OR {{x}} GLOB '0000*'
            OR date(substr({{x}}, 1, 10), '+0 days') IS NOT substr({{x}}, 1, 10) THEN {_WORDS}
        WHEN length({{x}}) = 10 THEN {_DATE}
        WHEN {{x}} NOT GLOB '??????????[ T][0-2][0-9]:[0-5][0-9]*' OR substr({{x}}, 12, 2) > '23'
            OR julianday({{x}}) IS NULL OR substr({{x}}, 12) GLOB '*[ z]*'
            OR {{x}} GLOB '*.[0-9][0-9][0-9][0-9][0-9][0-9][0-9]*' THEN {_WORDS}
        WHEN {_ZONE} = '' THEN {_TIME} ELSE {_ZONED} END END"""
_LOCAL = f"substr({{x}}, 1, length({{x}}) - length({_ZONE}))"
_SQLITE_TIME = (
    f"(datetime(substr({_LOCAL}, 1, 19) || {_ZONE}) || '.' || substr(substr({_LOCAL}, 21) || '000000', 1, 6))"
)
# The first whose bits cover those of all cells. An empty text among numbers or times is a missing value.
_SQLITE_VALUES = (
    (_WHOLE, INTEGER, "{x}"),
    (_WHOLE | _REAL, FLOAT, "{x}"),
    (_WHOLE | _EMPTY, INTEGER, "nullif({x}, '')"),
    (_WHOLE | _REAL | _EMPTY, FLOAT, "nullif({x}, '')"),
    (_DATE | _TIME | _EMPTY, TIMESTAMP, _SQLITE_TIME),
    (_ZONED | _EMPTY, INSTANT, _SQLITE_TIME),
    # Joined to nothing, it loses the column's affinity, by which '1' would equal '1.0'.
    (_DATE | _TIME | _ZONED | _EMPTY | _WORDS, TEXT, "(({x} || '') COLLATE BINARY)"),
)
# SQLite gives at most 2,000 columns, and PostgreSQL 1,664.
AT_ONCE = 500


def columns_of(session: DatabaseSession, rows: exp.Select) -> dict[str, DatabaseColumn]:
    """`rows` selects nothing yet. SQLite's columns have no fixed types, so there it reads the table once."""
    with session.snapshot():
        names = session.fetch(rows.select("*").limit(0)).column_names
        for name, count in Counter(names).items():
            if count > 1:
                raise errors.BadValue(f"The query has {count} columns called {name!r}. Rename them with AS.")
        describe = {DUCKDB: _of_duckdb, POSTGRES: _of_postgres, SQLITE: _of_sqlite}[session.dialect]
        parts = (names[at : at + AT_ONCE] for at in range(0, len(names), AT_ONCE))
        return {column.name: column for part in parts for column in describe(session, rows, part)}


def _column(dialect: str, name: str, declared: str, kind: str, text: str) -> DatabaseColumn:
    stored = syntax.table_column(name)
    return DatabaseColumn(
        name, declared, kind, stored if text == "{x}" else template(text, dialect, x=stored)
    )


def _declared(dialect: str, name: str, declared: str, base: str) -> DatabaseColumn:
    return _column(dialect, name, declared, *_VALUES[dialect].get(base, (OTHER, "{x}")))


def _of_duckdb(session: DatabaseSession, rows: exp.Select, names: list[str]) -> list[DatabaseColumn]:
    types = session.records(exp.Describe(this=rows.select(*map(syntax.table_column, names))))
    found = []
    for name, (_, declared, *_) in zip(names, types, strict=True):
        text = str(declared)
        found.append(_declared(DUCKDB, name, text, "" if text[-1] == "]" else text.lower().partition("(")[0]))
    return found


def _of_postgres(session: DatabaseSession, rows: exp.Select, names: list[str]) -> list[DatabaseColumn]:
    """`coalesce` takes a domain for its base type."""
    typed = [call("pg_typeof", call("coalesce", syntax.table_column(name), exp.Null())) for name in names]
    query = template(
        """SELECT format_type(y.oid, NULL), y.typtype = 'e' FROM (SELECT 1) one LEFT JOIN ({rows}) t ON true
        CROSS JOIN unnest({types}) WITH ORDINALITY u(id, place)
        JOIN pg_catalog.pg_type y ON y.oid = u.id ORDER BY u.place""",
        POSTGRES,
        rows=rows.select(*map(syntax.table_column, names)).limit(0),
        types=exp.Array(expressions=typed),
    )
    found = []
    for name, (declared, is_enum) in zip(names, session.records(query), strict=True):
        base = "real through ADBC" if declared == "real" and session.is_adbc else str(declared)
        found.append(_declared(POSTGRES, name, str(declared), "enum" if is_enum else base))
    return found


def _of_sqlite(session: DatabaseSession, rows: exp.Select, names: list[str]) -> list[DatabaseColumn]:
    cells = partial(template, f"coalesce(sum(DISTINCT {_CELL}), 0)", SQLITE)
    [held] = session.records(rows.select(*(cells(x=syntax.table_column(name)) for name in names)))
    found = []
    for name, bits in zip(names, held, strict=True):
        assert isinstance(bits, int)
        bits = _WORDS if bits == _EMPTY else bits
        kind, text = next((one[1:] for one in _SQLITE_VALUES if not bits & ~one[0]), (OTHER, "{x}"))
        found.append(_column(SQLITE, name, kind, kind, text))
    return found

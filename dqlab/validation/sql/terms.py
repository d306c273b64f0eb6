"""Columns and constants as typed SQL, with the values that they have in memory."""

import enum
import math
import re
from decimal import Decimal
from typing import NamedTuple

import pandas as pd
from sqlglot import exp

from dqlab.engines.sql import columns, syntax
from dqlab.engines.sql.columns import DatabaseColumn
from dqlab.engines.sql.session import DatabaseSession
from dqlab.engines.sql.syntax import Sql, binary, call, cast
from dqlab.io.databases.snapshots import DUCKDB, POSTGRES, SQLITE
from dqlab.table import exact

SqlType = exp.DataType.Type
# A double holds every number of so many digits.
_SAFE_DIGITS = 15


class Inexact(Exception):
    """SQL cannot say this with the meaning that it has in memory. The message is the reason."""


class Sort(enum.Enum):
    """What a term's values are in memory."""

    INTEGER = "integers"
    FLOAT = "floats"
    # Doubles in SQL that may be integers in memory, as whole decimals are.
    NUMBER = "numbers"
    BOOLEAN = "booleans"
    TEXT = "text"
    TIMESTAMP = "times"
    INSTANT = "times with a zone"
    OTHER = "values of this type"


NUMBERS = frozenset({Sort.INTEGER, Sort.FLOAT, Sort.NUMBER})
TIMES = frozenset({Sort.TIMESTAMP, Sort.INSTANT})


class SqlTerm(NamedTuple):
    """`sql` is NULL for a missing value. It may be wrong in a row for which one of the `doubts` is true."""

    sql: Sql
    sort: Sort
    doubts: tuple[Sql, ...] = ()


_SORTS = {
    columns.INTEGER: Sort.INTEGER,
    columns.FLOAT: Sort.FLOAT,
    columns.BOOLEAN: Sort.BOOLEAN,
    columns.TEXT: Sort.TEXT,
    columns.DATE: Sort.TIMESTAMP,
    columns.TIMESTAMP: Sort.TIMESTAMP,
    columns.INSTANT: Sort.INSTANT,
}


def of_column(column: DatabaseColumn, dialect: str) -> SqlTerm:
    sql = column.value
    if column.type == columns.DECIMAL:
        digits = re.search(r"\d+", column.declared)
        if digits and int(digits[0]) <= _SAFE_DIGITS:
            return SqlTerm(cast(sql, SqlType.DOUBLE), Sort.NUMBER)
        # DuckDB rounds a long decimal twice, but its text once.
        sql = cast(cast(sql, SqlType.TEXT) if dialect == DUCKDB else sql, SqlType.DOUBLE)
        return SqlTerm(sql, Sort.NUMBER, (is_rounded(sql),))
    if column.type == columns.FLOAT and dialect == SQLITE:  # Some of its cells may be integers.
        return SqlTerm(cast(sql, SqlType.DOUBLE), Sort.FLOAT)
    return SqlTerm(sql, _SORTS.get(column.type, Sort.OTHER))


def is_null_if_missing(column: DatabaseColumn, dialect: str) -> bool:
    """JSON has a null of its own, and a mixed column may hold other missing values."""
    if column.type != columns.OTHER:
        return True
    return dialect != SQLITE and not column.declared.lower().startswith(("json", "union", "variant"))


def is_rounded(sql: Sql) -> Sql:
    """True for a number that may differ as an integer and as a float."""
    most = exact.LARGEST_SAFE - 1
    return syntax.any_of([binary(sql, ">", syntax.integer(most)), binary(sql, "<", syntax.integer(-most))])


def by_code_points(text: Sql, dialect: str) -> Sql:
    """Text that is compared as in memory, whatever the database's collation. A column already is."""
    if dialect == SQLITE or isinstance(text, exp.Var):
        return text
    return exp.Paren(this=exp.Collate(this=exp.Paren(this=text), expression=exp.to_identifier("C", True)))


def is_not_utf8(dialect: str) -> tuple[Sql, ...]:
    """In a database of another encoding, text has another order and may have other lengths."""
    if dialect == POSTGRES:
        encoding = exp.Subquery(this=exp.select(call("GETDATABASEENCODING")))
        return (binary(encoding, "!=", syntax.string("UTF8")),)
    if dialect == SQLITE:
        return (binary(call("HEX", syntax.string("a")), "!=", syntax.string("61")),)
    return ()


def of_constant(value: object, dialect: str) -> SqlTerm:
    if isinstance(value, bool):
        return SqlTerm(syntax.boolean(value), Sort.BOOLEAN)
    if isinstance(value, int) and abs(value) < exact.INT64_LIMIT:
        return SqlTerm(syntax.integer(value), Sort.INTEGER)
    if isinstance(value, float):
        return SqlTerm(double(value, dialect), Sort.FLOAT)
    if isinstance(value, str):
        return SqlTerm(text(value), Sort.TEXT)
    raise Inexact(f"SQL has no such value as {value!r}.")


def double(value: float, dialect: str) -> Sql:
    if dialect != SQLITE:
        return cast(syntax.string(repr(value)), SqlType.DOUBLE)
    if math.isinf(value):
        return exp.Paren(this=exp.Literal(this="9e999" if value > 0 else "-9e999", is_string=False))
    # SQLite may misread the last bit of a fraction, but it divides exactly.
    (top, bottom), power = value.as_integer_ratio(), -int(Decimal(repr(value)).as_tuple().exponent)
    digits = int(Decimal(repr(value)).scaleb(power))
    if bottom > 1 and abs(digits) <= exact.LARGEST_SAFE and 10**power < exact.INT64_LIMIT:
        top, bottom = digits, 10**power
        return binary(cast(syntax.integer(top), SqlType.DOUBLE), "/", syntax.integer(bottom))
    shift = max(abs(top).bit_length() - 53, 0) - (bottom.bit_length() - 1)
    sql = cast(syntax.integer(top >> max(shift, 0)), SqlType.DOUBLE)
    for done in range(0, abs(shift), 62):
        sql = binary(sql, "*" if shift > 0 else "/", syntax.integer(2 ** min(abs(shift) - done, 62)))
    return sql


def text(value: str) -> Sql:
    if any(one == "\0" or "\ud800" <= one <= "\udfff" for one in value):
        raise Inexact(f"SQL cannot spell {value!r}.")
    return syntax.string(value)


def zone_of(database: DatabaseSession) -> str:
    """That in which the driver gives times that have a zone."""
    if database.dialect == SQLITE:
        return "UTC"
    probe = exp.select(cast(syntax.string("2000-01-01 00:00:00+00"), SqlType.TIMESTAMPTZ))
    return str(database.fetch(probe).schema.types[0].tz)


def time_beside(term: SqlTerm, value: pd.Timestamp, dialect: str) -> Sql:
    is_zoned = term.sort is Sort.INSTANT
    if not 1 < value.year <= 9999 or value.nanosecond or bool(value.tzinfo) != is_zoned:
        raise Inexact(f"The column cannot be compared with {value} in SQL.")
    spelled = (value.tz_convert(None) if is_zoned else value).isoformat(" ", "microseconds")
    if dialect == SQLITE:
        return syntax.string(spelled)
    if is_zoned:
        return cast(syntax.string(f"{spelled}+00"), SqlType.TIMESTAMPTZ)
    return cast(syntax.string(spelled), SqlType.TIMESTAMP)

"""An order that leaves no two different rows tied, so that each row is on one page only."""

from sqlglot import exp

from dqlab.engines.sql import columns, syntax
from dqlab.engines.sql.syntax import Sql, template
from dqlab.engines.sql.table import DatabaseTable
from dqlab.io.databases.snapshots import DUCKDB, POSTGRES, SQLITE

# The number that a text spells in plain digits, or NULL.
_NUMBER_IN_TEXT = {
    DUCKDB: "TRY_CAST({x} AS DOUBLE)",
    POSTGRES: r"(CASE WHEN {x} ~ '^ *[-+]?([0-9]+\.?[0-9]*|\.[0-9]+) *$' THEN CAST({x} AS NUMERIC) END)",
    SQLITE: "(CASE WHEN {x} GLOB '*[0-9]*' AND {x} NOT GLOB '*[^-+. 0-9]*' THEN CAST({x} AS REAL) END)",
}
# Of the types that dqlab has no SQL for, PostgreSQL sorts these well. Some others it cannot sort at all.
_ORDERED_IN_POSTGRES = ("interval", "inet", "time with time zone")


def identity(table: DatabaseTable) -> list[Sql]:
    """The primary key, or the place in storage. A view or a query has neither."""
    key: list[Sql] = [table.column(name).stored for name in table.primary_key]
    # SQLite lets a key be NULL.
    return key if key and table.database.dialect != SQLITE else [*key, *table.row_id]


def of_ties(table: DatabaseTable) -> list[Sql]:
    """With each database's own place for NULL, so that the key's index can serve."""
    values = identity(table) or [_sortable(table, name) for name in table.columns]
    return [exp.Ordered(this=one, nulls_first=table.database.dialect == SQLITE) for one in values]


def by_column(table: DatabaseTable, name: str, *, descending: bool, as_numbers: bool) -> list[Sql]:
    """Text that is sorted `as_numbers` has its words after those."""
    value = _sortable(table, name)
    values = [value]
    if as_numbers:
        number = template(_NUMBER_IN_TEXT[table.database.dialect], table.database.dialect, x=value)
        is_word = syntax.is_null(number)
        values = [
            syntax.case(syntax.not_(syntax.is_null(value)), is_word),
            number,
            syntax.case(is_word, value),
        ]
    return [exp.Ordered(this=one, desc=descending, nulls_first=False) for one in values]


def _sortable(table: DatabaseTable, name: str) -> Sql:
    column, is_postgres = table.column(name), table.database.dialect == POSTGRES
    if is_postgres and column.type == columns.OTHER and column.declared not in _ORDERED_IN_POSTGRES:
        return template('(CAST({x} AS TEXT) COLLATE "C")', POSTGRES, x=column.value)
    return column.value

"""Queries on whole rows: whether a table has changed, how many rows repeat, and a sample."""

from collections.abc import Hashable, Sequence

from sqlglot import exp

from dqlab.engines.sql import columns, syntax
from dqlab.engines.sql.syntax import ALIAS, call, template
from dqlab.engines.sql.table import DatabaseTable
from dqlab.io.databases.snapshots import DUCKDB, POSTGRES, SQLITE

_COUNT = exp.Count(this=exp.Star())


def _comparable(
    table: DatabaseTable, names: Sequence[str] = (), *, as_stored: bool = False
) -> list[exp.Expression]:
    """PostgreSQL can neither hash nor compare JSON, nor hash money."""
    is_postgres = table.database.dialect == POSTGRES
    return [
        exp.cast(one.stored, "text")
        if is_postgres and one.type == columns.OTHER
        else (one.stored if as_stored and not is_postgres else one.value)
        for one in map(table.column, names or table.columns)
    ]


def _hash(dialect: str, values: list[exp.Expression]) -> exp.Expression:
    return (
        call("hash", *values)
        if dialect == DUCKDB
        else call("hash_record_extended", call("ROW", *values), syntax.integer(0))
    )


def fingerprint(table: DatabaseTable) -> tuple[int, Hashable]:
    """The number of rows, and something that changes with their values. SQLite counts its own changes."""
    changes: Hashable = None
    if (dialect := table.database.dialect) == SQLITE:
        changes = table.database.sqlite_changes()
        # It does not count a rollback, or what others do to an attached file.
        marks = [call("total", one.stored + call("length", one.stored)) for one in table.columns.values()]
    else:
        # PostgreSQL writes a changed row anew, with the number of its transaction. That is quicker to hash.
        is_versioned = dialect == POSTGRES and table.row_id
        parts = (
            [syntax.table_column("xmin"), *table.row_id]
            if is_versioned
            else _comparable(table, as_stored=True)
        )
        marks = [exp.cast(call("sum", _hash(dialect, parts)), "text")]
    with table.scanning():
        [(count, *totals)] = table.database.records(table.select(_COUNT, *marks))
    assert isinstance(count, int)
    return count, (changes, *totals)


def repeats(table: DatabaseTable, names: Sequence[str] = ()) -> int:
    """How many rows are the same as an earlier one, in some columns or all."""
    has_key = table.primary_key and set(table.primary_key) <= set(names or table.columns)
    if has_key and table.database.dialect != SQLITE:  # SQLite lets a key be NULL.
        return 0
    values, scanning = _comparable(table, names), table.scanning()
    if table.database.dialect == DUCKDB and not names:
        # It works in this process's memory, where a hash of each row takes far less than the rows.
        hashed = _hash(DUCKDB, values)
        table = table.where(hashed.isin(query=table.select(hashed).group_by(hashed).having(_COUNT > 1)))
    repeated = table.select(syntax.named(_COUNT, "n")).group_by(*values).having(_COUNT > 1)
    total = exp.select(call("sum", syntax.table_column("n") - 1)).from_(repeated.subquery(ALIAS))
    with scanning:
        return int(table.database.fetch(total)[0][0].as_py() or 0)


def sample(table: DatabaseTable, one_in: int) -> exp.Select:
    """About one row in so many, by its place: a hash of its values would take all equal rows, or none.

    Even steps could fall in with a pattern, so the places are scattered by the golden ratio.
    """
    place = f"{syntax.free_prefix(table.columns)}0"
    numbered = table.select_values().select(exp.alias_(template("row_number() OVER ()"), place, quoted=True))
    scattered = exp.paren(syntax.table_column(place) % 2**31 * 1_327_217_885 % 2**31)
    chosen = exp.select(*(exp.alias_(syntax.table_column(name), name, quoted=True) for name in table.columns))
    return chosen.from_(numbered.subquery(ALIAS)).where(scattered < 2**31 // one_in)

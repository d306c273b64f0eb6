"""The choice of how to check rules: on a frame, on files, on a Dask dataframe or in a database."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, TypeAlias, Unpack

from dqlab.common import errors
from dqlab.common.types import FilePath, TableLike
from dqlab.engines import sources
from dqlab.engines.sql.connect import is_database_table
from dqlab.table import frames
from dqlab.validation.data.context import ContextOptions, Tables, ValidationContext
from dqlab.validation.executor import files, in_memory, out_of_core
from dqlab.validation.results.report import Report
from dqlab.validation.rule import Rule

if TYPE_CHECKING:
    from distributed import Client

    from dqlab.engines.sql.table import DatabaseTable
    from dqlab.validation.executor.database.plan import Plan

# A table in memory, in Dask or in a database, files, or a query.
TableSource: TypeAlias = "TableLike | FilePath | Sequence[FilePath] | DatabaseTable"


def validate(
    rules: Sequence[Rule],
    data: TableLike,
    tables: Tables,
    *,
    copy: bool = False,
    **settings: Unpack[ContextOptions],
) -> Report:
    held = frames.snapshot(data, copy=copy)
    context = in_memory.prepared(
        ValidationContext(*frames.table_of_snapshot(held)), rules, tables, **settings
    )
    return Report(in_memory.outcomes(rules, context), context.schema.rows, frames.row_picker(held, data))


def validate_any(
    rules: Sequence[Rule],
    data: TableSource,
    tables: Tables,
    client: "Client | None",
    reading: Mapping[str, object],
    *,
    may_hold_all: bool = False,
    **settings: Unpack[ContextOptions],
) -> Report:
    """`validate`, also for files, Dask dataframes and databases."""
    tables = files.with_files_read(tables, rules, reading)
    if not is_database_table(data) and sources.is_source(data):
        if not sources.is_dask_frame(data):
            reading = {**reading, "as_text": files.stated_text(rules)}
        return out_of_core.validate(
            rules, sources.opened(data, client, dict(reading)), tables, may_hold_all=may_hold_all, **settings
        )
    place = "a database" if is_database_table(data) else "memory"
    for name in reading if client is None else [*reading, "client"]:
        raise errors.BadType(f"validate takes no {name}= for a table that is in {place}.")
    if is_database_table(data):
        from dqlab.validation.executor.database.run import DatabaseRun

        with data.database.snapshot():
            return DatabaseRun(rules, data, tables, **settings).report(may_hold_all=may_hold_all)
    return validate(rules, data, tables, **settings)


def plan_for(rules: Sequence[Rule], table: "DatabaseTable", tables: Tables) -> "Plan":
    if not is_database_table(table):
        raise errors.BadType(f"plan takes a table or a query of dqlab.connect, not {type(table).__name__}.")
    from dqlab.validation.executor.database.run import DatabaseRun

    return DatabaseRun(rules, table, files.with_files_read(tables, rules, {})).plan()

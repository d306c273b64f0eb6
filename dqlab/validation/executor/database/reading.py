"""A database's rows as the executor reads them: block by block, or some columns at once."""

import contextlib
import copy
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TypeVar

import pyarrow as pa
from sqlglot import exp

from dqlab.engines.engine import RuleRequest, RuleResults
from dqlab.engines.sql import columns, syntax
from dqlab.engines.sql.summaries import TableSummaries
from dqlab.engines.sql.table import DatabaseTable
from dqlab.io.databases import reader
from dqlab.summaries.request import Summaries, SummaryRequest
from dqlab.table.frames import to_table
from dqlab.table.kinds import ColumnType
from dqlab.table.labels import ColumnKey, as_key
from dqlab.table.schema import Schema
from dqlab.table.table import Table
from dqlab.validation.data.context import ValidationContext
from dqlab.validation.sql import marking, terms
from dqlab.validation.sql.translation import name_of

S = TypeVar("S")


def select_columns(table: DatabaseTable, labels: Iterable[Hashable]) -> exp.Select:
    """In the table's order. A query needs a column, if only to count the rows."""
    wanted = set(map(name_of, labels))
    return table.select_values([name for name in table.columns if name in wanted] or [*table.columns][:1])


def _text_length(column: columns.DatabaseColumn) -> syntax.Sql:
    if column.type not in (columns.TEXT, columns.OTHER):
        return syntax.integer(0)
    return syntax.call("SUM", syntax.call("LENGTH", syntax.cast(column.stored, terms.SqlType.TEXT)))


def block_of(batch: pa.RecordBatch, blank: ValidationContext) -> ValidationContext:
    table, schema = to_table(pa.Table.from_batches([batch]))
    return replace(blank, source=table, schema=schema, remote=None, _shared={})


class NamedColumns:
    """The engine for rules on summaries and on whole columns. It reads only the columns that they name.

    Its rows come in the order in which failing rows are looked for later. It is used within one snapshot.
    """

    may_reorder = True

    def __init__(self, table: DatabaseTable, typed: Iterable[Hashable]) -> None:
        """The types of the `typed` columns are wanted even if only their values can tell."""
        self._table, names = table, set(map(name_of, typed))
        self._untyped = {name for name, own in table.columns.items() if name in names and not own.family}

    def summaries(self, needs: Iterable[SummaryRequest]) -> Summaries:
        return self.rule_results((), list(needs)).summaries

    def rule_results(
        self, rules: Sequence[RuleRequest[S]], needs: Sequence[SummaryRequest] = ()
    ) -> RuleResults[S]:
        """It judges no rule by blocks: those are counted in SQL, or streamed, before it is asked."""
        schema, sizes = self._measured
        wanted = [need for need in needs if schema.types.keys() >= set(need.columns)]
        if not (wanted or self._untyped) or not schema.rows:
            return RuleResults(schema, sizes, [None] * len(rules))
        schema, found = self.summarised(key.label for need in wanted for key in need.columns)
        return RuleResults(schema, sizes, [None] * len(rules), found.made(wanted))

    def summarised(self, labels: Iterable[Hashable]) -> tuple[Schema, TableSummaries]:
        """The schema of all columns, and the maker of these columns' summaries."""
        schema, names = self._measured[0], self._untyped | set(map(name_of, labels))
        narrow = copy.copy(self._table)
        narrow.columns = {name: own for name, own in self._table.columns.items() if name in names}
        found = TableSummaries(narrow, schema.rows)
        return replace(schema, types=schema.types | found.schema.types), found

    @cached_property
    def _measured(self) -> tuple[Schema, dict[ColumnKey, int]]:
        """The types, in which a column with no values has no family, and about the bytes of each column."""
        table, types, sizes, rows = self._table, {}, {}, 0
        listed = list(table.columns.values())
        for at in range(0, len(listed), columns.AT_ONCE):
            part = listed[at : at + columns.AT_ONCE]
            counts = [syntax.call("COUNT", own.value) for own in part]
            select = table.select(exp.Count(this=exp.Star()), *counts, *map(_text_length, part))
            with table.scanning():
                rows, *found = (int(one[0].as_py() or 0) for one in table.database.fetch(select).columns)
            for own, present, length in zip(part, found, found[len(part) :], strict=False):
                families = frozenset([own.family] if own.family and present else [])
                zone = "UTC" if own.type == columns.INSTANT else None
                types[as_key(own.name)] = ColumnType(families, boxed=False, zone=zone)
                sizes[as_key(own.name)] = 8 * rows + length
        return Schema(rows, types, dict.fromkeys(types, rows)), sizes

    def rows(self, keys: Sequence[ColumnKey] | None = None) -> Table:
        table = self._table
        select = select_columns(table, table.columns if keys is None else [key.label for key in keys])
        with contextlib.closing(table.batches(marking.in_key_order(select, table))) as batches:
            return to_table(reader.joined(list(batches)))[0]

"""The query that gives a table's rows in the order of its key, and marks those that break some rules."""

from collections.abc import Sequence

from sqlglot import exp

from dqlab.engines.sql import syntax
from dqlab.engines.sql.syntax import Sql, binary, call, column, named
from dqlab.engines.sql.table import DatabaseTable
from dqlab.io.databases.snapshots import DUCKDB
from dqlab.validation.sql.rules import RuleSql


def in_key_order(select: exp.Select, table: DatabaseTable) -> exp.Select:
    """With no primary key, in the order in which they are stored."""
    return select.order_by(*order, copy=False) if (order := _order(table)) else select


def _order(table: DatabaseTable) -> list[Sql]:
    """With no order, an index may serve the query and give its own. DuckDB keeps that of the table."""
    if table.primary_key or table.database.dialect == DUCKDB:
        return [table.column(name).stored for name in table.primary_key]
    return table.row_id


def marked_rows(rules: Sequence[RuleSql], table: DatabaseTable, *, only_failing: bool) -> exp.Select:
    """All columns, and then for each rule a 1 if the row breaks it and else a 0."""
    values = [table.column(name).value for name in table.columns]
    if any(one.key or (one.parent and not _order(table)) for one in rules):
        select, values, failing = _numbered(rules, table, values)
    else:
        select, failing = in_key_order(table.select(), table), [one.failing for one in rules]
        select.set("joins", [one.parent.join() for one in rules if one.parent])
    prefix = syntax.free_prefix(table.columns)
    marks = (syntax.case(condition, syntax.integer(1), syntax.integer(0)) for condition in failing)
    select = select.select(
        *map(named, values, table.columns), *(named(mark, f"{prefix}{at}") for at, mark in enumerate(marks))
    )
    return select.where(syntax.any_of(failing)) if only_failing else select


def _over(function: Sql, within: Sequence[Sql] = (), order: Sequence[Sql] = ()) -> Sql:
    ordered = exp.Order(expressions=list(order)) if order else None
    return exp.Window(this=function, partition_by=list(within), order=ordered)


class _Layer:
    """A subquery, which passes on the results of the one below and adds its own."""

    def __init__(self, name: str) -> None:
        self._name, self.results = name, list[Sql]()

    def add(self, sql: Sql) -> Sql:
        self.results.append(named(sql, name := f"{self._name}{len(self.results)}"))
        return column(name)

    def above(self, below: exp.Select) -> exp.Select:
        return exp.select(exp.Star(), *self.results).from_(below.subquery(self._name))


def _numbered(
    rules: Sequence[RuleSql], table: DatabaseTable, values: list[Sql]
) -> tuple[exp.Select, list[Sql], list[Sql]]:
    """Rows are numbered first, as windows and joins put them in another order.

    Gives a query that selects nothing yet, and in its terms the values and each rule's failing rows.
    """
    base, counts, ranks = _Layer("a"), _Layer("b"), _Layer("c")
    position = base.add(_over(call("ROW_NUMBER"), order=_order(table)))
    values, failing, first = list(map(base.add, values)), [], syntax.integer(1)
    joins = []
    for one in rules:
        if one.parent is None:
            fails = base.add(one.failing)
        else:
            joins.append(one.parent.join(list(map(base.add, one.parent.ours))))
            fails = syntax.all_of([base.add(one.tested), one.parent.is_absent])
        if one.key:
            complete = base.add(syntax.or_false(one.complete))
            groups = [table.column(name).value for name in one.groups]
            key = [complete, *map(base.add, [*groups, *one.key])]
            if one.dependent is None:
                rank = counts.add(_over(call("ROW_NUMBER"), key, [position]))
            else:  # Of two values that are as common, the first wins.
                pair = [*key, base.add(one.dependent)]
                size, start = (counts.add(_over(call(name, position), pair)) for name in ("COUNT", "MIN"))
                rank = ranks.add(_over(call("RANK"), key, [exp.Ordered(this=size, desc=True), start]))
            fails = syntax.any_of([fails, syntax.all_of([complete, binary(rank, ">", first)])])
        failing.append(fails)
    select = ranks.above(counts.above(table.select(*base.results)))
    select = exp.Select(joins=joins).from_(select.subquery("marked"))
    return select.order_by(position), values, failing

"""The queries that count the rows which rules test and fail. Rules of single rows share one."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from sqlglot import exp

from dqlab.engines.sql import syntax
from dqlab.engines.sql.syntax import Sql, binary, call, column, named
from dqlab.engines.sql.table import DatabaseTable
from dqlab.io.databases.snapshots import DUCKDB
from dqlab.validation.sql.rules import RuleSql
from dqlab.validation.sql.terms import SqlType

# PostgreSQL gives at most 1,664 columns, and SQLite 2,000. A rule needs up to four, and its groups.
MOST_RULES = 300


class Count(NamedTuple):
    """A column of a result or, if it `is_rest`, all rows but those which that column counts."""

    name: str
    is_rest: bool = False


@dataclass(frozen=True, eq=False)
class CountingQuery:
    """Its result has the columns of the groups, and then counts. The counts of a group may take several rows.

    `results` names, for each rule, its counts of rows that are chosen, tested, failing and doubtful.
    `total` names that of all rows.
    """

    select: exp.Select
    rules: Sequence[RuleSql]
    results: Sequence[tuple[Count, ...]]
    total: str

    @property
    def is_plain_scan(self) -> bool:
        """Whether it neither groups nor joins."""
        return not any(one.groups or one.key or one.parent for one in self.rules)

    def counts(self, place: int, result: pa.RecordBatch) -> np.ndarray:
        """Those of one of the rules, each as a line with an entry for each row of the result."""
        total = result[self.total].to_numpy()
        found = ((result[name].to_numpy(), is_rest) for name, is_rest in self.results[place])
        return np.array([total - own if is_rest else own for own, is_rest in found], dtype=np.int64)


def queries_for(rules: Sequence[RuleSql], table: DatabaseTable) -> Iterator[CountingQuery]:
    shared = [one for one in rules if not one.key and not one.parent]
    for at in range(0, len(shared), MOST_RULES):
        yield _of_rows(shared[at : at + MOST_RULES], table)
    for one in rules:
        if one.key:
            yield _of_key(one, table)
        elif one.parent:
            yield _of_rows([one], table)


def _count_where(condition: Sql, table: DatabaseTable) -> Sql:
    """In the quickest form."""
    if isinstance(condition, exp.Boolean):
        return syntax.count_where(condition)
    if not any(
        isinstance(node, exp.Column | exp.Var) for node in condition.walk()
    ):  # Once, not for each row.
        return syntax.case(condition, exp.Count(this=exp.Star()), syntax.integer(0))
    if table.database.dialect == DUCKDB:  # There FILTER takes 1.7 times as long.
        return syntax.cast(call("COALESCE", call("COUNT_IF", condition), syntax.integer(0)), SqlType.BIGINT)
    return syntax.count_where(condition)


def _grouped(select: exp.Select, keys: Iterable[Sql]) -> exp.Select:
    listed = list(keys)
    return select.group_by(*listed, copy=False) if listed else select


def _places(count: int) -> list[Sql]:
    return [syntax.integer(at + 1) for at in range(count)]


def _of_rows(rules: Sequence[RuleSql], table: DatabaseTable) -> CountingQuery:
    """A count that several rules need is made once."""
    prefix, names = syntax.free_prefix(table.columns), dict[Sql, str]()

    def name_of(condition: Sql) -> Count:
        # Missing values are few, so they are quicker to count, and another rule may count them anyway.
        if is_rest := isinstance(condition, exp.Not) and isinstance(condition.this.unnest(), exp.Is):
            condition = condition.this.unnest()
        return Count(names.setdefault(condition, f"{prefix}{len(names)}"), is_rest)

    total = name_of(syntax.boolean(True)).name
    results = [
        tuple(map(name_of, (one.chosen, one.tested, one.failing, syntax.any_of(one.doubts)))) for one in rules
    ]
    groups = list(dict.fromkeys(name for one in rules for name in one.groups))
    select = table.select(
        *(named(table.column(name).value, name) for name in groups),
        *(named(_count_where(condition, table), name) for condition, name in names.items()),
    )
    select.set("joins", [one.parent.join() for one in rules if one.parent])
    return CountingQuery(_in_order(select, len(groups)), rules, results, total)


def _in_order(select: exp.Select, groups: int) -> exp.Select:
    return _grouped(select, _places(groups)).order_by(*_places(groups), copy=False) if groups else select


def _of_key(rule: RuleSql, table: DatabaseTable) -> CountingQuery:
    """The rows are counted for each value of the key, and those counts are summed."""
    groups = [table.column(name).value for name in rule.groups]
    keys = [*groups, *rule.key, *([] if rule.dependent is None else [rule.dependent])]
    conditions = {
        "total": syntax.boolean(True),
        "chosen": rule.chosen,
        "tested": rule.tested,
        "failing": rule.failing,
        "doubtful": syntax.any_of(rule.doubts),
        "complete": rule.complete,
    }
    select = table.select(
        *(named(key, f"k{at}") for at, key in enumerate(keys)),
        *(named(_count_where(condition, table), name) for name, condition in conditions.items()),
    )
    select, complete = _grouped(select, _places(len(keys))), column("complete")
    good = syntax.case(binary(complete, ">", syntax.integer(0)), syntax.integer(1), syntax.integer(0))
    if rule.dependent is not None:
        causes = [column(f"k{at}") for at in range(len(keys) - 1)]
        sums = [named(call("SUM", column(name)), name) for name in conditions]
        outer = exp.select(*causes, *sums, named(call("MAX", complete), "most"))
        select, good = _grouped(outer.from_(select.subquery("pairs")), _places(len(causes))), column("most")
    counts: dict[str, Sql] = {name: column(name) for name in conditions if name != "complete"}
    counts["failing"] = binary(counts["failing"], "+", binary(complete, "-", good))
    names = [f"{syntax.free_prefix(table.columns)}{at}" for at in range(len(counts))]
    totals = (call("COALESCE", call("SUM", count), syntax.integer(0)) for count in counts.values())
    outer = exp.select(
        *(named(column(f"k{at}"), name) for at, name in enumerate(rule.groups)),
        *(named(syntax.cast(total, SqlType.BIGINT), name) for total, name in zip(totals, names, strict=True)),
    )
    select = _in_order(outer.from_(select.subquery("key_counts")), len(groups))
    return CountingQuery(select, [rule], [tuple(map(Count, names[1:]))], names[0])

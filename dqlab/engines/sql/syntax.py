"""Short ways to build SQLGlot's trees. Its generator adds no brackets, so these do.

A tree is not copied when it becomes part of another. None is ever changed, so one may be part of several.
"""

import functools
from collections.abc import Collection, Iterable
from typing import TypeAlias

from sqlglot import exp

Sql: TypeAlias = exp.Expression
# What every query calls the table. SQLite would take a bare name in quotes for text if no column had it.
ALIAS = "t"
# A chain nests once for each link, and SQLite's limit on nesting is 1,000.
_LONGEST_CHAIN = 64
_OPERATORS: dict[str, type[Sql]] = {
    "<": exp.LT,
    "<=": exp.LTE,
    "==": exp.EQ,
    "!=": exp.NEQ,
    ">=": exp.GTE,
    ">": exp.GT,
    "+": exp.Add,
    "-": exp.Sub,
    "*": exp.Mul,
    "%": exp.Mod,
    "||": exp.DPipe,
    "glob": exp.Glob,
    "~": exp.RegexpLike,
}


def _enclosed(sql: Sql) -> Sql:
    return exp.Paren(this=sql) if isinstance(sql, exp.Binary | exp.Not | exp.Predicate) else sql


def column(name: str, table: str | None = None) -> Sql:
    return exp.column(name, table, quoted=True)


def table_column(name: str) -> exp.Column:
    return exp.Column(this=exp.to_identifier(name, quoted=True), table=exp.to_identifier(ALIAS))


def free_prefix(names: Collection[str]) -> str:
    """With a number after it, it is none of these names."""
    prefix = "n"
    while any(name.lower().startswith(prefix) and name[len(prefix) :].isdigit() for name in names):
        prefix += "_"
    return prefix


def template(text: str, dialect: str | None = None, /, **parts: Sql) -> Sql:
    """Constant SQL for one dialect, with a name or a value in place of each `{part}`."""
    return exp.Var(this=text.format_map({name: part.sql(dialect) for name, part in parts.items()}))


def binary(left: Sql, sign: str, right: Sql) -> Sql:
    if sign == "/":  # As the database divides, with no cast round it.
        return exp.Div(this=_enclosed(left), expression=_enclosed(right), typed=True)
    return _OPERATORS[sign](this=_enclosed(left), expression=_enclosed(right))


def call(function: str, *operands: Sql) -> Sql:
    """A function by the name that the database has for it."""
    return exp.Anonymous(this=function, expressions=list(operands))


def cast(sql: Sql, type_: "exp.DType") -> Sql:
    return exp.Cast(this=sql, to=exp.DataType(this=type_))


def integer(value: int) -> Sql:
    return exp.Paren(this=exp.Literal.number(value)) if value < 0 else exp.Literal.number(value)


def string(value: str) -> Sql:
    return exp.Literal.string(value)


def boolean(value: bool) -> Sql:
    return exp.Boolean(this=value)


def case(test: Sql, body: Sql, otherwise: Sql | None = None) -> Sql:
    return exp.Case(ifs=[exp.If(this=test, true=body)], default=otherwise)


def is_in(sql: Sql, values: Iterable[Sql]) -> Sql:
    return exp.In(this=_enclosed(sql), expressions=list(values))


def is_null(sql: Sql) -> Sql:
    return exp.Is(this=_enclosed(sql), expression=exp.Null())


def is_not_null(sql: Sql) -> Sql:
    return exp.Is(this=_enclosed(sql), expression=exp.Not(this=exp.Null()))


def not_(sql: Sql) -> Sql:
    """SQL's own NOT, which leaves NULL as it is."""
    return exp.Not(this=_enclosed(sql))


def or_false(sql: Sql) -> Sql:
    return sql if isinstance(sql, exp.Is | exp.Boolean) else call("COALESCE", sql, boolean(False))


def unmet(sql: Sql) -> Sql:
    """True where a condition is false or NULL."""
    return not_(or_false(sql))


def all_of(conditions: Iterable[Sql]) -> Sql:
    return _joined(exp.And, [one for one in conditions if one != boolean(True)] or [boolean(True)])


def any_of(conditions: Iterable[Sql]) -> Sql:
    return _joined(exp.Or, [one for one in conditions if one != boolean(False)] or [boolean(False)])


def _joined(kind: type[Sql], conditions: list[Sql]) -> Sql:
    if len(conditions) == 1:
        return conditions[0]
    if len(conditions) > _LONGEST_CHAIN:
        half = len(conditions) // 2
        conditions = [_joined(kind, conditions[:half]), _joined(kind, conditions[half:])]
    terms = (exp.Paren(this=one) if isinstance(one, exp.Connector) else one for one in conditions)
    return functools.reduce(lambda left, right: kind(this=left, expression=right), terms)


def count_where(condition: Sql) -> Sql:
    counted = exp.Count(this=exp.Star())
    if isinstance(condition, exp.Boolean):
        return counted if condition.this else integer(0)
    return exp.Filter(this=counted, expression=exp.Where(this=condition))


def named(sql: Sql, name: str) -> Sql:
    return exp.Alias(this=sql, alias=exp.to_identifier(name, quoted=True))

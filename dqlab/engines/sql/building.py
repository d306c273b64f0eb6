"""Pieces of SQL. SQLGlot writes every name and value."""

from sqlglot import exp

# What every query calls the table. SQLite would take a bare name in quotes for text if no column had it.
ALIAS = "t"


def column(name: str) -> exp.Column:
    return exp.Column(this=exp.to_identifier(name, quoted=True), table=exp.to_identifier(ALIAS))


def call(function: str, *arguments: exp.Expression | str | int) -> exp.Expression:
    """A function by the name that the database has for it, which SQLGlot then does not translate."""
    return exp.Anonymous(this=function, expressions=[exp.convert(one, copy=True) for one in arguments])


def template(text: str, dialect: str | None = None, /, **parts: exp.Expression) -> exp.Expression:
    """Constant SQL for one dialect, with a name or a value in place of each `{part}`."""
    return exp.Var(this=text.format_map({name: part.sql(dialect) for name, part in parts.items()}))


def named(value: exp.Expression, name: str) -> exp.Alias:
    return exp.Alias(this=value.copy(), alias=exp.to_identifier(name, quoted=True))

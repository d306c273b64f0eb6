"""The rules. Each function takes these options too, by keyword:

- `max_share` or `max_count`: the failing rows that are tolerated; for a rule of batches, windows and groups.
- `where`: only the rows that meet a condition, such as "origin == 'JFK' and distance > 500".
- `by`: a column or a list, whose groups are judged one by one.
- `per`: the batch that it expects, as {"time": column, "window": "1D", "tz": zone, "rows": 900}.
- `severity`: "error" or "warning". `name`: what reports call it.
"""

import dataclasses
from collections.abc import Mapping
from typing import Any

import pandas as pd

from dqlab.quality import DataQuality
from dqlab.table.labels import find_column
from dqlab.validation import arguments as parsers
from dqlab.validation.checks.functions import available
from dqlab.validation.checks.references import reference_in
from dqlab.validation.context import ValidationContext
from dqlab.validation.rule import Rule, make

__all__ = [
    "Rule",
    "available",
    "between",
    "compare",
    "correlation",
    "determines",
    "drift",
    "expected_groups",
    "foreign_key",
    "frequency",
    "freshness",
    "has_type",
    "increasing",
    "length",
    "matches",
    "max_gap",
    "metric",
    "no_leakage",
    "no_spikes",
    "not_flat",
    "not_null",
    "one_of",
    "primary_key",
    "row_count",
    "same_sign",
    "satisfies",
    "schema",
    "unique",
]


def __dir__() -> list[str]:
    return __all__


def _rule(kind: str, options: dict[str, Any], **given: Any) -> Rule:
    return make(kind, given | options)


def _spread(columns: tuple[Any, ...]) -> list[Any]:
    """Labels given one after another, or as one list."""
    return (
        list(columns[0]) if len(columns) == 1 and isinstance(columns[0], list | pd.Index) else list(columns)
    )


def not_null(column: Any, **options: Any) -> Rule:
    """No value is missing. The other rules of rows let a missing value pass, but for `primary_key`."""
    return _rule("not_null", options, column=column)


def has_type(column: Any, type: str, *, parse: bool = False, **options: Any) -> Rule:
    """Each value is a "number", "integer", "boolean", "text", "timestamp", "duration" or "nested".

    With `parse`, text that reads as a number, a boolean or a date counts as one.
    """
    return _rule("has_type", options, column=column, type=type, parse=parse)


def between(
    column: Any, low: Any = None, high: Any = None, *, inclusive: str = "both", **options: Any
) -> Rule:
    """Each value lies in a range of numbers, times or durations. `inclusive` is as in pandas."""
    return _rule("between", options, column=column, low=low, high=high, inclusive=inclusive)


def one_of(column: Any, values: Any, **options: Any) -> Rule:
    """Each value is in a list."""
    return _rule("one_of", options, column=column, values=values)


def matches(column: Any, pattern: Any, **options: Any) -> Rule:
    """The whole of each value matches a regular expression, in RE2's syntax."""
    return _rule("matches", options, column=column, pattern=pattern)


def length(column: Any, low: int | None = None, high: int | None = None, **options: Any) -> Rule:
    """Each value has from `low` to `high` characters."""
    return _rule("length", options, column=column, low=low, high=high)


def unique(*columns: Any, across_batches: bool = False, **options: Any) -> Rule:
    """No row repeats the values of an earlier one. `across_batches`: nor those a DataQuality has seen."""
    return _rule("unique", options, columns=_spread(columns), across_batches=across_batches)


def primary_key(*columns: Any, across_batches: bool = False, **options: Any) -> Rule:
    """As `unique`, and no value is missing."""
    return _rule("primary_key", options, columns=_spread(columns), across_batches=across_batches)


def foreign_key(columns: Any, table: Any, references: Any = None, **options: Any) -> Rule:
    """Each row's values are those of a row in another table, whose columns are `references` or the same.

    `table` is a name, for `validate(data, tables={name: frame})`; or a frame; or {name: frame}.
    """
    data = None
    if isinstance(table, Mapping) and len(table) == 1:
        [(table, data)] = table.items()
    elif not isinstance(table, str):
        theirs = parsers.labels(columns if references is None else references, "references")
        table, data = "_".join([*map(str, theirs), "table"]), table
    rule = _rule("foreign_key", options, columns=columns, table=table, references=references)
    return rule if data is None else dataclasses.replace(rule, _table=ValidationContext.of(data))


def compare(left: Any, operator: str, right: Any, **options: Any) -> Rule:
    """In each row, one column is "<", "<=", "==", "!=", ">=" or ">" another."""
    return _rule("compare", options, left=left, operator=operator, right=right)


def same_sign(left: Any, right: Any, *, opposite: bool = False, **options: Any) -> Rule:
    """In each row, two columns have the same sign, or opposite signs. Zero goes with either."""
    return _rule("same_sign", options, left=left, right=right, opposite=opposite)


def determines(columns: Any, dependent: Any, **options: Any) -> Rule:
    """A functional dependency: rows that agree in `columns` agree in `dependent`. The minority fails."""
    return _rule("determines", options, columns=columns, dependent=dependent)


def increasing(column: Any, *, strict: bool = False, **options: Any) -> Rule:
    """No value is below the one before it; with `strict`, nor equal to it."""
    return _rule("increasing", options, column=column, strict=strict)


def no_spikes(column: Any, size: float, *, time: Any = None, **options: Any) -> Rule:
    """No value, or up to three in a row, jumps by over `size` and back. Rows go by `time`, if given."""
    return _rule("no_spikes", options, column=column, size=size, time=time)


def not_flat(column: Any, max_rows: int, *, time: Any = None, ignore: Any = None, **options: Any) -> Rule:
    """No value, but those to `ignore`, stays for more than `max_rows`. Its repeats then fail."""
    return _rule("not_flat", options, column=column, max_rows=max_rows, time=time, ignore=ignore)


def satisfies(function: Any, *columns: Any, arguments: Any = None, **options: Any) -> Rule:
    """A function gives True for each good row. It gets a Series for each column, or else the frame.

    It may be given by name: see `available` and `dqlab.define_rule`. `arguments` are its keywords.
    """
    return _rule("satisfies", options, function=function, columns=_spread(columns), arguments=arguments)


def schema(columns: Any, *, exact: bool = False, **options: Any) -> Rule:
    """The batch has these columns: a list, or a dict of their kinds. With `exact`, it has no others."""
    return _rule("schema", options, columns=columns, exact=exact)


def row_count(low: int | None = None, high: int | None = None, **options: Any) -> Rule:
    """The batch has from `low` to `high` rows."""
    return _rule("row_count", options, low=low, high=high)


def expected_groups(columns: Any, groups: Any, *, min_rows: int = 1, **options: Any) -> Rule:
    """The batch has rows for each of these values, or tuples of values."""
    return _rule("expected_groups", options, columns=columns, groups=groups, min_rows=min_rows)


def metric(metric: Any, *columns: Any, low: Any = None, high: Any = None, **options: Any) -> Rule:
    """Any metric of the batch lies in a band. Its own keywords, such as `q`, go here or in `arguments`."""
    own = {name: options.pop(name) for name in ("q", "value") if name in options}
    options["arguments"] = parsers.keywords(options.get("arguments"), "arguments") | own
    return _rule("metric", options, metric=metric, columns=_spread(columns), low=low, high=high)


def correlation(left: Any, right: Any, low: Any = None, high: Any = None, **options: Any) -> Rule:
    """The batch's Pearson correlation of two columns lies in a band."""
    return _rule("correlation", options, left=left, right=right, low=low, high=high)


def drift(column: Any, reference: Any, *, max_distance: float = 0.1, **options: Any) -> Rule:
    """The column is distributed like that of a reference: a table, a Series or a DataQuality.

    The distance is Kolmogorov and Smirnov's for numbers and times, and else the total variation.
    It also fails on a few percent of new gaps, or of numbers far outside the reference's.
    """
    if not isinstance(reference, Mapping):
        if isinstance(reference, pd.Series | list):
            reference = pd.DataFrame({0: reference}).set_axis(pd.Index([column], tupleize_cols=False), axis=1)
        state = (
            reference if isinstance(reference, DataQuality) else DataQuality(reference, time=None)
        )._state
        reference = reference_in(state, find_column(column, state.schema.keys))
    return _rule("drift", options, column=column, reference=reference, max_distance=max_distance)


def max_gap(column: Any, longest: Any, **options: Any) -> Rule:
    """No two stamps that follow each other in time are further apart than `longest`."""
    return _rule("max_gap", options, column=column, longest=longest)


def frequency(column: Any, every: Any, **options: Any) -> Rule:
    """The usual step between distinct stamps is `every`, to within a tenth."""
    return _rule("frequency", options, column=column, every=every)


def freshness(column: Any, max_age: Any, *, tz: str | None = None, **options: Any) -> Rule:
    """The newest stamp is at most `max_age` old.

    Parameters
    ----------
    column
        A column of timestamps, or of ISO 8601 text.
    max_age
        A duration, such as "2h".
    tz
        The zone of stamps that have none. Without it, that of the DataQuality, or else this machine's.
    """
    return _rule("freshness", options, column=column, max_age=max_age, tz=tz)


def no_leakage(target: Any, *, max_strength: float = 0.9, ignore: Any = None, **options: Any) -> Rule:
    """No single column explains more than this share of the target, on rows that it was not fitted to."""
    return _rule("no_leakage", options, target=target, max_strength=max_strength, ignore=ignore)

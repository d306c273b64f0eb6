"""The functions that make rules. Each also takes the keywords of `RuleOptions`, such as `where` and `by`."""

import dataclasses
import inspect
import re
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Literal, ParamSpec, TypeAlias, Unpack

import pandas as pd

from dqlab.common import errors
from dqlab.common.arguments import keywords
from dqlab.common.types import Columns, DurationLike, TableLike, TimeLike
from dqlab.quality import DataQuality
from dqlab.table.labels import find_column
from dqlab.validation.arguments import checked_labels
from dqlab.validation.checks import KINDS
from dqlab.validation.checks.functions import available
from dqlab.validation.checks.references import reference_in
from dqlab.validation.context import ValidationContext
from dqlab.validation.rule import Rule, RuleOptions, make

__all__ = [
    "Rule",
    "RuleOptions",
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

Limit: TypeAlias = float | TimeLike | DurationLike
P = ParamSpec("P")


def __dir__() -> list[str]:
    return __all__


def __getattr__(kind: str) -> Callable[..., Rule]:
    """A registered check needs no function here: it gets one that takes its arguments."""
    if kind not in KINDS:
        raise AttributeError(
            f"module {__name__!r} has no attribute {kind!r}", name=kind, obj=inspect.getmodule(_rule)
        )
    names, spreads = KINDS[kind].positional, KINDS[kind].spreads_columns

    def function(*values: object, **given: object) -> Rule:
        if spreads:
            values = (*values[: len(names) - 1], _spread(values[len(names) - 1 :]))
        if len(values) > len(names):
            raise errors.BadType(
                f"{kind} takes only {', '.join(names)} by position. Name its other arguments."
            )
        return make(kind, dict(zip(names, values, strict=False)) | given)

    return function


def _with_options(function: Callable[P, Rule]) -> Callable[P, Rule]:
    """Spells out `**options` in the signature and the docstring, for help() and for completion."""
    signature = inspect.signature(function)
    *own, _ = signature.parameters.values()
    shared = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        for name, annotation in RuleOptions.__annotations__.items()
    ]
    vars(function)["__signature__"] = signature.replace(parameters=[*own, *shared])
    described = (inspect.getdoc(RuleOptions) or "").partition("----------\n")[2]
    function.__doc__ = (inspect.getdoc(function) or "").replace(
        "\n\nExamples\n", f"\n{described}\n\nExamples\n"
    )
    return function


def _rule(kind: str, options: RuleOptions, **given: object) -> Rule:
    return make(kind, {**given, **options})


def _spread(columns: tuple[object, ...]) -> list[object]:
    """Labels given one after another, or as one list."""
    return (
        list(columns[0]) if len(columns) == 1 and isinstance(columns[0], list | pd.Index) else list(columns)
    )


@_with_options
def not_null(column: Hashable, **options: Unpack[RuleOptions]) -> Rule:
    """No value is missing.

    The other rules of rows let a missing value pass, but for `primary_key`.

    Parameters
    ----------
    column
        The column's label.

    Examples
    --------
    >>> frame = pd.DataFrame({"a": [1, None, 3]})
    >>> rule = dqlab.rules.not_null("a")
    >>> dqlab.Suite(rule).validate(frame).failing_rows().index.tolist()
    [1]
    """
    return _rule("not_null", options, column=column)


@_with_options
def has_type(column: Hashable, type: str, *, parse: bool = False, **options: Unpack[RuleOptions]) -> Rule:
    """Each value is of one type.

    Parameters
    ----------
    column
        The column's label.
    type
        "number", "integer", "boolean", "text", "timestamp", "duration" or "nested".
    parse
        Whether text that reads as a number, a boolean or a date counts as one.

    Examples
    --------
    >>> frame = pd.DataFrame({"a": ["1", "2.5", "x"]})
    >>> rule = dqlab.rules.has_type("a", "integer", parse=True)
    >>> dqlab.Suite(rule).validate(frame).failing_rows().index.tolist()
    [1, 2]
    """
    return _rule("has_type", options, column=column, type=type, parse=parse)


@_with_options
def between(
    column: Hashable,
    low: Limit | None = None,
    high: Limit | None = None,
    *,
    inclusive: Literal["both", "left", "right", "neither"] = "both",
    **options: Unpack[RuleOptions],
) -> Rule:
    """Each value lies in a range of numbers, times or durations.

    Parameters
    ----------
    column
        The column's label.
    low, high
        The ends, such as 0, "2024-01-01" or "90min". One may be left out.
    inclusive
        The ends that belong to the range, as in pandas.

    Examples
    --------
    >>> frame = pd.DataFrame({"a": [0, 5, 7]})
    >>> rule = dqlab.rules.between("a", 0, 5)
    >>> dqlab.Suite(rule).validate(frame).failing_rows().index.tolist()
    [2]
    """
    return _rule("between", options, column=column, low=low, high=high, inclusive=inclusive)


@_with_options
def one_of(column: Hashable, values: Iterable[object], **options: Unpack[RuleOptions]) -> Rule:
    """Each value is in a list.

    Parameters
    ----------
    column
        The column's label.
    values
        The values that are allowed.

    Examples
    --------
    >>> frame = pd.DataFrame({"size": ["S", "XL"]})
    >>> rule = dqlab.rules.one_of("size", ["S", "M"])
    >>> dqlab.Suite(rule).validate(frame).failing_rows().index.tolist()
    [1]
    """
    return _rule("one_of", options, column=column, values=values)


@_with_options
def matches(column: Hashable, pattern: str | re.Pattern[str], **options: Unpack[RuleOptions]) -> Rule:
    """The whole of each value matches a regular expression.

    Parameters
    ----------
    column
        The column's label.
    pattern
        In RE2's syntax, which has no look-ahead, look-behind or back-references.

    Examples
    --------
    >>> frame = pd.DataFrame({"code": ["JFK", "JFK2"]})
    >>> rule = dqlab.rules.matches("code", "[A-Z]{3}")
    >>> dqlab.Suite(rule).validate(frame).failing_rows().index.tolist()
    [1]
    """
    return _rule("matches", options, column=column, pattern=pattern)


@_with_options
def length(
    column: Hashable, low: int | None = None, high: int | None = None, **options: Unpack[RuleOptions]
) -> Rule:
    """Each value has a number of characters within a range.

    Parameters
    ----------
    column
        The column's label.
    low, high
        The fewest and the most characters. One may be left out.

    Examples
    --------
    >>> frame = pd.DataFrame({"code": ["JFK", "JFK2"]})
    >>> rule = dqlab.rules.length("code", high=3)
    >>> dqlab.Suite(rule).validate(frame).failing_rows().index.tolist()
    [1]
    """
    return _rule("length", options, column=column, low=low, high=high)


@_with_options
def unique(
    *columns: Columns, across_batches: bool | Literal["once accepted"] = False, **options: Unpack[RuleOptions]
) -> Rule:
    """No row repeats the key of an earlier one.

    Parameters
    ----------
    *columns
        The labels of the key's columns, one after another or as a list.
    across_batches
        Whether a key also must not repeat one that the DataQuality has seen in an earlier batch.

    Examples
    --------
    >>> frame = pd.DataFrame({"id": [7, 7, None]})
    >>> rule = dqlab.rules.unique("id")
    >>> dqlab.Suite(rule).validate(frame).failing_rows().index.tolist()
    [1]
    """
    return _rule("unique", options, columns=_spread(columns), across_batches=across_batches)


@_with_options
def primary_key(
    *columns: Columns, across_batches: bool | Literal["once accepted"] = False, **options: Unpack[RuleOptions]
) -> Rule:
    """Each row has a whole key, and does not repeat that of an earlier row.

    Parameters
    ----------
    *columns
        The labels of the key's columns, one after another or as a list.
    across_batches
        Whether a key also must not repeat one that the DataQuality has seen in an earlier batch.

    Examples
    --------
    >>> frame = pd.DataFrame({"id": [7, 7, None]})
    >>> rule = dqlab.rules.primary_key("id")
    >>> dqlab.Suite(rule).validate(frame).failing_rows().index.tolist()
    [1, 2]
    """
    return _rule("primary_key", options, columns=_spread(columns), across_batches=across_batches)


@_with_options
def foreign_key(
    columns: Columns,
    table: str | TableLike | Mapping[str, TableLike],
    references: Columns | None = None,
    **options: Unpack[RuleOptions],
) -> Rule:
    """Each row's key is that of a row in another table.

    Parameters
    ----------
    columns
        The label of the key's column, or a list of labels.
    table
        A frame, or `{name: frame}`, or a name for `validate(data, tables={name: frame})`.
    references
        The other table's columns, if they have other labels.

    Examples
    --------
    >>> frame = pd.DataFrame({"shop": [2, 3]})
    >>> rule = dqlab.rules.foreign_key("shop", pd.DataFrame({"id": [1, 2]}), "id")
    >>> dqlab.Suite(rule).validate(frame).failing_rows().index.tolist()
    [1]
    """
    data = None
    if isinstance(table, Mapping) and len(table) == 1:
        [(table, data)] = table.items()
    elif not isinstance(table, str):
        theirs = checked_labels(columns if references is None else references, "references")
        table, data = "_".join([*map(str, theirs), "table"]), table
    rule = _rule("foreign_key", options, columns=columns, table=table, references=references)
    return rule if data is None else dataclasses.replace(rule, _table=ValidationContext.of(data))


@_with_options
def compare(left: Hashable, operator: str, right: Hashable, **options: Unpack[RuleOptions]) -> Rule:
    """In each row, one column compares in a given way with another.

    Parameters
    ----------
    left
        The first column's label.
    operator
        "<", "<=", "==", "!=", ">=" or ">".
    right
        The second column's label.

    Examples
    --------
    >>> frame = pd.DataFrame({"start": [1, 5], "end": [2, 4]})
    >>> rule = dqlab.rules.compare("start", "<=", "end")
    >>> dqlab.Suite(rule).validate(frame).failing_rows().index.tolist()
    [1]
    """
    return _rule("compare", options, left=left, operator=operator, right=right)


@_with_options
def same_sign(
    left: Hashable, right: Hashable, *, opposite: bool = False, **options: Unpack[RuleOptions]
) -> Rule:
    """In each row, two columns have the same sign. Zero goes with either.

    Parameters
    ----------
    left, right
        The labels of the two columns.
    opposite
        Whether the signs must differ instead.

    Examples
    --------
    >>> frame = pd.DataFrame({"qty": [-1, 2], "total": [-5, -9]})
    >>> rule = dqlab.rules.same_sign("qty", "total")
    >>> dqlab.Suite(rule).validate(frame).failing_rows().index.tolist()
    [1]
    """
    return _rule("same_sign", options, left=left, right=right, opposite=opposite)


@_with_options
def determines(columns: Columns, dependent: Hashable, **options: Unpack[RuleOptions]) -> Rule:
    """A functional dependency: rows that agree in some columns agree in another. The minority fails.

    Parameters
    ----------
    columns
        The label of the column that decides, or a list of labels.
    dependent
        The label of the column that follows from them.

    Examples
    --------
    >>> frame = pd.DataFrame({"zip": [1, 1, 1], "city": ["Olso", "Oslo", "Oslo"]})
    >>> rule = dqlab.rules.determines("zip", "city")
    >>> dqlab.Suite(rule).validate(frame).failing_rows().index.tolist()
    [0]
    """
    return _rule("determines", options, columns=columns, dependent=dependent)


@_with_options
def increasing(column: Hashable, *, strict: bool = False, **options: Unpack[RuleOptions]) -> Rule:
    """No value is below the one before it.

    Parameters
    ----------
    column
        The column's label.
    strict
        Whether a value that equals the one before it fails too.

    Examples
    --------
    >>> frame = pd.DataFrame({"a": [1, 3, 2, 4]})
    >>> rule = dqlab.rules.increasing("a")
    >>> dqlab.Suite(rule).validate(frame).failing_rows().index.tolist()
    [2]
    """
    return _rule("increasing", options, column=column, strict=strict)


@_with_options
def no_spikes(
    column: Hashable, size: float, *, time: Hashable | None = None, **options: Unpack[RuleOptions]
) -> Rule:
    """No value, or up to three in a row, jumps away and back.

    Parameters
    ----------
    column
        The column's label.
    size
        The largest jump that is allowed.
    time
        The column that puts the rows in order. Without it, they are taken as they come.

    Examples
    --------
    >>> frame = pd.DataFrame({"temp": [20, 21, 90, 21, 22]})
    >>> rule = dqlab.rules.no_spikes("temp", 10)
    >>> dqlab.Suite(rule).validate(frame).failing_rows().index.tolist()
    [2]
    """
    return _rule("no_spikes", options, column=column, size=size, time=time)


@_with_options
def not_flat(
    column: Hashable,
    max_rows: int,
    *,
    time: Hashable | None = None,
    ignore: Iterable[object] | None = None,
    **options: Unpack[RuleOptions],
) -> Rule:
    """No value stays the same for too long, as that of a stuck sensor does. Its repeats then fail.

    Parameters
    ----------
    column
        The column's label.
    max_rows
        The most rows in a run of one value.
    time
        The column that puts the rows in order. Without it, they are taken as they come.
    ignore
        Values that may stay, such as 0 for rain.

    Examples
    --------
    >>> frame = pd.DataFrame({"temp": [20, 21, 21, 21]})
    >>> rule = dqlab.rules.not_flat("temp", 2)
    >>> dqlab.Suite(rule).validate(frame).failing_rows().index.tolist()
    [2, 3]
    """
    return _rule("not_flat", options, column=column, max_rows=max_rows, time=time, ignore=ignore)


@_with_options
def satisfies(
    function: str | Callable[..., object],
    *columns: Columns,
    arguments: Mapping[str, object] | None = None,
    **options: Unpack[RuleOptions],
) -> Rule:
    """A function gives True for each good row.

    Parameters
    ----------
    function
        A function, or the name of one: see `available` and `dqlab.define_rule`.
    *columns
        The function gets a Series for each of these columns. With none, it gets the frame.
    arguments
        Keywords for the function.

    Examples
    --------
    >>> frame = pd.DataFrame({"n": [2, 3]})
    >>> rule = dqlab.rules.satisfies(lambda n: n % 2 == 0, "n")
    >>> dqlab.Suite(rule).validate(frame).failing_rows().index.tolist()
    [1]
    """
    return _rule("satisfies", options, function=function, columns=_spread(columns), arguments=arguments)


@_with_options
def schema(
    columns: Columns | Mapping[Hashable, str], *, exact: bool = False, **options: Unpack[RuleOptions]
) -> Rule:
    """The batch has these columns. Of the shared options, it takes only `severity` and `name`.

    Parameters
    ----------
    columns
        A list of labels, or a dict from labels to kinds such as "number", "text" or "any".
    exact
        Whether any other column is a failure.

    Examples
    --------
    >>> frame = pd.DataFrame({"a": ["x"]})
    >>> rule = dqlab.rules.schema({"a": "number"})
    >>> dqlab.Suite(rule).validate(frame).to_frame()["message"].item()
    'a is of kind text, not number.'
    """
    return _rule("schema", options, columns=columns, exact=exact)


@_with_options
def row_count(low: int | None = None, high: int | None = None, **options: Unpack[RuleOptions]) -> Rule:
    """The batch has a number of rows within a range.

    Parameters
    ----------
    low, high
        The fewest and the most rows. One may be left out.

    Examples
    --------
    >>> frame = pd.DataFrame({"a": [1, 2]})
    >>> rule = dqlab.rules.row_count(low=10)
    >>> dqlab.Suite(rule).validate(frame).passed
    False
    """
    return _rule("row_count", options, low=low, high=high)


@_with_options
def expected_groups(
    columns: Columns, groups: Iterable[object], *, min_rows: int = 1, **options: Unpack[RuleOptions]
) -> Rule:
    """The batch has rows for each of some groups.

    Parameters
    ----------
    columns
        The label of the column that names the groups, or a list of labels.
    groups
        Its values or, for several columns, tuples of values.
    min_rows
        The fewest rows that each group must have.

    Examples
    --------
    >>> frame = pd.DataFrame({"shop": ["north"]})
    >>> rule = dqlab.rules.expected_groups("shop", ["north", "south"])
    >>> dqlab.Suite(rule).validate(frame).passed
    False
    """
    return _rule("expected_groups", options, columns=columns, groups=groups, min_rows=min_rows)


@_with_options
def metric(
    metric: str | Callable[..., object],
    *columns: Columns,
    low: Limit | None = None,
    high: Limit | None = None,
    q: float | None = None,
    value: object = ...,
    arguments: Mapping[str, object] | None = None,
    **options: Unpack[RuleOptions],
) -> Rule:
    """A metric of the batch lies in a band.

    Parameters
    ----------
    metric
        The name of any metric, such as "mean", or a function.
    *columns
        The labels of the columns that it measures.
    low, high
        The ends of the band. One may be left out.
    q
        For "quantile": which one, from 0 to 1.
    value
        For "share": the value whose share of the rows is measured.
    arguments
        Any other keywords of the metric.

    Examples
    --------
    >>> frame = pd.DataFrame({"a": [1, 5]})
    >>> rule = dqlab.rules.metric("mean", "a", high=2)
    >>> dqlab.Suite(rule).validate(frame).to_frame()["message"].item()
    'The mean of a is 3.'
    """
    own = keywords(arguments, "arguments")
    if q is not None:
        own["q"] = q
    if value is not ...:
        own["value"] = value
    return _rule(
        "metric", options, metric=metric, columns=_spread(columns), low=low, high=high, arguments=own
    )


@_with_options
def correlation(
    left: Hashable,
    right: Hashable,
    low: float | None = None,
    high: float | None = None,
    **options: Unpack[RuleOptions],
) -> Rule:
    """The batch's Pearson correlation of two columns lies in a band.

    Parameters
    ----------
    left, right
        The labels of the two columns.
    low, high
        The ends of the band, from -1 to 1. One may be left out.

    Examples
    --------
    >>> frame = pd.DataFrame({"a": [1, 2, 3], "b": [2, 4, 7]})
    >>> rule = dqlab.rules.correlation("a", "b", low=0.9)
    >>> dqlab.Suite(rule).validate(frame).passed
    True
    """
    return _rule("correlation", options, left=left, right=right, low=low, high=high)


@_with_options
def drift(
    column: Hashable,
    reference: TableLike | pd.Series | list[object] | DataQuality | Mapping[str, object],
    *,
    max_distance: float = 0.1,
    **options: Unpack[RuleOptions],
) -> Rule:
    """The column is distributed like that of a reference.

    It also fails on a few percent of new gaps, or of numbers far outside the reference's.

    Parameters
    ----------
    column
        The column's label.
    reference
        A table, a Series or a DataQuality. The rule keeps only a few counts of it.
    max_distance
        From 0 to 1: the Kolmogorov-Smirnov distance for numbers and times, and else the total variation.

    Examples
    --------
    >>> frame = pd.DataFrame({"a": range(50, 150)})
    >>> rule = dqlab.rules.drift("a", pd.Series(range(100)))
    >>> dqlab.Suite(rule).validate(frame).passed
    False
    """
    if not isinstance(reference, Mapping):
        if isinstance(reference, pd.Series | list):
            reference = pd.DataFrame({0: reference}).set_axis(pd.Index([column], tupleize_cols=False), axis=1)
        quality = reference if isinstance(reference, DataQuality) else DataQuality(reference, time=None)
        reference = reference_in(quality._state, find_column(column, quality._state.schema.keys))
    return _rule("drift", options, column=column, reference=reference, max_distance=max_distance)


@_with_options
def max_gap(column: Hashable, longest: DurationLike, **options: Unpack[RuleOptions]) -> Rule:
    """No two stamps that follow each other in time are too far apart.

    Parameters
    ----------
    column
        A column of timestamps, or of ISO 8601 text.
    longest
        The longest gap that is allowed, such as "2h".

    Examples
    --------
    >>> frame = pd.DataFrame({"at": pd.to_datetime(["2024-01-01", "2024-01-02", "2024-01-05"])})
    >>> rule = dqlab.rules.max_gap("at", "2D")
    >>> dqlab.Suite(rule).validate(frame).passed
    False
    """
    return _rule("max_gap", options, column=column, longest=longest)


@_with_options
def frequency(column: Hashable, every: DurationLike, **options: Unpack[RuleOptions]) -> Rule:
    """Distinct stamps usually follow each other by a given step, to within a tenth.

    Parameters
    ----------
    column
        A column of timestamps, or of ISO 8601 text.
    every
        The step, such as "1h".

    Examples
    --------
    >>> frame = pd.DataFrame({"at": pd.to_datetime(["2024-01-01", "2024-01-02", "2024-01-05"])})
    >>> rule = dqlab.rules.frequency("at", "1h")
    >>> dqlab.Suite(rule).validate(frame).passed
    False
    """
    return _rule("frequency", options, column=column, every=every)


@_with_options
def freshness(
    column: Hashable, max_age: DurationLike, *, tz: str | None = None, **options: Unpack[RuleOptions]
) -> Rule:
    """The newest stamp is recent.

    Parameters
    ----------
    column
        A column of timestamps, or of ISO 8601 text.
    max_age
        The greatest age that it may have, such as "2h".
    tz
        The zone of stamps that have none. Without it, that of the DataQuality, or else this machine's.

    Examples
    --------
    >>> frame = pd.DataFrame({"at": pd.to_datetime(["2024-01-01", "2024-01-02", "2024-01-05"])})
    >>> rule = dqlab.rules.freshness("at", "2D")
    >>> dqlab.Suite(rule).validate(frame, now="2024-01-06").passed
    True
    """
    return _rule("freshness", options, column=column, max_age=max_age, tz=tz)


@_with_options
def no_leakage(
    target: Hashable,
    *,
    max_strength: float = 0.9,
    ignore: Columns | None = None,
    **options: Unpack[RuleOptions],
) -> Rule:
    """No single column gives away the target of a model.

    Parameters
    ----------
    target
        The label of the column to be predicted.
    max_strength
        The greatest share of the target that one column may explain, on rows that it was not fitted to.
    ignore
        Columns that are not held against the target.

    Examples
    --------
    >>> frame = pd.DataFrame({"sold": [0, 1] * 100, "paid": [0, 9] * 100})
    >>> rule = dqlab.rules.no_leakage("sold")
    >>> dqlab.Suite(rule).validate(frame).passed
    False
    """
    return _rule("no_leakage", options, target=target, max_strength=max_strength, ignore=ignore)

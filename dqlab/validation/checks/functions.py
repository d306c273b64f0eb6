"""Checks by a function: a user's, or one from a rule pack. A file names the function and never holds it."""

import functools
import inspect
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from importlib import metadata
from typing import TypeVar, Unpack, overload

import numpy as np
import pandas as pd

from dqlab.common import arguments as parsers
from dqlab.common import errors
from dqlab.common.registry import Registry, function_name
from dqlab.common.types import Columns
from dqlab.validation.arguments import checked_labels
from dqlab.validation.checks.base import Marks, RowCheck, argument, named
from dqlab.validation.checks.factory import rule_function, rule_of, spread
from dqlab.validation.data.segments import Segments
from dqlab.validation.rule import Rule, RuleOptions

ENTRY_POINTS = "dqlab.rules"
DEFINED: Registry[Callable[..., object]] = Registry("function")
F = TypeVar("F", bound=Callable[..., object])


@overload
def define_rule(function: F, *, name: str | None = None) -> F: ...
@overload
def define_rule(function: None = None, *, name: str | None = None) -> Callable[[F], F]: ...
def define_rule(function: F | None = None, *, name: str | None = None) -> F | Callable[[F], F]:
    """Register a function as a rule, so that `rules.satisfies` and rule files know it by name.

    Parameters
    ----------
    function
        It gets a Series for each of the rule's columns, and returns True for each good row. It is returned
        unchanged, so this call can be a decorator.
    name
        The name to know it by, if that is not its own.

    Examples
    --------
    >>> @dqlab.define_rule
    ... def even(values):
    ...     return values % 2 == 0
    >>> dqlab.Suite([dqlab.rules.satisfies("even", "n")]).validate(pd.DataFrame({"n": [2, 3]})).passed
    False
    """
    if function is None:
        return functools.partial(define_rule, name=name)
    if not callable(function):
        raise errors.BadType(f"define_rule takes a function, not {function!r}. Its name goes in name=.")
    DEFINED.define(name or function_name(function), function)
    return function


def _pack(entry: metadata.EntryPoint) -> dict[str, Callable[..., object]]:
    module = entry.load()
    return {f"{entry.name}.{name}": getattr(module, name) for name in module.__all__}


def available() -> pd.DataFrame:
    """List the functions that `satisfies` knows by name: those of the installed packs, and the user's.

    Examples
    --------
    >>> "common.email" in dqlab.rules.available()["function"].tolist()
    True
    """
    found = {name: (inspect.getdoc(function) or "") for name, function in DEFINED.items()}
    for entry in metadata.entry_points(group=ENTRY_POINTS):
        try:
            found |= {name: inspect.getdoc(function) or "" for name, function in _pack(entry).items()}
        except Exception as cause:  # One broken pack must not hide the others.
            found[entry.name] = f"This pack cannot be loaded: {type(cause).__name__}: {cause}"
    return pd.DataFrame({"function": list(found), "meaning": [t.partition("\n")[0] for t in found.values()]})


@functools.lru_cache(maxsize=64)
def _from_pack(name: str) -> Callable[..., object]:
    for entry in metadata.entry_points(group=ENTRY_POINTS, name=name.partition(".")[0]):
        if name in (pack := _pack(entry)):
            return pack[name]
    advice = "Define it with @dqlab.define_rule, or install its pack, before the check."
    raise errors.UnknownName(f"{errors.unknown('function', name, available()['function'])} {advice}")


def _function(value: object, name: str) -> object:
    if not isinstance(value, str) and not callable(value):
        raise errors.BadType(f"{name} must be a function, or the name of one, not {value!r}.")
    return DEFINED.name_of(value) or value


@rule_function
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
    return rule_of(Satisfies, options, function=function, columns=spread(columns), arguments=arguments)


@dataclass(frozen=True)
class Satisfies(RowCheck):
    """The function gets one group or window at a time and, with columns, only rows that have them all."""

    kind = "satisfies"
    title = "A named check"
    function: str | Callable[..., object] = argument(_function, title="Check", holds="function")
    columns: list[Hashable] | None = argument(checked_labels, None, title="Column", holds="column")
    arguments: dict[str, object] | None = argument(parsers.keywords, None)

    @property
    def reads_all_columns(self) -> bool:
        return not self.columns

    @property
    def topic(self) -> str:
        return self.function if isinstance(self.function, str) else function_name(self.function)

    def user_functions(self) -> dict[str, Callable[..., object]]:
        function = self.function if callable(self.function) else DEFINED.get(self.function)
        return {self.topic: function} if function else {}

    @property
    def outside_needs(self) -> list[str]:
        return [f"the function {self.function!r} (@dqlab.define_rule)"] if self.function in DEFINED else []

    def sentence(self) -> str:
        return f"{named(self.columns) if self.columns else 'each row'} must satisfy {self.topic}"

    def marks(self, parts: Segments) -> Marks:
        context, function = parts.context, self.function
        function = DEFINED.get(function) or _from_pack(function) if isinstance(function, str) else function
        table, tested = context.table, context.complete(self.labels)
        if not len(rows := np.flatnonzero(tested)):
            return Marks(rows, tested)
        table, good = table.take(rows), np.ones(len(rows), dtype=bool)
        whole = [table.to_series(context.key(label)) for label in self.columns or ()] or [table.to_frame()]
        is_cut = parts.count > 1
        for own in pd.Series(rows).groupby(parts.of_row[rows]).indices.values() if is_cut else [slice(None)]:
            given = [held.take(own) for held in whole] if is_cut else whole
            index = given[0].index  # Taken first, as the function may change its copy.
            good[own] = _as_mask(function(*given, **(self.arguments or {})), index, self.topic)
        return Marks(rows[~good], tested)


def _as_mask(answer: bool | pd.Series | np.ndarray, index: pd.Index, name: str) -> np.ndarray:
    if isinstance(answer, bool | np.bool_):
        return np.full(len(index), answer)
    if np.ndim(answer) != 1 or len(answer) != len(index):
        raise errors.BadValue(f"{name} must return True or False for each of the {len(index):,} rows.")
    series = pd.Series(answer)
    if pd.api.types.infer_dtype(series, skipna=True) != "boolean":
        raise errors.BadValue(f"{name} must return True or False for each row, not {series.dtype} values.")
    if isinstance(answer, pd.Series) and index.is_unique and answer.index.isin(index).all():
        series = answer.reindex(index)  # The function may have sorted its rows.
    return series.astype("boolean").to_numpy(dtype=bool, na_value=False)

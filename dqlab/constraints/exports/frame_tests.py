"""Rules and filters in plain pandas, for the checks that pandera lacks."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dqlab.constraints import where
from dqlab.constraints.checks.values import INTEGER
from dqlab.constraints.comparing import OPERATORS
from dqlab.constraints.rule import Rule
from dqlab.tables import kinds

KINDS = (
    *("not_null", "has_type", "between", "one_of", "matches", "length"),
    *("unique", "primary_key", "compare", "same_sign", "increasing"),
)
_INFERRED = {
    kinds.NUMBER: ("integer", "floating", "mixed-integer-float", "decimal"),
    kinds.BOOLEAN: ("boolean",),
    kinds.TEXT: ("string",),
    kinds.TIMESTAMP: ("datetime64", "datetime", "date"),
    kinds.DURATION: ("timedelta64", "timedelta"),
}


def has_times(values: Sequence[Any]) -> bool:
    """Text that starts like a date is one, beside a column of times."""
    return any(
        isinstance(v, pd.Timestamp | pd.Timedelta) or (isinstance(v, str) and v[:4].isdigit() and "-" in v)
        for v in values
    )


def of_type(values: pd.Series, kind: str) -> np.ndarray:
    values = _plain(values)
    if kind == INTEGER:
        good = of_type(values, kinds.NUMBER)
        good[good.copy()] = values[good].to_numpy(float) % 1 == 0
        return good
    if kind == kinds.NESTED:
        return np.array([pd.api.types.is_list_like(value) for value in values], dtype=bool)
    if pd.api.types.infer_dtype(values) in _INFERRED[kind]:
        return np.ones(len(values), dtype=bool)
    return np.array([pd.api.types.infer_dtype([value]) in _INFERRED[kind] for value in values], dtype=bool)


def good_rows(rule: Rule, columns: list[pd.Series]) -> Any:
    """`columns` have only the rows that the rule tests."""
    check: Any = rule._check
    first, last = _plain(columns[0]), _plain(columns[-1])
    match rule.kind:
        case "not_null":
            return first.notna()
        case "has_type":
            return of_type(first, check.type)
        case "between":
            return np.logical_and.reduce([_holds(first, *test) for test in check.comparisons])
        case "one_of":
            return _holds(first, "in", check.values)
        case "matches":
            # Python's own patterns can hang, and they read \d and \w differently.
            text = pa.array(first.to_numpy(object), pa.large_string())
            return pc.match_substring_regex(text, rf"\A(?:{check.pattern})\z").to_numpy(zero_copy_only=False)
        case "length":
            return first.str.len().between(check.low or 0, np.inf if check.high is None else check.high)
        case "compare":
            return OPERATORS[check.operator](first, last)
        case "same_sign":
            return ~(np.sign(first) * np.sign(last) * (-1 if check.opposite else 1) < 0)
        case "increasing":
            return [True, *OPERATORS[">" if check.strict else ">="](first.array[1:], first.array[:-1])]
    keys = pd.DataFrame({at: column.array for at, column in enumerate(columns)})
    return keys.notna().all(axis=1) & ~keys.duplicated()


def meeting(frame: pd.DataFrame, node: where.Node) -> np.ndarray:
    if node.sign == "not":
        return ~meeting(frame, node.children[0])
    if node.children:
        join = np.logical_and if node.sign == "and" else np.logical_or
        return functools.reduce(join, (meeting(frame, child) for child in node.children))
    met = np.logical_and.reduce([frame[label].notna().to_numpy() for label in node.labels()])
    if node.sign == "missing":
        return ~met
    if met.any():
        other = node.value if node.other is None else _plain(frame[node.other][met])
        met[met.copy()] = _holds(_plain(frame[node.column][met]), node.sign, other)
    return met


def _plain(values: pd.Series) -> pd.Series:
    return values.astype(values.cat.categories.dtype) if values.dtype == "category" else values


def _holds(values: pd.Series, sign: str, other: Any) -> np.ndarray:
    if sign == "in":
        return values.isin([_beside(values, one) for one in other]).to_numpy(bool)
    return np.asarray(OPERATORS[sign](values, _beside(values, other)), dtype=bool)


def _beside(values: pd.Series, value: Any) -> Any:
    """A time with no zone is in that of the column."""
    if values.dtype.kind != "M" or not isinstance(value, str | pd.Timestamp):
        return value
    stamp = pd.Timestamp(value)
    return stamp if stamp.tzinfo else stamp.tz_localize(values.dt.tz)

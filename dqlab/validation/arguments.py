"""The arguments of rules, checked and brought into one form, whether they come from code or from a file."""

import datetime as dt
import math
import numbers
import re
from collections.abc import Callable, Iterable, Mapping
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from dqlab.common import errors
from dqlab.summaries.windows import Width
from dqlab.table.labels import ColumnKey, plain_label

Parser = Callable[[Any, str], Any]


def label(value: Any, name: str) -> Any:
    try:
        hash(value)
    except TypeError:
        raise errors.BadType(f"{name} takes one column's label, not a {type(value).__name__}.") from None
    if value is None:
        raise errors.BadValue(f"{name} needs a column's label.")
    if isinstance(value, ColumnKey):
        return value if value.occurrence or value.label is None else value.label
    return plain_label(value)


def labels(value: Any, name: str) -> list[Any]:
    """A list is several columns. A tuple is one label, as in pandas."""
    listed = [] if value is None else list(value) if isinstance(value, list | pd.Index) else [value]
    return [label(one, name) for one in listed]


def some_labels(value: Any, name: str) -> list[Any]:
    if not (found := labels(value, name)):
        raise errors.BadValue(f"{name} needs at least one column.")
    return list(dict.fromkeys(found))


def scalar(value: Any, name: str) -> Any:
    """A cell's value as text, a number, a boolean, a Timestamp or a Timedelta. None if it is missing."""
    if isinstance(value, Iterable) and not isinstance(value, str):
        raise errors.BadType(f"{name} takes single values, not a {type(value).__name__}.")
    if pd.isna(value):
        return None
    if isinstance(value, dt.date | np.datetime64):
        return pd.Timestamp(value)
    if isinstance(value, dt.timedelta | np.timedelta64):
        return pd.Timedelta(value)
    if isinstance(value, bool | np.bool_):
        return bool(value)
    is_whole = isinstance(value, Decimal) and value.is_finite() and value == value.to_integral()
    if is_whole or isinstance(value, numbers.Integral):
        return int(value)
    return float(value) if isinstance(value, numbers.Real | Decimal) else str(value)


def listed(value: Any, name: str) -> list[Any]:
    if isinstance(value, str | bytes | Mapping | pd.DataFrame) or not isinstance(value, Iterable):
        raise errors.BadType(f"{name} must be a list, such as ['a', 'b'], not {value!r}.")
    if not (found := sorted(value, key=repr) if isinstance(value, set | frozenset) else list(value)):
        raise errors.BadValue(f"{name} is empty. List at least one.")
    return found


def scalars(value: Any, name: str) -> list[Any]:
    found = (scalar(one, name) for one in listed(value, name))
    return list({(isinstance(one, bool), one): one for one in found if one is not None}.values())


def bound(value: Any, name: str) -> Any:
    """A number, a time or a duration. The last two may be written as text."""
    found = value if value is None else scalar(value, name)
    if isinstance(found, str):
        try:
            is_date = re.match(r"\s*\d{4}-\d\d", found)
            found = pd.Timestamp(found) if is_date else pd.Timedelta(found) if found[-1:].isalpha() else found
            found = pd.Timedelta(found) if isinstance(found, str) and ":" in found else found
        except ValueError:
            pass
    if isinstance(found, str | bool) or (value is not None and pd.isna(found)):
        raise errors.BadValue(
            f"{name} must be a number such as 1000.5, a time such as '2013-02-01' or a duration such as "
            f"'90min', not {value!r}."
        )
    return found


def number(value: Any, name: str) -> Any:
    if value is None:
        return None
    if isinstance(value, bool) or not isinstance(value, numbers.Real | Decimal) or math.isnan(value):
        raise errors.BadValue(f"{name} must be a number, not {value!r}.")
    return scalar(value, name)


def share(value: Any, name: str) -> float | None:
    if value is not None and (
        isinstance(value, bool) or not isinstance(value, numbers.Real) or not 0 <= float(value) <= 1
    ):
        raise errors.BadValue(f"{name} must be a share from 0 to 1, such as 0.05 for 5%, not {value!r}.")
    return None if value is None else float(value)


def amount(value: Any, name: str) -> int | None:
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if value is not None and not (is_number and value >= 0 and value % 1 == 0):
        raise errors.BadValue(f"{name} must be a whole number, 0 or more, not {value!r}.")
    return None if value is None else int(value)


def flag(value: Any, name: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise errors.BadValue(f"{name} must be true or false, not {value!r}.")
    return bool(value)


def text(value: Any, name: str) -> str:
    if not isinstance(value, str):
        raise errors.BadValue(f"{name} must be text, not {value!r}.")
    return str(value)


def duration(value: Any, name: str) -> str:
    return str(Width.parse(value, name))


def keywords(value: Any, name: str) -> dict[str, Any]:
    if not isinstance(value, Mapping | None) or not all(isinstance(key, str) for key in value or ()):
        raise errors.BadValue(f"{name} must map names to values, not {value!r}.")
    return {key: _own_copy(item, name) for key, item in (value or {}).items()}


def _own_copy(value: Any, name: str) -> Any:
    """Safe from later edits, and in the types that code and files can spell."""
    if isinstance(value, np.generic | dt.date | dt.timedelta):
        return scalar(value, name)
    if type(value) in (list, tuple):
        return type(value)(_own_copy(item, name) for item in value)
    if type(value) is dict:
        return {key: _own_copy(item, name) for key, item in value.items()}
    return set(value) if type(value) is set else value


def choice(*choices: str) -> Parser:
    def parse(value: Any, name: str) -> str:
        if not isinstance(value, str) or value not in choices:
            raise errors.BadValue(str(errors.unknown(name, value, choices)))
        return str(value)

    return parse


def check_range(low: Any, high: Any) -> None:
    if low is None and high is None:
        raise errors.BadValue("Give low, high or both.")
    try:
        is_reversed = low is not None and high is not None and low > high
    except TypeError:
        raise errors.BadValue(f"low ({low}) and high ({high}) must be of one kind.") from None
    if is_reversed:
        raise errors.BadValue(f"low ({low}) is above high ({high}).")

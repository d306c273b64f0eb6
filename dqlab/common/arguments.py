"""Checks of arguments, from code or from a file. Each gets a value and its name, and gives a plain form."""

import datetime as dt
import math
import numbers
import re
from collections.abc import Callable, Iterable, Mapping
from decimal import Decimal
from typing import Any, TypeAlias, TypeGuard

import numpy as np
import pandas as pd

from dqlab.common import errors

Parser: TypeAlias = Callable[[object, str], object]
Scalar: TypeAlias = bool | int | float | str | pd.Timestamp | pd.Timedelta
Bound: TypeAlias = int | float | pd.Timestamp | pd.Timedelta


def refusal(value: object, name: str, wanted: str) -> errors.BadValue:
    """The one wording for a bad argument, for checks that are not in this module too."""
    return errors.BadValue(f"{name} must be {wanted}, not {value!r}.")


def is_number(value: object) -> TypeGuard[float]:
    """Python's, numpy's or a Decimal. A boolean, a duration and NaN are not."""
    is_real = isinstance(value, numbers.Real | Decimal) and not isinstance(value, bool | np.timedelta64)
    return is_real and value == value


def is_integer(value: object) -> TypeGuard[int]:
    return is_number(value) and isinstance(value, numbers.Integral)


def number(value: object, name: str) -> float:
    """An integer stays one."""
    if not is_number(value):
        raise refusal(value, name, "a number")
    is_whole = isinstance(value, Decimal) and value.is_finite() and value == value.to_integral()
    return int(value) if is_whole or is_integer(value) else float(value)


def positive(value: object, name: str, unit: str = "") -> float:
    """A finite number above 0. `unit` is a plural, such as "seconds"."""
    if not is_number(value) or not 0 < value < math.inf:
        raise refusal(value, name, f"a number of {unit} above 0" if unit else "a number above 0")
    return number(value, name)


def share(value: object, name: str, *, zero: bool = True, one: bool = True) -> float:
    """`zero` and `one` say whether those ends are allowed."""
    if not is_number(value) or not (0 < value < 1 or (zero and value == 0) or (one and value == 1)):
        ends = " or ".join(end for end, is_allowed in (("0", zero), ("1", one)) if not is_allowed)
        span = f"from 0 to 1 (but not {ends})" if ends else "from 0 to 1"
        raise refusal(value, name, f"a share {span}, such as 0.25 for 25%")
    return float(value)


def whole_number(value: object, name: str, least: int = 0, most: float = math.inf) -> int:
    """A float without a fraction counts, so that 1e6 can be written."""
    if not is_number(value) or not least <= value <= most or value == math.inf or value % 1:
        span = f", {least:,} or more" if most == math.inf else f" from {least:,} to {most:,}"
        raise refusal(value, name, f"a whole number{span}")
    return int(value)


def seed(value: object, name: str = "seed") -> int:
    return whole_number(value, name, most=2**32 - 1)


def optional_number(value: object, name: str) -> float | None:
    return None if value is None else number(value, name)


def optional_share(value: object, name: str) -> float | None:
    return None if value is None else share(value, name)


def optional_count(value: object, name: str) -> int | None:
    return None if value is None else whole_number(value, name)


def flag(value: object, name: str) -> bool:
    """Only a boolean, since the text "no" would count as true."""
    if not isinstance(value, bool | np.bool_):
        raise refusal(value, name, "True or False")
    return bool(value)


def text(value: object, name: str) -> str:
    if not isinstance(value, str):
        raise refusal(value, name, "text")
    return str(value)


def choice(*choices: str) -> Callable[[object, str], str]:
    def parse(value: object, name: str) -> str:
        if not isinstance(value, str) or value not in choices:
            raise errors.BadValue(str(errors.unknown(name, value, choices)))
        return str(value)

    return parse


def listed(value: object, name: str) -> list[Any]:
    """The items of a collection that is not empty. Those of a set are sorted."""
    if isinstance(value, str | bytes | Mapping | pd.DataFrame) or not isinstance(value, Iterable):
        raise errors.BadType(f"{name} must be a list, such as ['a', 'b'], not {value!r}.")
    if not (found := sorted(value, key=repr) if isinstance(value, set | frozenset) else list(value)):
        raise errors.BadValue(f"{name} is empty. List at least one.")
    return found


def scalar(value: object, name: str) -> Any:
    """A cell's value as a `Scalar`, or None if it is missing."""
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
    return number(value, name) if is_number(value) else str(value)


def scalars(value: object, name: str) -> list[Scalar]:
    """The distinct values that are not missing. True is not 1."""
    found = (scalar(one, name) for one in listed(value, name))
    return list({(isinstance(one, bool), one): one for one in found if one is not None}.values())


def bound(value: object, name: str) -> Bound | None:
    """A number, a time or a duration. The last two may be written as text."""
    found = value if value is None else scalar(value, name)
    if isinstance(found, str):
        try:
            if re.match(r"\s*\d{4}-\d\d", found):
                found = pd.Timestamp(found)
            elif found[-1:].isalpha() or ":" in found:
                found = pd.Timedelta(found)
        except ValueError:
            pass
    if isinstance(found, str | bool) or (value is not None and pd.isna(found)):
        wanted = "a number such as 1000.5, a time such as '2013-02-01' or a duration such as '90min'"
        raise refusal(value, name, wanted)
    return found


def check_range(low: Bound | None, high: Bound | None) -> None:
    if low is None and high is None:
        raise errors.BadValue("Give low, high or both.")
    try:
        is_reversed = low is not None and high is not None and low > high
    except TypeError:
        raise errors.BadValue(f"low ({low}) and high ({high}) must be of one kind.") from None
    if is_reversed:
        raise errors.BadValue(f"low ({low}) is above high ({high}).")


def keywords(value: object, name: str) -> dict[str, Any]:
    """The keyword arguments for a user's function."""
    if not isinstance(value, Mapping | None) or not all(isinstance(key, str) for key in value or ()):
        raise errors.BadValue(f"{name} must map names to values, not {value!r}.")
    return {key: _own_copy(item, name) for key, item in (value or {}).items()}


def _own_copy(value: object, name: str) -> object:
    """Safe from later edits, and in the types that code and files can spell."""
    if isinstance(value, np.generic | dt.date | dt.timedelta):
        return scalar(value, name)
    if type(value) is list or type(value) is tuple:
        return type(value)(_own_copy(item, name) for item in value)
    if type(value) is dict:
        return {key: _own_copy(item, name) for key, item in value.items()}
    return set(value) if type(value) is set else value

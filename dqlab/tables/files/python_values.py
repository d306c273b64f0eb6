"""Columns of Python values, as JSON parsers and database drivers give them, as Arrow arrays."""

import contextlib
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import pyarrow as pa

from dqlab import display
from dqlab.tables.files import cells, limits

# Objects with more distinct keys are maps, and as structs would be nearly all nulls.
_MOST_MEMBERS = 1000


def array_of(values: Sequence[Any], name: str) -> pa.Array:
    """Values of several kinds become text, since Arrow would make 1.0 of true."""
    if _are_alike(values, name, 1):
        with contextlib.suppress(pa.ArrowException, OverflowError, ValueError, TypeError):
            if not isinstance((array := pa.array(values)).type, pa.BaseExtensionType):
                return array
    spelled = map(cells.spelled, values)
    return pa.array(
        [text and text.encode(errors="backslashreplace").decode() for text in spelled], pa.string()
    )


def _are_alike(values: Sequence[Any], name: str, depth: int) -> bool:
    kinds = set(map(type, values)) - {type(None)}
    is_alike = len(kinds) <= 1 or kinds in ({int, float}, {int, Decimal})
    if not kinds & {dict, list}:
        return is_alike
    if depth > limits.NESTING:
        raise limits.too_deep(f"column {display.quoted(name)}")
    members: dict[Any, list[Any]] = {}
    for value in values:
        if type(value) is list:
            members.setdefault(None, []).extend(value)
        elif type(value) is dict:
            for key, inner in value.items():
                members.setdefault(key, []).append(inner)
    inner_alike = [_are_alike(inner, name, depth + 1) for inner in members.values()]
    return is_alike and all(inner_alike) and 0 < len(members) <= _MOST_MEMBERS

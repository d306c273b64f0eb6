"""Checks of the arguments that name columns or windows. Those of plain values are in `common.arguments`."""

from collections.abc import Hashable
from typing import Any

import pandas as pd

from dqlab.common import arguments as _common
from dqlab.common import errors
from dqlab.summaries.windows import Width
from dqlab.table.labels import ColumnKey, plain_label


def checked_label(value: object, name: str) -> Hashable:
    try:
        hash(value)
    except TypeError:
        raise errors.BadType(f"{name} takes one column's label, not a {type(value).__name__}.") from None
    if value is None:
        raise errors.BadValue(f"{name} needs a column's label.")
    if isinstance(value, ColumnKey):
        return value if value.occurrence or value.label is None else value.label
    return plain_label(value)


def checked_labels(value: object, name: str) -> list[Hashable]:
    """A list is several columns. A tuple is one label, as in pandas."""
    listed = [] if value is None else list(value) if isinstance(value, list | pd.Index) else [value]
    return [checked_label(one, name) for one in listed]


def required_labels(value: object, name: str) -> list[Hashable]:
    if not (found := checked_labels(value, name)):
        raise errors.BadValue(f"{name} needs at least one column.")
    return list(dict.fromkeys(found))


def checked_duration(value: object, name: str) -> str:
    return str(Width.parse(value, name))


# The old names, until their importers have switched.
label: Any = checked_label
labels: Any = checked_labels
some_labels: Any = required_labels
duration = checked_duration
number: Any = _common.optional_number
share, amount = _common.optional_share, _common.optional_count
Parser = _common.Parser
scalar, listed, scalars, bound = _common.scalar, _common.listed, _common.scalars, _common.bound
flag, text, keywords, choice = _common.flag, _common.text, _common.keywords, _common.choice
check_range = _common.check_range

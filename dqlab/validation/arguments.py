"""Checks of the arguments that name columns or windows. Those of plain values are in `common.arguments`."""

from collections.abc import Hashable

import pandas as pd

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

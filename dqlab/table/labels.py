"""Column labels: any hashable value, and possibly repeated."""

import math
from collections import Counter
from collections.abc import Collection, Hashable, Iterable
from typing import Any, NamedTuple

import numpy as np

from dqlab.common import errors


class ColumnKey(NamedTuple):
    """One column: its label, and how many earlier columns have that label too."""

    label: Any
    occurrence: int = 0

    def __str__(self) -> str:
        return f"{self.label} ({self.occurrence + 1})" if self.occurrence > 0 else str(self.label)


# A DatetimeIndex can serve as the time column, but is not listed among the columns.
INDEX = ColumnKey("index", -1)
ROW_LABELS = ColumnKey("index", -2)


def plain_label(label: Hashable) -> Hashable:
    """The label in a form that is equal to itself and free of numpy's types."""
    if isinstance(label, tuple):
        return tuple(map(plain_label, label))
    if isinstance(label, np.number | np.bool_ | np.str_):
        label = label.item()
    return math.nan if isinstance(label, float) and math.isnan(label) else label


def keys_of(labels: Iterable[Hashable]) -> tuple[ColumnKey, ...]:
    seen: Counter[Hashable] = Counter()
    keys = []
    for label in map(plain_label, labels):
        keys.append(ColumnKey(label, seen[label]))
        seen[label] += 1
    return tuple(keys)


def as_key(label: Hashable) -> ColumnKey:
    return label if isinstance(label, ColumnKey) else ColumnKey(plain_label(label))


def find_column(label: object, keys: Collection[ColumnKey]) -> ColumnKey:
    """The one column that a user means by a label or a key."""
    try:
        hash(label)
    except TypeError:
        raise errors.BadType(f"A column is named by one label, not by a {type(label).__name__}.") from None
    key = as_key(label)
    if key not in keys:
        raise errors.unknown("column", key.label, (known.label for known in keys if known != INDEX))
    if key is not label and ColumnKey(key.label, 1) in keys:
        positions = [position for position, known in enumerate(keys) if known.label == key.label]
        raise errors.BadValue(
            f"{len(positions)} columns are labelled {label!r}. Rename them, or pick one by position: "
            + " or ".join(f"dq.columns[{position}]" for position in positions[:3])
            + "."
        )
    return key

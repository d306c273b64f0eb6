"""Cells, filters and flags as the Rows tab writes them."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from dqlab.browsing.filters import AmongValues, Changed, Failing, Filter, Flagged, InRange, OfFinding, Period
from dqlab.browsing.flags import Flag
from dqlab.common import display
from dqlab.metrics.scope import ALL
from dqlab.table import kinds
from dqlab.table.expressions.tree import as_name
from dqlab.table.labels import ColumnKey

if TYPE_CHECKING:
    from dqlab.quality import DataQuality

# An example names one of the first columns, and one whose name fits into the box if there is one.
_EXAMPLE_COLUMNS, _LONGEST_EXAMPLE = 10, 20


def whole(value: object) -> str:
    """With every digit and character, and nothing added that the search would not find.

    >>> [whole(value) for value in (10001, 2.0, np.float32(0.1), "a ", "", pd.Timestamp("2024-03-01"))]
    ['10001', '2', '0.1', '"a "', '""', '2024-03-01']
    """
    if isinstance(value, str):
        return display.printable(value if value and value == value.strip() else f'"{value}"')
    if isinstance(value, float | np.floating):
        return str(value).removesuffix(".0")
    if isinstance(value, np.ndarray):  # Its own text leaves out the middle.
        value = value.tolist()
    try:
        return display.printable(str(value).removesuffix(" 00:00:00"))
    except Exception:  # Users' objects can raise anything, and must not hide the other cells.
        return f"<unreadable {type(value).__name__}>"


def is_missing(value: object) -> bool:
    return pd.api.types.is_scalar(value) and bool(pd.isna(value))


def example(dq: "DataQuality") -> str:
    """A condition on one of the table's own columns."""
    keys = sorted(dq.columns[:_EXAMPLE_COLUMNS], key=lambda key: len(str(key)) > _LONGEST_EXAMPLE)
    number = next((key for key in keys if dq.measure("kind", key).value == kinds.NUMBER), None)
    return f"{as_name(str(number))} > 0" if number else f"{as_name(str(keys[0]))} is not None"


def kind_of(flag: Flag) -> str:
    return flag.finding.kind.replace("_", " ")


def expected(flag: Flag, shown: str | None) -> str:
    """Nothing if it reads as the cell does, as when text should be a number. An estimate is rounded."""
    if is_missing(flag.expected):
        return ""
    text = whole(float(f"{flag.expected:.10g}") if isinstance(flag.expected, float) else flag.expected)
    return "" if text == shown else text


def title(one: Filter, names: Mapping[ColumnKey, str]) -> str:
    match one:
        case InRange() | AmongValues():
            return f"{names.get(one.column, one.column)}: {one}"
        case Period():
            return _period(one)
        case OfFinding(kind, columns):
            named = display.listing([names.get(key, str(key)) for key in columns if key])
            return f"Finding: {kind.replace('_', ' ')}" + (f" in {named}" if named else "")
        case Flagged():
            return "With a flagged cell"
        case Failing(rule):
            return f"Breaking the rule: {display.printable(rule.name)}"
        case Changed(fix):
            return f"Changed by the fix: {fix}"


def _period(one: Period) -> str:
    start, end = (
        f"row {bound:,}" if isinstance(bound, int | np.integer) else display.cell(bound)
        for bound in (one.start, one.end)
    )
    group = "" if one.group is ALL else display.quoted(one.group) or "with no value"
    parts = [start and f"from {start}", end and f"before {end}", group and f"in group {group}"]
    words = ", ".join(filter(None, parts)) or "all rows"
    return words[0].upper() + words[1:]

"""A monitor's measures, lengths of time and moments, as people say them."""

import math
import re

import pandas as pd

from dqlab.common import display

_UNITS = {"s": "second", "min": "minute", "h": "hour", "D": "day"}
_OF_EVENTS = {
    "count": "{}",
    "late": "{} too late for their windows",
    "future": "{} stamped in the future",
    "longest_gap": "longest gap in seconds",
}
_OF_COLUMN = {
    "std": "spread of {}",
    "length": "length of {}",
    "shape_distance": "distance of {} from its usual shape",
    "missing_count": "missing values of {}",
    "mean": "mean {}",
    "unusual": "unusual codes in {}",
}


def length(text: str) -> str:
    """
    >>> [length(text) for text in ("0s", "1h", "90min", "28D")]
    ['none', '1 hour', '90 minutes', '28 days']
    """
    if (match := re.fullmatch(r"(\d+)(s|min|h|D)", text)) is None:
        return text
    return display.count(int(match[1]), _UNITS[match[2]]) if int(match[1]) else "none"


def measure(name: str, noun: str) -> str:
    """
    >>> [measure(name, "files") for name in ("count", "size.mean", "a.b.std")]
    ['files', 'mean size', 'spread of a.b']
    """
    if name in _OF_EVENTS:
        return display.printable(_OF_EVENTS[name].format(noun))
    column, _, statistic = name.rpartition(".")
    return display.printable(_OF_COLUMN[statistic].format(column) if statistic in _OF_COLUMN else name)


def moment(time: pd.Timestamp) -> str:
    return time.strftime("%Y-%m-%d %H:%M")


def span(start: pd.Timestamp, end: pd.Timestamp) -> str:
    """
    >>> span(pd.Timestamp("2025-03-01 09:00"), pd.Timestamp("2025-03-01 11:30"))
    '2025-03-01 09:00 to 11:30'
    """
    return f"{moment(start)} to {end.strftime('%H:%M') if end.date() == start.date() else moment(end)}"


def amount(value: float) -> str:
    """
    >>> [amount(value) for value in (float("nan"), 0.25, 1234.56, 2500000.7)]
    ['none', '0.25', '1,235', '2,500,001']
    """
    if not math.isfinite(value):
        return "none"
    return f"{value:,.0f}" if 100 <= abs(value) < 1e15 else display.number(float(f"{value:.3g}"))

"""An alarm in plain words."""

import math
import re

import numpy as np

from dqlab.common import display
from dqlab.feeds.monitoring.groups import GroupRegistry
from dqlab.feeds.monitoring.incidents import Alarm
from dqlab.feeds.monitoring.options import MonitorOptions
from dqlab.table import times
from dqlab.table.times import DAY

_AVERAGES = {"mean": "mean", "std": "spread of", "length": "length of"}
_BAD_EVENTS = {
    "late": "came too late to be counted",
    "future": "had a stamp from the future",
    "missing_count": "had no {topic}",
    "unusual": "had an unusual {topic}{code}",
}


def sentence(alarm: Alarm, options: MonitorOptions, roster: GroupRegistry) -> str:
    name, text = roster.name(alarm.group), _trouble(alarm, options.noun, roster)
    return f"{name}: {text}" if name else text


def _trouble(alarm: Alarm, noun: str, roster: GroupRegistry) -> str:
    when, topic = _when(alarm, roster.zone), display.printable(alarm.topic)
    observed, expected = alarm.observed, alarm.expected
    if alarm.role == "count":
        if expected < 0.5:
            return f"expected next to no {noun} {when}, received {observed:,.0f}"
        return f"expected about {_things(expected, noun)} {when}, received {_received(observed, expected)}"
    if alarm.role == "longest_gap":
        end = _moment(alarm.end, roster.zone)
        return f"no {noun} for {_wait(observed)} up to {end:%H:%M}; a wait of {_wait(expected)} is usual"
    if alarm.role in _AVERAGES:
        found = f"found {_about(observed, beside=expected)}{_ratio(observed, expected)}"
        usual = _about(expected, beside=observed)
        return f"expected the {_AVERAGES[alarm.role]} {topic} to be about {usual} {when}, {found}"
    if alarm.role == "shape_distance":
        return (
            f"{topic} was about {display.count(round(observed) or 1, 'character')} off its usual shape {when}"
        )
    code = f", such as {roster.code(int(alarm.code))}," if alarm.code >= 0 else ""
    usual = "next to none" if expected < 0.5 else f"about {_about(round(expected))}"
    mishap = _BAD_EVENTS[alarm.role].format(topic=topic, code=code)
    return f"{_things(observed, noun, 15)} {mishap} {when}; {usual} is usual"


def _moment(micros: int, zone: str | None) -> object:
    return times.as_index(np.array([micros]), zone)[0]


def _when(alarm: Alarm, zone: str | None) -> str:
    start, end = (_moment(moment, zone) for moment in (alarm.start, alarm.end))
    if alarm.interval < DAY:
        return (
            f"from {start:%H:%M} to {end:%H:%M}"
            if alarm.interval % 60_000_000 == 0
            else f"from {start:%H:%M:%S} to {end:%H:%M:%S}"
        )
    return f"on {start:%Y-%m-%d}" if alarm.interval == DAY else f"from {start:%Y-%m-%d} to {end:%Y-%m-%d}"


def _about(value: float, digits: int = 2, beside: float | None = None) -> str:
    """
    >>> _about(1234), _about(0.01234), _about(101.3, beside=103)
    ('1,200', '0.012', '101.3')
    """
    if beside is not None and value != beside and value:
        digits = min(max(digits + math.ceil(math.log10(abs(value / (value - beside)))), 3), 7)
    rounded = float(f"{value:.{digits}g}")
    return f"{rounded:,.0f}" if rounded.is_integer() and abs(rounded) < 1e15 else f"{rounded:,.{digits}g}"


def _things(amount: float, noun: str, digits: int = 2) -> str:
    whole = max(round(amount), 1)
    return f"{_about(whole, digits)} {_singular(noun) if whole == 1 else noun}"


def _singular(noun: str) -> str:
    """
    >>> [_singular(noun) for noun in ("files", "queries", "batches", "accesses", "press", "data")]
    ['file', 'query', 'batch', 'access', 'press', 'data']
    """
    return re.sub(r"(?:(?<=ch|sh|ss)e|(?<=x)e|(?<!s))s$", "", re.sub(r"(?<=\w\w)ies$", "y", noun))


def _received(observed: float, expected: float) -> str:
    if not observed:
        return "none"
    if observed > expected or expected < 20:
        return f"{observed:,.0f}"
    return f"{observed / expected:.0%}" if observed >= expected / 100 else "under 1%"


def _ratio(observed: float, expected: float) -> str:
    if min(observed, expected) <= 0 or 0.5 < observed / expected < 2:
        return ""
    if observed > expected:
        return f" ({_about(observed / expected)} times as much)"
    return f" ({_about(expected / observed)} times less)"


def _wait(seconds: float) -> str:
    """
    >>> _wait(40), _wait(1500), _wait(93_600)
    ('40 s', '25 min', '26 h')
    """
    size, unit = next(
        (s, u)
        for s, u in ((86_400, "days"), (3600, "h"), (60, "min"), (1, "s"))
        if seconds >= 2 * s or s == 1
    )
    return f"{_about(seconds / size)} {unit}"

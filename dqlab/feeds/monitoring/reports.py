"""The incidents in plain words, and the health of each group."""

import math
import re

import numpy as np
import pandas as pd

from dqlab.baselines.online.arrays import padded
from dqlab.common import display
from dqlab.feeds.monitoring.cycles import ALARMS, EXPECTED, LACKING, TESTS
from dqlab.feeds.monitoring.events import GroupRegistry
from dqlab.feeds.monitoring.frames import ResultFilter, framed
from dqlab.feeds.monitoring.incidents import ENDED, OPEN, Alarm, Incident
from dqlab.feeds.monitoring.judging import SEVERITIES
from dqlab.feeds.monitoring.options import MonitorOptions, spelled
from dqlab.feeds.monitoring.state import MonitorState
from dqlab.table import times
from dqlab.table.times import DAY

SILENT = "silent"


def alerts(state: MonitorState, choice: ResultFilter) -> pd.DataFrame:
    chosen = [incident for incident in state.incidents.values() if _is_chosen(incident, choice)]
    histories = tuple(map(spelled, state.schedule.histories)) if state.schedule else ()

    def own(name: str, dtype: type = np.int64) -> np.ndarray:
        return np.array([getattr(incident, name) for incident in chosen], dtype)

    def headline(name: str, dtype: type = np.int64) -> np.ndarray:
        return np.array([getattr(incident.headline, name) for incident in chosen], dtype)

    def scales(at: int) -> pd.Series:
        found = [tuple(map(spelled, sorted({scale[at] for scale in one.scales}))) for one in chosen]
        return pd.Series(found, dtype=object)

    rows = {name: own(name) for name in ("id", "raised_at", "start", "end")}
    rows |= {
        "severity": headline("severity"),
        "group": headline("group"),
        "measure": headline("measure", object),
    }
    rows |= {name: headline(name, float) for name in ("observed", "expected")}
    rows["message"] = np.array(
        [sentence(one.headline, state.options, state.roster) for one in chosen], object
    )
    rows |= {"interval": headline("interval"), "state": own("state", object)}
    rows["feedback"] = pd.Series(own("feedback", object), dtype=object)
    rows["link"] = pd.array([incident.link for incident in chosen], "Int64")
    rows |= {name: own(name) for name in ("updated_at", "revision")}
    rows |= {"intervals": scales(0), "histories": pd.Series([histories] * len(chosen), dtype=object)}
    return framed(state, rows | {"delays": scales(1)})


def _is_chosen(incident: Incident, choice: ResultFilter) -> bool:
    wanted = choice.exact
    return (
        incident.headline.severity <= choice.severity
        and wanted.get("group", incident.headline.group) == incident.headline.group
        and any((wanted.get("interval", a), wanted.get("delay", b)) == (a, b) for a, b in incident.scales)
    )


@np.errstate(all="ignore")
def quality(state: MonitorState) -> pd.DataFrame:
    groups, tallies = len(state.roster.groups), state.roster.tallies
    totals, lost = np.zeros((4, groups)), np.full(groups, np.nan)
    for setting, tracks in state.each_track():
        own = sum((padded(page.totals, groups, 0) for page in tracks[-1].pages), np.zeros((4, groups)))
        totals += own
        if setting.delay == setting.schedule.delays[-1]:
            # Each interval sees another part of a loss.
            lost = np.fmax(lost, own[LACKING] / own[EXPECTED])
    counts, worst = np.zeros((len(SEVERITIES), groups), np.int64), np.full(groups, len(SEVERITIES))
    oldest = state.clock - state.schedule.histories[-1] if state.schedule and state.clock else 0
    for incident in state.incidents.values():
        group, severity = incident.headline.group, incident.headline.severity
        counts[severity, group] += incident.end > oldest
        if incident.state == OPEN and incident.feedback != "expected":
            worst[group] = min(worst[group], severity)
    health = np.array([*SEVERITIES, "ok"], object)[worst]
    # An outage raises no alarms at hours when nothing is due, but it is not over until something comes.
    for incident in state.incidents.values():
        alarm = incident.headline
        is_loss = alarm.role == "longest_gap" or (alarm.role == "count" and alarm.score < 0)
        is_unanswered = incident.feedback != "expected" and tallies["last"][alarm.group] < incident.end
        if is_loss and is_unanswered and incident.state == ENDED and health[alarm.group] == "ok":
            health[alarm.group] = SILENT
    rows = {"group": np.arange(groups), "health": np.where(totals[TESTS] > 0, health, "learning")}
    rows |= {"events": tallies["events"], "late": tallies["late"], "last_arrival": tallies["last"]}
    rows |= {"tests": totals[TESTS].astype(np.int64), "alerted": totals[ALARMS].astype(np.int64)}
    rows |= {"alert_share": totals[ALARMS] / totals[TESTS], **dict(zip(SEVERITIES, counts, strict=True))}
    return framed(state, rows | {"completeness": 1 - lost})


def set_aside(state: MonitorState) -> pd.DataFrame:
    rows = [(reason, count, example) for reason, (count, example) in sorted(state.roster.set_aside.items())]
    return pd.DataFrame(rows, columns=["reason", "count", "example"]).astype({"count": np.int64})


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

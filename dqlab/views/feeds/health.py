"""The top of the view: the sentence that leads, and a tile for each feed."""

from collections import defaultdict
from html import escape
from typing import Any

import pandas as pd

from dqlab.common import display
from dqlab.views import markup
from dqlab.views.feeds import words
from dqlab.views.feeds.reading import CONTENTS, SEVERITIES, FeedsViewModel

STRIP_DAYS = 14
_STRIP_STEPS, _MOST_ROOMY = 112, 21


def title(reading: FeedsViewModel) -> tuple[str, str]:
    feeds = reading.feeds
    subject = "Contents of " * (reading.source == CONTENTS) + display.count(len(feeds), "feed")
    if reading.now is None:
        return subject, ""
    clock = f"{words.moment(reading.now)} {reading.now.tz or ''}".strip()
    return subject, f"{int(feeds['events'].sum()):,} {reading.noun} up to {clock}"


def header(reading: FeedsViewModel) -> str:
    subject, aside = title(reading)
    return f'<p class="dq-title">{subject}</p><p class="dq-muted">{escape(aside)}</p>'


def verdict(reading: FeedsViewModel) -> tuple[str, str]:
    """The finding, and what there is to add."""
    if reading.stale_since is not None:
        since = f"{words.moment(reading.stale_since)} {reading.stale_since.tz}"
        return f"Nothing has been read since {since}.", "Is dqlab watch running? All below is of that time."
    health, alerts = reading.feeds["health"], reading.alerts
    total, ill, learning = len(health), int(health.isin(SEVERITIES).sum()), int((health == "learning").sum())
    silent = int(((health == "silent") & (reading.feeds["events"] == 0)).sum())
    stopped = int((health == "silent").sum()) - silent
    if total == silent:
        if reading.is_landing:
            return f"No {reading.noun} have been seen yet.", "Files are read by dqlab watch or feeds.poll()."
        return f"No {reading.noun} have arrived yet.", "Add some with monitor.observe(events)."
    rest = [f"{_feeds(silent, 'has', 'have')} never sent a file."] * bool(silent)
    if learning + silent == total:
        rest.insert(0, f"The models judge after about two days of {reading.noun}.")
        return "Still learning what is usual.", " ".join(rest)
    stops = [f"{_feeds(stopped, 'has', 'have')} sent nothing since an outage."] * bool(stopped)
    rest += [f"{_feeds(learning, 'is', 'are')} still learning."] * bool(learning)
    if ill:
        who = "The feed" if total == 1 else f"{ill:,} of {total:,} feeds"
        worst = [
            f"{display.printable(one.message)}. Raised at {words.moment(one.raised_at)}."
            for one in alerts.head(1).itertuples()
        ]
        return f"{who} {'has' if ill == 1 else 'have'} an open incident.", " ".join(worst + stops + rest)
    last = f"The last was raised at {words.moment(alerts['raised_at'].max())}." if len(alerts) else ""
    return stops[0] if stops else "No incident is open.", " ".join([last or "None has been raised.", *rest])


def _feeds(amount: int, one: str, many: str) -> str:
    return f"{display.count(amount, 'feed')} {one if amount == 1 else many}"


def lead(reading: FeedsViewModel) -> str:
    finding, rest = verdict(reading)
    look = "dq-lead" if len(reading.feeds) else "dq-lead dq-empty"
    return f'<p class="{look}"><b>{escape(finding)}</b> {escape(rest)}</p>'


def badge(health: str) -> str:
    return markup.badge(health, f"is-{health}")


def tiles(reading: FeedsViewModel, most: int, chosen: str | None = None, search: str = "") -> str:
    """With no feed `chosen` this is a snapshot, whose tiles are not buttons."""
    feeds = reading.feeds
    if feeds.empty:
        return ""
    found = feeds[[search.strip().casefold() in name.casefold() for name in feeds["name"]]]
    if found.empty:
        return markup.empty("No feed has that in its name.")
    strips = _strips(reading)
    html = "".join(_tile(feed, strips[feed.Index], chosen) for feed in found.head(most).itertuples())
    rest = f"The worst {most} of {len(found):,} feeds. " + ("Find reaches the rest." if chosen else "")
    dense = " dq-dense" * (len(feeds) > _MOST_ROOMY)
    return f'<div class="dq-tiles{dense}">{html}</div>' + markup.note(rest) * (len(found) > most)


def _tile(feed: Any, strip: dict[int, str], chosen: str | None) -> str:
    marks = "".join(
        f'<path class="dq-is-{severity}" d="{_path([at for at in strip if strip[at] == severity])}"/>'
        for severity in SEVERITIES
        if severity in strip.values()
    )
    inside = (
        f'<span class="dq-name">{escape(feed.name)}</span>{badge(feed.health)}'
        f'<svg viewBox="0 0 {_STRIP_STEPS} 2" preserveAspectRatio="none" aria-hidden="true">{marks}</svg>'
    )
    common = f'class="dq-tile" title="{escape(feed.name)}"'
    if chosen is None:
        return f"<div {common}>{inside}</div>"
    key, current = escape(feed.Index), ' aria-current="true"' * (feed.Index == chosen)
    return f'<button {common} data-action="feed" data-value="{key}"{current}>{inside}</button>'


def _path(steps: list[int]) -> str:
    """
    >>> _path([4, 1, 2])
    'M1 1H3M4 1H5'
    """
    held = set(steps)
    edges = (f"M{at} 1" * (at - 1 not in held) + f"H{at + 1}" * (at + 1 not in held) for at in sorted(held))
    return "".join(edges)


def _strips(reading: FeedsViewModel) -> dict[str, dict[int, str]]:
    """For each feed, the worst incident in each step of the last days."""
    strips: dict[str, dict[int, str]] = defaultdict(dict)
    if reading.now is None or reading.alerts.empty:
        return strips
    span = pd.Timedelta(days=STRIP_DAYS)
    origin, step = reading.now - span, span / _STRIP_STEPS
    recent = reading.alerts[reading.alerts["end"] > origin]
    firsts = ((recent["start"] - origin) // step).clip(0, _STRIP_STEPS - 1)
    stops = (-((origin - recent["end"]) // step)).clip(1, _STRIP_STEPS)
    rows = zip(recent["severity"], recent["key"], firsts, stops, strict=True)
    for severity, key, first, stop in sorted(rows, key=lambda row: -SEVERITIES.index(row[0])):
        strips[key].update(dict.fromkeys(range(first, stop), severity))
    return strips


def facts(reading: FeedsViewModel, key: str) -> str:
    """One feed's row of `quality()`."""
    feed = reading.feeds.loc[key]
    parts = [f"{feed['events']:,} {reading.noun}"]
    if pd.notna(feed["last_arrival"]):
        parts[0] += f", the last at {words.moment(feed['last_arrival'])}"
    if pd.notna(feed["completeness"]):
        parts.append(f"{display.percent(feed['completeness'])} complete")
    if feed["tests"]:
        parts.append(f"{display.percent(feed['alert_share'])} of {feed['tests']:,} tests alerted")
    return " · ".join(parts)

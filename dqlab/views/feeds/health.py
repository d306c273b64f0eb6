"""The top of the view: the sentence that leads, and the strip of incidents on each feed's tile."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pandas as pd

from dqlab.common import display
from dqlab.views.axis import runs
from dqlab.views.feeds import words
from dqlab.views.feeds.reading import CONTENTS, SEVERITIES, FeedsViewModel

STRIP_DAYS, STRIP_STEPS = 14, 112


def title(reading: FeedsViewModel) -> tuple[str, str]:
    feeds = reading.feeds
    subject = ("Contents of " if reading.source == CONTENTS else "") + display.count(len(feeds), "feed")
    if reading.now is None:
        return subject, ""
    clock = f"{words.moment(reading.now)} {reading.now.tz or ''}".strip()
    return subject, f"{int(feeds['events'].sum()):,} {reading.noun} up to {clock}"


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
    rest = _of_feeds(silent, "has", "have", "never sent a file")
    if learning + silent == total:
        rest.insert(0, f"The models judge after about two days of {reading.noun}.")
        return "Still learning what is usual.", " ".join(rest)
    stops = _of_feeds(stopped, "has", "have", "sent nothing since an outage")
    rest += _of_feeds(learning, "is", "are", "still learning")
    if ill:
        who = "The feed" if total == 1 else f"{ill:,} of {total:,} feeds"
        worst = [
            f"{display.printable(one.message)}. Raised at {words.moment(one.raised_at)}."
            for one in alerts.head(1).itertuples()
        ]
        return f"{who} {'has' if ill == 1 else 'have'} an open incident.", " ".join(worst + stops + rest)
    last = f"The last was raised at {words.moment(alerts['raised_at'].max())}." if len(alerts) else ""
    return stops[0] if stops else "No incident is open.", " ".join([last or "None has been raised.", *rest])


def _of_feeds(amount: int, one: str, many: str, rest: str) -> list[str]:
    """A sentence, unless it would be about none."""
    return [f"{display.count(amount, 'feed')} {one if amount == 1 else many} {rest}."] if amount else []


def strips(reading: FeedsViewModel) -> dict[str, np.ndarray]:
    """For each feed, the rank of the worst incident in each step of the last days, or NaN."""
    ranks: dict[str, np.ndarray] = defaultdict(lambda: np.full(STRIP_STEPS, np.nan))
    if reading.now is None or reading.alerts.empty:
        return ranks
    span = pd.Timedelta(days=STRIP_DAYS)
    origin, step = reading.now - span, span / STRIP_STEPS
    recent = reading.alerts[reading.alerts["end"] > origin]
    firsts = ((recent["start"] - origin) // step).clip(0, STRIP_STEPS - 1)
    stops = (-((origin - recent["end"]) // step)).clip(1, STRIP_STEPS)
    for severity, key, first, stop in zip(recent["severity"], recent["key"], firsts, stops, strict=True):
        ranks[key][first:stop] = np.fmin(ranks[key][first:stop], SEVERITIES.index(severity))
    return ranks


def paths(strip: np.ndarray) -> Iterator[tuple[str, str]]:
    """An SVG path for each severity in the strip.

    >>> list(paths(np.array([np.nan, 0, 0, np.nan, 0])))
    [('critical', 'M1 1H3M4 1H5')]
    """
    for rank, severity in enumerate(SEVERITIES):
        if (held := strip == rank).any():
            yield severity, "".join(f"M{run.start} 1H{run.stop}" for run, is_held in runs(held) if is_held)

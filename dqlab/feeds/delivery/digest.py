"""Which incidents a destination has yet to hear of, and the words for them."""

import collections
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import pandas as pd

from dqlab.common import display
from dqlab.feeds.delivery.news import PublishedMonitor
from dqlab.feeds.monitoring.severity import SEVERITIES

DEFAULT_SOURCE = "monitor"
MOST_LINES, _LONGEST_SENTENCE = 20, 400


class AlertRow(Protocol):
    """A row of `Monitor.alerts`, as `itertuples` gives it. A missing `link` or `feedback` is NA."""

    id: int
    link: int
    group: Hashable
    severity: str
    state: str
    message: str
    feedback: str
    start: pd.Timestamp
    updated_at: pd.Timestamp


class Told(NamedTuple):
    """What was last said of an incident: its rank (0 is critical), and among how many feeds."""

    rank: int
    feeds: int
    is_resolved: bool


@dataclass(frozen=True)
class Item:
    """One line: an incident, or several linked ones with the worst first."""

    source: str
    members: dict[str, AlertRow]
    told: Told
    change: str = ""

    @property
    def is_open(self) -> bool:
        return any(member.state == "open" for member in self.members.values())

    def line(self) -> str:
        members = list(self.members.values())
        worst = members[0]
        text = display.printable(worst.message[:_LONGEST_SENTENCE]).rstrip(".")
        if self.told.feeds > 1:
            names = display.listing(
                [display.cell(name) for name in dict.fromkeys(m.group for m in members)], 5
            )
            text = f"{self.told.feeds:,} feeds at once ({names}). The worst is {text}"
        owner = "" if self.source == DEFAULT_SOURCE else f"{self.source} "
        facts = [f"{owner}incident {worst.id}", f"from {display.cell(min(m.start for m in members))}"]
        if self.told.is_resolved:
            return f"RESOLVED: {text}. Late data has filled the hole ({', '.join(facts)})."
        facts += filter(None, [self.change, "" if self.is_open else "now over"])
        return f"{SEVERITIES[self.told.rank].upper()}: {text} ({', '.join(facts)})."


def untold(source: PublishedMonitor, told: Mapping[str, Told], horizon: int, severity: str) -> Iterator[Item]:
    """An incident that was over before the horizon is history, and no news."""
    stories: dict[int, dict[str, AlertRow]] = collections.defaultdict(dict)
    for key, row in zip(source.keys, source.alerts.itertuples(index=False), strict=True):
        if pd.isna(row.feedback) or row.feedback != "expected":
            stories[row.id if pd.isna(row.link) else row.link][key] = row
    for members in stories.values():
        said = [told[key] for key in members if key in told]
        standing = {key: row for key, row in members.items() if row.state != "resolved"}
        if not standing:
            if any(not earlier.is_resolved for earlier in said):
                yield _item(source, members, is_resolved=True)
        elif any(_is_current(row, horizon) for row in standing.values()):
            item = _item(source, standing, is_resolved=False)
            if item.told.rank <= SEVERITIES.index(severity) and (change := _change(item, said)) is not None:
                yield Item(item.source, item.members, item.told, change)


def _is_current(row: AlertRow, horizon: int) -> bool:
    # Feedback on an old incident updates it too, but whoever gave it knows.
    return bool(row.state == "open" or (row.updated_at.value >= horizon and pd.isna(row.feedback)))


def _item(source: PublishedMonitor, members: dict[str, AlertRow], *, is_resolved: bool) -> Item:
    ranks = {key: SEVERITIES.index(row.severity) for key, row in members.items()}
    feeds = len({row.group for row in members.values()})
    ordered = {key: members[key] for key in sorted(members, key=ranks.__getitem__)}
    return Item(source.name, ordered, Told(min(ranks.values()), feeds, is_resolved))


def _change(item: Item, said: list[Told]) -> str | None:
    """Why the item is worth a notice, or None if it is not."""
    if not (standing := [earlier for earlier in said if not earlier.is_resolved]):
        return "back again" if said else ""
    if item.told.rank < (rank := min(earlier.rank for earlier in standing)):
        return f"was {SEVERITIES[rank]}"
    # An outage that spreads feed by feed is told each time it has doubled.
    if item.told.feeds >= 2 * max(len(standing), *(earlier.feeds for earlier in standing)):
        return "spreading"
    return None


def subject(items: Iterable[Item]) -> str:
    """Only counts, so no text of a user's gets into a header."""
    ranks = collections.Counter(None if item.told.is_resolved else item.told.rank for item in items)
    parts = [display.count(ranks[at], f"{name} alert") for at, name in enumerate(SEVERITIES) if ranks[at]]
    return ", ".join([*parts, *([display.count(ranks[None], "resolved alert")] if ranks[None] else [])])


def body(items: Iterable[Item], room: int) -> str:
    """What needs someone now comes first, in as many lines as the service has room for."""
    ordered = sorted(items, key=lambda item: (item.told.is_resolved, not item.is_open, item.told.rank))
    lines = [item.line() for item in ordered[:MOST_LINES]]
    while True:
        rest = ordered[len(lines) :]
        text = "\n".join([*lines, *([f"Not listed: {subject(rest)}."] if rest else [])])
        if len(text) <= room or len(lines) <= 1:
            return text
        lines.pop()

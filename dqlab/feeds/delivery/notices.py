"""Notices: which incidents a destination has yet to hear of, their words, and when to send them."""

import collections
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import pandas as pd

from dqlab.common import display
from dqlab.common.notifier import Notifier, Tone, destination_key
from dqlab.feeds.delivery import addresses, topics
from dqlab.feeds.delivery.brokers import Embedded
from dqlab.feeds.delivery.topics import PublishedMonitor
from dqlab.feeds.monitoring.judging import SEVERITIES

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


FIRST_WAIT, LONGEST_WAIT = 30, 1800
# While history is replayed, a destination gets this many digests at once, and then one in each pause.
REPLAY_BURST, REPLAY_PAUSE = 5, 600
_HOUR, _DAY = 3600 * 10**9, 86_400 * 10**9
_TONES: tuple[Tone, ...] = ("failure", "failure", "warning", "info")


class Destination:
    def __init__(self, notice: addresses.Notice, place: int) -> None:
        self._notifier, self._severity = Notifier(notice.url, place), notice.severity
        self._key = f"notices {destination_key(notice.url)}"

    def tell(
        self, sources: Sequence[topics.PublishedMonitor], log: Embedded, clock: Callable[[], float]
    ) -> bool | str:
        """Whether a digest went out, or else the problem.

        Nothing is queued. A digest is worded when it is sent, so a retry tells how things stand by then.
        """
        now = clock()
        stored = log.note(self._key) or {"told": {}, "horizons": {}, "failures": 0, "tried": 0, "rested": 0}
        told = {key: Told(*said) for key, said in stored["told"].items()}
        # In whole hours, so that the note is seldom written.
        horizons = {source.name: (source.now.value - _DAY) // _HOUR * _HOUR for source in sources}
        # A horizon waits until everything after it has been told.
        note = stored | {"horizons": horizons | stored["horizons"]}
        items = [
            item
            for source in sources
            for item in untold(source, told, note["horizons"][source.name], self._severity)
        ]
        is_replay = all(source.now.value < now * 1e9 - _DAY for source in sources)
        outcome: bool | str = False
        if not items:
            note |= {"horizons": note["horizons"] | horizons, "failures": 0}
        elif note["failures"] and 0 <= now - note["tried"] < _wait(note["failures"]):
            outcome = note["problem"]
        elif is_replay and note["rested"] - now > (REPLAY_BURST - 1) * REPLAY_PAUSE:
            pass
        elif problem := self._send(items):
            note |= {"failures": note["failures"] + 1, "tried": clock(), "problem": problem}
            outcome = problem
        else:
            told |= {key: item.told for item in items for key in item.members}
            note |= {"told": topics.latest(told), "horizons": note["horizons"] | horizons, "failures": 0}
            note["rested"] = max(note["rested"], now) + REPLAY_PAUSE if is_replay else 0
            outcome = True
        if note != stored:
            log.record({self._key: note})
        return outcome

    def _send(self, items: list[Item]) -> str | None:
        standing = [item.told.rank for item in items if not item.told.is_resolved]
        tone = _TONES[min(standing)] if standing else "success"
        return self._notifier.send(subject(items), body(items, self._notifier.room), tone)


def _wait(failures: int) -> float:
    return float(min(FIRST_WAIT * 2 ** min(failures - 1, 20), LONGEST_WAIT))

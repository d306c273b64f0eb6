"""The publisher. Messages go into its own file first, together with the note of how far it has come.

So a crash leaves both or neither, and another broker is only a copy, which can be filled again.
"""

import contextlib
import os
import secrets
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from dqlab.common import arguments, display, errors, files
from dqlab.common.types import FilePath
from dqlab.feeds.delivery import addresses, brokers
from dqlab.feeds.delivery.brokers import Broker, BrokerMessage
from dqlab.feeds.delivery.notices import DEFAULT_SOURCE, Destination
from dqlab.feeds.delivery.topics import TOPICS, MessageBatch, PublishedMonitor
from dqlab.feeds.monitoring.monitor import Monitor
from dqlab.feeds.monitoring.options import SCALES

_AT_ONCE = 8


@dataclass(repr=False)
class Sent(display.Result):
    """The result of `publish`: the `rows` by topic, the number of `notices`, and the `problems`."""

    rows: dict[str, int] = field(default_factory=lambda: dict.fromkeys(TOPICS, 0))
    notices: int = 0
    problems: list[str] = field(default_factory=list)

    def to_frame(self) -> pd.DataFrame:
        """The number of rows that each topic got."""
        return pd.DataFrame({"topic": list(self.rows), "rows": list(self.rows.values())})

    def _heading(self) -> str:
        rows = display.count(sum(self.rows.values()), "row")
        return f"Published {rows} and sent {display.count(self.notices, 'notice')}"

    def _table(self) -> pd.DataFrame:
        return self.to_frame().map(display.cell)

    def _notes(self) -> list[str]:
        return self.problems


class Outbox:
    """The publisher of one file, with its broker and the destinations of its notices."""

    def __init__(
        self,
        path: FilePath,
        *,
        broker: str | None = None,
        notify: addresses.NoticeLike | Sequence[addresses.NoticeLike] | None = (),
        keep_mb: float = addresses.KEEP_MB,
        clock: Callable[[], float] = time.time,
    ) -> None:
        if not isinstance(path, str | os.PathLike) or "://" in os.fspath(path):
            raise errors.BadType("path must name the publisher's own file. A Redis URL goes in broker=.")
        self._keep = max(int(arguments.positive(keep_mb, "keep_mb", "megabytes") * 10**6), 1)
        self._clock = clock
        self._destinations = [Destination(one, at) for at, one in enumerate(addresses.notices(notify), 1)]
        self._broker = None if broker is None else brokers.server(broker)
        self._log = brokers.Embedded(Path(path).expanduser())

    def send(self, monitors: Monitor | Mapping[str, Monitor | None]) -> Sent:
        named, sent = _named(monitors), Sent()
        # One sender at a time, without keeping subscribers out of the file while a mail server dawdles.
        busy = f"Another publisher is using {self._log.label}. Try again when it has finished."
        with files.locked(Path(f"{self._log.path}-lock"), brokers.PATIENCE, busy):
            publisher = self._log.claim(secrets.token_hex(8))
            sources = [
                PublishedMonitor(name, monitor) for name, monitor in named.items() if monitor.now is not None
            ]
            for source in sources:
                self._record(source, self._keep // len(sources), sent)
            for destination in self._destinations:
                outcome = destination.tell(sources, self._log, self._clock)
                if isinstance(outcome, str):
                    sent.problems.append(outcome)
                else:
                    sent.notices += outcome
            try:
                if self._broker is not None:
                    self._relay(self._broker, publisher, sent)
            except errors.Error as problem:
                sent.problems.append(f"{problem} What is new waits in {self._log.label}.")
        return sent

    def close(self) -> None:
        if self._broker is not None:
            self._broker.close()

    def _record(self, source: PublishedMonitor, room: int, sent: Sent) -> None:
        marks = self._log.note(f"marks {source.name}") or {}
        batches: dict[str, MessageBatch] = {}
        moved = {}
        for topic in ("aggregates", "models", "outliers"):
            batches[topic], moved[topic] = source.windows(topic, marks.get(topic), room)
        batches["alerts"], revisions = source.changed_alerts(self._log.note(f"alerts {source.name}") or {})
        if (marks.get("aggregates") or source.now.value) > source.now.value:
            sent.problems.append(
                f"The clock of {source.name!r} is behind what {self._log.label} has published for it, "
                "so its windows are left out until it catches up."
            )
        if not any(batch.rows for batch in batches.values()):
            return
        # Every length that was ever published, so that a subscriber who asks for another can be told.
        known = self._log.note("scales") or {}
        scales = {
            name: list(dict.fromkeys([*known.get(name, ()), *getattr(source.monitor, plural)]))
            for name, plural in SCALES.items()
        }
        batches["quality"] = source.quality(scales)
        messages = {}
        for topic, batch in batches.items():
            # A sequence left out tells subscribers of the hole. Before the first message there is none.
            has_hole = batch.is_cut and marks.get(topic) is not None
            first = self._log.last(topic) + 1 + has_hole
            messages[topic] = [BrokerMessage(*pair) for pair in enumerate(batch.payloads, first)]
            sent.rows[topic] += batch.rows
            if has_hole:
                sent.problems.append(
                    f"The oldest new {topic} were left out: keep_mb cannot hold them, or the monitor has "
                    "let them go. Publish more often."
                )
        notes: dict[str, object] = {f"marks {source.name}": moved, "scales": scales}
        if batches["alerts"].rows:
            notes[f"alerts {source.name}"] = revisions
        self._log.record(notes, messages, self._keep)

    def _relay(self, broker: Broker, publisher: str, sent: Sent) -> None:
        way_out = "Add another ?prefix= to the URL, or delete the keys."
        if broker.claim(publisher) != publisher:
            raise errors.BadValue(f"{broker.label} holds the feeds of another publisher. {way_out}")
        for topic in TOPICS:
            there, here = broker.last(topic), self._log.last(topic)
            if there == here and not sent.rows[topic]:
                continue
            first = self._log.first(topic)
            if there >= max(first, 1) and _at(broker, topic, there) != _at(self._log, topic, there):
                raise errors.BadValue(
                    f"{broker.label} holds {topic} that {self._log.label} did not write, "
                    f"as happens when that file is restored from a backup. {way_out}"
                )
            if 0 < there < first - 1:
                sent.problems.append(f"{broker.label} missed {topic} that keep_mb could not hold for it.")
            # First, since a server that is out of memory takes nothing more.
            broker.trim(topic, before=first)
            while messages := self._log.read(topic, after=there, limit=_AT_ONCE):
                there = broker.publish(topic, messages, after=there)
            broker.trim(topic, before=first)


def _at(broker: Broker, topic: str, sequence: int) -> list[BrokerMessage]:
    return broker.read(topic, after=sequence - 1, limit=1)


def _named(monitors: object) -> dict[str, Monitor]:
    named = monitors if isinstance(monitors, Mapping) else {DEFAULT_SOURCE: monitors}
    for name, monitor in named.items():
        if not isinstance(name, str) or not name or not name.isprintable():
            raise errors.BadValue(f"A monitor's name must be printable text, not {name!r}.")
        if not isinstance(monitor, Monitor) and (monitor is not None or named is not monitors):
            raise errors.BadType(f"Expected a Monitor, or a dict of them, not {type(monitor).__name__}.")
    return {name: monitor for name, monitor in named.items() if isinstance(monitor, Monitor)}


def publish(
    monitor: Monitor | Mapping[str, Monitor | None],
    path: FilePath,
    *,
    broker: str | None = None,
    notify: addresses.NoticeLike | Sequence[addresses.NoticeLike] | None = (),
    keep_mb: float = addresses.KEEP_MB,
) -> Sent:
    """Publish what a monitor has found since the last call with this file, and send its notices.

    A server that is down gives a warning, and gets what it missed from a later call.

    Parameters
    ----------
    monitor
        A monitor, or several by name. The name becomes the rows' `source`.
    path
        The publisher's own SQLite file, which subscribers can read.
    broker
        A Redis URL, whose server gets a copy of every message.
    notify
        Where to send notices of incidents: Apprise URLs, or mappings of "url" and "severity".
    keep_mb
        The megabytes that each topic keeps.

    Examples
    --------
    >>> events = pd.DataFrame({"timestamp": pd.date_range("2024-01-01", "2024-01-05", freq="1min")})
    >>> monitor = dqlab.Monitor().observe(events).advance("2024-01-05 01:00")
    >>> publish(monitor, "published.sqlite").rows["alerts"]
    1
    """
    _named(monitor)  # Before any file is made.
    with contextlib.closing(Outbox(path, broker=broker, notify=notify, keep_mb=keep_mb)) as outbox:
        sent = outbox.send(monitor)
    for problem in sent.problems:
        errors.warn(problem)
    return sent

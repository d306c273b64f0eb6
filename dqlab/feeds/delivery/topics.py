"""What a monitor has found since it was last asked, as payloads."""

import collections
import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TypeVar

import pandas as pd
import xxhash

from dqlab.feeds.delivery import payload
from dqlab.feeds.monitoring.monitor import Monitor
from dqlab.feeds.monitoring.scales import WINDOWS_WITH_MODELS

TOPICS = ("aggregates", "models", "outliers", "alerts", "quality")
ROWS_IN_MESSAGE, ROWS_IN_SLICE = 10_000, 200_000
T = TypeVar("T")
# Twice what a monitor keeps.
_MOST_REMEMBERED = 20_000


@dataclass
class MessageBatch:
    """The new messages of one topic, oldest first. It is cut if older rows are missing."""

    payloads: list[bytes] = field(default_factory=list)
    rows: int = 0
    is_cut: bool = False


def latest(remembered: dict[str, T]) -> dict[str, T]:
    return dict(list(remembered.items())[-_MOST_REMEMBERED:])


class PublishedMonitor:
    """A monitor under its published name, held at one reading of its clock."""

    def __init__(self, name: str, monitor: Monitor) -> None:
        self.name, self.monitor = name, monitor
        self.now: pd.Timestamp = monitor.now
        self.alerts = monitor.alerts()
        # Without the ids, which change when a monitor is built anew with other groups.
        self.keys: list[str] = []
        alike: collections.Counter[str] = collections.Counter()
        for raised, group in zip(self.alerts["raised_at"], self.alerts["group"], strict=True):
            spelled = json.dumps([name, raised.value, payload.as_json(group)])
            alike[spelled] += 1
            self.keys.append(xxhash.xxh3_64_hexdigest(f"{spelled}{alike[spelled]}".encode()))

    def windows(self, topic: str, mark: int | None, room: int) -> tuple[MessageBatch, int | None]:
        """The rows judged after the mark, and the new mark.

        The newest are taken first, so that weeks of history cost no more than what retention would keep.
        """
        since = None if mark is None else pd.Timestamp(mark, tz=self.now.tz)
        batch, rows = MessageBatch(), None
        for rows in self._slices(topic, since):
            if not batch.payloads:
                mark = rows["judged_at"].iloc[-1].value
            for end in range(len(rows), 0, -ROWS_IN_MESSAGE):
                if room <= 0:
                    batch.is_cut = True
                    return batch, mark
                part = rows.iloc[max(end - ROWS_IN_MESSAGE, 0) : end]
                batch.payloads.insert(0, self._encode(part))
                batch.rows += len(part)
                room -= len(batch.payloads[0])
        if since is not None and rows is not None and topic != "outliers":
            batch.is_cut = self._has_forgotten(topic, since, rows)
        return batch, mark

    def _has_forgotten(self, topic: str, since: pd.Timestamp, oldest: pd.DataFrame) -> bool:
        """Whether the monitor let rows go before they could be published."""
        passed, monitor = self.now - since, self.monitor
        if topic == "models" and passed / min(map(pd.Timedelta, monitor.intervals)) > WINDOWS_WITH_MODELS:
            return True
        return bool(passed > max(map(pd.Timedelta, monitor.histories)) and oldest["start"].min() > since)

    def _slices(self, topic: str, since: pd.Timestamp | None) -> Iterator[pd.DataFrame]:
        """Frames in order of judgement, the newest frame first."""
        monitor, ask = self.monitor, getattr(self.monitor, topic)
        if not monitor.intervals:
            return
        step = self._step(topic)
        if topic == "outliers" or (since is not None and self.now - since <= step):
            yield from _judged_by(self.now, [ask(since=since)])
            return
        # The longest windows are few, and reach back the furthest.
        longest = max(monitor.intervals, key=pd.Timedelta)
        earliest = monitor.aggregates(interval=longest, since=since)["start"].min()
        if pd.isna(earliest):
            earliest = self.now - 2 * pd.Timedelta(longest) - max(map(pd.Timedelta, monitor.delays))
        until = self.now
        while until is not None:
            is_oldest = until - step <= (earliest if since is None else max(since, earliest))
            after = since if is_oldest else until - step
            parts = [
                ask(delay=delay, since=after, end=until - pd.Timedelta(delay)) for delay in monitor.delays
            ]
            yield from _judged_by(until, parts)
            until = None if is_oldest else after

    def _step(self, topic: str) -> pd.Timedelta:
        """The time in which about one slice of rows is judged."""
        monitor = self.monitor
        each = len(monitor.histories) * len(monitor.measures) if topic == "models" else 1
        series = max(len(monitor.groups) * len(monitor.delays) * each, 1)
        in_a_second = series * sum(1 / pd.Timedelta(width).total_seconds() for width in monitor.intervals)
        return pd.Timedelta(seconds=min(int(ROWS_IN_SLICE / in_a_second) + 1, 366 * 86_400))

    def changed_alerts(self, revisions: dict[str, int]) -> tuple[MessageBatch, dict[str, int]]:
        keys = [f"{key} {number}" for key, number in zip(self.keys, self.alerts["id"], strict=True)]
        current = zip(keys, self.alerts["revision"].tolist(), strict=True)
        changed = {key: revision for key, revision in current if revision > revisions.get(key, -1)}
        return self._whole(self.alerts.loc[[key in changed for key in keys]]), latest(revisions | changed)

    def quality(self, scales: dict[str, list[str]]) -> MessageBatch:
        return self._whole(self.monitor.quality().assign(as_of=self.now), scales)

    def _whole(self, rows: pd.DataFrame, scales: dict[str, list[str]] | None = None) -> MessageBatch:
        starts = range(0, len(rows), ROWS_IN_MESSAGE)
        return MessageBatch(
            [self._encode(rows.iloc[start : start + ROWS_IN_MESSAGE], scales) for start in starts], len(rows)
        )

    def _encode(self, rows: pd.DataFrame, scales: dict[str, list[str]] | None = None) -> bytes:
        return payload.encode(rows.assign(source=self.name), scales)


def _judged_by(until: pd.Timestamp, parts: list[pd.DataFrame]) -> Iterator[pd.DataFrame]:
    """One frame, unless it would be empty."""
    parts = [part[part["judged_at"] <= until] for part in parts if len(part)]
    if parts := [part for part in parts if len(part)]:
        yield pd.concat(parts, ignore_index=True).sort_values("judged_at", kind="stable")

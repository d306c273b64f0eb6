"""What a monitor has found since it was last asked, as payloads."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import pandas as pd
import xxhash

from dqlab.feeds.delivery import payload

if TYPE_CHECKING:
    from dqlab.feeds.monitoring.monitor import Monitor

TOPICS = ("aggregates", "models", "outliers", "alerts", "quality")
ROWS_IN_MESSAGE, ROWS_IN_SLICE = 10_000, 200_000
# Twice what a monitor keeps.
_MOST_REMEMBERED = 20_000


@dataclass
class Batch:
    """The new messages of one topic, oldest first. It is cut if older rows did not fit."""

    payloads: list[bytes] = field(default_factory=list)
    rows: int = 0
    is_cut: bool = False


def latest(remembered: dict[str, Any]) -> dict[str, Any]:
    return dict(list(remembered.items())[-_MOST_REMEMBERED:])


class Source:
    """A monitor under its published name, held at one reading of its clock."""

    def __init__(self, name: str, monitor: "Monitor") -> None:
        self.name, self.monitor = name, monitor
        self.now: pd.Timestamp = monitor.now
        self.alerts = monitor.alerts()
        # A monitor that was built anew gives the same ids to other incidents.
        self.keys = [
            xxhash.xxh3_64_hexdigest(payload.as_json([name, number, raised.value, group]).encode())
            for number, raised, group in zip(
                *(self.alerts[c] for c in ("id", "raised_at", "group")), strict=True
            )
        ]

    def windows(self, topic: str, mark: int | None, room: int) -> tuple[Batch, int | None]:
        """The rows judged after the mark, and the new mark.

        The newest are taken first, so that weeks of history cost no more than what retention would keep.
        """
        since = None if mark is None else pd.Timestamp(mark, tz=self.now.tz)
        batch = Batch()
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
        return batch, mark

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

    def changed_alerts(self, revisions: dict[str, int]) -> tuple[Batch, dict[str, int]]:
        current = dict(zip(self.keys, self.alerts["revision"].tolist(), strict=True))
        changed = {key: revision for key, revision in current.items() if revision > revisions.get(key, -1)}
        return self._whole(self.alerts.loc[[key in changed for key in self.keys]]), latest(
            revisions | changed
        )

    def quality(self) -> Batch:
        return self._whole(self.monitor.quality().assign(as_of=self.now))

    def _whole(self, rows: pd.DataFrame) -> Batch:
        starts = range(0, len(rows), ROWS_IN_MESSAGE)
        return Batch(
            [self._encode(rows.iloc[start : start + ROWS_IN_MESSAGE]) for start in starts], len(rows)
        )

    def _encode(self, rows: pd.DataFrame) -> bytes:
        return payload.encode(rows.assign(source=self.name))


def _judged_by(until: pd.Timestamp, parts: list[pd.DataFrame]) -> Iterator[pd.DataFrame]:
    """One frame, unless it would be empty."""
    parts = [part[part["judged_at"] <= until] for part in parts if len(part)]
    if parts := [part for part in parts if len(part)]:
        yield pd.concat(parts, ignore_index=True).sort_values("judged_at", kind="stable")

"""What the tab is drawn from: the tracked metrics as they are now, and the latest refreshes."""

import collections
import itertools
from typing import TYPE_CHECKING, Any, NamedTuple

from dqlab.metrics.measurement import ERROR, NOT_EVALUATED

if TYPE_CHECKING:
    from dqlab.quality import DataQuality

MOST_LAPS = 40
CURRENT, RECENT, STALE, PENDING = "current", "recent", "stale", "pending"


class RunRow(NamedTuple):
    predicted: float
    seconds: float
    saved_up: bool
    status: str


class Lap(NamedTuple):
    """One refresh."""

    number: int
    budget: float
    spent: float
    waiting: int
    note: str
    runs: dict[str, RunRow]


class Tracked(NamedTuple):
    """A row of `dq.tracked()`, with its `age` in seconds."""

    name: str
    metric: str
    value: Any
    status: str
    reason: str
    age: float
    stale_rows: int
    importance: float
    cost: float
    change: float
    rating: float

    @property
    def key(self) -> str:
        """A name may hold characters that an HTML attribute would alter."""
        return str(hash(self.name))


class RefreshViewModel:
    def __init__(self, dq: "DataQuality") -> None:
        self.dq = dq
        self.metrics: list[Tracked] = []
        self.laps: collections.deque[Lap] = collections.deque(maxlen=MOST_LAPS)
        self.is_streaming = False

    def read(self) -> None:
        self.metrics = []  # What cannot be read is no reason to refresh.
        frame = self.dq.tracked()
        columns = {name: frame[name] for name in Tracked._fields} | {"age": frame["age"].dt.total_seconds()}
        self.metrics = list(map(Tracked, *(column.tolist() for column in columns.values())))
        # A paused stream goes on refreshing.
        self.is_streaming = any(stream.status in ("running", "paused") for stream in self.dq.streams)
        self._read_laps()

    def _read_laps(self) -> None:
        """Only those that are new: with many metrics, all of them would be thousands of rows."""
        frame = self.dq.refreshes(last=1)
        if frame.empty or (new := int(frame["refresh"].iloc[0]) - self.last_number) <= 0:
            return
        if new > 1:
            frame = self.dq.refreshes(last=min(new + 1, MOST_LAPS))
        fields = ("refresh", "budget", "spent", "waiting", "note", "name", *RunRow._fields)
        rows = zip(*(frame[field].tolist() for field in fields), strict=True)
        for number, group in itertools.groupby(rows, lambda row: row[0]):
            if number > self.last_number:
                same = list(group)
                runs = {row[5]: RunRow(*row[6:]) for row in same if isinstance(row[5], str)}
                self.laps.append(Lap._make([*same[0][:5], runs]))

    @property
    def last_number(self) -> int:
        return self.laps[-1].number if self.laps else 0

    @property
    def has_work(self) -> bool:
        """One that failed, or whose function was defined anew, has a `change` and no stale rows."""
        return any(one.stale_rows or one.change > 0 for one in self.metrics)

    def standing(self, one: Tracked) -> str:
        """Under a stream next to nothing is current, so what ran in the last refresh is told apart."""
        if one.status in (PENDING, ERROR, NOT_EVALUATED):
            return one.status
        if not one.stale_rows:
            return CURRENT
        return RECENT if self.is_streaming and self.laps and one.name in self.laps[-1].runs else STALE

    def find(self, key: str) -> Tracked | None:
        return next((one for one in self.metrics if one.key == key), None)

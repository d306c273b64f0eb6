"""The tracked metrics as they are now, the latest refreshes, and what the user has typed and picked."""

import collections
import itertools
import math
import numbers
from typing import TYPE_CHECKING, Any, NamedTuple

from dqlab.common import errors
from dqlab.metrics.measurement import APPROXIMATE, ERROR, EXACT, NOT_EVALUATED, Measurement
from dqlab.table.labels import ColumnKey
from dqlab.views import fields, wording

if TYPE_CHECKING:
    from dqlab.quality import DataQuality

MOST_REFRESHES, MOST_ROWS, MOST_USUAL_COLUMNS = 40, 150, 40
MOST_UNDONE = 20
CURRENT, RECENT, STALE, PENDING = "current", "recent", "stale", "pending"
SORTED = {
    "age": "Age",
    "stale_rows": "Stale rows",
    "cost": "Cost",
    "rating": "Rating",
    "importance": "Importance",
}
_USUAL = {"number": "mean", "duration": "mean", "boolean": "mean", "text": "distinct", "category": "distinct"}


class RunRow(NamedTuple):
    predicted: float
    seconds: float
    saved_up: bool
    status: str


class PastRefresh(NamedTuple):
    refresh: int
    budget: float
    spent: float
    waiting: int
    note: str
    policy_failed: bool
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

    @property
    def has_value(self) -> bool:
        return self.status not in (PENDING, ERROR, NOT_EVALUATED)

    @property
    def figure(self) -> str | None:
        """None for a rule, whose status is its verdict and whose value is the share that fails."""
        if self.status not in (EXACT, APPROXIMATE):
            return None
        # A user's metric may be called a rate, and return anything.
        is_number = isinstance(self.value, numbers.Real) and math.isfinite(self.value)
        return wording.figure(self.metric if is_number else "", Measurement(self.value, status=self.status))


class TypedImportance(NamedTuple):
    """What was typed into a box. It stays for as long as the metric has this `importance`."""

    text: str
    importance: float
    problem: str = ""


class RefreshViewModel:
    """`own_policy` is the user's latest function, which stays on offer."""

    def __init__(self, dq: "DataQuality") -> None:
        self.dq = dq
        self.metrics: list[Tracked] = []
        self.refreshes: collections.deque[PastRefresh] = collections.deque(maxlen=MOST_REFRESHES)
        self.typed: dict[str, TypedImportance] = {}
        self.untracked: list[Tracked] = []
        self.own_policy: Any = None
        self.search = ""
        self.is_streaming = self.is_repeating = self.is_busy = False
        self._places: dict[str, int] = {}

    def read(self) -> None:
        self.metrics = []  # What cannot be read is no reason to refresh.
        frame = self.dq.tracked()
        columns = {name: frame[name] for name in Tracked._fields} | {"age": frame["age"].dt.total_seconds()}
        self.metrics = list(map(Tracked, *(column.tolist() for column in columns.values())))
        held = {one.name: one.importance for one in self.metrics}
        self.typed = {name: one for name, one in self.typed.items() if held.get(name) == one.importance}
        self.untracked = [one for one in self.untracked if one.name not in held][-MOST_UNDONE:]
        # A paused stream goes on refreshing.
        self.is_streaming = any(stream.status in ("running", "paused") for stream in self.dq.streams)
        if callable(policy := self.dq.policy):
            self.own_policy = policy
        self._read_refreshes()

    def _read_refreshes(self) -> None:
        """Only those that are new: with many metrics, all of them would be thousands of rows."""
        frame = self.dq.refreshes(last=1)
        if frame.empty or (new := int(frame["refresh"].iloc[0]) - self.last_number) <= 0:
            return
        if new > 1:
            frame = self.dq.refreshes(last=min(new + 1, MOST_REFRESHES))
        wholes, runs = (
            zip(*(frame[name].tolist() for name in names), strict=True)
            for names in (PastRefresh._fields[:-1], ("name", *RunRow._fields))
        )
        for whole, rows in itertools.groupby(zip(wholes, runs, strict=True), lambda row: row[0]):
            if whole[0] > self.last_number:
                ran = {name: RunRow(*run) for _, (name, *run) in rows if isinstance(name, str)}
                self.refreshes.append(PastRefresh._make([*whole, ran]))

    @property
    def last_number(self) -> int:
        return self.refreshes[-1].refresh if self.refreshes else 0

    @property
    def has_work(self) -> bool:
        """One that failed, or whose function was defined anew, has a `change` and no stale rows."""
        return any(one.stale_rows or one.change > 0 for one in self.metrics)

    def standing(self, one: Tracked) -> str:
        """Under a stream next to nothing is current, so what ran in the last refresh is told apart."""
        if not one.has_value:
            return one.status
        if not one.stale_rows:
            return CURRENT
        is_recent = self.is_streaming and self.refreshes and one.name in self.refreshes[-1].runs
        return RECENT if is_recent else STALE

    def tally(self) -> collections.Counter[str]:
        return collections.Counter(map(self.standing, self.metrics))

    def stalest(self) -> Tracked | None:
        stale = (one for one in self.metrics if self.standing(one) == STALE)
        return max(stale, key=lambda one: (one.stale_rows, one.age), default=None)

    def shown(self) -> list[Tracked]:
        found = [one for one in self.metrics if self.search.strip().casefold() in one.name.casefold()]
        return sorted(found, key=lambda one: self._places.get(one.name, len(self._places)))[:MOST_ROWS]

    def marks(self) -> dict[str, dict[str, list[int]]]:
        """For each metric and kind of mark, the places among the latest refreshes that have it."""
        marks: dict[str, dict[str, list[int]]] = {}
        for at, past in enumerate(self.refreshes, MOST_REFRESHES - len(self.refreshes)):
            for name, run in past.runs.items():
                mark = "broke" if run.status == ERROR else "saved" if run.saved_up else "ran"
                marks.setdefault(name, {}).setdefault(mark, []).append(at)
        return marks

    def find(self, key: str) -> Tracked | None:
        self.read()  # Python may have untracked it since the last poll.
        return next((one for one in self.metrics if one.key == key), None)

    def sort(self, field: str) -> None:
        """Once, and largest first: rows that kept moving could not be edited. Without a field, as tracked."""
        known = [one for one in self.metrics if field in SORTED and not math.isnan(getattr(one, field))]
        known.sort(key=lambda one: getattr(one, field), reverse=True)
        self._places = {one.name: at for at, one in enumerate(known)}

    def untrack(self, one: Tracked) -> None:
        for each in self.metrics:  # An undo puts it back in its place.
            self._places.setdefault(each.name, len(self._places))
        self.dq.untrack(one.name)
        self.untracked.append(one)

    def track_again(self, key: str) -> None:
        for one in self.untracked:
            if one.key == key:
                self.dq.track(one.name, importance=one.importance)

    def set_importance(self, one: Tracked, text: str) -> None:
        importance, problem = one.importance, ""
        try:
            self.dq.track(one.name, importance=float(text))
            importance = float(text)
        except errors.Error as error:
            problem = str(error)
        except ValueError:
            problem = f"importance must be a number, not {text!r}."
        self.typed[one.name] = TypedImportance(text, importance, problem)


class TrackForm:
    """Tracking with no code: a metric of a column, the accepted rules, or the usual metrics."""

    def __init__(self, dq: "DataQuality") -> None:
        self.dq = dq
        self.names: dict[ColumnKey, str] = {}
        self.chosen: tuple[ColumnKey, ...] = ()
        self.metric = "rows"
        self.offered: dict[str, str] = {}

    def act(self, name: str, value: str) -> None:
        match name:
            case "column" | "partner":
                key = fields.column_at(self.names, value)
                self.chosen = () if key is None else (key,) if name == "column" else (*self.chosen[:1], key)
            case "metric":
                self.metric = value
            case "track":
                self.dq.track(self.metric, *self.chosen)
            case "rules":
                self.dq.track(self.dq.constraints)
            case "usual":
                self.dq.track("rows")
                for column in self.dq.columns[:MOST_USUAL_COLUMNS]:
                    self.dq.track("missing_rate", column)
                    if metric := _USUAL.get(self.dq.metric("kind", column)):
                        self.dq.track(metric, column)
        self.forget()

    def forget(self) -> None:
        """Has the next `read` look up the column's kind and the user's metrics again."""
        self.offered = {}

    def read(self) -> None:
        """Keeps as much of the choice as fits together, and is still there."""
        columns = self.dq.columns
        if columns != tuple(self.names) or not self.offered:
            chosen = self.chosen if set(self.chosen) <= set(columns) else ()
            offered = wording.metrics_for(self.dq, chosen) + ([] if chosen else ["duplicate_rows"])
            self.metric = self.metric if self.metric in offered else offered[0]
            self.chosen = (*chosen, *chosen)[:2] if self.metric == "correlation" else chosen[:1]
            self.names, self.offered = (
                fields.column_names(columns),
                {one: wording.title_of(one) for one in offered},
            )

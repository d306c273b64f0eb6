"""What each tracked metric would cost now.

A piece of work takes a + b × cells + c × batches seconds, and each run corrects that. A scan that metrics
share is priced, and learned, apart.
"""

import functools
import itertools
import json
import math
from collections.abc import Iterable
from dataclasses import dataclass
from importlib import resources
from pathlib import Path

from dqlab.common.files import home
from dqlab.metrics.definition import BUILT_IN
from dqlab.refresh.entry import TrackedMetric
from dqlab.refresh.history import recorder
from dqlab.refresh.jobs import FUNCTION
from dqlab.refresh.runs import GAVE_UP, MetricRun, RunSubject
from dqlab.state.state import State
from dqlab.summaries.request import SummaryRequest

FORMAT, FILE = 1, "costs.json"
# A term must be above 0 to be able to grow.
_LEAST = (2e-6, 1e-12, 1e-9)
_SURPRISE, _RATE = math.log(1.6), 0.4

Terms = tuple[float, float, float]


def starting_terms(names: Iterable[str], kind: str) -> Terms:
    """From the benchmark: those of the first name that it has, for this kind of column if it can."""
    table = _table(home() / FILE)
    by_kind = next(table[name] for name in (*names, FUNCTION) if name in table)
    return by_kind.get(kind) or next(iter(by_kind.values()))


def _table(own: Path) -> dict[str, dict[str, Terms]]:
    """The user's calibration, unless there is none or it cannot be read. It can be made again."""
    try:
        return _shipped() | _read(own, own.stat().st_mtime_ns)
    except (OSError, ValueError, TypeError, KeyError, AttributeError):
        return _shipped()


@functools.lru_cache(maxsize=1)
def _read(path: Path, _changed: int) -> dict[str, dict[str, Terms]]:
    return _parsed(path.read_text("utf-8"))


@functools.cache
def _shipped() -> dict[str, dict[str, Terms]]:
    return _parsed(resources.files(__package__).joinpath(FILE).read_text("utf-8"))


def _parsed(text: str) -> dict[str, dict[str, Terms]]:
    document = json.loads(text)
    table = {
        name: {kind: (float(a), float(b), float(c)) for kind, (a, b, c) in by_kind.items()}
        for name, by_kind in document["costs"].items()
        if by_kind
    }
    return table if document["format"] == FORMAT else {}


class Cost:
    """It learns by gradient steps on the logarithms, so terms stay positive and errors count as ratios."""

    __slots__ = ("_last_miss", "_runs", "_terms")

    def __init__(self, terms: Terms) -> None:
        self._terms = [
            term if least < term < math.inf else least for term, least in zip(terms, _LEAST, strict=True)
        ]
        self._runs, self._last_miss = 0, 0.0

    def seconds(self, cells: int, batches: int) -> float:
        a, b, c = self._terms
        return a + b * cells + c * batches

    def learn(self, cells: int, batches: int, seconds: float) -> None:
        parts = [term * size for term, size in zip(self._terms, (1, cells, batches), strict=True)]
        miss = math.log(max(seconds, 1e-7) / sum(parts))
        # A run can be slow by accident, but not fast. So slowness is believed as far as two runs show it.
        if not self._runs or miss < -_SURPRISE:
            step = miss
        elif min(miss, self._last_miss) > _SURPRISE:
            step = min(miss, self._last_miss)
        else:
            step = min(miss, _SURPRISE) * max(_RATE, 1 / (self._runs + 1))
        shares = [part / sum(parts) for part in parts]
        tilted = [math.exp(step * share / max(shares)) for share in shares]
        scale = math.exp(step) / sum(share * tilt for share, tilt in zip(shares, tilted, strict=True))
        self._terms = [
            max(term * tilt * scale, least)
            for term, tilt, least in zip(self._terms, tilted, _LEAST, strict=True)
        ]
        self._runs, self._last_miss = self._runs + 1, miss if self._runs else 0.0


_REPLAYED, _AVOIDABLE = 12, 0.3


@dataclass(eq=False, slots=True)
class Scan:
    """It brings one summary up to date. `seconds` is 0 once that is done."""

    need: SummaryRequest
    cost: Cost
    rows: int = 0
    batches: int = 0
    seconds: float = 0.0

    @property
    def avoidable(self) -> float:
        """Waiting saves the fixed cost. Most of the rest is only put off, as the rows wait too."""
        fixed = self.cost.seconds(0, 0)
        return fixed + _AVOIDABLE * (self.seconds - fixed)


@dataclass(eq=False, slots=True)
class Price:
    """`width` is the number of columns that it reads."""

    subject: RunSubject
    width: int
    reads_rows: bool
    cost: Cost
    scan: Scan | None
    function: object
    is_users: bool
    own: float = 0.0

    @property
    def seconds(self) -> float:
        return self.own + self.scan.seconds if self.scan else self.own

    def learn(self, run: MetricRun) -> None:
        self.cost.learn(
            run.rows * self.width, run.batches * self.width, run.wall_seconds - (run.scan_seconds or 0)
        )
        if self.scan and run.scan_seconds is not None:
            self.scan.cost.learn(
                run.scanned_rows * self.width, run.scanned_batches * self.width, run.scan_seconds
            )


class Pricing:
    def __init__(self) -> None:
        self.latest: dict[TrackedMetric, Price] = {}
        self._shape: object = None

    def prices(self, entries: Iterable[TrackedMetric], state: State) -> dict[TrackedMetric, Price]:
        schema, store, known = state.schema, state.store, self.latest
        # What is learned stays, unless a metric's own columns change their kind.
        shape = schema.kinds, schema.problems, state.options.layout
        found: dict[TrackedMetric, Price] = {}
        is_same, rows, batches = shape == self._shape, schema.rows, len(store.appended.kept)
        for entry in entries:
            price = known.get(entry)
            if price is None or not is_same or (price.is_users and price.function is not entry.job.function):
                price = _checked(price, entry, state, itertools.chain(found.values(), known.values()))
            price.own = price.cost.seconds(rows * price.width, batches * price.width)
            found[entry] = price
        for scan, width in {price.scan: price.width for price in found.values() if price.scan}.items():
            scan.rows, scan.batches = lag = store.unscanned(scan.need)
            scan.seconds = scan.cost.seconds(scan.rows * width, scan.batches * width) if any(lag) else 0.0
        self.latest, self._shape = found, shape
        return found


def _checked(price: Price | None, entry: TrackedMetric, state: State, others: Iterable[Price]) -> Price:
    """For one that is new, or whose function or columns may have changed."""
    job, schema = entry.job, state.schema
    entry.is_outdated = entry.is_outdated_in(state)
    if entry.is_outdated:
        entry.rest = 0
    if price is not None and price.function is job.function:
        need = price.scan.need if price.scan else None
        if price.subject == job.subject(schema) and need == job.scan(state):
            return price
    # The history knows a function by its name. Lambdas and partials share one, and so do its versions.
    is_anew = price is not None and price.function is not None and price.function is not job.function
    is_named = job.metric.isidentifier() and not isinstance(job.function, functools.partial)
    price = _first_price(entry, state, others)
    if job.function is None or (is_named and not is_anew):
        runs = [pair for pair in recorder().alike(price.subject) if pair[1].status not in GAVE_UP]
        same = [pair for pair in runs if pair[0] == price.subject]
        for _, run in reversed((same or runs)[:_REPLAYED]):
            price.learn(run)
    return price


def _first_price(entry: TrackedMetric, state: State, others: Iterable[Price]) -> Price:
    """From the benchmark."""
    job, schema, scan = entry.job, state.schema, None
    kind = schema.kinds.get(job.columns[0], "") if job.columns else ""
    if need := job.scan(state):
        scan = next((other.scan for other in others if other.scan and other.scan.need == need), None)
        name = FUNCTION if need.scanner.is_users else f"scan {need.scanner.name}"
        scan = scan or Scan(need, Cost(starting_terms([name], kind)))
    subject, width = job.subject(schema), len(job.columns) or len(schema.keys)
    cost = Cost(starting_terms(job.cost_names(schema), kind))
    is_users = job.metric not in BUILT_IN or job.function is not None
    return Price(subject, width, job.reads_rows(schema), cost, scan, job.function, is_users)

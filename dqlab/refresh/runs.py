"""One run of a metric: what ran, on how much data, and how long it took."""

import json
import numbers
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from dqlab.engines.cache import SummaryCache
from dqlab.engines.sql.cache import DatabaseCache
from dqlab.metrics.definition import BUILT_IN
from dqlab.metrics.measurement import ERROR, NOT_EVALUATED
from dqlab.summaries.request import Columns
from dqlab.table.schema import Schema

# Each other option may be a cell's value, as in share(value="JFK"), and so may any of a user's function.
HARMLESS_OPTIONS = frozenset({"q", "k", "bins"})
_LONGEST_LABEL = 100
GAVE_UP = (ERROR, NOT_EVALUATED)


@dataclass(frozen=True)
class Clock:
    """`timer` and `cpu` measure work. `now` is the time of day."""

    timer: Callable[[], float] = time.perf_counter
    cpu: Callable[[], float] = time.process_time
    now: Callable[[], float] = time.time


class RunSubject(NamedTuple):
    """What ran, with no cell value. All but the metric are JSON."""

    metric: str
    parameters: str
    columns: str
    kinds: str

    @classmethod
    def of(
        cls,
        metric: str,
        options: Mapping[str, object],
        columns: Columns,
        schema: Schema,
        *,
        is_users: bool = False,
    ) -> "RunSubject":
        """A function that has the name of a built-in metric does not have its cost."""
        metric = f"function {metric}" if is_users and metric in BUILT_IN else metric
        harmless = HARMLESS_OPTIONS if metric in BUILT_IN else ()
        shown = {
            name: value
            if name in harmless and isinstance(value, numbers.Real)
            else f"<{type(value).__name__}>"
            for name, value in options.items()
        }
        labels = [str(key)[:_LONGEST_LABEL] for key in columns]
        kinds = [schema.kinds.get(key, "empty") for key in columns]
        # JSON's escapes make text of any name, such as one with a lone surrogate.
        name = json.dumps(metric[:_LONGEST_LABEL])[1:-1]
        return cls(name, json.dumps(shown, default=str), json.dumps(labels), json.dumps(kinds))


class MetricRun(NamedTuple):
    """The fields are the columns of the history. A `scan` brings a summary that metrics share up to date."""

    time: float
    source: str
    status: str
    rows: int
    column_count: int
    batches: int
    wall_seconds: float
    cpu_seconds: float
    bytes_read: int
    scanned_rows: int = 0
    scanned_batches: int = 0
    scan_seconds: float | None = None
    predicted_seconds: float | None = None
    moved: float | None = None
    saved_up: bool = False


def bytes_in(store: SummaryCache, columns: Columns, rows: int) -> int:
    """Estimated from one stretch of the rows. No columns stands for all."""
    if isinstance(store, DatabaseCache):  # Its rows are not fetched just to weigh them.
        return store.base.version.row_bytes(columns) * rows
    table = (
        store.base.table if store.base.table.length else next((b.table for b in store.appended.kept), None)
    )
    if table is None or not rows:
        return 0

    def size() -> int:
        return sum(part.data.nbytes for key in columns or table.keys for part in table.column(key).parts)

    return table.derived(("bytes", columns), size) * rows // table.length

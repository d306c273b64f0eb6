"""The steps that measure the rows and pass them on: profile and histogram."""

import copy
import itertools
import math
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dqlab.common import arguments, errors
from dqlab.engines.windowing import TimeSample
from dqlab.metrics.definition import counts_of
from dqlab.pipelines import values
from dqlab.pipelines.kinds.base import Step, Wanted
from dqlab.pipelines.kinds.effects import Effect
from dqlab.pipelines.kinds.given import names
from dqlab.state import container
from dqlab.state.options import Options
from dqlab.state.summariser import Summariser, settled
from dqlab.state.totals import Summary
from dqlab.summaries.cells import Layout
from dqlab.summaries.column import ColumnSummary
from dqlab.summaries.counting import count_part
from dqlab.summaries.counts import Counts
from dqlab.summaries.windows import Width
from dqlab.table import arrow_types, convert, kinds, parsing
from dqlab.validation.arguments import checked_duration, checked_label

_MOST_BINS = 10_000
_MISSING, _OUTSIDE = "missing", "outside"


class ProfileStep(Step):
    """Summarise the rows into a DataQuality that is saved with the job, and pass them on.

    Parameters
    ----------
    time, window, tz, by
        As for `DataQuality`. The first batch settles an "auto" time column.
    **wiring
        `name`, `input` and `output`, as for every step.

    Examples
    --------
    >>> import tempfile, dqlab, pandas as pd
    >>> from dqlab.pipelines import steps
    >>> sales = pd.DataFrame({"shop": ["a", "a", "b"], "price": [1.0, None, 4.0]})
    >>> step = steps.profile()
    >>> job = dqlab.Pipeline([step]).run(sales, output=tempfile.mkdtemp(), catalogue=False)
    >>> job.dq.metric("mean", "price")
    2.5
    """

    kind, only_watches, peeks, keeps_state = "profile", True, True, True
    summariser: Summariser

    def __init__(
        self,
        *,
        time: Any = "auto",
        window: Any = "auto",
        tz: str | None = None,
        by: Any = None,
        **wiring: Any,
    ) -> None:
        window = window if window == "auto" else checked_duration(window, "window")
        self.chosen = {"time": time, "window": window, "tz": tz, "by": names(by, "by") or None}
        Options().changed(self.chosen)
        super().__init__({}, wiring)
        usual = {"time": "auto", "window": "auto"}
        self.given = {name: value for name, value in self.chosen.items() if value != usual.get(name)}

    def fit(self, schema: pa.Schema) -> pa.Schema:
        time = [self.chosen["time"]] * (self.chosen["time"] not in ("auto", None))
        values.need(schema, [*time, *(self.chosen["by"] or ())])
        self.options = Options().changed(self.chosen)
        return schema

    def settle(self, batch: pa.RecordBatch) -> bool:
        self.options = settled(batch, **self.chosen)
        return self.options.layout is not None

    def started(self) -> Self:
        own = copy.copy(self)
        own.summariser = Summariser(self.options, widening=True)
        own.summariser.add(values.empty(self.schema))
        return own

    def apply(self, batch: pa.RecordBatch, hint: Any) -> Effect:
        self.summariser.add(batch)
        return Effect(batch)

    def finish(self) -> bytes:
        """Unlike a saved state, it can still widen its windows."""
        own = self.summariser.summary()
        layout = own.options.layout
        held: dict[str, Any] = {"schema": own.schema, "named": list(own.named.items())}
        held["layout"] = layout and [layout.time, layout.width and str(layout.width), layout.zone, layout.by]
        return container.seal(held | {"times": [own.times.micros, own.times.stride, own.times.seen]})

    def restored(self, path: Path) -> Summary:
        held, options = container.unseal(path.read_bytes(), str(path)), self.options
        if held["layout"]:
            time, width, zone, by = held["layout"]
            options = replace(options, layout=Layout(time, width and Width.parse(width), zone, by))
        times, widening = TimeSample(*held["times"]), self.chosen["window"] == "auto"
        return Summary(options, held["schema"], dict(held["named"]), times, widening=widening)


class Histogram(Step):
    """Count the values of a column, and pass the rows on.

    Numbers fall into bins, and an infinity is outside of them. Other values are counted one by one.

    Parameters
    ----------
    column
        The column to count.
    bins
        The number of bins of equal width, or their edges.
    low, high
        The ends of the range. Without both, a pass of its own finds them.
    **wiring
        `name`, `input` and `output`, as for every step.

    Examples
    --------
    >>> import tempfile, dqlab, pandas as pd
    >>> from dqlab.pipelines import steps
    >>> sales = pd.DataFrame({"shop": ["a", "a", "b"], "price": [1.0, None, 4.0]})
    >>> step = steps.histogram("price", bins=[0, 2, 5])
    >>> job = dqlab.Pipeline([step]).run(sales, output=tempfile.mkdtemp(), catalogue=False)
    >>> job.histograms().query("measure == 'values'")["count"].tolist()  # The last are the missing.
    [1, 1, 1]
    """

    kind, only_watches, folds = "histogram", True, True
    # How to read a column of text that holds numbers. Its stray cells count as missing.
    spelling: parsing.Spelling | None = None

    def __init__(
        self, column: Any, *, bins: Any = 20, low: Any = None, high: Any = None, **wiring: Any
    ) -> None:
        self.column = str(checked_label(column, "column"))
        self.low, self.high = arguments.optional_number(low, "low"), arguments.optional_number(high, "high")
        self.bins: Any
        if isinstance(bins, str) or not np.iterable(bins):
            self.bins, edges = arguments.optional_count(bins, "bins") or 0, [self.low, self.high]
        elif low is None and high is None:
            self.bins = edges = [arguments.optional_number(edge, "An edge") for edge in bins]
        else:
            raise errors.BadValue("Give the edges as bins, or low and high; not both.")
        if not 0 < (len(edges) - 1 if self.bins is edges else self.bins) <= _MOST_BINS:
            raise errors.BadValue(f"A histogram has from 1 to {_MOST_BINS:,} bins.")
        known = [edge for edge in edges if edge is not None]
        if not all(map(math.isfinite, known)) or any(a >= b for a, b in itertools.pairwise(known)):
            raise errors.BadValue(f"The edges of a histogram must be finite and rise, and these are {known}.")
        self.surveys = None in edges
        self.has_range = isinstance(self.bins, list) or self.low is not None or self.high is not None
        super().__init__(
            {"column": self.column, "bins": self.bins, "low": self.low, "high": self.high}, wiring
        )

    def reads(self, wanted: Wanted) -> Wanted:
        return None if wanted is None else wanted | {self.column}

    def fit(self, schema: pa.Schema) -> pa.Schema:
        values.need(schema, [self.column])
        self.edges: Any = None
        dtype = self.spelling.type if self.spelling else arrow_types.decoded(schema.field(self.column).type)
        self.is_of_numbers = arrow_types.is_number(dtype)
        if not self.is_of_numbers and (self.has_range or pa.types.is_nested(dtype)):
            raise errors.BadType(f"{self.column} is {dtype}, and bins need numbers.")
        if isinstance(self.bins, list):
            self.edges = np.array(self.bins, dtype=float)
        elif self.low is not None and self.high is not None:
            self.edges = np.linspace(self.low, self.high, self.bins + 1)
        self.surveys = self.is_of_numbers and self.edges is None
        return schema

    def _counts(self, batch: pa.RecordBatch) -> tuple[Counts, int]:
        """The summary's counts of the finite numbers or of the labels, and how many cells are not missing."""
        own = values.column(batch, self.column)
        own = parsing.parse(own, self.spelling).values if self.spelling else own
        own = own.cast(pa.float64() if self.is_of_numbers else pa.string(), safe=not self.is_of_numbers)
        summary = ColumnSummary.of(convert.from_arrow(own), np.array([len(own)]), count_part)
        lane = summary.lane(kinds.NUMBER if self.is_of_numbers else kinds.TEXT)
        return counts_of(lane), int(summary.present[0])

    def look(self, batch: pa.RecordBatch) -> pa.Table:
        numbers = self._counts(batch)[0].values
        return pa.table({"end": pa.array([*numbers[:1], *numbers[-1:]], pa.float64())})

    def fold(self, seen: pa.Table) -> pa.Table:
        return pa.table({"end": pa.array(list(pc.min_max(seen["end"]).as_py().values()), pa.float64())})

    def learn(self, seen: pa.Table, sizes: list[int]) -> None:
        least, most = (end or 0 for end in self.fold(seen)["end"].to_pylist())
        low = self.low if self.low is not None else least if self.high is None else min(least, self.high)
        high = self.high if self.high is not None else max(most, low)
        margin = max(0.5, abs(low) * 1e-9) * (low == high)
        self.edges = np.linspace(low - margin, high + margin, self.bins + 1)

    def apply(self, batch: pa.RecordBatch, hint: Any) -> Effect:
        found, present = self._counts(batch)
        if self.is_of_numbers:
            below = found.rows_below(self.edges)[0]
            below[-1:] = found.rows_below(self.edges[-1:], or_at=True)[0]  # The last bin has both its edges.
            heights = np.diff(below)
            counts = {f"={at}": int(heights[at]) for at in np.flatnonzero(heights)}
            counts[_OUTSIDE] = present - int(heights.sum())
        else:
            labels = [] if found.labels is None else found.labels.to_pylist()
            counts = {f"={label}": int(count) for label, count in zip(labels, found.counts, strict=True)}
            self._check_size(counts)
        return Effect(batch, counts=counts | {_MISSING: batch.num_rows - present})

    def _check_size(self, counts: Any) -> None:
        if len(counts) > _MOST_BINS:
            raise errors.BadValue(
                f"{self.column} has over {_MOST_BINS:,} different values. Profile it instead."
            )

    def report(self, counts: Counter[str]) -> dict[str, Any]:
        shape: dict[str, Any]
        if self.is_of_numbers:
            heights = [counts[f"={at}"] for at in range(len(self.edges) - 1)]
            shape = {"edges": self.edges.tolist(), "counts": heights}
        else:
            ranked = sorted((key for key in counts if key[0] == "="), key=lambda key: (-counts[key], key))
            self._check_size(ranked)
            shape = {"labels": [key[1:] for key in ranked], "counts": [counts[key] for key in ranked]}
        rest = {name: counts[name] for name in (_MISSING, _OUTSIDE)}
        return {"histogram": {"measure": "values", "column": self.column, **shape, **rest}}

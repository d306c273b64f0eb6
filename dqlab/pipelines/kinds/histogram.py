"""The step that counts the values of a column, and passes the rows on."""

import copy
import itertools
import math
from collections import Counter
from collections.abc import Hashable, Iterable, Sized
from typing import ClassVar, Self, Unpack

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dqlab.common import arguments, errors
from dqlab.metrics.definition import counts_of
from dqlab.pipelines import values
from dqlab.pipelines.kinds.base import Effect, Spellings, Step, StepReport, Types, Uses, Wanted, Wiring
from dqlab.summaries.column import ColumnSummary
from dqlab.summaries.counting import count_part
from dqlab.summaries.counts import Counts
from dqlab.table import arrow_types, convert, kinds, parsing
from dqlab.table.expressions.functions import Use
from dqlab.validation.arguments import checked_label

_MOST_BINS = 10_000
_MISSING, _OUTSIDE = "missing", "outside"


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

    kind, only_watches, merges = "histogram", True, True
    example: ClassVar = {"column": "x"}
    # How to read a column of text that holds numbers. Its stray cells count as missing.
    spelling: parsing.Spelling | None = None

    def __init__(
        self,
        column: Hashable,
        *,
        bins: int | Iterable[float] = 20,
        low: float | None = None,
        high: float | None = None,
        **wiring: Unpack[Wiring],
    ) -> None:
        self.column = str(checked_label(column, "column"))
        self.low, self.high = arguments.optional_number(low, "low"), arguments.optional_number(high, "high")
        self.bins: int | list[float]
        if isinstance(bins, str) or not isinstance(bins, Iterable):
            self.bins = count = arguments.optional_count(bins, "bins") or 0
            known = [end for end in (self.low, self.high) if end is not None]
        elif low is None and high is None:
            self.bins = known = [arguments.number(edge, "An edge") for edge in bins]
            count = len(known) - 1
        else:
            raise errors.BadValue("Give the edges as bins, or low and high; not both.")
        if not 0 < count <= _MOST_BINS:
            raise errors.BadValue(f"A histogram has from 1 to {_MOST_BINS:,} bins.")
        self._count = count
        if not all(map(math.isfinite, known)) or any(a >= b for a, b in itertools.pairwise(known)):
            raise errors.BadValue(f"The edges of a histogram must be finite and rise, and these are {known}.")
        self.surveys = len(known) < 2
        self.has_range = isinstance(self.bins, list) or self.low is not None or self.high is not None
        super().__init__(
            {"column": self.column, "bins": self.bins, "low": self.low, "high": self.high}, wiring
        )

    def reads(self, wanted: Wanted) -> Wanted:
        return None if wanted is None else wanted | {self.column}

    def uses(self, types: Types, looked_in: pa.Schema | None = None) -> Uses:
        yield self.column, Use.NUMBER if self.has_range else Use.VALUE

    def parsing_text(self, types: Types, spellings: Spellings) -> tuple[Self, Spellings]:
        own, spelling = copy.copy(self), spellings[self.column]
        own.spelling = spelling if arrow_types.is_number(spelling.type) else None
        return own, {}

    def fit(self, schema: pa.Schema) -> pa.Schema:
        values.need(schema, [self.column])
        self.edges = np.zeros(0)
        dtype = self.spelling.type if self.spelling else arrow_types.decoded(schema.field(self.column).type)
        self.is_of_numbers = arrow_types.is_number(dtype)
        if not self.is_of_numbers and (self.has_range or pa.types.is_nested(dtype)):
            raise errors.BadType(f"{self.column} is {dtype}, and bins need numbers.")
        if isinstance(self.bins, list):
            self.edges = np.array(self.bins, dtype=float)
        elif self.low is not None and self.high is not None:
            self.edges = np.linspace(self.low, self.high, self._count + 1)
        self.surveys = self.is_of_numbers and not len(self.edges)
        return schema

    def _counts(self, batch: pa.RecordBatch) -> tuple[Counts, int]:
        """The summary's counts of the finite numbers or of the labels, and how many cells are not missing."""
        own = values.column(batch, self.column)
        own = parsing.parse(own, self.spelling).values if self.spelling else own
        own = own.cast(pa.float64() if self.is_of_numbers else pa.string(), safe=not self.is_of_numbers)
        summary = ColumnSummary.of(convert.from_arrow(own), np.array([len(own)]), count_part)
        lane = summary.lane(kinds.NUMBER if self.is_of_numbers else kinds.TEXT)
        return counts_of(lane), int(summary.present[0])

    def partial(self, batch: pa.RecordBatch) -> pa.Table:
        numbers = self._counts(batch)[0].values
        return pa.table({"end": pa.array([*numbers[:1], *numbers[-1:]], pa.float64())})

    def merge(self, seen: pa.Table) -> pa.Table:
        return pa.table({"end": pa.array(list(pc.min_max(seen["end"]).as_py().values()), pa.float64())})

    def finalize(self, seen: pa.Table, sizes: list[int]) -> None:
        least, most = (end or 0 for end in self.merge(seen)["end"].to_pylist())
        low = self.low if self.low is not None else least if self.high is None else min(least, self.high)
        high = self.high if self.high is not None else max(most, low)
        margin = max(0.5, abs(low) * 1e-9) * (low == high)
        self.edges = np.linspace(low - margin, high + margin, self._count + 1)

    def apply(self, batch: pa.RecordBatch, hint: object) -> Effect:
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

    def _check_size(self, counts: Sized) -> None:
        if len(counts) > _MOST_BINS:
            raise errors.BadValue(
                f"{self.column} has over {_MOST_BINS:,} different values. Profile it instead."
            )

    def report(self, counts: Counter[str]) -> StepReport:
        shape: dict[str, object]
        if self.is_of_numbers:
            heights = [counts[f"={at}"] for at in range(len(self.edges) - 1)]
            shape = {"edges": self.edges.tolist(), "counts": heights}
        else:
            ranked = sorted((key for key in counts if key[0] == "="), key=lambda key: (-counts[key], key))
            self._check_size(ranked)
            shape = {"labels": [key[1:] for key in ranked], "counts": [counts[key] for key in ranked]}
        rest = {"missing": counts[_MISSING], "outside": counts[_OUTSIDE]}
        return {"histogram": {"measure": "values", "column": self.column, **shape, **rest}}

"""The interface of an engine, which decides only where summaries, rule results and rows are worked out.

A request is plain data that can be compared and sent to a worker. It also carries the way to work its answer
out from blocks of rows, which an engine is free to replace with its own, such as a query.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial, reduce
from typing import Generic, Protocol, TypeVar

import numpy as np

from dqlab.common import parallel
from dqlab.summaries.request import Summaries, SummaryRequest
from dqlab.table.labels import ColumnKey
from dqlab.table.schema import Schema
from dqlab.table.table import Table

S = TypeVar("S")
MOST_SKIPS = 3


class RuleRequest(Protocol[S]):
    """A rule as an engine sees it: a state for each block of rows, and how those merge."""

    def of_block(self, table: Table, schema: Schema, /) -> S | None:
        """None if this block cannot be judged without the others."""

    def merge(self, states: Sequence[S], starts: np.ndarray, /) -> S:
        """`starts` has the position of each block's first row."""


@dataclass(frozen=True)
class RuleResults(Generic[S]):
    """What one pass found. A rule's state is None if some block gave none, or failed, or there are no rows.

    `sizes` has each column's bytes. `skipped` tells of rows that reading left out, up to `MOST_SKIPS` + 1.
    """

    schema: Schema
    sizes: Mapping[ColumnKey, int]
    states: Sequence[S | None]
    summaries: Summaries = field(default_factory=dict)
    rows_by_task: tuple[int, ...] = ()
    skipped: tuple[str, ...] = ()

    @classmethod
    def of_block(cls, rules: Sequence[RuleRequest[S]], table: Table, schema: Schema) -> "RuleResults[S]":
        sizes = {key: sum(part.data.nbytes for part in table.column(key).parts) for key in schema.types}
        found = (parallel.attempt(partial(rule.of_block, table, schema)) for rule in rules)
        return cls(schema, sizes, [None if isinstance(state, Exception) else state for state in found])

    @classmethod
    def merged(cls, rules: Sequence[RuleRequest[S]], pieces: "Sequence[RuleResults[S]]") -> "RuleResults[S]":
        sizes = Counter[ColumnKey]()
        for piece in pieces:
            sizes.update(piece.sizes)
        filled = [piece for piece in pieces if piece.schema.rows]
        starts = np.cumsum([0, *(piece.schema.rows for piece in filled)])[:-1]
        states: list[S | None] = []
        for at, rule in enumerate(rules):
            known = [state for piece in filled if (state := piece.states[at]) is not None]
            states.append(rule.merge(known, starts) if 0 < len(known) == len(filled) else None)
        return cls(
            reduce(Schema.merge, (piece.schema for piece in pieces), Schema()),
            sizes,
            states,
            merged_summaries([piece.summaries for piece in filled]) if filled else {},
            tuple(rows for piece in pieces for rows in piece.rows_by_task),
            tuple(note for piece in pieces for note in piece.skipped)[: MOST_SKIPS + 1],
        )


class Engine(Protocol):
    """`SummaryCache` is the engine for memory, `Files` for files, `Partitions` for Dask and `SqlEngine`
    for databases.

    They give the same answers for the same rows, but for the ranges of rows that are windows when there is no
    time column: each engine cuts those in its own way.
    """

    def summaries(self, needs: Iterable[SummaryRequest], /) -> Summaries:
        """For each request, which must merge: the summary of all rows, or the exception that stopped it."""

    def rule_results(
        self, rules: Sequence[RuleRequest[S]], needs: Sequence[SummaryRequest] = (), /
    ) -> RuleResults[S]:
        """Each rule's state on all rows and, from the same pass, the summaries that other rules read."""

    def rows(self, keys: Sequence[ColumnKey] | None = None, /) -> Table:
        """All rows, in order, with at least these columns."""


def merged_summaries(parts: Sequence[Summaries]) -> Summaries:
    """A failure takes the place of its summary."""
    return {need: parallel.attempt(partial(need.merge, [part[need] for part in parts])) for need in parts[0]}

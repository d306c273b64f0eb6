"""The appended batches whose rows are kept. Small ones are stored joined, and cut apart again when asked for.

A table costs tens of kilobytes in Python objects, however few its rows.
"""

import itertools
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from dqlab.summaries import ragged
from dqlab.table.joining import joined, part_of
from dqlab.table.schema import Schema
from dqlab.table.table import Table

# Up to so many rows, a table's objects outweigh its values.
SMALL_TABLE = 512
# After each so many batches the small tables among them are joined, so a row is copied three times at most.
_JOINED_EVERY = (4096, 256, 16)


class Batch(NamedTuple):
    """`label` is its id if it `is_named`, or else its number."""

    table: Table
    schema: Schema
    label: Hashable
    is_named: bool = False


class BatchName(NamedTuple):
    """Each append makes one, so its identity tells a batch from another with the same label."""

    label: Hashable
    is_named: bool


class _Run(NamedTuple):
    """Consecutive batches in one table. `bounds` has where each starts, and where the last ends."""

    whole: Table
    bounds: np.ndarray
    schemas: tuple[Schema, ...]
    names: tuple[BatchName, ...]

    @property
    def table(self) -> Table:
        return part_of(self.whole, int(self.bounds[0]), int(self.bounds[-1]))

    def batches(self) -> Iterator[Batch]:
        spans = itertools.pairwise(map(int, self.bounds))
        for span, schema, name in zip(spans, self.schemas, self.names, strict=True):
            yield Batch(part_of(self.whole, *span), schema, *name)

    def after(self, count: int) -> "_Run":
        return _Run(self.whole, self.bounds[count:], self.schemas[count:], self.names[count:])


@dataclass(frozen=True)
class Batches:
    """In the order in which they came. `added` also counts those that have left since."""

    runs: tuple[_Run, ...] = ()
    count: int = 0
    added: int = 0

    def __len__(self) -> int:
        return self.count

    def __iter__(self) -> Iterator[Batch]:
        return (batch for run in self.runs for batch in run.batches())

    def __getitem__(self, latest: slice) -> "Batches":
        """Only a slice that goes on to the end. It costs no more than the batches that it takes or leaves."""
        first, stop, step = latest.indices(self.count)
        assert (stop, step) == (self.count, 1)
        if first <= self.count // 2:
            at, extra = 0, first
            while at < len(self.runs) and extra >= len(self.runs[at].names):
                at, extra = at + 1, extra - len(self.runs[at].names)
        else:
            at, extra = len(self.runs), first - self.count
            while extra < 0:
                at, extra = at - 1, extra + len(self.runs[at - 1].names)
        runs = (self.runs[at].after(extra), *self.runs[at + 1 :]) if extra else self.runs[at:]
        return Batches(runs, self.count - first, self.added)

    def tables(self) -> list[Table]:
        """All the rows, in tables of one batch or more."""
        return [run.table for run in self.runs]

    def schemas(self) -> Iterator[Schema]:
        return (schema for run in self.runs for schema in run.schemas)

    def names(self) -> Iterator[BatchName]:
        return (name for run in self.runs for name in run.names)

    @property
    def rows(self) -> int:
        return sum(int(run.bounds[-1] - run.bounds[0]) for run in self.runs)

    def add(self, batch: Batch) -> "Batches":
        """One with no rows is left out."""
        if not batch.table.length:
            return self
        name = BatchName(batch.label, batch.is_named)
        run = _Run(batch.table, np.array([0, batch.table.length]), (batch.schema,), (name,))
        grown = Batches((*self.runs, run), self.count + 1, self.added + 1)
        if not (width := next((width for width in _JOINED_EVERY if grown.added % width == 0), 0)):
            return grown
        # The first of them may have begun earlier.
        latest = grown.runs[-len(grown[-width:].runs) :]
        return replace(grown, runs=(*grown.runs[: -len(latest)], *_joined_if_small(latest)))

    def changed(self, change: Callable[[Batch], Batch], spares: Callable[[Table], bool]) -> "Batches":
        """With each batch changed, but for those in a table that the change `spares`."""
        done = Batches()
        for run in self.runs:
            if len(run.names) > 1 and spares(run.table):
                done = Batches((*done.runs, run), done.count + len(run.names), done.added)
                continue
            for batch in run.batches():
                done = done.add(change(batch))
        return done


def _joined_if_small(runs: Iterable[_Run]) -> Iterator[_Run]:
    # The columns only grow, and a batch must not gain those that came after it.
    for keys, alike in itertools.groupby(
        runs, lambda run: run.whole.length <= SMALL_TABLE and run.whole.keys
    ):
        own = list(alike)
        if not keys or len(own) < 2 or (table := joined([run.table for run in own])) is None:
            yield from own
            continue
        schemas = [schema for run in own for schema in run.schemas]
        shared: dict[Hashable, Schema] = {}
        distinct = {id(schema): schema for schema in schemas}
        same = {at: shared.setdefault(_contents(schema), schema) for at, schema in distinct.items()}
        yield _Run(
            table,
            ragged.bounds_of(np.concatenate([ragged.sizes_of(run.bounds) for run in own])),
            tuple(same[id(schema)] for schema in schemas),
            tuple(name for run in own for name in run.names),
        )


def _contents(schema: Schema) -> Hashable:
    held = schema.types, schema.rows_with, schema.problems
    return schema.rows, schema.index_name, *(tuple(by_column.items()) for by_column in held)

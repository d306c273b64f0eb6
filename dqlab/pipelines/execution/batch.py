"""One batch on its way through the steps, and the counts that add up over batches and partitions."""

import contextlib
import math
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Final

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dqlab.common import errors
from dqlab.io import Chunk
from dqlab.io.types import cells
from dqlab.io.writing import as_text
from dqlab.pipelines import values
from dqlab.pipelines.graph import SOURCE
from dqlab.pipelines.kinds.base import WRITTEN, Effect, Reasons, Step, blaming
from dqlab.pipelines.manifest import HistogramRecord
from dqlab.table import parsing

NOTES = ("_reasons", "_input", "_row")
ROWS, COUNTS, REASONS, SECONDS = "rows", "counts", "reasons", "time"
# By column of the source: its cells that are not missing, those that do not fit, and of these the codes.
CELLS, STRAYS, CODES = OF_CELLS = "cells", "strays", "codes"
_MEASURES: Final = ("seconds", "batch_rows", "batch_bytes", "partition_bytes", "memory_bytes", "errors")
# The power of two that stands for zero.
_ZERO = -100


class Tally(Counter[tuple[str, str, str | int]]):
    """Counts by step, topic and key. All is in one Counter, so that merging is adding."""

    def topic(self, step: str, name: str) -> Counter[str]:
        return Counter({str(key[2]): count for key, count in self.items() if key[:2] == (step, name)})

    def add_seconds(self, step: str, seconds: float) -> None:
        self[step, SECONDS, ""] += seconds  # type: ignore[assignment]

    @contextlib.contextmanager
    def timing(self, step: Step, where: str = "") -> Iterator[None]:
        """The time inside, and any failure, are the step's."""
        start = time.perf_counter()
        with blaming(step, where):
            yield
        self.add_seconds(step.name, time.perf_counter() - start)

    def observe(self, step: str, measure: str, value: float) -> None:
        """The bins are the powers of two, so those of any two jobs line up."""
        self[step, measure, max(math.frexp(value)[1], _ZERO + 1) if value > 0 else _ZERO] += 1

    def histograms(self, step: str) -> list[HistogramRecord]:
        found = []
        for measure in _MEASURES:
            if counts := {int(power): count for power, count in self.topic(step, measure).items()}:
                zeros = counts.pop(_ZERO, 0)
                powers = range(min(counts, default=1), max(counts, default=0) + 1)
                edges = [2.0**power for power in (powers.start - 1, *powers)]
                heights = [counts.get(power, 0) for power in powers]
                if zeros:
                    edges, heights = [0.0, *edges], [zeros, *heights]
                found.append(HistogramRecord(step=step, measure=measure, edges=edges, counts=heights))
        return found


@dataclass(frozen=True)
class _Stream:
    """`sieves` lead from the chunk's rows to these, for quarantine. They are None if that way is lost."""

    batch: pa.RecordBatch
    sieves: tuple[pa.Array, ...] | None = ()


@dataclass
class Flow:
    """`first` is the position of the chunk's first row in the part called `name`."""

    name: str
    first: int
    tally: Tally = field(default_factory=Tally)
    quarantined: dict[str, pa.RecordBatch] = field(default_factory=dict)
    _streams: dict[str, _Stream] = field(default_factory=dict)
    # Some of the chunk's columns as the file writes them.
    written: pa.RecordBatch | None = None
    _rows: int = 0

    def batch(self, stream: str) -> pa.RecordBatch:
        return self._streams[stream].batch

    def input_of(self, step: Step, stream: str) -> pa.RecordBatch:
        """With the columns that the step wants as they were written, under names that start with WRITTEN."""
        came, written = self._streams[stream], self.written
        if not step.written or written is None or came.sieves is None:
            return came.batch
        for sieve in came.sieves:
            written = written.filter(sieve)
        return values.with_columns(came.batch, {WRITTEN + name: written[name] for name in step.written})

    def begin(self, root: str, chunk: Chunk, schema: pa.Schema, seconds: float) -> None:
        """Reading the chunk took `seconds`."""
        batch = chunk.batch if chunk.batch.schema.equals(schema) else chunk.batch.cast(schema)
        self._rows, effect, came = batch.num_rows, Effect(batch), batch
        if root != SOURCE:  # The aggregate that made these rows counts them.
            self._streams[root] = _Stream(batch)
            return
        if chunk.unparsed:
            came, reasons = _with_raw_text(batch, chunk.unparsed)
            effect = Effect.sifted(batch, reasons)
        self._pass(SOURCE, SOURCE, _Stream(came), effect)
        self.timed(SOURCE, seconds)
        self.tally.update(cell_counts(chunk))
        self.tally.observe(SOURCE, "batch_bytes", batch.get_total_buffer_size())

    def through(self, steps: Sequence[Step], hints: Mapping[str, tuple[int, object]]) -> None:
        for step in steps:
            came, start = self._streams[step.input], time.perf_counter()
            with blaming(step, self.place):
                rows, hint = hints.get(step.name, (came.batch.num_rows, None))
                if rows != came.batch.num_rows:
                    raise errors.BadValue(
                        "Other rows reached it than in its first pass. A step before it varies."
                    )
                effect = step.apply(self.input_of(step, step.input), hint)
            self._pass(step.name, step.output, came, effect)
            self.timed(step.name, time.perf_counter() - start)

    @property
    def place(self) -> str:
        return f", on rows {self.first + 1:,} to {self.first + self._rows:,} of {self.name}"

    def timed(self, step: str, seconds: float) -> None:
        self.tally.add_seconds(step, seconds)
        self.tally.observe(step, "seconds", seconds)

    def count(self, step: str, came: int, left: int = 0, bad: int = 0) -> None:
        rest = came - bad - left
        found = {"in": came, "out": left, "filtered": max(rest, 0), "added": max(-rest, 0)}
        self.tally.update({(step, ROWS, name): rows for name, rows in found.items()})
        self.tally.observe(step, "batch_rows", came)
        self.tally.observe(step, "errors", bad)

    def _pass(self, step: str, output: str, came: _Stream, effect: Effect) -> None:
        sieves, bad = came.sieves, 0
        if effect.reasons:
            self.quarantined[step] = self._set_aside(came, effect.reasons)
            self.tally.update({(step, REASONS, why): n for why, n in effect.reasons.counts.items()})
            bad = self.quarantined[step].num_rows
        if effect.kept is not None and sieves is not None:
            sieves = (*sieves, effect.kept)
        elif bad or effect.batch.num_rows != came.batch.num_rows:
            sieves = None
        self._streams[output] = _Stream(effect.batch, sieves)
        self.tally.update({(step, COUNTS, key): n for key, n in effect.counts.items()})
        self.count(step, came.batch.num_rows, effect.batch.num_rows, bad)

    def _set_aside(self, came: _Stream, reasons: Reasons) -> pa.RecordBatch:
        batch = came.batch.filter(pa.array(reasons.is_bad))
        rows = pa.nulls(batch.num_rows, pa.int64())
        if came.sieves is not None:
            positions = np.arange(self.first, self.first + self._rows)
            for sieve in came.sieves:
                positions = positions[values.flags(sieve)]
            rows = pa.array(positions[reasons.is_bad])
        names = batch.schema.names
        while clash := next((name for name in NOTES if name in names), None):
            names = [f"{name}_" if name.rstrip("_") == clash else name for name in names]
        notes = [reasons.texts(), pa.repeat(self.name, batch.num_rows), rows]
        return pa.record_batch([*batch.columns, *notes], names=[*names, *NOTES])


def cell_counts(chunk: Chunk) -> Tally:
    pairs = zip(chunk.batch.schema.names, chunk.batch.columns, strict=True)
    found = Tally({(SOURCE, CELLS, n): len(own) - own.null_count for n, own in pairs})
    if chunk.unparsed:
        names = chunk.unparsed["column"].combine_chunks()
        is_code = parsing.is_code(pc.utf8_trim_whitespace(chunk.unparsed["text"].combine_chunks()))
        for topic, own in zip(OF_CELLS, (names, names, names.filter(is_code)), strict=True):
            found.update({(SOURCE, topic, o["values"]): o["counts"] for o in own.value_counts().to_pylist()})
    return found


def _with_raw_text(batch: pa.RecordBatch, unparsed: pa.Table) -> tuple[pa.RecordBatch, Reasons]:
    """Every column as text, so that a cell that did not fit can stand in its place."""
    reasons = Reasons(batch.num_rows)
    columns = {name: _text(batch[name]) for name in batch.schema.names}
    for field_ in batch.schema:
        if own := unparsed.filter(pc.equal(unparsed["column"], field_.name)):
            rows = own["row"].to_numpy()
            reasons.add(rows, f"{field_.name} cannot be read as {field_.type}")
            places = pc.index_in(pa.array(np.arange(batch.num_rows)), pa.array(rows, pa.int64()))
            raw = own["text"].combine_chunks().cast(pa.large_string()).take(places)
            columns[field_.name] = pc.coalesce(raw, columns[field_.name])
    return pa.record_batch(columns), reasons


def _text(own: pa.Array) -> pa.Array:
    if pa.types.is_nested(own.type) or "binary" in str(own.type):
        return cells.as_text(own)
    return as_text(own)

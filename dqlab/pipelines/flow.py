"""One batch on its way through the steps."""

import time
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dqlab.common import errors
from dqlab.io import Chunk, cells
from dqlab.io.writing import as_text
from dqlab.pipelines import meters, values
from dqlab.pipelines.graph import SOURCE
from dqlab.pipelines.kinds.base import WRITTEN, Effect, Reasons, Step, blaming
from dqlab.table import parsing

NOTES = ("_reasons", "_input", "_row")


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
    tally: meters.Tally = field(default_factory=Counter)
    quarantined: dict[str, pa.RecordBatch] = field(default_factory=dict)
    messages: dict[str, dict[str, str]] = field(default_factory=dict)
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

    def begin(self, root: str, chunk: Chunk, schema: pa.Schema, *, counts: bool) -> None:
        batch = chunk.batch if chunk.batch.schema.equals(schema) else chunk.batch.cast(schema)
        self._rows, effect, came = batch.num_rows, Effect(batch), batch
        if chunk.unparsed:
            came, reasons = _with_raw_text(batch, chunk.unparsed)
            effect = Effect.sifted(batch, reasons)
        self._pass(root, root, _Stream(came), effect, counts)
        if counts:
            self.tally.update(cell_counts(chunk))
            meters.observe(self.tally, root, "batch_bytes", batch.get_total_buffer_size())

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
            self._pass(step.name, step.output, came, effect, True)
            self.timed(step.name, time.perf_counter() - start)

    @property
    def place(self) -> str:
        return f", on rows {self.first + 1:,} to {self.first + self._rows:,} of {self.name}"

    def timed(self, step: str, seconds: float) -> None:
        self.tally[step, meters.SECONDS, ""] += seconds  # type: ignore[assignment]
        meters.observe(self.tally, step, "seconds", seconds)

    def count(self, step: str, came: int, left: int = 0, bad: int = 0) -> None:
        rest = came - bad - left
        found = {
            "in": came,
            "out": left,
            "quarantined": bad,
            "filtered": max(rest, 0),
            "added": max(-rest, 0),
        }
        self.tally.update({(step, meters.ROWS, name): rows for name, rows in found.items()})
        meters.observe(self.tally, step, "batch_rows", came)
        meters.observe(self.tally, step, "errors", bad)

    def _pass(self, step: str, output: str, came: _Stream, effect: Effect, counts: bool) -> None:
        sieves, bad = came.sieves, 0
        if effect.reasons:
            self.quarantined[step] = self._set_aside(came, effect.reasons)
            self.tally.update({(step, meters.REASONS, why): n for why, n in effect.reasons.counts.items()})
            bad = self.quarantined[step].num_rows
        if effect.kept is not None and sieves is not None:
            sieves = (*sieves, effect.kept)
        elif bad or effect.batch.num_rows != came.batch.num_rows:
            sieves = None
        self._streams[output] = _Stream(effect.batch, sieves)
        self.tally.update({(step, meters.COUNTS, key): n for key, n in effect.counts.items()})
        if effect.messages:
            self.messages[step] = dict(effect.messages)
        if counts:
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


def cell_counts(chunk: Chunk) -> meters.Tally:
    pairs = zip(chunk.batch.schema.names, chunk.batch.columns, strict=True)
    found: meters.Tally = Counter({(SOURCE, meters.CELLS, n): len(own) - own.null_count for n, own in pairs})
    if chunk.unparsed:
        names = chunk.unparsed["column"].combine_chunks()
        is_code = parsing.is_code(pc.utf8_trim_whitespace(chunk.unparsed["text"].combine_chunks()))
        for topic, own in zip(meters.OF_CELLS, (names, names, names.filter(is_code)), strict=True):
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

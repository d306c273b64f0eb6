"""From the batches that a format's reader gives to batches of one schema."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from dqlab.common import display, errors
from dqlab.io.options import ReadOptions
from dqlab.io.parts import Skipped
from dqlab.io.types import cells, widening
from dqlab.io.types.inference import Key, TextColumn
from dqlab.table.labels import keys_of
from dqlab.table.parsing import numbers
from dqlab.table.parsing.arrays import matches
from dqlab.table.parsing.spelling import Spelling

# Between semicolons, 1.500 is mostly a whole number.
_THOUSANDS = r"\s*[+-]?[1-9]\d{0,2}\.\d{3}\s*"
_FEW_STRAYS, _STRAY_SHARE = 10, 0.1
Untyped = Literal["all", "times", "nothing"]
_UNPARSED = pa.schema({"row": pa.int64(), "column": pa.string(), "text": pa.string()})


@dataclass(frozen=True)
class Raw:
    """Rows as a format holds them. A reader gives at least one, so that the columns are known."""

    batch: pa.RecordBatch
    skipped: tuple[Skipped, ...] = ()
    bytes_read: int = 0
    is_last: bool = False
    notes: tuple[str, ...] = ()
    # All the part's columns, where the batch has only some.
    names: Sequence[str] | None = None
    # The columns that the file itself calls text, from which no other type is inferred.
    declared_text: frozenset[Key] = frozenset()
    # The columns that have no value in the whole part, whatever type it gives them.
    empty: frozenset[Key] = frozenset()
    # For CSV. `with_nulls` reads the rows again, with null for the given markers where they have no quotes.
    separator: str = ","
    has_nulls: bool = False
    quoted: bytes = b""
    with_nulls: Callable[[Sequence[str]], pa.RecordBatch] | None = None
    text_bytes: int = 0
    # The columns that were parsed on a `Guess`.
    parsed: frozenset[Key] = frozenset()
    _encoded: dict[Key, pa.DictionaryArray] = field(default_factory=dict, init=False, compare=False)
    _text_columns: dict[Key, TextColumn] = field(default_factory=dict, init=False, compare=False)

    @cached_property
    def columns(self) -> dict[Key, pa.Array]:
        return dict(zip(keys_of(self.batch.schema.names), self.batch.columns, strict=True))

    def column(self, key: Key) -> pa.Array:
        """Nulls, if these rows lack it."""
        return self.columns[key] if key in self.columns else pa.nulls(self.batch.num_rows)

    def encoded(self, key: Key) -> pa.DictionaryArray:
        """A column of text by its distinct values. Inference and conversion share that one hashing."""
        if key not in self._encoded:
            self._encoded[key] = self.columns[key].dictionary_encode()
        return self._encoded[key]

    def distinct(self, key: Key) -> pa.Array:
        """A column's distinct values, as text."""
        values = self.columns[key]
        if values.type == pa.string():
            return cells.as_text(self.encoded(key).dictionary)
        return cells.as_text(pc.unique(values) if cells.is_text(values.type) else values).unique()

    def text_column(self, key: Key) -> TextColumn:
        """It remembers its tests, which the guess and the plan then share."""
        if key not in self._text_columns:
            self._text_columns[key] = TextColumn(key[0], self.distinct(key))
        return self._text_columns[key]


@dataclass
class Guess:
    """Empty until the first rows are read. A reader adds the `markers` that it meets. See `guessing`."""

    is_due: bool = True
    types: dict[Key, pa.DataType] = field(default_factory=dict)
    may_be_versions: frozenset[Key] = frozenset()
    markers: set[str] = field(default_factory=set)


class ReadRequest(NamedTuple):
    """A reader may use the `plan` to parse faster, and may leave out the columns that `keys` lacks."""

    options: ReadOptions
    block: int
    plan: "ReadPlan | None" = None
    keys: Collection[Key] | None = None
    # Leaves a pandas index to the file's metadata, for those who use that.
    as_stored: bool = False
    # Keeps an unnamed pandas index of integers, as a column for the caller to take off.
    with_labels: bool = False
    # Keeps what only a copy of the file needs: a range as its index, and dates of 'infinity'.
    to_rewrite: bool = False
    # For those who read to the end before they plan.
    guess: Guess | None = None


class FileFormat(NamedTuple):
    """`untyped` says what the format can only hold as text."""

    name: str
    read: Callable[[Any, ReadRequest], Iterator[Raw]]
    untyped: Untyped


@dataclass(frozen=True)
class ReadPlan:
    """`stored` has the types before text is parsed, and `spellings` says how it is parsed.

    The `blank` columns are text only because they had no values, or only ambiguous ones. In those
    `with_codes`, NA is a value. The `notes` on a column lapse if it is planned again.
    """

    types: dict[Key, pa.DataType]
    stored: dict[Key, pa.DataType]
    spellings: dict[Key, Spelling]
    untyped: Untyped
    markers: tuple[str, ...]
    quotes_keep_text: bool
    blank: frozenset[Key] = frozenset()
    with_codes: frozenset[Key] = frozenset()
    notes: tuple[tuple[Key, str], ...] = ()
    # It rests on the heads only.
    is_provisional: bool = False
    # See `Inferred`.
    settled: frozenset[Key] = frozenset()
    may_be_versions: frozenset[Key] = frozenset()

    @property
    def has_markers(self) -> bool:
        return self.untyped == "all"

    @property
    def schema(self) -> pa.Schema:
        return pa.schema([(name, kind) for (name, _), kind in self.types.items()])

    def markers_of(self, key: Key) -> list[str]:
        return [marker for marker in self.markers if marker != "NA" or key not in self.with_codes]

    def keys(self, columns: Sequence[str] | None) -> list[Key]:
        for key in (keys := list(self.types if columns is None else keys_of(columns))):
            if key not in self.types:
                raise errors.unknown("column", key[0], self.schema.names)
        return keys

    def apply(self, raw: Raw, keys: Sequence[Key]) -> tuple[pa.RecordBatch, pa.Table | None]:
        """The batch, and the cells that did not fit."""
        arrays, misfits = [], []
        for key in keys:
            values, lost = self.convert(key, raw)
            arrays.append(values)
            if lost is not None:
                misfits.append(_unparsed(key, raw.column(key), lost))
        batch = pa.record_batch(arrays, [name for name, _ in keys]) if keys else raw.batch.select([])
        return batch, pa.concat_tables(misfits).sort_by("row") if misfits else None

    def late_columns(self, raw: Raw, rows_before: int) -> Iterator[Skipped]:
        """A column that the heads lacked has no place in the schema."""
        for key, values in raw.columns.items():
            if key not in self.types and values.null_count < len(values):
                reason = (
                    f"the column {display.quoted(key[0])} was left out, because it first appears after the "
                    "types were settled; name it in the schema option"
                )
                yield Skipped(f"row {rows_before + values.is_valid().index(True).as_py() + 1:,}", reason, 0)

    def wider(self, key: Key, raw: Raw) -> pa.DataType | None:
        """A type that loses fewer of these values. A few stray words do not make a column text."""
        kind, values = self.types[key], raw.column(key)
        # Categories may outgrow their codes.
        is_coded = pa.types.is_dictionary(kind)
        if (cells.is_text(kind) and not is_coded) or values.null_count == len(values):
            return None
        if is_coded or not cells.is_text(values.type):
            if values.type == kind:
                return None
            wide = widening.common([kind, values.type], widening.traits(values))
            return None if wide == kind else wide
        if self.untyped == "nothing" and key not in self.spellings:
            return pa.string()
        if (lost := self.convert(key, raw)[1]) is None:
            return None
        wide = self._finer(key, values, lost, raw)
        still = lost if wide is None else self.with_type(key, wide).convert(key, raw)[1]
        if still is not None and (pa.types.is_nested(kind) or _call_for_text(values, still)):
            return pa.string()
        return wide if still is None or still.true_count < lost.true_count else None

    def _finer(self, key: Key, text: pa.Array, lost: pa.Array, raw: Raw) -> pa.DataType | None:
        """The type for fractions of the column's unit, if the cells that did not fit may be such."""
        kind, own = self.types[key], self.spellings.get(key)
        if pa.types.is_timestamp(kind):
            return pa.timestamp("ns", kind.tz)
        if not pa.types.is_integer(kind) or numbers.are_codes(text.filter(lost)):
            return None
        is_in_doubt = raw.separator == ";" and own and own.decimal == "." and not own.decimal_is_sure
        if is_in_doubt and matches(cells.as_text(text.filter(lost)), _THOUSANDS).false_count == 0:
            return None
        return pa.float64()

    def with_type(self, key: Key, kind: pa.DataType) -> "ReadPlan":
        is_stored = key in self.stored and not cells.is_text(self.stored[key])
        spellings = {other: own for other, own in self.spellings.items() if other != key}
        if key in self.spellings and not cells.is_text(kind):
            spellings[key] = replace(self.spellings[key], type=kind)
        return replace(
            self,
            types=self.types | {key: kind},
            stored=self.stored | {key: kind} if is_stored else self.stored,
            spellings=spellings,
        )

    def convert(self, key: Key, raw: Raw) -> tuple[pa.Array, pa.Array | None]:
        kind, values = self.types[key], raw.column(key)
        if not (cells.is_text(values.type) and cells.is_text(kind)):
            if values.type == kind:
                return values, None
            spelling = self.spellings.get(key) or Spelling(kind)
            if spelling.decimal == "," and raw.separator == "," and not spelling.decimal_is_sure:
                spelling = replace(spelling, decimal=".")
            if values.type == pa.string():
                values = raw.encoded(key)
            return cells.converted(widening.castable(values, kind), spelling)
        if self.has_markers and key in self.stored and not raw.has_nulls:
            values = cells.without(values, self.markers_of(key))
        if values.type != kind and pa.types.is_dictionary(kind):
            values = values.cast(kind.value_type)
        return values if values.type == kind else values.cast(kind), None


def _call_for_text(text: pa.Array, lost: pa.Array) -> bool:
    """The cells that do not fit are too many for slips, or are mostly codes such as 00501."""
    if lost.true_count > max(_FEW_STRAYS, _STRAY_SHARE * (len(text) - text.null_count)):
        return True
    return bool(numbers.is_code(pc.utf8_trim_whitespace(cells.as_text(text.filter(lost)))).mean() > 0.5)


def _unparsed(key: Key, values: pa.Array, lost: pa.Array) -> pa.Table:
    rows = pc.indices_nonzero(lost)
    return pa.table(
        [rows, pa.repeat(key[0], len(rows)), cells.as_text(values.filter(lost))], schema=_UNPARSED
    )

"""The plan that a sample of rows calls for: each column's type and spelling, and the missing markers.

NA or NULL in a text column is missing if the file also has it among numbers, however far down.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dqlab.common import display, errors, parallel
from dqlab.io import limits
from dqlab.io.options import ReadOptions
from dqlab.io.types import cells, widening
from dqlab.io.types.inference import Key, TextColumn, infer
from dqlab.io.types.plan import FileFormat, Raw, ReadPlan
from dqlab.table.column import text_buffers
from dqlab.table.labels import keys_of
from dqlab.table.parsing import markers
from dqlab.table.parsing.spelling import Spelling, is_numeric

# So many rows mostly show that a column holds words.
_FIRST_ROWS = 300
# In shorter batches, threads would mostly wait for the interpreter's lock.
_ROWS_FOR_THREADS = 5000
_NO_TYPES = (pa.null(), pa.struct([]))
_SPELLINGS = sorted(
    spelling
    for spelling in {*markers.NULLS, *map(str.upper, markers.NULLS), "NaN", "NaT"}
    if markers.is_written_by_programs(spelling)
)
_STARTS_A_MARKER = bytes(any(ord(spelling[0]) == code for spelling in _SPELLINGS) for code in range(256))


def make(
    raws: Sequence[Raw],
    form: FileFormat,
    options: ReadOptions,
    *,
    is_all: bool,
    other_dates: bool = True,
    may_add: bool = False,
) -> tuple[ReadPlan, list[str]]:
    """The plan that these rows call for, and what the user should know beyond the plan's own notes."""
    pieces: dict[Key, list[pa.Array]] = {}
    for raw in raws:
        for key, values in raw.columns.items():
            if key not in raw.parsed:
                # pandas writes a column of nothing as floats.
                pieces.setdefault(key, []).append(pa.nulls(1, values.type) if key in raw.empty else values)
    limits.check_columns(len(pieces))
    absent = [display.quoted(name) for name in options.schema if (name, 0) not in pieces]
    pieces = _with_given(pieces, options, may_add)
    stored = {key: widening.holding(found) for key, found in pieces.items()}
    declared = {key for raw in raws for key in raw.declared_text}
    keys = [
        key for key in pieces if cells.is_text(stored[key]) and _may_be_parsed(key, declared, form, options)
    ]
    columns = parallel.mapped(partial(_text_column, raws, options), keys, threads=are_long(raws))
    text = dict(zip(keys, columns, strict=True))
    separators = {raw.separator for raw in raws}
    seen = infer(
        text,
        options,
        min(separators, key=lambda s: (s != ",", s != ";")),
        only_times=form.untyped != "all",
        other_dates=other_dates,
    )
    if form.untyped == "times":
        # SQLite and JSON may have "" or "n/a" for a missing number, or a number in quotes.
        numeric = {key: text[key] for key in _with_numbers(raws) if key in text and key not in seen.spellings}
        more = infer(numeric, options, ",", only_times=False, other_dates=False)
        seen = replace(
            seen,
            spellings=seen.spellings | more.spellings,
            column_notes=seen.column_notes + more.column_notes,
            notes=seen.notes + more.notes,
        )
    types, blank = {}, set()
    for key, kind in stored.items():
        is_empty = key in seen.empty if form.untyped == "all" else pa.types.is_null(kind)
        is_open = key in seen.unknown or any(widening.has_empty_struct(v.type) for v in pieces[key])
        if (is_empty or (is_open and cells.is_text(kind))) and not is_all:
            kind = pa.string()  # Whatever comes later will fit.
            blank |= set() if key[0] in options.schema or key[1] else {key}
        elif is_empty and form.untyped != "nothing" and any(raw.batch.num_rows for raw in raws):
            kind = pa.float64()
        types[key] = options.schema.get(key[0], seen.spellings[key].type if key in seen.spellings else kind)
    given = {
        key: Spelling(kind, options.decimal or ".", day_first=options.day_first, gave=True)
        for key, kind in types.items()
        if key[0] in options.schema and not cells.is_text(kind)
    }
    spellings = {
        key: replace(s, decimal_is_sure=True) if options.decimal else s
        for key, s in (given | seen.spellings).items()
    }
    keeps = quotes_keep_text(raws, seen.markers, seen.spellings)
    mixed = [
        display.quoted(k[0])
        for k, kind in stored.items()
        if cells.is_text(types[k])
        and cells.is_text(kind)
        and k[0] not in options.schema
        and not all(
            cells.is_text(v.type) or v.null_count == len(v) > 0 or v.type in _NO_TYPES for v in pieces[k]
        )
    ]
    notes = [f"read {display.listing(mixed)} as text, because the type changes."] if mixed else []
    notes += [f"the schema names {display.listing(absent)}, which the first rows lack."] if absent else []
    # Where text has quotes and a missing value has none, the quotes tell them apart.
    coded = frozenset(
        key for key, code in seen.with_codes.items() if not (keeps and has_quoted(raws, [code]))
    )
    found = ReadPlan(types, stored, spellings, form.untyped, seen.markers, keeps, frozenset(blank), coded)
    found = replace(found, settled=seen.settled, may_be_versions=seen.may_be_versions)
    return replace(found, notes=tuple(seen.column_notes), is_provisional=not is_all), seen.notes + notes


def are_long(raws: Sequence[Raw]) -> bool:
    """Whether their columns are worth a thread each."""
    return sum(raw.batch.num_rows for raw in raws) > _ROWS_FOR_THREADS * len(raws)


def _may_be_parsed(key: Key, declared: Collection[Key], form: FileFormat, options: ReadOptions) -> bool:
    if key[0] in options.schema:
        return not cells.is_text(options.schema[key[0]])
    return form.untyped != "nothing" and key not in declared


def _text_column(raws: Sequence[Raw], options: ReadOptions, key: Key) -> TextColumn:
    """Of a long column of words, only the first."""
    raws = [raw for raw in raws if key in raw.columns and key not in raw.parsed]
    if sum(raw.batch.num_rows for raw in raws) > 4 * _FIRST_ROWS and key[0] not in options.schema:
        first = TextColumn(key[0], cells.as_text(raws[0].columns[key][:_FIRST_ROWS]).unique())
        if first.is_words():
            return first
    if len(raws) == 1:
        return raws[0].text_column(key)
    return TextColumn(
        key[0], pa.chunked_array([raw.distinct(key) for raw in raws], pa.large_string()).unique()
    )


def _with_numbers(raws: Sequence[Raw]) -> list[Key]:
    found = (
        key
        for raw in raws
        for key, field in zip(keys_of(raw.batch.schema.names), raw.batch.schema, strict=True)
        if is_numeric(field.type) or cells.has_numbers(field)
    )
    return list(dict.fromkeys(found))


def _with_given(
    pieces: dict[Key, list[pa.Array]], options: ReadOptions, may_add: bool
) -> dict[Key, list[pa.Array]]:
    """A schema that names every column also sets their order."""
    for name in options.schema:
        if (name, 0) not in pieces and not may_add:
            raise errors.BadValue(
                f"the schema does not fit. {errors.unknown('column', name, [n for n, _ in pieces])}"
            )
        pieces.setdefault((name, 0), [pa.nulls(0)])
    if len(options.schema) == len(pieces):
        return {(name, 0): pieces[name, 0] for name in options.schema}
    return pieces


def quotes_keep_text(raws: Sequence[Raw], markers: Sequence[str], typed: Collection[Key]) -> bool:
    """R writes a missing value as NA, and Namibia as "NA". Other programs put quotes around everything."""
    if not has_quoted(raws, markers):
        return True
    again = (replace(raw, batch=raw.with_nulls(markers)) for raw in raws if raw.with_nulls)
    return any(values.null_count for raw in again for key, values in raw.columns.items() if key in typed)


def has_quoted(raws: Sequence[Raw], markers: Sequence[str]) -> bool:
    return any(f'"{marker}"'.encode() in raw.quoted for raw in raws for marker in markers)


def are_in_doubt(raw: Raw, known: ReadPlan, keys: Collection[Key]) -> bool:
    """Whether a text column has a marker that the heads did not show among numbers, dates or booleans."""
    if not (known.has_markers and known.spellings and known.is_provisional):
        return False
    for key, values in raw.columns.items():
        if key in keys and key not in known.spellings and cells.is_text(values.type):
            unseen = markers_in(values).difference(known.markers)
            if unseen and not (unseen == {"NA"} and _code_like_na(key, values)):
                return True
    return False


def markers_in(values: pa.Array) -> set[str]:
    """A look at each cell's first byte and length is several times quicker than hashing the cell."""
    offsets, data = text_buffers(text := values.cast(pa.large_string()))
    starts_so = (
        data.take(offsets[:-1], mode="clip").tobytes().translate(_STARTS_A_MARKER) if len(data) else b""
    )
    if 1 not in starts_so:
        return set()
    likely = text.filter(np.frombuffer(starts_so, bool) & (np.diff(offsets) <= max(map(len, _SPELLINGS))))
    return set(likely.filter(pc.is_in(likely, pa.array(_SPELLINGS))).unique().to_pylist())


def _code_like_na(key: Key, values: pa.Array) -> str | None:
    return TextColumn(key[0], values.unique()).code_like_na()


@dataclass
class LateMarkers:
    """The markers that a pass finds in typed columns. For the other two, see `ReadPlan`."""

    found: set[str] = field(default_factory=set)
    with_codes: set[Key] = field(default_factory=set)
    quotes_keep_text: bool = True

    def add(self, raw: Raw, known: ReadPlan) -> None:
        if not known.has_markers:
            return
        new = set[str]()
        for key, values in raw.columns.items():
            if not cells.is_text(values.type):
                continue
            if key in known.spellings:
                new |= TextColumn(key[0], values.unique()).markers
            elif pc.equal(values, "NA").true_count and _code_like_na(key, values):
                self.with_codes.add(key)
        if new := set(filter(markers.is_written_by_programs, new)) - {*known.markers, *self.found}:
            self.found |= new
            self.quotes_keep_text &= quotes_keep_text([raw], sorted(new), known.spellings)

    def merge(self, other: "LateMarkers") -> None:
        self.found |= other.found
        self.with_codes |= other.with_codes
        self.quotes_keep_text &= other.quotes_keep_text

    def added_to(self, known: ReadPlan) -> ReadPlan:
        return replace(
            known,
            markers=(*known.markers, *sorted(self.found)),
            with_codes=known.with_codes | (self.with_codes if "NA" in self.found else set()),
            quotes_keep_text=known.quotes_keep_text and self.quotes_keep_text,
        )

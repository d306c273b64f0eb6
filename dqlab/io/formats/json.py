"""JSON Lines, and JSON that holds a table: an array of objects, pandas' forms, or rows under a key."""

import itertools
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from typing import Any

import pyarrow as pa

from dqlab.common import display, errors
from dqlab.io import limits
from dqlab.io.formats.csv.parser import is_exact
from dqlab.io.parts import Skipped
from dqlab.io.sources.decoding import DecodedText, count_lines
from dqlab.io.sources.stored import Stored, brief
from dqlab.io.types import cells, widening
from dqlab.io.types.plan import Raw, ReadRequest
from dqlab.table.parsing import numbers

Record = dict[str, Any]
_OPEN_STRING = re.compile(r'"[^"\\]*+(?:\\.[^"\\]*+)*+\\?\Z')
_SPACE = re.compile(r"\s*")
_DIGITS_AS_ZEROS, _LONG_FRACTION = bytes.maketrans(b"123456789", b"0" * 9), b"0" * 16 + b"."
# So many lines of a file that is read whole show pyarrow what to expect.
_GUESSED_ROWS = 200
_OBJECTS = "A row has to be an object."
_ADVICE = {
    **dict.fromkeys("/#", "JSON has no comments: remove it, or pass over it with skip_rows."),
    "`": "Remove the Markdown fence.",
    "]": "Remove the comma before it.",
}
_CUT = "The file may be cut short. Copy it again."
Found = tuple[list[Record], tuple[Skipped, ...]]
_USUAL_KEYS = ("data", "items", "records", "results", "rows", "value")


def read(file: Stored, request: ReadRequest) -> Iterator[Raw]:
    with file.stream() as stream:
        text = DecodedText(stream, request.options.encoding, request.block)
        skipped = text.skip_lines(request.options.skip_rows or 0)
        is_lines = bool(re.search(r"(?i)\.(jsonl|ndjson)(\.\w+)?$", file.name))
        parser, is_first = _Parser(text), True
        stored = request.plan.stored.items() if request.plan else ()
        expected = pa.schema([(name, kind) for (name, _), kind in stored])
        if request.guess and not parser.in_array and text.data.count(b"\n{", 0, 1 << 21) > 2 * _GUESSED_ROWS:
            batch = _batch(parser.take(_GUESSED_ROWS))
            yield Raw(batch, skipped, notes=tuple(parser.notes))
            expected, skipped, parser.notes, is_first = batch.schema, (), [], False
        for _ in text.pieces():
            batch = None if is_first or parser.in_array else _fast(text, expected)
            if batch is None:
                if not (records := parser.take()) and not text.is_all:
                    continue
                if is_first and len(records) == 1 and not (is_lines or parser.in_array):
                    if not text.is_all and not text.data.strip():
                        parser.held = records  # Whether it is the only one is not known yet.
                        continue
                    if text.is_all:
                        records, left_out = rows_of(records[0])
                        skipped += left_out
                batch = _batch(records)
                expected = batch.schema if request.guess else expected
            yield Raw(batch, skipped, text.tell(), text.is_all, tuple(parser.notes))
            skipped, parser.notes, is_first = (), [], False


class _Parser:
    """Objects one after another, or the items of one array, without holding the whole of it."""

    def __init__(self, text: DecodedText) -> None:
        self._text = text
        self.notes: list[str] = []
        self._repeated: set[str] = set()
        self.in_array = text.data.lstrip().startswith(b"[")
        self._expected = "[" if self.in_array else "{"
        self.held: list[Record] = []

    def take(self, most: int | None = None) -> list[Record]:
        text, records, self.held = self._text, self.held, []
        data, at = text.data.decode(), 0
        # A hook for fractions is slow, so it comes only where one is long.
        has_long = _LONG_FRACTION in text.data.translate(_DIGITS_AS_ZEROS)
        decoder = json.JSONDecoder(object_pairs_hook=self._object, parse_float=_exact if has_long else None)
        while (at := _SPACE.match(data, at).end()) < len(data) and len(records) != most:  # type: ignore[union-attr]
            if (sign := data[at]) not in self._expected:
                raise errors.BadValue(
                    f"{self._place(data, at)} has {display.quoted(data[at : at + 20].splitlines()[0])} where "
                    f"{' or '.join(self._expected) or 'nothing'} is expected. {_ADVICE.get(sign, _OBJECTS)}"
                )
            if sign != "{":
                self._expected, at = {"[": "{]", ",": "{", "]": ""}[sign], at + 1
                continue
            try:
                record, at = decoder.raw_decode(data, at)
            except json.JSONDecodeError as cause:
                at_end = cause.pos > len(data) - 20 or _OPEN_STRING.match(data, cause.pos)
                if at_end and not text.is_all:
                    if len(data) - at > limits.ROW_BYTES:
                        raise limits.too_long(f"the object at {self._place(data, at)}") from None
                    break
                is_cut = at_end and not re.search(r"\n.|[]}]\s*$", data[cause.pos :])
                raise errors.BadValue(
                    f"{self._place(data, cause.pos)} is not valid JSON ({cause.msg.removesuffix(' at')}). "
                    + (_CUT if is_cut else "Correct it.")
                ) from None
            except RecursionError:
                raise limits.too_deep(self._place(data, at)) from None
            except ValueError as cause:
                raise errors.BadValue(f"{self._place(data, at)} cannot be read ({brief(cause)}).") from None
            records.append(record)
            self._expected = ",]" if self.in_array else "{"
        if text.is_all and self.in_array and self._expected:
            raise errors.BadValue(f"the array is still open at {self._place(data, at)}. {_CUT}")
        text.take(len(data[:at].encode()))
        return records

    def _object(self, pairs: list[tuple[str, object]]) -> Record:
        record = dict(pairs)
        return record if len(record) == len(pairs) else self._with_repeats(record, pairs)

    def _with_repeats(self, record: Record, pairs: list[tuple[str, object]]) -> Record:
        """A key has its last value, as in other parsers. The others get keys of their own."""
        for key, value in pairs:
            if value is not record[key] and value != record[key]:
                other = next(name for n in itertools.count(1) if (name := f"{key}.{n}") not in record)
                record[other] = value
                if key not in self._repeated:
                    self._repeated.add(key)
                    self.notes.append(
                        f"an object has the key {display.quoted(key)} twice. Its last value has that name, "
                        f"and the one before is in {display.quoted(other)}."
                    )
        return record

    def _place(self, data: str, at: int) -> str:
        line, start = self._text.line + count_lines(data[:at].encode()), data.rfind("\n", 0, at)
        # The start of a long line may have gone with an earlier block.
        return (
            f"line {line}, character {at - start}"
            if start >= 0 or self._text.is_whole_line
            else f"line {line}"
        )


def _exact(fraction: str) -> float | Decimal:
    return Decimal(fraction) if re.fullmatch(numbers.BEYOND_FLOAT, fraction) else float(fraction)


def _batch(records: list[Record]) -> pa.RecordBatch:
    names: dict[str, object] = {}
    for record in records:
        names |= record
    limits.check_columns(len(names))
    if len(names) * len(records) > limits.SHEET_CELLS:
        raise errors.BadValue(
            f"its objects have {len(names):,} different keys, and so are no rows of a table."
        )
    if not names:
        return pa.record_batch({"": pa.nulls(len(records))}).select([])
    columns = ([record.get(name) for record in records] for name in names)
    return cells.batch_of(columns, [name.encode(errors="backslashreplace").decode() for name in names])


def _fast(text: DecodedText, schema: pa.Schema) -> pa.RecordBatch | None:
    """pyarrow's parser, for lines that hold just what the plan, or the lines before, lead one to expect."""
    from pyarrow import json as arrow_json

    size = len(text.data) if text.is_all else text.data.rfind(b"\n") + 1
    data = text.data[:size]
    lines = count_lines(data) + (not data.endswith(b"\n"))
    if not schema or not data.startswith(b"{") or data.count(b"\n{") != lines - 1:
        return None
    if any(map(pa.types.is_decimal, schema.types)):  # pyarrow would take the text "1.5" for one.
        return None
    try:
        table = arrow_json.read_json(
            pa.BufferReader(data),
            arrow_json.ReadOptions(use_threads=False, block_size=size + 1),
            arrow_json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="error"),
        )
    except pa.ArrowException:
        return None
    columns = [column.combine_chunks() for column in table.columns]
    floats = (leaf for column in columns for _, leaf in widening.leaves(column) if leaf.type == pa.float64())
    if len(table) != lines or not all(map(is_exact, floats)):
        return None
    text.take(size, lines)
    return pa.record_batch(columns, schema.names)


def rows_of(only: Record) -> Found:
    """An object that holds no table is a row."""
    return _by_labels(only) or _split(only) or _under_a_key(only) or _by_columns(only) or ([only], ())


def _by_labels(only: Record) -> Found | None:
    """pandas' "columns" and "index" forms. Whole numbers as labels, or else the types, tell which."""
    values = list(only.values())
    if set(map(type, values)) != {dict}:
        return None
    labels, by_columns, by_rows = list(values[0]), False, all(map(str.isdigit, only))
    if all(one.keys() == values[0].keys() for one in values):
        by_columns = all(map(str.isdigit, labels))
        if not (by_columns or by_rows) and min(len(values), len(labels)) > 1:
            across = all(_are_of_one_type(one.values()) for one in values)
            down = all(_are_of_one_type(one[label] for one in values) for label in labels)
            by_columns, by_rows = across and not down, down and not across
    if by_columns:
        return _labelled([{name: one[row] for name, one in only.items()} for row in labels], labels), ()
    return (_labelled(values, list(only)), ()) if by_rows else None


def _are_of_one_type(values: Iterable[object]) -> bool:
    return len({float if type(one) is int else type(one) for one in values if one is not None}) <= 1


def _split(only: Record) -> Found | None:
    names, rows, labels = only.get("columns"), only.get("data"), only.get("index")
    if not (
        type(names) is type(rows) is list and all(type(r) is list and len(r) == len(names) for r in rows)
    ):
        return None
    if len(set(names := list(map(str, names)))) < len(names):
        raise errors.BadValue('a name is repeated in its "columns". Rename one of them.')
    records, used = [dict(zip(names, row, strict=True)) for row in rows], ["columns", "data"]
    if type(labels) is list and len(labels) == len(rows):
        records, used = _labelled(records, labels), ["index", *used]
    return records, _beside(only, used)


def _labelled(records: list[Record], labels: Sequence[object]) -> list[Record]:
    """Labels other than 0, 1, 2, ... may be ids or times, and become the first column."""
    if all(str(label) == str(at) for at, label in enumerate(labels)):
        return records
    name = "level_0" if any("index" in record for record in records) else "index"
    return [{name: label, **record} for label, record in zip(labels, records, strict=True)]


def _under_a_key(only: Record, depth: int = 2) -> Found | None:
    """Web services also wrap their rows twice, as in {"data": {"items": [...]}}."""
    used = [k for k, v in only.items() if type(v) is list and v and all(type(row) is dict for row in v)]
    if len(used) != 1:
        # Only its name shows that an empty list is the table, or which of several is.
        named = [k for k in used or only if k.lower() in _USUAL_KEYS and (used or only[k] == [])]
        used = named if len(named) == 1 else used
    if len(used) == 1:
        return only[used[0]], _beside(only, used)
    if used or depth == 1:
        return None
    inner = {k: found for k, v in only.items() if type(v) is dict and (found := _under_a_key(v, depth - 1))}
    if len(inner) != 1:
        return None
    [(key, (records, skipped))] = inner.items()
    return records, _beside(only, [key]) + skipped


def _by_columns(only: Record) -> Found | None:
    values = list(only.values())
    if set(map(type, values)) != {list} or len(set(map(len, values))) != 1:
        return None
    if all(column and type(column[0]) is dict for column in values):  # several tables, and no columns
        return None
    return [dict(zip(only, row, strict=True)) for row in zip(*values, strict=True)], ()


def _beside(only: Record, used: list[str]) -> tuple[Skipped, ...]:
    reason = f"it stands beside the rows in {display.quoted(used[-1])}"
    return tuple(Skipped(f"key {display.quoted(key)}", reason, 0) for key in only if key not in used)

"""JSON Lines, and JSON that holds a table. Each object is a row."""

import itertools
import json
import re
from collections.abc import Iterator
from decimal import Decimal

import pyarrow as pa

from dqlab.common import display, errors
from dqlab.io import limits, python_values, widening
from dqlab.io.csv import guard
from dqlab.io.csv.layout import lines_in
from dqlab.io.csv.reader import skip_lines
from dqlab.io.decoding import DecodedText, count_lines
from dqlab.io.json import tables
from dqlab.io.json.tables import Record
from dqlab.io.plan import Raw, ReadRequest
from dqlab.io.stored import Stored, brief
from dqlab.table.parsing import numbers

_OPEN_STRING = re.compile(r'"[^"\\]*+(?:\\.[^"\\]*+)*+\\?\Z')
_SPACE = re.compile(r"\s*")
_DIGITS_AS_ZEROS, _LONG_FRACTION = bytes.maketrans(b"123456789", b"0" * 9), b"0" * 16 + b"."
_OBJECTS = "A row has to be an object."
_ADVICE = {
    **dict.fromkeys("/#", "JSON has no comments: remove it, or pass over it with skip_rows."),
    "`": "Remove the Markdown fence.",
    "]": "Remove the comma before it.",
}
_CUT = "The file may be cut short. Copy it again."


def read(file: Stored, request: ReadRequest) -> Iterator[Raw]:
    with file.stream() as stream:
        text = DecodedText(stream, request.options.encoding, request.block)
        skipped = skip_lines(text, request.options.skip_rows)
        is_lines = bool(re.search(r"(?i)\.(jsonl|ndjson)(\.\w+)?$", file.name))
        parser, is_first = _Parser(text), True
        for _ in text.pieces():
            batch = None if is_first or parser.in_array else _fast(text, request)
            if batch is None:
                if not (records := parser.take()) and not text.is_all:
                    continue
                if is_first and len(records) == 1 and not (is_lines or parser.in_array):
                    if not text.is_all and not text.data.strip():
                        parser.held = records  # Whether it is the only one is not known yet.
                        continue
                    if text.is_all:
                        records, left_out = tables.rows_of(records[0])
                        skipped += left_out
                batch = _batch(records)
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

    def take(self) -> list[Record]:
        text, records, self.held = self._text, self.held, []
        data, at = text.data.decode(), 0
        # A hook for fractions is slow, so it comes only where one is long.
        has_long = _LONG_FRACTION in text.data.translate(_DIGITS_AS_ZEROS)
        decoder = json.JSONDecoder(object_pairs_hook=self._object, parse_float=_exact if has_long else None)
        while (at := _SPACE.match(data, at).end()) < len(data):  # type: ignore[union-attr]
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
        line, start = self._text.line + lines_in(data, at), data.rfind("\n", 0, at)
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
    return python_values.batch_of(
        columns, [name.encode(errors="backslashreplace").decode() for name in names]
    )


def _fast(text: DecodedText, request: ReadRequest) -> pa.RecordBatch | None:
    """pyarrow's parser, for lines that hold just what the plan expects."""
    from pyarrow import json as arrow_json

    size = len(text.data) if text.is_all else text.data.rfind(b"\n") + 1
    data = text.data[:size]
    lines = count_lines(data) + (not data.endswith(b"\n"))
    if request.plan is None or not data.startswith(b"{") or data.count(b"\n{") != lines - 1:
        return None
    schema = pa.schema([(name, kind) for (name, _), kind in request.plan.stored.items()])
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
    if len(table) != lines or not all(map(guard.is_exact, floats)):
        return None
    text.take(size)
    return pa.record_batch(columns, schema.names)

"""One block of CSV. With a plan, pyarrow parses what it is sure to get right; the rest is text."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dqlab.common import display, errors
from dqlab.io import cells
from dqlab.io.formats.csv import layout as csv_layout
from dqlab.io.formats.csv import records
from dqlab.io.formats.csv.blocks import Block, one_of
from dqlab.io.formats.csv.layout import CsvLayout
from dqlab.io.layout.rows import Row
from dqlab.io.stored import brief
from dqlab.io.types.plan import ReadRequest, keys_of
from dqlab.table.parsing.spelling import Spelling, is_numeric


class Parser:
    def __init__(self, layout: CsvLayout, request: ReadRequest) -> None:
        self.layout, plan = layout, request.plan
        keys = dict(zip(layout.names, keys_of(list(layout.names.values())), strict=True))
        self.wanted = [at for at, key in keys.items() if request.keys is None or key in request.keys]
        self.unnamed = [at for at in range(layout.width) if at not in keys]
        self.markers = ["", *plan.markers] if plan else []
        self.quoted_nulls = bool(plan and not plan.quotes_keep_text)
        spellings = (
            {at: plan.spellings[keys[at]] for at in self.wanted if keys[at] in plan.spellings} if plan else {}
        )
        has_commas = any(s.decimal == "," for s in spellings.values()) and layout.separator != ","
        self.decimal = "," if has_commas else "."
        self.types = {at: s.type for at, s in spellings.items() if _is_plain(s, self.decimal)}
        self.numbers = {at for at, kind in self.types.items() if is_numeric(kind)}
        self.with_codes = [at for at in self.wanted if plan and keys[at] in plan.with_codes]
        self.failed: set[int] = set()

    def parse(self, block: Block) -> pa.RecordBatch:
        doubted = columns_with_codes(block, self.layout) if self.numbers - self.failed else set()
        while types := {
            a: t for a, t in self.types.items() if a not in self.failed | (doubted & self.numbers)
        }:
            try:
                columns = self._columns(block.data, types, self.markers)
            except pa.ArrowInvalid as cause:
                # Only pyarrow's words name the column. Without them the block is only read slower.
                named = re.search(r"In CSV column #(\d+)", str(cause))
                if not named or int(named[1]) not in types:
                    break
                # Many columns at fault are not worth a try each.
                self.failed |= {int(named[1])} if len(self.failed) < 3 else set(types)
                continue
            rounded = {a for a, t in types.items() if t == pa.float64() and not is_exact(columns[a])}
            if not rounded:
                return self._batch(columns, block)
            self.failed |= rounded
        return self.as_text(block, self.markers)

    def as_text(self, block: Block, markers: Sequence[str]) -> pa.RecordBatch:
        return self._batch(self._text(block, markers), block)

    def _text(self, block: Block, markers: Sequence[str]) -> dict[int, pa.Array]:
        try:
            return self._columns(block.data, {}, markers)
        except pa.ArrowInvalid:
            try:
                return self._columns(evened(block, self.layout), {}, markers)
            except pa.ArrowInvalid as cause:
                raise errors.BadValue(
                    f"from line {block.line} on, it is not CSV ({brief(cause)})."
                ) from cause

    def _columns(
        self, data: bytes, types: Mapping[int, pa.DataType], markers: Sequence[str]
    ) -> dict[int, pa.Array]:
        from pyarrow import csv

        kinds = {at: types.get(at, pa.string()) for at in [*self.wanted, *self.unnamed] or [0]}
        if not data:
            return {at: pa.array([], kind) for at, kind in kinds.items()}
        table = csv.read_csv(
            # pyarrow would take the bytes of a byte order mark off the first cell.
            pa.BufferReader(b"\xef\xbb\xbf" + data if data.startswith(b"\xef\xbb\xbf") else data),
            csv.ReadOptions(
                column_names=list(map(str, range(self.layout.width))),
                use_threads=False,
                block_size=len(data) + 4,
            ),
            csv.ParseOptions(
                delimiter=self.layout.separator, newlines_in_values=False, ignore_empty_lines=False
            ),
            csv.ConvertOptions(
                check_utf8=False,
                column_types={str(at): kind for at, kind in kinds.items()},
                include_columns=list(map(str, kinds)),
                null_values=list(markers),
                true_values=["true", "True", "TRUE"],
                false_values=["false", "False", "FALSE"],
                decimal_point=self.decimal,
                strings_can_be_null=bool(markers),
                quoted_strings_can_be_null=self.quoted_nulls,
            ),
        )
        return {
            at: column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
            for at, column in zip(kinds, table.columns, strict=True)
        }

    def _batch(self, columns: dict[int, pa.Array], block: Block) -> pa.RecordBatch:
        for at in self.unnamed:
            if pc.not_equal(pc.utf8_trim_whitespace(columns[at]), "").true_count:
                raise no_name(at, block, self.layout)
        if coded := [at for at in self.with_codes if columns[at].null_count]:
            # pyarrow has one list of markers for all columns, and here NA is a value.
            again = self._text(block, [marker for marker in self.markers if marker != "NA"])
            columns = columns | {at: again[at] for at in coded}
        if self.markers and len(block.quotes) and not self.quoted_nulls:  # "" in quotes is missing too
            columns = {a: cells.without(c, []) if c.type == pa.string() else c for a, c in columns.items()}
        batch = pa.record_batch(list(columns.values()), [self.layout.names.get(at, "") for at in columns])
        return batch.select(range(len(self.wanted))) if len(columns) > len(self.wanted) else batch


def _is_plain(spelling: Spelling, decimal: str) -> bool:
    """Whether pyarrow gives the values that `cells.converted` would, or else fails."""
    kind = spelling.type
    if kind == pa.float64():
        return spelling.decimal == decimal
    return pa.types.is_integer(kind) or pa.types.is_timestamp(kind) or kind in (pa.bool_(), pa.date32())


_PIECE = 1 << 19  # The masks of a piece stay in the processor's cache.
_LONGEST_PREFIX = 4


def columns_with_codes(block: Block, layout: CsvLayout) -> set[int]:
    """The positions of the columns in which some cell may start like a code. It looks at the bytes only."""
    codes, separator = np.frombuffer(block.data, np.uint8), layout.separator
    places = _zeros(codes, separator)
    if b"+" in block.data:
        places = np.append(places, np.flatnonzero(codes == ord("+")))
    # Walk back over signs, padding and a quote. Most zeros are inside a date, and stop at a digit.
    is_edge, is_prefix = one_of(f"{separator}\r\n"), one_of(' \t"+-'.replace(separator, ""))
    starts = []
    for _ in range(_LONGEST_PREFIX):
        before = np.where(places > 0, codes.take(places - 1, mode="clip"), 10)
        starts.append(places[is_edge.take(before)])
        places = places[is_prefix.take(before)] - 1
    if not len(found := np.concatenate([*starts, places])):
        return set()
    if layout.width == 1:
        return {0}
    marks = np.flatnonzero(codes == ord(separator))
    # Every row has the same number of separators, or parsing fails and all is read as text.
    passed = np.searchsorted(marks, found)
    if len(block.quotes):
        inside = np.diff(np.searchsorted(marks, block.quotes).reshape(-1, 2)).ravel()
        passed -= np.append(0, np.cumsum(inside))[np.searchsorted(block.quotes, found) // 2]
        # Text in quotes is no number if the cell did not start just before.
        opened = np.searchsorted(block.quotes, found) % 2 == 1
        passed, found = passed[~opened | np.isin(found, places)], found[~opened | np.isin(found, places)]
    positions = passed % (layout.width - 1)
    either = found[positions == 0]
    begins_row = (either == 0) | one_of("\r\n")[codes.take(either - 1, mode="clip")]
    ends = (
        {0, layout.width - 1}
        if len(places)
        else {0 if b else layout.width - 1 for b in set(begins_row.tolist())}
    )
    return set(np.flatnonzero(np.bincount(positions[positions > 0])).tolist()) | ends


def _zeros(codes: np.ndarray, separator: str) -> np.ndarray:
    """Zeros that stand before a digit or an x, and after no digit, letter, point or colon."""
    found = [np.zeros(int(codes[:1].tobytes() == b"0" and codes[1:2].tobytes().isalnum()), np.intp)]
    mark = ord(separator)
    for start in range(0, len(codes) - 2, _PIECE):
        piece = codes[start : start + _PIECE + 2]
        before, after = piece[:-2], piece[2:]
        hits = before < ord(".")
        if mark > ord("."):
            hits |= before == mark
        hits &= piece[1:-1] == ord("0")
        hits &= after >= ord("0")
        if mark > ord("."):
            hits &= after != mark
        found.append(hits.nonzero()[0] + (start + 1))
    return np.concatenate(found)


def is_exact(floats: pa.Array) -> bool:
    """Whether none is so large that it may be an id which lost digits. NaN fails too."""
    values = np.frombuffer(floats.buffers()[1], np.float64, len(floats), 8 * floats.offset)
    return not len(values) or bool(values.min() > -1e15 and values.max() < 1e15)


def _rows(block: Block, layout: CsvLayout) -> Iterator[tuple[records.Record, str]]:
    text = block.data.decode()
    for record in records.records(text, layout.separator):
        if record.start < len(text):
            yield record, text[record.start : record.end]


def _place(row: str, block: Block) -> str:
    """pyarrow counts rows, and an editor counts lines."""
    loose = " *".join(map(re.escape, islice(row.rstrip("\r\n").replace(" ", ""), 200)))
    whole = r" *(?![^\r\n])" if len(row) < 200 else ""
    text = block.original.decode()
    exact = re.search(rf"(?<![^\r\n]){re.escape(row.rstrip(chr(10) + chr(13)))}(?![^\r\n])", text)
    found = exact or re.search(rf"(?<![^\r\n]) *{loose}{whole}", text)
    return f"line {block.line + csv_layout.lines_in(text, found.start() if found else 0)}"


def evened(block: Block, layout: CsvLayout) -> bytes:
    """Rows may differ in the empty cells at their end, as far as the layout allows, and in nothing else."""
    rows, named = [], max(layout.names.keys() - layout.unnamed) + 1
    lengths = set[int]()
    for record, row in _rows(block, layout):
        found = record.cells
        is_cut = block.is_last and len(found) < named and not row.endswith(("\n", "\r"))
        if not _fits(found, named, layout) or (is_cut and len(found) not in lengths):
            advice = (
                "The file ends there, so it may be cut short. Copy it again, or complete the row."
                if is_cut
                else "Complete short rows, put quotes around values that contain the separator, and delete "
                "notes. The skip_rows option passes over titles."
            )
            raise errors.BadValue(
                f"{_place(row, block)} has {display.count(len(found), 'cell')} where the table has "
                f"{layout.width}: {display.quoted(row.rstrip(chr(10) + chr(13)))}. {advice}"
            )
        lengths.add(len(found))
        rows.append(layout.separator.join((found + [""] * layout.width)[: layout.width]) + "\n")
    return "".join(rows).encode()


def _fits(cells: list[str], named: int, layout: CsvLayout) -> bool:
    if len(cells) >= named:
        # A separator that lacks its quotes adds an empty cell only where the last column may be empty.
        is_allowed = len(cells) <= layout.widest or layout.table.body.is_full(layout.width - 1)
        return is_allowed and not any(map(records.unquoted, cells[layout.width :]))
    # A row that lacks a cell in its middle may have words where values belong.
    row = Row(list(map(records.unquoted, cells)))
    return len(cells) >= layout.fewest and not layout.table.body.named_by(row)


def no_name(at: int, block: Block, layout: CsvLayout) -> errors.BadValue:
    filled = (row for record, row in _rows(block, layout) if "".join(record.cells[at : at + 1]).strip('" '))
    return errors.BadValue(
        f"column {at + 1} has values but no name in line {layout.first_line}; the first is in "
        f"{_place(next(filled, ''), block)}. If a title was taken for the header, set the skip_rows option. "
        f"Otherwise name the column, or put quotes around values that contain {layout.separator!r}."
    )

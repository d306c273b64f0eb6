"""One block of CSV as columns. pyarrow parses what it is sure to get right, and the rest is text."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dqlab.common import display, errors
from dqlab.io.formats.csv.blocks import Block
from dqlab.io.formats.csv.dialect import Dialect, one_of, unquoted
from dqlab.io.formats.csv.layout import CsvLayout
from dqlab.io.layout.rows import Row
from dqlab.io.sources.stored import brief
from dqlab.io.types import cells
from dqlab.io.types.inference import Key
from dqlab.io.types.plan import ReadRequest
from dqlab.io.types.planning import markers_in
from dqlab.table.parsing.spelling import Spelling, is_numeric

_PIECE = 1 << 19  # The masks of a piece stay in the processor's cache.
_LONGEST_PREFIX = 4


class Parser:
    def __init__(self, layout: CsvLayout, request: ReadRequest) -> None:
        self.layout, plan = layout, request.plan
        keys = layout.keys
        self.wanted = [at for at, key in keys.items() if request.keys is None or key in request.keys]
        self.unnamed = [at for at in range(layout.width) if at not in keys]
        self.markers = ["", *plan.markers] if plan else []
        self.quoted_nulls = bool(plan and not plan.quotes_keep_text)
        spellings = (
            {at: plan.spellings[keys[at]] for at in self.wanted if keys[at] in plan.spellings} if plan else {}
        )
        has_commas = any(s.decimal == "," for s in spellings.values()) and layout.dialect.separator != ","
        self.decimal = "," if has_commas else "."
        self.types = {at: s.type for at, s in spellings.items() if _is_plain(s, self.decimal)}
        # On a guess, markers are missing only in the columns that are parsed.
        self.guess, self.may_be_versions = request.guess, set[int]()
        if guess := request.guess:
            self.types = {at: guess.types[keys[at]] for at in self.wanted if keys[at] in guess.types}
            self.may_be_versions = {at for at in self.types if keys[at] in guess.may_be_versions}
        self.numbers = {at for at, kind in self.types.items() if is_numeric(kind)}
        self.with_codes = [at for at in self.wanted if plan and keys[at] in plan.with_codes]
        self.failed: set[int] = set()

    def parse(self, block: Block) -> pa.RecordBatch:
        doubted = set(self.failed)
        if self.numbers - doubted:
            doubted |= _columns_with_codes(block, self.layout) & self.numbers
        if self.may_be_versions - doubted and _has_tenth_version(block.data):
            doubted |= self.may_be_versions
        while types := {at: kind for at, kind in self.types.items() if at not in doubted}:
            markers = ["", *self.guess.markers] if self.guess else self.markers
            try:
                columns = self._columns(block.data, types, markers)
            except pa.ArrowInvalid:
                doubted |= self._failing(block, types, markers)
                continue
            # Where all values count, one of 16 digits makes a column of whole numbers text.
            watched = (at for at in self.numbers & types.keys() if self.guess or types[at] == pa.float64())
            if not (too_long := {at for at in watched if not is_exact(columns[at])}):
                return self._batch(columns, block)
            self.failed.update(too_long)
            doubted |= too_long
        return self.as_text(block, self.markers)

    def guessed_in(self, batch: pa.RecordBatch) -> frozenset[Key]:
        kinds = zip(self.wanted, batch.schema.types, strict=True) if self.guess else ()
        return frozenset(self.layout.keys[at] for at, kind in kinds if kind != pa.string())

    def _failing(self, block: Block, types: Mapping[int, pa.DataType], markers: Sequence[str]) -> set[int]:
        """A column that fails for a new marker is tried again in the next block."""
        text = self._text(block, self.markers)
        columns = {at: cells.without(text[at].unique(), markers) for at in types}
        failing = {at for at in types if not self._casts(columns[at], types[at])} or set(types)
        for at in failing:
            if self.guess and (new := markers_in(columns[at])):
                self.guess.markers.update(new)
            else:
                self.failed.add(at)
        return failing

    def _casts(self, text: pa.Array, kind: pa.DataType) -> bool:
        try:
            pc.replace_substring(pc.utf8_trim_whitespace(text), self.decimal, ".").cast(kind)
        except pa.ArrowInvalid:
            return False
        return True

    def as_text(self, block: Block, markers: Sequence[str]) -> pa.RecordBatch:
        return self._batch(self._text(block, markers), block)

    def _text(self, block: Block, markers: Sequence[str]) -> dict[int, pa.Array]:
        try:
            return self._columns(block.data, {}, markers)
        except pa.ArrowInvalid:
            try:
                return self._columns(_evened(block, self.layout), {}, markers)
            except pa.ArrowInvalid as cause:
                raise errors.BadValue(
                    f"from line {block.lines[0]} on, it is not CSV ({brief(cause)})."
                ) from cause

    def _columns(
        self, data: bytes, types: Mapping[int, pa.DataType], markers: Sequence[str]
    ) -> dict[int, pa.Array]:
        from pyarrow import csv

        kinds = {at: types.get(at, pa.string()) for at in [*self.wanted, *self.unnamed] or [0]}
        if not data:
            return {at: pa.array([], kind) for at, kind in kinds.items()}
        is_guess = bool(self.guess and types)
        table = csv.read_csv(
            # pyarrow would take the bytes of a byte order mark off the first cell.
            pa.BufferReader(b"\xef\xbb\xbf" + data if data.startswith(b"\xef\xbb\xbf") else data),
            csv.ReadOptions(
                column_names=list(map(str, range(self.layout.width))),
                use_threads=False,
                block_size=len(data) + 4,
            ),
            csv.ParseOptions(delimiter=self.layout.dialect.separator, ignore_empty_lines=False),
            csv.ConvertOptions(
                check_utf8=False,
                column_types={str(at): kind for at, kind in kinds.items()},
                include_columns=list(map(str, kinds)),
                null_values=list(markers),
                true_values=["true", "True", "TRUE"],
                false_values=["false", "False", "FALSE"],
                decimal_point=self.decimal,
                strings_can_be_null=bool(markers) and not is_guess,
                quoted_strings_can_be_null=self.quoted_nulls or is_guess,
            ),
        )
        return {
            at: column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
            for at, column in zip(kinds, table.columns, strict=True)
        }

    def _batch(self, columns: dict[int, pa.Array], block: Block) -> pa.RecordBatch:
        for at in self.unnamed:
            if has_values(columns[at]):
                raise _no_name(at, block, self.layout)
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


def _columns_with_codes(block: Block, layout: CsvLayout) -> set[int]:
    """Where, going by the bytes, pyarrow may lose the start of a cell such as 007, 0x1F or +4416329."""
    codes, separator = np.frombuffer(block.data, np.uint8), layout.dialect.separator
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
        may_be_number = (np.searchsorted(block.quotes, found) % 2 == 0) | np.isin(found, places)
        passed, found = passed[may_be_number], found[may_be_number]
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


def _has_tenth_version(data: bytes) -> bool:
    """Whether a number ends in .10, as version 1.10 does."""
    codes = np.frombuffer(data, np.uint8)
    points = np.flatnonzero(codes[:-2] == ord("."))
    for offset, digit in enumerate(b"10", 1):
        points = points[codes[offset:].take(points) == digit]
    return data.endswith(b".10") or not one_of("0123456789")[codes.take(points + 3, mode="clip")].all()


def is_exact(numbers: pa.Array) -> bool:
    """Whether none is so large that it may be an id which lost digits. NaN fails too."""
    kind = np.float64 if numbers.type == pa.float64() else np.int64
    values = np.frombuffer(numbers.buffers()[1], kind, len(numbers), 8 * numbers.offset)
    return not len(values) or bool(values.min() > -1e15 and values.max() < 1e15)


def _rows(block: Block, layout: CsvLayout) -> Iterator[tuple[int, list[str], str]]:
    """The line, the cells and the text of each. pyarrow counts rows, and an editor counts lines."""
    text = block.data.decode()
    for at, (start, end, found) in enumerate(Dialect(layout.dialect.separator).records(text)):
        yield block.lines[min(at, len(block.lines) - 1)], found, text[start:end]


def _evened(block: Block, layout: CsvLayout) -> bytes:
    """Rows may differ in the empty cells at their end, as far as the layout allows, and in nothing else."""
    rows, lengths, named = [], set[int](), max(layout.names.keys() - layout.unnamed) + 1
    for line, found, row in _rows(block, layout):
        shown = row.rstrip("\r\n")
        is_cut = block.is_last and len(found) < named and row == shown
        if not _fits(found, named, layout) or (is_cut and len(found) not in lengths):
            advice = (
                "The file ends there, so it may be cut short. Copy it again, or complete the row."
                if is_cut
                else "Complete short rows, put quotes around values that contain the separator, and delete "
                "notes. The skip_rows option passes over titles."
            )
            raise errors.BadValue(
                f"line {line} has {display.count(len(found), 'cell')} where the table has {layout.width}: "
                f"{display.quoted(shown)}. {advice}"
            )
        lengths.add(len(found))
        rows.append(layout.dialect.separator.join((found + [""] * layout.width)[: layout.width]) + "\n")
    return "".join(rows).encode()


def _fits(cells: list[str], named: int, layout: CsvLayout) -> bool:
    if len(cells) >= named:
        # A separator that lacks its quotes adds an empty cell only where the last column may be empty.
        is_allowed = len(cells) <= layout.widest or layout.table.body.is_full(layout.width - 1)
        return is_allowed and not any(map(unquoted, cells[layout.width :]))
    # A row that lacks a cell in its middle may have words where values belong.
    row = Row(list(map(unquoted, cells)))
    return len(cells) >= layout.fewest and not layout.table.body.named_by(row)


def _no_name(at: int, block: Block, layout: CsvLayout) -> errors.BadValue:
    lines = (line for line, found, _ in _rows(block, layout) if "".join(found[at : at + 1]).strip('" '))
    return errors.BadValue(
        f"column {at + 1} has values but no name in line {layout.first_line}; the first is in line "
        f"{next(lines, block.lines[0])}. If a title was taken for the header, set the skip_rows option. "
        f"Otherwise name the column, or put quotes around values that contain {layout.dialect.separator!r}."
    )


def has_values(column: pa.Array) -> bool:
    if not cells.is_text(column.type):
        return column.null_count < len(column)
    return bool(pc.not_equal(pc.utf8_trim_whitespace(column), "").true_count)

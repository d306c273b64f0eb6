"""One block of CSV. With a plan, pyarrow parses what it is sure to get right; the rest is text."""

import re
from collections.abc import Mapping, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from dqlab.common import errors
from dqlab.io import cells
from dqlab.io.csv import guard, rows
from dqlab.io.csv.blocks import Block
from dqlab.io.csv.layout import CsvLayout
from dqlab.io.plan import ReadRequest, keys_of
from dqlab.io.stored import brief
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
        doubted = guard.columns_with_codes(block, self.layout) if self.numbers - self.failed else set()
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
            rounded = {a for a, t in types.items() if t == pa.float64() and not guard.is_exact(columns[a])}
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
                return self._columns(rows.evened(block, self.layout), {}, markers)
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
                raise rows.no_name(at, block, self.layout)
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

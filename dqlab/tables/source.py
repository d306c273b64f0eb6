"""A file read in order to be written again, with the types or the spelling that its cells have there."""

import os
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dqlab import errors
from dqlab.tables import writing
from dqlab.tables.files import cells, whole
from dqlab.tables.files.opening import Opened


@dataclass(frozen=True, eq=False)
class Source:
    """For each column of `table`, `spellings` has the text of its cells, or None if its values say all."""

    table: pa.Table
    spellings: list[pa.Array | None]
    metadata: dict[bytes, bytes] | None = None

    def to_bytes(self, edited: pa.Table, rows: np.ndarray, suffix: str, *, for_people: bool = False) -> bytes:
        """A file of `edited`, in which unchanged cells are as they were.

        `rows` has, for each of its rows, the position in `table`, or -1 for a new one.
        """
        if suffix != writing.PARQUET:
            origins = pa.array(rows, mask=rows < 0)
            columns = [
                new if text is None else _respelled(new.combine_chunks(), old.combine_chunks(), text, origins)
                for new, old, text in zip(edited.columns, self.table.columns, self.spellings, strict=True)
            ]
            edited = pa.table(columns, names=edited.column_names)
        return writing.to_bytes(edited.replace_schema_metadata(self.metadata), suffix, for_people=for_people)


def _respelled(new: pa.Array, old: pa.Array, text: pa.Array, origins: pa.Array) -> pa.Array:
    """A new value is spelled like an equal one in the file, if there is one."""
    if new.type != old.type:
        if not (pa.types.is_floating(new.type) and pa.types.is_integer(old.type)):
            return new
        old = old.cast(new.type, safe=False)
    is_same = pc.equal(new, old.take(origins)).fill_null(False)
    known = text.take(pc.if_else(is_same, origins, pc.index_in(new, old, skip_nulls=True).cast(pa.int64())))
    plain = writing.as_text(new)
    if pa.types.is_temporal(new.type) and cells.matches(text, cells.TIMESTAMP).false_count:
        # New dates cannot be spelled like 31/01/2024, and a column must not mix two spellings.
        return plain if known.null_count > new.null_count else known
    if pa.types.is_timestamp(new.type) and pc.match_substring(text, "T").true_count:
        plain = pc.replace_substring(plain, " ", "T")
    if pa.types.is_timestamp(new.type) and not pc.match_substring_regex(text, r"[T ]\d+:\d+:").true_count:
        plain = pc.replace_substring_regex(plain, r"([T ]\d+:\d+):00($|[Z+-])", r"\1\2")
    return pc.coalesce(known, plain)


def read_source(path: str | os.PathLike[str], *, other_dates: bool = True, **options: Any) -> Source:
    """Takes what `read` takes. Whole numbers stay whole where some are missing.

    Without `other_dates`, dates that are not in ISO 8601 stay text.
    """
    found = whole.load(Opened(path, options), other_dates=other_dates)
    if found.misfits:
        at = min(found.misfits)
        raise errors.BadValue(
            f"Cannot read {found.name}: {found.misfit(at)}. Give it the type text in the schema."
        )
    found.warn()
    if found.has_own_types:
        return Source(found.table, [None] * found.table.num_columns, found.metadata)
    pairs = [_with_spelling(found, at) for at in range(found.table.num_columns)]
    table = pa.table([values for values, _ in pairs], names=found.table.column_names)
    return Source(table, [text for _, text in pairs])


def _with_spelling(found: whole.Whole, at: int) -> tuple[pa.Array, pa.Array | None]:
    column = found.table.column(at)
    values = (column.cast(pa.large_string()) if column.type == pa.string() else column).combine_chunks()
    if at not in found.text:
        return values, None
    text = pc.if_else(values.is_valid(), pc.utf8_trim_whitespace(found.text[at].combine_chunks()), None)
    spelling = found.spellings[at]
    if pa.types.is_timestamp(values.type) and not (spelling.gave or pc.match_substring(text, ":").true_count):
        return values.cast(pa.date32()), text
    if cells.is_number(values.type) and (spelling.decimal == "," or spelling.thousands_commas):
        # Decimal commas and thousands marks mean something else in a comma-separated file.
        text = pc.if_else(cells.matches(text, r"[+-]?\d+"), text, cells.plain_numbers(text, spelling))
    return values, text

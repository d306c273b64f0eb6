"""A file read in order to be written again, with the types or the spelling that its cells have there."""

import os
import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dqlab import display, errors
from dqlab.tables import csv_layout, csv_types, reading, writing

_UNNAMED_INDEX = "__index_level_0__"


@dataclass(frozen=True, eq=False)
class Source:
    """For each column of `table`, `spellings` has the text of its cells, or None if its values say all."""

    table: pa.Table
    spellings: list[pa.Array | None]
    metadata: dict[bytes, bytes] | None = None

    def to_bytes(self, edited: pa.Table, rows: np.ndarray, suffix: str) -> bytes:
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
        return writing.to_bytes(edited.replace_schema_metadata(self.metadata), suffix)


def _respelled(new: pa.Array, old: pa.Array, text: pa.Array, origins: pa.Array) -> pa.Array:
    """A new value is spelled like an equal one in the file, if there is one."""
    if new.type != old.type:
        if not (pa.types.is_floating(new.type) and pa.types.is_integer(old.type)):
            return new
        old = old.cast(new.type, safe=False)
    is_same = pc.equal(new, old.take(origins)).fill_null(False)
    known = text.take(pc.if_else(is_same, origins, pc.index_in(new, old, skip_nulls=True).cast(pa.int64())))
    plain = writing.as_text(new)
    if pa.types.is_timestamp(new.type) and pc.match_substring(text, "T").true_count:
        plain = pc.replace_substring(plain, " ", "T")
    if pa.types.is_timestamp(new.type) and not pc.match_substring_regex(text, r"[T ]\d+:\d+:").true_count:
        plain = pc.replace_substring_regex(plain, r"([T ]\d+:\d+):00($|[Z+-])", r"\1\2")
    return pc.coalesce(known, plain)


def read_source(path: str | os.PathLike[str], encoding: str) -> Source:
    """Takes the files that `read` takes. Whole numbers stay whole where some are missing."""
    shown = display.printable(os.fspath(path))
    try:
        data = reading._content(path)
        if reading._is_parquet(data):
            return _of_parquet(data)
        sheet = csv_layout.split(reading._text(data, encoding))
        typed = csv_types.typed_columns(sheet)
    except OSError as cause:
        raise errors.file_problem("read", shown, cause) from cause
    except errors.BadValue as problem:
        raise errors.BadValue(f"Cannot read {shown}: {problem}") from problem.__cause__
    for note in sheet.notes:
        warnings.warn(f"{shown}: {note}", stacklevel=2)
    pairs = [_of_cells(values, cells) for values, cells in zip(typed, sheet.columns, strict=True)]
    return Source(pa.table([values for values, _ in pairs], names=sheet.names), [text for _, text in pairs])


def _of_parquet(data: bytes) -> Source:
    import pyarrow.parquet as pq

    try:
        table = pq.ParquetFile(pa.BufferReader(data)).read()
    except (OSError, pa.ArrowException):
        reading._parquet(data)  # It words the error.
        raise
    if _UNNAMED_INDEX in table.column_names and pa.types.is_integer(table[_UNNAMED_INDEX].type):
        table = table.drop_columns(_UNNAMED_INDEX)
    names = ["index" if name == _UNNAMED_INDEX else name for name in table.column_names]
    return Source(pa.table(table.columns, names=names), [None] * len(names), table.schema.metadata)


def _of_cells(series: pd.Series, cells: pa.Array) -> tuple[pa.Array, pa.Array | None]:
    values = _array(series)
    if pa.types.is_string(values.type) or pa.types.is_large_string(values.type):
        return values, None
    text = pc.if_else(values.is_valid(), pc.utf8_trim_whitespace(cells), None)
    if pa.types.is_timestamp(values.type) and _all_match(text, r"\d{4}-\d\d-\d\d"):
        return values.cast(pa.date32()), text
    if pa.types.is_integer(values.type) or pa.types.is_floating(values.type):
        if not _reads_plainly(text, values):
            # Decimal commas and thousands marks mean something else in a comma-separated file.
            text = pc.replace_substring(pc.replace_substring_regex(text, "[. \u00a0\u202f]", ""), ",", ".")
        if _all_match(text, r"[+-]?\d{1,15}"):
            values = values.cast(pa.int64())
    return values, text


def _array(series: pd.Series) -> pa.Array:
    values = pa.array(series, from_pandas=True)
    values = values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values
    return values.cast(pa.float64()) if pa.types.is_null(values.type) else values


def _all_match(text: pa.Array, pattern: str) -> bool:
    return bool(pc.all(pc.match_substring_regex(text, f"^{pattern}$")).as_py())


def _reads_plainly(text: pa.Array, values: pa.Array) -> bool:
    try:
        return not pc.equal(
            pc.ascii_ltrim(text, "+").cast(pa.float64()), values.cast(pa.float64())
        ).false_count
    except pa.ArrowInvalid:
        return False

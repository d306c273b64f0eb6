"""Arrow tables in, the bytes of CSV, TSV and Parquet files out. No value is rounded."""

import os
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from dqlab.common import display, errors
from dqlab.common.files import FileKind

PARQUET = ".parquet"
_SEPARATORS = {".csv": ",", ".tsv": "\t"}
# Every separator is quoted, so that a reader which has to guess cannot be misled.
_NEEDS_QUOTES = r'^$|^[ \x{feff}]|[",;|\t\r\n]'
_FORMULA, _SIGNED = r"^\s*[=+@-]", r"^\s*[+-]([\d.,]*([eE][+-]?\d+)?|inf)\s*$"


def suffix_of(path: str | os.PathLike[str]) -> str:
    """The format that a file's name asks for."""
    if (suffix := Path(path).suffix.lower()) not in (*_SEPARATORS, PARQUET):
        shown = display.printable(os.fspath(path))
        raise errors.BadValue(f"Cannot tell the format of {shown}. End its name with .csv, .tsv or .parquet.")
    return suffix


def file_kind(suffix: str) -> FileKind:
    if suffix == PARQUET:
        return FileKind("a Parquet file", b"PAR1")
    # Any text can be a table. Databases, workbooks, archives and saved states have control characters.
    return FileKind("a table in text", rb"\xff\xfe|\xfe\xff|[^\x00-\x08]*\Z")


def check_writable(table: pa.Table, suffix: str) -> None:
    """Refuses what the format cannot hold. It is quick, so that it can come before any long work."""
    names = table.column_names
    if suffix == PARQUET:
        if repeated := [name for at, name in enumerate(names) if name in names[:at]]:
            raise errors.BadValue(
                f"Parquet cannot hold two columns named {repeated[0]!r}. Rename one, or write CSV."
            )
        return
    for name, column in zip(names, table.columns, strict=True):
        try:
            as_text(column if "binary" in str(column.type) else column[:1])
        except pa.ArrowException as cause:
            raise errors.BadType(
                f"{display.printable(name)} is of type {column.type}, which is not text. Write Parquet."
            ) from cause


def to_bytes(table: pa.Table, suffix: str, *, for_people: bool = False) -> bytes:
    """Text is UTF-8, with decimal points, ISO 8601 times, and empty cells for missing values.

    `for_people` puts an apostrophe before text that a spreadsheet would run, such as =SUM(A1).
    """
    check_writable(table, suffix)
    if suffix == PARQUET:
        import pyarrow.parquet as pq

        sink = pa.BufferOutputStream()
        pq.write_table(table, sink)
        return sink.getvalue().to_pybytes()
    # In a table of one column, an empty line would be taken for no row.
    missing = '""' if table.num_columns == 1 else ""
    columns = [
        pa.concat_arrays([pa.array([name], pa.large_string()), as_text(column)])
        for name, column in zip(table.column_names, table.columns, strict=True)
    ]
    columns = [_quoted(without_formulas(text) if for_people else text).fill_null(missing) for text in columns]
    return ("\n".join(_joined(columns, _SEPARATORS[suffix]).to_pylist()) + "\n").encode()


def without_formulas(text: pa.Array) -> pa.Array:
    """Puts an apostrophe before text that a spreadsheet would run. A signed number is no formula."""
    runs = pc.and_not(pc.match_substring_regex(text, _FORMULA), pc.match_substring_regex(text, _SIGNED))
    return pc.if_else(runs, _joined(["'", text], ""), text) if runs.true_count else text


def as_text(values: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Each value in the shortest spelling that reads back as the same value."""
    if pa.types.is_dictionary(values.type):
        values = values.cast(values.type.value_type)
    if isinstance(values, pa.ChunkedArray):
        values = values.combine_chunks()
    if pa.types.is_duration(values.type):  # Arrow would write a count with no unit.
        spelled = values.to_pandas().map(str, na_action="ignore").astype(object)
        return pa.array(spelled.where(values.is_valid().to_pandas(), None), pa.large_string())
    text = values.cast(pa.large_string())
    if pa.types.is_floating(values.type):
        return pc.if_else(pc.is_nan(values), None, text)
    if pa.types.is_timestamp(values.type):
        text = pc.replace_substring_regex(text, r"\.0+($|[Z+-])", r"\1")
        return pc.replace_substring_regex(text, r"([+-]\d\d)(\d\d)$", r"\1:\2")
    return text


def _joined(parts: list[pa.Array], separator: str) -> pa.Array:
    parts = [pa.scalar(p, pa.large_string()) if isinstance(p, str) else p for p in [*parts, separator]]
    return pc.binary_join_element_wise(*parts)


def _quoted(text: pa.Array) -> pa.Array:
    if not (needs := pc.match_substring_regex(text, _NEEDS_QUOTES)).true_count:
        return text
    return pc.if_else(needs, _joined(['"', pc.replace_substring(text, '"', '""'), '"'], ""), text)

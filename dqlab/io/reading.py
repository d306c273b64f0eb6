"""Files in, pandas frames out."""

from __future__ import annotations  # help() then shows the types by their short names.

import json
from collections.abc import Container, Mapping, Sequence

import pandas as pd
import pyarrow as pa

from dqlab.common.types import FilePath
from dqlab.io import whole
from dqlab.io.formats.arrow import UNNAMED_INDEX
from dqlab.io.opening import Opened
from dqlab.table import to_pandas

_OWN_DTYPES = (pd.ArrowDtype, pd.IntervalDtype)


def read(
    path: FilePath | Sequence[FilePath],
    *,
    encoding: str = "utf-8",
    separator: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    skip_rows: int | None = None,
    day_first: bool | None = None,
    schema: pa.Schema | Mapping[str, str | type | pa.DataType] | None = None,
    layout: Mapping[str, int | Mapping[str, int]] | None = None,
    sheet: str | None = None,
    table_number: int | None = None,
    connection: object = None,
) -> pd.DataFrame:
    """Read a file, a glob, a folder, a URL, a list of those, or a query into a pandas frame.

    The format, the separator, the header and the column types are found from the content, and the options
    overrule that. Codes such as 00501 stay text. What is left out is named in a warning.

    Parameters
    ----------
    path
        CSV, JSON, Parquet, Arrow, Excel or fixed-width records, compressed or not. With `connection`, SQL.
    encoding, separator, decimal
        How text is written, such as "cp1252", ";" and ",".
    header
        Whether the first row holds the names.
    skip_rows
        The number of lines above the table.
    day_first
        Whether 01/02/2024 is in February.
    schema
        Types for some or all columns, such as ``{"zip": "text"}``.
    layout
        The width of each field of fixed-width records.
    sheet, table_number
        Which sheet of a workbook to read, and which of its tables, from 1.
    connection
        An open DB-API, ADBC or DuckDB connection, or a SQLAlchemy engine or connection.

    Raises
    ------
    dqlab.Error
        If the source cannot be read faithfully. The message says what to change.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("orders.csv").write_text("zip;net\\n00501;1.234,5\\n10001;7\\n")
    >>> dqlab.read("orders.csv").loc[0, "zip"]
    '00501'
    """
    text: dict[str, object] = {
        "encoding": encoding,
        "separator": separator,
        "header": header,
        "skip_rows": skip_rows,
    }
    values = {"decimal": decimal, "day_first": day_first, "schema": schema}
    place = {"layout": layout, "sheet": sheet, "table_number": table_number, "connection": connection}
    return frame_of(whole.load(Opened(path, text | values | place)))


def read_keeping_text(
    path: FilePath, encoding: str, as_text: Container[str], **options: object
) -> pd.DataFrame:
    """As `read`. The CSV columns named in `as_text` stay text, whatever they hold."""
    return frame_of(whole.load(Opened(path, {"encoding": encoding, **options}), as_text=as_text))


def frame_of(found: whole.Whole) -> pd.DataFrame:
    """It also warns of what was left out or assumed."""
    frame = _as_pandas_stored_it(found) if found.metadata and b"pandas" in found.metadata else None
    if frame is None:
        frame = to_pandas.frame_of(
            found.table, {} if found.has_own_types else {pa.bool_(): pd.BooleanDtype()}
        )
        for at, text in found.misfits.items():
            values = found.table.column(at).to_pandas(date_as_object=False, integer_object_nulls=True)
            kept = text.to_pandas().astype(object)
            frame.isetitem(at, values.astype(object).mask(text.is_valid().to_numpy(), kept))
    if found.has_own_types and UNNAMED_INDEX in frame.columns:
        frame = frame.drop(columns=UNNAMED_INDEX)
        if (labels := found.labels().get(UNNAMED_INDEX)) is not None:
            frame.index = pd.Index(labels.to_numpy())
    found.warn()
    return frame


def _as_pandas_stored_it(found: whole.Whole) -> pd.DataFrame:
    """With the dtypes and labels that the frame had. Only columns are profiled, so the index joins them.

    An unnamed index of integers stays the index, since it mostly holds the numbers of rows.
    """
    table, metadata = found.table, found.metadata or {}
    stored = json.loads(metadata[b"pandas"])
    if stored.get("index_columns") == [UNNAMED_INDEX]:
        # The reader has called an unnamed index "index", unless it is of integers.
        columns = sum(one.get("field_name") != UNNAMED_INDEX for one in stored["columns"])
        if table.num_columns > columns and table.column_names[-1] == "index":
            table = table.rename_columns([*table.column_names[:-1], UNNAMED_INDEX])
    mapper = to_pandas.nullable_dtypes(table).get
    frame = table.replace_schema_metadata(metadata).to_pandas(date_as_object=False, types_mapper=mapper)
    levels = [level for level in stored.get("index_columns", ()) if isinstance(level, str)]
    for at, column in enumerate(
        c for name, c in zip(table.column_names, table.columns, strict=True) if name not in levels
    ):
        if to_pandas.differs_from_arrow(column) and not isinstance(frame.dtypes.iloc[at], _OWN_DTYPES):
            frame.isetitem(at, to_pandas.series_of(column).set_axis(frame.index))
    if frame.index.name is None and pd.api.types.is_integer_dtype(frame.index.dtype):
        return frame
    return frame.reset_index(allow_duplicates=True)

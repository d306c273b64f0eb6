"""Files in, pandas frames out."""

import os
import re
import warnings
from collections.abc import Container
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dqlab import display, errors
from dqlab.tables import csv_layout, csv_types
from dqlab.tables.exact import LARGEST_SAFE

_CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}
_CONVERT = "Save the table as CSV or Parquet."
_OTHER_FORMATS = {
    rb"(?s)PK\x03\x04.*(xl/|\[Content_Types\]|opendocument)|\xd0\xcf\x11\xe0": (
        f"it is an Excel workbook or another office file. {_CONVERT}"
    ),
    rb"PK\x03\x04|\xfd7zXZ|7z\xbc\xaf": "it is a zip, xz or 7z archive. Unpack it first.",
    rb"(?s).{257}ustar[\0 ]": "it is a tar archive. Unpack it first.",
    rb"\x1f\x8b|BZh\d1AY|\x28\xb5\x2f\xfd|\x04\x22\x4d\x18": (
        f"it is compressed. Unpack it, or end its name with the right one of {', '.join(_CODECS)}."
    ),
    rb"ARROW1\0|%PDF-|SQLite format 3": f"it is an Arrow, PDF or SQLite file. {_CONVERT}",
}
_OTHER_TEXTS = {
    r'\s*(\{\s*["}]|\[\s*[\[\]{"]|\[\s*-?[\d.]+\s*,)': f"it holds JSON. {_CONVERT}",
    r"(?i)\s*<(\?xml|!doctype|html|table)": f"it holds HTML or XML. {_CONVERT}",
    r"[^\r\n]*\0": (
        "its first line has NUL characters. If it is text, name its encoding with the encoding option, "
        'such as "utf-16-le".'
    ),
}
_HEAD = 4096


def read(path: str | os.PathLike[str], *, encoding: str = "utf-8") -> pd.DataFrame:
    """A CSV, TSV or Parquet file as a pandas frame. `encoding` is that of a text file.

    The separator and the column types are found from the content. Codes such as 00501 stay text.
    A file that cannot be read faithfully raises a `dqlab.Error` that says what to change.
    """
    return read_keeping_text(path, encoding, ())


def read_keeping_text(path: str | os.PathLike[str], encoding: str, as_text: Container[str]) -> pd.DataFrame:
    """As `read`. The CSV columns named in `as_text` stay text, whatever they hold."""
    if not isinstance(path, str | os.PathLike):
        raise errors.BadType(f"read takes the path of a file, not a {type(path).__name__}.")
    shown = display.printable(os.fspath(path))
    notes: list[str] = []
    try:
        data = _content(path)
        frame = _parquet(data) if _is_parquet(data) else _csv(_text(data, encoding), as_text, notes)
    except OSError as cause:
        raise errors.file_problem("read", shown, cause) from cause
    except errors.BadValue as problem:
        raise errors.BadValue(f"Cannot read {shown}: {problem}") from problem.__cause__
    for note in notes:
        warnings.warn(f"{shown}: {note}", stacklevel=3)
    return frame


def _content(path: str | os.PathLike[str]) -> bytes:
    if re.match(r"\w\w+://", os.fspath(path)):
        raise errors.BadValue("it is a URL. Download the file and give its path.")
    file = Path(os.path.expanduser(path))
    if file.is_dir():
        raise errors.BadValue("it is a folder. Give the path of one CSV or Parquet file.")
    data = file.read_bytes()
    codec = _CODECS.get(file.suffix.lower())
    # A name such as data.parquet.gz often tells of the compression inside the Parquet file.
    if codec is None or _is_parquet(data):
        return data
    try:
        return pa.input_stream(pa.py_buffer(data), compression=codec).read()
    except (OSError, pa.ArrowException) as cause:
        raise errors.BadValue(
            f"it is cut short, or is not {codec} data ({_reason(cause)}). Copy it again, or correct its name."
        ) from cause


def _reason(cause: Exception) -> str:
    return display.printable(str(cause).strip().partition("\n")[0][:200].rstrip("."))


def _is_parquet(data: bytes) -> bool:
    # A CSV file may start with a column named PAR1; binary metadata follows in a Parquet file.
    return data.startswith(b"PAR1") and (data.endswith(b"\0PAR1") or data[4:5] == b"\x15")


def _parquet(data: bytes) -> pd.DataFrame:
    import pyarrow.parquet as pq

    try:
        table = pq.ParquetFile(pa.BufferReader(data)).read()
        nullable = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}
        would_round = any(c.type in nullable and c.null_count and _is_huge(c) for c in table.columns)
        frame = table.to_pandas(date_as_object=False, types_mapper=nullable.get if would_round else None)
    except (OSError, pa.ArrowException) as cause:
        raise errors.BadValue(
            f"the Parquet file is damaged or cut short ({_reason(cause)}). Copy or export it again."
        ) from cause
    # Only columns are profiled, so an index that holds data has to become one.
    only_row_numbers = frame.index.name is None and pd.api.types.is_integer_dtype(frame.index.dtype)
    return frame.reset_index(drop=only_row_numbers, allow_duplicates=True)


def _is_huge(integers: pa.ChunkedArray) -> bool:
    return any(abs(end or 0) > LARGEST_SAFE for end in pc.min_max(integers).as_py().values())


def _text(data: bytes, encoding: str) -> str:
    for signature, problem in _OTHER_FORMATS.items():
        if re.match(signature, data[:_HEAD]):
            raise errors.BadValue(problem)
    try:
        text = data.decode(encoding).removeprefix("\ufeff")
    except (LookupError, TypeError) as cause:
        raise errors.BadValue(
            f'there is no encoding {encoding!r}. Give the encoding option a name such as "utf-8" or "cp1252".'
        ) from cause
    except UnicodeError as cause:
        line = data.count(b"\n", 0, getattr(cause, "start", 0)) + 1
        raise errors.BadValue(
            f"line {line} is not {encoding} text. Name the file's encoding with the encoding option, "
            'such as "cp1252" (Excel on Windows) or "utf-16".'
        ) from cause
    for start, problem in _OTHER_TEXTS.items():
        if re.match(start, text[:_HEAD]):
            raise errors.BadValue(problem)
    return text


def _csv(text: str, as_text: Container[str], notes: list[str]) -> pd.DataFrame:
    sheet = csv_layout.split(text)
    frame = pd.DataFrame(dict(enumerate(csv_types.typed_columns(sheet, as_text))), copy=False)
    frame.columns = pd.Index(sheet.names)
    notes += sheet.notes
    return frame

"""Which reader a file needs. The content decides, not the name."""

import re

from dqlab.common import errors
from dqlab.io.databases.reader import QuerySource
from dqlab.io.formats import arrow, excel, fixed_width, json
from dqlab.io.formats.csv import reader as csv_reader
from dqlab.io.options import ReadOptions
from dqlab.io.sources.stored import Stored
from dqlab.io.types.plan import FileFormat

CSV = FileFormat("CSV", csv_reader.read, "all")
FIXED = FileFormat("fixed-width text", fixed_width.read, "all")
EXCEL = FileFormat("Excel", excel.read, "all")
JSON = FileFormat("JSON", json.read, "times")
PARQUET = FileFormat("Parquet", arrow.read_parquet, "nothing")
IPC_FILE = FileFormat("Arrow", arrow.read_ipc_file, "nothing")
IPC_STREAM = FileFormat("Arrow", arrow.read_ipc_stream, "nothing")
QUERY = FileFormat("a query", QuerySource.read, "times")

_HEAD = 4096
_CONVERT = "Save the table as CSV or Parquet."
_BINARY: dict[bytes, FileFormat | str] = {
    # A CSV file may start with a column named PAR1; binary metadata follows in a Parquet file.
    rb"(?s)PAR1(\x15|.{0,200}\0)": PARQUET,
    rb"ARROW1\0": IPC_FILE,
    rb"(?s)\xff\xff\xff\xff...\0": IPC_STREAM,
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": EXCEL,
    rb"7z\xbc\xaf|Rar!\x1a": "it is a 7z or rar archive. Unpack it first.",
    rb"(?s).{257}ustar[\0 ]": "it is a tar archive. Unpack it first.",
    rb"%PDF-": f"it is a PDF file. {_CONVERT}",
    rb"SQLite format 3": "it is a SQLite database. Give a query and the connection option.",
}
_TEXTS: dict[str, FileFormat | str] = {
    r'\s*(\{\s*["}]|\[\s*[\[\]{"]|\[\s*-?[\d.]+\s*,)': JSON,
    r"(?i)\s*<(\?xml|!doctype|html|table)": f"it holds HTML or XML. {_CONVERT}",
    r"[^\r\n]*\0": (
        "its first line has NUL characters. If it is text, name its encoding with the encoding option, "
        'such as "utf-16-le".'
    ),
}


def of(file: Stored, options: ReadOptions) -> FileFormat:
    with file.stream() as stream:
        head = stream.read(_HEAD)
    found = next((form for start, form in _BINARY.items() if re.match(start, head)), None)
    if found is None:
        # What does not decode is reported by the reader, with its line.
        text = head.decode(options.encoding, "replace").removeprefix("\ufeff")
        found = next((form for start, form in _TEXTS.items() if re.match(start, text)), CSV)
        if len(head) < _HEAD and not text.strip():
            found = "it is empty. Export it again."
        elif options.layout:
            found = FIXED
        elif options.separator and found is JSON:
            found = CSV
        elif found is CSV and "{" in text and re.search(r"(?i)\.(jsonl?|ndjson)(\.\w+)?$", file.name):
            found = JSON  # It has a comment at the top, which the reader points out.
    if isinstance(found, str):
        raise errors.BadValue(found)
    return found

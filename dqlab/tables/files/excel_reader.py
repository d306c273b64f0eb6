"""A sheet of a workbook. Its cells go the way of a CSV file's, so titles and types are found alike."""

import csv
import datetime
import io
import re
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from dqlab import display, errors
from dqlab.tables.files import csv_reader, limits
from dqlab.tables.files.decoding import Text
from dqlab.tables.files.plan import Raw, Request
from dqlab.tables.files.stored import Stored, Stream, brief


def read(file: Stored, request: Request) -> Iterator[Raw]:
    rows, notes = _sheet(file, request.options.sheet)
    out = io.StringIO()
    # The numbers are written here with points, and text cells may have the user's decimal commas.
    mark = request.options.decimal or "."
    csv.writer(out).writerows([_spelled(cell, mark) for cell in row] for row in rows)
    content = io.BytesIO(out.getvalue().encode())
    del rows, out
    size = max(len(content.getbuffer()), 1)
    text = Text(Stream(content.read, content.tell), "utf-8", request.block)
    for raw in csv_reader.read_text(text, request._replace(options=replace(request.options, separator=","))):
        yield replace(raw, bytes_read=raw.bytes_read * (file.size or 0) // size, notes=notes + raw.notes)
        notes = ()


def _sheet(file: Stored, wanted: str | None) -> tuple[list[list[Any]], tuple[str, ...]]:
    try:
        import python_calamine as calamine
    except ImportError as cause:
        raise errors.MissingExtra(
            'Reading Excel files needs the excel extra: pip install "dqlab[excel]".'
        ) from cause
    with file.stream() as stream:
        content = io.BytesIO(stream.read(limits.WORKBOOK_BYTES))
    try:
        _check_size(content)
        content.seek(0)
        book = calamine.CalamineWorkbook.from_filelike(content)
        if wanted is not None and wanted not in book.sheet_names:
            raise errors.BadValue(str(errors.unknown("sheet", wanted, book.sheet_names)))
        visible = [s.name for s in book.sheets_metadata if s.visible == calamine.SheetVisibleEnum.Visible]
        for name in visible if wanted is None else [wanted]:
            if (sheet := book.get_sheet_by_name(name)).height:
                others = [display.quoted(other) for other in book.sheet_names if other != name]
                note = f"read the sheet {display.quoted(name)}. The sheet option chooses among the others: "
                notes = (f"{note}{display.listing(others)}.",) if others and wanted is None else ()
                # The empty rows above are kept, so that lines are numbered as in the sheet.
                top = (sheet.start or (0, 0))[0]
                return [[]] * top + sheet.to_python(), notes
    except (calamine.CalamineError, zipfile.BadZipFile, EOFError) as cause:
        raise errors.BadValue(
            f"it is no Excel workbook that can be read, or is cut short ({brief(cause)}). Save it again as "
            ".xlsx with no password, or save the table as CSV."
        ) from cause
    raise errors.BadValue(
        "it is empty." if wanted is None else f"the sheet {display.quoted(wanted)} is empty."
    )


def _check_size(content: io.BytesIO) -> None:
    """A small file can unpack to gigabytes, and calamine fills the rectangle between two far cells."""
    if not zipfile.is_zipfile(content):
        return
    with zipfile.ZipFile(content) as archive:
        if sum(member.file_size for member in archive.infolist()) > limits.WORKBOOK_BYTES:
            raise errors.BadValue(f"it unpacks to more than {limits.WORKBOOK_BYTES >> 30} GB, the limit.")
        for name in archive.namelist():
            if name.startswith("xl/worksheets/") and name.endswith(".xml"):
                with archive.open(name) as member:
                    corner = re.search(rb'<dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"', member.read(4096))
                width = sum(26**at * (c - 64) for at, c in enumerate(corner[1][::-1])) if corner else 0
                if corner and width * int(corner[2]) > limits.SHEET_CELLS:
                    raise errors.BadValue(
                        f"a sheet reaches to cell {(corner[1] + corner[2]).decode()}, past the limit of "
                        f"{limits.SHEET_CELLS:,} cells. Delete the far rows and columns, or save it as CSV."
                    )


def _spelled(cell: Any, mark: str) -> Any:
    if type(cell) is float:
        return int(cell) if cell.is_integer() and abs(cell) < 1e21 else repr(cell).replace(".", mark)
    return cell.isoformat() if isinstance(cell, datetime.date | datetime.time) else cell

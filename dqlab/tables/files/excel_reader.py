"""A sheet of a workbook. Its cells go the way of a CSV file's, so titles and types are found alike."""

import csv
import datetime
import io
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from dqlab import display, errors
from dqlab.tables.files import csv_reader, limits, xlsx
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
            'Reading Excel files needs the `excel` extra: in dqlab\'s folder, run pip install ".[excel]"'
        ) from cause
    with file.stream() as stream:
        content = io.BytesIO()
        while content.tell() <= limits.WORKBOOK_BYTES and (block := stream.read(1 << 20)):
            content.write(block)
    try:
        xlsx.check_size(content)
        content.seek(0)
        book = calamine.CalamineWorkbook.from_filelike(content)
        if wanted is not None and wanted not in book.sheet_names:
            raise errors.BadValue(str(errors.unknown("sheet", wanted, book.sheet_names)))
        visible = [s.name for s in book.sheets_metadata if s.visible == calamine.SheetVisibleEnum.Visible]
        names = visible if wanted is None else [wanted]
        sheet = _first_table(book.get_sheet_by_name(name, load_merged_cells=False) for name in names)
        # The empty rows above are kept, so that lines are numbered as in the sheet.
        rows = sheet.to_python(skip_empty_area=False)
        for row, column, text in xlsx.cells_with_no_value(content, book.sheet_names.index(sheet.name)):
            rows += [[] for _ in range(row + 1 - len(rows))]
            rows[row] += [""] * (column + 1 - len(rows[row]))
            rows[row][column] = text
    except (calamine.CalamineError, zipfile.BadZipFile, zlib.error, EOFError) as cause:
        raise errors.BadValue(
            f"it is no Excel workbook that can be read, or is cut short ({brief(cause)}). Save it again as "
            ".xlsx with no password, or save the table as CSV."
        ) from cause
    others = [display.quoted(name) for name in book.sheet_names if name != sheet.name and wanted is None]
    note = f"read the sheet {display.quoted(sheet.name)}. The sheet option chooses another: "
    width = max(map(len, rows))
    return [row + [""] * (width - len(row)) for row in rows], (
        f"{note}{display.listing(others)}.",
    ) if others else ()


def _first_table(sheets: Iterator[Any]) -> Any:
    """A sheet of one column or one row is often only a cover."""
    first = None
    for sheet in sheets:
        if min(sheet.height, sheet.width) > 1:
            return sheet
        if first is None and sheet.height:
            first = sheet
    if first is None:
        raise errors.BadValue("the sheet is empty.")
    return first


def _spelled(cell: Any, mark: str) -> Any:
    if type(cell) is float:
        return int(cell) if cell.is_integer() and abs(cell) < 1e21 else repr(cell).replace(".", mark)
    return cell.isoformat() if isinstance(cell, datetime.date | datetime.time) else cell

"""A sheet of a workbook. Its cells go the way of a CSV file's, so titles and types are found alike."""

import csv
import io
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import pyarrow as pa

from dqlab.common import display, errors
from dqlab.io import limits
from dqlab.io.csv import reader as csv_reader
from dqlab.io.decoding import DecodedText
from dqlab.io.excel import cells as excel_cells
from dqlab.io.excel import xlsx
from dqlab.io.excel.cells import Cell
from dqlab.io.plan import Raw, ReadRequest, keys_of
from dqlab.io.stored import ByteStream, Stored, brief


def read(file: Stored, request: ReadRequest) -> Iterator[Raw]:
    rows, notes = _sheet(file, request.options.sheet)
    options, out = replace(request.options, separator=","), io.StringIO()
    # The numbers are written here with points, and text cells may have the user's decimal commas.
    mark = options.decimal or "."
    csv.writer(out).writerows([excel_cells.spelled(cell, mark) for cell in row] for row in rows)
    content = io.BytesIO(out.getvalue().encode())
    del out
    size = max(len(content.getbuffer()), 1)
    text = DecodedText(ByteStream(content.read, content.tell), "utf-8", request.block)
    layout = replace(csv_reader.find_table(text, options), is_spaced=False)  # Spaces are a cell's own.
    raws = list(csv_reader.read_table(text, layout, request._replace(options=options, plan=None)))
    pieces, typings = [raw.columns for raw in raws], {}
    for at, key in zip(layout.names, keys_of(list(layout.names.values())), strict=True):
        if key[0] not in options.schema and (body := [piece[key] for piece in pieces if key in piece]):
            cells = [row[at + layout.first_column] for row in rows]
            typings[key] = excel_cells.typing_of(cells, pa.chunked_array(body), options)
    del rows
    declared = frozenset(key for key, typing in typings.items() if typing.is_text)
    for raw, piece in zip(raws, pieces, strict=True):
        columns = [typings[key].applied(text) if key in typings else text for key, text in piece.items()]
        yield replace(
            raw,
            batch=pa.record_batch(columns, raw.batch.schema.names) if columns else raw.batch,
            bytes_read=raw.bytes_read * (file.size or 0) // size,
            notes=notes + raw.notes,
            declared_text=declared,
            quoted=b"",
            with_nulls=None,
        )
        notes = ()


def _sheet(file: Stored, wanted: str | None) -> tuple[list[list[Cell]], tuple[str, ...]]:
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
        knows_merged = xlsx.tells_merged_cells(content)
        sheet = _first_table(book.get_sheet_by_name(name, load_merged_cells=knows_merged) for name in names)
        # The empty rows above are kept, so that lines are numbered as in the sheet.
        rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
        for row in rows:
            if calamine.CellError in map(type, row):
                row[:] = [cell.value if isinstance(cell, calamine.CellError) else cell for cell in row]
        for row, column, text in xlsx.formulas_with_no_value(content, book.sheet_names.index(sheet.name)):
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
    for row in rows:
        row += [""] * (width - len(row))
    excel_cells.fill_merged(rows, (sheet.merged_cell_ranges or ()) if knows_merged else ())
    return rows, (f"{note}{display.listing(others)}.",) if others else ()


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

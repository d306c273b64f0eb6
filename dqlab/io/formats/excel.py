"""A sheet of a workbook. Its cells go the way of a CSV file's, so titles and types are found alike."""

import csv
import datetime as dt
import html
import io
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from dqlab.common import display, errors
from dqlab.io import limits
from dqlab.io.formats.csv import reader as csv_reader
from dqlab.io.formats.csv.dialect import Dialect
from dqlab.io.options import ReadOptions
from dqlab.io.sources.decoding import DecodedText
from dqlab.io.sources.stored import ByteStream, Stored, brief
from dqlab.io.types.plan import Raw, ReadRequest
from dqlab.table import parsing
from dqlab.table.parsing import numbers

Cell = str | float | bool | dt.date | dt.time | dt.timedelta
Range = tuple[tuple[int, int], tuple[int, int]]

_HEADER_ROWS = 20
_SHARED, _LEAST_CELL_BYTES = "xl/sharedStrings.xml", len('<c t="s"><v>0</v></c>')
# Text of so many digits is kept as an id. In a sheet it is a number all the same.
_LARGE = r"^-?\d{16}|e\+"
_FRACTION = r"^-?\d+\.\d+$"
_CELL = re.compile(
    rb'<c r="([A-Z]{1,3})(\d+)"([^>/]*)>(?:<f[^>/]*>([^<]*)</f>|<f[^>]*/>)?(?:<v>([^<]*)</v>|<v ?/>)?</c>'
)


def read(file: Stored, request: ReadRequest) -> Iterator[Raw]:
    rows, notes = _sheet(file, request.options.sheet)
    options, out = request.options, io.StringIO()
    # The numbers are written here with points, and text cells may have the user's decimal commas.
    mark = options.decimal or "."
    csv.writer(out).writerows([spelled(cell, mark) for cell in row] for row in rows)
    content = io.BytesIO(out.getvalue().encode())
    del out
    size = max(len(content.getbuffer()), 1)
    text = DecodedText(ByteStream(content.read, content.tell), "utf-8", request.block)
    layout = csv_reader.find_table(text, options, Dialect(","))  # Spaces and apostrophes are a cell's own.
    raws = list(csv_reader.read_table(text, layout, request._replace(plan=None, guess=None)))
    pieces, typings = [raw.columns for raw in raws], {}
    for at, key in layout.keys.items():
        if key[0] not in options.schema and (body := [piece[key] for piece in pieces if key in piece]):
            cells = [row[at + layout.first_column] for row in rows]
            typings[key] = typing_of(cells, pa.chunked_array(body), options)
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
        while block := stream.read(1 << 20):
            content.write(block)
            _check_bytes(content.tell())
    try:
        if archive := zipfile.ZipFile(content) if zipfile.is_zipfile(content) else None:
            _check_size(archive)
        content.seek(0)
        book = calamine.CalamineWorkbook.from_filelike(content)
        if wanted is not None and wanted not in book.sheet_names:
            raise errors.BadValue(str(errors.unknown("sheet", wanted, book.sheet_names)))
        visible = [s.name for s in book.sheets_metadata if s.visible == calamine.SheetVisibleEnum.Visible]
        names = visible if wanted is None else [wanted]
        # Calamine knows merged cells in .xlsx and .xls, and refuses to look in .xlsb and .ods.
        knows_merged = archive is None or "xl/workbook.xml" in archive.namelist()
        sheet = _first_table(book.get_sheet_by_name(name, load_merged_cells=knows_merged) for name in names)
        # The empty rows above are kept, so that lines are numbered as in the sheet.
        rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
        for row in rows:
            if calamine.CellError in map(type, row):
                row[:] = [cell.value if isinstance(cell, calamine.CellError) else cell for cell in row]
        position = book.sheet_names.index(sheet.name)
        for row, column, text in _formulas_with_no_value(archive, position) if archive else ():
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
    fill_merged(rows, (sheet.merged_cell_ranges or ()) if knows_merged else ())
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


def spelled(cell: Cell, mark: str) -> str:
    """
    >>> spelled(2.0, "."), spelled(2.5, ","), spelled(dt.timedelta(hours=36), ".")
    ('2', '2,5', '36:00:00')
    """
    if type(cell) is str:
        return cell
    if type(cell) is float:
        return str(int(cell)) if cell.is_integer() and abs(cell) < 1e21 else repr(cell).replace(".", mark)
    if isinstance(cell, dt.timedelta):
        hours, rest = divmod(abs(cell), dt.timedelta(hours=1))
        return f"{'-' if cell.days < 0 else ''}{hours}{str(rest)[1:]}"
    return cell.isoformat() if isinstance(cell, dt.date | dt.time) else str(cell)


def fill_merged(rows: list[list[Cell]], ranges: Iterable[Range]) -> None:
    """A merged label stands in each of its rows, and in a header above each of its columns.

    An amount stays in its first cell, so that sums hold. A title that has its row to itself stays one cell.
    """
    top = rows[:_HEADER_ROWS]
    counts = [sum(cell != "" for cell in row) for row in top]
    used = [at for at, column in enumerate(zip(*top, strict=True)) if any(cell != "" for cell in column)] or [
        0
    ]
    body = next((at for at, row in enumerate(top) if counts[at] > 1 and any(map(_is_amount, row))), len(top))
    header = next((at for at, count in enumerate(counts) if count > 1), 0)
    for (first, left), (last, right) in ranges:
        if (
            first >= len(rows)
            or left >= len(rows[0])
            or (
                _is_amount(cell := rows[first][left]) and (left > used[0] or not spelled(cell, ".").isdigit())
            )
        ):
            continue
        is_group = first < body and (counts[first] > 1 or left > used[0])
        columns = range(left, min(right + 1, len(rows[0])) if is_group else left + 1)
        # A name that is merged downwards is said once.
        is_label = left == right and first > header
        for row in rows[first : last + 1 if is_label else first + 1]:
            for at in columns:
                row[at] = cell if row[at] == "" else row[at]


def _is_amount(cell: Cell) -> bool:
    return isinstance(cell, dt.timedelta) or (type(cell) in (int, float) and cell not in range(1900, 2100))


@dataclass(frozen=True)
class Typing:
    """What a column's text does not show: that it `is_text`, or the `values` that its `texts` stand for."""

    is_text: bool = False
    texts: pa.Array | None = None
    values: pa.Array | None = None

    def applied(self, column: pa.Array) -> pa.Array:
        return column if self.values is None else self.values.take(pc.index_in(column, self.texts))


def typing_of(cells: Sequence[Cell], body: pa.ChunkedArray, options: ReadOptions) -> Typing:
    """`cells` are a column of the sheet, titles and all. `body` is the text of those that are data."""
    mark, distinct = options.decimal or ".", body.unique()
    present = distinct.filter(~parsing.is_marker(distinct))
    is_typed_in = pc.is_in(present, pa.array({cell for cell in cells if type(cell) is str}, pa.string()))
    texts = present.filter(is_typed_in)
    if len(texts) == len(present) > 0:
        # These options say how text is to be read.
        has_dates = options.day_first is not None and parsing.is_date(texts[:20]).all()
        return Typing(is_text=options.decimal is None and not has_dates)
    if mark == "." and any(map(_would_change, texts.to_pylist())):
        return Typing(is_text=True)
    # The point of a stored 1.234 never groups thousands, whatever text stands near it.
    if mark == "." and pc.match_substring_regex(present.filter(pc.invert(is_typed_in)), _FRACTION).true_count:
        if not pc.match_substring_regex(present, f"^(?:{numbers.PLAIN})$").false_count:
            return Typing(texts=present, values=present.cast(pa.float64()))
        return Typing(is_text=any(map(_has_a_decimal_comma, texts.to_pylist())))
    if len(texts) or not len(present):
        return Typing()
    is_large = pc.match_substring_regex(present, _LARGE).true_count
    if not (is_large or {dt.time, dt.timedelta}.intersection(map(type, cells))):
        return Typing()
    by_text = {spelled(cell, mark): cell for cell in cells if type(cell) is not str}
    values = _of_one_type([by_text.get(text) for text in present.to_pylist()])
    return Typing() if values is None else Typing(texts=present, values=values)


def _would_change(text: str) -> bool:
    """Among numbers, the text 7 loses nothing as a number. 1.10 and 12E3 do."""
    return bool(re.fullmatch(numbers.PLAIN, text)) and spelled(float(text), ".") != text


def _has_a_decimal_comma(text: str) -> bool:
    return bool(re.fullmatch(numbers.FORMATTED[","], text)) and not re.fullmatch(numbers.FORMATTED["."], text)


def _of_one_type(cells: Sequence[Cell | None]) -> pa.Array | None:
    kinds = set(map(type, cells))
    if kinds == {dt.time}:
        return pa.array(cells, pa.time64("us"))
    if kinds <= {dt.time, dt.timedelta}:
        midnight = dt.datetime.min
        lengths = [
            dt.datetime.combine(midnight, c) - midnight if isinstance(c, dt.time) else c for c in cells
        ]
        return pa.array(lengths, pa.duration("us"))
    if not kinds <= {int, float}:
        return None
    is_whole = all(isinstance(c, int | float) and c % 1 == 0 and abs(c) < 2**63 for c in cells)
    return pa.array(cells, pa.float64()).cast(pa.int64() if is_whole else pa.float64(), safe=False)


def _check_size(archive: zipfile.ZipFile) -> None:
    """A small file can unpack to gigabytes, and calamine fills the rectangle between two far cells."""
    _check_bytes(size := sum(member.file_size for member in archive.infolist()))
    shared = archive.read(_SHARED) if _SHARED in archive.namelist() else b""
    lengths = list(map(len, shared.split(b"</si>")))
    for name in filter(re.compile(r"xl/worksheets/.*\.xml$").match, archive.namelist()):
        with archive.open(name) as member:
            corner = re.search(rb'<dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"', member.read(4096))
        # The stated corner also counts cells with only a format, which calamine passes over.
        # Some programs state only A1.
        if corner is None or _number(corner[1]) * int(corner[2]) > limits.SHEET_CELLS:
            _check_values(archive.read(name))
        # A text is stored once, and unpacked for each cell that holds it.
        if max(lengths) * size // _LEAST_CELL_BYTES > limits.WORKBOOK_BYTES:
            used = map(int, re.findall(rb't="s"[^>]*><v>(\d{1,9})<', archive.read(name)))
            _check_bytes(sum(lengths[at] for at in used if at < len(lengths)))


def _check_bytes(size: int) -> None:
    if size > limits.WORKBOOK_BYTES:
        raise errors.BadValue(
            f"it unpacks to more than {limits.WORKBOOK_BYTES >> 30} GB, the limit for a workbook. Save the "
            "sheet as CSV, which dqlab.scan reads in blocks."
        )


def _check_values(sheet: bytes) -> None:
    places = re.findall(rb'<(?:\w+:)?c (?:[^>]*? )?r="([A-Z]{1,3})(\d{1,9})"[^>]*(?<!/)>\s*<(?!/)', sheet)
    if places:
        _check_cell(
            max({letters for letters, _ in places}, key=_number), max((row for _, row in places), key=int)
        )


def _number(letters: bytes) -> int:
    return sum(26**at * (letter - 64) for at, letter in enumerate(letters[::-1]))


def _check_cell(letters: bytes, row: bytes) -> tuple[int, int]:
    column = _number(letters)
    if column * int(row) > limits.SHEET_CELLS:
        raise errors.BadValue(
            f"a sheet reaches to cell {(letters + row).decode()}, past the limit of "
            f"{limits.SHEET_CELLS:,} cells. Delete the far rows and columns, or save it as CSV."
        )
    return int(row) - 1, column - 1


def _formulas_with_no_value(archive: zipfile.ZipFile, position: int) -> Iterator[tuple[int, int, str]]:
    """Row, column and text of formulas that were never worked out, which calamine does not tell."""
    try:
        link = re.findall(rb'<sheet [^>]*?\w+:id="([^"]+)"', archive.read("xl/workbook.xml"))[position]
        links = re.findall(rb"<Relationship [^>]+>", archive.read("xl/_rels/workbook.xml.rels"))
        own = b"".join(entry for entry in links if b'Id="%s"' % link in entry)
        sheet = archive.read("xl/" + re.findall(rb'Target="(?:/xl/)?([^"]+)"', own)[0].decode())
    except LookupError:  # another kind of workbook
        return
    for cell in _CELL.finditer(sheet) if b"</f>" in sheet else ():
        letters, row, attributes, formula, value = cell.groups()
        if formula and not value and b't="str"' not in attributes:
            yield *_check_cell(letters, row), "=" + html.unescape(formula.decode())

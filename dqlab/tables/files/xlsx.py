"""What calamine does not tell of an .xlsx file: its size, and the cells that have no value."""

import html
import io
import re
import zipfile
from collections.abc import Iterator

from dqlab import errors
from dqlab.tables.files import limits

_CELL = re.compile(
    rb'<c r="([A-Z]{1,3})(\d+)"([^>/]*)>(?:<f[^>/]*>([^<]*)</f>|<f[^>]*/>)?(?:<v>([^<]*)</v>|<v ?/>)?</c>'
)


def check_size(content: io.BytesIO) -> None:
    """A small file can unpack to gigabytes, and calamine fills the rectangle between two far cells."""
    if not zipfile.is_zipfile(content):
        return
    with zipfile.ZipFile(content) as archive:
        if sum(member.file_size for member in archive.infolist()) > limits.WORKBOOK_BYTES:
            raise errors.BadValue(f"it unpacks to more than {limits.WORKBOOK_BYTES >> 30} GB, the limit.")
        for name in filter(re.compile(r"xl/worksheets/.*\.xml$").match, archive.namelist()):
            with archive.open(name) as member:
                corner = re.search(rb'<dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"', member.read(4096))
            if corner:
                _check_cell(corner[1], corner[2])


def _check_cell(letters: bytes, row: bytes) -> tuple[int, int]:
    column = sum(26**at * (letter - 64) for at, letter in enumerate(letters[::-1]))
    if column * int(row) > limits.SHEET_CELLS:
        raise errors.BadValue(
            f"a sheet reaches to cell {(letters + row).decode()}, past the limit of "
            f"{limits.SHEET_CELLS:,} cells. Delete the far rows and columns, or save it as CSV."
        )
    return int(row) - 1, column - 1


def cells_with_no_value(content: io.BytesIO, position: int) -> Iterator[tuple[int, int, str]]:
    """Row, column and text of errors such as #DIV/0!, and of formulas that were never worked out."""
    if not zipfile.is_zipfile(content):
        return
    with zipfile.ZipFile(content) as archive:
        try:
            link = re.findall(rb'<sheet [^>]*?\w+:id="([^"]+)"', archive.read("xl/workbook.xml"))[position]
            links = re.findall(rb"<Relationship [^>]+>", archive.read("xl/_rels/workbook.xml.rels"))
            own = b"".join(entry for entry in links if b'Id="%s"' % link in entry)
            sheet = archive.read("xl/" + re.findall(rb'Target="(?:/xl/)?([^"]+)"', own)[0].decode())
        except LookupError:  # another kind of workbook
            return
    for cell in _CELL.finditer(sheet) if b't="e"' in sheet or b"</f>" in sheet else ():
        letters, row, attributes, formula, value = cell.groups()
        if b't="e"' in attributes and value:
            yield *_check_cell(letters, row), html.unescape(value.decode())
        elif formula and not value and b't="str"' not in attributes:
            yield *_check_cell(letters, row), "=" + html.unescape(formula.decode())

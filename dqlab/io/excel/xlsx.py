"""What calamine does not tell of an .xlsx file: its size, and the formulas that have no value."""

import html
import io
import re
import zipfile
from collections.abc import Iterator

from dqlab.common import errors
from dqlab.io import limits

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
                corner = re.search(rb'<dimension ref="(?:\w+:)?([A-Z]{1,3})(\d{1,9})"', member.read(4096))
            # The stated corner also counts cells with only a format, which calamine passes over.
            if corner is None or _number(corner[1]) * int(corner[2]) > limits.SHEET_CELLS:
                _check_values(archive.read(name))


def _check_values(sheet: bytes) -> None:
    places = re.findall(rb'<(?:\w+:)?c (?:[^>]*? )?r="([A-Z]{1,3})(\d{1,9})"[^>]*(?<!/)>\s*<(?!/)', sheet)
    if places:
        _check_cell(
            max({letters for letters, _ in places}, key=_number), max((row for _, row in places), key=int)
        )


def tells_merged_cells(content: io.BytesIO) -> bool:
    """Calamine knows them in .xlsx and .xls, and refuses to look in .xlsb and .ods."""
    if not zipfile.is_zipfile(content):
        return True
    with zipfile.ZipFile(content) as archive:
        return "xl/workbook.xml" in archive.namelist()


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


def formulas_with_no_value(content: io.BytesIO, position: int) -> Iterator[tuple[int, int, str]]:
    """Row, column and text of formulas that were never worked out."""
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
    for cell in _CELL.finditer(sheet) if b"</f>" in sheet else ():
        letters, row, attributes, formula, value = cell.groups()
        if formula and not value and b't="str"' not in attributes:
            yield *_check_cell(letters, row), "=" + html.unescape(formula.decode())

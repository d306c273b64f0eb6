"""The type of each CSV column. A column gets a type only if all its values fit; otherwise it stays text."""

import re
from collections.abc import Container, Sequence

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dqlab import display, errors
from dqlab.tables.csv_layout import ROW_LABELS, Sheet

_MARKERS = r"(?i)#?n/?a|<na>|-?nan|nat|null|none|\\N"
# A leading zero, a phone number's plus, or more digits than a float holds: a number would lose them.
_CODE = r"[+-]?0\d.*|\+\d{7,}|[+-]?\d{16,}"
_INTEGER = r"[+-]?\d+"
_EXPONENT = r"([eE][+-]?\d{1,3})?"
_POINT_NUMBER = rf"[+-]?((\d+\.?\d*|\.\d+){_EXPONENT}|(?i:inf|infinity))"
_GROUP_MARK = "[. \u00a0\u202f]"
_COMMA_NUMBER = rf"[+-]?((\d+|[1-9]\d{{0,2}}({_GROUP_MARK}\d{{3}})+)(,\d+)?{_EXPONENT}|(?i:inf|infinity))"
_EITHER_WAY = r"[+-]?(\d+|[1-9]\d{0,2}[.,]\d{3})"
_AMOUNT = rf"({_POINT_NUMBER}|{_COMMA_NUMBER}|[+-]?\d{{1,3}}(,\d{{3}})+(\.\d+)?)"
_FORMATTED_NUMBER = rf"−?{_AMOUNT}-?|\({_AMOUNT}\)"
_BOOLEAN = r"(?i)true|false"
_TIMESTAMP = r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d{1,9})?)?(Z|[+-]\d\d(:?\d\d)?)?)?"
_TIME_TYPES = [pa.timestamp(unit, zone) for unit in ("us", "ns") for zone in (None, "UTC")]


def _matches(values: pa.Array, pattern: str) -> pa.Array:
    return pc.match_substring_regex(values, f"^(?:{pattern})$")


class _Column:
    """A column's distinct values, which are all that has to be matched and parsed."""

    def __init__(self, cells: pa.Array, is_text: bool) -> None:
        encoded = cells.dictionary_encode()
        self.positions = encoded.indices
        self.raw = encoded.dictionary
        trimmed = pc.utf8_trim_whitespace(self.raw)
        is_marker = _matches(trimmed, _MARKERS)
        self.markers = set(trimmed.filter(is_marker).to_pylist())
        self.values = pc.if_else(pc.or_(is_marker, pc.equal(trimmed, "")), None, trimmed)
        # With no values to go by, no other type fits.
        self.present = self.values[:0] if is_text else self.values.drop_null()

    def all(self, pattern: str) -> bool:
        # The first few values settle most columns.
        parts = (self.present[:20], self.present[20:])
        return len(self.present) > 0 and not any(_matches(part, pattern).false_count for part in parts)

    def any(self, pattern: str) -> bool:
        return _matches(self.present, pattern).true_count > 0

    def shows(self, mark: str, number: str) -> bool:
        """Whether these are numbers in which `mark` can only be the decimal mark."""
        return self.all(number) and not self.all(_EITHER_WAY) and self.any(f".*[{mark}].*")


def typed_columns(sheet: Sheet, as_text: Container[str] = ()) -> list[pd.Series]:
    columns = [
        _Column(cells, name in as_text) for name, cells in zip(sheet.names, sheet.columns, strict=True)
    ]
    commas = _has_decimal_commas(sheet, columns)
    parsed = [_parse(column, commas) for column in columns]
    typed = {position: values.type for position, values in enumerate(parsed) if values is not None}
    _check_header(sheet, typed)
    _note_formatted_numbers(sheet, columns, typed)
    markers = sorted(set().union(*(columns[position].markers for position in typed)))
    # R writes a missing value as NA, and Namibia as "NA".
    unquoted = None
    if any(f'"{marker}"'.encode() in sheet.body for marker in markers):
        unquoted = sheet.with_nulls(markers)
        if not any(unquoted[position].null_count for position in typed):
            unquoted = None
    result = []
    for position, (column, values) in enumerate(zip(columns, parsed, strict=True)):
        if values is not None:
            cells = values.take(column.positions)
        elif unquoted is not None:
            cells = _without(unquoted[position], [])
        else:
            cells = _without(column.raw, markers).take(column.positions)
        result.append(_series(cells))
    return result


def _has_decimal_commas(sheet: Sheet, columns: list[_Column]) -> bool:
    if sheet.separator == ",":
        return False
    commas = any(column.shows(",", _COMMA_NUMBER) for column in columns)
    points = any(column.shows(".", _POINT_NUMBER) for column in columns)
    # Semicolons come mostly from countries that write 1.200 for twelve hundred.
    if commas == points and (commas or sheet.separator == ";"):
        for name, column in zip(sheet.names, columns, strict=True):
            if column.all(_EITHER_WAY) and not column.all(_INTEGER):
                example = column.present.filter(pc.invert(_matches(column.present, _INTEGER)))[0].as_py()
                raise errors.BadValue(
                    f"{example} in column {display.quoted(name)} may have a decimal mark or a thousands "
                    "mark. Save the file comma-separated, with decimal points and no thousands marks."
                )
    return commas


def _parse(column: _Column, decimal_commas: bool) -> pa.Array | None:
    """The distinct values as numbers, booleans or timestamps; None for text."""
    if column.all(_BOOLEAN):
        return pc.equal(pc.ascii_lower(column.values), "true")
    if column.all(_TIMESTAMP):
        for kind in _TIME_TYPES:
            try:
                return column.values.cast(kind)
            except pa.ArrowInvalid:
                continue
        return None
    if decimal_commas and column.all(_COMMA_NUMBER) and not column.shows(".", _POINT_NUMBER):
        numbers = pc.replace_substring(pc.replace_substring_regex(column.values, _GROUP_MARK, ""), ",", ".")
    elif column.all(_POINT_NUMBER):
        numbers = column.values
    else:
        return None
    if column.any(_CODE):
        return None
    numbers = pc.ascii_ltrim(numbers, "+")
    if not _matches(numbers, r"-?\d{1,15}").false_count:
        return numbers.cast(pa.int64())
    floats = numbers.cast(pa.float64())
    # A part number such as 12E456 is not infinity.
    overflows = pc.and_(pc.is_inf(floats), _matches(numbers, r".*\d"))
    return None if overflows.true_count else floats


def _check_header(sheet: Sheet, types: dict[int, pa.DataType]) -> None:
    """Refuse a first row that is data, going by its cells above the columns that are not text."""
    names = [sheet.names[position] for position in types]
    patterns = dict.fromkeys(_TIME_TYPES, _TIMESTAMP) | {pa.bool_(): _BOOLEAN}
    fitting = [patterns.get(kind, f"{_POINT_NUMBER}|{_COMMA_NUMBER}") for kind in types.values()]
    if not names or not all(map(re.fullmatch, fitting, names)):
        return
    are_years = all(re.fullmatch(r"(19|20)\d\d", name) for name in names)
    # pandas numbers the columns of a frame that has no labels.
    labels = [name for name in sheet.names if name != ROW_LABELS]
    are_positions = labels == [str(position) for position in range(len(labels))]
    if not (are_years or are_positions):
        raise errors.BadValue(
            f"line {sheet.header_line} holds values such as {display.quoted(names[0])}, not column names. "
            "Add a header row. If that line is the header, put a letter in front of that name."
        )


def _note_formatted_numbers(sheet: Sheet, columns: list[_Column], typed: Container[int]) -> None:
    names = [
        display.quoted(sheet.names[position])
        for position, column in enumerate(columns)
        if position not in typed and column.all(_FORMATTED_NUMBER) and column.any(r".*[,(−].*|.*-")
    ]
    if names:
        sheet.notes.append(
            f"kept {display.listing(names)} as text, because of commas, brackets or unusual minus signs. "
            "If the values are numbers, write them like -1234.5."
        )


def _without(text: pa.Array, markers: Sequence[str]) -> pa.Array:
    return pc.if_else(pc.is_in(text, pa.array(["", *markers], text.type)), None, text)


def _series(cells: pa.Array) -> pd.Series:
    if 0 < cells.null_count == len(cells):
        cells = pa.nulls(len(cells), pa.float64())
    return cells.to_pandas(types_mapper={pa.bool_(): pd.BooleanDtype()}.get if cells.null_count else None)

"""A sheet's cells as text, and back to the types that the sheet gives them."""

import datetime as dt
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from dqlab.io.options import ReadOptions
from dqlab.table import parsing
from dqlab.table.parsing import numbers

Cell = str | float | bool | dt.date | dt.time | dt.timedelta
Range = tuple[tuple[int, int], tuple[int, int]]

_HEADER_ROWS = 20
# Text of so many digits is kept as an id. In a sheet it is a number all the same.
_LARGE = r"^-?\d{16}|e\+"
_FRACTION = r"^-?\d+\.\d+$"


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

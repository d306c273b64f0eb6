"""The type of each column of text. It gets one only if all the values seen fit, or else stays text."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import pyarrow as pa
import pyarrow.compute as pc

from dqlab import display, errors
from dqlab.tables.files import cells, dates
from dqlab.tables.files.cells import COMMA_NUMBER, GROUPED_NUMBER, POINT_NUMBER, Spelling, matches
from dqlab.tables.files.options import Options

# A name, and how many columns of that name come before it.
Key = tuple[str, int]

_INTEGER = r"[+-]?\d+"
_EITHER_WAY = r"[+-]?(\d+|[1-9]\d{0,2}[.,]\d{3})"
_AMOUNT = rf"({POINT_NUMBER}|{COMMA_NUMBER}|[+-]?\d{{1,3}}(,\d{{3}})+(\.\d+)?)"
_FORMATTED_NUMBER = rf"−?{_AMOUNT}-?|\({_AMOUNT}\)"
_TIME_TYPES = [pa.timestamp(unit, zone) for unit in ("us", "ns") for zone in (None, "UTC")]


@dataclass(frozen=True)
class Inferred:
    """`spellings` lacks the columns that stay text."""

    spellings: dict[Key, Spelling]
    empty: set[Key]
    markers: tuple[str, ...]
    notes: list[str]


class _Column:
    """A column's distinct values, which are all that has to be matched and parsed."""

    def __init__(self, name: str, text: pa.Array) -> None:
        self.name = display.quoted(name)
        self.is_empty = not pc.not_equal(text, "").true_count
        trimmed = pc.utf8_trim_whitespace(text.drop_null())
        is_marker = matches(trimmed, cells.MARKERS)
        self.markers = set(trimmed.filter(is_marker).to_pylist())
        self.present = trimmed.filter(pc.invert(pc.or_(is_marker, pc.equal(trimmed, ""))))
        self._known: dict[str, bool] = {}

    def all(self, pattern: str) -> bool:
        if pattern not in self._known:
            self._known[pattern] = self._every(lambda part: not matches(part, pattern).false_count)
        return self._known[pattern]

    def _every(self, test: Callable[[pa.Array], bool]) -> bool:
        # The first few values settle most columns.
        return len(self.present) > 0 and test(self.present[:20]) and test(self.present[20:])

    def any(self, pattern: str) -> bool:
        return matches(self.present, pattern).true_count > 0

    def shows(self, mark: str, number: str) -> bool:
        """Whether these are numbers in which `mark` can only be the decimal mark."""
        return self.all(number) and not self.all(_EITHER_WAY) and self.any(f".*[{mark}].*")

    def has_other_dates(self) -> bool:
        if self.all(POINT_NUMBER) or self.all(cells.TIMESTAMP):
            return False
        return self._every(lambda part: bool(dates.are_dates(part).all()))


def infer(
    text: Mapping[Key, pa.Array], options: Options, separator: str, *, only_times: bool, other_dates: bool
) -> Inferred:
    """`text` has each column's distinct values. Formats with numbers of their own ask for `only_times`."""
    given = {key: options.schema[key[0]] for key in text if key[0] in options.schema}
    columns = {k: _Column(k[0], v) for k, v in text.items() if not (k in given and cells.is_text(given[k]))}
    notes: list[str] = []
    commas = _has_decimal_commas([] if only_times else list(columns.values()), options, separator)
    dated = {
        key: dates.orders(column.present)
        for key, column in columns.items()
        if (pa.types.is_temporal(given[key]) if key in given else other_dates and column.has_other_dates())
    }
    in_file = set().union(*(proven for proven, _ in dated.values()))
    spellings = {}
    for key, column in columns.items():
        is_comma = commas and not (options.decimal is None and column.shows(".", POINT_NUMBER))
        style = Spelling(pa.null(), "," if is_comma else ".", options.decimal == ".", options.day_first)
        found = None
        proven, example = dated.get(key, (set(), None))
        if style.day_first is None and len(order := proven or in_file) == 1:
            style = replace(style, day_first=min(order))
        if example and style.day_first is None:
            doubt = (
                "has days first and also months first" if proven else "may have its day or its month first"
            )
            advice = f"{example if not proven else 'it'} {doubt}. Set the day_first option."
            if key in given:
                raise errors.BadValue(f"in column {column.name}, {advice}")
            notes.append(f"kept {column.name} as text, because {advice}")
        elif key in given:
            found = replace(style, type=given[key], gave=True)
        elif key in dated or column.all(cells.TIMESTAMP):
            found = _time(column, style)
            if not found and key in dated:
                how = "" if style.day_first is None else f", read with day_first={style.day_first}"
                notes.append(f"kept {column.name} as text, because not all its dates exist{how}.")
        elif not only_times:
            found = _number_or_boolean(column, style)
        if found:
            spellings[key] = found
    rest = [column for key, column in columns.items() if key not in spellings]
    return Inferred(
        spellings,
        {key for key, column in columns.items() if column.is_empty},
        tuple(sorted(set().union(*(columns[key].markers for key in spellings)))),
        notes + ([] if only_times else _formatted_numbers(rest)),
    )


def _has_decimal_commas(columns: list[_Column], options: Options, separator: str) -> bool:
    if options.decimal or separator == ",":
        return options.decimal == ","
    commas = any(column.shows(",", COMMA_NUMBER) for column in columns)
    points = any(column.shows(".", POINT_NUMBER) for column in columns)
    # Semicolons come mostly from countries that write 1.200 for twelve hundred.
    if commas == points and (commas or separator == ";"):
        for column in columns:
            if column.all(_EITHER_WAY) and not column.all(_INTEGER):
                example = column.present.filter(pc.invert(matches(column.present, _INTEGER)))[0].as_py()
                raise errors.BadValue(
                    f"{example} in column {column.name} may have a decimal mark or a thousands mark. "
                    'Set the decimal option to "." or ",".'
                )
    return commas


def _time(column: _Column, style: Spelling) -> Spelling | None:
    if (text := cells.iso_times(column.present, style.day_first)).null_count:
        return None
    for kind in _TIME_TYPES:
        try:
            text[:20].cast(kind), text.cast(kind)
        except pa.ArrowInvalid:
            continue
        return replace(style, type=kind)
    return None


def _number_or_boolean(column: _Column, style: Spelling) -> Spelling | None:
    if column.all(cells.BOOLEAN):
        return replace(style, type=pa.bool_())
    if not (style.decimal == "," and column.all(COMMA_NUMBER)):
        style = replace(style, decimal=".")
        if not column.all(f"{POINT_NUMBER}|{GROUPED_NUMBER}" if style.thousands_commas else POINT_NUMBER):
            return None
    if column.any(cells.CODE):
        return None
    numbers = cells.plain_numbers(column.present, style)
    if not matches(numbers, r"-?\d{1,15}").false_count:
        return replace(style, type=pa.int64())
    overflows = matches(numbers.filter(pc.is_inf(numbers.cast(pa.float64()))), r".*\d")
    return None if overflows.true_count else replace(style, type=pa.float64())


def _formatted_numbers(columns: list[_Column]) -> list[str]:
    names = [c.name for c in columns if c.all(_FORMATTED_NUMBER) and c.any(r".*[,(−].*|.*-")]
    note = (
        f"kept {display.listing(names or [''])} as text, because of commas, brackets or unusual minus signs. "
        "If the values are numbers, set the decimal option, or write them like -1234.5."
    )
    return [note] if names else []

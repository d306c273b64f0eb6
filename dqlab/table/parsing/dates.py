"""Dates as people write them, respelled as ISO 8601. The functions take trimmed text."""

import datetime as dt
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dqlab.table.parsing.arrays import captured, cast_or_null, mask, matches, matching, only, outlines_of

ISO = r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d{1,9})?)?(Z|[+-]\d\d(:?\d\d)?)?)?"
ZONED = r".*:.*(Z|[+-]\d\d(:?\d\d)?)"
_MONTH_NAMES = "january february march april may june july august september october november december".split()  # noqa: SIM905
_MONTHS = pa.array([*_MONTH_NAMES, *(name[:3] for name in _MONTH_NAMES)])
_DAYS_IN_MONTH = np.array([31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31])
# The groups are named after the codes of strptime.
_CLOCK = (
    r"(?:(?:t|,? +)(?P<H>\d\d?):(?P<M>\d\d)(?::(?P<S>\d\d)(?:[.,](?P<f>\d{1,9}))?)?(?: ?(?P<p>[ap]m))?"
    r"(?: ?(?:utc|gmt)??(?P<z>z|utc|gmt|[+-]\d\d(?::?\d\d)?))?)?"
)
_WEEKDAY = r"(?:(?P<a>(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*),? )?"
_NAME = r"(?P<m>(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*)\.?"
_DAY = r"(?P<d>\d\d?)(?:st|nd|rd|th|\.)?"
_ONE_WAY = (
    r"(?P<y>\d{4})[-/](?P<m>\d\d?)[-/](?P<d>\d\d?)",
    r"(?P<y>\d{4})\.(?P<m>\d\d)\.(?P<d>\d\d)",  # 2024.1.5 is the version of a program
    rf"(?P<y>\d{{4}})[-/ ]{_NAME}[-/ ](?P<d>\d\d?)",
    rf"{_WEEKDAY}{_DAY}[-/ ]{_NAME}(?:[-/ ]|, )(?P<y>\d{{4}}|\d\d)",
    rf"{_WEEKDAY}{_NAME}[-/ ]{_DAY}(?:[-/ ]|, )(?P<y>\d{{4}}|\d\d)",
)
# Written with the day first; the two change places where the month comes first.
_EITHER_WAY = (
    r"(?P<d>\d\d?)[-/.](?P<m>\d\d?)[-/.](?P<y>\d{4})",
    r"(?P<d>\d\d?)/(?P<m>\d\d?)/(?P<y>\d\d)",
    r"(?P<d>\d\d)\.(?P<m>0\d|1[0-2])\.(?P<y>\d\d)",
)
ONE_WAY, EITHER_WAY = (tuple(f"(?i)^{one}{_CLOCK}$" for one in some) for some in (_ONE_WAY, _EITHER_WAY))
SPELLINGS = ONE_WAY + EITHER_WAY
ANY = re.sub(r"\?P<\w>", "?:", f"(?i:(?:{'|'.join(_ONE_WAY + _EITHER_WAY)}){_CLOCK})")
# Excel takes two digits for 1930 to 2029, and POSIX for 1969 to 2068. They agree on these.
_FIRST_SHORT_YEAR, _LAST_SHORT_YEAR = 1969, 2029
_Fields = dict[str, pa.Array]


def are_dates(text: pa.Array) -> np.ndarray:
    """By their shape only."""
    return matching(text, ANY, start=r"(?:\d|[A-Za-z]{3})[ -~]{5}")


def is_date(text: pa.Array) -> np.ndarray:
    """A day that the calendar has, with or without a time of day, in either order and any century."""
    found = np.zeros(len(text), dtype=bool)
    for rows, fields, either_way in _fields(text):
        stamps = _stamps(fields)
        found[rows] = stamps.exist() | (stamps.swapped().exist() if either_way else False)
    return found


class DayOrderEvidence(NamedTuple):
    """How many dates show that the day comes first, and that the month does; and examples of doubts."""

    day_first: int = 0
    month_first: int = 0
    needs_order: str | None = None
    future_year: str | None = None
    needs_century: str | None = None

    @property
    def orders(self) -> set[bool]:
        """The values of day_first that some date proves."""
        return {order for order, count in ((True, self.day_first), (False, self.month_first)) if count}


def evidence(text: pa.Array) -> DayOrderEvidence:
    """
    >>> seen = evidence(pa.array(["1/31/55", "1/2/1999"]))
    >>> seen.orders, seen.needs_order, seen.needs_century
    ({False}, '1/2/1999', '1/31/55')
    """
    day_first = month_first = 0
    examples: dict[str, str] = {}
    text = text.filter(pc.invert(matches(text, ISO)))
    spelled = [(rows, _stamps(fields), either_way) for rows, fields, either_way in _fields(text)]
    # Beside 1/31/1925, 1/31/15 may be in 1915.
    has_early_years = any(np.any(stamps.year < _FIRST_SHORT_YEAR) for _, stamps, _ in spelled)
    for rows, stamps, either_way in spelled:
        is_ahead = stamps.is_short & (stamps.year > dt.date.today().year)
        lacks_century = stamps.lack_century() | (stamps.is_short & (stamps.year >= 2000) & has_early_years)
        doubts = {"future_year": is_ahead, "needs_century": lacks_century}
        if either_way:
            as_written, swapped = stamps.exist(), stamps.swapped().exist()
            # 24/01/31 may also have its year first.
            if np.any(~stamps.is_short | (stamps.year % 100 > 31)) or _years_repeat(stamps):
                day_first += int(np.sum(as_written & ~swapped))
            month_first += int(np.sum(swapped & ~as_written))
            differs = stamps.day != stamps.month
            best_examples = differs & as_written & swapped, differs, ~differs
            doubts["needs_order"] = next(flags for flags in best_examples if flags.any())
        for name, flags in doubts.items():
            if flags.any():
                examples.setdefault(name, text[int(rows[np.argmax(flags)])].as_py())
    return DayOrderEvidence(day_first, month_first, **examples)


def as_iso(text: pa.Array, day_first: bool | None) -> pa.Array:
    """Null for what is no date, or needs an order or a century that is not known.

    >>> as_iso(pa.array(["3 Feb 2024", "2/3/24 1:05 PM", "2/3/55", "soon"]), False).to_pylist()
    ['2024-02-03T00:00:00', '2024-02-03T13:05:00', None, None]
    """
    if not (is_iso := matches(text, ISO)).false_count:
        return text
    result = only(text, is_iso)
    for rows, fields, either_way in _fields(only(text, pc.invert(is_iso))):
        if either_way and day_first is None:
            continue
        stamps = _stamps(fields).swapped() if either_way and not day_first else _stamps(fields)
        spelled = only(_spelled(stamps, fields), pa.array(stamps.exist() & ~stamps.lack_century()))
        chosen = np.zeros(len(text), dtype=bool)
        chosen[rows] = True
        result = pc.replace_with_mask(result, pa.array(chosen), spelled.cast(text.type))
    return result


def parse(text: pa.Array, kind: pa.DataType, day_first: bool | None, *, localize: bool) -> pa.Array:
    """Dates or timestamps. With `localize`, a time with no offset is in the zone of `kind`."""
    text = as_iso(text, day_first)
    is_zoned = matches(text, ZONED)
    naive = only(text, pc.invert(is_zoned))
    if pa.types.is_date(kind):
        midnight = only(naive, matches(naive, r".{10}([T ][0:.]+)?"))
        return cast_or_null(pc.utf8_slice_codeunits(midnight, 0, 10), kind)
    # Arrow refuses more decimals than the unit has, even zeros.
    text, naive = (pc.replace_substring_regex(t, r"\.0+($|[Z+-])", r"\1") for t in (text, naive))
    if kind.tz is None:
        return cast_or_null(naive, kind)
    zoned = cast_or_null(only(text, is_zoned), kind)
    if not localize:
        return zoned
    unit = pa.timestamp(kind.unit)
    local = cast_or_null(naive, kind, lambda part: pc.assume_timezone(part.cast(unit), kind.tz))
    return pc.coalesce(zoned, local)


def _fields(text: pa.Array) -> Iterator[tuple[np.ndarray, _Fields, bool]]:
    """For each spelling in use: its rows, their fields, and whether day and month may change places."""
    if not len(text) or not len(rows := np.flatnonzero(are_dates(text))):
        return
    # Where case is ignored, Arrow takes the long s and the Kelvin sign for letters of the alphabet.
    rows = rows[mask(pc.string_is_ascii(text.take(rows)))]
    outlines = outlines_of(text.take(rows))
    # Only the last spelling asks for certain digits, and a date that has no other spelling has those.
    firsts = [
        next(at for at, spelling in enumerate(SPELLINGS) if re.match(spelling, outline))
        for outline in outlines.dictionary.to_pylist()
    ]
    spelled = np.array(firsts, np.int8)[outlines.indices.to_numpy()]
    for at in sorted(set(firsts)):
        own = rows[spelled == at]
        yield own, captured(text.take(own), SPELLINGS[at]), SPELLINGS[at] in EITHER_WAY


class _Stamps(NamedTuple):
    year: np.ndarray
    month: np.ndarray
    day: np.ndarray
    hour: np.ndarray
    minute: np.ndarray
    second: np.ndarray
    is_short: np.ndarray

    def swapped(self) -> "_Stamps":
        return self._replace(month=self.day, day=self.month)

    def exist(self) -> np.ndarray:
        is_leap = (self.year % 4 == 0) & ((self.year % 100 != 0) | (self.year % 400 == 0))
        last = _DAYS_IN_MONTH.take(self.month - 1, mode="clip") + (is_leap & (self.month == 2))
        is_day = (self.month >= 1) & (self.month <= 12) & (self.day >= 1) & (self.day <= last)
        return is_day & (self.hour < 24) & (self.minute < 60) & (self.second < 60)

    def lack_century(self) -> np.ndarray:
        """55 is as likely to be past as to come. The present year is never in doubt."""
        return self.is_short & (self.year > max(_LAST_SHORT_YEAR, dt.date.today().year))


def _years_repeat(stamps: _Stamps) -> bool:
    """Whether the first field runs through a month while the last has few values, as days and years do."""
    days, years = (len(np.unique(field)) for field in (stamps.day, stamps.year))
    return days >= 20 and years <= days / 3


def _numbers(digits: pa.Array) -> np.ndarray:
    return pc.if_else(pc.ascii_is_decimal(digits), digits, "0").cast(pa.int64()).to_numpy()


def _stamps(fields: _Fields) -> _Stamps:
    year, month, day, hour, minute, second = (_numbers(fields[name]) for name in "ymdHMS")
    if not month.all():
        name = pc.ascii_lower(fields["m"])
        named = pc.index_in(pc.if_else(pc.equal(name, "sept"), "sep", name), _MONTHS).fill_null(-1).to_numpy()
        month = np.where(named >= 0, named % 12 + 1, month)
    is_short = pc.binary_length(fields["y"]).to_numpy() == 2
    year = np.where(is_short, _FIRST_SHORT_YEAR + (year - _FIRST_SHORT_YEAR) % 100, year)
    half = pc.ascii_lower(fields["p"])
    hour = np.where(mask(pc.equal(half, "")) | (hour > 12), hour, hour % 12 + 12 * mask(pc.equal(half, "pm")))
    return _Stamps(year, month, day, hour, minute, second, is_short)


def _spelled(stamps: _Stamps, fields: _Fields) -> pa.Array:
    y, m, d, h, n, s = (
        pc.ascii_lpad(pa.array(part).cast(pa.string()), 4 if part is stamps.year else 2, "0")
        for part in stamps[:6]
    )
    fraction = pc.replace_substring_regex(fields["f"].cast(pa.string()), "^(.+)$", r".\1")
    zone = pc.replace_substring_regex(fields["z"].cast(pa.string()), "^[a-zA-Z]+$", "Z")
    return pc.binary_join_element_wise(y, "-", m, "-", d, "T", h, ":", n, ":", s, fraction, zone, "")

"""Dates as people write them, respelled as ISO 8601."""

import functools

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dqlab.tables.parsing import MONTHS, mask

_CLOCK = (
    r"(?:(?:t|,? +)(?P<H>\d\d?):(?P<M>\d\d)(?::(?P<S>\d\d)(?:[.,](?P<f>\d{1,9}))?)?(?: ?(?P<p>[ap]m))?"
    r"(?: ?(?P<z>z|utc|gmt|[+-]\d\d(?::?\d\d)?))?)?"
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_NAME = r"(?P<m>(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*)\.?"
_DAY = r"(?P<d>\d\d?)(?:st|nd|rd|th|\.)?"
_PLAIN = (
    r"(?P<y>\d{4})[-/](?P<m>\d\d?|[a-z]{3,9})[-/](?P<d>\d\d?)",
    r"(?P<y>\d{4})\.(?P<m>\d\d)\.(?P<d>\d\d)",  # 2024.1.5 is the version of a program
    rf"{_WEEKDAY}{_DAY}[-/ ]{_NAME}(?:[-/ ]|, )(?P<y>\d{{4}}|\d\d)",
    rf"{_WEEKDAY}{_NAME}[-/ ]{_DAY}(?:[-/ ]|, )(?P<y>\d{{4}}|\d\d)",
)
# Written with the day first; the two change places where the month comes first.
_EITHER = (
    r"(?P<d>\d\d?)[-/.](?P<m>\d\d?)[-/.](?P<y>\d{4})",
    r"(?P<d>\d\d?)/(?P<m>\d\d?)/(?P<y>\d\d)",
    r"(?P<d>\d\d)\.(?P<m>0\d|1[0-2])\.(?P<y>\d\d)",
)
SPELLINGS = tuple(f"(?i)^{pattern}{_CLOCK}$" for pattern in (*_PLAIN, *_EITHER))
_LAST_SHORT_YEAR = 68  # as in POSIX: 68 is 2068, and 69 is 1969


def are_dates(text: pa.Array) -> np.ndarray:
    """By their shape only."""
    return functools.reduce(np.logical_or, (mask(pc.match_substring_regex(text, s)) for s in SPELLINGS))


def orders(text: pa.Array) -> tuple[set[bool], str | None]:
    """The values of day_first that these dates prove, and one date that depends on it."""
    proven, example = set(), None
    for spelling in SPELLINGS[len(_PLAIN) :]:
        fields = pc.extract_regex(text, spelling)
        if not len(found := fields.drop_null()):
            continue
        first, second, year = (_numbers(found.field(name)) for name in "dmy")
        # 24/01/31 may also have its year first.
        if first.max() > 12 and year.max() > 31:
            proven.add(True)
        if second.max() > 12:
            proven |= {False, bool(first.max() > 12)}
        example = example or text.filter(fields.is_valid())[int(np.argmax(first != second))].as_py()
    return proven, example


def as_iso(text: pa.Array, day_first: bool | None) -> pa.Array:
    """Null for what is no date. The calendar is left to the cast that follows.

    >>> as_iso(pa.array(["3 Feb 2024", "2/3/24 1:05 PM", "soon"]), False).to_pylist()
    ['2024-02-03T00:00:00', '2024-02-03T13:05:00', None]
    """
    text = text.cast(pa.string())
    result = pa.nulls(len(text), pa.string())
    for at, spelling in enumerate(SPELLINGS if day_first is not None else SPELLINGS[: len(_PLAIN)]):
        if result.null_count == text.null_count:
            break
        fields = pc.extract_regex(text, spelling)
        if len(found := fields.drop_null()):
            spelled = _spelled(found, at >= len(_PLAIN) and not day_first)
            result = pc.replace_with_mask(result, fields.is_valid(), spelled)
    return result


def _numbers(digits: pa.Array) -> np.ndarray:
    return pc.if_else(pc.ascii_is_decimal(digits), digits, "0").cast(pa.int64()).to_numpy()


def _spelled(fields: pa.StructArray, swap: bool) -> pa.Array:
    year, month, day, hour, minute, second = (_numbers(fields.field(name)) for name in "ymdHMS")
    name = pc.replace_substring_regex(pc.ascii_lower(fields.field("m")), "^sept$", "sep")
    named = pc.index_in(name, MONTHS.cast(pa.string())).fill_null(-1).to_numpy()
    month = np.where(named >= 0, named % 12 + 1, month)
    if swap:
        month, day = day, month
    is_short = pc.binary_length(fields.field("y")).to_numpy() == 2
    year = year + is_short * np.where(year > _LAST_SHORT_YEAR, 1900, 2000)
    half = pc.ascii_lower(fields.field("p"))
    hour = np.where(mask(pc.equal(half, "")) | (hour > 12), hour, hour % 12 + 12 * mask(pc.equal(half, "pm")))
    y, m, d, h, n, s = (
        pc.ascii_lpad(pa.array(part).cast(pa.string()), 4 if part is year else 2, "0")
        for part in (year, month, day, hour, minute, second)
    )
    fraction = pc.replace_substring_regex(fields.field("f"), "^(.+)$", r".\1")
    zone = pc.replace_substring_regex(fields.field("z"), "^[a-zA-Z]+$", "Z")
    return pc.binary_join_element_wise(y, "-", m, "-", d, "T", h, ":", n, ":", s, fraction, zone, "")

"""Dates in text, in one spelling or several."""

import re
from collections import Counter

import pandas as pd

from dqlab import display
from dqlab.repair.proposing import text
from dqlab.repair.proposing.amounts import MOSTLY, PROBED, without_placeholders
from dqlab.repair.proposing.bench import Bench
from dqlab.repair.recipes import parse_date
from dqlab.tables.labels import ColumnKey

_MOST_VALUES, _MOST_FORMATS, _YEARS_AHEAD = 50_000, 12, 10
_YEAR, _NUMBER, _NAME = r"(?P<Y>\d{4})", r"\d\d?", r"(?P<b>[A-Za-z]{3,9})"
_EITHER_YEAR = r"(?:(?P<Y>\d{4})|(?P<y>\d\d))"
_CLOCK = (
    r"(?:(?:T|,? )(?P<H>\d\d?):(?P<M>\d\d)(?::(?P<S>\d\d)(?:\.(?P<f>\d{1,9}))?)?"
    r"(?: ?(?P<p>[AaPp][Mm]))?(?: ?(?P<z>Z|[+-]\d\d:?\d\d))?)?"
)
# The fields `first` and `second` are the day and the month, in an order that only the values can show.
_DATES = [
    re.compile(pattern + _CLOCK)
    for pattern in (
        rf"{_YEAR}[-/.](?P<m>{_NUMBER})[-/.](?P<d>{_NUMBER})",
        rf"{_YEAR}[-/ ]{_NAME}[-/ ](?P<d>{_NUMBER})",
        rf"(?P<first>{_NUMBER})[-/.](?P<second>{_NUMBER})[-/.]{_YEAR}",
        rf"(?P<first>{_NUMBER})/(?P<second>{_NUMBER})/(?P<y>\d\d)",
        rf"(?P<d>{_NUMBER})\.?[-/ ]{_NAME},?[-/ ]{_EITHER_YEAR}",
        rf"{_NAME}\.?[-/ ](?P<d>{_NUMBER}),?[-/ ]{_YEAR}",
    )
]
_COMPACT = re.compile(r"(19|20)\d\d[01]\d[0-3]\d")
_DAY_FIRST, _MONTH_FIRST = {"first": "%d", "second": "%m"}, {"first": "%m", "second": "%d"}


def _match(word: str) -> re.Match[str] | None:
    return next(filter(None, (pattern.fullmatch(word) for pattern in _DATES)), None)


def _format_of(found: re.Match[str]) -> str:
    spelled, done = "", 0
    for name in sorted((name for name, value in found.groupdict().items() if value), key=found.start):
        code = "B" if name == "b" and len(found[name]) > 3 else "I" if name == "H" and found["p"] else name
        spelled += found.string[done : found.start(name)] + (f"{{{name}}}" if len(name) > 1 else f"%{code}")
        done = found.end(name)
    return spelled


def dates(bench: Bench, key: ColumnKey) -> None:
    if not len(bench.words(key)):
        return
    words, stand_ins = without_placeholders(bench.words(key))
    probed = words.index[:: max(len(words) // PROBED, 1)]
    if not len(words) or words[[word for word in probed if _match(word)]].sum() < words[probed].sum() / 4:
        return
    # The rare spellings are among the values at the end.
    sampled, formats = words[:: -(-len(words) // _MOST_VALUES)], Counter[str]()
    orders: dict[str, set[str]] = {}
    for word, count in sampled.items():
        if found := _match(word):
            formats[spelling := _format_of(found)] += count
            if "{first}" in spelling:
                shown = {side for side in ("first", "second") if int(found[side]) > 12}
                orders.setdefault(_family(spelling), set()).update(shown if len(shown) == 1 else ())
        elif _COMPACT.fullmatch(word):
            formats["%Y%m%d"] += count
    has_offset = sum(count for spelling, count in formats.items() if "%z" in spelling) > formats.total() / 2
    usable = [spelling for spelling, _ in formats.most_common() if ("%z" in spelling) == has_offset][
        :_MOST_FORMATS
    ]
    readings = [_resolved(usable, orders, order) for order in (_DAY_FIRST, _MONTH_FIRST)]
    stamps = parse_date(sampled.index.to_series(), readings[0])
    is_parsed = [isinstance(value, pd.Timestamp) for value in stamps]
    if sampled[is_parsed].sum() < MOSTLY * sampled.sum():
        return
    text.blank_words(bench, key, stand_ins)
    spelled = {re.sub(r"%B", "%b", re.split(r"[T, ]*%[HI]", spelling)[0]) for spelling in usable}
    finding = "mixed_dates" if len(spelled) > 1 else "dates_as_text"
    reason = f"It holds dates as text, in {display.count(len(spelled), 'spelling')}."
    if readings[0] == readings[1]:
        question = _century_question(stamps[is_parsed], key) if "%y" in "".join(usable) else ""
        confidence = 0.5 if question else 0.95
        bench.propose("parse_date", reason, confidence, finding, question, column=key, formats=readings[0])
        return
    matches = filter(None, map(_match, sampled.index))
    unclear = (one for one in matches if len(orders.get(_family(_format_of(one)), "?")) != 1)
    example = display.quoted(next(unclear).string)
    for part, reading in zip(("day", "month"), readings, strict=True):
        question = f"Does the {part} come first in dates such as {example} in {key}?"
        bench.propose("parse_date", reason, 0.5, finding, question, column=key, formats=reading)


def _century_question(stamps: pd.Series, key: ColumnKey) -> str:
    """Two digits up to 68 are read as this century, which is wrong for a birth in '55."""
    latest = pd.Timestamp.now().year + _YEARS_AHEAD
    for word, stamp in stamps.items():
        if stamp.year > latest and str(stamp.year) not in str(word):
            return f"Is {display.quoted(word)} in {key} a date in {stamp.year}?"
    return ""


def _family(spelling: str) -> str:
    """Dates with the same separator are taken to have the same order."""
    return spelling.partition("{second}")[0]


def _resolved(spellings: list[str], orders: dict[str, set[str]], preferred: dict[str, str]) -> list[str]:
    """Where values show both orders, the other one is kept for those that the preferred cannot read."""
    found = []
    for spelling in spellings:
        shown = orders.get(_family(spelling), set())
        other = _MONTH_FIRST if preferred is _DAY_FIRST else _DAY_FIRST
        chosen = (
            [_DAY_FIRST if "first" in shown else _MONTH_FIRST]
            if len(shown) == 1
            else [preferred, other][: 1 + bool(shown)]
        )
        found += [spelling.format(**order) for order in chosen]
    return found

"""Dates in text, in one spelling or several."""

import re
from collections import Counter
from collections.abc import Iterator

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dqlab.common import display
from dqlab.detectors import chances
from dqlab.detectors.ambiguous_numbers import NONE, Doubt
from dqlab.detectors.cells.amounts import PROBED, has_digits, without_placeholders
from dqlab.detectors.cells.placeholders import blank_words
from dqlab.detectors.columns.text import MOSTLY
from dqlab.detectors.defect import Claim, Defect
from dqlab.detectors.registry import Stage, cell_detector
from dqlab.detectors.remedies.recipes import parse_date
from dqlab.detectors.search import CellSearch, escaped
from dqlab.table.labels import ColumnKey
from dqlab.table.parsing import dates as grammar

_MIXED = Claim("mixed_dates", "has {cells} with dates in several spellings")
_AS_TEXT = Claim("dates_as_text", "has {cells} with a date written as text")
_MOST_VALUES, _MOST_FORMATS, _TRIED = 50_000, 24, 2500
_SPELLINGS = [re.compile(spelling, re.ASCII) for spelling in grammar.SPELLINGS]
_ONES = str.maketrans("0123456789", "1" * 10)
_COMPACT = re.compile(r"(19|20)\d\d[01]\d[0-3]\d")
# The fields `first` and `second` are the day and the month, in an order that only the values can show.
_ORDERS = {True: {"first": "%d", "second": "%m"}, False: {"first": "%m", "second": "%d"}}


def _format_of(word: str) -> str | None:
    """Its format for strptime, with the order of day and month left open."""
    found = next(filter(None, (spelling.match(word) for spelling in _SPELLINGS)), None)
    if found is None:
        return "%Y%m%d" if _COMPACT.fullmatch(word) else None
    spelled, done = "", 0
    for name in sorted((name for name, value in found.groupdict().items() if value), key=found.start):
        spelled += word[done : found.start(name)] + _code_of(name, found)
        done = found.end(name)
    return spelled


def _code_of(name: str, found: re.Match[str]) -> str:
    value = found[name].lower()
    if name in "dm" and found.re.pattern in grammar.EITHER_WAY:
        return "{first}" if name == "d" else "{second}"
    if name == "m" and value.isalpha():
        return "%bt" if value == "sept" else "%B" if len(value) > 3 else "%b"
    is_capital = {"y": len(value) == 4, "a": len(value) > 3, "z": value in ("utc", "gmt")}.get(name)
    return "%I" if name == "H" and found["p"] else f"%{name.upper() if is_capital else name}"


@cell_detector("Dates", Stage.DATES)
def dates(search: CellSearch, key: ColumnKey) -> Iterator[Defect]:
    if not has_digits(search.words(key)):
        return
    words = search.words(key)
    probed, _ = without_placeholders(escaped(words[:: max(len(words) // PROBED, 1)]))
    if not len(probed) or probed[grammar.are_dates(_arrow(probed))].sum() < probed.sum() / 4:
        return
    words, placeholders = without_placeholders(escaped(words))
    # The rare spellings are among the values at the end.
    sampled = words[:: -(-len(words) // _MOST_VALUES)]
    patterns, formats = Counter[str](), Counter[str]()
    for word, count in zip(sampled.index.tolist(), sampled.tolist(), strict=True):
        # Only in 20240131 and 31.01.24 does the format go by what the digits are.
        patterns[word if word.isdigit() or word[2:3] == "." else word.translate(_ONES)] += count
    for word, count in patterns.items():
        if spelling := _format_of(word):
            formats[spelling] += count
    is_zoned = sum(count for one, count in formats.items() if "%z" in one.lower()) > formats.total() / 2
    usable = [one for one, _ in formats.most_common() if ("%z" in one.lower()) == is_zoned][:_MOST_FORMATS]
    readings = [
        (reading, doubt)
        for reading, doubt in _readings(usable, words, key)
        if _share_parsed(words, reading) >= MOSTLY
    ]
    if readings:
        yield from blank_words(search, key, placeholders)
    spelled = {_outline(spelling) for spelling in usable}
    claim = _MIXED if len(spelled) > 1 else _AS_TEXT
    reason = f"It holds dates as text, in {display.count(len(spelled), 'spelling')}."
    for reading, order in readings:
        for latest, century in _centuries(sampled, reading, key):
            question, confidence = order & century
            yield search.defect(
                key, claim, "parse_date", reason, confidence, question, formats=reading, latest_year=latest
            )


def _arrow(words: pd.Series) -> pa.Array:
    return pa.array(words.index, pa.string())


def _share_parsed(words: pd.Series, formats: list[str]) -> float:
    """Of the rows. Beyond the commonest words, a sample stands for the rest."""
    step = max(len(words) // _TRIED - 1, 1)
    tried = pd.concat([words.iloc[:_TRIED], words.iloc[_TRIED::step] * step])
    is_parsed = [isinstance(value, pd.Timestamp) for value in parse_date(tried.index.to_series(), formats)]
    return float(tried[is_parsed].sum() / tried.sum())


def _outline(spelling: str) -> str:
    """Without the time of day, and without what differs from one date to the next, as 1st and 2nd do."""
    day = re.split(r"[T, ]*%[HI]", spelling)[0]
    return re.sub(r"(?<=%d)(st|nd|rd|th)|(?<=%b)t", "", day.replace("%B", "%b"))


def _readings(spellings: list[str], words: pd.Series, key: ColumnKey) -> Iterator[tuple[list[str], Doubt]]:
    """The lists of formats that the values allow. Dates with the same separator have the same order."""
    text = _arrow(words)
    seen = {
        separator: grammar.evidence(text.filter(pc.match_substring_regex(text, rf"^\d\d?[{separator}]\d")))
        for separator in {one[len("{first}")] for one in spellings if one.startswith("{first}")}
    }
    unclear = [one.needs_order for _, one in sorted(seen.items()) if one.needs_order and len(one.orders) != 1]
    if not unclear:
        yield _resolved(spellings, seen, day_first=True), NONE
        return
    place = f"dates such as {display.quoted(unclear[0])} in {key}"
    for day_first, part in ((True, "day"), (False, "month")):
        yield (
            _resolved(spellings, seen, day_first),
            Doubt(f"Does the {part} come first in {place}?", chances.EVEN),
        )
    year_first = [re.sub(r"^{first}(.){second}(.)%y", r"%y\1%m\2%d", one) for one in spellings]
    if year_first != spellings and not any("{first}" in one for one in year_first):
        yield year_first, Doubt(f"Does the year come first in {place}?", chances.EVEN)


def _resolved(spellings: list[str], seen: dict[str, grammar.DayOrderEvidence], day_first: bool) -> list[str]:
    """Where values show both orders, the other one is kept for those that the preferred cannot read."""
    found = []
    for spelling in spellings:
        shown = seen[spelling[len("{first}")]].orders if spelling.startswith("{first}") else set()
        orders = [day_first, not day_first] if len(shown) == 2 else shown or [day_first]
        found += [spelling.format(**_ORDERS[order]) for order in orders]
    return found


def _centuries(words: pd.Series, formats: list[str], key: ColumnKey) -> list[tuple[int | None, Doubt]]:
    """The values of `latest_year` to offer. 55 may be a birth in 1955, or a debt that is due in 2055."""
    short, now = [spelling for spelling in formats if "%y" in spelling], pd.Timestamp.now().year
    if not short or not ((seen := grammar.evidence(_arrow(words))).needs_century or seen.future_year):
        return [(None, NONE)]
    stamps = parse_date(words.index.to_series(), short).items()
    year, word = max(((s.year, w) for w, s in stamps if isinstance(s, pd.Timestamp)), default=(0, ""))
    if year < 2000:
        return [(None, NONE)]
    # Beside 1/31/1925, even a year that has passed may be a century earlier.
    return [
        (latest, Doubt(f"Is {display.quoted(word)} in {key} a date in {meant}?", chances.EVEN))
        for latest, meant in ((None, year), (now if year > now else 1999, year - 100))
    ]

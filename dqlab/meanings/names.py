"""What a column's name hints at. A hint only counts where the values fit it."""

import re
from functools import lru_cache

from dqlab.table.labels import ColumnKey
from dqlab.table.meanings import AMOUNT, CALENDAR, CODE, COUNT, KEY, RATING, SHARE, TIME

# Hints that are no meanings: a number that goes up with each batch or run, an amount that may have either
# sign, and a "number", which may be that of a flight or that of its seats.
STEP, DIFFERENCE, NUMBER = "step", "difference", "number"
_SPELLINGS = {
    "yr": "year",
    "mnth": "month",
    "hr": "hour",
    "qtr": "quarter",
    "doy": "yearday",
    **dict.fromkeys(("dow", "dayofweek", "wday"), "weekday"),
}
# These say what the other words are a figure of, so they count wherever they stand.
_ANYWHERE = {
    "percent": "percent percentage pct perc",
    SHARE: "share proportion prop fraction frac probability prob",
    COUNT: "count counts qty quantity votes",
    CODE: "zip postal fips phone isbn ean upc",
    RATING: "rating stars satisfaction",
}
# These count as the last word, or else as the first.
_AT_AN_END = {
    KEY: "id key uuid guid pk index idx serial seq sku",
    CODE: "code type class category group status region district state county site subject cluster",
    "latitude": "lat latitude",
    "longitude": "lon lng long longitude",
    TIME: "date time timestamp ts at",
    # Amounts that have no sign.
    AMOUNT: "price cost fare fee salary wage budget age weight height length width distance duration "
    "speed area volume size population mass diameter rent toll tolls tip",
}
_OF_A_STEP = frozenset({"batch", "date", "version", "run", "epoch", "timestamp", "ts", "period", "snapshot"})
_OF_A_DIFFERENCE = frozenset({"change", "diff", "difference", "delta", "growth", "log", "ln", "margin"})
_OF_A_SIZE = frozenset({"weight", "mass", "height", "length", "width", "diameter", "price", "population"})
_OF_A_DIRECTION = frozenset(
    {"dir", "direction", "wd", "wdir", "winddir", "bearing", "heading", "azimuth", "course", "aspect", "yaw"}
)
_HINTS_ANYWHERE, _HINTS_AT_AN_END = (
    {word: hint for hint, words in table.items() for word in words.split()}
    for table in (_ANYWHERE, _AT_AN_END)
)


def words_of(key: ColumnKey) -> list[str]:
    return list(_words_in(str(key.label)))


@lru_cache(maxsize=4096)
def _words_in(name: str) -> tuple[str, ...]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).replace("%", " percent ")
    return tuple(re.findall(r"[^\W\d_]+", spaced.lower()))


def hint_of(key: ColumnKey) -> str:
    """A meaning, a detail or one of the hints above; empty if the name says nothing.

    >>> [hint_of(ColumnKey(name)) for name in ("userId", "day_of_week", "n_visits", "price_change")]
    ['key', 'weekday', 'count', 'difference']
    """
    words = [_SPELLINGS.get(word, word) for word in words_of(key)]
    if not words:
        return ""
    first, last = words[0], words[-1]
    if _HINTS_AT_AN_END.get(last) == KEY or last.endswith("code"):
        return CODE if last.endswith("code") else KEY
    if _OF_A_DIFFERENCE.intersection(words):
        return DIFFERENCE
    if first in ("n", "num") or words[:2] in (["number", "of"], ["no", "of"]):
        return COUNT
    if found := [_HINTS_ANYWHERE[word] for word in reversed(words) if word in _HINTS_ANYWHERE]:
        return found[0]
    if "id" in words:
        return KEY
    if "per" in words:
        return ""
    if "day" in words and {"week", "year", "month"}.intersection(words):
        return "weekday" if "week" in words else "yearday" if "year" in words else "day"
    if last in CALENDAR:
        return last
    if last in ("number", "no", "nr"):
        return NUMBER
    at_an_end = _HINTS_AT_AN_END.get(last) or (STEP if last in _OF_A_STEP else _HINTS_AT_AN_END.get(first))
    return at_an_end or ("year" if first == "year" else "")


def hints_at_a_step(key: ColumnKey) -> bool:
    """Whether any word is one for a time or a batch, so that later rows may bring new values."""
    return any(word in _OF_A_STEP or _SPELLINGS.get(word, word) in CALENDAR for word in words_of(key))


def hints_at_a_direction(key: ColumnKey) -> bool:
    return not _OF_A_DIRECTION.isdisjoint(words_of(key))


def hints_at_a_size(key: ColumnKey) -> bool:
    """Whether it is named as an amount that nothing has none of, such as a weight."""
    return hint_of(key) in ("", AMOUNT) and not _OF_A_SIZE.isdisjoint(words_of(key))

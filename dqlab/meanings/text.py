"""What a column of text means, unless it is numbers that are only stored as text."""

import functools
from collections.abc import Callable

import numpy as np
import pandas as pd

from dqlab.meanings.sample import FEW, MOSTLY, TextSample
from dqlab.packs import common
from dqlab.table import kinds, parsing
from dqlab.table.meanings import CATEGORY, CODE, CONSTANT, FLAG, FREE_TEXT, KEY, TIME, Meaning
from dqlab.table.parsing import numbers

# For each format: a rough pattern that spares most columns the call, the function, and the fewest distinct
# values that show it. A few short codes may all be in a standard's list by chance.
_FORMATS: tuple[tuple[str, Callable[[pd.Series], np.ndarray], int], ...] = (
    ("[^@ ]+@", common.email, 2),
    ("(?i)http", common.url, 2),
    (r"[\w-]{36}$", common.uuid, 2),
    ("[A-Z]{2}$", common.country_code, 8),
    ("[A-Z]{3}$", common.currency_code, 8),
)
_PROBED = 5
# Up to so many labels are categories, whatever they look like.
_MOST_PLAIN_CATEGORIES = 12
# Little else looks like a time, so a smaller share will do.
_TIMES = 0.75
# A time of day: its hours, minutes, seconds, and "a" or "p".
CLOCK = r"(?i)^(\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))? ?(?:([ap])\.?m\.?)?$"
_LIKE_A_DATE = r"\D{0,24}\d+(?:\W|[A-Za-z]{2,}\W?\W?\w{2}|T\d)"


def holds_codes(sample: TextSample) -> bool:
    """Digits with leading zeros, long ids, versions and the like are no numbers."""
    is_padded = sample.share(parsing.is_code(sample.labels)) >= numbers.FEWEST_CODES
    return is_padded or numbers.are_codes(sample.labels, numbers.FEWEST_CODES)


def of_text(sample: TextSample, hint: str, *, is_categorical: bool) -> Meaning:
    if sample.mostly(_LIKE_A_DATE, _TIMES) and sample.share(parsing.is_date(sample.labels)) >= _TIMES:
        return Meaning(TIME, kind=kinds.TIMESTAMP)
    if sample.mostly(CLOCK, _TIMES):
        return Meaning(TIME)
    if sample.distinct == 1:
        return Meaning(CONSTANT)
    if sample.mostly("(?i)[tfyn][a-z]*$") and sample.share(parsing.is_boolean(sample.labels)) >= 1 - 2 * FEW:
        return Meaning(FLAG)
    if found := _format(sample):
        return found
    # Names and remarks are unique only by luck. Keys and codes are one word, with digits or of one length.
    width = len(sample.words[0][0])
    is_coded = hint == KEY or sample.mostly(rf"(?=\D*\d)\S+$|[A-Z_-]{{{width}}}$")
    if (
        is_coded
        and hint != CODE
        and sample.distinct >= 0.9 * sample.count
        and (hint == KEY or sample.count >= 10)
    ):
        return Meaning(KEY)
    if is_coded and (hint in (KEY, CODE) or sample.distinct > _MOST_PLAIN_CATEGORIES):
        return Meaning(CODE)
    is_repeated = sample.distinct <= max(sample.count / 2, min(sample.count - 1, _MOST_PLAIN_CATEGORIES))
    return Meaning(CATEGORY if is_categorical or is_repeated else FREE_TEXT)


def _format(sample: TextSample) -> Meaning | None:
    for pattern, test, fewest in _FORMATS:
        if sample.distinct < fewest or not sample.mostly(pattern):
            continue
        words, rows = zip(*sample.words, strict=True)
        if 2 * sum(_passes(test, word) for word in words[:_PROBED]) < len(words[:_PROBED]):
            continue
        fits = test(pd.Series(words, dtype=object))
        # By label too: the largest states of a country may have the codes of countries.
        if min(np.average(fits, weights=rows), fits.mean()) >= MOSTLY:
            return Meaning.of(f"common.{test.__name__}")
    return None


@functools.lru_cache(maxsize=256)
def _passes(test: Callable[[pd.Series], np.ndarray], word: str) -> bool:
    """The commonest words are tried first, and seldom change from one batch to the next."""
    return bool(test(pd.Series([word], dtype=object))[0])

"""What a column of text means, unless it is numbers that are only stored as text."""

import pandas as pd
import pyarrow.compute as pc

from dqlab.meanings.sample import MOSTLY, TextSample
from dqlab.packs import common
from dqlab.table import kinds, parsing
from dqlab.table.meanings import CATEGORY, CODE, CONSTANT, FLAG, FREE_TEXT, KEY, TIME, Meaning
from dqlab.table.parsing import numbers

# Each format's function, after a cheap pattern that spares most columns the call.
_FORMATS = (
    (r"\S+@\S+", common.email),
    (r"(?i)http\S+", common.url),
    (r"[\w-]{36}", common.uuid),
    (r"[A-Z]{2}", common.country_code),
    (r"[A-Z]{3}", common.currency_code),
)
# Fewer short codes than this may all be in a standard's list by chance.
_FEWEST_LISTED = 8
# Up to so many labels are categories, whatever they look like.
_MOST_PLAIN_CATEGORIES = 12
# Little else looks like a time, so a smaller share will do.
_TIMES = 0.75
_CLOCK = r"(?i)\d\d?:\d\d(?::\d\d(?:\.\d+)?)? ?(?:[ap]\.?m\.?)?"


def holds_codes(sample: TextSample) -> bool:
    """Digits with leading zeros, long ids, versions and the like are no numbers."""
    is_padded = sample.share(parsing.is_code(sample.labels)) >= numbers.FEWEST_CODES
    return is_padded or numbers.are_codes(sample.labels, numbers.FEWEST_CODES)


def of_text(sample: TextSample, hint: str, *, is_categorical: bool) -> Meaning:
    has_digits = sample.matching(r"(?s).*\d.*") >= MOSTLY
    if has_digits and sample.share(parsing.is_date(sample.labels)) >= _TIMES:
        return Meaning(TIME, kind=kinds.TIMESTAMP)
    if has_digits and sample.matching(_CLOCK) >= _TIMES:
        return Meaning(TIME)
    if sample.distinct == 1:
        return Meaning(CONSTANT)
    if sample.share(parsing.is_boolean(sample.labels)) >= 0.98:
        return Meaning(FLAG)
    if found := _format(sample):
        return found
    # Names and remarks are unique only by luck. Keys and codes are one word, of a few shapes.
    is_one_word = sample.matching(r"\S+") >= MOSTLY
    is_coded = hint == KEY or (is_one_word and (has_digits or _is_regular(sample)))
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
    for pattern, test in _FORMATS:
        is_listed = test in (common.country_code, common.currency_code)
        if (is_listed and sample.distinct < _FEWEST_LISTED) or sample.matching(pattern) < MOSTLY:
            continue
        fits = test(pd.Series(sample.labels.to_pylist(), dtype=object))
        # By label too: the largest states of a country may have the codes of countries.
        if min(sample.share(fits), fits.mean()) >= MOSTLY:
            return Meaning.of(f"common.{test.__name__}")
    return None


def _is_regular(sample: TextSample) -> bool:
    """Short abbreviations in capitals, or hashes."""
    lengths = pc.utf8_length(sample.labels).to_numpy()
    is_even = sample.share(lengths == lengths[sample.rows.argmax()]) >= MOSTLY
    return is_even and sample.matching(r"[A-Z\d_-]+|[\da-f-]{8,}") >= MOSTLY

"""Values of another sort among words, such as numbers, addresses and single letters, or words among codes."""

import re
from collections.abc import Hashable, Iterator

import numpy as np

from dqlab.detectors import chances
from dqlab.detectors.defect import Claim
from dqlab.detectors.text.values import Damage, DistinctValues
from dqlab.table import meanings

_AMONG_WORDS = "holds words, but {} in {{cells}}"
_SORTS = {
    "a number": r"[-+]?\d+(?:[.,]\d+)*",
    "a date": r"\d{4}-\d\d-\d\d(?:[ T][\d:]+)?|\d\d?/\d\d?/\d\d(?:\d\d)?",
    "an e-mail address": r"[\w.+-]+@[\w-]+(?:\.[\w-]+)+",
    "a web address": r"(?:https?://|www\.)\S+",
}
# Intruders have at most this share of the rows, and are this many distinct values or this share of them.
_MOST_ROWS, _FEW_VALUES, _MOST_VALUES = 0.02, 2, 0.05
# Where this share of the other values has a digit, as titles have, one may be all digits: "1917".
_WITH_DIGITS = 0.01
# Among more labels than these, a single letter may be a name, as C is among languages.
_MOST_LABELS = 12
_FEWEST_CODES = 5
_YES, _NO = frozenset({"yes", "y", "true", "t", "1"}), frozenset({"no", "n", "false", "f", "0"})
_WORD = re.compile(r"[^\W\d][a-z]{2}\D*|[^\W\d]{4}\D*|(?i:no|yes)")


def among_words(values: DistinctValues) -> Iterator[Damage]:
    if values.meaning.name not in (meanings.CATEGORY, meanings.FREE_TEXT) or len(values) < 3:
        return
    if values.share(values.has_digit) > 2 * _MOST_ROWS or not (values.has_digit.any() or values.has_any(".")):
        return
    if not (is_intruder := values.matching("|".join(_SORTS.values()))).any():
        return
    words = values.where(~is_intruder)
    is_few = is_intruder.sum() <= max(_FEW_VALUES, _MOST_VALUES * len(values))
    if not is_few or values.share(is_intruder) > _MOST_ROWS or words.share(words.lengths > 2) < 0.9:
        return
    intruders = values.where(is_intruder)
    sorts = {name: intruders.matching(pattern) for name, pattern in _SORTS.items()}
    is_unique = len(words) > words.rows / 2
    if words.has_digit.mean() > (0 if is_unique else _WITH_DIGITS):
        del sorts["a number"], sorts["a date"]
    if seen := [name for name, own in sorts.items() if own.any()]:
        found = intruders.stored.filter(np.any(list(sorts.values()), axis=0)).to_pylist()
        claim = Claim("odd_values", _AMONG_WORDS.format(" or ".join(seen)))
        yield Damage(claim, dict.fromkeys(found), say_nothing=True)


def among_answers(values: DistinctValues) -> Iterator[Damage]:
    """As "Y", "1" and "TRUE" among Yes and No."""
    if not 2 < len(values) <= _MOST_LABELS:
        return
    words = [text.lower() for text in values.text.to_pylist()]
    if not set(words) <= _YES | _NO or set(words) <= {"y", "n", "t", "f"}:  # Those may be any codes.
        return
    ranked = sorted(zip(-values.counts, values.text.to_pylist(), values.stored.to_pylist(), strict=True))
    found: dict[Hashable, str | None] = {}
    for side in (_YES, _NO):
        own = [(stored, text) for _, text, stored in ranked if text.lower() in side]
        usual = own[0][1] if own else ""
        found |= {stored: usual for stored, text in own if text.lower() != usual.lower()}
    if found:
        claim = Claim("odd_values", "writes yes or no in another way in {cells}")
        yield Damage(claim, found, f"Should {values.key} write yes and no in one way each?", chances.RESHAPED)


def other_decimal_mark(values: DistinctValues) -> Iterator[Damage]:
    """As "3,75" among 4.25. With three digits after it, a mark might be that of thousands."""
    if values.meaning.is_identifier or not (values.has_any(".") and values.has_any(",")):
        return
    marked = {mark: values.matching(rf"-?\d+[{mark}]\d\d?") for mark in ".,"}
    odd, usual = sorted(marked, key=lambda mark: values.share(marked[mark]))
    is_minority = 0 < 2 * values.share(marked[odd]) < values.share(marked[usual])
    if is_minority and values.share(values.matching(r"-?\d+(?:[.,]\d+)?")) >= 1 - _MOST_ROWS:
        found = {stored: text.replace(odd, usual) for stored, text in values.pairs(marked[odd])}
        name = "comma" if odd == "," else "point"
        claim = Claim("odd_values", f"has a decimal {name}, unlike its other numbers, in {{cells}}")
        yield Damage(
            claim, found, f"Is the {name} in these values of {values.key} a decimal mark?", chances.RESHAPED
        )


def among_abbreviations(values: DistinctValues) -> Iterator[Damage]:
    """As "Texas" and "N.Y." among two-letter codes."""
    width = int(values.lengths[values.counts.argmax()])
    if len(values) < _FEWEST_CODES or width not in (2, 3) or values.lengths.max() == width:
        return
    is_code = values.matching(f"(?i)[A-Z]{{{width}}}")
    if values.share(is_code) < 1 - _MOST_ROWS or values.share(values.matching("[A-Z]+")) < 0.9:
        return
    is_word = values.containing(r"[a-z]{3}|\.") & ~is_code & ~values.matching("(?i)others?|total|all")
    if is_word.any() and is_code.sum() >= _FEWEST_CODES:
        claim = Claim("odd_values", f"holds codes of {width} letters, but other text in {{cells}}")
        yield Damage(claim, dict.fromkeys(values.stored.filter(is_word).to_pylist()))


def single_letters(values: DistinctValues) -> Iterator[Damage]:
    """As "M" among Male and Female, where the word can be told, and "C" among Minor and Substantial."""
    if values.lengths.min() > 1 or not (is_letter := values.matching("[A-Za-z]")).any():
        return
    if not 2 <= np.sum(~is_letter) <= _MOST_LABELS:
        return
    words = [text for _, text in values.pairs(~is_letter)]
    # Among other short codes, a letter is one more.
    if not all(map(_WORD.fullmatch, words)):
        return
    found: dict[Hashable, str | None] = {}
    for stored, letter in values.pairs(is_letter):
        starting = [word for word in words if word[0].lower() == letter.lower()]
        found[stored] = starting[0] if len(starting) == 1 else None
    is_abbreviated = all(found.values())
    if values.share(is_letter) <= (0.25 if is_abbreviated and len(found) > 1 else _MOST_ROWS):
        claim = Claim("odd_values", _AMONG_WORDS.format("a single letter"))
        question = f"Do these letters in {values.key} stand for the words that start with them?"
        yield Damage(
            claim,
            found if is_abbreviated else dict.fromkeys(found),
            question,
            chances.RESHAPED,
            say_nothing=True,
        )

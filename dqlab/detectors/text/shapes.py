"""A few values that break the shape of their column's codes, or the format of its rule pack."""

import re
from collections.abc import Hashable, Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dqlab.common import display
from dqlab.detectors import chances
from dqlab.detectors.defect import Claim
from dqlab.detectors.text.values import Damage, DistinctValues
from dqlab.detectors.text.zeros import is_named_as_fixed
from dqlab.packs import common
from dqlab.table import kinds, meanings, parsing

_FORMAT_NAMES = {
    "email": "e-mail address",
    "url": "web address",
    "uuid": "UUID",
    "country_code": "ISO country code",
    "currency_code": "ISO currency code",
}
# A shape is the column's if it has this share of the rows and of the distinct values, and this many of them.
_OF_ROWS, _OF_VALUES, _FEWEST_VALUES = 0.94, 0.9, 30
# Short codes that mix letters and digits freely, as tail numbers do, vary in length too.
_SHORTEST, _SHORTEST_HASH = 4, 8
# Another shape is a second kind of code if it has this many distinct values, and this share of them.
_FEWEST_OF_A_KIND, _SHARE_OF_A_KIND = 10, 0.02
# Punctuation tells short codes apart, as it does 12.34 and 123.4, but not those with so many digits.
_FEWEST_DIGITS = 9
_NUMBERED = re.compile(r"(\D*)(\d+)")


def broken_formats(values: DistinctValues) -> Iterator[Damage]:
    if values.meaning.name != meanings.FORMAT or not values.meaning.detail:
        return
    name = values.meaning.detail.removeprefix("common.")
    test, text = getattr(common, name), pd.Series(values.text.to_pylist(), dtype=object)
    # A code in lower case is a matter for the spellings.
    if (is_wrong := ~test(text)).any():
        is_wrong[is_wrong] = ~test(text[is_wrong].str.upper())
    if name.endswith("code"):  # Lists change, and XK and DEM are used as much as the codes on them.
        is_code = values.matching(f"[A-Z]{{{int(np.median(values.lengths))}}}")
        is_wrong &= ~is_code | (2 * values.counts < np.median(values.counts))
    if is_wrong.any():
        claim = Claim("odd_values", f"has no valid {_FORMAT_NAMES[name]} in {{cells}}")
        yield Damage(claim, dict.fromkeys(values.stored.filter(is_wrong).to_pylist()), say_nothing=True)


def impossible_clocks(values: DistinctValues) -> Iterator[Damage]:
    """Hours are left alone, as a timetable or a duration goes on past 24."""
    if values.meaning.name != meanings.TIME or values.meaning.kind != kinds.TEXT:
        return
    if (is_wrong := values.containing(r"^\d\d?(?::\d\d)?:[6-9]\d")).any():
        claim = Claim("odd_values", "has over 59 minutes or seconds in {cells}")
        yield Damage(claim, dict.fromkeys(values.stored.filter(is_wrong).to_pylist()), say_nothing=True)


def broken_shapes(values: DistinctValues) -> Iterator[Damage]:
    if len(values) < _FEWEST_VALUES or values.meaning.name in (meanings.TIME, meanings.FORMAT):
        return
    is_code = values.meaning.kind == kinds.TEXT or is_named_as_fixed(values.key)
    if not is_code or values.share(values.has_digit) < _OF_VALUES:
        return
    shapes = parsing.shapes(values.text)
    # In a hash or a booking code, any place can have a letter or a digit.
    for own in (shapes, pc.replace_substring_regex(shapes, "[Aa]", "9")):
        codes = np.asarray(own.dictionary_encode().indices)
        is_usual = codes == np.bincount(codes, values.counts).argmax()
        if values.share(is_usual) >= _OF_ROWS and is_usual.mean() >= _OF_VALUES:
            break
    else:
        return
    usual = values.text.filter(is_usual)
    example = pc.min(usual).as_py()
    if is_usual.all() or len(example) < (_SHORTEST if own is shapes else _SHORTEST_HASH):
        return
    is_a_kind = np.bincount(codes) >= max(_FEWEST_OF_A_KIND, _SHARE_OF_A_KIND * len(values))
    is_padded = bool(re.search(r"(?<!\d)0\d+$", example))
    found = {
        stored: _reshaped(text, example, is_padded=is_padded)
        if own is shapes and not values.are_numbers
        else None
        for stored, text in values.pairs(~is_usual & ~is_a_kind[codes])
        if is_padded or not _continues(text, usual)
    }
    if found:
        yield _other_shape(values, example, found)


def mixed_punctuation(values: DistinctValues) -> Iterator[Damage]:
    """Long codes of equally many digits, such as phone numbers, that are written in several ways."""
    if len(values) < _FEWEST_VALUES or values.meaning.name == meanings.TIME or not values.has_any("-( ."):
        return
    if values.meaning.kind != kinds.TEXT or values.share(values.has_digit) < _OF_ROWS:
        return
    digits = np.asarray(pc.count_substring_regex(values.text, "[0-9]"))
    usual = np.bincount(digits, values.counts).argmax()
    is_alike = (digits == usual) & values.matching(r"[-\d(). /]+")
    if usual < _FEWEST_DIGITS or values.share(is_alike) < _OF_ROWS:
        return
    alike = values.where(is_alike)
    codes = np.asarray(parsing.shapes(alike.text).dictionary_encode().indices)
    is_usual = codes == np.bincount(codes, alike.counts).argmax()
    example = pc.min(alike.text.filter(is_usual)).as_py()
    # The same marks in other places are part of the code, as the hyphens of an ISBN are.
    found = {
        stored: _reshaped(text, example, is_padded=False)
        for stored, text in alike.pairs(~is_usual)
        if re.sub(r"\d", "", text) != re.sub(r"\d", "", example)
    }
    if found and alike.share(is_usual) > 0.5:
        yield _other_shape(values, example, found)


def _other_shape(values: DistinctValues, example: str, found: dict[Hashable, str | None]) -> Damage:
    like = display.quoted(example).replace("{cells}", "cells")
    claim = Claim("odd_values", f"has codes like {like}, and another shape in {{cells}}")
    question = f"Should these values of {values.key} have the shape of the others?"
    return Damage(claim, found, question, chances.RESHAPED)


def _continues(text: str, usual: pa.Array) -> bool:
    """Whether it is only a number just before or after the others, as P998 is before P1000 to P4000."""
    ends = pc.min_max(usual).as_py()
    own, first, last = (_NUMBERED.fullmatch(one) for one in (text, ends["min"], ends["max"]))
    if not (own and first and last) or own[1] not in (first[1], last[1]):
        return False
    low, high = sorted([int(first[2]), int(last[2])])
    reach = (high - low) / 5
    return low - reach <= int(own[2]) <= high + reach


def _reshaped(text: str, example: str, *, is_padded: bool) -> str | None:
    """With the example's zeros, or else with its punctuation and case, if that gives its shape."""
    own, usual = _NUMBERED.fullmatch(text), _NUMBERED.fullmatch(example)
    if is_padded and own and usual and own[1] == usual[1]:
        new = own[1] + own[2].lstrip("0").zfill(len(usual[2]))
        return new if len(new) == len(example) else None
    marks, places = (list(filter(str.isalnum, one)) for one in (text, example))
    if list(map(str.isdigit, marks)) != list(map(str.isdigit, places)):
        return None
    left = iter(marks)
    return "".join(
        place if not place.isalnum() else next(left).upper() if place.isupper() else next(left).lower()
        for place in example
    )

"""Values that a spreadsheet took for dates, times of day or large numbers, and wrote back as such."""

import re
from collections.abc import Iterator

import numpy as np

from dqlab.detectors import chances
from dqlab.detectors.defect import Claim
from dqlab.detectors.text.values import Damage, DistinctValues
from dqlab.meanings.text import CLOCK
from dqlab.table import kinds

_KIND = "spreadsheet_damage"
_DATES = Claim(_KIND, "has {cells} that a spreadsheet seems to have turned into dates")
_TIMES = Claim(_KIND, "has {cells} where a spreadsheet seems to have turned a time into a fraction of a day")
_ROUNDED = Claim(_KIND, "has {cells} where a spreadsheet seems to have rounded a long code")

_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_MONTH = f"(?:{'|'.join(_MONTHS)})"
_SHORT_DATE = rf"\d\d?-{_MONTH}|{_MONTH}-\d\d"
_FULL_DATE = r"\d{4}-(0[1-9]|1[0-2])-(\d\d)(?: 00:00:00)?"
# The families of genes whose symbols read as dates.
_GENES = {"Feb": "FEB", "Mar": "MARCH", "Apr": "APR", "Sep": "SEPT", "Oct": "OCT", "Nov": "NOV", "Dec": "DEC"}
_DAY_FRACTION = re.compile(r"(?<![\w.])0\.\d{4,}(?![\w.])")
# Excel shows a number of twelve digits or more with an exponent, and six digits at most.
_SHORTEST_ROUNDED, _DIGITS_SHOWN = 12, 6
_RARE, _MOSTLY = 0.01, 0.5
_QUESTION = "Did a spreadsheet change these values of {}, and is this what they were?"


def turned_into_dates(values: DistinctValues) -> Iterator[Damage]:
    """As SEPT2 becomes 2-Sep, and the range 3-5 becomes 5-Mar."""
    if values.meaning.kind == kinds.NUMBER or not (values.has_any("-") and values.has_digit.any()):
        return
    if not (is_date := values.matching(f"{_SHORT_DATE}|{_FULL_DATE}")).any():
        return
    if not len(rest := values.where(~is_date)):
        return
    if np.mean(rest.containing(rf"(?i)\b{_MONTH}|\d+[-/.]\d+[-/.]\d+")) > 10 * _RARE:
        return
    ranges = [text.split("-") for _, text in rest.pairs(rest.matching(r"\d+-\d+"))]
    if not ranges and not rest.matching(r"\d+/\d+").any() and values.share(is_date) > _MOSTLY:
        return
    are_genes = np.mean(rest.matching(r"[A-Z][A-Z0-9-]+")) > _MOSTLY
    if not are_genes and not ranges:  # Among other text, a whole date may have been typed as one.
        is_date &= values.matching(_SHORT_DATE)
    # A range rises, and so does a fraction. The goals of a match could have been in either order.
    sign = "/" if rest.matching(r"(?:\d+ )?\d+/\d+").sum() > len(ranges) else "-" if ranges else ""
    is_rising = sign and all(int(low) <= int(high) for low, high in ranges)

    def original(text: str) -> str | None:
        if full := re.fullmatch(_FULL_DATE, text):
            text = f"{full[2]}-{_MONTHS[int(full[1]) - 1]}"
        number, month = sorted(text.split("-"))
        if is_rising:
            return sign.join(map(str, sorted([int(number), _MONTHS.index(month) + 1])))
        return f"{_GENES[month]}{int(number)}" if are_genes and month in _GENES else None

    if found := {stored: original(text) for stored, text in values.pairs(is_date)}:
        yield Damage(_DATES, found, _QUESTION.format(values.key), chances.RESHAPED)


def turned_into_fractions(values: DistinctValues) -> Iterator[Damage]:
    """As 5:15 becomes 0.21875, among times or among text that has hardly any other decimals."""
    if values.meaning.kind == kinds.NUMBER or not (values.has_any(".") and values.has_any("0")):
        return
    if not (is_fraction := values.containing(r"\b0\.\d")).any():
        return
    if values.share(values.containing(CLOCK)) > _MOSTLY:
        pattern = re.compile(r"^0\.\d+$")
    elif np.mean(values.containing(r"\d\.\d")) <= _RARE:
        pattern = _DAY_FRACTION
    else:
        return
    found = {
        stored: new
        for stored, text in values.pairs(is_fraction)
        if (new := pattern.sub(lambda match: _as_time(match[0]), text)) != text
    }
    if found:
        yield Damage(_TIMES, found, _QUESTION.format(values.key), chances.RESHAPED)


def _as_time(fraction: str) -> str:
    """The text itself, unless it is a whole number of minutes to a millionth of a day."""
    minutes = round(exact := float(fraction) * 1440)
    return f"{minutes // 60}:{minutes % 60:02}" if minutes and abs(exact - minutes) < 1440e-6 else fraction


def rounded_codes(values: DistinctValues) -> Iterator[Damage]:
    """As 4006381333931 becomes 4.00638E+12, which a reader may then have taken for 4006380000000."""
    if not values.has_digit.any() or values.lengths.max() < len("1E+11"):
        return
    if values.are_numbers:
        is_long = values.lengths >= _SHORTEST_ROUNDED
        is_rounded = is_long & values.matching(rf"\d{{{_DIGITS_SHOWN}}}0+")
        # One code that ends in zeros may be the first of a series.
        if is_rounded.sum() < 2 or values.share(is_long) < _MOSTLY:
            return
    elif not values.has_any("+"):
        return
    elif (is_rounded := values.matching(r"\d(?:[.,]\d{1,5})?E\+\d\d+")).any():
        rest = values.where(~is_rounded)
        is_code = rest.matching(rf"\d{{{_SHORTEST_ROUNDED - 2},}}|\w*[A-DF-Za-df-z][\w-]*|\d+E\d+")
        if (np.mean(is_code) <= _MOSTLY if len(rest) else True) and not values.is_named_as_code:
            return
    if is_rounded.any():
        yield Damage(_ROUNDED, dict.fromkeys(values.stored.filter(is_rounded).to_pylist()))

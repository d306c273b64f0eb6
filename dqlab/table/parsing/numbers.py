"""Numbers as programs, spreadsheets and people write them. The functions take trimmed text."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dqlab.table.parsing.arrays import Texts, cast_or_null, matches, matching, only


def digits_pattern(decimal: str) -> str:
    """A regular expression for a number with no sign, with or without marks between its thousands."""
    # It uses no name from outside, because exported fixes hold a copy of its source.
    marks = ("," if decimal == "." else r"\.", "[ \u00a0\u2009\u202f]", "['\u2019]")
    grouped = [rf"[1-9]\d{{0,2}}(?:{mark}\d{{3}})+" for mark in marks]
    grouped += [r"[1-9]\d?(?:,\d\d)+,\d{3}"] if decimal == "." else []  # India's lakhs and crores
    bare = r"\d+\.?\d*|\.\d+" if decimal == "." else r"\d*,\d+|\d+"
    return rf"(?:(?:{'|'.join(grouped)})(?:[{decimal}]\d+)?|(?:{bare})(?:[eE][+-]?\d{{1,3}})?)"


def currency_pattern() -> str:
    """A regular expression for a currency sign, or the code of a common currency."""
    return r"(?:(?:US|R|A|C|NZ|HK)?\$|[€£¥₹₩₽₺₪₫₱฿]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|BRL|SEK|NOK|DKK|PLN)"


def _signed(digits: str) -> str:
    return rf"(?:[-+−–]?{digits}|{digits}[-−]|\({digits}\))"


def _with_unit(digits: str) -> str:
    gap, signed = "[ \u00a0\u202f]*", _signed(digits)
    before, after = rf"{CURRENCY}{gap}", rf"{gap}(?:{CURRENCY}|%)"
    return f"{_signed(f'(?:{before}{digits}|{digits}{after})')}|{before}{signed}|{signed}{after}"


CURRENCY = currency_pattern()
_INFINITY = r"[+-]?(?i:inf|infinity)"
_FINITE = r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d{1,3})?"
PLAIN = f"{_FINITE}|{_INFINITY}"
# What most files hold. It needs no respelling and loses nothing, which spares the slower tests.
SIMPLE_INTEGER = r"-?(?:0|[1-9]\d{0,14})"
SIMPLE = rf"{SIMPLE_INTEGER}(?:\.\d+)?(?:e[+-]\d\d)?"
# By decimal mark.
FORMATTED = {mark: f"{_signed(digits_pattern(mark))}|{_INFINITY}" for mark in ".,"}
ANY_FORMAT = "|".join(FORMATTED.values())
_EITHER_DIGITS = f"(?:{digits_pattern('.')}|{digits_pattern(',')})"
_AMOUNT = f"{_signed(_EITHER_DIGITS)}|{_with_unit(_EITHER_DIGITS)}"
# It has no signs of a date or a clock, and its first letters are an exponent or a currency.
_START_OF_AN_AMOUNT = r"[^A-Za-z/:]*(?:$|[eE][-+\d]|[A-Z]{1,2}\$|[A-Z]{3})"
# A thousand times larger with one decimal mark than with the other.
EITHER_WAY = {mark: _signed(rf"[1-9]\d{{0,2}}[{mark}]\d{{3}}") for mark in ".,"}
# A leading zero or a phone number's plus, which a number would lose.
_PADDED = r"[-+−–(]?0\d[\d.,eE+-]*\)?|\+\d{7,}|\+\d{1,3}(?: \d{3}){2,}"
_LONG = r"[+-]?\d{16,}"
BEYOND_FLOAT = r"-?\d{16,}(?:\.\d+[1-9]\d*|\.[1-9]\d+)?"
_YEAR = r"(?:1[5-9]|20)\d\d"
_BYTE = r"(?:25[0-5]|2[0-4]\d|1?\d?\d)"
_IP_ADDRESS = rf"{_BYTE}(?:\.{_BYTE}){{3}}"
FEWEST_CODES = 0.01
# One cell does not decide what so many others mean.
MANY = 10
_MOST_DIGITS, _LAST_MINOR_VERSION = 38, 40


def is_number(trimmed: pa.Array) -> np.ndarray:
    """A finite number as a program writes it, such as -1234.5 or 2e-3."""
    return matching(trimmed, _FINITE)


def is_formatted(trimmed: pa.Array, decimal: str | None = None) -> np.ndarray:
    """A number, also one such as 1,234.50, (35.10) or 7-. Without `decimal`, either mark will do."""
    return matching(trimmed, FORMATTED[decimal] if decimal else ANY_FORMAT)


def is_amount(trimmed: pa.Array) -> np.ndarray:
    """A finite number in any format, with or without a currency or a per cent sign."""
    return matching(trimmed, _AMOUNT, start=_START_OF_AN_AMOUNT)


def is_code(trimmed: pa.Array) -> np.ndarray:
    """Digits that a number would not keep: a leading zero, a phone number's plus, or more than 15."""
    return matching(trimmed, f"{_PADDED}|{_LONG}")


def are_codes(distinct: pa.Array, fewest: float = 0) -> bool:
    """Whether values that look like numbers are, taken together, versions, part numbers, ids or lists.

    More than the share `fewest` of whole numbers must be like 12E3 to make them part numbers.
    """
    all_ = Texts(distinct).all

    if all_(r"\d+(?:E\d+)?"):
        return pc.match_substring(distinct, "E").true_count > fewest * len(distinct)
    if are_lists(distinct):
        return True
    if all_(r"\(\d+\)|\d+-") or all_(_IP_ADDRESS):  # The first are the numbers of notes or of a list.
        return True
    if all_(rf"{_YEAR}-?|\({_YEAR}\)"):  # An open range of years, or one that is not certain.
        return not all_(_YEAR)
    if all_(r"\d{3}(?:(?:\.\d{3}){2,}|(?: \d{3})+)"):
        lengths = pc.utf8_length(distinct)
        return len(pc.unique(lengths)) == 1 and (lengths[0].as_py() >= 11 or len(distinct) >= 5)
    return all_(r"\d{1,4}(?:\.(?:0|[1-9]\d?))?") and _are_versions(set(distinct.to_pylist()))


def are_lists(distinct: pa.Array, longest: int = 3) -> bool:
    """Whether these are answers such as 1,3 and 2,4,5: choices in rising order, some `longest` of them."""
    if not Texts(distinct).all(r"[1-9]\d?(?:,[1-9]\d?)*"):
        return False
    lists = [list(map(int, one.split(","))) for one in distinct.to_pylist()]
    return max(map(len, lists)) >= longest and all(one == sorted(set(one)) for one in lists)


def _are_versions(words: set[str]) -> bool:
    """1.10 comes after 1.9, or beside 1.1."""
    majors = [word.removesuffix(".10") for word in words if word.endswith(".10")]
    return any(words & {f"{major}.1", f"{major}.9"} for major in majors) and all(
        int(word.partition(".")[2] or 0) <= _LAST_MINOR_VERSION for word in words
    )


class DecimalMarkVotes(NamedTuple):
    """The cells that are numbers only with a decimal point, and only with a decimal comma.

    `unclear_point` counts those like 1.200, and `unclear_comma` those like 1,200.
    """

    point: int = 0
    comma: int = 0
    unclear_point: int = 0
    unclear_comma: int = 0

    @property
    def decimal(self) -> str | None:
        """The mark that most cells show. One stray does not make thousands of many others' decimals."""
        mark, shown = (".", self.point) if self.point > self.comma else (",", self.comma)
        as_thousands = self.unclear_comma if mark == "." else self.unclear_point
        return None if self.point == self.comma or (shown == 1 and as_thousands >= MANY) else mark

    @property
    def is_unclear(self) -> bool:
        return self.decimal is None and any(self)


def votes(trimmed: pa.Array, counts: np.ndarray | None = None) -> DecimalMarkVotes:
    """`counts` has the rows of each value.

    >>> votes(pa.array(["1.234,5", "2,5", "1.200", "7", "k.A."]))
    DecimalMarkVotes(point=0, comma=2, unclear_point=1, unclear_comma=0)
    """
    weights = np.ones(len(trimmed), np.int64) if counts is None else counts
    if not matches(trimmed, SIMPLE).false_count:
        dotted, unclear_points = (
            int(weights[matching(trimmed, p)].sum()) for p in (r".*\..*", EITHER_WAY["."])
        )
        return DecimalMarkVotes(point=dotted - unclear_points, unclear_point=unclear_points)
    point, comma = (matching(trimmed, FORMATTED[mark]) for mark in ".,")
    both = np.flatnonzero(point & comma)
    either = trimmed.take(both)
    unclear = (weights[both][matching(either, EITHER_WAY[mark])] for mark in ".,")
    return DecimalMarkVotes(
        *(int(w.sum()) for w in (weights[point & ~comma], weights[comma & ~point], *unclear))
    )


def as_plain(formatted: pa.Array, decimal: str) -> pa.Array:
    """Numbers respelled as a program writes them, digit for digit.

    >>> as_plain(pa.array(["(1.234,50)", "7-", "+2e-3"]), ",").to_pylist()
    ['-1234.50', '-7', '2e-3']
    """
    if not matches(formatted, PLAIN if decimal == "." else r"[+-]?\d+").false_count:
        return pc.ascii_ltrim(formatted, "+")
    is_negative = pc.match_substring_regex(formatted, "^[-−–(]|[-−]$")
    digits = pc.replace_substring(pc.utf8_trim(formatted, "+-−–()"), "," if decimal == "." else ".", "")
    if pc.match_substring_regex(digits, r"[^\w.,+-]").true_count:
        digits = pc.replace_substring_regex(digits, r"[^\w.,+-]", "")
    digits = pc.replace_substring(digits, ",", ".") if decimal == "," else digits
    return pc.if_else(is_negative, pc.binary_replace_slice(digits, 0, 0, "-"), digits)


def exact_type(plain: pa.Array) -> pa.DataType | None:
    """int64, float64 or a decimal: the first that keeps the digits of these plain numbers."""
    if not matches(plain, r"-?\d{1,19}").false_count:
        long = plain.filter(pc.greater(pc.binary_length(plain), 18))
        if not cast_or_null(long, pa.int64()).null_count:
            return pa.int64()
    if not matches(plain, BEYOND_FLOAT).true_count:
        return pa.float64()
    scale = pc.max(pc.binary_length(pc.replace_substring_regex(plain, r"^[^.]*\.?", ""))).as_py()
    return pa.decimal128(_MOST_DIGITS, scale) if scale < _MOST_DIGITS - 16 else None


def parse(trimmed: pa.Array, kind: pa.DataType, decimal: str, *, commas: bool, codes: bool) -> pa.Array:
    """Null for what is no number of this type. `commas` makes 1,200 twelve hundred, and `codes` 007 seven."""
    simple = SIMPLE if decimal == "." and pa.types.is_floating(kind) else SIMPLE_INTEGER
    if not matches(trimmed, simple).false_count:
        return cast_or_null(trimmed, kind)
    text = only(trimmed, matches(trimmed, FORMATTED[decimal]))
    refused = [EITHER_WAY[","]] if decimal == "." and not commas else []
    if refused := refused + ([] if codes else [_PADDED]):
        text = only(text, pc.invert(matches(text, "|".join(refused))))
    text = as_plain(text, decimal)
    if pa.types.is_integer(kind) and matches(text, r"-?\d+").false_count:
        text = pc.replace_substring_regex(text, r"\.0*$", "")
        text = only(text, matches(text, r"-?\d{1,20}"))
    if not pa.types.is_floating(kind):
        return cast_or_null(text, kind)
    values = cast_or_null(text if codes else only(text, pc.invert(matches(text, BEYOND_FLOAT))), kind)
    if not (infinite := pc.is_inf(values)).true_count:
        return values
    # A part number such as 12E456 is not infinity.
    return only(values, pc.invert(pc.and_(infinite, matches(text, r".*\d"))))

"""Text that reads as numbers, but may mean more. Each function gives the question to ask, if there is one."""

import re
from collections import Counter
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from dqlab.common import display
from dqlab.detectors import chances
from dqlab.detectors.chances import LIKELY
from dqlab.table.labels import ColumnKey
from dqlab.table.parsing import numbers
from dqlab.table.parsing.arrays import matching

_MOSTLY, _SHORTEST_CODE, _FEW_REMARKS, _PROBED = 0.85, 5, 1 / 3, 300
_NAME = re.compile(r"\d\s+[A-Z][a-z]")
# A rate, a bound or a sum, which changes what the number means.
_QUALIFIER = re.compile(r"(per|an?|or|and|to|plus|each|ago|min|max)\b|[/+]")
_UNCLEAR = re.compile(r"\D*[1-9]\d{0,2}([.,])\d{3}(?![\d.,])")
# The currencies of countries that write no decimal comma.
_WITH_THOUSANDS_COMMAS = r"[-(]*[$£¥₹₩]"


class Doubt(NamedTuple):
    """A question, and how likely it is that the answer is yes."""

    question: str
    confidence: float

    @property
    def is_more_likely_than_not(self) -> bool:
        return self.confidence > chances.EVEN

    def __and__(self, other: "Doubt") -> "Doubt":
        return Doubt(f"{self.question} {other.question}".strip(), min(self.confidence, other.confidence))


NONE = Doubt("", chances.ONE_READING)


def of_decimal_mark(
    words: pd.Series, votes: numbers.DecimalMarkVotes, key: ColumnKey
) -> list[tuple[str, Doubt]]:
    """Each decimal mark that the column may have, the likelier first."""
    is_contested = votes.point and votes.comma
    unclear = next(filter(None, map(_UNCLEAR.match, words.index)), None)
    if unclear is None or (votes.decimal and not is_contested):
        return [(votes.decimal or ".", NONE)]
    mark, other = (".", ",") if unclear[1] == "." else (",", ".")
    is_only_mark = not (votes.point or votes.comma or (votes.unclear_point and votes.unclear_comma))
    if is_only_mark and mark == "," and re.match(_WITH_THOUSANDS_COMMAS, unclear.string):
        return [(".", NONE)]
    name, place = "point" if mark == "." else "comma", f"values such as {unclear.string} in {key}"
    as_decimal = f"Is the {name} in {place} a decimal {name}, and no thousands mark?"
    as_thousands = f"Is the {name} in {place} a thousands mark, and no decimal {name}?"
    # With fixed decimals no value would be whole, and with free ones not all would have three.
    has_whole = votes.unclear_point + votes.unclear_comma < words.sum()
    if is_only_mark and mark == "," and has_whole:
        return [(other, Doubt(as_thousands, LIKELY)), (mark, Doubt(as_decimal, 1 - LIKELY))]
    is_bare = re.fullmatch(numbers.PLAIN, unclear.string)
    if is_only_mark and mark == "." and is_bare and not has_whole and len(words) >= numbers.MANY:
        return [(mark, Doubt(as_decimal, LIKELY)), (other, Doubt(as_thousands, 1 - LIKELY))]
    return [(mark, Doubt(as_decimal, chances.EVEN)), (other, Doubt(as_thousands, chances.EVEN))]


def of_units(read: pd.DataFrame, key: ColumnKey, is_known: bool) -> Doubt:
    """`read` has each `word`, its `unit` and its `count`. Words after the unit can set rows apart."""
    tails = read["unit"].map({unit: " ".join(unit.split()[1:]) for unit in read["unit"].unique()})
    counts, word = read["count"].groupby(tails).sum(), read["word"].iloc[0]
    if not is_known and _NAME.search(word) and len(counts) == 1:
        return Doubt(
            f"Is {display.quoted(word)} in {key} an amount, and not a name or an address?",
            chances.CODE_AS_NUMBER,
        )
    if tails.any():
        # A remark on a few cells, as in "12 oz can", matters little. "10 mg daily" and "10 mg weekly" differ.
        are_remarks = counts.sum() - counts.get("", 0) <= _FEW_REMARKS * counts.sum()
        is_harmless = len(counts) == 1 or (are_remarks and not any(map(_QUALIFIER.match, counts.index)))
        shown = display.listing([display.quoted(word) for word in read["word"][~tails.duplicated()][:2]])
        question = f"Can the words after the numbers in {key} be dropped, as in {shown}?"
        return Doubt(question, LIKELY if is_harmless else chances.CODE_AS_NUMBER)
    spelled = read["word"].str.extract(r"([^\W\d]+)\W*$", expand=False).dropna()
    for sign, pattern in (("mM", r"([mM])\w{1,2}"), ("bB", r"\w{1,2}([bB])(?:ps|it)?")):  # mW, MW; Mb, MB
        cases = spelled.str.extract(f"^{pattern}$", expand=False).dropna().drop_duplicates()
        if len(cases) == len(sign):
            shown = display.listing([display.quoted(unit) for unit in spelled[cases.index]])
            return Doubt(f"Are {shown} in {key} the same unit?", chances.EVEN)
    if re.search(r"[\d\s°][NSEW]$", word) or not (is_known or read["unit"].iloc[0].rstrip(".").isalpha()):
        # A bearing has a sign, and "2019 Q1" is no amount.
        return Doubt(
            f"Can what follows the number be dropped, as in {display.quoted(word)} in {key}?", chances.EVEN
        )
    # "1990s" is a decade, "12C" a seat, and "7abc" a code.
    if re.search(r"\d[^\W\d]$" if is_known else r"\d[^\W\d]", word):
        return Doubt(f"Is {display.quoted(word)} in {key} a number with a unit?", LIKELY)
    return NONE


def are_codes(words: pd.Series | pd.Index) -> np.ndarray:
    """Phone numbers, long ids, and digits with leading zeros, also beside a unit."""
    text = pa.array(words, pa.string())
    return numbers.is_code(text) | matching(text, r"[^\d.,]*0\d.*")


def of_zeros(words: pd.Series, key: ColumnKey) -> Doubt:
    padded = words[are_codes(words)]
    if not len(padded):
        return NONE
    return Doubt(
        f"Is {display.quoted(padded.iloc[0])} in {key} a number, and not a code?", chances.PADDED_NUMBER
    )


def of_digits(words: list[str], key: ColumnKey) -> Doubt:
    if not words:
        return NONE
    probed = words[:_PROBED]
    [(length, count)] = Counter(len(word) if word.isdigit() else 0 for word in probed).most_common(1)
    if length >= _SHORTEST_CODE and count >= _MOSTLY * len(probed):
        question = f"The values of {key} all have {length} digits. Are they amounts, and not codes?"
        return Doubt(question, chances.CODE_AS_NUMBER)
    if all(re.fullmatch(r"\+\d+", word) for word in probed):
        return Doubt(f"Is {display.quoted(probed[0])} in {key} a number, and not a code?", chances.EVEN)
    dotted = {word for word in probed if "." in word}
    twins = [word for word in probed if re.fullmatch(r"\d+\.[1-9]", word) and f"{word}0" in dotted]
    if twins and not any(re.search(r"\.0\d", word) for word in dotted):
        return Doubt(
            f"Are {twins[0]} and {twins[0]}0 in {key} one number, and not two versions?",
            chances.CODE_AS_NUMBER,
        )
    distinct = pa.array(words, pa.string())
    if numbers.are_codes(distinct) or numbers.are_lists(distinct, 2):
        example = display.quoted(max(probed, key=lambda word: (not word.isdigit(), len(word))))
        return Doubt(f"Is {example} in {key} a number, and not a code or a list?", chances.CODE_AS_NUMBER)
    return NONE

"""Text that reads as numbers, but may mean more. Each function gives the question to ask, or nothing."""

import re
from collections import Counter

import pandas as pd

from dqlab import display
from dqlab.tables.labels import ColumnKey

_MOSTLY, _SHORTEST_CODE, _FEW_REMARKS = 0.85, 5, 1 / 3
_NAME = re.compile(r"\d\s+[A-Z][a-z]")
_RATE = re.compile(r"per\b|an?\b|/")


def of_units(read: pd.DataFrame, key: ColumnKey, is_known: bool) -> str:
    """`read` has each `word`, its `unit` and its `count`. Words after the unit can set rows apart."""
    tails = read["unit"].map(lambda unit: " ".join(unit.split()[1:]))
    counts = read["count"].groupby(tails).sum()
    # A remark on a few cells, as in "12 oz can", is dropped. "10 mg daily" and "10 mg weekly" differ.
    are_remarks = counts.sum() - counts.get("", 0) <= _FEW_REMARKS * counts.sum()
    if len(counts) > 1 and (not are_remarks or any(map(_RATE.match, counts.index))):
        shown = display.listing([display.quoted(word) for word in read["word"][~tails.duplicated()][:2]])
        return f"Can the words after the numbers in {key} be dropped, as in {shown}?"
    if not is_known and _NAME.search(word := read["word"].iloc[0]):
        return f"Is {display.quoted(word)} in {key} an amount, and not a name or an address?"
    return ""


def of_digits(words: list[str], key: ColumnKey) -> str:
    [(length, count)] = Counter(len(word) if word.isdigit() else 0 for word in words).most_common(1)
    if length >= _SHORTEST_CODE and count >= _MOSTLY * len(words):
        return f"The values of {key} all have {length} digits. Are they amounts, and not codes?"
    dotted = [word for word in words if "." in word]
    twins = [word for word in dotted if re.fullmatch(r"\d+\.[1-9]", word) and f"{word}0" in dotted]
    if twins and not any(re.search(r"\.0\d", word) for word in dotted):
        return f"Are {twins[0]} and {twins[0]}0 in {key} one number, and not two versions?"
    if 0 < len(dotted) < len(words) and all(re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", word) for word in dotted):
        return f"Is the point in values such as {dotted[0]} in {key} a decimal point, and no thousands mark?"
    return ""

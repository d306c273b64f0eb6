"""In how many published tables `clean(suggest_fixes())` changes what a cell means. Usage: harm.py first|next

The judge compares the frames before and after, and uses nothing of dqlab's.
Only the first set's tables are named, so that nothing is tuned to the next.
"""

import datetime as dt
import numbers
import re
import sys
import warnings
from fractions import Fraction

import pandas as pd
from figures import record
from published import tables

import dqlab

WORDS = {"NA", "NULL", "null", "NaN", "nan", "None"}
SIGNS = {"-", "--", "?", ".", ":"}
NEVER_REAL = re.compile(r"|\\N|N/A|n/a|#N/A|#(DIV/0|VALUE|REF|NUM|NULL)!|#NAME\?")
NUMBERS = {-999, -9999, 9999, 99999}
AMOUNT = re.compile(r"([^\d.+-]*)([+-]?(?:\d{1,3}(?:,\d{3})+|\d*)(?:\.\d*)?(?:[eE][+-]?\d+)?)(\D*)")


def amount(value):
    """The exact number in a cell, and its unit in the singular. None if there is none, or it is a code."""
    found = AMOUNT.fullmatch(str(value).strip())
    if not found or not re.search(r"\d", found[2]) or re.match(r"0\d", found[2]):
        return None
    return Fraction(found[2].replace(",", "")), (found[1] + found[3]).strip().lower().removesuffix("s")


def is_marker(value, kept):
    """A plain marker that cannot be a real value beside the column's `kept` values."""
    text, amounts = str(value).strip(), [found[0] for found in map(amount, kept) if found]
    if (own := amount(text)) and own[0] in NUMBERS and not own[1]:
        return all(number / own[0] <= 0.5 for number in amounts)
    if NEVER_REAL.fullmatch(text):
        return True
    words = [word.strip() for word in kept if isinstance(word, str) and not re.search(r"\d", word)]
    if text in SIGNS:
        return all(re.search(r"\w", word) for word in words)
    if text == "NA":
        return not any(re.fullmatch("[A-Z]{2}", word) for word in words)
    return text in WORDS and (text != "None" or 2 * len(words) < len(kept))


def is_same_time(text, stamp):
    with warnings.catch_warnings(action="ignore"):
        readings = [pd.to_datetime(text, dayfirst=first, errors="coerce") for first in (False, True)]
    return any(
        one is not pd.NaT and (one.tz is None) == (stamp.tz is None) and one == stamp for one in readings
    )


def harm_in(before, after):
    """The first change of a column that is more than trimming, parsing or blanking a plain marker."""
    pairs = pd.DataFrame({"old": before.to_numpy(object), "new": after.to_numpy(object)}, dtype=object)
    pairs = pairs.dropna(how="all").drop_duplicates()
    kept, units = pairs.dropna()["old"].tolist(), set()
    for old, new in pairs.itertuples(index=False):
        if pd.isna(old):
            is_harmless = False
        elif pd.isna(new):
            is_harmless = is_marker(old, kept)
        elif not isinstance(old, str):
            is_harmless = old == new
        elif isinstance(new, dt.datetime):
            is_harmless = is_same_time(old, pd.Timestamp(new))
        elif isinstance(new, numbers.Number):
            found = amount(old)
            units.add(found and found[1])
            is_harmless = found and found[0] == Fraction(str(new)) and len(units) == 1
        else:
            is_harmless = new in (old, old.strip())
        if not is_harmless:
            return f"{old!r} became {new!r}"
    return ""


def harm(before, after):
    if len(after) != len(before):
        return f"{len(before) - len(after)} rows were dropped"
    for (label, old), (_, new) in zip(before.items(), after.items(), strict=True):
        if not old.equals(new) and (found := harm_in(old, new)):
            return f"in {label}, {found}"
    return ""


def main(which):
    total = harmed = with_likely = likely_cells = cells = 0
    for name, frame in tables(which):
        dq = dqlab.DataQuality(frame)
        fixes = dq.suggest_fixes()
        found = harm(frame, dq.clean(fixes).data)
        likely = [fix for fix in fixes if fix.question and fix.confidence >= 0.9]
        total, harmed, cells = total + 1, harmed + bool(found), cells + frame.size
        with_likely, likely_cells = (
            with_likely + bool(likely),
            likely_cells + sum(fix.count for fix in likely),
        )
        if found and which == "first":
            print(f"{name}: {found}")
    record(f"harm, {which} 300 tables", harmed, "tables")
    print(f"harm: {harmed} of {total} tables")
    print(f"questions of confidence 0.9: in {with_likely} tables, on {likely_cells:,} of {cells:,} cells")


if __name__ == "__main__":
    main(sys.argv[1])

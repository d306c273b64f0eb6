"""What stands for a missing value. Spellings in lower case match in any case."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dqlab.table.parsing.arrays import mask, only

# What programs write for a missing value.
NULLS = frozenset({"na", "n/a", "#n/a", "#na", "<na>", "nan", "-nan", "nat", "null", "none", "\\n"})
# What people and statistical offices write.
SIGNS = frozenset({"-", "--", "---", "–", "—", "?", "??", ".", "..", "...", "…", ":", "n.a."})
SPREADSHEET_ERRORS = frozenset(
    {"#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#spill!", "#calc!", "#error!"}
)
# Among numbers, dates or booleans these can mean nothing else. Among words, some can.
PLAIN = NULLS | SIGNS | SPREADSHEET_ERRORS
PATTERN = f"(?i:{'|'.join(map(re.escape, sorted(PLAIN)))})"
# The only spellings that a repair blanks unasked, besides a spreadsheet's errors. Case counts: Nan is a name.
EXACT = frozenset(
    {"", "-", "--", "?", ".", ":", "NA", "N/A", "n/a", "#N/A", "NULL", "null", "NaN", "nan", "None", "\\N"}
)

# Numbers that stand for a missing value, where they are far from a column's other values.
PLAIN_NUMBERS = frozenset({-999, -9999, 9999, 99999})
NINES = tuple(10**digits - 1 for digits in range(2, 11))
NUMBERS = frozenset(
    {-1, -9, *NINES, *(-nines for nines in NINES)}
    | {99.9, 999.9, 9999.9, -99.9, -99.99, -999.9, -999.25, -999.99, -9999.9}
    | {-(2**15), 2**15 - 1, 2**16 - 1, -(2**31), 2**31 - 1, 2**32 - 1, -(2**63), 2**63 - 1}
)
# The first and last days of programs' calendars. West of Greenwich, time 0 is on the last day of 1969.
DAYS = frozenset(
    {"0001-01-01", "1601-01-01", "1753-01-01", "1800-01-01", "1899-12-30", "1899-12-31", "1900-01-01"}
    | {"1901-01-01", "1904-01-01", "1969-12-31", "1970-01-01", "2038-01-19", "2079-06-06", "2099-01-01"}
    | {"2099-12-31", "2100-01-01", "2262-04-11", "2999-12-31", "3000-01-01", "9999-01-01", "9999-12-31"}
)

# Text that may be a value in its own right, so that the rest of its column has to tell.
UNSURE = frozenset(
    {"na", "none", "nil", "unknown", "missing", "empty", "tbd", "-", "–", "—", ".", "..", "...", "…", ":"}
)
# Text that nearly always stands for a missing value, whatever its column holds.
SURE = (PLAIN - UNSURE) | frozenset(
    {"", "(null)", "<null>", "undefined", "(blank)", "(empty)"}
    | {f"{number}{end}" for number in PLAIN_NUMBERS if number < 0 for end in ("", ".0")}
)
_LONGER_THAN_ANY = max(len(word.encode()) for word in SURE | UNSURE) + 1
CODE_LIKE_NA = "[A-Z]{2}"
_BLANK_OR_PLAIN, _PLACEHOLDERS = (
    pa.array(sorted(some), pa.large_string()) for some in ({"", *PLAIN}, SURE | UNSURE)
)


def is_written_by_programs(marker: str) -> bool:
    """Such as NULL or NaN, in a spelling that no word or name has: None, Nan and Nat are not."""
    is_word = marker.isalpha() and (marker.istitle() or marker.lower() == "none")
    return marker.lower() in NULLS and not is_word


def is_marker(text: pa.Array) -> np.ndarray:
    """Blank text and the plain markers, padded or not. They are missing among numbers, dates and booleans.

    >>> is_marker(pa.array([" n/a", "#DIV/0!", "", "0", None])).tolist()
    [True, True, True, False, False]
    """
    return mask(_is_among(pc.utf8_trim_whitespace(text), _BLANK_OR_PLAIN))


def is_placeholder(trimmed: pa.Array) -> np.ndarray:
    """Whatever may stand for a missing value: the plain markers, and words such as "unknown"."""
    return mask(_is_among(trimmed, _PLACEHOLDERS))


def present(text: pa.Array) -> pa.Array:
    """Trimmed, with null for blank text and the plain markers."""
    trimmed = pc.utf8_trim_whitespace(text)
    return only(trimmed, pc.invert(_is_among(trimmed, _BLANK_OR_PLAIN)))


def _is_among(trimmed: pa.Array, spellings: pa.Array) -> pa.Array:
    # A longer text stays longer than any spelling, and need not be copied whole.
    cut = pc.binary_replace_slice(trimmed, _LONGER_THAN_ANY, 2**31, "")
    return pc.is_in(pc.ascii_lower(cut), spellings)

"""What a piece of text looks like: its shape, and whether it reads as a number, a date or a boolean."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dqlab.tables.column import text_buffers

LONGEST_SHAPE = 40
_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
_AMOUNT = r"^[+-]?([$€£¥] ?-?)?(\d{1,3}(,\d{3})+|\d+)(\.\d+)?( ?[%$€£])?$"
_CODE = r"^(0\d+|\+?\d{16,})$"
_BOOLEANS = pa.array(["true", "false", "yes", "no", "t", "f", "y", "n"], pa.large_string())
_MONTH_NAMES = "january february march april may june july august september october november december".split()  # noqa: SIM905
MONTHS = pa.array([*_MONTH_NAMES, *(name[:3] for name in _MONTH_NAMES)], pa.large_string())
_DAYS_IN_MONTH = np.array([31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31])
_CLOCK = (
    r"(?:(?:t|,? )(?:[01]?\d|2[0-3]):[0-5]\d(?::[0-5]\d(?:[.,]\d+)?)?(?: ?[ap]m)?"
    r"(?: ?(?:z|utc|gmt|[+-]\d\d(?::?\d\d)?))?)?$"
)
_YEAR, _MONTH, _DAY = r"(?P<y>\d{4})", r"(?P<m>\d\d?|[a-z]{3,9})", r"(?P<d>\d\d?)"
_DATES = (
    f"^{_YEAR}[-/.]{_MONTH}[-/.]{_DAY}{_CLOCK}",
    f"^{_DAY}[-/. ]{_MONTH}[-/. ]{_YEAR}{_CLOCK}",
    f"^{_MONTH}[-/. ]{_DAY}(?:[-/. ]|, ){_YEAR}{_CLOCK}",
    rf"^{_DAY}/{_MONTH}/(?P<y>\d\d){_CLOCK}",
    rf"^{_MONTH}/{_DAY}/(?P<y>\d\d){_CLOCK}",
)
_ASCII_SHAPES = np.arange(256, dtype=np.uint8)
for _first, _last in ("AZ", "az", "09"):
    _ASCII_SHAPES[ord(_first) : ord(_last) + 1] = ord("9" if _first == "0" else _first)


def mask(flags: pa.Array) -> np.ndarray:
    return flags.to_numpy(zero_copy_only=False)


def shapes(text: pa.Array) -> pa.Array:
    """
    >>> shapes(pa.array(["N123AB", "Émile-7"], pa.large_string())).to_pylist()
    ['A999AA', 'Aaaaa-9']
    """
    text = pc.utf8_replace_slice(text, LONGEST_SHAPE, 2**31, "") if len(text) else text
    offsets, data = text_buffers(text)
    shaped = pa.LargeStringArray.from_buffers(
        len(text), pa.py_buffer(offsets), pa.py_buffer(_ASCII_SHAPES[data])
    )
    if data.max(initial=0) >= 128:
        for pattern, sign in ((r"[^\P{Lu}A]", "A"), (r"[^\PLAa]", "a"), (r"[^\P{Nd}9]", "9")):
            shaped = pc.replace_substring_regex(shaped, pattern, sign)
    return shaped


def is_number(trimmed: pa.Array) -> np.ndarray:
    return mask(pc.match_substring_regex(trimmed, _NUMBER))


def is_amount(trimmed: pa.Array) -> np.ndarray:
    """A number, also one with a currency sign, a percent sign or commas between thousands."""
    return mask(pc.match_substring_regex(trimmed, f"{_NUMBER}|{_AMOUNT}"))


def is_code(trimmed: pa.Array) -> np.ndarray:
    """Digits that a number would not keep: a leading zero, or more than a float holds."""
    return mask(pc.match_substring_regex(trimmed, _CODE))


def is_boolean(folded: pa.Array) -> np.ndarray:
    return mask(pc.is_in(folded, _BOOLEANS))


def is_date(folded: pa.Array) -> np.ndarray:
    """A day that the calendar has, with or without a time of day. Day or month may come first."""
    found = np.zeros(len(folded), dtype=bool)
    untried = np.flatnonzero(mask(pc.match_substring_regex(folded, r"^\w{1,9}[-/. ]\w{1,9}[-/., ]+\d")))
    for pattern in _DATES:
        if not len(untried):
            break
        fields = pc.extract_regex(folded.take(untried), pattern)
        matched = untried[mask(fields.is_valid())]
        found[matched] = _in_calendar(fields.drop_null())
        untried = untried[~found[untried]]
    return found


def _in_calendar(fields: pa.StructArray) -> np.ndarray:
    year, day = (fields.field(name).cast(pa.int64()).to_numpy() for name in "yd")
    spelled = fields.field("m")
    named = pc.index_in(spelled, MONTHS).fill_null(-1).to_numpy()
    digits = pc.if_else(pc.ascii_is_decimal(spelled), spelled, "0").cast(pa.int64()).to_numpy()
    month = np.where(named >= 0, named % 12 + 1, digits)
    is_leap = (year % 4 == 0) & ((year % 100 != 0) | (year % 400 == 0))
    last = _DAYS_IN_MONTH.take(month - 1, mode="clip") + (is_leap & (month == 2))
    return (month >= 1) & (month <= 12) & (day >= 1) & (day <= last)

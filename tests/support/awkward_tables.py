"""A table of the values that databases and pandas disagree on, and random conditions on it."""

import datetime as dt
import math
import random
from decimal import Decimal

import pyarrow as pa

_DAY = dt.datetime(2024, 2, 29, 23, 30)
_TIMES = [_DAY + dt.timedelta(hours=hours, microseconds=hours % 2) for hours in (0, 1, 48, -9000)]
_WORDS = ["a", "A", "ab", "b ", "", "it's", "%", "a\\b", "Z", "_"]


def awkward_table(rows, *, is_extreme=False, seed=0):
    draw = random.Random(seed)
    whole = [0, 1, -1, 2, 7, -7, *([2**63 - 1, -(2**63) + 1, 2**53 + 1] if is_extreme else [])]
    real = [0.1, 0.3, 1.0, -2.5, 7.0, math.nan, *([math.inf, -math.inf, -0.0, 2.0**53] if is_extreme else [])]
    words = [*_WORDS, *(["É", "ß", "\u00a0a", "😀", "7", "7.0", "a\n"] if is_extreme else [])]
    pools = {
        **dict.fromkeys("ij", (whole, pa.int64())),
        **dict.fromkeys("xy", (real, pa.float64())),
        "d": (
            list(map(Decimal, ["0.10", "0.30", "7.00", "-2.50"])),
            pa.decimal128(20 if is_extreme else 9, 2),
        ),
        **dict.fromkeys("su", (words, pa.string())),
        "b": ([True, False], pa.bool_()),
        "at": (_TIMES, pa.timestamp("us")),
        "zoned": (_TIMES, pa.timestamp("us", "UTC")),
        "on": ([time.date() for time in _TIMES], pa.date32()),
    }
    columns = {
        name: pa.array(draw.choices([*pool, None], k=rows), dtype) for name, (pool, dtype) in pools.items()
    }
    return pa.table({"id": range(rows), **columns})


_GRAMMAR = {
    "C": (
        ["N S N", "N S K", "T S W", "T S T", "D S M", "D S D", "zoned S M", "b", "N in [1, 0.1, 7]"],
        ["(C) and (C)", "(C) or (C)", "not (C)", "N is None", "T is not None", "N not in [0, 2.5, None]"],
        ["T in [W, W]", "T not in [W]", "contains(T, W)", "startswith(T, W)", "endswith(T, W)", "K < N <= K"],
        ["matches(T, '[a-z]+')", "D in ['2024-02-29', '2024-03-01']", "b == True", "N S N", "N S K"],
    ),
    "N": (
        ["i", "j", "x", "y", "d"],
        ["(N + N)", "(N - K)", "(N * N)", "(N / N)", "(N / 4)", "(i // j)", "(i % j)", "(j % -3)", "abs(N)"],
        ["coalesce(N, K)", "least(N, N)", "greatest(N, K)", "len(T)", "floor(x)", "(N if C else N)", "(-N)"],
        ["year(D)", "weekday(D)", "hour(zoned)", "day(zoned)", "minute(at)", "ceil(y)"],
    ),
    "T": (
        ["s", "u"],
        ["lower(T)", "upper(T)", "trim(T)", "concat(T, W)", "substring(T, 1)", "substring(T, 0, 1)"],
        ["replace(T, 'a', W)", "coalesce(lower(T), W)"],
    ),
    "D": (["at", "on"], ["date(at)", "date(zoned)"]),
    "K": (["0", "1", "0.1", "-2.5", "7", "0.3", "9007199254740993"],),
    "W": (list(map(repr, ["a", "A", "b", "it's", "%", "\\", "_"])),),
    "M": (["'2024-03-01'", "'2024-02-29 23:30'"],),
    "S": (["<", "<=", "==", "!=", ">=", ">"],),
}


def random_condition(draw, symbol="C", depth=3):
    """Each capital outside quotes stands for a part: its first choices end the nesting."""
    plain, *nested = _GRAMMAR[symbol]
    is_plain = depth <= 0 or not nested or draw.random() < 0.3
    pieces = draw.choice(plain if is_plain else draw.choice(nested)).split(" ")
    return " ".join(_filled(draw, piece, depth - 1) if symbol not in "KWMS" else piece for piece in pieces)


def _filled(draw, piece, depth):
    if piece.startswith(("None", "True")):
        return piece
    return "".join(random_condition(draw, sign, depth) if sign in _GRAMMAR else sign for sign in piece)

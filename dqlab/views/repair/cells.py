"""A cell before and after, written so that the difference can be seen."""

import numbers
import re
from collections.abc import Container, Hashable
from html import escape
from itertools import groupby

import pandas as pd

from dqlab.common import display

_LONGEST, _MARGIN = 30, 10
_SPACES = re.compile(r"^ +| +$| {2,}")


def plain(value: object) -> str:
    """Numbers are not rounded or grouped: they may be codes, and a change may be small."""
    if isinstance(value, numbers.Real) and not pd.isna(value):
        return str(value) if isinstance(value, numbers.Integral) else f"{float(value):.12g}"
    return display.cell(value)


def one(value: object) -> str:
    return _shown(value, ())


def pair(old: Hashable, new: object) -> tuple[str, str]:
    """Where both are text, what differs is marked, and a long text is cut around it."""
    if not (isinstance(old, str) and isinstance(new, str)):
        return one(old), one(new)
    start = _shared(old, new)
    is_long = max(len(old), len(new)) > _LONGEST and start > _LONGEST - _MARGIN
    skip = start - _MARGIN if is_long else 0
    if len(old) == len(new):
        slips = [at for at in range(start, min(len(old), skip + _LONGEST)) if old[at] != new[at]]
        return _shown(old, slips, skip), _shown(new, slips, skip)
    tail = _shared(old[start:][::-1], new[start:][::-1])
    return _shown(old, range(start, len(old) - tail), skip), _shown(new, range(start, len(new) - tail), skip)


def _shared(a: str, b: str) -> int:
    return next((at for at, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))


def _shown(value: object, marked: Container[int], skip: int = 0) -> str:
    if not isinstance(value, str):
        is_missing = pd.api.types.is_scalar(value) and pd.isna(value)
        return '<i class="dq-muted">missing</i>' if is_missing else escape(plain(value))
    if not value:
        return '<i class="dq-muted">empty text</i>'
    stop = min(skip + _LONGEST, len(value))
    text, words = _SPACES.sub(lambda spaces: "␣" * len(spaces[0]), value), "…" * bool(skip)
    for is_marked, run in groupby(range(skip, stop), marked.__contains__):
        part = escape(display.printable("".join(text[at] for at in run)))
        words += f"<mark>{part}</mark>" if is_marked else part
    # The style puts quotes around it, which tell "12" from 12.
    return f'<q title="{escape(display.printable(value[:300]))}">{words}{"…" * (len(value) > stop)}</q>'

"""A rule's parameters as the text in a box, and back. The rule itself judges what the text gives."""

import json
import re
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any

import pandas as pd

from dqlab.common import errors
from dqlab.rules import Rule
from dqlab.views import controls

# What can change while a rule keeps its id, with each box's title and what it says when it is blank.
BOXES = {
    "low": ("From", "any"),
    "high": ("To", "any"),
    "values": ("Values", "separated by commas"),
    "groups": ("Groups", "separated by commas"),
    "min_rows": ("Fewest rows", "1"),
    "pattern": ("Pattern", "such as [A-Z]{3}"),
    "max_distance": ("Largest distance", "0.1"),
    "max_strength": ("Largest strength", "0.9"),
    "longest": ("Longest gap", "such as 2h"),
    "every": ("Every", "such as 1h"),
    "max_age": ("Oldest", "such as 2D"),
    "size": ("Largest spike", "such as 10"),
    "max_rows": ("Most rows", "such as 12"),
    "ignore": ("Unless it is", "such as 0"),
    "tolerance": ("Tolerate", "none"),
}
_LISTS = ("values", "groups", "ignore")
_DURATIONS = ("longest", "every", "max_age")
_NUMBER = re.compile(r"[-+]?(\d{1,3}(,\d{3})+(\.\d*)?|(\d+\.?\d*|\.\d+)(e[-+]?\d{1,3})?)", re.IGNORECASE)
_ITEM = re.compile(r'\s*("(?:[^"\\]|\\.)*"|[^,"]*?)\s*(?:,|\Z)')


def texts_of(rule: Rule) -> dict[str, str]:
    """The text of each of its boxes.

    >>> from dqlab import rules
    >>> texts_of(rules.one_of("a", ["x", "y, z"], max_share=0.07))
    {'values': 'x, "y, z"', 'tolerance': '7%', 'severity': 'error'}
    """
    held = rule.parameters
    metric = held.get("metric")
    is_rate = isinstance(metric, str) and (metric == "share" or metric.endswith("_rate"))
    texts = {}
    for name in (name for name in BOXES if name in held):
        if name not in _LISTS:
            texts[name] = _percent(held[name]) if is_rate else spelled(held[name])
        elif not any(isinstance(one, list) for one in held[name] or ()):  # Groups of several need code.
            texts[name] = ", ".join(_item(one, held[name]) for one in held[name] or ())
    if _may_tolerate(rule):
        texts["tolerance"] = _percent(held["max_share"]) or spelled(held["max_count"])
    return texts | {"severity": rule.severity}


def _may_tolerate(rule: Rule) -> bool:
    try:
        rule.replace(max_share=None, max_count=1)
    except errors.Error:
        return False
    return True


def parsed(texts: Mapping[str, str], like: Sequence[Any]) -> dict[str, Any]:
    """Keywords for a rule. The items of a list are read as values `like` these.

    >>> parsed({"low": "1,000", "high": "", "values": "1, 02", "tolerance": "3"}, ["a"])
    {'low': 1000, 'high': None, 'values': ['1', '02'], 'max_share': None, 'max_count': 3}
    """
    found: dict[str, Any] = {}
    for name, text in texts.items():
        if name == "tolerance":
            found |= _tolerance(text.strip())
        elif name in _LISTS:
            found[name] = _items(text, like) or (None if name == "ignore" else [])
        elif name in ("pattern", "severity"):
            found[name] = text or None
        else:
            found[name] = (
                (text.strip() if name in _DURATIONS else _number(text.strip())) if text.strip() else None
            )
    return found


def control(name: str, text: str) -> str:
    action = f"edit:{name}"
    if name == "severity":
        return controls.picker(action, "Severity", [("error", "error"), ("warning", "warning")], text)
    title, hint = BOXES[name]
    # Not by the text's length, or a box would grow under the user's hands.
    is_time = re.search(r"\d-\d\d|:| day", text)
    size = "long" if name in (*_LISTS, "pattern") else "medium" if is_time else "short"
    return controls.text_box(action, title, text, hint, size)


def spelled(value: Any) -> str:
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return "" if value is None else str(value).removesuffix(" 00:00:00")


def _percent(share: Any) -> str:
    # In decimal, because 0.07 * 100 is not 7.
    return f"{Decimal(repr(share)).scaleb(2):f}%" if isinstance(share, int | float) else spelled(share)


def _number(text: str) -> Any:
    """Text that is no number stays text: it may be a time or a duration."""
    digits = text.removesuffix("%").rstrip().replace("\N{MINUS SIGN}", "-")
    if not _NUMBER.fullmatch(digits):
        return float(text) if text in ("inf", "-inf") else text
    exact = Decimal(digits.replace(",", ""))
    if text.endswith("%"):
        return float(exact.scaleb(-2))
    return float(exact) if re.search("[.eE]", digits) else int(exact)


def _tolerance(text: str) -> dict[str, Any]:
    amount = _number(text) if text else 0
    if text.endswith("%") and isinstance(amount, float) and 0 <= amount <= 1:
        return {"max_share": amount, "max_count": None}
    if isinstance(amount, int) and amount >= 0:
        return {"max_share": None, "max_count": amount}
    raise errors.BadValue(f"Tolerate a share up to 100%, such as 0.5%, or a count such as 3; not {text!r}.")


def _item(value: Any, like: Sequence[Any]) -> str:
    """Text gets quotes only if it would read as something else without them."""
    if not isinstance(value, str):
        return spelled(value)
    is_plain = value.isprintable() and value == value.strip() and not {",", '"'} & set(value)
    is_clear = value and is_plain and (isinstance(like[0], str) or bare(value, like[0]) == value)
    return value if is_clear else json.dumps(value, ensure_ascii=not value.isprintable())


def _items(text: str, like: Sequence[Any]) -> list[Any]:
    known = {_item(one, like): one for one in like}
    found, at = [], 0
    while at < len(text):
        if not (match := _ITEM.match(text, at)):
            raise errors.BadValue(f'A quote is out of place in {text[at:].strip()!r}. Write a, "b, c".')
        item, at = match[1], match.end()
        if item.startswith('"'):
            found.append(_unquoted(item))
        elif item:
            found.append(known[item] if item in known else bare(item, like[0] if like else None))
    return found


def _unquoted(item: str) -> str:
    try:
        return str(json.loads(item))
    except ValueError:
        raise errors.BadValue(f"Inside quotes, write a backslash twice: {item}") from None


def bare(item: str, example: Any) -> Any:
    if isinstance(example, str):
        return item
    if isinstance(example, pd.Timestamp | pd.Timedelta):
        try:
            return type(example)(item)
        except ValueError:
            return item
    return {"true": True, "false": False}.get(item.lower(), _number(item))

"""Values as the text in a box, columns as the choices of a picker, and both back."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal

import pandas as pd

from dqlab.common import errors
from dqlab.table.labels import ColumnKey
from dqlab.views import wording

_NUMBER = re.compile(r"[-+]?(\d{1,3}(,\d{3})+(\.\d*)?|(\d+\.?\d*|\.\d+)(e[-+]?\d{1,3})?)", re.IGNORECASE)
_ITEM = re.compile(r'\s*("(?:[^"\\]|\\.)*"|[^,"]*?)\s*(?:,|\Z)')


def column_names(columns: Sequence[ColumnKey]) -> dict[ColumnKey, str]:
    return dict(zip(columns, wording.short_names(columns), strict=True))


def column_choices(
    names: Mapping[ColumnKey, str], chosen: ColumnKey | None, blank: str = ""
) -> tuple[list[tuple[int, str]], int]:
    """The choices of a picker and the chosen one, by place. With a `blank`, -1 chooses no column."""
    choices = list(enumerate(names.values()))
    at = list(names).index(chosen) if chosen is not None and chosen in names else -1
    return [(-1, blank), *choices] if blank else choices, at


def column_at(columns: Iterable[ColumnKey], place: str) -> ColumnKey | None:
    return None if place == "-1" else list(columns)[int(place)]


def spelled(value: object) -> str:
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return "" if value is None else str(value).removesuffix(" 00:00:00")


def is_rate(metric: str) -> bool:
    return metric == "share" or metric.endswith("_rate")


def as_percent(share: object) -> str:
    # In decimal, because 0.07 * 100 is not 7.
    return f"{Decimal(repr(share)).scaleb(2):f}%" if isinstance(share, int | float) else spelled(share)


def as_list(values: Sequence[object]) -> str:
    return ", ".join(_item(value, values[0]) for value in values)


def _item(value: object, example: object) -> str:
    """Text gets quotes only if it would read as something else without them."""
    if not isinstance(value, str):
        return spelled(value)
    is_plain = value.isprintable() and value == value.strip() and not {",", '"'} & set(value)
    is_clear = value and is_plain and read_value(value, example) == value
    return value if is_clear else json.dumps(value, ensure_ascii=not value.isprintable())


def read_number(text: str) -> float | str | None:
    """Text that is no number stays text: it may be a time or a duration.

    >>> [read_number(text) for text in ("1,000", " 7% ", "2h", " ")]
    [1000, 0.07, '2h', None]
    """
    text = text.strip()
    digits = text.removesuffix("%").rstrip().replace("\N{MINUS SIGN}", "-")
    if not _NUMBER.fullmatch(digits):
        return float(text) if text in ("inf", "-inf") else text or None
    exact = Decimal(digits.replace(",", ""))
    if text.endswith("%"):
        return float(exact.scaleb(-2))
    return float(exact) if re.search("[.eE]", digits) else int(exact)


def read_value(text: str, example: object) -> object:
    """A value of the same type as `example`, if the text is one."""
    if isinstance(example, str):
        return text
    if isinstance(example, pd.Timestamp | pd.Timedelta):
        try:
            return type(example)(text)
        except ValueError:
            return text
    return {"true": True, "false": False}.get(text.lower(), read_number(text))


def read_list(text: str, like: Sequence[object]) -> list[object]:
    """The items are read as values `like` these.

    >>> read_list('1, 02, "a, b"', ["x"])
    ['1', '02', 'a, b']
    """
    known = {_item(one, like[0]): one for one in like}
    found: list[object] = []
    at = 0
    while at < len(text):
        if not (match := _ITEM.match(text, at)):
            raise errors.BadValue(f'A quote is out of place in {text[at:].strip()!r}. Write a, "b, c".')
        item, at = match[1], match.end()
        if item.startswith('"'):
            found.append(_unquoted(item))
        elif item:
            found.append(known[item] if item in known else read_value(item, like[0] if like else None))
    return found


def _unquoted(item: str) -> str:
    try:
        return str(json.loads(item))
    except ValueError:
        raise errors.BadValue(f"Inside quotes, write a backslash twice: {item}") from None

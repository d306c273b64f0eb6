"""Where each field stands in a fixed-width record."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from dqlab.common import errors
from dqlab.io import limits

_FORM = 'The layout option maps each name to a width, or to {"start": 0, "width": 7, "decimals": 2}'


class Field(NamedTuple):
    name: str
    start: int
    end: int
    decimals: int | None


def fields_of(layout: object) -> tuple[Field, ...]:
    """
    >>> [tuple(field) for field in fields_of({"id": 3, "net": {"start": 5, "width": 4, "decimals": 2}})]
    [('id', 0, 3, None), ('net', 5, 9, 2)]
    """
    try:
        pairs = (
            list(layout.items())
            if isinstance(layout, Mapping)
            else [(a, b) for a, b in layout]
            if isinstance(layout, Iterable)
            else []
        )
    except (TypeError, ValueError):
        pairs = []
    if not pairs:
        raise errors.BadValue(f"{_FORM}. It is {layout!r}.")
    fields, end = [], 0
    for name, given in pairs:
        entry = {"start": end, **(given if isinstance(given, Mapping) else {"width": given})}
        is_sound = all(type(number) is int and number >= 0 for number in entry.values())
        if not (is_sound and entry.get("width") and entry.keys() <= {"start", "width", "decimals"}):
            raise errors.BadValue(f"{_FORM}. {name!r} has {given!r}.")
        if entry.get("decimals", 0) > entry["width"]:
            raise errors.BadValue(f"In the layout, {name!r} has more decimals than digits.")
        if (end := entry["start"] + entry["width"]) > limits.ROW_BYTES:
            raise limits.too_long("The layout")
        fields.append(Field(str(name), entry["start"], end, entry.get("decimals")))
    return tuple(fields)

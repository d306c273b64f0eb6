"""The reading options, checked once."""

import codecs
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple, TypedDict

import pyarrow as pa

from dqlab.common import errors
from dqlab.io import limits

_FORM = 'The layout option maps each name to a width, or to {"start": 0, "width": 7, "decimals": 2}'
_TYPES = {
    "text": pa.string(),
    "integer": pa.int64(),
    "int": pa.int64(),
    "number": pa.float64(),
    "float": pa.float64(),
    "date": pa.date32(),
    "timestamp": pa.timestamp("us"),
    "category": pa.dictionary(pa.int32(), pa.string()),
}
_PYTHON_TYPES = {str: "text", int: "integer", float: "number", bool: "bool"}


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
    listed = layout.items() if isinstance(layout, Mapping) else layout if isinstance(layout, Iterable) else ()
    try:
        pairs = [(name, given) for name, given in listed]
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


class ReadKeywords(TypedDict, total=False):
    """The options of `dqlab.read`, for a call that passes them on."""

    encoding: str
    separator: str | None
    decimal: str | None
    header: bool | None
    skip_rows: int | None
    day_first: bool | None
    schema: pa.Schema | Mapping[str, str | type | pa.DataType] | None
    layout: Mapping[str, int | Mapping[str, int]] | None
    sheet: str | None
    table_number: int | None
    connection: object


@dataclass(frozen=True)
class ReadOptions:
    encoding: str = "utf-8"
    separator: str | None = None
    decimal: str | None = None
    header: bool | None = None
    skip_rows: int | None = None
    day_first: bool | None = None
    schema: dict[str, pa.DataType] = field(default_factory=dict)
    layout: tuple[Field, ...] = ()
    sheet: str | None = None
    table_number: int | None = None
    connection: object = None


OPTIONS = tuple(option.name for option in fields(ReadOptions))


def checked(given: Mapping[str, Any]) -> ReadOptions:
    """None stands for an option that is left out."""
    for name in given:
        if name not in OPTIONS:
            raise errors.unknown("reading option", name, OPTIONS)
    chosen = {name: value for name, value in given.items() if value is not None}
    for name, value in chosen.items():
        if name in _ALLOWED and not _ALLOWED[name][0](value):
            raise errors.BadValue(f"The {name} option takes {_ALLOWED[name][1]}, not {value!r}.")
    if "schema" in chosen:
        chosen["schema"] = _schema(chosen["schema"])
    if "layout" in chosen:
        chosen["layout"] = fields_of(chosen["layout"])
    _check_encoding(chosen.get("encoding", "utf-8"))
    return ReadOptions(**chosen)


def _is_separator(value: object) -> bool:
    return isinstance(value, str) and bool(re.fullmatch(r'(?![\w"\r\n.+-])[\x01-\x7f]', value))


_ALLOWED: dict[str, tuple[Callable[[object], bool], str]] = {
    "separator": (_is_separator, 'one ASCII character such as ";"'),
    "decimal": (lambda value: value in (".", ","), '"." or ","'),
    "header": (lambda value: isinstance(value, bool), "True or False (skip_rows passes over titles)"),
    "skip_rows": (lambda value: type(value) is int and value >= 0, "a number of lines"),
    "day_first": (lambda value: isinstance(value, bool), "True or False"),
    "sheet": (lambda value: isinstance(value, str), "the name of a sheet"),
    "table_number": (lambda value: type(value) is int and value >= 1, "a whole number, from 1"),
}


def _check_encoding(encoding: str) -> None:
    try:
        "a".encode(encoding)  # Unlike a look-up, this refuses codecs such as "zip".
        codecs.getincrementaldecoder(encoding)
    except (LookupError, TypeError, ValueError) as cause:
        raise errors.BadValue(
            f'There is no encoding {encoding!r}. Give the encoding option a name such as "utf-8", "cp1252" '
            'or "cp037" (EBCDIC).'
        ) from cause


def _schema(given: object) -> dict[str, pa.DataType]:
    if isinstance(given, pa.Schema):
        return dict(zip(given.names, given.types, strict=True))
    if not isinstance(given, Mapping):
        raise errors.BadType(
            'The schema option takes a pyarrow schema or a mapping such as {"zip": "text"}, '
            f"not a {type(given).__name__}."
        )
    return {str(name): _type(kind) for name, kind in given.items()}


def _type(given: str | type | pa.DataType) -> pa.DataType:
    if isinstance(given, pa.DataType):
        return given
    name = _PYTHON_TYPES.get(given, "") if isinstance(given, type) else given
    try:
        if zoned := re.fullmatch(r"timestamp\[(\w+), *tz=(.+)\]", name):
            return pa.timestamp(zoned[1], zoned[2])
        if exact := re.fullmatch(r"decimal(?:128)?\((\d+), *(\d+)\)", name):
            return pa.decimal128(int(exact[1]), int(exact[2]))
        return _TYPES.get(name) or pa.type_for_alias(name)
    except (ValueError, TypeError):
        choices = ["text", "integer", "number", "boolean", "date", "timestamp", "category", "int32"]
        raise errors.unknown("type", given, [*choices, "decimal(9, 2)", "timestamp[ms, tz=UTC]"]) from None

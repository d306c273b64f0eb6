"""The arguments of rules and of repairs: how a field declares one, and checks of columns and windows."""

import functools
from collections.abc import Hashable, Sequence
from dataclasses import MISSING, Field, dataclass, field, fields
from typing import Any, Literal, NamedTuple, TypeAlias

import pandas as pd

from dqlab.common import arguments, errors
from dqlab.common.arguments import Parser
from dqlab.summaries.windows import Width
from dqlab.table.labels import ColumnKey, plain_label


def checked_label(value: object, name: str) -> Hashable:
    try:
        hash(value)
    except TypeError:
        raise errors.BadType(f"{name} takes one column's label, not a {type(value).__name__}.") from None
    if value is None:
        raise errors.BadValue(f"{name} needs a column's label.")
    if isinstance(value, ColumnKey):
        return value if value.occurrence or value.label is None else value.label
    return plain_label(value)


def checked_labels(value: object, name: str) -> list[Hashable]:
    """A list is several columns. A tuple is one label, as in pandas."""
    listed = [] if value is None else list(value) if isinstance(value, list | pd.Index) else [value]
    return [checked_label(one, name) for one in listed]


def required_labels(value: object, name: str) -> list[Hashable]:
    if not (found := checked_labels(value, name)):
        raise errors.BadValue(f"{name} needs at least one column.")
    return list(dict.fromkeys(found))


def checked_duration(value: object, name: str) -> str:
    return str(Width.parse(value, name))


Holds: TypeAlias = Literal[
    "column", "columns", "choice", "flag", "number", "duration", "values", "text",
    "function", "time", "schema", "data", "table", "references", "code",
]  # fmt: skip
_HOLDS: dict[Parser, Holds] = {
    checked_label: "column",
    checked_labels: "columns",
    required_labels: "columns",
    checked_duration: "duration",
    arguments.flag: "flag",
    arguments.scalars: "values",
    arguments.bound: "number",
    arguments.optional_number: "number",
    arguments.optional_count: "number",
    arguments.optional_share: "number",
}
_TITLES = {"left": "Column", "right": "Other column", "low": "From", "high": "To"}


class Argument(NamedTuple):
    """One argument of a rule, as a form needs to know it. The `hint` is for a box that is blank.

    It `holds` something to pick or type, or a part of the data: its "time" column, its "schema" or the "data"
    itself. A "function" is one of `rules.available()`, and "code" is what only code can give. A "table"
    is another one, and "references" are columns of that.
    """

    name: str
    holds: Holds
    title: str
    hint: str
    choices: tuple[str, ...]
    is_positional: bool
    is_required: bool


def argument(
    parse: Parser,
    default: object = MISSING,
    *,
    title: str = "",
    hint: str = "",
    holds: Holds | None = None,
    choices: Sequence[str] = (),
) -> Any:
    """A field that `parse` checks. The keywords describe it for forms; most follow from the parser."""
    holds = holds or ("choice" if choices else _HOLDS.get(parse, "code"))
    return field(
        default=default, metadata={"parse": parse, "described": (holds, title, hint, tuple(choices))}
    )


@dataclass(frozen=True)
class WithArguments:
    """Its fields are made by `argument`."""

    @property
    def parameters(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.parsers()}

    @property
    def given(self) -> dict[str, Any]:
        """The parameters that differ from their defaults."""
        return {own.name: held for own in fields(self) if (held := getattr(self, own.name)) != own.default}

    @classmethod
    @functools.cache
    def parsers(cls) -> dict[str, Parser]:
        return {own.name: own.metadata["parse"] for own in fields(cls)}


def described(own: Field[object], *, is_positional: bool) -> Argument:
    holds, title, hint, choices = own.metadata["described"]
    is_required = own.default is MISSING
    title = title or _TITLES.get(own.name, own.name.replace("_", " ").capitalize())
    blank = "" if is_required else "any" if own.default is None else str(own.default)
    return Argument(own.name, holds, title, hint or blank, choices, is_positional, is_required)

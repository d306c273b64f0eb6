"""The kinds of fix. A step's fields are its arguments in a file."""

import math
from collections.abc import Callable, Mapping
from dataclasses import MISSING, dataclass, fields
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from dqlab import display, errors
from dqlab.constraints import arguments
from dqlab.constraints.checks.base import argument, named
from dqlab.repair import recipes
from dqlab.repair.slate import Slate
from dqlab.tables.labels import ColumnKey

KINDS: dict[str, type["Step"]] = {}
# New values for some columns, and a mask of the rows to drop.
Edit = tuple[dict[ColumnKey, pd.Series], np.ndarray | None]


def pairs(value: Any, name: str) -> dict[Any, Any]:
    if not isinstance(value, Mapping):
        raise errors.BadValue(f"{name} must map values to values, as in {{Bostn: Boston}}, not {value!r}.")
    found = {arguments.scalar(old, name): arguments.scalar(new, name) for old, new in value.items()}
    if None in (*found, *found.values()):
        raise errors.BadValue(f"{name} has an empty value. To make a value missing, use a blank fix.")
    return found


def _factors(value: Any, name: str) -> dict[str, float]:
    if isinstance(value, list):
        value = dict.fromkeys(value, 1)
    return {
        str(unit): arguments.number(factor, f"The factor of {unit!r}")
        for unit, factor in pairs(value, name).items()
    }


def _formats(value: Any, name: str) -> list[str]:
    found = [
        arguments.text(one, name)
        for one in arguments.listed([value] if isinstance(value, str) else value, name)
    ]
    for spelling in found:
        try:
            if "%" not in spelling:
                raise ValueError("it has no field")
            pd.to_datetime(["x"], format=spelling, errors="coerce")
        except ValueError as cause:
            raise errors.BadValue(f"{spelling!r} is no date format such as '%d/%m/%Y': {cause}.") from None
    return found


@dataclass(frozen=True)
class Step:
    kind: ClassVar[str]

    def __init_subclass__(cls) -> None:
        if "kind" in vars(cls):
            KINDS[cls.kind] = cls

    @property
    def given(self) -> dict[str, Any]:
        return {own.name: held for own in fields(self) if (held := getattr(self, own.name)) != own.default}

    def sentence(self) -> str:
        raise NotImplementedError

    def edit(self, slate: Slate) -> Edit:
        raise NotImplementedError


def make(kind: Any, given: Mapping[str, Any]) -> Step:
    if not isinstance(kind, str) or kind not in KINDS:
        raise errors.unknown("fix", kind, KINDS)
    own = {field.name: field for field in fields(KINDS[kind])}
    for name in given.keys() - own.keys():
        raise errors.BadType(str(errors.unknown(f"{kind} argument", name, own)))
    for name, field in own.items():
        if field.default is MISSING and given.get(name) is None:
            raise errors.BadValue(f"{kind} needs {name}.")
    is_empty = lambda value: value is None or (isinstance(value, list | dict) and not value)  # noqa: E731
    kept = {name: v for name, v in given.items() if not is_empty(v) or own[name].default is MISSING}
    return KINDS[kind](**{name: own[name].metadata["parse"](value, name) for name, value in kept.items()})


@dataclass(frozen=True)
class CellStep(Step):
    """Its `recipe` gets the column, then those in the fields `inputs`, then the other fields by name."""

    recipe: ClassVar[Callable[..., pd.Series]]
    inputs: ClassVar[tuple[str, ...]] = ()
    parses: ClassVar[str] = ""
    column: Any = argument(arguments.label)

    def call(self, read: Callable[[Any], Any]) -> tuple[list[Any], dict[str, Any]]:
        """`read` turns a label into the column, or into code that stands for it."""
        held = [
            getattr(self, name) or [] if name == "groups" else getattr(self, name) for name in self.inputs
        ]
        columns = [list(map(read, one)) if isinstance(one, list) else read(one) for one in held]
        options = {"listed" if name == "values" else name: v for name, v in self.given.items()}
        return [read(self.column), *columns], {
            n: v for n, v in options.items() if n not in ("column", *self.inputs)
        }

    def edit(self, slate: Slate) -> Edit:
        key, (columns, options) = slate.key(self.column), self.call(slate.read)
        return {key: type(self).recipe(*columns, **options)}, None


@dataclass(frozen=True)
class Trim(CellStep):
    kind, recipe = "trim", recipes.trim

    def sentence(self) -> str:
        return f"Trim the spaces around {self.column}"


def _beyond(low: Any, high: Any) -> list[str]:
    return [
        f"{word} {display.cell(end)}" for word, end in (("below", low), ("above", high)) if end is not None
    ]


@dataclass(frozen=True)
class Blank(CellStep):
    kind, recipe = "blank", recipes.blank
    values: list[Any] | None = argument(arguments.scalars, None)
    low: Any = argument(arguments.number, None)
    high: Any = argument(arguments.number, None)

    def __post_init__(self) -> None:
        if not self.values and self.low is None and self.high is None:
            raise errors.BadValue("blank needs values, low or high.")
        arguments.check_range(-math.inf if self.low is None else self.low, self.high)

    def sentence(self) -> str:
        which = [*map(display.quoted, self.values or ()), *_beyond(self.low, self.high)]
        return f"Blank {self.column} where it is {display.listing(which, 4, 'or')}"


@dataclass(frozen=True)
class Clip(CellStep):
    kind, recipe = "clip", recipes.clip
    low: Any = argument(arguments.number, None)
    high: Any = argument(arguments.number, None)

    def __post_init__(self) -> None:
        arguments.check_range(self.low, self.high)

    def sentence(self) -> str:
        return f"Clip {self.column} where it is {' or '.join(_beyond(self.low, self.high))}"


@dataclass(frozen=True)
class Map(CellStep):
    kind, recipe = "map", recipes.respell
    mapping: dict[Any, Any] = argument(pairs)

    def __post_init__(self) -> None:
        for old, new in self.mapping.items():
            if self.mapping.get(new, new) != new:
                chain = f"{old!r} into {new!r}, and that into {self.mapping[new]!r}"
                raise errors.BadValue(f"mapping turns {chain}. Give the final value.")

    def sentence(self) -> str:
        return f"Map {display.count(len(self.mapping), 'spelling')} of {self.column}"


@dataclass(frozen=True)
class Correct(CellStep):
    kind, recipe, inputs = "correct", recipes.correct, ("by",)
    by: Any = argument(arguments.label)
    table: dict[Any, Any] = argument(pairs)
    fill_missing: bool = argument(arguments.flag, False)

    def sentence(self) -> str:
        return f"Correct {self.column} from {self.by}"


@dataclass(frozen=True)
class ParseNumber(CellStep):
    kind, recipe, parses = "parse_number", recipes.parse_number, "a number"
    decimal: str = argument(arguments.choice(".", ","), ".")
    units: dict[str, float] | None = argument(_factors, None)

    def sentence(self) -> str:
        scaled = [
            f"{display.quoted(unit)} × {display.cell(k)}" for unit, k in (self.units or {}).items() if k != 1
        ]
        return f"Parse {self.column} as numbers" + (f", with {display.listing(scaled)}" if scaled else "")


@dataclass(frozen=True)
class ParseDate(CellStep):
    kind, recipe, parses = "parse_date", recipes.parse_date, "a date"
    formats: list[str] = argument(_formats)

    def __post_init__(self) -> None:
        if len({"%z" in spelling for spelling in self.formats}) > 1:
            raise errors.BadValue(
                "Either all formats have an offset (%z) or none: a column cannot hold both."
            )

    def sentence(self) -> str:
        return f"Parse {self.column} as dates, by {display.listing(self.formats)}"


@dataclass(frozen=True)
class BlankSpikes(CellStep):
    kind, recipe, inputs = "blank_spikes", recipes.blank_spikes, ("time", "groups")
    time: Any = argument(arguments.label)
    size: float = argument(arguments.number)
    groups: list[Any] | None = argument(arguments.labels, None)

    def __post_init__(self) -> None:
        if self.size <= 0:
            raise errors.BadValue(f"size must be above 0, not {self.size!r}.")

    def sentence(self) -> str:
        return f"Blank the spikes of over {display.cell(self.size)} in {self.column}"


@dataclass(frozen=True)
class BlankFlat(CellStep):
    kind, recipe, inputs = "blank_flat", recipes.blank_flat, ("time", "groups")
    time: Any = argument(arguments.label)
    max_rows: int = argument(arguments.amount)
    groups: list[Any] | None = argument(arguments.labels, None)
    ignore: list[Any] | None = argument(arguments.scalars, None)

    def sentence(self) -> str:
        return f"Blank the repeats where {self.column} is flat for over {display.count(self.max_rows, 'row')}"


@dataclass(frozen=True)
class DropDuplicates(Step):
    kind = "drop_duplicates"

    def sentence(self) -> str:
        return "Drop the rows that repeat an earlier one"

    def edit(self, slate: Slate) -> Edit:
        columns = [*slate.columns.values(), *slate.stamps]
        return {}, recipes.codes_of(columns).duplicated().to_numpy() if columns else None


CHOICES = ("first", "last", "mode", "mean", "median", "min", "max", "sum")


def _choices(value: Any, name: str) -> dict[Any, str]:
    if not isinstance(value, Mapping):
        raise errors.BadValue(f"{name} must map columns to choices, as in {{temp: mean}}, not {value!r}.")
    return {
        arguments.label(label, name): arguments.choice(*CHOICES)(how, "choice")
        for label, how in value.items()
    }


@dataclass(frozen=True)
class Collapse(Step):
    """A column with no choice keeps its first value."""

    kind = "collapse"
    key: list[Any] = argument(arguments.some_labels)
    choices: dict[Any, str] | None = argument(_choices, None)

    def sentence(self) -> str:
        return f"Collapse the rows that share {named(self.key)}"

    def edit(self, slate: Slate) -> Edit:
        codes = recipes.key_codes([slate.read(label) for label in self.key])
        choices = {slate.key(label): how for label, how in (self.choices or {}).items()}
        if not (is_repeat := codes.duplicated().to_numpy()).any():
            return {}, None
        columns = {}
        for key, values in slate.columns.items():
            try:
                columns[key] = recipes.collapsed(values, codes, choices.get(key, "first"))
            except TypeError:
                raise errors.BadType(f"The values of {key} have no {choices.get(key)}.") from None
        return columns, is_repeat

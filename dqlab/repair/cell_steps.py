"""The fixes that change the cells of one column."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from dqlab.common import arguments, display, errors
from dqlab.common.arguments import Scalar
from dqlab.detectors.remedies import recipes
from dqlab.detectors.remedies.merging import differs
from dqlab.detectors.remedies.remedy import Remedy
from dqlab.detectors.remedies.working_frame import WorkingFrame
from dqlab.repair.step import Edit, FixStep
from dqlab.table.labels import as_key
from dqlab.validation.arguments import checked_label, checked_labels
from dqlab.validation.checks.base import argument


def pairs(value: object, name: str) -> dict[Hashable, object]:
    if not isinstance(value, Mapping):
        raise errors.BadValue(f"{name} must map values to values, as in {{Bostn: Boston}}, not {value!r}.")
    found = {arguments.scalar(old, name): arguments.scalar(new, name) for old, new in value.items()}
    if None in (*found, *found.values()):
        raise errors.BadValue(f"{name} has an empty value. To make a value missing, use a blank fix.")
    return found


def _factors(value: object, name: str) -> dict[str, float]:
    if isinstance(value, list):
        value = dict.fromkeys(value, 1)
    return {
        str(unit): arguments.number(factor, f"The factor of {unit!r}")
        for unit, factor in pairs(value, name).items()
    }


def _formats(value: object, name: str) -> list[str]:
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
class CellStep(FixStep):
    """A remedy whose arguments have been checked."""

    column: Hashable = argument(checked_label)

    @property
    def is_row_local(self) -> bool:
        return "time" not in self.parameters

    def reads(self, frame: WorkingFrame) -> list[pd.Series] | None:
        keys = list(map(as_key, self.labels))
        return [frame.columns[key] for key in keys] if frame.columns.keys() >= set(keys) else None

    @property
    def remedy(self) -> Remedy:
        given = {
            name: value for name, value in self.given.items() if name not in ("column", "exact_decimals")
        }
        return Remedy(self.kind, self.column, given)

    def edit(self, frame: WorkingFrame) -> Edit:
        return {frame.key(self.column): self.remedy.mended(frame)}, None


@dataclass(frozen=True)
class Trim(CellStep):
    kind = "trim"

    def sentence(self) -> str:
        return f"Trim the spaces around {self.column}"


def _named(values: list[Scalar] | None) -> list[str]:
    return ["blank text" if value == "" else display.quoted(value) for value in values or ()]


def _beyond(low: float | None, high: float | None) -> list[str]:
    return [
        f"{word} {display.cell(end)}" for word, end in (("below", low), ("above", high)) if end is not None
    ]


@dataclass(frozen=True)
class Blank(CellStep):
    kind = "blank"
    values: list[Scalar] | None = argument(arguments.scalars, None)
    low: float | None = argument(arguments.optional_number, None)
    high: float | None = argument(arguments.optional_number, None)

    def __post_init__(self) -> None:
        if not self.values and self.low is None and self.high is None:
            raise errors.BadValue("blank needs values, low or high.")
        arguments.check_range(-math.inf if self.low is None else self.low, self.high)

    def sentence(self) -> str:
        which = [*_named(self.values), *_beyond(self.low, self.high)]
        return f"Blank {self.column} where it is {display.listing(which, 4, 'or')}"


@dataclass(frozen=True)
class Clip(CellStep):
    kind = "clip"
    low: float | None = argument(arguments.optional_number, None)
    high: float | None = argument(arguments.optional_number, None)

    def __post_init__(self) -> None:
        arguments.check_range(self.low, self.high)

    def sentence(self) -> str:
        return f"Clip {self.column} where it is {' or '.join(_beyond(self.low, self.high))}"


@dataclass(frozen=True)
class Map(CellStep):
    kind = "map"
    mapping: dict[Hashable, object] = argument(pairs)

    def __post_init__(self) -> None:
        for old, new in self.mapping.items():
            if self.mapping.get(new, new) != new:
                chain = f"{old!r} into {new!r}, and that into {self.mapping[new]!r}"
                raise errors.BadValue(f"mapping turns {chain}. Give the final value.")

    def sentence(self) -> str:
        noun = "spelling" if all(isinstance(old, str) for old in self.mapping) else "value"
        return f"Map {display.count(len(self.mapping), noun)} of {self.column}"


@dataclass(frozen=True)
class Correct(CellStep):
    kind = "correct"
    by: Hashable = argument(checked_label)
    table: dict[Hashable, object] = argument(pairs)
    fill_missing: bool = argument(arguments.flag, False)
    only_strays: bool = argument(arguments.flag, False)
    always: Sequence[Hashable] | None = argument(arguments.scalars, None)

    def __post_init__(self) -> None:
        if self.always and not self.only_strays:
            raise errors.BadValue("always lists the exceptions to only_strays. Give both, or neither.")

    @property
    def is_row_local(self) -> bool:
        return not self.only_strays

    def edited(self, changes: Mapping[str, object]) -> FixStep:
        """An entry that the user gave is meant for its whole group."""
        step = super().edited(changes)
        assert isinstance(step, Correct)
        if not step.only_strays or "always" in changes:
            return step
        own = [
            key for key, new in step.table.items() if key in (self.always or ()) or self.table.get(key) != new
        ]
        return replace(step, always=own or None)

    def spared(self, after: WorkingFrame) -> pd.Index:
        if not self.only_strays:
            return super().spared(after)
        values = after.read(self.column)
        return after.rows[differs(values, recipes.correct(values, after.read(self.by), self.table))]

    def sentence(self) -> str:
        return f"Correct {self.column} from {self.by}"


def _as_missing(markers: list[Scalar] | None) -> str:
    return f", and {display.listing(_named(markers), 4, 'or')} as missing" if markers else ""


@dataclass(frozen=True)
class ParseNumber(CellStep):
    kind, parses = "parse_number", "a number"
    decimal: str = argument(arguments.choice(".", ","), ".")
    units: dict[str, float] | None = argument(_factors, None)
    # For a pipeline, which must know a column's type before it has seen the values.
    exact_decimals: int | None = argument(arguments.optional_count, None)
    missing: list[Scalar] | None = argument(arguments.scalars, None)

    def sentence(self) -> str:
        scaled = [
            f"{display.quoted(unit)} × {display.cell(k)}" for unit, k in (self.units or {}).items() if k != 1
        ]
        scaling = f", with {display.listing(scaled)}" if scaled else ""
        return f"Parse {self.column} as numbers{scaling}{_as_missing(self.missing)}"


@dataclass(frozen=True)
class ParseDate(CellStep):
    kind, parses = "parse_date", "a date"
    formats: list[str] = argument(_formats)
    latest_year: int | None = argument(arguments.optional_count, None)
    exact_decimals: int | None = argument(arguments.optional_count, None)
    missing: list[Scalar] | None = argument(arguments.scalars, None)

    def __post_init__(self) -> None:
        if len({"%z" in spelling.lower() for spelling in self.formats}) > 1:
            raise errors.BadValue(
                "Either all formats have an offset (%z) or none: a column cannot hold both."
            )

    def sentence(self) -> str:
        until = f", with years up to {self.latest_year}" if self.latest_year else ""
        spelled = display.listing(self.formats)
        return f"Parse {self.column} as dates, by {spelled}{until}{_as_missing(self.missing)}"


@dataclass(frozen=True)
class BlankSpikes(CellStep):
    kind = "blank_spikes"
    time: Hashable = argument(checked_label)
    size: float = argument(arguments.optional_number)
    groups: list[Hashable] | None = argument(checked_labels, None)

    def __post_init__(self) -> None:
        if self.size <= 0:
            raise errors.BadValue(f"size must be above 0, not {self.size!r}.")

    def sentence(self) -> str:
        return f"Blank the spikes of over {display.cell(self.size)} in {self.column}"


@dataclass(frozen=True)
class BlankFlat(CellStep):
    kind = "blank_flat"
    time: Hashable = argument(checked_label)
    max_rows: int = argument(arguments.optional_count)
    groups: list[Hashable] | None = argument(checked_labels, None)
    ignore: list[Scalar] | None = argument(arguments.scalars, None)

    def sentence(self) -> str:
        return f"Blank the repeats where {self.column} is flat for over {display.count(self.max_rows, 'row')}"

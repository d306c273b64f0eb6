"""A step, which is a repair or a fill: how it is run, and the code that does the same."""

import threading
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import TypeAlias

from dqlab.common import display
from dqlab.common.progress import ProgressOption
from dqlab.common.types import TableLike
from dqlab.imputation.filling import bounding_rules
from dqlab.imputation.methods import Methods
from dqlab.imputation.result import Imputation
from dqlab.quality import DataQuality
from dqlab.repair.cleaning import Cleaning
from dqlab.repair.fix import to_given
from dqlab.repair.fixes import Fixes
from dqlab.state.options import Options
from dqlab.state.state import State
from dqlab.table.labels import INDEX, ColumnKey
from dqlab.validation.accepted.rulebook import book_of
from dqlab.validation.code import literal
from dqlab.validation.rule import Rule

# The options that an imputer's values can depend on.
_READ_BY_IMPUTERS = ("time", "window", "window_rows", "tz", "by", "key", "meanings", "structure")


@dataclass(frozen=True)
class RepairStep:
    fixes: Fixes

    def __str__(self) -> str:
        if len(self.fixes) == 1:
            return str(self.fixes[0])
        return f"Repair with {display.count(len(self.fixes), 'fix')}"

    def run(self, data: TableLike, progress: ProgressOption, cancel: threading.Event | None) -> Cleaning:
        return DataQuality(data).clean(self.fixes)

    def code(self) -> list[str]:
        entries = [f"    {literal(to_given(fix))}," for fix in self.fixes]
        return ["data = dq.clean(dqlab.Fixes([", *entries, "])).data"]


@dataclass(frozen=True)
class FillStep:
    """It keeps the `options` and `rules` that it was made under, so later changes of them alter no value.

    Fills in a row on the same terms are one call of `impute`, so that none takes another's estimates for
    observed values. `earlier` has the methods of those that this one joins. No imputer reads the `target`.
    """

    column: ColumnKey
    method: str
    online: bool = False
    add_rows: bool = False
    budget: float = field(default=30.0, compare=False)
    target: ColumnKey | None = None
    options: Mapping[str, object] = field(default_factory=dict)
    rules: tuple[Rule, ...] = ()
    earlier: Mapping[ColumnKey, str] = field(default_factory=dict)

    def __str__(self) -> str:
        return display.printable(f"Fill {self.column} with {self.method}")

    @property
    def methods(self) -> dict[ColumnKey, str]:
        return {**self.earlier, self.column: self.method}

    def under(self, state: State) -> "FillStep":
        return replace(self, options=_options_of(state), rules=book_of(state).accepted)

    def following(self, step: "Step") -> "FillStep":
        if not isinstance(step, FillStep) or self.column in step.methods:
            return self
        is_alike = replace(step, column=self.column, method=self.method, earlier={}) == self
        return replace(self, earlier=step.methods) if is_alike else self

    def run(self, data: TableLike, progress: ProgressOption, cancel: threading.Event | None) -> Imputation:
        dq = DataQuality(data)
        dq._configure(self.options)
        return dq.accept(self._bounds).impute(
            method=dict[Hashable, Methods](self.methods.items()),
            online=self.online,
            add_rows=self.add_rows,
            by_meaning=True,
            exclude=None if self.target is None else [self.target],
            budget=self.budget,
            progress=progress,
            cancel=cancel,
        )

    def code(self) -> list[str]:
        methods = {_label(key): method for key, method in self.methods.items()}
        terms: dict[str, object] = {name: True for name in ("online", "add_rows") if getattr(self, name)}
        if self.target is not None:
            terms["exclude"] = [_label(self.target)]
        return [
            *([f"dq.configure({_keywords(self.options)})"] if self.options else []),
            *(f"dq.accept(dqlab.{rule.code})" for rule in self._bounds),
            f"data = dq.impute({_keywords({'method': methods, **terms, 'by_meaning': True})}).data",
        ]

    @property
    def _bounds(self) -> list[Rule]:
        return [rule for key in self.methods for rule in bounding_rules(self.rules, key)]


Step: TypeAlias = RepairStep | FillStep


def joined(step: Step) -> int:
    """How many of the steps just before it this one does again, in its own call."""
    return len(step.earlier) if isinstance(step, FillStep) else 0


def _options_of(state: State) -> dict[str, object]:
    """As keywords. The time column is named, since a step may add a second column of timestamps."""
    given, defaults = state.options.given(), Options().given()
    if (time := state.layout.time) is not None:
        given["time"] = "index" if time == INDEX else time
    plain = {
        "time": _label(given["time"]),
        "by": list(map(_label, given["by"])),
        "key": list(map(_label, given["key"])),
        "meanings": {_label(column): meaning for column, meaning in given["meanings"]},
    }
    return {name: plain.get(name, given[name]) for name in _READ_BY_IMPUTERS if given[name] != defaults[name]}


def _label(column: Hashable) -> Hashable:
    return column.label if isinstance(column, ColumnKey) and not column.occurrence else column


def _keywords(given: Mapping[str, object]) -> str:
    return ", ".join(f"{name}={literal(value)}" for name, value in given.items())

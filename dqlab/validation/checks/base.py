"""The two sorts of check: of rows, and of batches. A check's fields are the arguments of its rule."""

from collections.abc import Callable
from dataclasses import MISSING, dataclass, field, fields
from typing import Any, ClassVar, NamedTuple

import numpy as np

from dqlab.common import display, errors
from dqlab.summaries.request import SummaryRequest
from dqlab.validation.arguments import Parser
from dqlab.validation.context import ROWS_GONE, NotEvaluated, ValidationContext
from dqlab.validation.segments import Segments

KINDS: dict[str, type["Check"]] = {}


def argument(parse: Parser, default: Any = MISSING) -> Any:
    return field(default=default, metadata={"parse": parse})


class Marks(NamedTuple):
    """The positions of the rows that break a rule. `tested` masks those it applies to; None is all."""

    failing: np.ndarray
    tested: np.ndarray | None = None
    remark: str = ""


class Readings(NamedTuple):
    """For each part: whether it is `known` if it is `failing`, and what was `observed`.

    `told` puts one part's finding into words.
    """

    known: np.ndarray
    failing: np.ndarray
    observed: Any
    told: Callable[[int], str]


@dataclass(frozen=True)
class WithArguments:
    """Its fields are made by `argument`."""

    @property
    def parameters(self) -> dict[str, Any]:
        return {own.name: getattr(self, own.name) for own in fields(self)}

    @property
    def given(self) -> dict[str, Any]:
        """The parameters that differ from their defaults."""
        return {own.name: held for own in fields(self) if (held := getattr(self, own.name)) != own.default}


@dataclass(frozen=True)
class Check(WithArguments):
    """`positional` fields are written with no keyword in code.

    In one that `is_row_local`, a row's verdict depends on no other row.
    """

    kind: ClassVar[str]
    positional: ClassVar[tuple[str, ...]] = ("column",)
    is_row_local: ClassVar[bool] = False
    why_unjudged: ClassVar[str] = "The statistic is undefined for them, as it may be if they are all equal."

    def __init_subclass__(cls) -> None:
        if "kind" in vars(cls):
            KINDS[cls.kind] = cls

    @classmethod
    def built(cls, given: dict[str, Any]) -> "Check":
        for own in fields(cls):
            if own.default is MISSING and given.get(own.name) is None:
                raise errors.BadValue(f"{cls.kind} needs {own.name}.")
        parsers = {own.name: own.metadata["parse"] for own in fields(cls)}
        parsed = {name: parsers[name](value, name) for name, value in given.items() if value is not None}
        return cls(**{name: value for name, value in parsed.items() if value not in ([], {})})

    @property
    def labels(self) -> list[Any]:
        """The columns that it cannot do without."""
        held = self.parameters
        single = [held[name] for name in ("column", "left", "right", "dependent", "target") if name in held]
        return [*(held.get("columns") or ()), *single]

    @property
    def reads_all_columns(self) -> bool:
        return False

    @property
    def spelled_labels(self) -> list[Any]:
        """The columns that it holds against text. In a file it sees them as they are written."""
        return []

    def view_of(self, sheet: ValidationContext) -> ValidationContext:
        """The sheet as it reads it. A check of numbers or dates reads them in a column of text too."""
        return sheet

    @property
    def topic(self) -> Any:
        """What sets it apart from others of its kind on the same columns, whatever their bounds."""
        return None

    def sentence(self) -> str:
        raise NotImplementedError

    def needs(self, sheet: ValidationContext) -> list[SummaryRequest]:
        return []

    def check_options(self, options: dict[str, Any]) -> None:
        """Refuses the options that could have no effect on this check."""

    def refuse(self, options: dict[str, Any], names: tuple[str, ...], why: str) -> None:
        if unfit := [name for name in names if name in options]:
            raise errors.BadValue(f"This {self.kind} rule cannot take {unfit[0]}: {why}")


class RowCheck(Check):
    def marks(self, parts: Segments) -> Marks:
        raise NotImplementedError

    def counts_without_rows(self, parts: Segments) -> tuple[np.ndarray, np.ndarray]:
        """Each part's tested and failing rows, if the summaries can tell."""
        raise NotEvaluated(ROWS_GONE)

    def is_undercounted(self, parts: Segments) -> Any:
        """The parts that may have more failing rows than `counts_without_rows` finds."""
        return False

    def check_options(self, options: dict[str, Any]) -> None:
        if "window" not in options.get("per", {}):
            self.refuse(options, ("per",), "it judges rows, so per needs a time and a window.")


class BatchCheck(Check):
    """A band bounds a statistic, which is less steady in a short batch."""

    is_band: ClassVar[bool] = True

    @property
    def suits_any_rows(self) -> bool:
        """Whether its bounds also fit rows that are no window, as those of a mean do and of a sum do not."""
        return False

    def readings(self, parts: Segments) -> Readings:
        raise NotImplementedError

    def readings_at(self, parts: Segments, fill: np.ndarray) -> Readings:
        """With bounds that fit each part's size. `fill` is its window's share of the usual rows, up to 1."""
        return self.readings(parts)

    def excused_if_cut_off(self, parts: Segments) -> Any:
        """The parts whose reading may be off only because the data starts or stops inside their window."""
        return False

    def check_options(self, options: dict[str, Any]) -> None:
        if "by" not in options and "window" not in options.get("per", {}):
            why = "it tolerates windows or groups, and has none. Add by or per, or widen its bounds."
            self.refuse(options, ("max_share", "max_count"), why)


def named(labels: list[Any]) -> str:
    return str(labels[0]) if len(labels) == 1 else f"({', '.join(map(str, labels))})"


def as_listed(value: Any) -> str:
    return display.quoted(value) if isinstance(value, str) else display.exact(value)


def spelled_range(low: Any, high: Any, spell: Callable[[Any], str] = display.exact) -> str:
    if low is None or high is None:
        return f"at least {spell(low)}" if high is None else f"at most {spell(high)}"
    return spell(low) if low == high else f"between {spell(low)} and {spell(high)}"

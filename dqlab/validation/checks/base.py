"""The interface of checks: what one declares to the executor, and the two sorts, of rows and of batches.

A check's fields are the arguments of its rule. A subclass with a `kind` is registered by being defined.
"""

import enum
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import MISSING, dataclass, field, fields
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from dqlab.common import display, errors
from dqlab.common.arguments import Bound, Parser
from dqlab.common.registry import Registry
from dqlab.summaries.request import SummaryRequest
from dqlab.validation.context import ROWS_GONE, NotEvaluated, ValidationContext
from dqlab.validation.segments import Segments

KINDS: Registry[type["Check"]] = Registry("rule")


def argument(parse: Parser, default: object = MISSING) -> Any:
    return field(default=default, metadata={"parse": parse})


class CheckScope(enum.Enum):
    """What a check must see at once. That is also its state on a block, which merges with the next's."""

    ROW = "one row; the state is the counts, and the positions of the failing rows"
    KEY = "the rows that share a key; the state is a hash for each row"
    COLUMNS = "all rows in order; the state is the columns that it reads"
    SUMMARY = (
        "the whole batch; the state is the summaries of its columns, or the columns if those cannot tell"
    )
    SCHEMA = "no rows; the state is the names and kinds of the columns"


class ForeignTable(NamedTuple):
    """Another table that a check reads: its name, and which of its columns each of ours must be in."""

    name: str
    pairs: list[tuple[Hashable, Hashable]]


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
    observed: np.ndarray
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
    """What one kind of rule tests. Other code asks these declarations, and never for the class.

    In code, `positional` fields are written with no keyword, and `columns` one by one if it
    `spreads_columns`. `example` has the arguments with which the conformance tests run it, on columns of
    numbers called "x" and "y".
    """

    kind: ClassVar[str]
    scope: ClassVar[CheckScope]
    marks_rows: ClassVar[bool]
    positional: ClassVar[tuple[str, ...]] = ("column",)
    spreads_columns: ClassVar[bool] = False
    bounds_row_count: ClassVar[bool] = False
    example: ClassVar[Mapping[str, object]] = {"column": "x"}
    why_unjudged: ClassVar[str] = "The statistic is undefined for them, as it may be if they are all equal."

    def __init_subclass__(cls) -> None:
        if "kind" in vars(cls):
            KINDS.define(cls.kind, cls)

    @classmethod
    def built(cls, given: Mapping[str, object]) -> "Check":
        for own in fields(cls):
            if own.default is MISSING and given.get(own.name) is None:
                raise errors.BadValue(f"{cls.kind} needs {own.name}.")
        parsers = {own.name: own.metadata["parse"] for own in fields(cls)}
        parsed = {name: parsers[name](value, name) for name, value in given.items() if value is not None}
        return cls(**{name: value for name, value in parsed.items() if value not in ([], {})})

    @property
    def labels(self) -> list[Hashable]:
        """The columns that it cannot do without."""
        held = self.parameters
        single = [held[name] for name in ("column", "left", "right", "dependent", "target") if name in held]
        return [*(held.get("columns") or ()), *single]

    @property
    def reads_all_columns(self) -> bool:
        return False

    @property
    def spelled_labels(self) -> list[Hashable]:
        """The columns that it holds against text. In a file it sees them as they are written."""
        return []

    @property
    def compared_labels(self) -> list[list[Hashable]]:
        """The pairs of columns that it holds against each other, as values even if both are text."""
        return []

    @property
    def comparisons(self) -> list[tuple[str, Bound]]:
        """For a range of values: the sign and bound of each end. Repairs and imputed values keep to it."""
        return []

    @property
    def stated_kinds(self) -> dict[Hashable, str]:
        """The kinds that it says columns are of. A file's reader and the SQL exports follow them."""
        return {}

    @property
    def listed_labels(self) -> list[Hashable]:
        """The columns whose absence it reports itself."""
        return []

    @property
    def foreign_table(self) -> ForeignTable | None:
        return None

    @property
    def remembered_key(self) -> list[Hashable]:
        """The columns whose values in earlier batches it needs."""
        return []

    def over_all_batches(self) -> Self | None:
        """The same check with a `remembered_key`, if it can have one and has none."""
        return None

    def user_functions(self) -> dict[str, Callable[..., object]]:
        """The user's code that it runs, by name."""
        return {}

    def view_of(self, sheet: ValidationContext) -> ValidationContext:
        """The sheet as it reads it. A check of numbers or dates reads them in a column of text too."""
        return sheet

    @property
    def reads_text_as_values(self) -> bool:
        return type(self).view_of is not Check.view_of

    @property
    def topic(self) -> object:
        """What sets it apart from others of its kind on the same columns, whatever their bounds."""
        return None

    def sentence(self) -> str:
        raise NotImplementedError

    def needs(self, sheet: ValidationContext) -> list[SummaryRequest]:
        return []

    def check_options(self, options: Mapping[str, object]) -> None:
        """Refuses the options that could have no effect on this check."""

    def refuse(self, options: Mapping[str, object], names: tuple[str, ...], why: str) -> None:
        if unfit := [name for name in names if name in options]:
            raise errors.BadValue(f"This {self.kind} rule cannot take {unfit[0]}: {why}")


class RowCheck(Check):
    """It finds the rows that break it. A narrower `scope` than the default spares time and memory."""

    scope = CheckScope.COLUMNS
    marks_rows = True

    def marks(self, parts: Segments) -> Marks:
        raise NotImplementedError

    def marks_by_kept_rows(self, parts: Segments) -> Marks | None:
        """What it can still tell when `marks` lacks some earlier batches."""
        return None

    def key_hashes(self, sheet: ValidationContext) -> np.ndarray:
        """For the scope of keys: one or more lines with a hash for each row, and 0 for an untested one."""
        raise NotImplementedError

    def failing_by_keys(self, blocks: Sequence[np.ndarray]) -> np.ndarray:
        """For the scope of keys: the positions of the failing rows, from each block's `key_hashes`."""
        raise NotImplementedError

    def counts_without_rows(self, parts: Segments) -> tuple[np.ndarray, np.ndarray]:
        """Each part's tested and failing rows, if the summaries can tell."""
        raise NotEvaluated(ROWS_GONE)

    def is_undercounted(self, parts: Segments) -> bool | np.ndarray:
        """The parts that may have more failing rows than `counts_without_rows` finds."""
        return False

    def check_options(self, options: Mapping[str, object]) -> None:
        if not _has_windows(options):
            self.refuse(options, ("per",), "it judges rows, so per needs a time and a window.")


class BatchCheck(Check):
    """It judges a batch as a whole. A band bounds a statistic, which is less steady in a short batch."""

    scope = CheckScope.SUMMARY
    marks_rows = False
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

    def excused_if_cut_off(self, parts: Segments) -> bool | np.ndarray:
        """The parts whose reading may be off only because the data starts or stops inside their window."""
        return False

    def check_options(self, options: Mapping[str, object]) -> None:
        if "by" not in options and not _has_windows(options):
            why = "it tolerates windows or groups, and has none. Add by or per, or widen its bounds."
            self.refuse(options, ("max_share", "max_count"), why)


def _has_windows(options: Mapping[str, object]) -> bool:
    return isinstance(per := options.get("per"), Mapping) and "window" in per


def named(labels: Sequence[object]) -> str:
    return str(labels[0]) if len(labels) == 1 else f"({', '.join(map(str, labels))})"


def as_listed(value: object) -> str:
    return display.quoted(value) if isinstance(value, str) else display.exact(value)


def spelled_range(
    low: Bound | None, high: Bound | None, spell: Callable[[Bound], str] = display.exact
) -> str:
    if low is None or high is None:
        return f"at least {spell(low)}" if high is None else f"at most {spell(high)}"
    return spell(low) if low == high else f"between {spell(low)} and {spell(high)}"

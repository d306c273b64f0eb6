"""The interface of checks: what one declares, and the two sorts, of rows and of batches.

A check's fields are the arguments of its rule. A subclass with a `kind` is registered by being defined.
"""

import enum
import functools
import inspect
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import MISSING, dataclass, fields
from typing import TYPE_CHECKING, ClassVar, NamedTuple, Self

import numpy as np

from dqlab.common import display, errors
from dqlab.common.arguments import Bound
from dqlab.common.registry import Registry
from dqlab.summaries.request import SummaryRequest
from dqlab.table.expressions.tree import Node
from dqlab.validation.arguments import (
    Argument,
    WithArguments,
    checked_label,
    described,
)
from dqlab.validation.arguments import argument as argument
from dqlab.validation.data import where
from dqlab.validation.data.context import ROWS_GONE, NotEvaluated, ValidationContext
from dqlab.validation.data.segments import Segments

if TYPE_CHECKING:
    from dqlab.validation.rule import Rule

KINDS: Registry[type["Check"]] = Registry("rule")
# The function of `dqlab.rules` that makes each kind.
FUNCTIONS: dict[str, Callable[..., "Rule"]] = {}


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

    `told` puts one part's finding into words. `band` gives its bounds, if those change with the calendar.
    """

    known: np.ndarray
    failing: np.ndarray
    observed: np.ndarray
    told: Callable[[int], str]
    band: Callable[[int], tuple[object, object]] | None = None


@dataclass(frozen=True)
class Check(WithArguments):
    """What one kind of rule tests. Other code asks these declarations, and never for the class."""

    kind: ClassVar[str]
    scope: ClassVar[CheckScope]
    marks_rows: ClassVar[bool]
    # What a form calls it, if a form can make it, and whether that offers to judge each window.
    title: ClassVar[str] = ""
    suggests_per: ClassVar[bool] = False
    # The arguments with which the conformance tests run it, on columns of numbers called "x" and "y".
    example: ClassVar[Mapping[str, object]] = {"column": "x"}
    why_unjudged: ClassVar[str] = "The statistic is undefined for them, as it may be if they are all equal."
    why_not_in_sql: ClassVar[str] = "SQL has no such constraint."
    # It is exported to pandera, as every check with a `predicate` is.
    suits_pandera: ClassVar[bool] = False
    bounds_row_count: ClassVar[bool] = False
    # Its bounds may be on a count or a sum, which several batches together would exceed.
    may_add_up: ClassVar[bool] = False
    # Its result moves with the time of day alone.
    reads_clock: ClassVar[bool] = False
    # It speaks of all the data at once, and would say something else of one window.
    is_of_all_rows: ClassVar[bool] = False
    # A few rows that break it are common in good data, so a suggestion may tolerate some.
    has_natural_exceptions: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        if "kind" in vars(cls):
            KINDS.define(cls.kind, cls)

    @classmethod
    def built(cls, given: Mapping[str, object]) -> "Check":
        for own in fields(cls):
            if own.default is MISSING and given.get(own.name) is None:
                raise errors.BadValue(f"{cls.kind} needs {own.name}.")
        parsers = cls.parsers()
        parsed = {name: parsers[name](value, name) for name, value in given.items() if value is not None}
        return cls(**{name: value for name, value in parsed.items() if value not in ([], {})})

    @classmethod
    @functools.cache
    def positional(cls) -> dict[str, bool]:
        """The arguments that code gives with no keyword, and whether each is spread, as `*columns` is."""
        own = inspect.signature(FUNCTIONS[cls.kind]).parameters.values()
        return {one.name: one.kind is one.VAR_POSITIONAL for one in own if one.default is one.empty}

    @classmethod
    def described(cls) -> tuple[Argument, ...]:
        """Its arguments, in the order of its function's."""
        order = list(inspect.signature(FUNCTIONS[cls.kind]).parameters)
        listed = sorted(fields(cls), key=lambda own: order.index(own.name))
        return tuple(described(own, is_positional=own.name in cls.positional()) for own in listed)

    def sentence(self) -> str:
        raise NotImplementedError

    @property
    def short_name(self) -> str:
        return self.kind

    @property
    def topic(self) -> object:
        """What sets it apart from others of its kind on the same columns, whatever their bounds."""
        return None

    def check_options(self, options: Mapping[str, object]) -> None:
        """Refuses the options that could have no effect on this check."""

    def refuse(self, options: Mapping[str, object], names: tuple[str, ...], why: str) -> None:
        if unfit := [name for name in names if name in options]:
            raise errors.BadValue(f"This {self.kind} rule cannot take {unfit[0]}: {why}")

    # What it demands. The exports, suggestions, repairs and imputers follow these.

    @property
    def predicate(self) -> Node | None:
        """What is true of a good row that has all of its `labels`, if an expression can say so."""
        return None

    @functools.cached_property
    def condition(self) -> where.Condition | None:
        return where.Condition(root, self.kind) if (root := self.predicate) else None

    def expression(self, text: str) -> Node:
        """A `predicate` from text in which the names are those of its arguments, as in "column > low"."""
        columns = [name for name, parse in self.parsers().items() if parse is checked_label]
        return where.filled_in(text, self.parameters, columns)

    @property
    def comparisons(self) -> list[tuple[str, Bound]]:
        """For a range of values: the sign and bound of each end."""
        return []

    @property
    def required_labels(self) -> list[Hashable]:
        """The columns in which no value may be missing."""
        return []

    @property
    def unique_key(self) -> list[Hashable]:
        """The columns in which no two rows may agree."""
        return []

    @property
    def dependency(self) -> tuple[list[Hashable], Hashable] | None:
        """Some columns, and another in which the rows that agree in those must agree too."""
        return None

    @property
    def foreign_table(self) -> ForeignTable | None:
        return None

    @property
    def stated_kinds(self) -> dict[Hashable, str]:
        """The kinds that it says columns are of. A file's reader follows them too."""
        return {}

    @property
    def integer_labels(self) -> list[Hashable]:
        """Those of its `stated_kinds` whose numbers must be whole."""
        return []

    @property
    def listed_labels(self) -> list[Hashable]:
        """The columns whose absence it reports itself."""
        return []

    def is_implied_by(self, other: "Check") -> bool:
        """Whether it adds too little to another check to be worth suggesting."""
        return False

    # What it reads. The executor follows these.

    @property
    def labels(self) -> list[Hashable]:
        """The columns that it cannot do without."""
        single = (getattr(self, name) for name, parse in self.parsers().items() if parse is checked_label)
        return [*(getattr(self, "columns", None) or ()), *(label for label in single if label is not None)]

    @property
    def reads_all_columns(self) -> bool:
        return False

    @property
    def spelled_labels(self) -> list[Hashable]:
        """The columns that it holds against text. In a file it sees them as they are written."""
        return self.condition.spelled_labels() if self.condition else []

    @property
    def value_labels(self) -> list[Hashable]:
        """The columns that it reads as numbers or dates, even where they are text."""
        return self.condition.value_labels() if self.condition else []

    def view_of(self, context: ValidationContext) -> ValidationContext:
        """The rows as it reads them."""
        return context.respelled(self.value_labels)

    @property
    def reads_text_as_values(self) -> bool:
        return bool(self.value_labels) or type(self).view_of is not Check.view_of

    def needs(self, context: ValidationContext) -> list[SummaryRequest]:
        return []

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

    @property
    def outside_needs(self) -> list[str]:
        """In words, the tables and the user's definitions that it finds by name."""
        return []


class RowCheck(Check):
    """It finds the rows that break it. A narrower `scope` than the default spares time and memory."""

    scope = CheckScope.COLUMNS
    marks_rows = True

    def marks(self, parts: Segments) -> Marks:
        """A check with a `predicate` needs its own only to be quicker, or to read more kinds of values."""
        if self.condition is None:
            raise NotImplementedError(f"{self.kind} needs a predicate or marks.")
        tested = parts.context.complete(self.labels)
        return Marks(np.flatnonzero(tested & ~self.condition.mask(parts.context.column)), tested)

    def marks_by_kept_rows(self, parts: Segments) -> Marks | None:
        """What it can still tell when `marks` lacks some earlier batches."""
        return None

    def key_hashes(self, context: ValidationContext) -> np.ndarray:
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

    def readings(self, parts: Segments, fill: np.ndarray) -> Readings:
        """`fill` is each part's window's share of the usual rows, up to 1, for bounds that fit its size."""
        raise NotImplementedError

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

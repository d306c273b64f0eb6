"""Arithmetic between columns: a formula, and its test on the rows within the rounding that they show."""

import math
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import NamedTuple, TypeAlias

import numpy as np

from dqlab.detectors.finding import Expectation
from dqlab.table.expressions.tree import as_name
from dqlab.table.labels import ColumnKey

Values: TypeAlias = Mapping[ColumnKey, np.ndarray]

# A formula holds on this many rows, and is broken by at most this share of them.
FEWEST_ROWS, MOST_BROKEN = 30, 0.06
# Mixing up any one of its columns must break this many more rows, and this many times as many.
_FEWEST_TELLING, _BEYOND_CHANCE = 10, 6
# Single precision keeps about seven digits.
_FLOAT_ERROR, _MOST_DECIMALS = 3e-7, 8
_MOST_EXACT_VALUES, _FINEST_STEP, _MARGIN = 20, 5e-5, 2
# Rounding shows in over this share of the rows, and explains at most this share of a column's spread.
# A factor that was fitted to the rows could hide more.
_FEW_ROUNDED, _COARSEST, _COARSEST_IF_FITTED = 0.01, 0.15, 0.04
# In seconds: months and years differ from their mean lengths by up to two days.
DAY = 86_400
_LONG_UNIT, _CALENDAR_ERROR = 28 * DAY, 2 * DAY
EXACT, LAST_DIGIT, ROUNDED_TERMS = range(3)


@dataclass(eq=False)
class Quantity:
    """A column as floats, with NaN where it has none. Times and durations are in seconds.

    `read` gives those at some positions. Most columns are in no formula, and so are never read whole.
    """

    rows: int
    read: Callable[[np.ndarray | slice], np.ndarray]
    is_time: bool = False
    is_duration: bool = False
    is_clock: bool = False  # A time of day, with no date.

    @classmethod
    def of(cls, values: np.ndarray, **traits: bool) -> "Quantity":
        return cls(len(values), values.__getitem__, **traits)

    @cached_property
    def values(self) -> np.ndarray:
        return self.read(slice(None))

    @cached_property
    def step(self) -> float:
        """The last decimal place that nearly all of its values are rounded to."""
        some = self.values[:: max(len(self.values) // 2000, 1)]
        some = some[np.isfinite(some) & (some != 0)]
        if self.is_time or not len(some):
            return 0
        for decimals in range(_MOST_DECIMALS):
            if np.mean(np.abs(some - some.round(decimals)) <= np.abs(some) * _FLOAT_ERROR / 4) >= 0.98:
                # Millions with cents would pass for whole numbers in single precision.
                return 0.01 if not decimals and np.mean(some % 1 != 0) > 0.02 else 10.0**-decimals
        return 0

    @cached_property
    def error(self) -> float:
        """What rounding may have cost a value. A few distinct ones, such as quantities, are exact."""
        some = self.values[:: max(len(self.values) // 2000, 1)]
        return self.step / 2 if len(np.unique(some)) > _MOST_EXACT_VALUES else 0


class Term(NamedTuple):
    """The product of some columns, or with a `scale`, 1 + scale × a column, as for a discount or a tax."""

    keys: tuple[ColumnKey, ...]
    scale: float = 0

    def of(self, values: Values) -> np.ndarray:
        product = reduce(operator.mul, [values[key] for key in self.keys])
        return 1 + self.scale * product if self.scale else product

    def __str__(self) -> str:
        product = " * ".join(as_name(str(key)) for key in self.keys)
        if not self.scale:
            return product
        divisor = "" if abs(self.scale) == 1 else f" / {1 / abs(self.scale):g}"
        return f"(1 {'+' if self.scale > 0 else '-'} {product}{divisor})"


@dataclass(frozen=True)
class Formula:
    """`target` is given by terms, each with its coefficient or power, and a constant."""

    target: ColumnKey
    terms: tuple[tuple[Term, int], ...]
    constant: float

    @property
    def keys(self) -> list[ColumnKey]:
        return [self.target, *(key for term, _ in self.terms for key in term.keys)]

    def of(self, values: Values) -> np.ndarray:
        raise NotImplementedError

    def _signed_sum(self, values: Values) -> np.ndarray:
        return reduce(operator.add, [sign * term.of(values) for term, sign in self.terms])

    def _joined(self, start: str, plus: str, minus: str) -> str:
        text = start
        for term, power in sorted(self.terms, key=lambda entry: entry[1] < 0):
            own = f"{term} ** {abs(power)}" if abs(power) > 1 else str(term)
            text = f"{text} {plus if power > 0 else minus} {own}" if text else own
        return text

    @property
    def _has_a_first_term(self) -> bool:
        return any(power > 0 for _, power in self.terms)


class Sum(Formula):
    def of(self, values: Values) -> np.ndarray:
        return self._signed_sum(values) + self.constant

    def __str__(self) -> str:
        if not self._has_a_first_term:
            return self._joined(f"{self.constant:.12g}", "+", "-")
        offset = f" {'+' if self.constant > 0 else '-'} {abs(self.constant):.12g}" if self.constant else ""
        return self._joined("", "+", "-") + offset


class Product(Formula):
    def of(self, values: Values) -> np.ndarray:
        return (
            np.prod([term.of(values) ** float(power) for term, power in self.terms], axis=0) * self.constant
        )

    def __str__(self) -> str:
        is_plain = self.constant == 1 and self._has_a_first_term
        return self._joined("" if is_plain else f"{self.constant:.12g}", "*", "/")


class Elapsed(Formula):
    """The time between two columns, in units of `constant` seconds."""

    def of(self, values: Values) -> np.ndarray:
        return self._signed_sum(values) / self.constant

    def __str__(self) -> str:
        divisor = "" if self.constant == 1 else f" / {self.constant:.12g}"
        return f"seconds({self._joined('', '+', '-')}){divisor}"


class OnTheClock(Elapsed):
    """The time between two times of day, which may pass midnight. No expression can state it."""

    def of(self, values: Values) -> np.ndarray:
        return super().of(values) % (DAY / self.constant)

    def __str__(self) -> str:
        return f"the time from {self.terms[0][0]} to {self.terms[1][0]}"


@dataclass(frozen=True)
class Age(Elapsed):
    """The time from a column to one moment, in seconds since 1970. No expression can state it."""

    until: float

    def of(self, values: Values) -> np.ndarray:
        return super().of(values) + self.until / self.constant

    def __str__(self) -> str:
        return f"the years since {self.terms[0][0]}"


class Fit(NamedTuple):
    """A formula that holds. Arrays are over rows, and no row that holds is off by over `tolerance`."""

    formula: Formula
    expected: np.ndarray
    is_broken: np.ndarray
    tested: int
    rounding: int
    tolerance: float
    is_duration: bool
    stops_at_zero: bool

    @property
    def expectation(self) -> Expectation | None:
        """None if an expression cannot name the columns."""
        if not all(
            isinstance(key.label, str) and not key.occurrence and "`" not in key.label
            for key in self.formula.keys
        ):
            return None
        if isinstance(self.formula, Age | OnTheClock):
            return None
        target = Term((self.formula.target,))
        due = f"greatest({self.formula}, 0)" if self.stops_at_zero else self.formula
        statement = f"{f'seconds({target})' if self.is_duration else target} == {due}"
        return Expectation("holds", {"statement": statement, "tolerance": self.tolerance or None})


def fitted(formula: Formula, columns: Mapping[ColumnKey, Quantity], rows: np.ndarray | slice) -> Fit | None:
    """With the least rounding that explains these rows. None if it fails, or might hold by chance."""
    values = {key: columns[key].values[rows] for key in formula.keys}
    expected = formula.of(values)
    is_tested = np.isfinite(values[formula.target] - expected)
    values = {key: own[is_tested] for key, own in values.items()}
    actual = values[formula.target]
    if len(actual) < FEWEST_ROWS or not actual.any():
        return None
    gap, limits = np.abs(actual - expected[is_tested]), _limits(formula, columns, values)
    counts = [int(np.count_nonzero(gap > limit)) for limit in limits]
    if counts[-1] > MOST_BROKEN * len(gap):
        return None
    # Rounding shows in many rows. Where it would explain only a few, they are wrong.
    few, is_of_counts = _FEW_ROUNDED * len(gap), all(columns[key].step == 1 for key in values)
    allowed = (few if is_of_counts else 0, few, 0)
    rounding = next(at for at, most in enumerate(allowed) if counts[at] - counts[-1] <= most)
    limit, step = limits[rounding], columns[formula.target].step
    if (rounding != EXACT and _is_coarse(formula, actual, limit)) or not _is_telling(
        formula, values, limit, counts[rounding]
    ):
        return None
    # A row just beyond a limit that is itself an estimate is not wrong, and nor is one that stops at 0.
    limit = limit * (_MARGIN if rounding == ROUNDED_TERMS or step < _FINEST_STEP else 1)
    is_off = gap > limit
    is_broken = np.zeros(len(expected), dtype=bool)
    is_clipped = is_off & (actual == 0) & (expected[is_tested] < 0) & (actual.min() == 0)
    is_broken[is_tested] = is_off & ~is_clipped
    tolerance = _tolerance(gap[~is_off].max(), limit[~is_off].max(), rounding, step)
    if step >= _FINEST_STEP:
        # An age is rounded down, which shows as a bias.
        bias = np.median(actual - expected[is_tested]) if rounding == LAST_DIGIT else 0
        expected = (expected + bias).round(-round(math.log10(step)))
    return Fit(
        formula,
        expected,
        is_broken,
        len(gap),
        rounding,
        tolerance,
        columns[formula.target].is_duration,
        bool(is_clipped.any()),
    )


def _limits(formula: Formula, columns: Mapping[ColumnKey, Quantity], values: Values) -> list[np.ndarray]:
    """How far each row may be off, for each degree of rounding."""
    step, expected = columns[formula.target].step, formula.of(values)
    terms = [term.of(values) for term, _ in formula.terms] if isinstance(formula, Sum) else []
    noise = np.abs([values[formula.target], *terms]).sum(axis=0) * _FLOAT_ERROR
    # Large amounts with cents are not in single precision, which could not hold them. Unrounded numbers
    # may be, and may be differences that have lost more digits.
    if step >= _FINEST_STEP:
        noise = np.minimum(noise, step / 10)
    else:
        noise = np.maximum(noise * 10, np.median(np.abs(values[formula.target])) * _FINEST_STEP)
    if isinstance(formula, Elapsed) and formula.constant > _LONG_UNIT:
        step += _CALENDAR_ERROR / formula.constant
    rounded = [key for key in formula.keys[1:] if columns[key].error]
    moved = (formula.of({**values, key: values[key] + columns[key].error}) for key in rounded)
    inherited = sum(np.fmax(np.abs(one - expected), 0) for one in moved)
    return [noise, noise + step, noise + step + 1.1 * inherited]


def _is_coarse(formula: Formula, actual: np.ndarray, limit: np.ndarray) -> bool:
    """Whether the rounding is so wide that columns which merely go together would fit."""
    if isinstance(formula, Elapsed):
        return bool(np.median(limit) > actual.std())
    is_fitted = isinstance(formula, Product) and math.log10(abs(formula.constant) or 1) % 1 != 0
    coarsest = _COARSEST_IF_FITTED if is_fitted else _COARSEST
    return bool(np.median(limit) > coarsest * np.mean(np.abs(actual - np.median(actual))))


def _is_telling(formula: Formula, values: Values, limit: np.ndarray, broken: int) -> bool:
    """A term that only matters within the rounding, or in a few rows, is no part of a formula."""
    if isinstance(formula, Sum) and 0 < abs(formula.constant) < np.median(limit):
        return False
    order = np.random.default_rng(0).permutation(len(limit))
    for key in values:
        mixed = {**values, key: values[key][order]}
        by_chance = np.sum(~(np.abs(mixed[formula.target] - formula.of(mixed)) <= limit))
        if by_chance < _FEWEST_TELLING + _BEYOND_CHANCE * broken:
            return False
    return True


def _tolerance(worst: float, widest: float, rounding: int, step: float) -> float:
    """A round number for a rule, from the worst row that holds and the widest limit."""
    if step == 1 and rounding == EXACT:
        return 0.001 if worst else 0
    if step >= _FINEST_STEP and rounding != ROUNDED_TERMS:
        return step if worst <= step * 1.000001 else float(f"{step * 1.1:.2g}")
    return float(f"1e{math.ceil(math.log10(widest))}") if widest else 0

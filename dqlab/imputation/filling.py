"""Fitted choices applied to rows: the estimates, held to the accepted ranges."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from dqlab.common import display
from dqlab.imputation import case as cases
from dqlab.imputation.case import ImputeOptions
from dqlab.imputation.evaluation import estimates_of
from dqlab.imputation.limits import GapLimit, gap_lengths
from dqlab.imputation.pool import Filler, Imputer
from dqlab.imputation.scores import Attempt
from dqlab.imputation.task import Task
from dqlab.imputation.workspace import Workspace
from dqlab.table import meanings
from dqlab.table.labels import ColumnKey, as_key
from dqlab.table.meanings import Meaning
from dqlab.validation.data.context import ValidationContext
from dqlab.validation.executor.needs import needs_of
from dqlab.validation.rule import Rule

_WHOLE = (meanings.COUNT, meanings.RATING, meanings.YEAR, meanings.CALENDAR_PART)


@dataclass(eq=False)
class FittedImputer:
    """How one column is filled. With no imputer it is not, and the notes say why."""

    key: ColumnKey
    imputer: Imputer | None = None
    filler: Filler | None = None
    features: list[ColumnKey] = field(default_factory=list)
    limits: tuple[GapLimit, ...] = ()
    attempts: list[Attempt] = field(default_factory=list)
    figures: dict[str, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


@dataclass(eq=False)
class Fill:
    """Estimates for some places of the arrangement, with their gaps' lengths and their allowed range."""

    choice: FittedImputer
    task: Task | None = None
    places: np.ndarray = field(default_factory=lambda: np.zeros(0, dtype=np.int64))
    values: np.ndarray = field(default_factory=lambda: np.zeros(0))
    lengths: np.ndarray = field(default_factory=lambda: np.zeros(0, dtype=np.int64))
    low: float | np.ndarray = -np.inf
    high: float | np.ndarray = np.inf
    notes: list[str] = field(default_factory=list)
    unfilled: list[str] = field(default_factory=list)  # Why some of these rows stay missing.


def failure_note(key: ColumnKey, imputer: Imputer | None, cause: Exception) -> str:
    return f"{key} stays missing, as {imputer} failed: {type(cause).__name__}: {cause}"


def estimate(
    choice: FittedImputer,
    space: Workspace,
    is_new: np.ndarray,
    options: ImputeOptions,
    ranges: "Ranges",
    decimals: int | None,
) -> Fill:
    """`is_new` marks the places of the rows that are being filled. The others are only context."""
    if choice.filler is None:
        return Fill(choice)
    key, task = choice.key, space.task_to_fill(choice.key, choice.features, add_rows=options.add_rows)
    task.wanted[~is_new] = False
    task, unfilled = cases.fillable(task, choice.limits, online=options.online, key=key)
    if not task.wanted.any():
        return Fill(choice, unfilled=unfilled)
    try:
        with np.errstate(all="ignore"):
            values = estimates_of(choice.filler, task)
    except Exception as cause:  # A user's function must not stop the other columns.
        return Fill(choice, notes=[failure_note(key, choice.imputer, cause)], unfilled=unfilled)
    notes = []
    if lacking := int(np.isnan(values).sum()):
        notes.append(f"{choice.imputer} has no estimate of {key} for {display.count(lacking, 'row')}.")
    places, values = np.flatnonzero(task.wanted)[~np.isnan(values)], values[~np.isnan(values)]
    low, high = (-np.inf, np.inf) if task.classes else ranges.at(key, space, places, decimals)
    if moved := int(np.sum((values < low) | (values > high))):
        notes.append(f"{display.count(moved, 'estimate')} of {key} had to be moved into its accepted range.")
    if not task.classes and ((meaning := space.meaning(key)).is_given or options.by_meaning):
        low, high = _within_meaning(meaning, task, low, high)
        # pandas holds counts with gaps as floats, so the dtype does not tell.
        if meaning.name in _WHOLE and not np.any(task.values[task.known] % 1):
            values = np.round(values)
    values = np.clip(values, low, high)
    if (
        (negative := int(np.sum(values < 0)))
        and not np.any(task.values < 0)
        and not space.encoded(key).origin
    ):
        notes.append(
            f"{key} has {display.count(negative, 'estimate')} below 0, and no such known value. "
            "Accept a between rule to keep them in range."
        )
    return Fill(choice, task, places, values, gap_lengths(task)[places], low, high, notes, unfilled)


def _within_meaning(
    meaning: Meaning, task: Task, low: float | np.ndarray, high: float | np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """No negative count, or share above 1. A bound that known values break is none."""
    known = task.values[task.known]
    least = meaning.low if meaning.low is not None and known.min() >= meaning.low else -np.inf
    most = meaning.high if meaning.high is not None and known.max() <= meaning.high else np.inf
    return np.clip(least, low, high), np.clip(most, low, high)


def bounding_rules(rules: Sequence[Rule], key: ColumnKey) -> list[Rule]:
    """Those that a column's estimates are moved into the range of."""
    return [rule for rule in rules if needs_of(rule).comparisons and as_key(rule.columns[0]) == key]


class Ranges:
    """The accepted `between` rules."""

    def __init__(self, rules: Sequence[Rule], sheet: ValidationContext) -> None:
        self._rules, self._sheet = rules, sheet

    def at(
        self, key: ColumnKey, space: Workspace, places: np.ndarray, decimals: int | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The lowest and highest allowed value at each place. They have at most so many `decimals`."""
        ends = {1: np.full(len(places), -np.inf), -1: np.full(len(places), np.inf)}
        encoded, own = space.encoded(key), space.arrangement.rows
        # A condition holds for an added row if it does for the row before it.
        own = own[np.maximum.accumulate(np.where(own >= 0, np.arange(len(own)), 0))[places]]
        for rule in bounding_rules(self._rules, key):
            if not all(map(self._sheet.has, (needs := needs_of(rule)).inputs)):
                continue
            applies = np.ones(len(places), dtype=bool)
            if (rows := self._sheet.filtered(needs.where).positions) is not None:
                applies = np.isin(own, rows)
            for sign, end in needs.comparisons:
                if not isinstance(end, pd.Timestamp):
                    inwards = 1 if sign[0] == ">" else -1
                    bound = end.total_seconds() if isinstance(end, pd.Timedelta) else end - encoded.origin
                    limit = _inside(float(bound), inwards, len(sign) == 1, decimals, encoded.values)
                    ends[inwards][applies & (inwards * ends[inwards] < inwards * limit)] = limit
        return ends[1], ends[-1]


def _inside(end: float, inwards: int, is_open: bool, decimals: int | None, values: np.ndarray) -> float:
    """The allowed value that is nearest to a range's end."""
    if decimals is None:
        # The step is small beside the values, and large enough to survive a float32.
        size = abs(end) or float(np.nanmedian(np.abs(values))) or float(np.nanmax(np.abs(values))) or 1
        return end + inwards * size * 1e-6 if is_open and np.isfinite(end) else end
    steps = np.round(inwards * end * 10.0**decimals, 6)
    return float(inwards * (np.floor(steps) + 1 if is_open else np.ceil(steps)) / 10.0**decimals)

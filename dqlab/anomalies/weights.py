"""`dq.weights`: how much each window counts."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TypeVar

import numpy as np
import pandas as pd

from dqlab.anomalies.scores import about_things, verdicts
from dqlab.baselines.spread import FEWEST_WINDOWS
from dqlab.common import arguments, display, errors
from dqlab.common.types import DurationLike, TimeLike
from dqlab.metrics.scope import FIRST_MOMENT, LAST_MOMENT, Scope
from dqlab.state.holder import StateRef
from dqlab.state.state import State
from dqlab.state.weighting import (
    EXPONENTIAL,
    FUNCTION,
    LINEAR,
    STEPS,
    Decay,
    WeightedRange,
    Weighting,
    checked_weight,
)
from dqlab.summaries.windows import Width

_Age = TypeVar("_Age", bound=DurationLike | int)


def chosen_weights(state: State) -> tuple[np.ndarray, np.ndarray]:
    """For each window of the grid: its weight set by hand, or else NaN; and its decay."""
    grid, rules = state.grid, state.weighting
    decays = rules.decay and rules.decay.by_time == grid.by_time
    decay = rules.decay.at(grid.ages) if rules.decay and decays else np.ones(len(grid))
    return rules.by_hand(grid.starts, grid.ends, grid.by_time), decay


def anomalous_windows(state: State) -> np.ndarray:
    grid = state.grid
    if about_things(state) or (len(grid) < FEWEST_WINDOWS and not grid.by_time):
        return np.zeros(len(grid), dtype=bool)
    flagged = np.ones(len(grid), dtype=bool)  # Windows of stray stamps stay so.
    flagged[grid.core] = verdicts(state).flagged(state.weighting.sensitivity)
    return flagged


def window_weights(state: State) -> np.ndarray:
    by_hand, decay = chosen_weights(state)
    if state.weighting.anomalous != 1:
        decay = decay * np.where(anomalous_windows(state), state.weighting.anomalous, 1)
    return np.where(np.isnan(by_hand), decay, by_hand)


class Weights(display.Result):
    """How much each window counts in weighted metrics and in the score, as `dq.weights` gives it.

    A window's weight is its decay, times `anomalous` in an anomalous region, unless it is set by hand.

    Examples
    --------
    >>> import dqlab
    >>> days = pd.DataFrame({"x": [1, 2, 3]}, pd.date_range("2024-01-01", periods=3))
    >>> weights = dqlab.DataQuality(days, window="1D").weights
    >>> weights.decay(half_life="1D")
    >>> weights.set("2024-01-02", "2024-01-03", 0)
    >>> weights.to_series().tolist()
    [0.25, 0.0, 1.0]
    """

    __slots__ = ("_holder",)

    def __init__(self, holder: StateRef) -> None:
        self._holder = holder

    def _change(self, step: Callable[[State], Weighting]) -> None:
        self._holder.change(lambda state: state.weighted_by(step(state)))

    def set(self, start: TimeLike | int | None, end: TimeLike | int | None, weight: float) -> None:
        """Set the weight of every window that a range overlaps. A later call wins.

        Parameters
        ----------
        start, end
            Times or, with no time column, row numbers: ranges of rows are then the windows. `end` is not
            included. None leaves an end open.
        weight
            0 or more. A 0 also keeps the windows out of the baselines.

        Examples
        --------
        >>> import dqlab
        >>> dq = dqlab.DataQuality(pd.DataFrame({"x": [9, 1]}, pd.date_range("2024", periods=2)), window="1D")
        >>> dq.weights.set(None, "2024-01-02", 0)
        >>> dq.weights.to_series().tolist()
        [0.0, 1.0]
        """
        weight = checked_weight(weight, "A weight")

        def step(state: State) -> Weighting:
            span, by_time = _span(state, start, end)
            if span[0] == span[1]:
                raise errors.BadValue(
                    f"The range from {start} up to {end} is empty: its end is not included."
                )
            rest = state.weighting.without(*span, by_time)
            return replace(rest, ranges=(*rest.ranges, WeightedRange(*span, weight, by_time)))

        self._change(step)

    def clear(self, start: TimeLike | int | None = None, end: TimeLike | int | None = None) -> None:
        """Forget the weights that were set by hand for the windows that a range overlaps.

        Parameters
        ----------
        start, end
            As in `set`. With neither, all are forgotten.

        Examples
        --------
        >>> import dqlab
        >>> dq = dqlab.DataQuality(pd.DataFrame({"x": [9, 1]}, pd.date_range("2024", periods=2)), window="1D")
        >>> dq.weights.set(None, None, 0)
        >>> dq.weights.clear("2024-01-02")
        >>> dq.weights.to_series().tolist()
        [0.0, 1.0]
        """

        def step(state: State) -> Weighting:
            if start is None and end is None:
                return replace(state.weighting, ranges=())
            (first, last), by_time = _span(state, start, end)
            grid = state.grid
            overlapped = (grid.ends > first) & (grid.starts < last)
            first, last = grid.starts[overlapped].min(initial=first), grid.ends[overlapped].max(initial=last)
            return state.weighting.without(int(first), int(last), by_time)

        self._change(step)

    def decay(
        self,
        *,
        half_life: DurationLike | int | None = None,
        linear: DurationLike | int | None = None,
        steps: Mapping[_Age, float] | None = None,
        function: Callable[[pd.Timedelta], float] | Callable[[int], float] | None = None,
    ) -> None:
        """Make older windows count less, in one of four ways. With none, turn decay off.

        An age is a duration such as "30D", or a number of windows if there is no time column.

        Parameters
        ----------
        half_life
            The age at which an exponential decay has halved the weight.
        linear
            The age at which a linear decay reaches 0.
        steps
            Ages, each with the weight from then on: `{"30D": 0.5, "90D": 0}`.
        function
            Gets an age and returns the weight. A saved state keeps its values as steps, and not its code.

        Examples
        --------
        >>> import dqlab
        >>> dq = dqlab.DataQuality(pd.DataFrame({"x": [9, 1]}, pd.date_range("2024", periods=2)), window="1D")
        >>> dq.weights.decay(linear="4D")
        >>> dq.weights.to_series().tolist()
        [0.75, 1.0]
        """
        kinds = {EXPONENTIAL: half_life, LINEAR: linear, STEPS: steps, FUNCTION: function}
        given = {kind: value for kind, value in kinds.items() if value is not None}
        if len(given) > 1:
            raise errors.BadValue(f"Give one kind of decay, not {' and '.join(given)}.")
        self._change(
            lambda state: replace(state.weighting, decay=_decay(state, *given.popitem()) if given else None)
        )

    @property
    def half_life(self) -> pd.Timedelta | int | None:
        """The half-life of an exponential decay; None for any other."""
        decay = self._holder.current().weighting.decay
        if decay is None or decay.kind != EXPONENTIAL:
            return None
        return pd.Timedelta(microseconds=decay.ages[0]) if decay.by_time else decay.ages[0]

    @property
    def anomalous(self) -> float:
        """The factor for windows in anomalous regions."""
        return self._holder.current().weighting.anomalous

    @anomalous.setter
    def anomalous(self, weight: float) -> None:
        self._change(
            lambda state: replace(state.weighting, anomalous=checked_weight(weight, "The anomaly weight"))
        )

    @property
    def sensitivity(self) -> float:
        """At 2, a window needs to be only half as far from its expected value to be anomalous."""
        return self._holder.current().weighting.sensitivity

    @sensitivity.setter
    def sensitivity(self, value: float) -> None:
        if not checked_weight(value, "The sensitivity"):
            raise errors.BadValue("The sensitivity must be above 0. To ignore anomalies, set anomalous = 1.")
        self._change(lambda state: replace(state.weighting, sensitivity=float(value)))

    def to_series(self) -> pd.Series:
        """Each window's weight, by its start."""
        state = self._holder.current()
        return pd.Series(window_weights(state), state.grid.index, name="weight")

    def to_frame(self) -> pd.DataFrame:
        """Each window's `weight`, and what it comes from: `by_hand`, `decay` and being `anomalous`."""
        state = self._holder.current()
        by_hand, decay = chosen_weights(state)
        parts = {
            "weight": window_weights(state),
            "by_hand": by_hand,
            "decay": decay,
            "anomalous": anomalous_windows(state),
        }
        return pd.DataFrame(parts, index=state.grid.index)

    def _heading(self) -> str:
        frame, decay = self.to_frame(), self._holder.current().weighting.decay
        kind = {EXPONENTIAL: "exponential", LINEAR: "linear", STEPS: "stepped", FUNCTION: "a function"}
        return (
            f"{display.count(len(frame), 'window')}: {frame['anomalous'].sum():,} anomalous "
            f"(× {self.anomalous:g}), {frame['by_hand'].count():,} set by hand; "
            + (f"decay: {kind[decay.kind]}" if decay else "no decay")
        )

    def _table(self) -> pd.DataFrame:
        state = self._holder.current()
        grid = state.grid

        def spelled(moment: int) -> str:
            return (
                ""
                if moment in (FIRST_MOMENT, LAST_MOMENT)
                else display.cell(grid.labels(np.array([moment]))[0])
            )

        ranges = sorted(held for held in state.weighting.ranges if held.by_time == grid.by_time)
        rows = [(spelled(held.start), spelled(held.end), f"{held.weight:g}") for held in ranges]
        return pd.DataFrame(rows, columns=["start", "end", "weight"])


def _span(
    state: State, start: TimeLike | int | None, end: TimeLike | int | None
) -> tuple[tuple[int, int], bool]:
    if state.options.layout is None and (start is not None or end is not None):
        raise errors.BadValue(
            "Weights for a range can be set once there are rows, which decide the time zone."
        )
    return Scope.of(state, start, end).span, state.layout.time is not None


def _decay(state: State, kind: str, given: object) -> Decay:
    first = next(iter(given), None) if isinstance(given, Mapping) else given
    by_time = state.layout.time is not None if state.options.layout else not pd.api.types.is_number(first)

    def age(value: object) -> int:
        if by_time:
            width = Width.parse(value, kind)
            return width.micros or round(width.months * 365.2425 / 12 * 86_400 * 10**6)
        if not arguments.is_integer(value) or value < 1:
            raise errors.BadValue(
                f"There is no time column, so {kind}= counts windows: 1 or more, not {value!r}."
            )
        return int(value)

    if kind == FUNCTION:
        if not callable(given):
            raise errors.BadType(f"function= takes a function of a window's age, not {given!r}.")
        decay = Decay(kind, by_time, function=given)
        decay.at(state.showing_ranges(True).grid.ages)  # A faulty function is refused now.
        return decay
    if kind != STEPS:
        return Decay(kind, by_time, (age(given),))
    if not isinstance(given, Mapping) or not given:
        raise errors.BadType("steps= takes a dict of ages and weights, such as {'30D': 0.5, '90D': 0}.")
    ages, weights = zip(
        *sorted((age(at), checked_weight(weight, "A weight")) for at, weight in given.items()), strict=True
    )
    return Decay(kind, by_time, ages, weights)

"""The DataQuality of the rows after some steps. Its rules, weights and options are those of the original."""

import contextlib
from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from typing import Self

import pandas as pd

from dqlab.common import errors
from dqlab.metrics.scope import ALL
from dqlab.quality import DataQuality
from dqlab.quality.base import MetricLike, NamedTables, RulesLike
from dqlab.refresh.saving import inherit
from dqlab.refresh.stream import Stream
from dqlab.refresh.tracker import Tracker
from dqlab.state.holder import StateRef
from dqlab.state.options import Labels
from dqlab.state.state import State
from dqlab.validation.accepted.rulebook import book_of


class _SharedSettings(StateRef):
    """Its own rows, under the settings of `original` as they change. A change of weights goes there."""

    def __init__(self, state: State, original: StateRef, later_options: Mapping[str, object]) -> None:
        super().__init__(state)
        self._original, self._later_options = original, later_options
        self._seen: State | None = None

    def current(self, *, thorough: bool = True) -> State:
        with self._lock:
            if (latest := self._original.current(thorough=thorough)) is not self._seen:
                self._seen, self._state = latest, self._under(latest)
                self.revision += 1
            return self._state

    def _under(self, original: State) -> State:
        state, own = self._state, self._state.options.given()
        wanted = original.options.changed(self._later_options).given()
        wanted |= {name: Labels(wanted[name]) for name in ("by", "key")}
        if changed := {name: value for name, value in wanted.items() if value != own[name]}:
            with contextlib.suppress(errors.Error):  # A step may have blanked the time column.
                state = state.configured(changed)
        return replace(
            state.weighted_by(original.weighting),
            rules=replace(book_of(original), last_check=book_of(state).last_check),
            options=replace(
                state.options,
                rule_keys=original.options.rule_keys,
                shows_ranges=original.options.shows_ranges,
            ),
        )

    def change(self, step: Callable[[State], State], *, new_base: object = None) -> None:
        def shared(before: State) -> State:
            after = step(before)
            if after.weighting is not before.weighting:
                self._original.change(lambda state: state.weighted_by(after.weighting))
            return after

        super().change(shared, new_base=new_base)

    def subscribe(self, listener: Callable[[], None]) -> Callable[[], None]:
        return self.subscribe_with(self._original, listener)


class AfterSteps(DataQuality):
    """`later_options` are those that only these rows allow, such as a time column that a step has parsed."""

    def __init__(self, original: DataQuality, state: State, later_options: dict[str, object]) -> None:
        self.original, self._later_options = original, later_options
        self._holder = _SharedSettings(state, original._holder, later_options)
        self._tracker = Tracker(self._holder)
        inherit(self._tracker, original._tracker)

    def _configure(self, given: Mapping[str, object]) -> None:
        super()._configure(given)
        wanted = {**self._later_options, **given}
        self._later_options.clear()
        try:
            self.original._configure(wanted)
        except errors.Error:
            for name, value in wanted.items():
                try:
                    self.original._configure({name: value})
                except errors.Error:
                    self._later_options[name] = value

    def accept(self, rules: RulesLike, *, tables: NamedTables | None = None) -> Self:
        self.original.accept(rules, tables=tables)
        return self

    def reject(self, rules: RulesLike, *, remember: bool = True) -> Self:
        self.original.reject(rules, remember=remember)
        return self

    def track(
        self,
        metric: MetricLike | RulesLike,
        /,
        *columns: Hashable,
        importance: float | None = None,
        group: Hashable = ALL,
        **options: object,
    ) -> Self:
        super().track(metric, *columns, importance=importance, group=group, **options)
        self.original.track(metric, *columns, importance=importance, group=group, **options)
        return self

    def untrack(
        self, metric: MetricLike | RulesLike, /, *columns: Hashable, group: Hashable = ALL, **options: object
    ) -> Self:
        super().untrack(metric, *columns, group=group, **options)
        self.original.untrack(metric, *columns, group=group, **options)
        return self

    @property
    def budget(self) -> float:
        return self.original.budget

    @budget.setter
    def budget(self, seconds: float | None) -> None:
        self._tracker.set_budget(seconds)
        self.original.budget = seconds

    @property
    def policy(self) -> str | Callable[[pd.DataFrame], object]:
        return self.original.policy

    @policy.setter
    def policy(self, policy: str | Callable[[pd.DataFrame], object]) -> None:
        self._tracker.set_policy(policy)
        self.original.policy = policy

    @property
    def streams(self) -> tuple[Stream, ...]:
        return self.original.streams

"""A visitor's DataQuality: the owner's data and rules as they change, under the visitor's own settings."""

import contextlib
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, Self

from dqlab.common import errors
from dqlab.quality import DataQuality
from dqlab.refresh import saving
from dqlab.refresh.stream import Stream
from dqlab.refresh.tracker import Tracker
from dqlab.state.holder import StateRef
from dqlab.state.state import State
from dqlab.validation.suite import rules_in
from dqlab.views.gate import Gate

_RULES = "change the rules"


class _Overlay(StateRef):
    """Its own changes never reach the owner. The owner's reach it, but for weights and options set here."""

    def __init__(self, owner: StateRef) -> None:
        self._owner, self._seen = owner, owner.current()
        self.given: dict[str, Any] = {}
        super().__init__(self._seen)

    def current(self, *, thorough: bool = True) -> State:
        with self._lock:
            state = latest = self._owner.current(thorough=thorough)
            if latest is not self._seen:
                if self._state.weighting is not self._seen.weighting:
                    state = replace(state, weighting=self._state.weighting)
                if self.given:
                    with contextlib.suppress(errors.Error):  # The column, or the rows, may be gone.
                        state = state.configured(self.given)
                self._seen, self._state = latest, state
                self.revision += 1
            return self._state

    def subscribe(self, listener: Callable[[], None]) -> Callable[[], None]:
        return self.subscribe_with(self._owner, listener)


class Guest(DataQuality):
    """It shows the owner's tracked metrics until the visitor changes or refreshes them; then, a copy."""

    _holder: _Overlay

    def __init__(self, gate: Gate) -> None:
        self.gate = gate
        self._holder = _Overlay(gate.subject._holder)
        self._tracker = gate.subject._tracker

    def _configure(self, given: Mapping[str, object]) -> None:
        super()._configure(given)
        self._holder.given |= given

    def accept(self, rules: Any, *, tables: Any = None) -> Self:
        listed = rules_in(rules)
        self.gate.apply(_RULES, lambda dq: dq.accept(listed, tables=tables))
        return self

    def reject(self, rules: Any, *, remember: bool = True) -> Self:
        listed = rules_in(rules)
        self.gate.apply(_RULES, lambda dq: dq.reject(listed, remember=remember))
        return self

    @property
    def streams(self) -> tuple[Stream, ...]:
        return self.gate.subject.streams

    @property
    def _steered(self) -> Tracker:
        if (owners := self.gate.subject._tracker) is self._tracker:
            own = Tracker(self._holder)
            saving.inherit(own, owners)
            own.outcomes = owners.outcomes.copy()
            self._tracker = own
        return self._tracker

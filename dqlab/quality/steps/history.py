"""The steps on a DataQuality's rows, in order, with undo and redo. The DataQuality itself never changes."""

import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from dqlab.common import display, errors
from dqlab.common.progress import ProgressOption
from dqlab.common.types import TableLike
from dqlab.detectors.search import state_like
from dqlab.imputation.result import Imputation
from dqlab.quality import DataQuality
from dqlab.quality.steps import code
from dqlab.quality.steps.after import AfterSteps
from dqlab.quality.steps.step import FillStep, Step, joined
from dqlab.repair.cleaning import Cleaning, original_of
from dqlab.state.state import State
from dqlab.validation.accepted import rulebook

Result = TypeVar("Result", Cleaning, Imputation)
_STALE = "The data has changed since the steps were made."


@dataclass(frozen=True, eq=False)
class StepOutcome:
    """A step that was run, the `state` of the rows after it, and the `extent` of its changes in words."""

    step: Step
    result: Cleaning | Imputation
    state: State
    extent: str


@dataclass(frozen=True, eq=False)
class StepDraft:
    """Steps on the rows as they were at one moment, so any thread may extend it. `Steps.commit` keeps it.

    It was begun when the steps were `parent`.
    """

    start: State
    done: tuple[StepOutcome, ...]
    parent: tuple[StepOutcome, ...]

    def then(
        self,
        step: Step,
        result: Cleaning | Imputation | None = None,
        *,
        progress: ProgressOption = False,
        cancel: threading.Event | None = None,
    ) -> "StepDraft":
        """With one more step, which is run unless its `result` is given."""
        states = [self.start, *(one.state for one in self.done)]
        if result is None:
            result = step.run(_data_of(states[-1 - joined(step)]), progress, cancel)
        outcome = StepOutcome(step, result, _with_rows(states[-1], result.data), _extent(result))
        if cancel is not None and cancel.is_set():
            raise errors.Stopped("It was cancelled, and no step was added.")
        return replace(self, done=(*self.done, outcome))

    def then_all(
        self, steps: Sequence[Step], *, progress: Callable[[float, str], None], cancel: threading.Event
    ) -> "StepDraft":
        draft = self
        for at, step in enumerate(steps):
            progress(at / len(steps), str(step))
            draft = draft.then(step, cancel=cancel)
        return draft


class Steps:
    """`done` are the steps that were applied, and `undone` those that `redo` brings back, the next first.

    Once the rows of `dq` change, they are stale: none is in force until they are run again.
    It does not keep `dq` alive.
    """

    def __init__(self, dq: DataQuality) -> None:
        self._dq = weakref.ref(dq)
        self.done: tuple[StepOutcome, ...] = ()
        self.undone: tuple[StepOutcome, ...] = ()
        self._version = 0
        self._later_options: dict[str, object] = {}
        self._after = weakref.WeakValueDictionary[StepOutcome, AfterSteps]()
        self._lock = threading.RLock()
        self._listeners: list[Callable[[Steps], None]] = []

    @property
    def original(self) -> DataQuality:
        if (dq := self._dq()) is None:
            raise ReferenceError("The data of these steps is no longer in memory.")
        return dq

    def __iter__(self) -> Iterator[Step]:
        return (one.step for one in self.done)

    @property
    def is_stale(self) -> bool:
        return bool(self.done or self.undone) and self._version != self.original._state.version

    def after(self) -> DataQuality:
        """Of the rows after the steps in force. With none, it is the original."""
        with self._lock:
            if not self.done or self.is_stale:
                return self.original
            last = self.done[-1]
            if (after := self._after.get(last)) is None:
                after = self._after[last] = AfterSteps(self.original, last.state, self._later_options)
            return after

    @property
    def data(self) -> TableLike:
        if self.done and self.is_stale:
            raise errors.BadValue(
                f"{_STALE} Click “Apply again” or “Discard” in the explorer, or run the view's code."
            )
        return _data_of(self.after()._state)

    @property
    def code(self) -> str:
        return code.script(list(self), self.original)

    def latest(self, kind: type[Result]) -> Result | None:
        """The result of the last repair, or of the last fill."""
        return next((one.result for one in reversed(self.done) if isinstance(one.result, kind)), None)

    def as_next(self, fill: FillStep) -> FillStep:
        """Under the present options and rules, and joined to the fills just before it if it can be."""
        fill = fill.under(self.after()._state)
        return fill.following(self.done[-1].step) if self.done else fill

    def draft(self) -> StepDraft:
        """For more steps."""
        with self._lock:
            if self.done and self.is_stale:
                raise errors.BadValue(f"{_STALE} Apply them again or discard them first.")
            return StepDraft(self.original._state, self.done, self.done)

    def new_draft(self) -> StepDraft:
        """For steps that take the place of these."""
        return StepDraft(self.original._state, (), self.done)

    def commit(self, draft: StepDraft) -> None:
        with self._lock:
            if draft.parent != self.done:
                raise errors.BadValue("The steps changed while this ran, so it was not added. Try again.")
            self._version = draft.start.version
            self._set(draft.done, ())

    def undo(self) -> None:
        with self._lock:
            self._set(self.done[:-1], (*self.done[-1:], *self.undone))

    def redo(self) -> None:
        with self._lock:
            self._set((*self.done, *self.undone[:1]), self.undone[1:])

    def discard(self) -> None:
        """Undoes them all."""
        with self._lock:
            self._set((), (*self.done, *self.undone))

    def subscribe(self, listener: Callable[["Steps"], None]) -> Callable[[], None]:
        """It is called after each change, and must not wait. The function that is returned ends that."""
        self._listeners.append(listener)
        return lambda: self._listeners.remove(listener)

    def _set(self, done: tuple[StepOutcome, ...], undone: tuple[StepOutcome, ...]) -> None:
        self.done, self.undone = done, undone
        for listener in list(self._listeners):
            listener(self)


def _extent(result: Cleaning | Imputation) -> str:
    if isinstance(result, Cleaning):
        rows, fate = len(result.dropped), "dropped"
        cells = f"{display.count(len(result.changes) - rows, 'cell')} changed"
        if failed := int((result.to_frame()["problem"] != "").sum()):
            cells = f"{display.count(failed, 'fix')} could not be applied, {cells}"
    else:
        rows, fate = int(result.added.sum()), "added"
        cells = f"{display.count(int(result.quality['filled'].iloc[-1]), 'value')} filled"
    return f"{cells}, {display.count(rows, 'row')} {fate}" if rows else cells


def _data_of(state: State) -> TableLike:
    """A copy, which the caller may edit."""
    original = original_of(state)
    return original.like(original.frame.copy())


def _with_rows(state: State, data: TableLike) -> State:
    try:
        return rulebook.reported(state.synced(data), None)
    except errors.Error:  # The options no longer suit the rows.
        return state_like(original_of(State().synced(data)).frame, state.options)

"""All that a DataQuality knows at one moment. Every change gives a new state."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from dqlab import errors
from dqlab.state.cells import Layout
from dqlab.state.need import Revive
from dqlab.state.options import AUTO, Options
from dqlab.state.retention import lasting_needs
from dqlab.state.store import Store
from dqlab.tables.frames import to_table
from dqlab.tables.schema import Schema

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class State:
    store: Store = field(default_factory=Store)
    options: Options = field(default_factory=Options)
    batch_ids: frozenset[Hashable] = frozenset()
    _results: dict[Hashable, Any] = field(default_factory=dict, init=False)

    def remembered(self, compute: Callable[["State"], T]) -> T:
        if compute not in self._results:
            self._results[compute] = compute(self)
        return self._results[compute]

    @property
    def schema(self) -> Schema:
        return self.store.schema

    @property
    def layout(self) -> Layout:
        return self.options.layout or Layout()

    def configured(self, given: dict[str, Any], revive: Revive) -> "State":
        options = self.options.changed(given)
        chosen_anew = any(name in given and getattr(options, name) == AUTO for name in ("time", "window"))
        options = options.settled(self.store, keep_choices=not chosen_anew)
        if not self.store.has_rows and options.layout != self.options.layout:
            raise errors.RowsUnavailable(
                f"The time, window, tz and by options cannot change. {self.store.rows_unavailable()}"
            )
        return replace(self, options=options)._within_keep_rows(revive)

    def appended(self, batch: Any, batch_id: Hashable, revive: Revive) -> "State":
        if batch_id in self.batch_ids:
            return self
        store = self.store.append(*to_table(batch, copy=True))
        options = self.options if self.options.layout else self.options.settled(store)
        batch_ids = self.batch_ids if batch_id is None else self.batch_ids | {batch_id}
        return State(store, options, batch_ids)._within_keep_rows(revive)

    def synced(self, data: Any) -> "State":
        store = self.store.rebase(*to_table(data), keep_appended=False)
        return State(store, self.options.settled(store), self.batch_ids)

    def edited(self, frame: Any) -> "State":
        """After an edit of the followed frame, which cannot be refused."""
        store = self.store.rebase(*to_table(frame), keep_appended=True)
        try:
            options = self.options.settled(store) if store.has_rows else self.options
        except errors.Error:
            options = self.options  # A call that needs the column which is gone will say so.
        return State(store, options, self.batch_ids)

    def merged(self, other: "State", revive: Revive) -> "State":
        self.schema.check_accepts(other.schema, "the other state")
        left, right = _on_one_layout(self, other)
        schema = left.schema.merge(right.schema)
        options = replace(self.options, layout=left.options.layout or right.options.layout)
        needs = lasting_needs(schema, options)
        sides = [side.store for side in (left, right) if side.schema.rows]
        users = [need for side in sides for need in side.users_needs(revive)]
        held = [side.lasting([*needs, *users], revive) for side in sides]
        shared = [need for need in (held[0] if held else ()) if all(need in side for side in held)]
        pieces = {need: tuple(piece for side in held for piece in side[need]) for need in shared}
        for need in needs:
            if saved := pieces.get(need.by_name()):
                pieces[need.by_name()] = (need.merge(saved),)
        return State(Store.without_rows(schema, pieces), options, self.batch_ids | other.batch_ids)

    def _within_keep_rows(self, revive: Revive) -> "State":
        if not (excess := self.store.appended.excess(self.options.keep_rows)):
            return self
        needs = [*lasting_needs(self.schema, self.options), *self.store.users_needs(revive)]
        return replace(self, store=self.store.let_go(excess, needs))


def _on_one_layout(left: State, right: State) -> tuple[State, State]:
    """Choices that were left to "auto" give way, on a side that still has its rows."""
    ours, theirs = left.options.layout, right.options.layout
    if ours == theirs:
        return left, right
    if not ours or not theirs:
        # A side with no rows has no layout, but may have been given options.
        blank, filled = (left, right) if theirs else (right, left)
        if _allows(blank.options, filled.layout):
            return left, right
    if theirs and ours and _may_adopt(right, ours):
        return left, replace(right, options=replace(right.options, layout=ours))
    if theirs and ours and _may_adopt(left, theirs):
        return replace(left, options=replace(left.options, layout=theirs)), right
    sides = [s.options.describe() if s.options.layout else f"{s.options}." for s in (left, right)]
    raise errors.BadValue(
        f"States with differing time, window, tz or by cannot merge. This one: {sides[0]} "
        f"The other: {sides[1]} Give both the same options with configure()."
    )


def _allows(options: Options, layout: Layout) -> bool:
    time = layout.time and layout.time.label
    return (
        options.time in (AUTO, time, layout.time)
        and options.window in (AUTO, str(layout.width))
        and options.tz in (None, layout.zone)
        and options.by in ((), layout.by, tuple(key.label for key in layout.by))
    )


def _may_adopt(state: State, layout: Layout) -> bool:
    own, schema = state.layout, state.schema
    lacks_times = own.time is None and layout.time is not None and not schema.has_values(layout.time)
    same_times = own.time == layout.time and own.zone == layout.zone
    return (
        state.store.has_rows
        and own.by == layout.by
        and (same_times or lacks_times)
        and _allows(state.options, layout)
    )

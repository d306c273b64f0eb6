"""Merging two states."""

from dataclasses import replace

from dqlab import errors
from dqlab.state.cells import Layout
from dqlab.state.need import Revive
from dqlab.state.options import AUTO, Options
from dqlab.state.settings import describe
from dqlab.state.state import State
from dqlab.state.store import Store


def merged(ours: State, theirs: State, revive: Revive) -> State:
    ours.schema.check_accepts(theirs.schema, "the other state")
    left, right = _on_one_layout(ours, theirs)
    schema = left.schema.merge(right.schema)
    options = replace(ours.options, layout=left.options.layout or right.options.layout)
    needs = ours.lasting_needs(schema, options)
    sides = [side.store for side in (left, right) if side.schema.rows]
    users = [need for side in sides for need in side.users_needs(revive)]
    held = [side.lasting([*needs, *users], revive) for side in sides]
    shared = [need for need in (held[0] if held else ()) if all(need in side for side in held)]
    pieces = {need: tuple(piece for side in held for piece in side[need]) for need in shared}
    for need in needs:
        if saved := pieces.get(need.by_name()):
            pieces[need.by_name()] = (need.merge(saved),)
    cutoffs = [side.cutoff for side in (left, right) if side.schema.rows]
    cutoff = None if None in cutoffs else min((at for at in cutoffs if at is not None), default=None)
    store, batch_ids = Store.without_rows(schema, pieces), ours.batch_ids | theirs.batch_ids
    losses = ours.losses.merge(theirs.losses, ours.schema.rows)
    state = replace(ours, store=store, options=options, batch_ids=batch_ids, cutoff=cutoff, losses=losses)
    return ours.succeeded_by(state.within_limits(revive), theirs.schema.rows)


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
    sides = [describe(s.options) if s.options.layout else f"{s.options}." for s in (left, right)]
    raise errors.BadValue(
        f"States with differing time, window, tz or by cannot merge. This one: {sides[0]} "
        f"The other: {sides[1]} Give both the same options while they have their rows."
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

"""Merging two states."""

from collections.abc import Callable, Hashable
from dataclasses import replace

from dqlab.common import display, errors
from dqlab.engines.cache import SummaryCache, joined_spans
from dqlab.state import expiry, rewindowing
from dqlab.state.batch_ids import Fingerprint
from dqlab.state.options import AUTO, Options
from dqlab.state.settings import describe
from dqlab.state.state import Roles, State
from dqlab.state.users import users_needs
from dqlab.summaries.cells import Layout
from dqlab.table import times


def merged(ours: State, theirs: State, with_results: Callable[[State], State]) -> State:
    """`with_results` adds what needs the rows to a side, once it is known which of them count."""
    ours.schema.check_accepts(theirs.schema, "the other state")
    left, right = _on_one_layout(*_without_shared_batches(ours, theirs))
    watched = replace(right.options, watch=left.options.watch, outliers=left.options.outliers)
    left, right = with_results(left), with_results(replace(right, rules=left.rules, options=watched))
    schema = left.schema.merge(right.schema)
    has_ranges = left.store.has_ranges or right.store.has_ranges
    options = replace(ours.options, layout=left.options.layout or right.options.layout)
    options = replace(options, window_rows=options.layout.rows) if options.layout else options
    unbatched = joined_spans(left.store.unbatched, right.store.unbatched, left.schema.rows)
    needs = ours.lasting_needs(schema, options)
    sides = [side.store for side in (left, right) if side.schema.rows]
    users = [need for side in sides for need in users_needs(side)]
    held = [side.lasting([*users_needs(side), *needs, *users]) for side in sides]
    shared = [need for need in (held[0] if held else ()) if all(need in side for side in held)]
    pieces = {need: tuple(piece for side in held for piece in side[need]) for need in shared}
    for need in needs:
        if saved := pieces.get(need.by_name()):
            pieces[need.by_name()] = (need.merge(saved),)
    cutoffs = [side.cutoff for side in (left, right) if side.schema.rows]
    cutoff = None if None in cutoffs else min((at for at in cutoffs if at is not None), default=None)
    state = replace(
        ours,
        store=SummaryCache.without_rows(schema, pieces, has_ranges=has_ranges, unbatched=unbatched),
        options=options,
        batch_ids=ours.batch_ids.merge(theirs.batch_ids),
        cutoff=cutoff,
        roles=Roles(ours.roles.clocks | theirs.roles.clocks, ours.roles.series_by or theirs.roles.series_by),
        row_results=left.row_results.merge(right.row_results, 0 if left.layout.time else left.schema.rows),
        losses=left.losses.merge(right.losses, left.schema.rows),
        arrivals=expiry.merged_arrivals(((side.arrivals, side.store) for side in (left, right)), options),
    )
    state = state.on_layout(rewindowing.suitable_layout(state.store, options, schema))
    return ours.succeeded_by(state.within_limits(), schema.rows - ours.schema.rows)


def _without_shared_batches(left: State, right: State) -> tuple[State, State]:
    """A batch that both have is taken out of one of them."""
    if not (shared := left.batch_ids.shared_with(right.batch_ids)):
        return left, right
    in_right = right.batch_ids.shared_with(left.batch_ids)
    # An id outlives its rows, which may have expired or made way for a new base frame.
    sides = (left, shared), (right, in_right)
    if all(not side.store.has_ranges or _holds(side, own) for side, own in sides):
        if _has_not_expired(left, right, in_right) and (rest := _without(right, in_right)):
            return left, rest
        if _has_not_expired(right, left, shared) and (rest := _without(left, shared)):
            return rest, right
    named = display.listing(
        sorted(map(display.quoted, in_right if left.batch_ids.has_hidden_ids else shared)), 3
    )
    raise errors.BadValue(
        f"Both states have the batch_id {named}, so a merge would count those rows twice, and they can no "
        "longer be taken out. Merge states that were built from different batches, or append to one of "
        "them the batches of the other: it ignores those that it has."
    )


def _has_not_expired(state: State, other: State, batches: dict[Hashable, Fingerprint]) -> bool:
    """Whether the state's cutoff spared every row that the other has of these batches."""
    if state.cutoff is None or (other.cutoff is not None and state.cutoff <= other.cutoff):
        return True
    kept = [batch for batch in other.store.appended.kept if batch.is_named and batch.label in batches]
    return len(kept) == len(batches) and all(
        expiry.recent(batch.table, batch.schema, state.layout, state.cutoff)[0] is batch.table
        for batch in kept
    )


def _holds(state: State, batches: dict[Hashable, Fingerprint]) -> bool:
    return state.store.has_rows and batches.keys() <= {
        b.label for b in state.store.appended.kept.names() if b.is_named
    }


def _without(state: State, batches: dict[Hashable, Fingerprint]) -> State | None:
    """None if some of their rows are gone, and share their summaries with other rows."""
    if any(one.digest is None for one in batches.values()):
        return None
    store = state.store
    kept = {batch.label for batch in store.appended.kept.names() if batch.is_named}
    if sum(one.rows or 0 for label, one in batches.items() if label not in kept) != store.appended.gone.rows:
        return None
    appended = store.appended.emptied()
    for batch in store.appended.kept:
        appended = appended if batch.is_named and batch.label in batches else appended.add(batch)
    return replace(state, store=type(store)(store.base, appended))


def _on_one_layout(left: State, right: State) -> tuple[State, State]:
    """Choices that were left to "auto" give way, on a side that has its rows or the narrower windows."""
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
    wider = ours and theirs and _wider(ours, theirs)
    if wider and _allows(left.options, wider) and _allows(right.options, wider):
        return left.on_layout(wider), right.on_layout(wider)
    sides = [describe(s.options) if s.options.layout else f"{s.options}." for s in (left, right)]
    raise errors.BadValue(
        f"States with differing time, window, tz or by cannot merge. This one: {sides[0]} "
        f"The other: {sides[1]} Give both the same options while they have their rows."
    )


def _wider(ours: Layout, theirs: Layout) -> Layout | None:
    """The one whose windows hold whole windows of the other."""
    if not (ours.width and theirs.width) or replace(ours, width=theirs.width) != theirs:
        return None
    narrow, wide = sorted((ours.width, theirs.width), key=lambda width: width.shortest)
    if narrow.months:
        nests = wide.months and wide.months % narrow.months == 0
    else:
        nests = (wide.micros or times.DAY) % narrow.micros == 0
    return replace(ours, width=wide) if nests else None


def _allows(options: Options, layout: Layout) -> bool:
    time = layout.time and layout.time.label
    return (
        options.time in (AUTO, time, layout.time)
        and options.window in (AUTO, str(layout.width))
        and options.window_rows in (None, layout.rows)
        and options.tz in (None, layout.zone)
        and options.by in ((), layout.by, tuple(key.label for key in layout.by))
    )


def _may_adopt(state: State, layout: Layout) -> bool:
    own, schema = state.layout, state.schema
    lacks_times = own.time is None and layout.time is not None and not schema.has_values(layout.time)
    same_times = own.time == layout.time and own.zone == layout.zone
    return (
        state.store.has_rows
        and (own.by, own.rows) == (layout.by, layout.rows)
        and (same_times or lacks_times)
        and _allows(state.options, layout)
    )

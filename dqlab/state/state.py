"""All that a DataQuality knows at one moment. Every change gives a new state."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple, Protocol, TypeVar

import pandas as pd

from dqlab.common import errors
from dqlab.common.types import TableLike, TimeLike
from dqlab.engines.appended import RowSpans
from dqlab.engines.base import in_row_ranges
from dqlab.engines.batches import Batch
from dqlab.engines.cache import SummaryCache
from dqlab.engines.read_errors import ReadErrors
from dqlab.state import expiry, rewindowing
from dqlab.state.batch_ids import BatchIds, may_contain
from dqlab.state.grid import Grid, grid_for
from dqlab.state.options import AUTO, Options
from dqlab.state.retention import lasting_needs
from dqlab.state.row_results import RowResults
from dqlab.state.users import users_needs
from dqlab.state.weighting import Weighting
from dqlab.summaries.cells import Layout
from dqlab.summaries.request import SummaryRequest
from dqlab.table import kinds, times
from dqlab.table.frames import to_table
from dqlab.table.labels import ColumnKey
from dqlab.table.schema import Schema
from dqlab.table.table import Table

T = TypeVar("T")


class SavableRules(Protocol):
    """All that a state knows of the rules that it carries."""

    def saved(self, *, values: bool) -> Mapping[str, object]: ...


class Roles(NamedTuple):
    """What the rows showed of some columns, for when they are gone.

    `clocks` only tell the time. `series_by` tells apart the rows at one stamp, by so many values.
    """

    clocks: frozenset[ColumnKey] = frozenset()
    series_by: tuple[ColumnKey, int] | None = None


@dataclass(frozen=True, eq=False)
class State:
    """Rows from before `cutoff` have expired, and are dropped if they come again.

    `tracked` gives the summary of each tracked metric, if it has one that can outlive the rows.
    `turnover` counts all rows that came, went or may have changed, and `version` the calls that moved it.
    Rows with times among `checked_times` need no new look at whether automatic windows still suit.
    """

    store: SummaryCache = field(default_factory=SummaryCache)
    options: Options = field(default_factory=Options)
    weighting: Weighting = field(default_factory=Weighting)
    batch_ids: BatchIds = field(default_factory=BatchIds)
    appends: int = 0
    cutoff: int | None = None
    rules: SavableRules | None = None
    tracked: tuple[Callable[[Schema], SummaryRequest | None], ...] = ()
    turnover: int = 0
    version: int = 0
    losses: ReadErrors = field(default_factory=ReadErrors)
    arrivals: expiry.Arrivals = ()
    checked_times: range = range(0)
    roles: Roles = field(default_factory=Roles)
    row_results: RowResults = field(default_factory=RowResults)

    def remembered(self, compute: Callable[["State"], T]) -> T:
        """For what depends on the data and the options, and not on the weights."""
        return self.store.remembered((compute, self.options), lambda: compute(self))

    @property
    def schema(self) -> Schema:
        return self.store.schema

    @property
    def layout(self) -> Layout:
        return self.options.layout or Layout()

    @property
    def whole_spans(self) -> RowSpans:
        """Row order is not time: unless ranges are asked for, rows that came in no batch are one window."""
        return () if self.layout.rows or self.options.shows_ranges else self.store.unbatched

    @property
    def grid(self) -> Grid:
        store, layout, whole = self.store, self.layout, self.whole_spans
        return store.remembered(("grid", layout, whole), lambda: grid_for(store, layout, layout, whole=whole))

    def weighted_by(self, weighting: Weighting) -> "State":
        return replace(self, weighting=weighting).showing_ranges(weighting.counts_rows)

    def showing_ranges(self, shown: bool) -> "State":
        return replace(self, options=replace(self.options, shows_ranges=shown))

    def _in_ranges(self) -> "State":
        """After a new base frame, which comes in ranges of a round number of rows."""
        size = self.options.window_rows
        return replace(self, store=self.store.in_ranges(size)) if size else self

    def configured(self, given: Mapping[str, object]) -> "State":
        options = self.options.changed(given)
        chosen_anew = any(name in given and getattr(options, name) == AUTO for name in ("time", "window"))
        options = options.settled(self.store, keep_choices=not chosen_anew)
        if not self.store.has_rows and options.layout != self.options.layout:
            raise errors.RowsUnavailable(
                f"The time, window, tz and by options cannot change, nor can window_rows. "
                f"{self.store.rows_unavailable()}"
            )
        same_time = options.layout is None or options.layout.time == self.layout.time
        state = replace(self, options=options)
        if options.window_rows != self.options.window_rows:
            state = replace(state, store=self.store.in_ranges(options.window_rows))
        state = state if same_time else replace(state, cutoff=None, arrivals=())
        return self.succeeded_by(state.within_limits(), 0)

    def succeeded_by(self, after: "State", new: int, replaced: int = 0) -> "State":
        """`new` rows came, and `replaced` ones made way for them. Any others that are lacking expired."""
        expired = max(self.schema.rows - replaced + new - after.schema.rows, 0)
        moved = max(new, replaced) + expired
        return replace(after, turnover=self.turnover + moved, version=self.version + 1) if moved else after

    def appended(self, batch: TableLike, batch_id: Hashable) -> "State":
        """A retry gives this very state."""
        table, schema = to_table(batch, copy=True)
        if batch_id is not None and batch_id in self.batch_ids:
            self.batch_ids.check_retry(batch_id, table, partial(self._may_have_had, table, schema))
            return self
        self.schema.check_accepts(schema, "the batch")
        text = [key for key, kind in self.schema.kinds.items() if kind == kinds.TEXT]
        table = table.completed(self.schema.keys, text)
        label = self.appends if batch_id is None else batch_id
        added = Batch(*expiry.recent(table, schema, self.layout, self.cutoff), label, batch_id is not None)
        if size := self.options.window_rows:
            added = added._replace(table=in_row_ranges(added.table, size, self.schema.rows))
        store = self.store.append(added)
        # A batch that added no row leaves its id free for a second try.
        is_named = batch_id is not None and added.table.length
        state = replace(
            self,
            store=store,
            options=self.options if self.options.layout else self.options.settled(store),
            batch_ids=self.batch_ids.added(batch_id, table) if is_named else self.batch_ids,
            appends=self.appends + 1,
            arrivals=expiry.with_arrival(self.arrivals, self.store, self.options, added.table),
        )
        if (checked := rewindowing.may_outgrow(self.options, added.table, self.checked_times)) is not None:
            layout = rewindowing.suitable_layout(store, state.options, self.schema)
            state = replace(state, checked_times=checked).on_layout(layout)
        return self.succeeded_by(state.within_limits(), added.table.length)

    def _may_have_had(self, table: Table, schema: Schema) -> bool:
        if self.cutoff is None and self.turnover > self.schema.rows:
            return True  # A sync or an edit may have taken its rows away.
        recent, _ = expiry.recent(table, schema, self.layout, self.cutoff)
        return not recent.length or may_contain(self.store, self.layout, recent)

    def on_layout(self, layout: Layout | None) -> "State":
        """With windows that each hold whole ones of now."""
        if layout is None or layout == self.layout:
            return self
        needs = self.lasting_needs(self.schema, self.options)
        store = rewindowing.rewindowed(self.store, self.layout, layout, needs)
        return replace(self, store=store, options=replace(self.options, layout=layout))

    def synced(self, data: TableLike) -> "State":
        store = self.store.rebase(*to_table(data), keep_appended=False)
        state = replace(
            self,
            store=store,
            options=self.options.settled(store),
            batch_ids=self.batch_ids.without_rows,
            cutoff=None,
            losses=ReadErrors(),
            arrivals=(),
            roles=Roles(),
            row_results=RowResults(),
        )._in_ranges()
        if self.options.layout:
            state = state.on_layout(rewindowing.suitable_layout(store, state.options, store.schema))
        return self.succeeded_by(state.within_limits(), store.schema.rows, self.schema.rows)

    def edited(self, frame: pd.DataFrame) -> "State":
        """After an edit of the followed frame, which cannot be refused."""
        store = self.store.rebase(
            *expiry.recent(*to_table(frame), self.layout, self.cutoff), keep_appended=True
        )
        try:
            options = self.options.settled(store) if store.has_rows else self.options
            state = replace(self, store=store, options=options)._in_ranges().within_limits()
        except errors.Error:
            state = replace(self, store=store)  # A call that needs the column which is gone will say so.
        return self.succeeded_by(state, store.base.table.length, self.store.base.table.length)

    def expired(self, before: TimeLike) -> "State":
        if self.layout.time is None:
            raise errors.BadValue(
                "expire needs a time column, and rows. Name one with dq.configure(time=...)."
            )
        return self.succeeded_by(self.since(times.bound(before, self.layout.zone, "before")), 0)

    def within_limits(self) -> "State":
        cutoff = expiry.due_cutoff(self.store, self.options, self.arrivals)
        state = self if cutoff is None else self.since(cutoff)
        if not (excess := state.store.appended.excess(self.options.keep_rows)):
            return state
        store = state.store.evict(excess, state._lasting())
        return replace(state, store=store, batch_ids=state.batch_ids.without_rows)

    def since(self, cutoff: int) -> "State":
        if self.cutoff is not None and cutoff <= self.cutoff:
            return self
        store = expiry.expired(self.store, self.layout, cutoff, self._lasting())
        return replace(self, store=store, cutoff=cutoff, batch_ids=self.batch_ids.without_rows)

    def _lasting(self) -> list[SummaryRequest]:
        return [*self.lasting_needs(self.schema, self.options), *users_needs(self.store)]

    def lasting_needs(self, schema: Schema, options: Options) -> list[SummaryRequest]:
        tracked = filter(None, (need_of(schema) for need_of in self.tracked))
        return list(dict.fromkeys([*lasting_needs(schema, options), *tracked]))

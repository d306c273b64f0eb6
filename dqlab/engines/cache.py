"""A base frame plus appended batches, and the summaries of both.

A change makes a new store, so a failed one leaves nothing half done and readers need no lock.
"""

import weakref
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, TypeVar, cast

from dqlab.common import errors
from dqlab.common.errors import Note
from dqlab.engines.appended import Appended, RowSpans
from dqlab.engines.base import Base, block_size, in_row_ranges
from dqlab.engines.batches import Batch, Batches
from dqlab.engines.engine import Engine, RuleRequest, RuleResults
from dqlab.summaries.duplicates import KEYS
from dqlab.summaries.request import Job, SavedAggregator, Summaries, SummaryRequest, run_jobs
from dqlab.table.labels import ColumnKey
from dqlab.table.schema import Schema
from dqlab.table.table import Table, stack

T = TypeVar("T")
_MOST_RESULTS = 48


def joined_spans(first: RowSpans, later: RowSpans, offset: int) -> RowSpans:
    """The `later` ones count from `offset`. Two that meet there are one."""
    moved = tuple((start + offset, stop + offset) for start, stop in later)
    if first and moved and first[-1][1] == moved[0][0]:
        return (*first[:-1], (first[-1][0], moved[0][1]), *moved[1:])
    return first + moved


class SummaryCache(Engine):
    """The engine for rows in memory.

    `recorded` has results, as plain data, that were worked out before a save and need what it left out.

    They hold for these very rows, so no other store inherits them.
    """

    def __init__(self, base: Base | None = None, appended: Appended | None = None) -> None:
        self.base = base or Base(Table.blank(0), Schema())
        self.appended = appended or Appended()
        self.schema = self.base.schema.merge(self.appended.schema)
        # Each summary of the base and of so many batches.
        self._totals: dict[SummaryRequest, tuple[object, int]] = {}
        self._results: dict[Hashable, object] = {}
        self.recorded: dict[Hashable, Any] = {}
        # The stores that follow from one another by appending share this reference to the newest.
        self._newest = [weakref.ref(self)]

    @classmethod
    def without_rows(
        cls,
        schema: Schema,
        pieces: dict[SummaryRequest, tuple[object, ...]],
        *,
        has_ranges: bool = True,
        unbatched: RowSpans = (),
    ) -> "SummaryCache":
        return cls(None, Appended.without_rows(schema, pieces, has_ranges=has_ranges, unbatched=unbatched))

    @property
    def has_ranges(self) -> bool:
        """Whether some rows came in no batch. With no time column, dqlab then sets their windows' sizes."""
        return bool(self.base.table.length) or self.appended.has_ranges

    @property
    def unbatched(self) -> RowSpans:
        """The rows that came in no batch: those of base frames and scans."""
        base = self.base.table.length
        return joined_spans(((0, base),) if base else (), self.appended.unbatched, base)

    @property
    def has_rows(self) -> bool:
        return not self.appended.gone.rows

    def rows(self, keys: Sequence[ColumnKey] | None = None) -> Table:
        # A view of its own, so that what a caller derives from the rows is freed with it.
        return self._all_rows.cut(self._all_rows.starts)

    def rule_results(
        self, rules: Sequence[RuleRequest[T]], needs: Sequence[SummaryRequest] = ()
    ) -> RuleResults[T]:
        found = RuleResults.merged(rules, [RuleResults.of_block(rules, self.rows(), self.schema)])
        return replace(found, summaries=self.summaries(needs), rows_by_task=(self.schema.rows,))

    def tables(self) -> list[Table]:
        """The rows as they came: the base, and then the batches, of which small ones are joined."""
        if not self.has_rows:
            raise self.rows_unavailable()
        return [self.base.table, *self.appended.kept.tables()]

    @cached_property
    def _all_rows(self) -> Table:
        return stack(self.tables())

    def rows_unavailable(self, need: SummaryRequest | None = None) -> errors.RowsUnavailable:
        is_keys = need is not None and need.scanner == KEYS
        fact = f"This needs the rows, and {self.appended.gone.rows:,} of {self.schema.rows:,} were let go"
        other_way = ", or from the start use key= or add 'duplicates' to summaries=" if is_keys else ""
        remedy = f"Give the data again with dq.sync(data){other_way}."
        told = f"{fact} (past keep_rows, or by scan, save or merge). {remedy}"
        return errors.RowsUnavailable(Note(told, fact=f"{fact}."))

    def remembered(self, name: Hashable, compute: Callable[[], T]) -> T:
        """A result that stands for as long as the data does. The oldest make room."""
        if (found := self._results.get(name, self)) is self:
            found = compute()
            self._results = dict([*self._results.copy().items(), (name, found)][-_MOST_RESULTS:])
        return cast(T, found)

    def append(self, batch: Batch) -> "SummaryCache":
        return self._with_appended(self.appended.add(batch))

    def rebase(self, table: Table, schema: Schema, *, keep_appended: bool) -> "SummaryCache":
        return SummaryCache(
            Base(table, schema, self.base), self.appended if keep_appended else self.appended.emptied()
        )

    def in_ranges(self, size: int | None) -> "SummaryCache":
        """With all rows cut into ranges of so many. With None, each batch is one."""
        kept, before = Batches(), self.base.table.length + self.appended.gone.rows
        for batch in self.appended.kept:
            table = batch.table
            cut = in_row_ranges(table, size, before) if size else in_row_ranges(table, table.length)
            kept = kept.add(batch._replace(table=cut))
            before += table.length
        return SummaryCache(self.base.in_ranges(size), replace(self.appended, kept=kept))

    def evict(self, batches: int, needs: Sequence[SummaryRequest]) -> "SummaryCache":
        return self._with_appended(self.appended.evict(batches, needs))

    def _with_appended(self, appended: Appended) -> "SummaryCache":
        store = SummaryCache(self.base, appended)
        store._totals = {
            need: total for need, total in self._totals.copy().items() if need in appended.running
        }
        store._newest, self._newest[0] = self._newest, weakref.ref(store)
        return store

    def _hand_on(self, needs: Iterable[SummaryRequest]) -> None:
        """What was scanned while another thread appended would otherwise be scanned again."""
        newest, own = self._newest[0](), self.appended
        if newest is None or newest is self or not newest.appended.continues(own):
            return
        for need in needs:
            known, held = newest.appended.running.get(need), own.running.get(need)
            if held and need in self._totals and (known is None or known.batches <= held.batches):
                newest.appended.running[need], newest._totals[need] = held, self._totals[need]

    def unscanned(self, need: SummaryRequest) -> tuple[int, int]:
        """The rows, and the batches, that bringing a summary up to date would read at most."""
        total, appended = self._totals.get(need), self.appended
        if (total and total[1] == appended.batches) or (held := appended.start(need)) is None:
            return 0, 0
        base = 0 if total else self.base.table.length
        return base + appended.rows_from(held.batches), appended.batches - held.batches

    def summaries(self, needs: Iterable[SummaryRequest]) -> Summaries:
        """Each summary of all the data, or the exception that says why there is none."""
        batches, totals = self.appended.batches, self._totals
        found: Summaries = dict.fromkeys(needs)
        stale = [need for need in found if need not in totals or totals[need][1] != batches]
        if not stale:
            return {need: totals[need][0] for need in found}
        progress = self.appended.catch_up(stale)
        follow_on = {
            need for need, step in progress.items() if need in totals and totals[need][1] == step.since
        }
        pieces = self.base.pieces([need for need in progress if need not in follow_on])
        from_base = bool(pieces)
        for need, step in progress.items():
            pieces[need] = [totals[need][0], *step.added] if need in follow_on else pieces[need] + step.pieces
        jobs: list[Job] = [(need, partial(need.merge, held)) for need, held in pieces.items()]
        merged = run_jobs(jobs, block_size(self.base.table.length) // 8 if from_base else 0)
        outcomes = dict(zip(pieces, merged, strict=True))
        totals.update(
            {n: (total, batches) for n, total in outcomes.items() if not isinstance(total, Exception)}
        )
        self._hand_on(outcomes)
        for need in stale:
            if need not in outcomes:
                outcomes[need] = self.rows_unavailable(need)
        return {need: outcomes[need] if need in outcomes else totals[need][0] for need in found}

    def summary(self, need: SummaryRequest) -> Any:
        found = self.summaries([need])[need]
        if isinstance(found, Exception):
            raise found
        return found

    def lasting(self, needs: Sequence[SummaryRequest]) -> dict[SummaryRequest, tuple[Any, ...]]:
        """What outlives the rows: these summaries, by the names that a saved state gives them."""
        if not self.schema.rows:
            return {}
        appended = self.appended
        # A loaded summary stays whole, even with no function to merge it, for as long as no row is added.
        is_unchanged = not self.base.table.length and not appended.kept
        loaded = appended.running.copy().items() if is_unchanged else ()
        kept = {need: held.pieces for need, held in loaded if isinstance(need.scanner, SavedAggregator)}
        for need, summary in self.summaries(needs).items():
            if not isinstance(summary, Exception):
                kept[need.by_name()] = (summary,)
            elif not need.scanner.is_users and not isinstance(summary, errors.RowsUnavailable):
                raise summary
        return kept

"""Rules on a statistic of each window, judged from summaries that the database makes by window."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from sqlglot import exp

from dqlab.common import errors
from dqlab.engines.engine import RuleResults
from dqlab.engines.sql.table import DatabaseTable
from dqlab.io.databases import reader
from dqlab.metrics.measurement import WindowValues
from dqlab.metrics.request import MetricRequest
from dqlab.summaries.by_cell import CellSummary, cell_need
from dqlab.summaries.cells import Layout
from dqlab.summaries.request import Columns
from dqlab.summaries.windows import Width
from dqlab.table import convert, kinds, times
from dqlab.validation.checks.base import CheckScope
from dqlab.validation.data.context import ROWS_GONE, ValidationContext
from dqlab.validation.data.segments import Per, Segments, Spans, spans_in
from dqlab.validation.executor import messages
from dqlab.validation.executor.database import reading
from dqlab.validation.executor.verdicts import judge
from dqlab.validation.results.outcome import Outcome
from dqlab.validation.rule import Rule
from dqlab.validation.sql import counting, syntax

# The windows follow from the distinct times and their counts. So many take about 100 MB to place.
_MOST_TIMES = 1_000_000


def suits(rule: Rule, table: DatabaseTable) -> bool:
    time = table.columns.get(rule._per.time) if isinstance(rule._per.time, str) else None
    is_timed = time is not None and time.family in (kinds.TIMESTAMP, kinds.INSTANT)
    is_plain = len(rule.columns) < 2 and not rule._options.keys() & {"where", "by"}
    return is_timed and is_plain and rule._check.scope is CheckScope.SUMMARY


def outcomes(rules: Sequence[Rule], table: DatabaseTable, blank: ValidationContext) -> dict[Rule, Outcome]:
    """Of those of the rules that `suits` takes for which the rows could tell no more."""
    found: dict[Rule, Outcome] = {}
    for per in dict.fromkeys(Per(*rule._per[:3]) for rule in rules):
        same = [rule for rule in rules if rule._per[:3] == per[:3]]
        with table.database.snapshot():
            parts = _windows(same, per, table, blank)
        for rule in same if parts else ():
            with contextlib.suppress(Exception):  # It comes again, and is told, on the gathered columns.
                if parts and (outcome := parts.sure_outcome(rule)):
                    found[rule] = outcome
    return found


def _windows(
    rules: Sequence[Rule], per: Per, table: DatabaseTable, blank: ValidationContext
) -> "_Windows | None":
    time, size = (
        table.column(per.time),
        syntax.named(exp.Count(this=exp.Star()), f"{counting.free_prefix(table)}0"),
    )
    query = table.select(syntax.named(time.value, time.name), size).group_by(syntax.integer(1))
    stamps = reader.joined(list(table.batches(query.limit(_MOST_TIMES + 1))))
    if not 0 < len(stamps) <= _MOST_TIMES:
        return None
    column = convert.from_arrow(stamps[0])
    spans = spans_in(column, per, stamps[1].to_numpy())
    layout = Layout(blank.locate(per.time), Width.parse(per.window), per.tz or times.own_zone(column))
    wanted = dict.fromkeys([(), *(tuple(map(blank.locate, rule.columns)) for rule in rules)])
    needs = {keys: cell_need(layout, keys) for keys in wanted}
    made: RuleResults[None] = reading.NamedColumns(table, [per.time]).rule_results((), list(needs.values()))
    cells = {
        keys: own for keys, need in needs.items() if isinstance(own := made.summaries[need], CellSummary)
    }
    context = replace(blank, schema=made.schema, remote=None, _shared={})
    return context.shared(("parts", spans), lambda: _Windows(context, spans, cells))


class _Windows(Segments):
    def __init__(
        self, context: ValidationContext, spans: Spans, cells: Mapping[Columns, CellSummary]
    ) -> None:
        super().__init__(context, spans, stored=self._regrouped)
        self._cells, self._was_approximate = cells, False

    def _regrouped(self, columns: Columns) -> object:
        if (held := self._cells.get(columns)) is None:
            raise errors.RowsUnavailable(ROWS_GONE)
        starts, index = held.cells.windows, self.spans.index
        if index is None:
            return held.total()
        own = index.as_unit("us").asi8
        places = np.where(np.isin(starts, own), np.searchsorted(own, starts), len(own))
        if ((places == len(own)) & (starts >= own[0]) & (starts <= own[-1])).any():
            raise errors.RowsUnavailable("These windows cut through the rule's.")
        return held.regrouped(places, self.count)

    def measure(self, request: MetricRequest) -> WindowValues:
        found = super().measure(request)
        self._was_approximate |= found.is_approximate
        return found

    def sure_outcome(self, rule: Rule) -> Outcome | None:
        """Only the rows can tell how much a short window is excused, or if an untested one had values."""
        self._was_approximate, verdicts = False, []
        for is_strict in (True, False):
            self.is_strict = is_strict
            verdicts.append(judge(rule, self.context, self.spans))
        strict, verdict = verdicts
        if (strict.tested != verdict.tested).any() or (strict.failing != verdict.failing).any():
            return None
        is_spared = verdict.tested.astype(bool) | self.is_partial | self.is_untimed | (self.rows == 0)
        is_sure = verdict.failing.any() or (verdict.tested.any() and (rule._per.rows or is_spared.all()))
        return messages.outcome_of(rule, verdict) if is_sure and not self._was_approximate else None

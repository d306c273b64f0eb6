"""Suggestions between numbers or times: their arithmetic, order, signs and correlation."""

import itertools
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from dqlab.anomalies import signal
from dqlab.common import display
from dqlab.detectors.bounds import outwards
from dqlab.detectors.formula_search import formulas
from dqlab.detectors.formulas import ROUNDED_TERMS, Quantity
from dqlab.detectors.rows.intervals import ENDS
from dqlab.meanings import names
from dqlab.metrics import planner
from dqlab.metrics.definition import BUILT_IN, counts_of
from dqlab.metrics.request import MetricRequest
from dqlab.metrics.scoped import by_cell_or_failure
from dqlab.state.retention import are_comparable, capped_pairs
from dqlab.summaries.comoments import MOMENTS, CoMoments
from dqlab.summaries.order import ORDER, Order
from dqlab.summaries.request import Aggregator, Columns, SummaryRequest, in_stored_order
from dqlab.table import kinds
from dqlab.table.column import Column
from dqlab.table.labels import ColumnKey
from dqlab.table.meanings import Meaning
from dqlab.validation.data import comparing
from dqlab.validation.rule import Rule, make
from dqlab.validation.suggesting import bands, tolerance
from dqlab.validation.suggesting.keys import BY_CHANCE, ROWS_TO_BE_SURE
from dqlab.validation.suggesting.training_history import RuleCandidate, TrainingHistory

_NEARLY = 0.01
# If the two were unrelated, this share of the rows, and so many, would break the rule.
_BY_CHANCE, _ROWS_BY_CHANCE = 0.05, 15
# Columns are close if this share of unrelated rows would be out of order. Then fewer rows show an order.
_CLOSE, _ROWS_IF_CLOSE = 0.15, 500
_STRONG, _WEAKEST_BOUND, _ROOM = 0.8, 0.3, 0.3
_PROBED_ROWS = 3000
_PROBES = np.arange(0.5, 100) / 100


def _pairs(study: TrainingHistory, chosen: set[ColumnKey]) -> list[Columns]:
    pairs = capped_pairs(study.state.schema, study.state.options.max_pairs)
    return [pair for pair in pairs if chosen.issuperset(pair) and are_comparable(study.state.schema, pair)]


def _screened(
    study: TrainingHistory, pairs: list[Columns], scanner: Aggregator, promises: Callable[[Any], bool]
) -> list[Columns]:
    """The pairs that look promising on a few rows, so that only those are scanned in full."""
    table = study.context.source
    if table is None or table.length < 4 * _PROBED_ROWS:
        return pairs
    probe = table.take(np.linspace(0, table.length - 1, _PROBED_ROWS).astype(np.int64))
    found = scanner.scan_many(probe, pairs)
    return [pair for pair, summary in zip(pairs, found, strict=True) if promises(summary)]


def _may_be_ordered(order: Order) -> bool:
    return min(order.less, order.count - order.less - order.equal) <= 3 * _NEARLY * order.count


def _takes_both_signs(spread: np.ndarray) -> bool:
    return bool(min(np.mean(spread < 0), np.mean(spread > 0)) >= _BY_CHANCE)


def _may_correlate(moments: CoMoments) -> bool:
    return bool(moments.count[0] < 100 or moments.ab[0] ** 2 >= 0.5 * moments.aa[0] * moments.bb[0])


def _spread_of(study: TrainingHistory, key: ColumnKey) -> np.ndarray:
    lane = study.overall(key).ordered
    return counts_of(lane).order_statistics((_PROBES * lane.count[0]).astype(np.int64))[0].astype(float)


def orders(study: TrainingHistory, known: dict[ColumnKey, Meaning]) -> Iterator[RuleCandidate]:
    """An order that the columns' ranges imply, or that follows from two others, is left out."""
    wanted = {key for key in known if study.holds_measures(key) or study.stored_kind(key) == kinds.TIMESTAMP}
    pairs = [in_stored_order(pair) for pair in _pairs(study, wanted)]
    spreads = {key: _spread_of(study, key) for key in dict.fromkeys(itertools.chain(*pairs))}
    has_signs = {key for key, spread in spreads.items() if _takes_both_signs(spread)}
    signed = [pair for pair in pairs if has_signs.issuperset(pair)]
    overlapping: list[Columns] = [
        (a, b) for a, b in pairs if spreads[a][-1] > spreads[b][0] and spreads[a][0] <= spreads[b][-1]
    ]
    pairs = list(dict.fromkeys([*_screened(study, overlapping, ORDER, _may_be_ordered), *signed]))
    summaries = study.state.store.summaries(SummaryRequest(ORDER, pair) for pair in pairs)
    below: dict[tuple[ColumnKey, ColumnKey], RuleCandidate] = {}
    for (a, b), order in zip(pairs, summaries.values(), strict=True):
        if isinstance(order, Exception) or not order.count:
            continue
        more, rows = order.count - order.less - order.equal, display.count(order.count, "row")
        if order.equal >= (1 - _NEARLY) * order.count and _is_telling(
            order.count, order.count - order.equal, spreads[a][:, None] != spreads[b]
        ):
            rule = study.rule("compare", left=a, operator="==", right=b)
            yield RuleCandidate(
                rule,
                "The two are copies of each other.",
                f"They are equal in {order.equal:,} of {rows}.",
                worth=2,
            )
            continue
        for low, high, broken in ((a, b, more), (b, a, order.less)):
            is_rare = broken <= _NEARLY * order.count
            if is_rare and _is_telling(order.count, broken, spreads[low][:, None] > spreads[high]):
                for candidate in _order(study, (low, high), spreads, order, broken):
                    below[low, high] = candidate
        if has_signs.issuperset((a, b)):
            yield from _signs(study, (a, b), spreads, order.same_sign / order.count)
    for (low, high), candidate in below.items():
        if not any((low, between) in below and (between, high) in below for between in spreads):
            yield candidate


def _order(
    study: TrainingHistory, pair: Columns, spreads: dict[ColumnKey, np.ndarray], order: Order, broken: int
) -> Iterator[RuleCandidate]:
    """A fare is above the distance only by the choice of units. An order by design shows in other ways."""
    low, high = pair
    a, b = (names.words_of(key) for key in pair)
    are_ends = study.stored_kind(low) == kinds.TIMESTAMP or any(ENDS.get(word) in b for word in a)
    are_close = np.mean(spreads[low][:, None] > spreads[high]) >= _CLOSE
    # A part is sometimes the whole.
    ties = np.mean(spreads[low][:, None] == spreads[high])
    do_meet = order.equal >= max(_NEARLY, 3 * ties) * order.count
    are_alike = do_meet or not set(a).isdisjoint(b)
    if not (are_ends or are_close or are_alike):
        return
    rule = study.rule("compare", left=low, operator="<=", right=high)
    evidence = f"It holds in {order.count - broken:,} of {display.count(order.count, 'row')}."
    candidate = RuleCandidate(rule, "Their ranges overlap, so the order is no accident.", evidence, worth=2.5)
    needed = _ROWS_IF_CLOSE if are_close and are_alike and not broken else ROWS_TO_BE_SURE
    is_sure = are_ends or (order.count >= needed and (are_alike or not broken))
    # With a history, the backtest shows how often it breaks, and gives it a tolerance.
    is_sure = is_sure or (are_close and tolerance.has_history(study))
    yield candidate if is_sure else candidate.as_warning(BY_CHANCE)


def _floats(column: Column, kind: str, rows: np.ndarray | slice) -> np.ndarray:
    chosen = column.slice(*rows.indices(column.length)[:2]) if isinstance(rows, slice) else column.take(rows)
    values, is_known = comparing.read_as(chosen, kind)
    floats = (values if is_known.all() else np.where(is_known, values, np.nan)).astype(float, copy=False)
    return floats if kind == kinds.NUMBER else floats / kinds.NANOSECONDS["s"]


def arithmetic(study: TrainingHistory, known: dict[ColumnKey, Meaning]) -> Iterator[RuleCandidate]:
    """The formulas that the findings hold the rows to."""
    columns = {}
    for key, meaning in known.items():
        if meaning.kind in (kinds.NUMBER, kinds.TIMESTAMP, kinds.DURATION) and not meaning.is_identifier:
            column = study.context.respelled([key]).column(key)
            is_time, is_duration = meaning.kind == kinds.TIMESTAMP, meaning.kind == kinds.DURATION
            columns[key] = Quantity(
                column.length, partial(_floats, column, meaning.kind), is_time, is_duration
            )
    for fit in formulas(columns):
        if (stated := fit.expectation) is not None:
            broken, reason = int(fit.is_broken.sum()), f"{fit.formula.target} follows from the others."
            evidence = f"It holds in {fit.tested - broken:,} of {display.count(fit.tested, 'row')}."
            candidate = RuleCandidate(make(*stated), reason, evidence, worth=4, finds_dirt=study.is_long)
            if fit.rounding == ROUNDED_TERMS:
                yield candidate.as_warning("Larger values would be rounded by more")
            else:
                yield candidate if broken <= _NEARLY * fit.tested else candidate.as_warning(BY_CHANCE)


def _is_telling(rows: int, broken: int, by_chance: np.ndarray) -> bool:
    share = float(by_chance.mean())
    return (
        share >= _BY_CHANCE and rows * share >= _ROWS_BY_CHANCE and broken <= rows * min(_NEARLY, share / 50)
    )


def _signs(
    study: TrainingHistory, pair: Columns, spreads: dict[ColumnKey, np.ndarray], same: float
) -> Iterator[RuleCandidate]:
    a, b = (np.sign(spreads[key]) for key in pair)
    zeros = sum(np.count_nonzero(signs == 0) / len(signs) for signs in (a, b)) + 2 * _NEARLY
    for opposite, is_likely in ((False, same >= 1 - zeros), (True, same <= zeros)):
        if is_likely and study.context.source is not None:
            values = [study.context.table.column(key).numbers(kinds.NUMBER, kinds.DURATION) for key in pair]
            signs, rows = (
                np.sign(values[0][0]) * np.sign(values[1][0]),
                int(np.sum(values[0][1] & values[1][1])),
            )
            wrong = 1 if opposite else -1
            if _is_telling(rows, broken := int(np.sum(signs == wrong)), a[:, None] * b == wrong):
                rule = study.rule("same_sign", left=pair[0], right=pair[1], opposite=opposite)
                evidence = f"It holds in {rows - broken:,} of {display.count(rows, 'row')}."
                reason = "Each takes both signs, and they change sign together."
                candidate = RuleCandidate(rule, reason, evidence, worth=2.5)
                yield candidate.as_warning(BY_CHANCE) if broken and rows < ROWS_TO_BE_SURE else candidate


def correlations(study: TrainingHistory, known: dict[ColumnKey, Meaning]) -> Iterator[RuleCandidate]:
    """The strongest first, and none between two columns that others already link."""
    kind_of = study.state.schema.kinds
    pairs = _pairs(
        study,
        {
            key
            for key, meaning in known.items()
            if (study.holds_measures(key) or meaning.detail in ("hour", "minute"))
            and kind_of[key] == kinds.NUMBER
        },
    )
    pairs = _screened(study, pairs, MOMENTS, _may_correlate)
    found = planner.evaluate(
        study.state.store, [MetricRequest(BUILT_IN["correlation"], pair) for pair in pairs]
    )
    strong = [(pair, r.value) for pair, r in zip(pairs, found, strict=True) if abs(r.value) >= _STRONG]
    # Asked for together, the pairs share one pass over the rows.
    by_cell_or_failure(study.state.store, study.state.layout, [in_stored_order(pair) for pair, _ in strong])
    linked = {key: {key} for key in known}
    for pair, overall in sorted(strong, key=lambda entry: -abs(entry[1])):
        if pair[1] not in linked[pair[0]]:
            for candidate in _correlation(study, pair, int(np.sign(overall))):
                joined = linked[pair[0]] | linked[pair[1]]
                linked |= dict.fromkeys(joined, joined)
                yield candidate


def _correlation(study: TrainingHistory, pair: Columns, sign: int) -> Iterator[RuleCandidate]:
    values = (
        study.history.parts.measure(MetricRequest(BUILT_IN["correlation"], pair)).values[:-1].astype(float)
    )
    sizes = study.by_window(*in_stored_order(pair)).count[:-1]
    if np.median(sizes[study.usable]) < 20 or (study.grid.by_time and not study.is_long):
        return
    one = signal.of_correlation(pair, values, sizes)

    def fit(seen: np.ndarray, slack: float) -> Rule | None:
        if (ends := bands.limits_of(study, one, _ROOM, seen, slack)) is None:
            return None
        bound = {"low" if sign > 0 else "high": outwards(ends[sign < 0], -sign, 0.5)}
        return study.rule("correlation", left=pair[0], right=pair[1], per=study.per, **bound)

    rule = fit(study.trusted, 1)
    if rule and sign * rule.parameters["low" if sign > 0 else "high"] >= _WEAKEST_BOUND:
        evidence = f"The correlation: {bands.seen_range(study, values, '{:.2f}'.format)}"
        yield RuleCandidate(
            rule,
            "They move together. If they stop, one is misaligned or is something else.",
            evidence,
            fit,
            2,
        )

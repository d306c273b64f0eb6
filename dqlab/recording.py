"""Saving a DataQuality so that it gives the answers that it gave before.

Some answers need what a save leaves out: the rows, or for sharing the value counts too. Those are worked
out first, and saved beside the summaries.
"""

import contextlib
import copy
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import astuple, replace
from typing import Any

import numpy as np

from dqlab.anomalies import saved_signals, structure, timestamps, watched
from dqlab.anomalies.users_signals import users_series
from dqlab.common import errors
from dqlab.common.types import DurationLike, FilePath, TableLike
from dqlab.detectors import cell_findings, score, validity
from dqlab.detectors.finding import Finding, Findings
from dqlab.engines.appended import Batch
from dqlab.engines.base import in_row_ranges
from dqlab.engines.cache import SummaryCache
from dqlab.meanings.inference import recorded_meanings
from dqlab.metrics import measurement, planner
from dqlab.metrics.definition import BUILT_IN
from dqlab.metrics.measurement import is_known
from dqlab.metrics.request import MetricRequest
from dqlab.metrics.scope import groups_of
from dqlab.refresh import saving as tracking
from dqlab.refresh.tracker import Tracker
from dqlab.state import saving, withholding
from dqlab.state.row_results import RowResults
from dqlab.state.saving import Disclosure
from dqlab.state.state import State
from dqlab.state.withholding import FEWEST_VALUES
from dqlab.summaries.by_cell import cell_need
from dqlab.summaries.request import SummaryRequest
from dqlab.summaries.stamps import stamps_need
from dqlab.table import frames
from dqlab.table.labels import ColumnKey
from dqlab.validation.accepted import compliance, rulebook
from dqlab.validation.executor.applicability import Applicability
from dqlab.validation.rule import Rule

Recorded = dict[Hashable, Any]
_FINDINGS, _HELD = "findings", "held"
_OUTCOME, _SHOWN_SEGMENTS = ["status", "tested", "failing"], 10
_MOST_NAMED_GROUPS = 100


def to_bytes(state: State, tracker: Tracker, disclosure: Disclosure, more: Recorded | None = None) -> bytes:
    """`more` is recorded too."""
    has_values = disclosure is not Disclosure.NONE
    state = with_roles(with_row_results(state), clocks=disclosure is not Disclosure.ALL)
    summaries = saving.saved_summaries(state, disclosure)
    recorded = state.store.recorded | (more or {}) if has_values else {}
    if disclosure is Disclosure.SHOWN_IN_APP:
        recorded |= _shown_in_app(state, summaries)
        state, summaries = (
            _with_first_segments(state),
            withholding.naming_only(summaries, _shown_groups(state)),
        )
        if not any(map(np.any, recorded.get(score.STAMP_COUNTS, ()))):
            # Stamps that follow no rhythm are a list of values, of which the app shows nothing.
            summaries.pop(stamps_need(state.layout).by_name(), None)
    if disclosure is not Disclosure.ALL:
        recorded |= recorded_meanings(state)
    if not has_values and state.schema.rows:
        with contextlib.suppress(errors.Error):  # The live object has no windows to show either.
            recorded[watched.WATCHED] = saved_signals.without_values(state, summaries)
            recorded |= validity.recorded(state)
    if state.layout.time and summaries.get(stamps_need(state.layout).by_name(), (None,))[0] is None:
        recorded |= _of_stamps(state) | {structure.RECORDED: astuple(state.remembered(structure.inferred))}
    tracked = tracking.saved(tracker, values=has_values)
    return saving.to_bytes(state, summaries, disclosure, tracking=tracked, recorded=recorded)


def with_roles(state: State, *, clocks: bool = False) -> State:
    """Clocks are told by the windows' extremes and value counts, so a state that keeps those needs none."""
    roles = state.roles
    with contextlib.suppress(errors.Error):  # There is no time column, or its stamps were not kept.
        if state.store.has_rows:
            roles = roles._replace(series_by=state.remembered(timestamps.suggested_by))
    with contextlib.suppress(errors.Error):
        if clocks:
            roles = roles._replace(clocks=state.remembered(watched.watched).clocks)
    return replace(state, roles=roles)


def with_row_results(state: State) -> State:
    return replace(state, row_results=RowResults(compliance.rule_counts(state), users_series(state)))


def appended(state: State, batch: TableLike, batch_id: Hashable) -> State:
    """If rows are gone afterwards, what needed them is kept."""
    if not (state.options.watch or state.options.outliers or rulebook.book_of(state).accepted):
        return state.appended(batch, batch_id)
    batch = batch if frames.is_polars(batch) else frames.snapshot(batch)  # A stream can be read only once.
    after = rulebook.appended(state, batch, batch_id)
    if after is state or after.store.has_rows:
        return after
    table, schema = frames.to_table(batch)
    if size := after.layout.rows:
        table = in_row_ranges(table, size, state.schema.rows)
    alone = replace(after, store=SummaryCache().append(Batch(table, schema, batch_id)))
    added = RowResults(compliance.counts_of_last_batch(after, table), users_series(alone))
    shift = 0 if after.layout.time else state.schema.rows
    return replace(after, row_results=with_row_results(state).row_results.merge(added, shift))


def findings(state: State, cells: bool | None) -> Findings:
    if not isinstance(cells, bool | None) or (saved := state.store.recorded.get((_FINDINGS, cells))) is None:
        return cell_findings.findings(state, cells)
    return Findings((_finding(*one) for one in saved[0]), saved[1], state.schema.keys)


def _shown_of(one: Finding) -> tuple[object, ...]:
    """What an app shows of a finding."""
    return (
        one.severity,
        one.column,
        one.kind,
        one.message,
        one.rows,
        one.question,
        list(map(_shown_of, one.parts)),
    )


def _finding(
    severity: str,
    column: ColumnKey | None,
    kind: str,
    message: str,
    rows: int,
    question: str = "",
    parts: Sequence[tuple[Any, ...]] = (),
) -> Finding:
    return Finding(
        severity, column, kind, message, rows, question=question, parts=tuple(_finding(*one) for one in parts)
    )


def applicability(
    state: State,
    rules: Sequence[Rule],
    every: DurationLike | Sequence[DurationLike] | None,
    tables: Mapping[str, TableLike | FilePath] | None,
) -> Applicability:
    found = Applicability(state, rules, every, tables)
    if state.store.recorded:
        frame = found._frame
        for (at, scale), own in frame.groupby(["position", "scale"]):
            if saved := state.store.recorded.get((_HELD, compliance.digest_of(rules[at]), scale)):
                frame.loc[own.index, [*_OUTCOME, "message"]] = [[*row, ""] for row in saved]
    return found


def _held(state: State) -> Iterator[tuple[Hashable, object]]:
    """In which windows each accepted rule held. The messages, which quote cells, are not shown."""
    rules, width = rulebook.book_of(state).accepted, state.layout.width
    frame = applicability(state, rules, str(width) if width else None, None).to_frame()
    for (at, scale), own in frame.groupby(["position", "scale"]):
        if own["tested"].any():
            yield (_HELD, compliance.digest_of(rules[at]), scale), own[_OUTCOME].to_numpy().tolist()


def _with_first_segments(state: State) -> State:
    """The last check lists every group that failed, and a page shows only the first."""
    if (report := copy.copy(rulebook.book_of(state).last_check.report)) is None:
        return state
    report._outcomes = [
        replace(one, segments={name: column[:_SHOWN_SEGMENTS] for name, column in one.segments.items()})
        if any(group is not None for group in one.segments.get("group", ()))
        else one
        for one in report._outcomes
    ]
    return rulebook.reported(state, report)


def _shown_groups(state: State) -> list[int]:
    """Those that are watched, and all large ones unless they are so many as to be a list of customers."""
    try:
        codes = list(state.remembered(groups_of))
    except errors.Error:  # No groups are kept.
        return []
    if not watched.MOST_GROUPS < len(codes) <= _MOST_NAMED_GROUPS:
        return codes[: watched.MOST_GROUPS]
    sizes = state.store.summary(cell_need(state.layout.groups_only)).content.rows
    return codes[: max(watched.MOST_GROUPS, int(np.count_nonzero(sizes >= FEWEST_VALUES)))]


def _of_stamps(state: State) -> Recorded:
    try:
        whole = state.grid
        covered = watched.covered_of(state, whole.cut(whole.core)) if len(whole) else None
        return {watched.COVERED: covered, score.STAMP_COUNTS: score.stamp_counts(state)}
    except errors.Error:  # The live object has no windows to show either.
        return {}


def _shown_in_app(state: State, summaries: dict[SummaryRequest, tuple[Any, ...]]) -> Recorded:
    recorded: Recorded = dict(_profile(state))
    for cells in (None, False):
        found = findings(state, cells)
        listed = list(map(_shown_of, found))
        recorded[_FINDINGS, cells] = [listed, found.skipped]
    with contextlib.suppress(errors.Error):
        if state.schema.rows:
            recorded[score.STAMP_COUNTS] = score.stamp_counts(state)
            recorded |= validity.recorded(state)
            recorded[watched.WATCHED] = saved_signals.for_app(state, summaries)
            recorded |= _held(state)
    return recorded


def _profile(state: State) -> Iterator[tuple[Hashable, object]]:
    """Each metric of a whole column that needs its value counts, and takes no option of the user's."""
    names = ["unique", "median", "mode", "entropy", "top_values", "histogram"]
    requests = [MetricRequest(BUILT_IN[name], (key,)) for name in names for key in state.schema.keys]
    requests += [
        MetricRequest(BUILT_IN["histogram"], (key,), {"outliers_apart": True}) for key in state.schema.keys
    ]
    requests.append(MetricRequest(BUILT_IN["duplicate_rows"]))
    for request, found in zip(requests, planner.evaluate(state.store, requests), strict=True):
        if is_known(found):
            yield planner.recorded_key(request), measurement.to_plain(found)

"""Suggestions for the table as a whole: its columns, its groups and its clock."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from dqlab.anomalies.structure import structure_of
from dqlab.anomalies.timestamps import lines_of, suggested_by
from dqlab.common import display
from dqlab.metrics.scope import groups_of
from dqlab.metrics.scoped import by_cell
from dqlab.summaries.windows import Width
from dqlab.table import kinds, meanings, times
from dqlab.table.labels import ColumnKey
from dqlab.validation.checks.shape import ANY, kind_of_values
from dqlab.validation.rule import WARNING, Rule
from dqlab.validation.suggesting import bands, sets
from dqlab.validation.suggesting.training_history import RuleCandidate, TrainingHistory

_WINDOWS_TO_INSIST = 30
_MOST_EMPTY = 0.1
_MOST_GROUPS = 200
_FEWEST_STAMPS = 10
_UNITS = (times.DAY, times.HOUR, times.MINUTE, 10**6, 1)


def schema(study: TrainingHistory) -> Iterator[RuleCandidate]:
    held = study.state.schema
    found = {key: kind_of_values(held.types[key]) for key in held.keys if held.rows_with[key] == held.rows}
    if found:
        columns = {key: ANY if kind in (kinds.EMPTY, kinds.MIXED) else kind for key, kind in found.items()}
        rule = study.rule("schema", columns=columns, exact=len(found) == len(held.keys))
        reason = "A column that goes, comes or changes its kind breaks whatever reads the table."
        yield RuleCandidate(
            rule, reason, f"All rows have these {display.count(len(found), 'column')}.", worth=9
        )


def series_keys(study: TrainingHistory) -> tuple[ColumnKey, ...]:
    """The columns that tell apart the series of a table, such as its stations."""
    state = study.state
    offered = (
        state.remembered(suggested_by) if state.layout.time and study.history.stamps is not None else None
    )
    return state.layout.by or (offered[:1] if offered else ())


def groups(study: TrainingHistory, labels: list[ColumnKey]) -> Iterator[RuleCandidate]:
    """For the `by` columns, or else for the first column that has all of its few values in every window."""
    # The rule would fail a window in which nothing happens, such as a Sunday.
    if not study.are_batches or np.mean(study.rows[study.whole] == 0) > _MOST_EMPTY:
        return
    keys, present = series_keys(study), None
    if study.state.layout.by:
        [cells], names = (
            by_cell(study.state.store, study.state.layout, [()]),
            study.state.remembered(groups_of),
        )
        places = study.grid.place(cells.cells.windows)
        present = pd.crosstab(places, cells.cells.groups).reindex(range(len(study.grid) + 1), fill_value=0)
        present.columns = pd.Index(
            [names[code] for code in present.columns], tupleize_cols=False, dtype=object
        )
    for key in () if present is not None else keys or labels:
        table = sets.tallied(study, key)
        if table is not None and table.shape[1] > 1 and (keys or table[:-1][study.usable].min().min() >= 10):
            keys, present = (key,), table
            break
    if present is None or (not study.is_long and not series_keys(study)):
        return
    shares = (present[:-1][study.usable] > 0).mean()
    regular = [g for g in shares.index[shares >= 0.9] if None not in (g if isinstance(g, tuple) else [g])]
    regular = [g for g in regular if not sets.has_padding(g if isinstance(g, tuple) else [g])]
    if 0 < len(regular) <= _MOST_GROUPS and len(shares) > 1:
        is_sure = bool(series_keys(study)) or study.usable.sum() >= _WINDOWS_TO_INSIST
        severity = None if is_sure else WARNING
        rule = study.rule(
            "expected_groups",
            columns=list(keys),
            groups=sorted(regular, key=str),
            per=study.per,
            severity=severity,
        )
        evidence = f"{display.count(len(regular), 'group')} had rows in nearly every {study.noun}."
        yield RuleCandidate(rule, "A group with no rows has most likely stopped sending.", evidence, worth=6)


def _round_length(micros: float) -> str:
    unit = next(unit for unit in _UNITS if micros >= 2 * unit or unit == 1)
    return str(Width(int(np.ceil(micros / unit)) * unit))


def _in_words(micros: float) -> str:
    return display.duration(Width.parse(_round_length(max(micros, 1))).length)


def clock(study: TrainingHistory) -> Iterator[RuleCandidate]:
    layout, stamps = study.state.layout, study.history.stamps if study.grid.by_time else None
    if layout.time is None or stamps is None or len(stamps) < _FEWEST_STAMPS:
        return
    kind = structure_of(study.state).kind
    column, steps = study.label(layout.time), np.diff(stamps)
    spacings = [line.spacing for line in study.state.remembered(lines_of)]
    is_regular = all(spacing.is_regular for spacing in spacings) and len({s.frequency for s in spacings}) == 1
    if is_regular and kind == meanings.SERIES:
        every = str(spacings[0].frequency)
        rule = study.rule("frequency", column=column, every=every, by=list(layout.by))
        step = display.duration(Width.parse(every).length)
        evidence = f"{display.count(len(stamps), 'distinct stamp')}, mostly {step} apart."
        yield RuleCandidate(rule, "Its stamps keep a regular step.", evidence, worth=3)
    longest = np.zeros(len(study.grid))
    np.maximum.at(longest, study.grid.place(stamps[1:]), steps)

    def fit(seen: np.ndarray, slack: float) -> Rule | None:
        known = longest[seen & study.usable]
        usual = np.quantile(known, 0.97, method="lower") if len(known) else 0
        # Among events that come at random, a longer wait has about the chance that a rule is allowed.
        wait = (
            np.mean(steps)
            * np.log(len(steps) / len(study.grid) / study.chance)
            * (not spacings[0].is_regular)
        )
        limit = max(2 * usual, 3 * np.median(steps), wait) * slack
        return study.rule("max_gap", column=column, longest=_round_length(limit))

    def told() -> str:
        return f"The longest gap: {bands.seen_range(study, longest, _in_words)}"

    # Separate things that merely have a date, such as films, keep no rhythm.
    if kind != meanings.ENTITIES:
        yield from bands.fitted(study, fit, "A far longer gap than usual means that rows were lost.", told, 4)
    lag = times.bound(pd.Timestamp.now(layout.zone), layout.zone, "now") - int(stamps[-1])
    window = float(np.median(study.grid.ends - study.grid.starts))
    if -window <= lag <= 2 * max(window, np.median(steps)):
        max_age = _round_length(2 * max(window, np.median(steps), lag))
        is_naive = not study.state.schema.types[layout.time].zone
        zone = study.state.options.tz if is_naive else None
        rule = study.rule("freshness", column=column, max_age=max_age, tz=zone)
        evidence = f"The newest row is {_in_words(lag)} old."
        yield RuleCandidate(
            rule,
            "The data is current, so an old batch would mean that the feed has stalled.",
            evidence,
            worth=4,
        )

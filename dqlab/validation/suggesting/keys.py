"""Suggestions of keys, and of the order that rows come in."""

import itertools
from collections.abc import Iterator

import numpy as np
import pandas as pd

from dqlab.common import display
from dqlab.meanings.sample import distinct_in
from dqlab.summaries.request import Columns
from dqlab.table import meanings
from dqlab.table.labels import ColumnKey
from dqlab.table.meanings import Meaning
from dqlab.validation.checks.key_hashes import joint_hashes
from dqlab.validation.context import ValidationContext
from dqlab.validation.data import comparing
from dqlab.validation.suggesting.table import series_keys
from dqlab.validation.suggesting.training_history import RuleCandidate, TrainingHistory

_FEWEST_ROWS, _PROBED_ROWS = 10, 3000
_NEARLY_UNIQUE, _NEARLY_ORDERED = 0.02, 0.002
_MOST_KEY_COLUMNS = 8
# How many times more often chance would break a rule than the data does.
_BEYOND_CHANCE = 10


def _repeats(context: ValidationContext, keys: Columns) -> tuple[int, int]:
    hashes, complete = joint_hashes(context, list(keys))
    rows = int(complete.sum())
    return rows, rows - len(pd.unique(hashes[complete]))


def _key(study: TrainingHistory, keys: Columns, reason: str, most: float) -> Iterator[RuleCandidate]:
    rows, repeats = _repeats(study.context, keys)
    if rows and repeats <= most * rows:
        kind = "primary_key" if rows == study.state.schema.rows else "unique"
        rule = study.rule(kind, columns=[study.label(key) for key in keys])
        evidence = (
            f"{f'{repeats:,}' if repeats else 'None'} of {display.count(rows, 'row')} repeat an earlier one."
        )
        yield RuleCandidate(rule, reason, evidence, worth=6)


def _looks_like_an_id(study: TrainingHistory, key: ColumnKey, meaning: Meaning) -> bool:
    overall = study.overall(key)
    if overall.present[0] < _FEWEST_ROWS or distinct_in(overall)[0] < 0.9 * overall.present[0]:
        return False
    if study.holds_numbers(key):
        return meaning.is_whole and study.holds_ids(key)
    return meaning.is_identifier or meaning.name == meanings.CODE or meaning.detail == "common.uuid"


def keys(study: TrainingHistory, known: dict[ColumnKey, Meaning]) -> Iterator[RuleCandidate]:
    time, declared = study.state.layout.time, study.state.options.key_columns
    found = list(_key(study, declared, "It is the declared key.", 1)) if declared else []
    for key, meaning in known.items():
        if (key,) != declared and _looks_like_an_id(study, key, meaning):
            found += _key(study, (key,), "It identifies a row.", _NEARLY_UNIQUE)
    if time and study.state.schema.rows >= _FEWEST_ROWS and set(declared) != {*series_keys(study), time}:
        stamps = study.history.stamps
        # Events may share a moment by chance. A series on a regular step may not.
        if (
            stamps is not None
            and len(stamps) > 2
            and np.mean(np.diff(stamps) == np.median(np.diff(stamps))) > 0.5
        ):
            found += _key(
                study, (*series_keys(study), time), "A series has one row for each time.", _NEARLY_UNIQUE
            )
    yield from found or itertools.islice(_composite(study, known), 1)


def _composite(study: TrainingHistory, known: dict[ColumnKey, Meaning]) -> Iterator[RuleCandidate]:
    rows, chances = study.state.schema.rows, {}
    for key, meaning in known.items():
        overall = study.overall(key)
        is_part = not study.holds_measures(key) and meaning.name not in (meanings.CONSTANT, meanings.OTHER)
        if is_part and overall.present[0] == rows:
            tallies = [lane.counts.counts.astype(float) for lane in overall.lanes.values() if lane.counts]
            chances[key] = sum(float(counts @ (counts - 1)) for counts in tallies) / max(rows * (rows - 1), 1)
    chosen = sorted(chances, key=chances.__getitem__)[:_MOST_KEY_COLUMNS]
    probe = ValidationContext(study.context.table.slice(0, min(rows, _PROBED_ROWS)), study.state.schema)
    for size in (2, 3):
        for keys in itertools.combinations(sorted(chosen, key=list(known).index), size):
            by_chance = rows * (rows - 1) / 2 * np.prod([chances[key] for key in keys])
            if by_chance >= 2 * _BEYOND_CHANCE and _repeats(probe, keys)[1] <= 2:
                most = min(by_chance / rows / _BEYOND_CHANCE / 2, _NEARLY_ORDERED)
                yield from _key(
                    study, keys, "Together they identify a row, which chance would not explain.", most
                )


def order(study: TrainingHistory, known: dict[ColumnKey, Meaning]) -> Iterator[RuleCandidate]:
    time = study.state.layout.time
    running = list(filter(study.runs_on, known))
    for key in [time, *running] if time else running:
        [(values, present)] = comparing.in_order([study.context.table.column(key)])
        for by in dict.fromkeys([(), series_keys(study)]):
            rows = np.flatnonzero(present)
            groups = joint_hashes(study.context, list(by))[0][rows] if by else np.zeros(len(rows))
            if by:
                places = np.argsort(pd.factorize(groups)[0], kind="stable")
                rows, groups = rows[places], groups[places]
            own, follows = values[rows], groups[1:] == groups[:-1]
            falls, rises = (
                int(np.sum(flags & follows)) for flags in (own[1:] < own[:-1], own[1:] > own[:-1])
            )
            # A few falls may be where a table of several series starts on the next one.
            is_blocked = bool(falls and not by and series_keys(study))
            if rises >= 2 * _FEWEST_ROWS and falls <= _NEARLY_ORDERED * rises and not is_blocked:
                rule = study.rule("increasing", column=study.label(key), by=list(by))
                evidence = f"It rises {rises:,} times and falls {display.count(falls, 'time')}."
                candidate = RuleCandidate(rule, "The rows are sorted by it.", evidence, worth=2)
                yield candidate.as_warning("The same rows in another order are as good")
                break

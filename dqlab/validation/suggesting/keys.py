"""Suggestions of keys, of the order that rows come in, of functional dependencies and of foreign keys."""

import dataclasses
import functools
import itertools
from collections.abc import Iterator

import numpy as np
import pandas as pd

from dqlab.common import display
from dqlab.detectors.dependencies import CodedColumn, Votes, likely_causes, screened_rows
from dqlab.meanings import names
from dqlab.meanings.sample import distinct_in
from dqlab.summaries import ragged
from dqlab.summaries.request import Columns
from dqlab.table import kinds, meanings
from dqlab.table.hashing import hash_values
from dqlab.table.labels import ColumnKey
from dqlab.table.meanings import Meaning
from dqlab.validation.checks.key_hashes import hashes_beside, joint_hashes
from dqlab.validation.data import comparing
from dqlab.validation.data.context import ValidationContext
from dqlab.validation.suggesting.table import series_keys
from dqlab.validation.suggesting.training_history import RuleCandidate, TrainingHistory

_FEWEST_ROWS, _PROBED_ROWS = 10, 3000
_NEARLY_UNIQUE, _NEARLY_ORDERED = 0.02, 0.002
_MOST_KEY_COLUMNS = 8
# How many times more often chance would break a rule than the data does.
_BEYOND_CHANCE = 10
# On fewer rows, a relation that has exceptions or no evident ground may be broken by the next good batch.
ROWS_TO_BE_SURE, _ROWS_TO_BE_UNIQUE = 10_000, 300
BY_CHANCE = "It may not hold by design"


def _repeats(context: ValidationContext, keys: Columns) -> tuple[int, int]:
    hashes, complete = joint_hashes(context, list(keys))
    return int(complete.sum()), int(np.sum(~ragged.run_starts(np.sort(hashes[complete]))))


def _key(
    study: TrainingHistory, keys: Columns, reason: str, most: float, *, is_evident: bool = True
) -> Iterator[RuleCandidate]:
    rows, repeats = _repeats(study.context, keys)
    if rows and repeats <= most * rows:
        kind = "primary_key" if rows == study.state.schema.rows else "unique"
        rule = study.rule(kind, columns=[study.label(key) for key in keys])
        evidence = (
            f"{f'{repeats:,}' if repeats else 'None'} of {display.count(rows, 'row')} repeat an earlier one."
        )
        candidate = RuleCandidate(rule, reason, evidence, worth=6)
        needed = ROWS_TO_BE_SURE if repeats else _ROWS_TO_BE_UNIQUE
        yield candidate if is_evident or rows >= needed else candidate.as_warning(BY_CHANCE)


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
            is_evident = (
                names.hint_of(key) == meanings.KEY or meaning.is_given or not study.holds_numbers(key)
            )
            found += _key(study, (key,), "It identifies a row.", _NEARLY_UNIQUE, is_evident=is_evident)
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
                    study,
                    keys,
                    "Together they identify a row, which chance would not explain.",
                    most,
                    is_evident=False,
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


def dependencies(study: TrainingHistory, known: dict[ColumnKey, Meaning]) -> Iterator[RuleCandidate]:
    """One that follows from two others is left out. Each column gets its best supported cause."""
    context, rows = study.context, study.state.schema.rows
    sizes = {key: distinct_in(study.overall(key))[0] for key in known}
    usable = [
        key
        for key in known
        if (study.holds_labels(key) or study.holds_numbers(key)) and 1 < sizes[key] <= rows / 2
    ]
    causes = {
        key
        for key in usable
        if (study.holds_labels(key) or (study.holds_ids(key) and not study.runs_on(key))) and sizes[key] >= 3
    }
    if not causes:
        return
    probe = context.table.take(screened_rows(rows))
    sample = {key: _coded(hash_values(probe.column(key))) for key in usable}
    whole = functools.cache(lambda key: _coded(joint_hashes(context, [key])[0]))
    found: list[tuple[float, int, int, int, ColumnKey, ColumnKey]] = []
    for effect, likely in likely_causes({key: own.codes for key, own in sample.items()}, causes).items():
        # What moves with the batches would be determined by anything that holds a date.
        if study.runs_on(effect) or names.hints_at_a_step(effect):
            continue
        for cause in likely:
            if not Votes(sample[cause], sample[effect]).is_a_rule:
                continue
            if (votes := Votes(whole(cause), whole(effect))).is_a_rule:
                share = votes.outvoted_rows / len(votes.rows)
                found.append(
                    (share, -sizes[effect], usable.index(cause), usable.index(effect), cause, effect)
                )
    reaches: dict[ColumnKey, set[ColumnKey]] = {key: {key} for key in usable}
    explained: set[ColumnKey] = set()
    for share, *_, cause, effect in sorted(found):
        # Where many columns describe one thing, any of them determines all the others.
        if effect not in reaches[cause] and effect not in explained:
            explained.add(effect)
            reaches = {key: own | reaches[effect] if cause in own else own for key, own in reaches.items()}
            rule = study.rule("determines", columns=cause, dependent=effect)
            evidence = (
                f"{sizes[cause]:,} values of {cause}; {display.percent(share)} of the rows are outvoted."
            )
            candidate = RuleCandidate(
                rule, f"Each {cause} goes with one {effect}.", evidence, worth=2.2 - share
            )
            yield candidate.as_warning(BY_CHANCE) if share and rows < ROWS_TO_BE_SURE else candidate


def _coded(hashes: np.ndarray) -> CodedColumn:
    """A missing value has the hash 0."""
    return CodedColumn.of(pd.Series(pd.arrays.IntegerArray(hashes, hashes == 0)))


_UNIQUE_ENOUGH = 0.99
# The least share of rows that must be found: if the names agree, and if only the values do.
_FOUND_BY_NAME, _FOUND_BY_VALUE = 0.7, 0.9
_MOST_SHARED = 8


def _is_key(other: ValidationContext, keys: Columns) -> bool:
    rows, repeats = _repeats(other, keys)
    return rows - repeats >= _UNIQUE_ENOUGH * max(other.schema.rows, 1)


def names_agree(ours: ColumnKey, theirs: ColumnKey, table: str) -> bool:
    """`carrier` and `carrier`, or `customer_id` and the `id` of customers. Two tables' own `id`s do not."""
    a, b = names.words_of(ours), names.words_of(theirs)
    stem = table.lower().removesuffix("s")[:5]
    if b and a[-len(b) :] == b and len(a) > len(b):
        return len(b) > 1 or any(word.startswith(stem) for word in a) or b != ["id"]
    return (a == b and b != ["id"]) if a else ours.label == theirs.label


def _links(
    study: TrainingHistory, known: dict[ColumnKey, Meaning], name: str, other: ValidationContext
) -> Iterator[tuple[Columns, Columns, float]]:
    readable = [key for key in other.schema.keys if key not in other.schema.problems]
    singles = [key for key in readable if _is_key(other, (key,))]
    for ours, theirs in itertools.product(known, singles):
        is_text = kinds.TEXT in other.schema.types[theirs].families
        if names_agree(ours, theirs, name) and (not study.holds_measures(ours) or known[ours].is_whole):
            yield (ours,), (theirs,), _FOUND_BY_NAME
        elif is_text and study.holds_labels(ours):
            # Small whole numbers are in any table's ids by accident, so only text counts by its values.
            yield (ours,), (theirs,), _FOUND_BY_VALUE
    shared = [key for key in readable if key in known and key not in singles][-_MOST_SHARED:]
    combinations = (keys for size in (2, 3, 4, 5) for keys in itertools.combinations(shared, size))
    if keys := next((keys for keys in combinations if _is_key(other, keys)), None):
        yield keys, keys, _FOUND_BY_NAME


def foreign_keys(study: TrainingHistory, known: dict[ColumnKey, Meaning]) -> Iterator[RuleCandidate]:
    for name, other in study.context.tables.items():
        for ours, theirs, least in _links(study, known, name, other):
            hashes, complete = hashes_beside(study.context, ours, other, theirs)
            hashes = hashes[complete]
            found = int(pd.Series(hashes).isin(hashes_beside(other, theirs, study.context, ours)[0]).sum())
            if not len(hashes) or found < least * len(hashes):
                continue
            references = None if theirs == ours else list(theirs)
            rule = study.rule("foreign_key", columns=list(ours), table=name, references=references)
            share = display.percent(found / len(hashes))
            evidence = f"{found:,} of {display.count(len(hashes), 'row')} ({share}) are found there."
            rule = dataclasses.replace(rule, _table=other)
            yield RuleCandidate(rule, f"Its values are those of the key of {name}.", evidence, worth=8)

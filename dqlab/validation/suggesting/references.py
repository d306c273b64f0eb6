"""Foreign keys to other tables."""

import dataclasses
import itertools
from collections.abc import Iterator

import pandas as pd

from dqlab.common import display
from dqlab.meanings import names
from dqlab.summaries.request import Columns
from dqlab.table import kinds
from dqlab.table.labels import ColumnKey
from dqlab.table.meanings import Meaning
from dqlab.validation.checks.key_hashes import hashes_beside, joint_hashes
from dqlab.validation.context import ValidationContext
from dqlab.validation.suggesting.training_history import RuleCandidate, TrainingHistory

_UNIQUE_ENOUGH = 0.99
# The least share of rows that must be found: if the names agree, and if only the values do.
_FOUND_BY_NAME, _FOUND_BY_VALUE = 0.7, 0.9
_MOST_SHARED = 8


def _is_key(other: ValidationContext, keys: Columns) -> bool:
    hashes, complete = joint_hashes(other, list(keys))
    return len(pd.unique(hashes[complete])) >= _UNIQUE_ENOUGH * max(other.schema.rows, 1)


def _names_agree(ours: ColumnKey, theirs: ColumnKey, table: str) -> bool:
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
        if _names_agree(ours, theirs, name) and (not study.holds_measures(ours) or known[ours].is_whole):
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

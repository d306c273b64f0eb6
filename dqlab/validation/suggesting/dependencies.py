"""Suggestions of functional dependencies."""

import functools
from collections.abc import Iterator

import numpy as np
import pandas as pd

from dqlab.common import display
from dqlab.detectors.dependencies import CodedColumn, Votes, likely_causes, screened_rows
from dqlab.meanings import names
from dqlab.meanings.sample import distinct_in
from dqlab.table.hashing import hash_values
from dqlab.table.labels import ColumnKey
from dqlab.table.meanings import Meaning
from dqlab.validation.checks.key_hashes import joint_hashes
from dqlab.validation.suggesting.training_history import RuleCandidate, TrainingHistory


def dependencies(study: TrainingHistory, known: dict[ColumnKey, Meaning]) -> Iterator[RuleCandidate]:
    """One that follows from two others is left out. Each column gets its best supported cause."""
    context, rows = study.context, study.state.schema.rows
    sizes = {key: distinct_in(study.overall(key))[0] for key in known}
    usable = [
        key
        for key in known
        if (study.holds_labels(key) or study.holds_numbers(key)) and 1 < sizes[key] <= rows / 2
    ]
    probe = context.table.take(screened_rows(rows))
    sample = {key: _coded(hash_values(probe.column(key))) for key in usable}
    whole = functools.cache(lambda key: _coded(joint_hashes(context, [key])[0]))
    causes = {
        key
        for key in usable
        if (study.holds_labels(key) or (study.holds_ids(key) and not study.runs_on(key))) and sizes[key] >= 3
    }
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
            yield RuleCandidate(rule, f"Each {cause} goes with one {effect}.", evidence, worth=2.2 - share)


def _coded(hashes: np.ndarray) -> CodedColumn:
    """A missing value has the hash 0."""
    return CodedColumn.of(pd.Series(pd.arrays.IntegerArray(hashes, hashes == 0)))

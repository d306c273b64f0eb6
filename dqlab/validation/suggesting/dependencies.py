"""Suggestions of functional dependencies."""

import itertools
from collections.abc import Iterator

import numpy as np
import pandas as pd

from dqlab.common import display
from dqlab.table.hashing import hash_values
from dqlab.table.labels import ColumnKey
from dqlab.validation.checks.key_hashes import joint_hashes
from dqlab.validation.checks.keys import minority
from dqlab.validation.suggesting import roles
from dqlab.validation.suggesting.roles import Role
from dqlab.validation.suggesting.training_history import RuleCandidate, TrainingHistory

_FEWEST_REPEATS, _PROBED_ROWS, _MOST_COLUMNS = 20, 3000, 30
_NEARLY_DETERMINED = 0.05
# How many times more often chance would break the rule than the data does.
_BEYOND_CHANCE = 10


def dependencies(study: TrainingHistory, known: dict[ColumnKey, Role]) -> Iterator[RuleCandidate]:
    """One that follows from two others is left out. Each column gets its best supported cause."""
    sheet, rows = study.sheet, study.state.schema.rows
    sizes = {key: roles.distinct_in(study.overall(key))[0] for key in known}
    usable = [
        key
        for key, role in known.items()
        if role.name not in (roles.TIME, roles.OTHER) and 1 < sizes[key] <= rows / 2
    ]
    usable = usable[:_MOST_COLUMNS]
    probe = sheet.table.take(np.linspace(0, rows - 1, min(rows, _PROBED_ROWS)).astype(np.int64))
    probed = {key: hash_values(probe.column(key)) for key in usable}
    found: list[tuple[float, int, int, ColumnKey, ColumnKey]] = []
    for cause, effect in itertools.permutations(usable, 2):
        is_cause = known[cause].name in (roles.LABEL, roles.IDENTIFIER) and sizes[cause] >= 3
        # What moves with the batches would be determined by anything that holds a date.
        moves = known[effect].name == roles.RUNNING or roles.is_named_like_a_step(effect)
        if is_cause and not moves and _broken_share(probed[cause], probed[effect]) is not None:
            hashes = [joint_hashes(sheet, [key])[0] for key in (cause, effect)]
            if (share := _broken_share(*hashes)) is not None:
                found.append((share, -sizes[effect], len(found), cause, effect))
    reaches: dict[ColumnKey, set[ColumnKey]] = {key: {key} for key in usable}
    explained: set[ColumnKey] = set()
    for share, _, _, cause, effect in sorted(found):
        # Where many columns describe one thing, any of them determines all the others.
        if effect not in reaches[cause] and effect not in explained:
            explained.add(effect)
            reaches = {key: own | reaches[effect] if cause in own else own for key, own in reaches.items()}
            rule = study.rule("determines", columns=cause, dependent=effect)
            evidence = (
                f"{sizes[cause]:,} values of {cause}; {display.percent(share)} of the rows are outvoted."
            )
            yield RuleCandidate(rule, f"Each {cause} goes with one {effect}.", evidence, worth=2.2 - share)


def _broken_share(causes: np.ndarray, effects: np.ndarray) -> float | None:
    """None unless the dependency nearly holds, on rows that could have broken it."""
    both = (causes != 0) & (effects != 0)
    causes, effects = causes[both], effects[both]
    if (could := len(causes) - len(pd.unique(causes))) < _FEWEST_REPEATS:
        return None
    by_chance = could * (1 - np.bincount(pd.factorize(effects)[0]).max() / len(effects))
    broken = int(minority(causes, effects).sum())
    is_clear = broken <= _NEARLY_DETERMINED * could and (broken + 1) * _BEYOND_CHANCE <= by_chance
    return broken / len(causes) if is_clear else None

"""The suggestion that a column is only missing where another one is."""

from collections.abc import Iterator
from keyword import iskeyword

import numpy as np

from dqlab.common import display
from dqlab.table.labels import ColumnKey
from dqlab.validation.suggesting.training_history import RuleCandidate, TrainingHistory

# With fewer gaps, or fewer batches that have one, a single outage could explain that they coincide.
_FEWEST_GAPS, _FEWEST_WINDOWS = 30, 20
# Bytes of the masks that are compared first, which rules out nearly every other column.
_PROBED = 32


def suggestions(study: TrainingHistory, key: ColumnKey) -> Iterator[RuleCandidate]:
    """A missing rate that swings hides a few lost values. This rule does not."""
    windows = study.by_window(key)
    lacking = (windows.rows - windows.present)[:-1]
    if not study.are_batches or study.context.source is None:
        return
    if lacking.sum() < _FEWEST_GAPS or np.count_nonzero(lacking) < _FEWEST_WINDOWS:
        return
    keys, masks = study.context.shared("gap masks", lambda: _masks(study))
    own = np.packbits(~study.context.table.column(key).present())
    probed = np.flatnonzero(own)[:_PROBED]
    for at in np.flatnonzero(~(own[probed] & ~masks[:, probed]).any(axis=1)):
        if (other := keys[at]) != key and not (own & ~masks[at]).any():
            name = str(other.label)
            name = name if name.isidentifier() and not iskeyword(name) else f"`{name}`"
            rule = study.rule("not_null", column=key, where=f"{name} is not None")
            rows = study.state.schema.rows - int(study.overall(key).present[0])
            evidence = f"All {display.count(rows, 'row')} that lack it also lack {other}."
            yield RuleCandidate(rule, f"It was only missing where {other} was.", evidence, worth=4)
            return


def _masks(study: TrainingHistory) -> tuple[list[ColumnKey], np.ndarray]:
    """The columns that have gaps in under half of the rows and can be named in a condition, fewest first."""
    rows = study.state.schema.rows
    gaps = {key: rows - int(study.overall(key).present[0]) for key in study.keys}
    keys = [
        key
        for key in sorted(gaps, key=gaps.__getitem__)
        if _FEWEST_GAPS <= gaps[key] < rows / 2 and not key.occurrence and isinstance(key.label, str)
        if key.label and key.label.isprintable() and "`" not in key.label
    ]
    masks = [np.packbits(~study.context.table.column(key).present()) for key in keys]
    return keys, np.array(masks, dtype=np.uint8).reshape(len(keys), -(-rows // 8))

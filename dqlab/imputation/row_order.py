"""Whether the rows of a table with no time column are a series, or separate things that may be sorted."""

from dataclasses import replace

import numpy as np
import pandas as pd

from dqlab.imputation.pool.design import Design
from dqlab.imputation.task import Task

# Fewer values cannot tell. From this correlation on, neighbours are alike.
_FEWEST_KNOWN, _ALIKE = 30, 0.35
_PROBED_ROWS = 5000


def follows_the_rows(task: Task) -> bool:
    """Whether neighbours tell something that the other columns do not. So they do if there are none."""
    task = task.take(np.cumsum(task.known) <= _PROBED_ROWS)
    rows, gaps = np.flatnonzero(task.known), task.others[~task.known]
    is_there = 2 * np.isnan(gaps).sum(axis=0) <= len(gaps)
    if len(rows) < _FEWEST_KNOWN or not is_there.any():
        return True
    task = replace(
        task, others=task.others[:, is_there], other_classes=tuple(np.compress(is_there, task.other_classes))
    )
    values = task.values[rows]
    own = values == np.bincount(values.astype(int)).argmax() if task.classes else pd.Series(values).rank()
    own = np.asarray(own, dtype=float) - np.mean(own)
    matrix = np.column_stack([np.ones(len(rows)), np.nan_to_num(Design(task, rows)(task, rows))])
    rest = own - matrix @ np.linalg.lstsq(matrix, own)[0]
    is_next = np.diff(task.group[rows]) == 0
    if (rest[1:] * rest[:-1])[is_next].sum() >= _ALIKE * (rest @ rest):
        return True
    residuals = np.full(len(task), np.nan)
    residuals[rows] = rest
    return bool(replace(task, values=residuals, classes=0).periods)

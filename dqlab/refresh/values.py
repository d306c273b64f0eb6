"""What users' functions take and return, which may be anything."""

import contextlib
import copy

import numpy as np
import pandas as pd
from pandas.api.types import is_scalar

_MOST_SCALARS, _MOST_TABLES, _FEWEST, _MOST_CELLS = 1000, 50, 2, 1_000_000
_ARRAYS, _COLLECTIONS = (np.ndarray, pd.DataFrame, pd.Series, pd.Index), (list, dict, set, tuple)


def snapshot(value: object) -> object:
    """Safe from later changes by whoever else holds it."""
    if isinstance(value, _ARRAYS):
        return value.copy()
    if isinstance(value, _COLLECTIONS):
        with contextlib.suppress(Exception):  # It holds something that cannot be copied.
            return copy.deepcopy(value)
    return value


def most_kept(value: object) -> int:
    """How many such values of one metric are kept."""
    if is_scalar(value):
        return _MOST_SCALARS
    cells = value.size if isinstance(value, _ARRAYS) else len(value) if isinstance(value, _COLLECTIONS) else 1
    return min(max(_MOST_CELLS // (cells or 1), _FEWEST), _MOST_TABLES)

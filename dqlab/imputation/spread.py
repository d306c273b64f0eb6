"""How a column's estimates are spread, beside its observed values."""

import numpy as np
import pandas as pd

_BINS, _MOST_CATEGORIES = 20, 8
# The bins span this much of the observed values, so that one far outlier does not leave a single bar.
_SPAN = (0.005, 0.995)


def counts(observed: pd.Series, filled: pd.Series, *, is_categorical: bool) -> pd.DataFrame:
    """A row for each of the commonest categories, or for each bin. The outer bins take what lies beyond.

    >>> counts(pd.Series(list("aab")), pd.Series(["b"]), is_categorical=True).to_dict("list")
    {'observed': [2, 1], 'filled': [0, 1]}
    """
    sides = {"observed": observed.dropna(), "filled": filled.dropna()}
    if is_categorical:
        both = pd.concat({name: own.astype(object).value_counts() for name, own in sides.items()}, axis=1)
        both = both.fillna(0).astype(int)
        weight = (both / both.sum().clip(1)).sum(axis=1).to_numpy()
        return both.iloc[np.sort(np.argsort(-weight, kind="stable")[:_MOST_CATEGORIES])]
    numbers = {
        name: own[np.isfinite(own)] for name, own in zip(sides, map(as_numbers, sides.values()), strict=True)
    }
    edges = np.histogram_bin_edges(np.quantile(numbers["observed"], _SPAN), _BINS)
    found = {name: np.histogram(own.clip(edges[0], edges[-1]), edges)[0] for name, own in numbers.items()}
    return pd.DataFrame(found, pd.IntervalIndex.from_breaks(edges, closed="left"))


def as_numbers(values: pd.Series) -> np.ndarray:
    """Durations in seconds, and NaN for what is not finite."""
    numbers = (values.dt.total_seconds() if values.dtype.kind == "m" else values).to_numpy(float)
    return np.where(np.isfinite(numbers), numbers, np.nan)

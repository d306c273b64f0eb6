"""Precision, recall and speed of the proposed fixes. Usage: repairs.py DATA_FOLDER

The proposals are applied with accept(confidence=0.9), and cells are compared with the clean table
by position.
"""

import math
import re
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from figures import record
from workloads import best_of_three, flights, flights_x10, pandas_profile

import dqlab

MISSING = ("", "empty")


def is_missing(value):
    return pd.isna(value) or value in MISSING


def equal(a, b):
    """A parsed number equals text that starts with it, and a missing value equals an empty cell."""
    if is_missing(a) or is_missing(b):
        return is_missing(a) and is_missing(b)
    if isinstance(a, str) == isinstance(b, str):
        return a == b
    number, text = (b, a) if isinstance(a, str) else (a, b)
    start = re.match(r"-?\d+\.?\d*", text)
    return bool(start) and math.isclose(float(start[0]), number)


def cells_where(test, a, b):
    return np.vectorize(test, otypes=[bool])(a.to_numpy(object), b.to_numpy(object))


def cleaned(frame):
    dq = dqlab.DataQuality(frame)
    return dq.clean(dq.suggest_fixes().accept(confidence=0.9))


def changed_in_value(frame):
    changes = cleaned(frame).changes
    cells = [
        (old, new) for old, new in zip(changes["old"], changes["new"], strict=True) if not equal(old, new)
    ]
    return f"{len(cells)} of {frame.size:,} cells ({len(cells) / frame.size:.3%}) change in value"


def quality(folder):
    dirty, clean = (
        pd.read_csv(folder / f"{side}.csv", dtype=str, keep_default_na=False) for side in ("dirty", "clean")
    )
    result, is_wrong = cleaned(dirty).data, dirty.to_numpy(object) != clean.to_numpy(object)
    is_right = cells_where(equal, result, clean)
    # Parsing a cell that was right all along would flatter the precision.
    is_changed = ~cells_where(equal, result, dirty) | (
        is_wrong & cells_where(lambda a, b: type(a) is not type(b), result, dirty)
    )
    record(f"{folder.name}: precision", is_right[is_changed].mean(), "share")
    record(f"{folder.name}: recall", is_right[is_wrong].mean(), "share")
    print(
        f"{folder.name}: precision {is_right[is_changed].mean():.3f} of {is_changed.sum():,} changed cells, "
        f"recall {is_right[is_wrong].mean():.3f} of {is_wrong.sum():,}. Clean: {changed_in_value(clean)}"
    )


def speed():
    year, decade = flights(), flights_x10()
    print(f"flights: {changed_in_value(year)}")
    timed = best_of_three(
        dqlab=lambda: dqlab.DataQuality(year).suggest_fixes(),
        pandas=lambda: pandas_profile(year),
        tenfold=lambda: dqlab.DataQuality(decade).suggest_fixes(),
    )
    record("suggest_fixes on flights", timed["dqlab"] / timed["pandas"], "pandas profiles")
    print(f"suggest_fixes: {timed['dqlab']:.2f} s, or {timed['dqlab'] / timed['pandas']:.1f} pandas profiles")
    print(f"on ten times the rows: {timed['tenfold'] / timed['dqlab']:.1f} times as long")


if __name__ == "__main__":
    for name in ("hospital", "beers"):
        quality(Path(sys.argv[1]) / "dirty" / name)
    speed()

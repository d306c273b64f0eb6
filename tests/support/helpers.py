"""Comparing what two DataQuality objects say."""

import gc
import numbers
import time

import pandas as pd
import pytest

import dqlab
from dqlab.metrics.definition import BUILT_IN

OPTIONS = {name: metric.example for name, metric in BUILT_IN.items()}


def assert_same_value(found, expected, what=""):
    if isinstance(expected, pd.DataFrame):
        assert list(found.columns) == list(expected.columns), what
        assert len(found) == len(expected), what
        for a, b in zip(found.to_numpy(object).ravel(), expected.to_numpy(object).ravel(), strict=True):
            assert_same_value(a, b, what)
    elif pd.isna(expected) is True:
        assert pd.isna(found), what
    elif isinstance(expected, pd.Timestamp | pd.Timedelta):
        assert abs(found - expected) <= pd.Timedelta(microseconds=50), what
    elif isinstance(expected, numbers.Integral) and isinstance(found, numbers.Integral):
        assert found == expected, what
    elif isinstance(expected, numbers.Real):
        assert found == pytest.approx(expected, rel=1e-9, abs=1e-9), what
    else:
        assert found == expected, what


def every_call(dq):
    """Each built-in metric, with each column or pair that it takes."""
    columns = dq.columns
    subjects = {0: [()], 1: [(c,) for c in columns], 2: [(a, b) for a in columns for b in columns if a != b]}
    for name, metric in BUILT_IN.items():
        for arity in metric.arities or (0,):
            yield from ((name, subject) for subject in subjects[arity])


def assert_same_metrics(found, expected, but=()):
    """Everything that outlives the rows must be there; the rest must agree if it is."""
    assert found.columns == expected.columns
    for name, columns in every_call(expected):
        if (name, {key.label for key in columns}) in but:
            continue
        wanted = expected.measure(name, *columns, **OPTIONS.get(name, {}))
        assert wanted.status != "error", wanted.reason
        try:
            got = found.measure(name, *columns, **OPTIONS.get(name, {}))
        except dqlab.RowsUnavailable:
            assert name in ("duplicate_rows", "mutual_information")
            continue
        assert got.status == wanted.status, (name, columns, got.reason)
        assert_same_value(got.value, wanted.value, (name, columns))


def reloaded(dq, **options):
    return dqlab.load(dq.to_bytes(**options))


def appended(frame, size, **options):
    dq = dqlab.DataQuality(**options)
    for start in range(0, len(frame), size):
        dq.append(frame.iloc[start : start + size])
    return dq


def kinds_found(data, **options):
    found = dqlab.DataQuality(data, **options).findings().to_frame()
    return set(zip(found["column"], found["kind"], strict=True))


def until(holds, patience=60):
    deadline = time.monotonic() + patience
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def is_freed(reference):
    """A view's thread that was told to end may hold its data for a moment longer."""
    deadline = time.monotonic() + 20
    while gc.collect() is not None and reference() is not None and time.monotonic() < deadline:
        time.sleep(0.02)
    return reference() is None

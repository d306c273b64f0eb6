"""A condition picks the same rows as a pipeline's filter and as a rule's `where`."""

import itertools

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import dqlab
from dqlab import rules
from dqlab.pipelines.expressions import Expression

DAYS = pd.to_datetime(["2024-01-01", "2024-01-02", None, "2024-03-01", "2024-01-01", "2023-01-01"])
FRAME = pd.DataFrame(
    {
        "id": range(6),
        "whole": [1, 2, 3, 0, 5, 2**60 + 1],
        "small": pd.array([1, 2, None, 0, -5, 7], "Int8"),
        "unsigned": np.uint64([1, 2, 3, 4, 5, 2**63 + 1]),
        "real": [1, 2.5, np.nan, 0, np.inf, 2.0**60],
        "single": np.float32([0.1, 0.2, 0.3, 1, 2, 3]),
        "flag": pd.array([True, False, None, True, False, True]),
        "word": ["a", "B", None, "1", "5", "x"],
        "kind": pd.Categorical([*"abcab", None]),
        "naive": DAYS,
        "zoned": DAYS.tz_localize("Europe/Oslo"),
        "span": pd.to_timedelta([1, 2, None, 4, 5, 6], "h"),
    }
)
NUMBERS = ["whole", "small", "unsigned", "real", "single"]
SIGNS = ["<", "<=", "==", "!=", ">=", ">"]
VALUES = dict.fromkeys(NUMBERS, (2, -1, 0.1, 2.0, True, 2**60 + 1)) | {
    "flag": (True, 0),
    "word": ("a", "5"),
    "kind": ("b", "z"),
    "naive": ("2024-01-01", "2024-01-01 12:00"),
    "zoned": ("2024-01-01", "2024-01-01T00:00+01:00"),
    "span": ("2h", "90min"),
}


def conditions(name):
    given = VALUES[name]
    yield from (f"{name} {sign} {value!r}" for sign, value in itertools.product(SIGNS, given))
    yield from (f"{given[0]!r} {sign} {name}" for sign in SIGNS)
    for sign, listed in itertools.product(["in", "not in"], [[*given], [given[0], None]]):
        yield f"{name} {sign} {listed!r}"
    yield from (f"{name} is None", f"not {name} == {given[0]!r}", f"{name}.notna() & (id > 2) | (id == 0)")
    if name == "word":
        yield from ("word in [1, 'a']", "word not in ['a', 5]")
    if name in NUMBERS:
        yield from (f"{name} {sign} {other}" for sign, other in itertools.product(["<", "==", "!="], NUMBERS))
        yield from (f"{name} != 'oops'", f"{name} == '2'", f"{name} not in ['oops', 2]", f"0 < {name} <= 2")


@pytest.mark.parametrize("name", VALUES)
def test_a_filter_and_a_rule_pick_the_same_rows(name):
    batch = pa.RecordBatch.from_pandas(FRAME)
    for text in conditions(name):
        report = dqlab.Suite([rules.between("id", high=-1, where=text)]).validate(FRAME)
        picked = batch.filter(Expression(text).values(batch, is_condition=True))
        assert picked["id"].to_pylist() == report.failing_rows()["id"].tolist(), text

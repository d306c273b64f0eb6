"""A condition picks the same rows as a pipeline's filter and as a rule's `where`."""

import itertools

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import dqlab
from dqlab import rules
from dqlab.pipelines import steps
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


def test_a_list_of_times_keeps_its_zone_once_pandera_is_imported(monkeypatch):
    monkeypatch.setenv("PYARROW_IGNORE_TIMEZONE", "1")
    found = Expression("zoned in ['2024-01-01']").values(pa.RecordBatch.from_pandas(FRAME))
    assert np.flatnonzero(found).tolist() == [0, 4]


COMPUTED = {
    "small + 1 > 2": [1, 5],
    "-small >= 0": [3, 4],
    "real * 2 == id + 4": [1],
    "0 < id % 3 <= small": [1, 5],
    "not small // 2 == 0": [1, 2, 4, 5],
    "single * 1 > 0.5": [3, 4, 5],
    "lower(word) == 'b'": [1],
    "upper(kind) not in ['A', 'B']": [2],
    "concat(kind, id) in ['a0', None]": [0, 5],
    "startswith(word, 'x') or len(word) > 1": [5],
    "coalesce(small, 9) > 8": [2],
    "(small + id) is None": [2],
    "(id if flag else 0) > 2": [3, 5],
    "month(naive) == 3": [3],
    "hour(zoned) == 0 and day(zoned) == 2": [1],
    "naive + span > '2024-01-01 02:00'": [1, 3, 4],
    "zoned + span in ['2024-01-01 01:00', '2024-01-01T04:00Z']": [0, 4],
    "seconds(span) > 4 * 3600": [4, 5],
}


def picked_by_a_rule(text, data):
    report = dqlab.Suite([rules.between("id", high=-1, where=text)]).validate(data)
    return report.failing_rows()["id"].tolist()


@pytest.mark.parametrize(("text", "expected"), COMPUTED.items())
def test_a_rule_computes_as_a_filter_does(text, expected):
    batch = pa.RecordBatch.from_pandas(FRAME)
    assert batch.filter(Expression(text).values(batch, is_condition=True))["id"].to_pylist() == expected
    assert picked_by_a_rule(text, FRAME) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("n > 56", [57, 58, 59]),
        ("n + 1 > 57", [57, 58, 59]),
        ("n + n == id * 2 and id < 4", [0, 1, 3]),
        ("day(at) == 3", [33]),
        ("startswith(code, '005')", [*range(50, 60)]),
    ],
)
def test_a_stray_cell_changes_no_other_row(text, expected, tmp_path):
    ids = pd.Series(range(60))
    days = (pd.Timestamp("2024-01-01") + pd.to_timedelta(ids, "D")).dt.strftime("%Y-%m-%d")
    frame = pd.DataFrame({"id": ids, "n": ids.astype(str), "at": days, "code": ids.astype(str).str.zfill(4)})
    frame.loc[2, ["n", "at"]] = "see note"
    frame.to_csv(path := tmp_path / "in.csv", index=False)
    assert picked_by_a_rule(text, frame) == picked_by_a_rule(text, path) == expected
    dqlab.Pipeline([steps.filter(text)]).run(path, output=tmp_path / "out")
    assert pd.read_parquet(tmp_path / "out")["id"].tolist() == expected


@pytest.mark.parametrize("text", ["id + 1 > 3", "id > 0 and lower(word) in ['a']", "(id + small) is None"])
def test_sql_does_not_carry_a_filter_that_computes(text):
    suite = dqlab.Suite([rules.between("id", high=9, where=text)])
    for export in (suite.to_sql("t"), suite.to_dbt("t")):
        assert "computes a value" in export.to_frame().to_string()


@pytest.mark.parametrize(
    "text", ["id + 1", "lower(word)", "1 < 2", "id > 0 or True", "id > None", "id in []"]
)
def test_a_rule_refuses_what_is_no_condition_on_columns(text):
    with pytest.raises(dqlab.Error):
        rules.not_null("id", where=text)


@pytest.mark.parametrize("cells", [[1, "a", None, 2.5], ["1", "x", None, "2"], [[1], [], None, [2]]])
def test_a_value_that_is_only_passed_on_does_not_go_missing(cells):
    assert picked_by_a_rule("coalesce(a, a) is None", pd.DataFrame({"id": range(4), "a": cells})) == [2]

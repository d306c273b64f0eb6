"""Filters, sorts, searches and bars agree with pandas and with each other, on columns of every kind."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import dqlab
from dqlab.browsing.rules import rule_of
from dqlab.browsing.source import Query
from dqlab.table.labels import ColumnKey

ROWS = 300


def table(seed):
    rng = np.random.default_rng(seed)
    stamps = pd.Timestamp("2023-10-01") + pd.to_timedelta(rng.integers(0, 10 ** (2 + 3 * seed), ROWS), "s")
    words = rng.choice(["a", "B", "it's", 'say "x"', " pad", "", "ü\n", "2024-01-01", *"cdefghi"], ROWS)
    frame = pd.DataFrame(
        {
            "real": np.append(rng.normal(size=ROWS - 3) * 1000.0**seed, [1e30, np.inf, -np.inf]),
            "single": (rng.integers(0, 30, ROWS) / 10).astype("float32"),
            "few": rng.choice([0.1, 2.5, -7], ROWS).astype("float32"),
            "long": pd.array(2**60 + rng.integers(0, 50, ROWS), "Int64"),
            "whole": pd.array(rng.integers(-5, 40, ROWS), "Int64"),
            "flag": pd.array(rng.random(ROWS) < 0.3, "boolean"),
            "word": words,
            "the size": pd.Categorical(rng.choice(list("SML"), ROWS), ["S", "XS", "M", "L"], ordered=True),
            "kind": pd.Categorical(words),
            "naive": stamps,
            "zoned": stamps.tz_localize("UTC").tz_convert("Europe/Rome"),
            "took": stamps - stamps[0],
            "money": [Decimal(int(cents)) / 100 for cents in rng.integers(0, 9999, ROWS)],
        }
    )
    return frame.mask(rng.random(frame.shape) < 0.1).set_axis(rng.permutation(ROWS) * 2)


def awkward(seed):
    rng = np.random.default_rng(seed)
    digits = rng.integers(0, 500, ROWS)
    return table(seed).assign(
        digits=["?" if n < 9 else str(n) for n in digits],
        german=[f"{n}.000,5" for n in digits + 1],
        dates=[f"{n % 28 + 1:02}/{n % 12 + 1:02}/2020" for n in digits],
        mixed=[(7, "7", True, None, 2.5, pd.Timestamp("2020"), "x")[n % 7] for n in digits],
        nested=[[int(n) % 3] for n in digits],
        day=pd.date_range("2020", periods=ROWS).date,
        huge=[10**30 + int(n) * 10**28 for n in digits],
        none=None,
    )


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("descending", [False, True])
def test_a_sort_is_that_of_pandas(seed, descending):
    frame = table(seed)
    for label in frame:
        expected = frame[frame["whole"].gt(3).fillna(False)]
        expected = expected.sort_values(label, ascending=not descending, kind="stable")
        found = frame.dq.rows("whole > 3", sort=label, descending=descending)
        assert list(found.data.index) == list(expected.index), label


def test_a_sort_of_many_distinct_values_is_stable():
    frame = pd.DataFrame({"x": np.random.default_rng(0).integers(0, 200_000, 100_000)})
    expected = frame.sort_values("x", ascending=False, kind="stable")
    pd.testing.assert_frame_equal(frame.dq.rows(sort="x", descending=True).data, expected)


@pytest.mark.parametrize("seed", range(3))
def test_the_bars_share_out_the_rows_and_each_picks_as_many_as_it_counts(seed):
    source = dqlab.DataQuality(awkward(seed)).rows().source
    for key in source.columns:
        bars = source.distribution(Query("whole > 3"), key).bars
        assert 0 < len(bars) <= 18, key
        assert sum(bar.total for bar in bars) == ROWS or key.label == "mixed", key
        for bar in bars:
            typed = bar.filter.condition(f"`{key}`")
            assert source.count(Query(typed)) == bar.total, typed
            assert source.count(Query("whole > 3", filters=(bar.filter,))) == bar.rows, typed


@pytest.mark.parametrize("text", ["b", "IT'", "1.5", "-7", "2023-10-01 02", "tru", "inf", "0 days", "."])
def test_a_search_finds_the_rows_whose_cells_show_the_text(text):
    frame = table(0).drop(columns=["real", "money"]).assign(edge=[np.inf, 3.0, None] * 100)
    cells = [[str(one).removesuffix(".0") for one in column.dropna().array] for _, column in frame.items()]
    expected = {
        label
        for (_, column), spelled in zip(frame.items(), cells, strict=True)
        for label, cell in zip(column.dropna().index, spelled, strict=True)
        if text.lower() in cell.lower()
    }
    assert set(frame.dq.rows(search=text).data.index) == expected != set()


@pytest.mark.parametrize(
    "where",
    [
        "whole > 3",
        "whole > 3 or single < 1",
        "not whole > 3",
        "whole is None",
        "whole is None and single > 1",
        "whole > 3 and whole is not None",
        "word in ['a', None]",
        "word not in ['a', 'B']",
        "flag",
        "len(word) == 1 and `the size` == 'S'",
        "least(whole, single) < 1",
        "naive >= '2023-10-01 00:00:30' or digits > 100",
        "german > 100000 or dates < '2020-03-01'",
    ],
)
def test_exactly_the_filtered_rows_break_the_rule_that_forbids_them(where):
    frame = awkward(0)
    shown = frame.index.isin(frame.dq.rows(where).data.index)
    assert 0 < shown.sum() < ROWS
    for forbids in (True, False):
        report = frame.dq.validate(rules=rule_of(Query(where), frame.dq.columns, forbids=forbids))
        assert list(report.failing_rows().index) == list(frame.index[shown == forbids])


@pytest.mark.parametrize("container", [pd.DataFrame.copy, pa.Table.from_pandas])
def test_batches_give_the_answers_of_one_frame(container):
    frame = table(1).drop(columns="money").reset_index(drop=True)
    dq = dqlab.DataQuality(container(frame[:100])).append(container(frame[100:]))
    for label in frame:
        asked = {"search": "a", "sort": label}
        ours, theirs = dq.rows("whole > 3", **asked), frame.dq.rows("whole > 3", **asked)
        assert list(ours.to_frame().index) == list(theirs.to_frame().index), label
        bars = (one.source.distribution(Query(), ColumnKey(label)).bars for one in (ours, theirs))
        assert sorted(bar.total for bar in next(bars)) == sorted(bar.total for bar in next(bars)), label

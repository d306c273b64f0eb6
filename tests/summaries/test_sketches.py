"""Past 100,000 distinct values: every estimate is marked, and within the error that it states."""

import functools

import numpy as np
import pandas as pd
import pytest
from helpers import appended, reloaded
from scipy import stats

import dqlab
from dqlab import DataQuality
from dqlab.summaries import ragged
from dqlab.summaries.counting import count_part
from dqlab.summaries.flat import Flat
from dqlab.table.convert import from_pandas
from dqlab.table.hashing import hash_order

ROWS = 300_000
OPTIONS = {"summaries": "columns", "time": None}


@pytest.fixture(scope="module")
def frame():
    random = np.random.default_rng(1)
    spiked = np.where(random.random(ROWS) < 0.3, 0.0, random.normal(size=ROWS))
    return pd.DataFrame(
        {
            "lognormal": random.lognormal(sigma=2, size=ROWS),
            "rising": np.arange(ROWS) + 2**60,
            "spiked": spiked,
            "repeated": random.integers(0, 200_000, ROWS),
            "text": pd.Series(np.where(spiked == 0, 7, random.integers(0, 400_000, ROWS))).astype(str),
        }
    )


def in_a_tree(frame):
    parts = [reloaded(DataQuality(frame.iloc[at::4], **OPTIONS)) for at in range(4)]
    return parts[0].merge(parts[3]).merge(parts[2].merge(parts[1]))


def read_after_each_batch(frame):
    dq = DataQuality(keep_rows=0, **OPTIONS)
    for start in range(0, ROWS, 5000):
        dq.append(frame.iloc[start : start + 5000]).profile(metrics="distinct")
    return dq


@pytest.fixture(
    scope="module", params=[functools.partial(DataQuality, **OPTIONS), in_a_tree, read_after_each_batch]
)
def dq(request, frame):
    return request.param(frame)


def assert_within_error(found, truth):
    assert abs(found.value - truth) <= found.error + 1e-9
    assert (found.status == "approximate") == bool(found.error)


def test_distinct_unique_and_entropy(dq, frame):
    for label, values in frame.items():
        counts = values.value_counts()
        assert dq.metric("distinct", label) == pytest.approx(len(counts), rel=0.02)
        assert_within_error(dq.measure("distinct", label), len(counts))
        assert_within_error(dq.measure("unique", label), (counts == 1).sum())
        assert_within_error(dq.measure("entropy", label), stats.entropy(counts))
        assert dq.measure("entropy", label).error < 0.1


def test_entropy_stays_close_after_a_small_batch(frame):
    dq = DataQuality(frame[["spiked"]][:-2000], **OPTIONS)
    dq.profile()
    found = dq.append(frame[["spiked"]][-2000:]).measure("entropy", "spiked")
    assert_within_error(found, stats.entropy(frame["spiked"].value_counts()))
    assert found.error < 0.1


def test_quantiles_are_within_one_percent_of_rank(dq, frame):
    for label in ("lognormal", "spiked", "repeated", "rising"):
        ordered = np.sort(frame[label])
        for q in (0, 0.0001, 0.01, 0.2, 0.5, 0.77, 0.999, 1):
            found = dq.measure("quantile", label, q=q)
            ranks = [np.searchsorted(ordered, found.value, side) / ROWS for side in ("left", "right")]
            assert ranks[0] - 0.01 <= q <= ranks[1] + 0.01
            if label != "rising":
                assert_within_error(found, np.quantile(ordered, q))


def test_extremes_and_moments_stay_exact(dq, frame):
    assert (dq.metric("min", "rising"), dq.metric("max", "rising")) == (2**60, 2**60 + ROWS - 1)
    assert dq.metric("sum", "rising") == sum(frame.rising.tolist())
    assert dq.metric("zeros", "spiked") == (frame.spiked == 0).sum()
    for name, oracle in {"mean": "mean", "variance": "var", "skewness": "skew", "kurtosis": "kurt"}.items():
        found = dq.measure(name, "lognormal")
        assert (found.value, found.status) == (pytest.approx(frame.lognormal.agg(oracle), rel=1e-9), "exact")


def test_histograms_and_frequent_values(dq, frame):
    table = dq.metric("histogram", "spiked")
    expected, _ = np.histogram(frame.spiked, [*table["left"], table["right"].iloc[-1]])
    assert (abs(table["count"] - expected) <= table["error"]).all()
    assert table["count"].sum() == ROWS
    assert table["error"].max() < ROWS / 100
    assert (dq.metric("mode", "spiked"), dq.metric("mode", "text")) == (0, "7")
    counts = frame.text.value_counts()
    for value, count, error in dq.metric("top_values", "text").itertuples(index=False):
        assert count <= counts[value] <= count + error


def test_estimates_are_marked_wherever_they_show(dq):
    profile = dq.profile()
    assert "median" in profile.to_frame().loc["lognormal", "approximate"]
    assert "≈" in repr(profile)
    assert "≈" in profile._repr_html_()
    assert repr(dq.measure("median", "lognormal")).startswith("≈")


def test_exact_needs_the_rows(frame):
    dq = DataQuality(frame[["lognormal", "text"]], **OPTIONS)
    assert dq.metric("median", "lognormal", exact=True) == pytest.approx(frame.lognormal.median(), rel=1e-15)
    assert dq.metric("distinct", "text", exact=True) == frame.text.nunique()
    assert reloaded(dq).metric("max", "lognormal", exact=True) == frame.lognormal.max()
    with pytest.raises(dqlab.RowsUnavailable):
        reloaded(dq).metric("median", "lognormal", exact=True)


def test_counts_are_exact_up_to_the_limit():
    dq = appended(pd.DataFrame({"id": np.arange(200_000) % 100_000}), 30_000, keep_rows=0)
    assert dq.measure("distinct", "id") == dq.measure("distinct", "id", exact=True)
    assert dq.metric("distinct", "id") == 100_000


def test_sketches_are_deterministic_and_bounded(frame):
    saved = DataQuality(frame[["lognormal"]], **OPTIONS).to_bytes()
    assert saved == DataQuality(frame[["lognormal"]].copy(), **OPTIONS).to_bytes()
    assert len(saved) < 700_000


@pytest.mark.parametrize("distinct", [3, 900, 40_000, 10**9])
@pytest.mark.parametrize("dtype", ["int64", "float32", "float64", "str"])
def test_every_way_of_counting_agrees_with_pandas(distinct, dtype):
    random = np.random.default_rng(distinct)
    values = pd.Series(random.integers(-2, distinct, 80_000)).astype(dtype)
    values = values if dtype == "int64" else values.mask(random.random(len(values)) < 0.1)
    [part] = from_pandas(values).parts
    counts = count_part(part)
    labels = counts.values.tolist() if counts.labels is None else counts.labels.to_pylist()
    assert dict(zip(labels, counts.counts.tolist(), strict=True)) == values.value_counts().to_dict()
    assert np.all(counts.values[1:] > counts.values[:-1])


def test_hashes_that_differ_only_in_their_low_bits_are_put_in_order():
    hashes = np.array([2**63 + 2, 7, 2**63, 5, 7, 2**63 + 1], dtype=np.uint64)
    assert hash_order(hashes).tolist() == np.argsort(hashes, kind="stable").tolist()


@pytest.mark.parametrize("is_in_order", [True, False])
def test_floats_that_seldom_repeat_are_counted_in_each_cell(is_in_order):
    random = np.random.default_rng(0)
    values, cells = pd.Series(random.normal(size=5000)), random.integers(1, 40, 5000)
    values[:6], cells[:6] = [0.0, -0.0, 9.0, 9.0, 9.0, np.nan], [1, 1, 1, 1, 2, 40]
    cells = np.sort(cells) if is_in_order else cells
    counts = Flat(from_pandas(values).parts[0]).counts_per_cell(cells, 42)
    found = zip(ragged.owners(counts.bounds), counts.values, strict=True)
    assert dict(zip(found, counts.counts, strict=True)) == values.groupby(cells).value_counts().to_dict()
    assert len(counts.bounds) == 43
